//! The state of one rule's alerts, from evaluation to evaluation.

use std::collections::BTreeMap;

use windrow_kernels::{Grid, PointsBuffer};

use super::identity::{Identity, returned_at_each_point};
use crate::backfill::manifest::Firing;
use crate::backfill::record::{Failures, Outcome};
use crate::backfill::rules::{ALERT_STATE, ALERTS, ALERTS_FOR_STATE, Alerting, Rule};
use crate::error::{Error, Result};
use crate::labels::{METRIC_NAME, format_selector};
use crate::series::Matrix;

/// An alert is recorded as pending, as firing, and with the time at which it became pending.
const SERIES_PER_ALERT: usize = 3;

pub(in crate::backfill) struct Tracker<'a> {
    rule: &'a Rule,
    alerting: Alerting,
    active: BTreeMap<Identity, Active>,
}

/// The times, in the life of an alert, of the evaluations at which something began.
struct Active {
    pending_since: i64,
    firing_since: Option<i64>,
    /// The first of the evaluations that have not returned it, up to now.
    missed_since: Option<i64>,
}

/// What one alert records in a piece.
#[derive(Default)]
struct Recorded {
    /// Each point at which it is active, when it became pending, and when it fired if it has.
    points: Vec<(usize, i64, Option<i64>)>,
}

impl<'a> Tracker<'a> {
    /// `None` for a recording rule.
    pub(in crate::backfill) fn of(rule: &'a Rule) -> Option<Self> {
        Some(Self { rule, alerting: rule.definition.alerting?, active: BTreeMap::new() })
    }

    /// Goes through the expression's `result` at the next evaluations, and returns the series to record and
    /// when each alert fired. An evaluation that is among the `failures`, or joins them, records nothing.
    pub(in crate::backfill) fn advance(
        &mut self,
        result: &Matrix,
        failures: &mut Failures,
        budget: usize,
    ) -> Result<(Matrix, Vec<Firing>)> {
        let grid = result.grid();
        let mut recorded = BTreeMap::<Identity, Recorded>::new();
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
            for (alert, state) in &self.active {
                let points = &mut recorded.entry(alert.clone()).or_default().points;
                points.push((point, state.pending_since, state.firing_since));
            }
            let needed = recorded.len().saturating_mul(SERIES_PER_ALERT * Matrix::bytes_per_row(grid));
            if needed > budget {
                return Err(Error::Memory { needed, budget });
            }
        }
        Ok((self.series_of(&recorded, grid)?, firings_of(&recorded, grid)))
    }

    fn evaluate(&mut self, time: i64, mut returned: Vec<Identity>) -> Outcome<()> {
        returned.sort();
        if let Some([twice, _]) = returned.array_windows().find(|[one, next]| one == next) {
            let labels = format_selector(twice.iter().map(|(name, value)| (&**name, "=", &**value)));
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
            let new = Active { pending_since: time, firing_since: None, missed_since: None };
            let state = self.active.entry(alert).or_insert(new);
            state.missed_since = None;
            if time.saturating_sub(state.pending_since) >= for_ms {
                state.firing_since.get_or_insert(time);
            }
        }
        // As in Prometheus, a rule that passes its limit forgets all its alerts.
        if let Some(limit) = self.rule.definition.limit.filter(|&limit| self.active.len() > limit) {
            self.active.clear();
            return Err(format!("it has more alerts than the group's limit of {limit}"));
        }
        Ok(())
    }

    fn series_of(&self, recorded: &BTreeMap<Identity, Recorded>, grid: Grid) -> Result<Matrix> {
        let mut series = BTreeMap::<BTreeMap<&str, &str>, PointsBuffer>::new();
        for (alert, Recorded { points }) in recorded {
            let mut add = |added: &[(&'static str, &'static str)], values: Vec<(usize, f64)>| {
                let labels =
                    alert.iter().map(|(name, value)| (&**name, &**value)).chain(added.iter().copied());
                if !values.is_empty() {
                    let row =
                        series.entry(labels.collect()).or_insert_with(|| PointsBuffer::new(grid.points()));
                    for (point, value) in values {
                        row.as_points_mut().set(point, Some(value));
                    }
                }
            };
            for (state, is_firing) in [("pending", false), ("firing", true)] {
                let in_state = points.iter().filter(|(.., firing_since)| firing_since.is_some() == is_firing);
                add(
                    &[(METRIC_NAME, ALERTS), (ALERT_STATE, state)],
                    in_state.map(|&(point, ..)| (point, 1.0)).collect(),
                );
            }
            let seconds = |ms: i64| ms.saturating_add(self.alerting.query_offset_ms).div_euclid(1_000) as f64;
            let since = points.iter().map(|&(point, pending_since, _)| (point, seconds(pending_since)));
            add(&[(METRIC_NAME, ALERTS_FOR_STATE)], since.collect());
        }
        let mut builder = Matrix::builder(grid);
        for (labels, points) in series {
            builder.push(labels, points.as_points())?;
        }
        Ok(builder.build())
    }
}

fn firings_of(recorded: &BTreeMap<Identity, Recorded>, grid: Grid) -> Vec<Firing> {
    let of_each = recorded.iter().flat_map(|(alert, Recorded { points })| {
        points.chunk_by(|earlier, later| earlier.2 == later.2).filter_map(move |spell| {
            let &(last_point, _, firing_since) = spell.last()?;
            Some(Firing {
                labels: (**alert).clone(),
                since_ms: firing_since?,
                last_ms: grid.time(last_point)?,
            })
        })
    });
    of_each.collect()
}
