//! The functions of all points of one series, such as `running_sum` and `keep_last_value`.

use std::sync::atomic::{AtomicBool, Ordering};

use windrow_kernels::transform::{AlongGrid, Sorted};

use crate::error::Result;
use crate::exec::ops::task::TaskContext;
use crate::series::{Matrix, Presence, Span};

pub(super) fn apply(
    step: TaskContext<'_>,
    function: AlongGrid,
    input: &Matrix,
    parameter: Option<&Vec<f64>>,
) -> Result<Matrix> {
    let no_parameter = vec![f64::NAN; step.grid.points()];
    let parameters = parameter.unwrap_or(&no_parameter);
    if step.is_per_point() {
        at_each_point(step, function, input, parameters)
    } else {
        over_range(step, function, input, parameters)
    }
}

fn over_range(
    step: TaskContext<'_>,
    function: AlongGrid,
    input: &Matrix,
    parameters: &[f64],
) -> Result<Matrix> {
    let points = step.grid.points();
    let extent = function.extent();
    let span = |row: usize| {
        if points == 1 {
            return input.whole_span();
        }
        if !input.row(row).any() {
            return Span::default();
        }
        let own = input.row(row).span().points();
        let start = if extent.before { 0 } else { own.start };
        let end = if extent.after { points } else { own.end };
        Span::of(start..end)
    };
    let stays: Vec<AtomicBool> = input.rows().map(|_| AtomicBool::new(true)).collect();
    let mut result = step.context.map_rows(input.labels.clone(), step.grid, span, |row, mut out| {
        let span = out.span();
        let mut values = Vec::new();
        input.row(row).to_nans(span.points(), &mut values);
        let numbers = (parameters[0], &parameters[span.points()]);
        let row_stays = function.apply(&mut values, numbers, step.grid.step(), &mut Sorted::default());
        stays[row].store(row_stays, Ordering::Relaxed);
        out.set_from_nans(span.start(), &values);
        step.context.workers.check()
    })?;
    result.retain(|row, _| stays[row].load(Ordering::Relaxed));
    Ok(result)
}

fn at_each_point(
    step: TaskContext<'_>,
    function: AlongGrid,
    input: &Matrix,
    parameters: &[f64],
) -> Result<Matrix> {
    // `range_normalize` removes an empty series.
    let listed = if function == AlongGrid::RangeNormalize {
        input.rows().map(Presence::of_row).collect()
    } else {
        input.all_listed()
    };
    let result = step.context.map_rows(
        input.labels.clone(),
        step.grid,
        |row| listed[row].span(),
        |row, mut out| {
            let mut sorted = Sorted::default();
            for point in listed[row].points() {
                let mut value = [input.row(row).get(point).unwrap_or(f64::NAN)];
                let numbers = (parameters[point], &parameters[point..]);
                function.apply(&mut value, numbers, step.grid.step(), &mut sorted);
                out.set_from_nans(point, &value);
            }
            step.context.workers.check()
        },
    )?;
    Ok(step.list(result, || listed))
}
