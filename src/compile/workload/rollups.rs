//! The rollups of a workload that panes or segments could answer.

use std::collections::HashMap;

use windrow_kernels::summary::SummaryKind;
use windrow_kernels::{Dialect, Function};

use super::queries::{Workload, gcd, refused};
use crate::error::Result;
use crate::plan::{Duration, Op, Plan, Rollup};

/// One rollup of raw samples, in one query.
pub(super) struct Reader {
    pub(super) query: usize,
    pub(super) node: usize,
    pub(super) scan: usize,
    pub(super) kind: SummaryKind,
    pub(super) window_ms: i64,
    pub(super) offset_ms: i64,
    /// The widest panes that line up with its window, its offset and all its evaluation times. Any
    /// divisor does too. `None` if those times are not known.
    pub(super) pane_ms: Option<i64>,
    /// How far before the query's time its window may start.
    pub(super) reach_ms: i64,
    /// How often it is evaluated in an hour.
    pub(super) evaluations: f64,
    /// The relative error that a sketch may have.
    pub(super) error: Option<f64>,
}

impl Reader {
    pub(super) fn key(&self) -> (usize, usize) {
        (self.query, self.node)
    }
}

/// When a node is evaluated.
#[derive(Clone, Copy)]
struct Times {
    /// It divides them all.
    grain: Option<i64>,
    /// How far before the query's time, at most.
    behind: i64,
    per_hour: f64,
}

impl Times {
    fn and(self, other: Self) -> Self {
        let grain = self.grain.zip(other.grain).map(|(a, b)| gcd(a, b));
        Self { grain, behind: self.behind.max(other.behind), per_hour: self.per_hour + other.per_hour }
    }

    /// The times at which the input of the subquery `rollup` is evaluated.
    fn inside(self, rollup: &Rollup, dialect: Dialect) -> Self {
        let step =
            rollup.selection.step.as_ref().and_then(Duration::fixed).filter(|_| dialect == Dialect::PromQl);
        match (fixed_range(rollup), step) {
            (Some((window, offset)), Some(step)) => Self {
                grain: self.grain.and(Some(step)),
                behind: self.behind.saturating_add(window).saturating_add(offset),
                per_hour: self.per_hour * (window as f64 / step as f64).max(1.0),
            },
            _ => Self { grain: None, ..self },
        }
    }
}

/// The window and the offset, if neither depends on the grid.
fn fixed_range(rollup: &Rollup) -> Option<(i64, i64)> {
    let selection = Some(&rollup.selection).filter(|selection| selection.at.is_none())?;
    selection
        .window
        .as_ref()?
        .fixed()
        .zip(selection.offset.fixed())
        .filter(|&(window, offset)| window.checked_add(offset).is_some())
}

/// Refuses a query that needs raw data where none is kept.
pub(super) fn find(workload: &Workload, plan: &Plan) -> Result<Vec<Reader>> {
    let mut readers = Vec::new();
    for (number, query) in workload.queries.iter().enumerate() {
        let per_hour = query.every_ms.map_or(1.0, |every| super::cost::HOUR_MS / every as f64);
        let mut times_of =
            HashMap::from([(plan.roots[number], Times { grain: query.grain(), behind: 0, per_hour })]);
        for node in plan.nodes_below(plan.roots[number]).into_iter().rev() {
            let op = &plan.nodes[node].op;
            let times = times_of[&node];
            for (nth, input) in op.inputs().into_iter().enumerate() {
                let times = if let (Op::Rollup(rollup), 0) = (op, nth) {
                    times.inside(rollup, workload.dialect)
                } else {
                    times
                };
                times_of.entry(input).and_modify(|known| *known = known.and(times)).or_insert(times);
            }
            let (Op::Rollup(rollup), Some(scan)) = (op, plan.scan_of(node)) else {
                continue;
            };
            let reader = summary_of(rollup, workload.dialect).map(|(kind, window_ms, offset_ms)| Reader {
                query: number,
                node,
                scan,
                kind,
                window_ms,
                offset_ms,
                pane_ms: times.grain.map(|grain| gcd(grain, gcd(window_ms, offset_ms))),
                reach_ms: times.behind.saturating_add(window_ms + offset_ms.max(0)),
                evaluations: times.per_hour,
                error: query
                    .error
                    .filter(|_| cfg!(feature = "sketches") && rollup.function == Function::QuantileOverTime),
            });
            let obstacle = match &reader {
                Ok(Reader { pane_ms: Some(_), .. }) => None,
                Ok(_) if query.every_ms.is_none() => Some("belongs to a query without `every`"),
                Ok(_) => Some("is evaluated at times that are not known in advance"),
                Err(obstacle) => Some(*obstacle),
            };
            if let Some(obstacle) = obstacle.filter(|_| !workload.keeps_raw_data) {
                return Err(refused(
                    number,
                    format!("{} {obstacle}, so it needs raw data, and none is kept", plan.describe(node)),
                ));
            }
            readers.extend(reader);
        }
    }
    Ok(readers)
}

/// The state that answers a rollup, with its window and offset; or why none does.
fn summary_of(rollup: &Rollup, dialect: Dialect) -> Result<(SummaryKind, i64, i64), &'static str> {
    if dialect != Dialect::PromQl || rollup.selection.modifier.is_some() {
        return Err("depends on samples outside its window");
    }
    let kind =
        SummaryKind::of(rollup.function).ok_or("looks back for the newest sample or staleness marker")?;
    let (window, offset) =
        fixed_range(rollup).ok_or("has a window that is pinned, or that depends on the grid")?;
    Ok((kind, window, offset))
}
