//! The forms of YAML document that hold groups of rules.
//!
//! | Form | Who writes it |
//! |---|---|
//! | `groups: [GROUP]` | Prometheus, vmalert, Thanos, and mimirtool beside a `namespace` |
//! | `spec: {groups: [GROUP]}`, also among `items` | Kubernetes |
//! | `NAMESPACE: [GROUP]` | Mimir's ruler, for all rules of a tenant |
//! | `GROUP` | Mimir's ruler, for one group |

use std::cell::LazyCell;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use crate::yaml::documents;

const NO_GROUPS: &str = "a document has neither `groups` nor `spec.groups`";

pub(super) type LabelMap = Option<BTreeMap<String, Option<String>>>;

#[derive(Clone, Deserialize)]
pub(super) struct Group {
    pub(super) name: Option<String>,
    pub(super) interval: Option<String>,
    #[serde(alias = "evaluation_delay")]
    pub(super) query_offset: Option<String>,
    pub(super) eval_offset: Option<String>,
    pub(super) limit: Option<usize>,
    pub(super) labels: LabelMap,
    pub(super) r#type: Option<String>,
    pub(super) params: Option<BTreeMap<String, IgnoredAny>>,
    pub(super) rules: Option<Vec<Entry>>,
    #[serde(flatten)]
    pub(super) others: BTreeMap<String, IgnoredAny>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Entry {
    pub(super) record: Option<String>,
    pub(super) alert: Option<String>,
    pub(super) expr: Option<String>,
    pub(super) labels: LabelMap,
    pub(super) r#for: Option<String>,
    pub(super) keep_firing_for: Option<String>,
    pub(super) annotations: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(flatten)]
    pub(super) others: BTreeMap<String, IgnoredAny>,
}

/// Generated manifests write an empty text for what is absent.
pub(super) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// A rule file, a manifest, its `spec`, or a list of manifests. Mimir's forms show in the other keys.
#[derive(Default, Deserialize)]
struct Document {
    kind: Option<String>,
    #[serde(default, deserialize_with = "empty_if_null")]
    groups: Option<Vec<Group>>,
    #[serde(default, deserialize_with = "empty_if_null")]
    spec: Option<Box<Document>>,
    items: Option<Vec<Document>>,
    #[serde(flatten)]
    others: BTreeMap<String, Other>,
}

/// The shape of the value of a key that a [`Document`] does not know.
#[derive(Deserialize)]
#[serde(untagged)]
enum Other {
    Nothing(()),
    /// Such as groups, or rules.
    Mappings(Vec<BTreeMap<String, IgnoredAny>>),
    Else(IgnoredAny),
}

impl Other {
    fn has_mappings(&self) -> bool {
        matches!(self, Self::Mappings(list) if !list.is_empty())
    }
}

fn empty_if_null<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Option::deserialize(deserializer).map(|value| Some(value.unwrap_or_default()))
}

#[derive(Default)]
pub(super) struct FileContent {
    pub(super) groups: Vec<Group>,
    /// What was passed over, and might have been meant as rules.
    pub(super) skipped: Vec<String>,
}

pub(super) fn read(yaml: &str) -> Result<FileContent, String> {
    // Only a typed reading keeps a number such as `1.10` as it is written, so Mimir's forms are read anew.
    let as_groups = LazyCell::new(|| documents::<Group>(yaml));
    let as_namespaces = LazyCell::new(|| documents::<BTreeMap<String, Option<Vec<Group>>>>(yaml));
    let mut content = FileContent::default();
    for (nth, document) in documents::<Document>(yaml)?.into_iter().enumerate() {
        if document.is_one_group() {
            content.groups.extend(as_groups.as_ref()?.get(nth).cloned());
        } else if document.is_namespaces() {
            let namespaces = as_namespaces.as_ref()?.get(nth).into_iter().flat_map(BTreeMap::values);
            content.groups.extend(namespaces.flatten().flatten().cloned());
        } else {
            document.add_to(&mut content)?;
        }
    }
    Ok(content)
}

impl Document {
    fn has_only_other_keys(&self) -> bool {
        self.kind.is_none() && self.groups.is_none() && self.spec.is_none() && self.items.is_none()
    }

    fn is_one_group(&self) -> bool {
        self.has_only_other_keys()
            && matches!(self.others.get("name"), Some(Other::Else(_)))
            && self.others.contains_key("rules")
    }

    fn is_namespaces(&self) -> bool {
        self.has_only_other_keys()
            && self.others.values().all(|other| !matches!(other, Other::Else(_)))
            && self.others.values().any(Other::has_mappings)
    }

    fn add_to(self, content: &mut FileContent) -> Result<(), String> {
        if self.groups.is_some() {
            for (key, _) in self.others.iter().filter(|(_, other)| other.has_mappings()) {
                content.skipped.push(format!("the list {key:?}, which lies outside `groups`"));
            }
        }
        let is_blank = |document: &Self| document.has_only_other_keys() && document.others.is_empty();
        let is_empty = is_blank(self.spec.as_deref().unwrap_or(&self));
        let groups = self.groups.or(self.spec.and_then(|spec| spec.groups));
        match (groups, self.items, self.kind) {
            (Some(groups), ..) => content.groups.extend(groups),
            (None, Some(items), _) => {
                for item in items {
                    item.add_to(content)?;
                }
            }
            (None, None, Some(kind)) if !matches!(&*kind, "PrometheusRule" | "VMRule") => {
                content.skipped.push(format!("a manifest of kind {kind:?}"));
            }
            _ if is_empty => {}
            _ => return Err(NO_GROUPS.to_owned()),
        }
        Ok(())
    }
}
