//! Checking a group and its entries, and turning each entry into a definition.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::document::{Entry, Group, given};
use super::rule::{Alerting, Definition};
use crate::backfill::cadence::Cadence;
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
const HARMLESS_RULE_KEYS: [&str; 2] = ["debug", "update_entries_limit"];
const HARMLESS_PARAMS: [&str; 3] = ["nocache", "deny_partial_response", "denyPartialResponse"];

/// vmalert counts intervals from Go's zero time, the start of the year 1.
const YEAR_1_MS: i64 = -62_135_596_800_000;

/// How rule files are read.
#[derive(Clone, Copy)]
pub(in crate::backfill) struct RuleOptions {
    /// The interval of groups that name none.
    pub(in crate::backfill) interval_ms: i64,
    pub(in crate::backfill) phase_ms: i64,
    /// Whether groups are aligned and labels clash as in vmalert, and not as in Prometheus.
    pub(in crate::backfill) is_vmalert: bool,
    pub(in crate::backfill) has_alerts: bool,
}

fn check_keys(keys: &BTreeMap<String, IgnoredAny>, allowed: &[&str], what: &str) -> Result<(), String> {
    match keys.keys().find(|key| !allowed.contains(&key.as_str())) {
        Some(key) => Err(format!("the {what} {key:?} is not supported")),
        None => Ok(()),
    }
}

/// Parses the duration of `key` to milliseconds. It is zero if it is not given.
fn duration(key: &str, text: Option<&str>) -> Result<i64, String> {
    let Some(text) = text else { return Ok(0) };
    parse_duration(text).ok_or_else(|| format!("`{key}` must be a duration such as 1m, not {text:?}"))
}

impl Group {
    /// Checks the group's settings, and gives the times of its samples.
    pub(super) fn cadence(&self, options: RuleOptions) -> Result<Cadence, String> {
        check_keys(&self.others, &HARMLESS_GROUP_KEYS, "key")?;
        if let Some(params) = &self.params {
            check_keys(params, &HARMLESS_PARAMS, "parameter")?;
        }
        if let Some(language) = given(&self.r#type)
            && language != "prometheus"
        {
            return Err(format!("the type {language:?} is not supported"));
        }
        let step = match duration("interval", given(&self.interval))? {
            0 => options.interval_ms,
            step => step,
        };
        let eval_offset = match given(&self.eval_offset).and_then(|text| text.strip_prefix('-')) {
            Some(before) => -duration("eval_offset", Some(before))?,
            None => duration("eval_offset", given(&self.eval_offset))?,
        };
        let origin = if options.is_vmalert { YEAR_1_MS } else { 0 };
        // Prometheus stamps a sample with the time that it queried, which is the offset earlier.
        let parts = [origin, options.phase_ms, eval_offset, -self.query_offset_ms()?];
        let phase: i128 = parts.into_iter().map(i128::from).sum();
        Ok(Cadence { step, phase: phase.rem_euclid(step.into()) as i64 })
    }

    fn query_offset_ms(&self) -> Result<i64, String> {
        duration("query_offset", given(&self.query_offset))
    }
}

impl Entry {
    pub(super) fn definition(
        &self,
        group: &Group,
        cadence: Cadence,
        options: RuleOptions,
    ) -> Result<Definition, String> {
        let alerting = Alerting {
            for_ms: duration("for", given(&self.r#for))?,
            keep_firing_for_ms: duration("keep_firing_for", given(&self.keep_firing_for))?,
            query_offset_ms: group.query_offset_ms().unwrap_or(0),
        };
        let (name, alerting) = match (given(&self.record), given(&self.alert)) {
            (Some(record), None) => {
                self.check_recording(record, alerting)?;
                (record, None)
            }
            (None, Some(alert)) => (alert, Some(alerting)),
            _ => return Err("a rule needs either `record` or `alert`".to_owned()),
        };
        check_keys(&self.others, &HARMLESS_RULE_KEYS, "key")?;
        let labels = group.labels.iter().chain(&self.labels).flatten();
        let labels: BTreeMap<_, _> =
            labels.map(|(name, value)| (name.clone(), value.clone().unwrap_or_default())).collect();
        if let Some(name) = [METRIC_NAME, ""].into_iter().find(|&name| labels.contains_key(name)) {
            return Err(format!("{name:?} cannot be a rule's label"));
        }
        Ok(Definition {
            record: name.to_owned(),
            expr: given(&self.expr).ok_or("it has no `expr`")?.trim().to_owned(),
            exports_labels: options.is_vmalert && labels.values().any(|value| !value.is_empty()),
            labels,
            interval_ms: cadence.step,
            phase_ms: cadence.phase,
            limit: group.limit.filter(|&limit| limit > 0),
            alerting,
            is_unwritten: false,
        })
    }

    /// A recording rule may have the keys of an alerting rule, as long as they are empty.
    fn check_recording(&self, record: &str, alerting: Alerting) -> Result<(), String> {
        if record.contains(['{', '}']) {
            return Err("`record` is a metric's name; labels go in `labels`".to_owned());
        }
        let key = if alerting.for_ms > 0 {
            "for"
        } else if alerting.keep_firing_for_ms > 0 {
            "keep_firing_for"
        } else if self.annotations.as_ref().is_some_and(|annotations| !annotations.is_empty()) {
            "annotations"
        } else {
            return Ok(());
        };
        Err(format!("the key {key:?} is not supported in a recording rule"))
    }
}
