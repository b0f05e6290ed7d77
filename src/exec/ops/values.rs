//! Operators that compute each value from those at the same point.

use std::borrow::Borrow;

use windrow_kernels::{Dialect, Points, TimeUnit};

use super::labels::drop_name;
use super::task::TaskContext;
use crate::error::{Error, Result};
use crate::labels::LabelTable;
use crate::plan::{Clock, Math, Op};
use crate::series::{Matrix, MixedRow, MixedRowMut, NonGridResult, Presence, RowBuffer};

impl TaskContext<'_> {
    /// One series with these `labels`.
    pub(super) fn single(self, labels: LabelTable, value: impl Fn(usize) -> Option<f64>) -> Result<Matrix> {
        let mut matrix = self.context.dense_matrix(labels, self.grid)?;
        for mut out in matrix.all_rows_mut() {
            out.fill_with(|point| value(point).filter(|value| self.is_promql() || !value.is_nan()));
        }
        Ok(matrix)
    }

    fn seconds(self, point: usize) -> Option<f64> {
        self.grid.time(point).map(|time| TimeUnit::Milliseconds.seconds(time))
    }
}

/// A node without inputs.
pub(super) fn scalar(task: TaskContext<'_>, op: &Op) -> Result<Matrix> {
    if let Op::Text(text) = op {
        return Ok(Matrix::of_other_type(task.grid, NonGridResult::Text(text.clone())));
    }
    let bounds = task.context.query.bounds(task.dialect, task.grid);
    let seconds = |ms: i64| Some(TimeUnit::Milliseconds.seconds(ms));
    task.single(LabelTable::blank(1), |point| match op {
        Op::Number(number) => Some(number.0),
        Op::Clock(Clock::Start) => seconds(bounds.start()),
        Op::Clock(Clock::End) => seconds(bounds.end()),
        Op::Clock(Clock::Range) => seconds(bounds.end() - bounds.start()),
        Op::Clock(Clock::Step) => seconds(task.context.query.step_ms(task.dialect, task.grid)),
        _ => task.seconds(point),
    })
}

pub(super) fn map(
    task: TaskContext<'_>,
    function: Math,
    keep_name: bool,
    input: &Matrix,
    parameters: &[&Matrix],
) -> Result<Matrix> {
    // MetricsQL's sign of a hole is 0.
    let fills_holes = function == Math::Sgn && !task.is_promql();
    let listed: Vec<Presence> = if fills_holes && task.is_per_point() {
        (0..input.len()).map(|row| input.listed(row)).collect()
    } else {
        Vec::new()
    };
    let span = |row: usize| match listed.get(row) {
        Some(listed) => listed.span(),
        None if fills_holes => input.whole_span(),
        None => input.row(row).span(),
    };
    let result = task.context.map_mixed_rows(input.labels.clone(), task.grid, span, |row, out| {
        let MixedRowMut { mut floats, histograms, calculator } = out;
        let out = MixedRowMut { floats: floats.within(floats.span()), histograms, calculator };
        map_row(function, task.dialect, input.mixed_row(row), parameters, out)?;
        if let Some(listed) = listed.get(row) {
            floats.retain(|word| listed.word(word));
        }
        Ok(())
    })?;
    let result = task.list(result, || input.all_listed());
    if keep_name { Ok(result) } else { drop_name(task, result) }
}

/// Writes a function of `input` at the span of `out`. No function has more than two `parameters`.
/// Only the minus sign takes histograms.
pub(in crate::exec) fn map_row(
    function: Math,
    dialect: Dialect,
    input: MixedRow<'_>,
    parameters: &[impl Borrow<Matrix>],
    out: MixedRowMut<'_>,
) -> Result<()> {
    if function == Math::Negate {
        for (point, histogram) in input.histograms() {
            out.histograms.push(point, out.calculator.negate(histogram))?;
        }
    }
    let span = out.floats.span();
    let [input_copy, parameter_copies @ ..] = &mut <[RowBuffer; 3]>::default();
    let parameters: Vec<Points<'_>> = parameters
        .iter()
        .zip(parameter_copies)
        .map(|(scalar, copy)| scalar.borrow().row(0).on(span, copy))
        .collect();
    Ok(function.apply(dialect, input.floats.on(span, input_copy), &parameters, out.floats.into_points())?)
}

pub(super) fn timestamp(task: TaskContext<'_>, input: &Matrix) -> Result<Matrix> {
    let result = task.context.map_rows(
        input.labels.clone(),
        task.grid,
        |row| input.mixed_row(row).span(),
        |row, mut out| {
            out.fill_with(|point| input.mixed_row(row).get(point).and(task.seconds(point)));
            Ok(())
        },
    )?;
    drop_name(task, result)
}

pub(super) fn absent(task: TaskContext<'_>, labels: &[(String, String)], input: &Matrix) -> Result<Matrix> {
    let mut table = LabelTable::default();
    table.push(labels.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let present = Presence::of(input.mixed_rows());
    let result = task.single(table, |point| (!present.has(point)).then_some(1.0))?;
    Ok(task.list(result, || [Presence::of_range(0..task.grid.points())]))
}

/// The value where there is exactly one series: with a value at that point in PromQL, and in the query's list
/// in MetricsQL. With `exactly_one`, anything else is an error.
pub(super) fn to_scalar(task: TaskContext<'_>, input: &Matrix, exactly_one: bool) -> Result<Matrix> {
    let counts_points = task.is_promql() || task.is_per_point();
    let points = task.grid.points();
    // At each point: how many series there are, and the value of the last.
    let mut counts = vec![if counts_points { 0 } else { input.len() }; points];
    let mut values = vec![f64::NAN; points];
    for (row, series) in input.rows().enumerate() {
        for (point, value) in series.present() {
            values[point] = value;
        }
        if counts_points {
            for point in input.listed(row).points() {
                counts[point] += 1;
            }
        }
    }
    if exactly_one {
        let counts_by_query = if task.is_per_point() { &counts[..] } else { &[input.len()] };
        if let Some(count) = counts_by_query.iter().find(|&&count| count != 1) {
            return Err(Error::Value(format!("an argument must be a number, but has {count} series")));
        }
    }
    task.single(LabelTable::blank(1), |point| Some(if counts[point] == 1 { values[point] } else { f64::NAN }))
}
