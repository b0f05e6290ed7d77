//! The labels of an alert, which tell it from the rule's other alerts.

use std::collections::BTreeMap;
use std::sync::Arc;

use windrow_kernels::histogram::Value;

use crate::backfill::record::Outcome;
use crate::backfill::rules::{ALERT_NAME, Rule};
use crate::labels::{Labels, METRIC_NAME, format_selector};
use crate::series::Matrix;

pub(super) type AlertLabels = Arc<BTreeMap<String, String>>;

/// For each point of `result`, the alert of each series that has a value there.
pub(super) fn returned_at_each_point(rule: &Rule, result: &Matrix) -> Vec<Outcome<Vec<AlertLabels>>> {
    let uses_value = rule.templates.values().any(|template| template.uses_value());
    let mut returned = vec![Ok(Vec::new()); result.grid().points()];
    for (row, points) in result.mixed_rows().enumerate() {
        let labels = result.labels.row(row);
        let constant = (!uses_value).then(|| alert_labels(rule, labels, 0.0));
        for point in points.span().points() {
            let alert = match (points.get(point), &constant) {
                (None, _) => continue,
                (Some(_), Some(constant)) => Arc::clone(constant),
                (Some(Value::Float(value)), None) => alert_labels(rule, labels, value),
                (Some(Value::Histogram(_)), None) => {
                    returned[point] = Err(format!("a label uses $value, and {labels} is a histogram"));
                    continue;
                }
            };
            if let Ok(alerts) = &mut returned[point] {
                alerts.push(alert);
            }
        }
    }
    returned
}

/// The labels as a selector, for messages.
pub(super) fn selector_of(labels: &BTreeMap<String, String>) -> String {
    format_selector(labels.iter().map(|(name, value)| (&**name, "=", &**value)))
}

/// The series' labels without its name, then the rule's, then `alertname`.
fn alert_labels(rule: &Rule, series: Labels<'_>, value: f64) -> AlertLabels {
    let mut labels: BTreeMap<String, String> = series.to_pairs().into_iter().collect();
    labels.remove(METRIC_NAME);
    for (name, text) in &rule.definition.labels {
        let new = match rule.templates.get(name) {
            Some(template) => template.expand(series, value),
            None => text.clone(),
        };
        let old = series.get(name);
        if let Some(exported) = rule.definition.exported_name(name, old, &new) {
            labels.insert(exported, old.to_owned());
        }
        labels.insert(name.clone(), new);
    }
    labels.insert(ALERT_NAME.to_owned(), rule.definition.record.clone());
    labels.retain(|_, value| !value.is_empty());
    Arc::new(labels)
}
