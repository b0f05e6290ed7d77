//! The functions that read only native histograms, and give a number for each.

use windrow_kernels::histogram::Histogram;

use super::labels::drop_name;
use super::task::TaskContext;
use crate::error::Result;
use crate::plan::HistogramFunction;
use crate::series::{Matrix, MixedRow, RowMut};

pub(super) fn summarise(
    task: TaskContext<'_>,
    function: HistogramFunction,
    input: &Matrix,
) -> Result<Matrix> {
    let span = |row| input.mixed_row(row).span();
    let result = task.context.map_rows(input.labels.clone(), task.grid, span, |row, out| {
        summarise_row(function, input.mixed_row(row), out);
        Ok(())
    })?;
    drop_name(task, result)
}

pub(in crate::exec) fn summarise_row(function: HistogramFunction, input: MixedRow<'_>, mut out: RowMut<'_>) {
    let formula = |histogram: Histogram<'_>| match function {
        HistogramFunction::Count => Some(histogram.count()),
        HistogramFunction::Sum => Some(histogram.sum()),
        HistogramFunction::Avg => Some(histogram.sum() / histogram.count()),
        HistogramFunction::Stdvar => Some(histogram.variance()),
        HistogramFunction::Stddev => Some(histogram.variance().sqrt()),
        // These take parameters, and classic histograms too.
        HistogramFunction::Quantile | HistogramFunction::Quantiles | HistogramFunction::Fraction => None,
    };
    for (point, histogram) in input.histograms() {
        out.set(point, formula(histogram));
    }
}
