//! The functions of all points of one series, such as `running_sum` and `keep_last_value`.

use std::sync::atomic::{AtomicBool, Ordering};

use windrow_kernels::transform::{AlongGrid, Sorted};

use crate::error::Result;
use crate::exec::ops::task::TaskContext;
use crate::series::{Matrix, Presence, Span};

pub(super) fn apply(
    task: TaskContext<'_>,
    function: AlongGrid,
    input: &Matrix,
    parameter: Option<&Vec<f64>>,
) -> Result<Matrix> {
    let no_parameter = vec![f64::NAN; task.grid.points()];
    let parameters = parameter.unwrap_or(&no_parameter);
    if task.is_per_point() {
        at_each_point(task, function, input, parameters)
    } else {
        over_range(task, function, input, parameters)
    }
}

fn over_range(
    task: TaskContext<'_>,
    function: AlongGrid,
    input: &Matrix,
    parameters: &[f64],
) -> Result<Matrix> {
    let points = task.grid.points();
    let needed_holes = function.needed_holes();
    let span = |row: usize| {
        if points == 1 {
            return input.whole_span();
        }
        if !input.row(row).any() {
            return Span::default();
        }
        let own = input.row(row).span().points();
        let start = if needed_holes.before { 0 } else { own.start };
        let end = if needed_holes.after { points } else { own.end };
        Span::of(start..end)
    };
    let stays: Vec<AtomicBool> = input.rows().map(|_| AtomicBool::new(true)).collect();
    let mut result = task.context.map_rows(input.labels.clone(), task.grid, span, |row, mut out| {
        let span = out.span();
        let mut values = Vec::new();
        input.row(row).to_nans(span.points(), &mut values);
        let numbers = (parameters[0], &parameters[span.points()]);
        let row_stays = function.apply(&mut values, numbers, task.grid.step(), &mut Sorted::default());
        stays[row].store(row_stays, Ordering::Relaxed);
        out.set_from_nans(span.start(), &values);
        task.context.workers.check()
    })?;
    result.retain(|row, _| stays[row].load(Ordering::Relaxed));
    Ok(result)
}

fn at_each_point(
    task: TaskContext<'_>,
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
    let result = task.context.map_rows(
        input.labels.clone(),
        task.grid,
        |row| listed[row].span(),
        |row, mut out| {
            let mut sorted = Sorted::default();
            for point in listed[row].points() {
                let mut value = [input.row(row).get(point).unwrap_or(f64::NAN)];
                let numbers = (parameters[point], &parameters[point..]);
                function.apply(&mut value, numbers, task.grid.step(), &mut sorted);
                out.set_from_nans(point, &value);
            }
            task.context.workers.check()
        },
    )?;
    Ok(task.list(result, || listed))
}
