//! Rule files: Prometheus's and vmalert's, and Kubernetes manifests that hold them.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::clock::Cadence;
use crate::error::RuleError;
use crate::labels::METRIC_NAME;
use crate::time::parse_duration;

/// Keys that say how a server should run a group, and change no result.
const HARMLESS_GROUP_KEYS: [&str; 10] = [
    "align_evaluation_time_on_interval",
    "concurrency",
    "debug",
    "eval_alignment",
    "eval_delay",
    "headers",
    "notifier_headers",
    "partial_response_strategy",
    "source_tenants",
    "tenant",
];
const NO_GROUPS: &str = "a document has neither `groups` nor `spec.groups`";
const HARMLESS_RULE_KEYS: [&str; 2] = ["debug", "update_entries_limit"];
const HARMLESS_PARAMS: [&str; 3] = ["nocache", "deny_partial_response", "denyPartialResponse"];

/// A recording rule.
#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub(super) file: String,
    pub(super) group: String,
    pub(super) definition: Definition,
}

/// All that decides a rule's output. The manifest holds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Definition {
    pub(super) record: String,
    pub(super) expr: String,
    /// An empty value removes the label.
    pub(super) labels: BTreeMap<String, String>,
    pub(super) interval_ms: i64,
    pub(super) phase_ms: i64,
    /// The most series of one evaluation.
    pub(super) limit: Option<usize>,
}

impl Rule {
    pub(super) fn cadence(&self) -> Cadence {
        Cadence { step: self.definition.interval_ms, phase: self.definition.phase_ms }
    }

    /// The value that every series of the rule has for a label, if the rule sets it.
    pub(super) fn label(&self, name: &str) -> Option<&str> {
        let Definition { record, labels, .. } = &self.definition;
        if name == METRIC_NAME { Some(record) } else { labels.get(name).map(String::as_str) }
    }

    pub(super) fn refuse(&self, reason: impl fmt::Display) -> RuleError {
        let (group, record) = (Some(self.group.clone()), Some(self.definition.record.clone()));
        RuleError { file: self.file.clone(), group, record, reason: reason.to_string() }
    }
}

/// A rule file, a manifest, its `spec`, or a list of manifests.
#[derive(Deserialize)]
struct Document {
    kind: Option<String>,
    groups: Option<Vec<Group>>,
    spec: Option<Box<Document>>,
    items: Option<Vec<Document>>,
}

impl Document {
    /// Moves its groups to `groups`, and the kinds of manifests that are not rules to `skipped`.
    fn take(self, groups: &mut Vec<Group>, skipped: &mut Vec<String>) -> Result<(), String> {
        match (self.groups.or(self.spec.and_then(|spec| spec.groups)), self.items, self.kind) {
            (Some(own), ..) => groups.extend(own),
            (None, Some(items), _) => items.into_iter().try_for_each(|item| item.take(groups, skipped))?,
            (None, None, Some(kind)) if !matches!(&*kind, "PrometheusRule" | "VMRule") => skipped.push(kind),
            _ => return Err(NO_GROUPS.to_owned()),
        }
        Ok(())
    }
}

type LabelMap = Option<BTreeMap<String, Option<String>>>;

