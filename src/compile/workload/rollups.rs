//! The rollups of a workload that panes or segments could answer.

use std::collections::HashMap;

use windrow_kernels::summary::SummaryKind;
use windrow_kernels::{Dialect, Function};

use super::cost::HOUR_MS;
use super::placement::{FixedWindow, RollupId};
use super::queries::{Workload, gcd, refused};
use crate::error::Result;
use crate::plan::{Duration, NodeIndex, Op, Plan, Rollup};

/// One rollup of raw samples, in one query.
pub(super) struct WorkloadRollup {
    pub(super) id: RollupId,
    pub(super) scan: NodeIndex,
    pub(super) kind: SummaryKind,
    pub(super) window_ms: i64,
    pub(super) offset_ms: i64,
    /// The widest panes that line up with its window, its offset and all its evaluation times. Any
    /// divisor of this width does too. `None` if the times are not known.
    pub(super) pane_ms: Option<i64>,
    /// How far before the query's time its window may start.
    pub(super) reach_ms: i64,
    /// How often it is evaluated in an hour.
    pub(super) evaluations: f64,
    /// The relative error that a sketch may have.
    pub(super) error: Option<f64>,
}

/// When a node is evaluated.
#[derive(Clone, Copy)]
struct EvaluationTimes {
    /// A duration that divides all the times. `None` if they are not known.
    divisor_ms: Option<i64>,
    /// How far before the query's time, at most.
    behind_ms: i64,
    per_hour: f64,
}

impl EvaluationTimes {
    /// The times of a node that is evaluated at these and at the `other` times.
    fn union(self, other: Self) -> Self {
        Self {
            divisor_ms: self.divisor_ms.zip(other.divisor_ms).map(|(a, b)| gcd(a, b)),
            behind_ms: self.behind_ms.max(other.behind_ms),
            per_hour: self.per_hour + other.per_hour,
        }
    }

    /// The times at which the input of the subquery `rollup` is evaluated.
    fn inside(self, rollup: &Rollup, dialect: Dialect) -> Self {
        if dialect == Dialect::PromQl
            && let Some(step) = rollup.selection.step.as_ref().and_then(Duration::fixed)
            && let Some(FixedWindow { window_ms, offset_ms }) = fixed_window(rollup)
        {
            return Self {
                divisor_ms: self.divisor_ms.and(Some(step)),
                behind_ms: self.behind_ms.saturating_add(window_ms).saturating_add(offset_ms),
                per_hour: self.per_hour * (window_ms as f64 / step as f64).max(1.0),
            };
        }
        Self { divisor_ms: None, ..self }
    }
}

/// `None` if the window is pinned, overflows, or depends on the grid.
fn fixed_window(rollup: &Rollup) -> Option<FixedWindow> {
    let selection = &rollup.selection;
    let window_ms = selection.window.as_ref()?.fixed()?;
    let offset_ms = selection.offset.fixed()?;
    if selection.at.is_some() || window_ms.checked_add(offset_ms).is_none() {
        return None;
    }
    Some(FixedWindow { window_ms, offset_ms })
}

/// The rollups of all queries. Refuses a query that needs raw data where none is kept.
pub(super) fn find(workload: &Workload, plan: &Plan) -> Result<Vec<WorkloadRollup>> {
    let mut found = Vec::new();
    for (number, query) in workload.queries.iter().enumerate() {
        let per_hour = query.every_ms.map_or(1.0, |every| HOUR_MS / every as f64);
        let root_times = EvaluationTimes { divisor_ms: query.divisor_ms(), behind_ms: 0, per_hour };
        let mut times_of = HashMap::from([(plan.roots[number], root_times)]);
        // From the root down, so that all readers of a node have given it their times.
        for node in plan.nodes_below(plan.roots[number]).into_iter().rev() {
            let op = &plan.nodes[node].op;
            let times = times_of[&node];
            for (nth, input) in op.inputs().into_iter().enumerate() {
                let times = match op {
                    Op::Rollup(rollup) if nth == 0 => times.inside(rollup, workload.dialect),
                    _ => times,
                };
                times_of.entry(input).and_modify(|known| *known = known.union(times)).or_insert(times);
            }
            let (Op::Rollup(rollup), Some(scan)) = (op, plan.scan_of(node)) else {
                continue;
            };
            let rollup = WorkloadRollup::new(workload, RollupId { query: number, node }, rollup, scan, times);
            let obstacle = match &rollup {
                Ok(WorkloadRollup { pane_ms: Some(_), .. }) => None,
                Ok(_) if query.every_ms.is_none() => Some("belongs to a query without `every`"),
                Ok(_) => Some("is evaluated at times that are not known in advance"),
                Err(obstacle) => Some(*obstacle),
            };
            if !workload.keeps_raw_data
                && let Some(obstacle) = obstacle
            {
                let name = plan.describe(node);
                return Err(refused(
                    number,
                    format!("{name} {obstacle}, so it needs raw data, and none is kept"),
                ));
            }
            if let Ok(rollup) = rollup {
                found.push(rollup);
            }
        }
    }
    Ok(found)
}

impl WorkloadRollup {
    /// The error says why no state answers `rollup`.
    fn new(
        workload: &Workload,
        id: RollupId,
        rollup: &Rollup,
        scan: NodeIndex,
        times: EvaluationTimes,
    ) -> Result<Self, &'static str> {
        if workload.dialect != Dialect::PromQl || rollup.selection.modifier.is_some() {
            return Err("depends on samples outside its window");
        }
        let kind =
            SummaryKind::of(rollup.function).ok_or("looks back for the newest sample or staleness marker")?;
        let FixedWindow { window_ms, offset_ms } =
            fixed_window(rollup).ok_or("has a window that is pinned, or that depends on the grid")?;
        let may_use_sketch = cfg!(feature = "sketches") && rollup.function == Function::QuantileOverTime;
        Ok(Self {
            id,
            scan,
            kind,
            window_ms,
            offset_ms,
            pane_ms: times.divisor_ms.map(|divisor| gcd(divisor, gcd(window_ms, offset_ms))),
            reach_ms: times.behind_ms.saturating_add(window_ms + offset_ms.max(0)),
            evaluations: times.per_hour,
            error: if may_use_sketch { workload.queries[id.query].error } else { None },
        })
    }
}
