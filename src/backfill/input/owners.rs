//! Which series of the input are the earlier output of a rule.
//!
//! A rule *owns* the series that have its name, unless one of its labels has another value there. So a new
//! rule that records `errors:rate5m{slo="search"}` owns nothing of `errors:rate5m{slo="login"}`, which stays
//! plain input. An alerting rule owns the series of its `alertname`.

use std::collections::BTreeMap;

use crate::backfill::ids::RuleId;
use crate::backfill::rules::{ALERT_NAME, Definition, Rule, Rules};
use crate::labels::{Labels, METRIC_NAME, Matcher};

pub(in crate::backfill) struct Owners<'a> {
    pub(super) rules: &'a Rules,
    by_name: BTreeMap<&'a str, Vec<RuleId>>,
}

impl<'a> Owners<'a> {
    pub(in crate::backfill) fn new(rules: &'a Rules) -> Self {
        Self { rules, by_name: Rule::by_metric(rules) }
    }

    /// The metric names that the rules record.
    pub(super) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.by_name.keys().copied()
    }

    /// The rules that own a series.
    pub(super) fn of(&self, series: Labels<'_>) -> impl Iterator<Item = RuleId> {
        let recorders = self.by_name.get(series.get(METRIC_NAME)).into_iter().flatten().copied();
        recorders.filter(move |&rule| {
            distinguishing_labels(&self.rules[rule])
                .all(|(name, value)| [value, ""].contains(&series.get(name)))
        })
    }

    /// Whether any rule owns a series.
    pub(super) fn own(&self, series: Labels<'_>) -> bool {
        self.of(series).next().is_some()
    }

    /// Whether a rule owns every series that `matchers` can select.
    pub(in crate::backfill) fn own_all(&self, matchers: &[Matcher]) -> bool {
        let is_required = |(name, value): (&str, &str)| {
            matchers
                .iter()
                .any(|matcher| matcher.is_equality() && (matcher.label(), matcher.value()) == (name, value))
        };
        let recorders = Matcher::metric_of(matchers).and_then(|name| self.by_name.get(name));
        recorders.into_iter().flatten().any(|&rule| distinguishing_labels(&self.rules[rule]).all(is_required))
    }
}

/// The labels that tell a rule's series from others of their name.
fn distinguishing_labels(rule: &Rule) -> impl Iterator<Item = (&str, &str)> {
    let Definition { record, labels, .. } = &rule.definition;
    let of_recording = labels.iter().filter(|(_, value)| !rule.is_alert() && !value.is_empty());
    let of_alert = rule.is_alert().then_some((ALERT_NAME, &**record));
    of_recording.map(|(name, value)| (&**name, &**value)).chain(of_alert)
}
