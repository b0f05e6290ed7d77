//! The state of one rule's alerts, from evaluation to evaluation.

use std::collections::BTreeMap;

use windrow_kernels::{Grid, PointsBuffer};

use super::identity::{AlertLabels, returned_at_each_point, selector_of};
use crate::backfill::manifest::Firing;
use crate::backfill::record::{FailedEvaluations, Outcome};
use crate::backfill::rules::{ALERT_STATE, ALERTS, ALERTS_FOR_STATE, Alerting, Rule};
use crate::error::{Error, Result};
use crate::labels::METRIC_NAME;
use crate::series::Matrix;

/// An alert is recorded as pending, as firing, and with the time at which it became pending.
const SERIES_PER_ALERT: usize = 3;

pub(in crate::backfill) struct AlertTracker<'a> {
    rule: &'a Rule,
    alerting: Alerting,
    active: BTreeMap<AlertLabels, ActiveAlert>,
}

/// The times, in the life of an alert, of the evaluations at which something began.
struct ActiveAlert {
    pending_since: i64,
    firing_since: Option<i64>,
    /// The first of the evaluations that have not returned it, up to now.
    missed_since: Option<i64>,
}

/// The state of an alert at a point at which it is active.
struct ActivePoint {
    point: usize,
    pending_since: i64,
    firing_since: Option<i64>,
}

/// The points of one slice at which each alert is active.
type ActivePoints = BTreeMap<AlertLabels, Vec<ActivePoint>>;

impl<'a> AlertTracker<'a> {
    /// `None` for a recording rule.
    pub(in crate::backfill) fn of(rule: &'a Rule) -> Option<Self> {
        Some(Self { rule, alerting: rule.definition.alerting?, active: BTreeMap::new() })
    }

    /// Goes through the expression's `result` at the next evaluations, and returns the series to record and
    /// when each alert fired. An evaluation that is among the `failures`, or joins them, records nothing.
    pub(in crate::backfill) fn advance(
        &mut self,
        result: &Matrix,
        failures: &mut FailedEvaluations,
        budget: usize,
    ) -> Result<(Matrix, Vec<Firing>)> {
        let grid = result.grid();
        let mut recorded = ActivePoints::new();
        for ((point, time), returned) in
            grid.times().enumerate().zip(returned_at_each_point(self.rule, result))
        {
            if failures.has(point) {
                continue;
            }
            if let Err(reason) = returned.and_then(|returned| self.evaluate(time, returned)) {
                failures.add(point, time, &reason);
                continue;
            }
            for (alert, &ActiveAlert { pending_since, firing_since, .. }) in &self.active {
                let points = recorded.entry(alert.clone()).or_default();
                points.push(ActivePoint { point, pending_since, firing_since });
            }
            let needed = recorded.len().saturating_mul(SERIES_PER_ALERT * Matrix::bytes_per_row(grid));
            if needed > budget {
                return Err(Error::Memory { needed, budget });
            }
        }
        Ok((self.series_of(&recorded, grid)?, firings_of(&recorded, grid)))
    }

    /// Updates the active alerts, given those that the expression has `returned` at `time`.
    fn evaluate(&mut self, time: i64, mut returned: Vec<AlertLabels>) -> Outcome<()> {
        returned.sort();
        if let Some([twice, _]) = returned.array_windows().find(|[one, next]| one == next) {
            let labels = selector_of(twice);
            return Err(format!("with the rule's labels, several series are the alert {labels}"));
        }
        let Alerting { for_ms, keep_firing_for_ms, .. } = self.alerting;
        self.active.retain(|alert, state| {
            if returned.binary_search(alert).is_ok() {
                return true;
            }
            let missed_ms = time.saturating_sub(*state.missed_since.get_or_insert(time));
            state.firing_since.is_some() && missed_ms < keep_firing_for_ms
        });
        for alert in returned {
            let new = ActiveAlert { pending_since: time, firing_since: None, missed_since: None };
            let state = self.active.entry(alert).or_insert(new);
            state.missed_since = None;
            if time.saturating_sub(state.pending_since) >= for_ms {
                state.firing_since.get_or_insert(time);
            }
        }
        // As in Prometheus, a rule that passes its limit forgets all its alerts.
        if let Some(limit) = self.rule.definition.limit
            && self.active.len() > limit
        {
            self.active.clear();
            return Err(format!("it has more alerts than the group's limit of {limit}"));
        }
        Ok(())
    }

    /// The series `ALERTS` and `ALERTS_FOR_STATE`, in the order of their labels.
    fn series_of(&self, recorded: &ActivePoints, grid: Grid) -> Result<Matrix> {
        let seconds = |ms: i64| ms.saturating_add(self.alerting.query_offset_ms).div_euclid(1_000) as f64;
        let mut series = BTreeMap::<BTreeMap<&str, &str>, PointsBuffer>::new();
        for (alert, points) in recorded {
            let mut add = |added_labels: &[(&'static str, &'static str)], values: Vec<(usize, f64)>| {
                if values.is_empty() {
                    return;
                }
                let own_labels = alert.iter().map(|(name, value)| (&**name, &**value));
                let labels = own_labels.chain(added_labels.iter().copied()).collect();
                let row = series.entry(labels).or_insert_with(|| PointsBuffer::new(grid.points()));
                for (point, value) in values {
                    row.as_points_mut().set(point, Some(value));
                }
            };
            for (state, is_firing) in [("pending", false), ("firing", true)] {
                let in_state = points.iter().filter(|active| active.firing_since.is_some() == is_firing);
                let ones = in_state.map(|active| (active.point, 1.0)).collect();
                add(&[(METRIC_NAME, ALERTS), (ALERT_STATE, state)], ones);
            }
            let since = points.iter().map(|active| (active.point, seconds(active.pending_since))).collect();
            add(&[(METRIC_NAME, ALERTS_FOR_STATE)], since);
        }
        let mut builder = Matrix::builder(grid);
        for (labels, points) in series {
            builder.push(labels, points.as_points())?;
        }
        Ok(builder.build())
    }
}

/// One entry for each period in which an alert fired.
fn firings_of(recorded: &ActivePoints, grid: Grid) -> Vec<Firing> {
    let mut firings = Vec::new();
    for (alert, points) in recorded {
        for period in points.chunk_by(|earlier, later| earlier.firing_since == later.firing_since) {
            if let Some(last) = period.last()
                && let Some(since_ms) = last.firing_since
                && let Some(last_ms) = grid.time(last.point)
            {
                firings.push(Firing { labels: (**alert).clone(), since_ms, last_ms });
            }
        }
    }
    firings
}
