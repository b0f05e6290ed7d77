//! Operators that compute each value from those at the same point.

use windrow_kernels::{Points, TimeUnit};

use super::labels::drop_name;
use super::step::StepContext;
use crate::error::Result;
use crate::labels::LabelTable;
use crate::plan::{Clock, Math, Op};
use crate::series::Matrix;

impl StepContext<'_> {
    /// One series with these `labels`.
    pub(super) fn single(self, labels: LabelTable, value: impl Fn(usize) -> Option<f64>) -> Result<Matrix> {
        let mut matrix = self.context.matrix(labels, self.grid)?;
        matrix.row_mut(0).fill_with(|point| value(point).filter(|value| self.is_promql() || !value.is_nan()));
        Ok(matrix)
    }

    fn seconds(self, point: usize) -> Option<f64> {
        self.grid.time(point).map(|time| TimeUnit::Milliseconds.seconds(time))
    }
}

/// A node without inputs.
pub(super) fn scalar(step: StepContext<'_>, op: &Op) -> Result<Matrix> {
    let bounds = step.context.query.bounds(step.dialect, step.grid);
    let seconds = |ms: i64| Some(TimeUnit::Milliseconds.seconds(ms));
    step.single(LabelTable::blank(1), |point| match op {
        Op::Number(number) => Some(number.0),
        Op::Clock(Clock::Start) => seconds(bounds.start()),
        Op::Clock(Clock::End) => seconds(bounds.end()),
        Op::Clock(Clock::Range) => seconds(bounds.end() - bounds.start()),
        Op::Clock(Clock::Step) => seconds(step.context.query.step_ms(step.dialect, step.grid)),
        _ => step.seconds(point),
    })
}

pub(super) fn map(
    step: StepContext<'_>,
    function: Math,
    keep_name: bool,
    input: &Matrix,
    parameters: &[&Matrix],
) -> Result<Matrix> {
    let parameters: Vec<Points<'_>> = parameters.iter().map(|scalar| scalar.row(0)).collect();
    let apply = |row, out: windrow_kernels::PointsMut<'_>| {
        Ok(function.apply(step.dialect, input.row(row), &parameters, out)?)
    };
    let result = step.context.map_rows(input.labels.clone(), step.grid, apply)?;
    if keep_name { Ok(result) } else { drop_name(step, result) }
}

pub(super) fn timestamp(step: StepContext<'_>, input: &Matrix) -> Result<Matrix> {
    let result = step.context.map_rows(input.labels.clone(), step.grid, |row, mut out| {
        out.fill_with(|point| input.row(row).get(point).and(step.seconds(point)));
        Ok(())
    })?;
    drop_name(step, result)
}

pub(super) fn absent(step: StepContext<'_>, labels: &[(String, String)], input: &Matrix) -> Result<Matrix> {
    let mut table = LabelTable::default();
    table.push(labels.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let mut result = step.single(table, |_| Some(1.0))?;
    result.row_mut(0).retain(input.presence(input.labels.all_rows()).into_iter().map(|present| !present));
    Ok(result)
}

/// The value where there is exactly one series: at that point in PromQL, and at all in MetricsQL.
pub(super) fn to_scalar(step: StepContext<'_>, input: &Matrix) -> Result<Matrix> {
    let mut found = vec![(0, f64::NAN); step.grid.points()];
    for (_, points) in input.iter().filter(|_| step.is_promql() || input.len() == 1) {
        points.present().for_each(|(point, value)| found[point] = (found[point].0 + 1, value));
    }
    step.single(LabelTable::blank(1), |point| {
        Some(if found[point].0 == 1 { found[point].1 } else { f64::NAN })
    })
}
