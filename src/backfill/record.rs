//! From a result to a rule's samples: its labels, and markers where its series end.

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample};
use windrow_kernels::{Grid, STALE_MARKER, TimeUnit};

use super::rules::Definition;
use super::store::{Appender, Store};
use crate::error::Result;
use crate::labels::{LabelIndex, LabelTable, METRIC_NAME};
use crate::series::{Matrix, SampleCopy};
use crate::time::format_time;

/// What a producer gave, or why it failed.
pub(super) type Outcome<T> = std::result::Result<T, String>;

/// The evaluations of a slice that failed, while others did not.
#[derive(Default)]
pub(super) struct FailedEvaluations {
    /// The points of the slice's grid that failed, in ascending order.
    pub(super) points: Vec<usize>,
    /// The time and the reason of the earliest failure.
    pub(super) first: Option<String>,
}

impl FailedEvaluations {
    pub(super) fn has(&self, point: usize) -> bool {
        self.points.binary_search(&point).is_ok()
    }

    pub(super) fn add(&mut self, point: usize, time: i64, reason: &str) {
        let place = self.points.partition_point(|&other| other < point);
        self.points.insert(place, point);
        if place == 0 {
            self.first = Some(format!("at {}: {reason}", format_time(time)));
        }
    }
}

/// What was stored of a producer in one slice.
#[derive(Default)]
pub(super) struct StoredSlice {
    pub(super) series: usize,
    pub(super) points: usize,
    pub(super) failures: FailedEvaluations,
    /// Set if the producer is a rule, and any evaluation succeeded.
    pub(super) boundary: Option<BoundarySeries>,
}

/// The series that have a point at the first and at the last evaluation of a slice that succeeded.
pub(super) struct BoundarySeries {
    pub(super) grid: Grid,
    /// The time of the first evaluation that succeeded.
    pub(super) first_time: i64,
    at_first: LabelTable,
    at_last: LabelTable,
}

impl BoundarySeries {
    pub(super) fn is_just_before(&self, next: &Self) -> bool {
        self.grid.end().checked_add(self.grid.step()) == Some(next.grid.start())
    }

    /// The series that need a marker at the first time of `next`.
    pub(super) fn ended_by(&self, next: &Self) -> LabelTable {
        let mut going_on = LabelIndex::default();
        going_on.intern_rows(&next.at_first, |_| true);
        let found = going_on.find_rows(&self.at_last, |_| true);
        let ended: Vec<u32> =
            (0..).zip(found).filter(|(_, found)| found.is_none()).map(|(row, _)| row).collect();
        self.at_last.take(&ended, |_| true)
    }
}

/// The result of a recording rule's expression, with the rule's name and labels.
pub(super) fn with_rule_labels(mut matrix: Matrix, rule: &Definition) -> Outcome<Matrix> {
    let rows = matrix.len();
    for (name, value) in &rule.labels {
        let exported_name = |row| rule.exported_name(name, matrix.labels.row(row).get(name), value);
        if let Some(exported) = (0..rows).find_map(exported_name) {
            // A row whose label is not overridden keeps what it has under the exported name.
            let source = |row| if exported_name(row).is_some() { name } else { &exported };
            let kept: Vec<_> =
                (0..rows).map(|row| matrix.labels.row(row).get(source(row)).to_owned()).collect();
            matrix.labels.set(&exported, kept.iter());
        }
        matrix.labels.set(name, std::iter::repeat_n(value, rows));
    }
    matrix.labels.set(METRIC_NAME, std::iter::repeat_n(&rule.record, rows));
    matrix.merge_equal_labels().map_err(|error| format!("with the rule's name and labels, {error}"))?;
    if let Some(limit) = rule.limit
        && matrix.len() > limit
    {
        let count_at = |point| matrix.mixed_rows().filter(|row| row.get(point).is_some()).count();
        if (0..matrix.grid().points()).any(|point| count_at(point) > limit) {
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
    failures: FailedEvaluations,
    store: &Store,
    mut appender: Appender<'_>,
    role: Role,
) -> Result<StoredSlice> {
    let grid = matrix.grid();
    let mut floats = SampleCopy::default();
    let mut mixed = MixedBuffer::new();
    let succeeded: Vec<_> = grid.times().enumerate().filter(|&(point, _)| !failures.has(point)).collect();
    let mut stored = StoredSlice { series: matrix.len(), failures, ..StoredSlice::default() };
    for (row, series) in store.series_ids(&matrix.labels, 0..matrix.len())?.into_iter().enumerate() {
        let points = matrix.mixed_row(row);
        floats.clear();
        mixed.clear();
        let mut push = |time, value| match value {
            Value::Float(value) if !points.has_histograms() => floats.push(time, value),
            _ if role == Role::Rollup => mixed.push(MixedSample::new(time, value)),
            _ => mixed.push(MixedSample::new(time, value).detached()),
        };
        // The series' span, and the evaluation after it that ends the series.
        let span = points.span().points();
        let from = succeeded.partition_point(|&(point, _)| point < span.start);
        let until = succeeded.partition_point(|&(point, _)| point < span.end);
        let mut had_value = false;
        for &(point, time) in &succeeded[from..succeeded.len().min(until + 1)] {
            let value = points.get(point);
            if let Some(value) = value {
                push(time, value);
                stored.points += 1;
            } else if had_value && role == Role::Rule {
                push(time, Value::Float(STALE_MARKER));
            }
            had_value = value.is_some();
        }
        appender.push(series, &floats.timestamps, &floats.values)?;
        appender.push_mixed(series, mixed.samples(TimeUnit::Milliseconds)?)?;
    }
    if role == Role::Rule
        && let Some(&(first, first_time)) = succeeded.first()
        && let Some(&(last, _)) = succeeded.last()
    {
        let at_first = series_at(matrix, first);
        let at_last = series_at(matrix, last);
        stored.boundary = Some(BoundarySeries { grid, first_time, at_first, at_last });
    }
    appender.flush()?;
    Ok(stored)
}

/// The labels of the series that have a value at `point`.
fn series_at(matrix: &Matrix, point: usize) -> LabelTable {
    let mut rows = matrix.labels.all_rows();
    rows.retain(|&row| matrix.mixed_row(row as usize).get(point).is_some());
    matrix.labels.take(&rows, |_| true)
}
