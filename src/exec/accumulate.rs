//! Adding a row to an accumulator and writing its result, with their histograms and warnings.

use windrow_kernels::mixed::HistogramPoints;
use windrow_kernels::reduce::Accumulator;

use super::context::Context;
use super::histograms::HistogramRows;
use crate::error::Result;
use crate::series::{MixedRow, RowMut};

/// Adds one series to an accumulator.
#[inline]
pub(super) fn add_row(context: Context<'_>, accumulator: &mut Accumulator, row: MixedRow<'_>) -> Result<()> {
    accumulator.add_span(row.floats.span().start(), row.floats.points())?;
    let Some(histograms) = row.histogram_points() else { return Ok(()) };
    context.report.note(accumulator.add_histograms(histograms)?);
    context.memory.fits(1, accumulator.histogram_bytes())
}

/// Writes the result of an accumulator. Its histograms go to `histograms`, as those of this `row`.
pub(super) fn finish_row(
    context: Context<'_>,
    accumulator: &Accumulator,
    row: usize,
    out: RowMut<'_>,
    histograms: &HistogramRows,
) -> Result<()> {
    accumulator.finish_span(out.span().start(), out.into_points())?;
    let mut points = HistogramPoints::new();
    context.report.note(accumulator.finish_histograms(&mut points)?);
    histograms.add(context.memory, row, &points)
}
