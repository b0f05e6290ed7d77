//! From a result to a rule's samples: its labels, and markers where its series end.

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample};
use windrow_kernels::{Grid, STALE_MARKER, TimeUnit};

use super::rules::Definition;
use super::store::{Appender, Store};
use crate::error::Result;
use crate::labels::METRIC_NAME;
use crate::series::{Matrix, SampleCopy};

/// What a unit gave, or why it failed.
pub(super) type Outcome<T> = std::result::Result<T, String>;

/// The evaluations of a piece that failed, while others did not.
#[derive(Default)]
pub(super) struct Failures {
    /// In order.
    pub(super) points: Vec<usize>,
    /// The time and the reason of the first.
    pub(super) first: Option<String>,
}

/// What was stored of a piece.
#[derive(Default)]
pub(super) struct Stored {
    pub(super) grid: Option<Grid>,
    pub(super) series: usize,
    pub(super) points: usize,
    pub(super) failures: Failures,
    /// The time of its first evaluation that succeeded.
    first_time: i64,
    /// The series that have a point at that, and at the last such, in order.
    at_first: Vec<u32>,
    at_last: Vec<u32>,
}

impl Stored {
    /// The first time at which `next` has a result, and the series that need a marker there.
    pub(super) fn ended_by(&self, next: &Self) -> Option<(i64, Vec<u32>)> {
        let (grid, next_start) = (self.grid?, next.grid?.start());
        let ended =
            self.at_last.iter().copied().filter(|series| next.at_first.binary_search(series).is_err());
        (grid.end().checked_add(grid.step()) == Some(next_start)).then(|| (next.first_time, ended.collect()))
    }
}

pub(super) fn with_rule_labels(mut matrix: Matrix, rule: &Definition) -> Outcome<Matrix> {
    let (rows, labels) = (matrix.len(), rule.labels.iter().map(|(name, value)| (name.as_str(), value)));
    for (name, value) in labels.chain([(METRIC_NAME, &rule.record)]) {
        matrix.labels.set(name, std::iter::repeat_n(value, rows));
    }
    matrix.merge_equal_labels().map_err(|error| format!("with the rule's name and labels, {error}"))?;
    if let Some(limit) = rule.limit.filter(|&limit| matrix.len() > limit) {
        let series_at = |point| matrix.mixed_rows().filter(|row| row.get(point).is_some()).count();
        if (0..matrix.grid().points()).any(|point| series_at(point) > limit) {
            return Err(format!("it has more series than the group's limit of {limit}"));
        }
    }
    Ok(matrix)
}

/// What some points are for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A rule's output, which gets staleness markers.
    Rule,
    /// The samples of a subquery.
    Subquery,
    /// A rollup that is read back point by point, and so keeps the reset hints of its histograms.
    Rollup,
}

/// Stores every series' points and, for a rule, a marker after each run of them but the last.
/// As in Prometheus, a failed evaluation ends no series.
pub(super) fn store_points(
    matrix: &Matrix,
    failures: Failures,
    store: &Store,
    mut appender: Appender<'_>,
    role: Role,
) -> Result<Stored> {
    let (grid, mut floats, mut mixed) = (matrix.grid(), SampleCopy::default(), MixedBuffer::new());
    let succeeded: Vec<_> =
        grid.times().enumerate().filter(|(point, _)| failures.points.binary_search(point).is_err()).collect();
    let (first_point, first_time) = succeeded.first().copied().unwrap_or_default();
    let mut stored =
        Stored { grid: Some(grid), series: matrix.len(), failures, first_time, ..Stored::default() };
    for (row, series) in store.number(&matrix.labels, 0..matrix.len()).into_iter().enumerate() {
        let (points, mut is_live) = (matrix.mixed_row(row), false);
        floats.clear();
        mixed.clear();
        let mut push = |time, value| match value {
            Value::Float(value) if !points.has_histograms() => floats.push(time, value),
            _ if role == Role::Rollup => mixed.push(MixedSample::new(time, value)),
            _ => mixed.push(MixedSample::new(time, value).detached()),
        };
        // The series' span, and the evaluation after it that ends the series.
        let [from, until] = [points.span().points().start, points.span().points().end]
            .map(|edge| succeeded.partition_point(|&(point, _)| point < edge));
        for (time, point) in succeeded[from..succeeded.len().min(until + 1)]
            .iter()
            .map(|&(point, time)| (time, points.get(point)))
        {
            match (point, std::mem::replace(&mut is_live, point.is_some())) {
                (Some(value), _) => push(time, value),
                (None, true) if role == Role::Rule => push(time, Value::Float(STALE_MARKER)),
                (None, _) => {}
            }
            stored.points += usize::from(is_live);
        }
        appender.push(series, &floats.timestamps, &floats.values)?;
        appender.push_mixed(series, mixed.samples(TimeUnit::Milliseconds)?)?;
        stored.at_first.extend(points.get(first_point).map(|_| series));
        stored.at_last.extend(is_live.then_some(series));
    }
    stored.at_first.sort_unstable();
    appender.flush().map(|()| stored)
}
