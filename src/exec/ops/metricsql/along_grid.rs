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
    let none = vec![f64::NAN; step.grid.points()];
    let parameters = parameter.unwrap_or(&none);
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
        let own = input.row(row).span().points();
        match points {
            1 => input.whole_span(),
            _ if !input.row(row).any() => Span::default(),
            _ => Span::of(
                if extent.before { 0 } else { own.start }..if extent.after { points } else { own.end },
            ),
        }
    };
    let stays: Vec<AtomicBool> = input.rows().map(|_| AtomicBool::new(true)).collect();
    let mut result = step.context.map_rows(input.labels.clone(), step.grid, span, |row, mut out| {
        let span = out.span();
        let mut values = Vec::new();
        input.row(row).to_nans(span.points(), &mut values);
        let numbers = (parameters[0], &parameters[span.points()]);
        stays[row].store(
            function.apply(&mut values, numbers, step.grid.step(), &mut Sorted::default()),
            Ordering::Relaxed,
        );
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
    // It removes an empty series.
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
                function.apply(
                    &mut value,
                    (parameters[point], &parameters[point..]),
                    step.grid.step(),
                    &mut sorted,
                );
                out.set_from_nans(point, &value);
            }
            step.context.workers.check()
        },
    )?;
    Ok(step.list(result, || listed))
}