#[derive(Deserialize)]
struct Group {
    name: Option<String>,
    interval: Option<String>,
    #[serde(alias = "evaluation_delay")]
    query_offset: Option<String>,
    eval_offset: Option<String>,
    limit: Option<usize>,
    labels: LabelMap,
    r#type: Option<String>,
    params: Option<BTreeMap<String, IgnoredAny>>,
    rules: Option<Vec<Entry>>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Entry {
    record: Option<String>,
    alert: Option<String>,
    expr: Option<String>,
    labels: LabelMap,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// What rule files hold.
#[derive(Default)]
pub(super) struct Rules {
    pub(super) rules: Vec<Rule>,
    pub(super) errors: Vec<RuleError>,
    pub(super) notes: Vec<String>,
}

impl Rules {
    /// `interval_ms` is for groups that name none, and `phase_ms` for all.
    pub(super) fn read(&mut self, file: &str, yaml: &str, interval_ms: i64, phase_ms: i64) {
        let refusal = |group: Option<&str>, record: Option<&str>, reason: String| RuleError {
            file: file.to_owned(),
            group: group.map(str::to_owned),
            record: record.map(str::to_owned),
            reason,
        };
        let (groups, kinds) = groups_of(yaml).unwrap_or_else(|reason| {
            self.errors.push(refusal(None, None, reason));
            Default::default()
        });
        self.notes.extend(kinds.iter().map(|kind| format!("{file}: skipped a manifest of kind {kind:?}")));
        let mut alerts = 0;
        for group in &groups {
            let name = group.name.as_deref().unwrap_or_default();
            let is_alert = |entry: &&Entry| given(&entry.alert).is_some() && given(&entry.record).is_none();
            let (skipped, entries): (Vec<_>, Vec<_>) = group.rules.iter().flatten().partition(is_alert);
            alerts += skipped.len();
            if entries.is_empty() && !skipped.is_empty() {
                continue;
            }
            // The rules of a refused group are still checked.
            let cadence = group.cadence(interval_ms, phase_ms).unwrap_or_else(|reason| {
                self.errors.push(refusal(Some(name), None, reason));
                Cadence { step: interval_ms, phase: 0 }
            });
            for entry in entries {
                match entry.definition(group, cadence) {
                    Ok(definition) => {
                        self.rules.push(Rule { file: file.to_owned(), group: name.to_owned(), definition });
                    }
                    Err(reason) => self.errors.push(refusal(Some(name), given(&entry.record), reason)),
                }
            }
        }
        self.notes.extend((alerts > 0).then(|| format!("{file}: skipped {alerts} alerting rules")));
    }
}

/// With the kinds of the other manifests in the file.
fn groups_of(yaml: &str) -> Result<(Vec<Group>, Vec<String>), String> {
    let (mut groups, mut skipped) = (Vec::new(), Vec::new());
    let documents: Vec<Document> = crate::yaml::documents(yaml)?;
    documents.into_iter().try_for_each(|document| document.take(&mut groups, &mut skipped))?;
    if groups.is_empty() && !skipped.is_empty() { Err(NO_GROUPS.to_owned()) } else { Ok((groups, skipped)) }
}

/// Generated manifests write an empty text for what is absent.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn expect_only(keys: &BTreeMap<String, IgnoredAny>, allowed: &[&str], what: &str) -> Result<(), String> {
    let unknown = keys.keys().find(|key| !allowed.contains(&key.as_str()));
    unknown.map_or(Ok(()), |key| Err(format!("the {what} {key:?} is not supported")))
}

impl Group {
    /// Checks the group's settings, and gives the times of its samples.
    fn cadence(&self, interval_ms: i64, phase_ms: i64) -> Result<Cadence, String> {
        expect_only(&self.others, &HARMLESS_GROUP_KEYS, "key")?;
        self.params.iter().try_for_each(|params| expect_only(params, &HARMLESS_PARAMS, "parameter"))?;
        if let Some(language) = given(&self.r#type).filter(|&language| language != "prometheus") {
            return Err(format!("the type {language:?} is not supported"));
        }
        let duration = |key: &str, text| {
            given(text).map_or(Ok(0), |text| {
                parse_duration(text)
                    .ok_or_else(|| format!("`{key}` must be a duration such as 1m, not {text:?}"))
            })
        };
        let step = match duration("interval", &self.interval)? {
            0 => interval_ms,
            step => step,
        };
        // Prometheus stamps a sample with the time that it queried, which is the offset earlier.
        let phase = i128::from(phase_ms) + i128::from(duration("eval_offset", &self.eval_offset)?)
            - i128::from(duration("query_offset", &self.query_offset)?);
        Ok(Cadence { step, phase: phase.rem_euclid(step.into()) as i64 })
    }
}

impl Entry {
    fn definition(&self, group: &Group, cadence: Cadence) -> Result<Definition, String> {
        let record = given(&self.record).filter(|_| given(&self.alert).is_none());
        let record = record.ok_or("a rule needs either `record` or `alert`")?;
        if record.contains(['{', '}']) {
            return Err("`record` is a metric's name; labels go in `labels`".to_owned());
        }
        expect_only(&self.others, &HARMLESS_RULE_KEYS, "key")?;
        let labels = group.labels.iter().chain(&self.labels).flatten();
        let labels: BTreeMap<_, _> =
            labels.map(|(name, value)| (name.clone(), value.clone().unwrap_or_default())).collect();
        if let Some(name) = [METRIC_NAME, ""].into_iter().find(|&name| labels.contains_key(name)) {
            return Err(format!("{name:?} cannot be a rule's label"));
        }
        Ok(Definition {
            record: record.to_owned(),
            expr: given(&self.expr).ok_or("it has no `expr`")?.trim().to_owned(),
            labels,
            interval_ms: cadence.step,
            phase_ms: cadence.phase,
            limit: group.limit.filter(|&limit| limit > 0),
        })
    }
}
