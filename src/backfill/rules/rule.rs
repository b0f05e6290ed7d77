//! A rule, and what is known of its series before it runs.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::template::LabelTemplate;
use crate::backfill::cadence::Cadence;
use crate::backfill::ids::RuleId;
use crate::error::RuleError;
use crate::id_vec::IdVec;
use crate::labels::METRIC_NAME;

/// The metrics that an alerting rule records, and the labels that it adds.
pub(in crate::backfill) const ALERTS: &str = "ALERTS";
pub(in crate::backfill) const ALERTS_FOR_STATE: &str = "ALERTS_FOR_STATE";
pub(in crate::backfill) const ALERT_NAME: &str = "alertname";
pub(in crate::backfill) const ALERT_STATE: &str = "alertstate";

/// vmalert keeps the value that a rule's label overrides, under the label's name with this before it.
const EXPORTED: &str = "exported_";

/// The rules of a backfill, in the order of their files.
pub(in crate::backfill) type Rules = IdVec<RuleId, Rule>;

/// A recording or an alerting rule.
#[derive(Clone, Debug)]
pub(in crate::backfill) struct Rule {
    pub(in crate::backfill) file: String,
    pub(in crate::backfill) group: String,
    pub(in crate::backfill) definition: Definition,
    /// The labels of an alerting rule whose values are templates.
    pub(in crate::backfill) templates: BTreeMap<String, LabelTemplate>,
}

/// All that decides a rule's output. The manifest holds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::backfill) struct Definition {
    /// The name of the metric, or of the alert.
    pub(in crate::backfill) record: String,
    pub(in crate::backfill) expr: String,
    /// The labels that the rule sets. An empty value removes the label.
    pub(in crate::backfill) labels: BTreeMap<String, String>,
    pub(in crate::backfill) interval_ms: i64,
    pub(in crate::backfill) phase_ms: i64,
    /// The most series of one evaluation.
    pub(in crate::backfill) limit: Option<usize>,
    /// Whether a value that one of `labels` overrides is kept as `exported_NAME`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(in crate::backfill) exports_labels: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::backfill) alerting: Option<Alerting>,
    /// Whether it is evaluated only for the rules that read it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(in crate::backfill) is_unwritten: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::backfill) struct Alerting {
    pub(in crate::backfill) for_ms: i64,
    pub(in crate::backfill) keep_firing_for_ms: i64,
    /// How much later than the time of its samples the group is evaluated.
    pub(in crate::backfill) query_offset_ms: i64,
}

impl Definition {
    /// The name under which to keep the value `old` of a label that the rule sets to `new`, if it is kept.
    pub(in crate::backfill) fn exported_name(&self, name: &str, old: &str, new: &str) -> Option<String> {
        let is_kept = self.exports_labels && !old.is_empty() && !new.is_empty() && old != new;
        is_kept.then(|| format!("{EXPORTED}{name}"))
    }
}

impl Rule {
    pub(super) fn new(file: &str, group: &str, definition: Definition) -> Result<Self, String> {
        let mut templates = BTreeMap::new();
        if definition.alerting.is_some() {
            for (name, value) in &definition.labels {
                let in_label = |reason| format!("in the label {name:?}, {reason}");
                if let Some(template) = LabelTemplate::parse(value).map_err(in_label)? {
                    templates.insert(name.clone(), template);
                }
            }
        }
        Ok(Self { file: file.to_owned(), group: group.to_owned(), definition, templates })
    }

    pub(in crate::backfill) fn cadence(&self) -> Cadence {
        Cadence { step: self.definition.interval_ms, phase: self.definition.phase_ms }
    }

    pub(in crate::backfill) fn is_alert(&self) -> bool {
        self.definition.alerting.is_some()
    }

    /// The names of the metrics that it records.
    fn metrics(&self) -> Vec<&str> {
        if self.is_alert() { vec![ALERTS, ALERTS_FOR_STATE] } else { vec![&self.definition.record] }
    }

    /// For each metric name, the `rules` that record it.
    pub(in crate::backfill) fn by_metric(rules: &Rules) -> BTreeMap<&str, Vec<RuleId>> {
        let mut by_metric = BTreeMap::<_, Vec<_>>::new();
        for (id, rule) in rules.entries() {
            for metric in rule.metrics() {
                by_metric.entry(metric).or_default().push(id);
            }
        }
        by_metric
    }

    /// What the rule makes of a label of its expression's series.
    pub(in crate::backfill) fn effect_on(&self, label: &str) -> Effect<'_> {
        let Definition { record, labels, exports_labels, .. } = &self.definition;
        let is_exported =
            *exports_labels && label.strip_prefix(EXPORTED).is_some_and(|name| labels.contains_key(name));
        match label {
            METRIC_NAME => Effect::OneOf(self.metrics()),
            ALERT_NAME if self.is_alert() => Effect::OneOf(vec![record]),
            ALERT_STATE if self.is_alert() => Effect::Any,
            _ if is_exported || self.templates.contains_key(label) => Effect::Any,
            _ => labels.get(label).map_or(Effect::None, |value| Effect::OneOf(vec![value])),
        }
    }

    pub(in crate::backfill) fn refuse(&self, reason: impl fmt::Display) -> RuleError {
        let group = Some(self.group.clone());
        let record = Some(self.definition.record.clone());
        RuleError { file: self.file.clone(), group, record, reason: reason.to_string() }
    }
}

/// What a rule does to one label.
pub(in crate::backfill) enum Effect<'a> {
    /// The label stays as the expression gives it.
    None,
    /// Each series gets one of these values.
    OneOf(Vec<&'a str>),
    /// A series may get any value.
    Any,
}
