//! When each alert fired, over all chunks.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::identity::selector_of;
use crate::backfill::manifest::Firing;
use crate::time::format_time;

/// How many characters the timeline has for the whole range.
const COLUMNS: usize = 72;

/// One alert of a rule that fired.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AlertSummary {
    /// Its labels, with `alertname`.
    pub labels: BTreeMap<String, String>,
    /// For each time that it fired, the first and the last evaluation at which it was firing.
    pub firing_ms: Vec<RangeInclusive<i64>>,
}

impl AlertSummary {
    /// Its labels as a selector.
    pub(in crate::backfill) fn title(&self) -> String {
        selector_of(&self.labels)
    }
}

/// Joins what the chunks tell of one rule's alerts.
pub(in crate::backfill) fn alerts_of<'a>(firings: impl Iterator<Item = &'a Firing>) -> Vec<AlertSummary> {
    // For each alert, the periods in which it fired, by their starts.
    let mut periods_by_alert = BTreeMap::<_, BTreeMap<i64, i64>>::new();
    for Firing { labels, since_ms, last_ms } in firings {
        let last = periods_by_alert.entry(labels).or_default().entry(*since_ms).or_insert(*last_ms);
        *last = (*last).max(*last_ms);
    }
    let summaries = periods_by_alert.into_iter().map(|(labels, periods)| AlertSummary {
        labels: labels.clone(),
        firing_ms: periods.into_iter().map(|(since, last)| since..=last).collect(),
    });
    summaries.collect()
}

/// For each alert its labels, a bar that is dark where it fired within `range_ms`, and those times.
pub(in crate::backfill) fn timeline<'a>(
    alerts: impl Iterator<Item = &'a AlertSummary>,
    range_ms: &RangeInclusive<i64>,
) -> String {
    let start = *range_ms.start();
    let end = *range_ms.end();
    let column_of = |time: i64| {
        let share = time.max(start).abs_diff(start) as f64 / (end.abs_diff(start) as f64 + 1.0);
        ((share * COLUMNS as f64) as usize).min(COLUMNS - 1)
    };
    let [left, right] = [start, end].map(format_time);
    let mut lines = vec![format!("  {left}{right:>width$}", width = COLUMNS.saturating_sub(left.len()))];
    for alert in alerts {
        let dark: Vec<_> =
            alert.firing_ms.iter().map(|times| column_of(*times.start())..=column_of(*times.end())).collect();
        let cell = |column| if dark.iter().any(|columns| columns.contains(&column)) { '█' } else { '·' };
        lines.push(alert.title());
        lines.push(format!("  {}", (0..COLUMNS).map(cell).collect::<String>()));
        for times in &alert.firing_ms {
            lines.push(format!(
                "  firing from {} to {}",
                format_time(*times.start()),
                format_time(*times.end())
            ));
        }
    }
    lines.join("\n") + "\n"
}
