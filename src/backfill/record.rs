//! From a result to a rule's samples: its labels, and markers where its series end.

use windrow_kernels::{Grid, STALE_MARKER};

use super::evaluate::Outcome;
use super::rules::Definition;
use super::store::{Appender, Store};
use crate::error::Result;
use crate::exec::merge_equal_labels;
use crate::labels::METRIC_NAME;
use crate::series::{Matrix, SampleCopy};
use crate::time::format_time;

/// What was stored of a piece.
#[derive(Default)]
pub(super) struct Stored {
    pub(super) grid: Option<Grid>,
    pub(super) series: usize,
    pub(super) points: usize,
    /// The series that have a point at its first and at its last time, in order.
    pub(super) at_first: Vec<u32>,
    pub(super) at_last: Vec<u32>,
}

impl Stored {
    /// The time at which `next` starts, and the series that need a marker there.
    pub(super) fn ended_by(&self, next: &Self) -> Option<(i64, Vec<u32>)> {
        let (grid, time) = (self.grid?, next.grid?.start());
        let ended =
            self.at_last.iter().copied().filter(|series| next.at_first.binary_search(series).is_err());
        (grid.end().checked_add(grid.step()) == Some(time)).then(|| (time, ended.collect()))
    }
}

pub(super) fn with_rule_labels(mut matrix: Matrix, rule: &Definition) -> Outcome<Matrix> {
    let (rows, labels) = (matrix.len(), rule.labels.iter().map(|(name, value)| (name.as_str(), value)));
    for (name, value) in labels.chain([(METRIC_NAME, &rule.record)]) {
        matrix.labels.set(name, std::iter::repeat_n(value, rows));
    }
    merge_equal_labels(&mut matrix).map_err(|error| format!("with the rule's name and labels, {error}"))?;
    if let Some(limit) = rule.limit.filter(|&limit| matrix.len() > limit) {
        let series_at = |point| matrix.iter().filter(|(_, points)| points.get(point).is_some()).count();
        if let Some((_, time)) =
            matrix.grid().times().enumerate().find(|&(point, _)| series_at(point) > limit)
        {
            return Err(format!(
                "at {}: it has more series than the group's limit of {limit}",
                format_time(time)
            ));
        }
    }
    Ok(matrix)
}

/// Stores every series' points and, if it `has_markers`, one after each run of them but the last.
pub(super) fn store_points(
    matrix: &Matrix,
    store: &Store,
    mut appender: Appender<'_>,
    has_markers: bool,
) -> Result<Stored> {
    let (grid, mut samples) = (matrix.grid(), SampleCopy::default());
    let mut stored = Stored { grid: Some(grid), series: matrix.len(), ..Stored::default() };
    for (row, series) in store.number(&matrix.labels, 0..matrix.len()).into_iter().enumerate() {
        let (points, mut is_live) = (matrix.row(row), false);
        samples.clear();
        for (time, point) in grid.times().zip(points.iter()) {
            match (point, std::mem::replace(&mut is_live, point.is_some())) {
                (Some(value), _) => samples.push(time, value),
                (None, true) if has_markers => samples.push(time, STALE_MARKER),
                (None, _) => {}
            }
            stored.points += usize::from(is_live);
        }
        appender.push(series, &samples.timestamps, &samples.values)?;
        stored.at_first.extend(points.get(0).map(|_| series));
        stored.at_last.extend(is_live.then_some(series));
    }
    stored.at_first.sort_unstable();
    appender.flush().map(|()| stored)
}
