//! Room for a series on its way through fused tasks.

use windrow_kernels::histogram::{Calculator, Notes};
use windrow_kernels::mixed::{HistogramPoints, MixedBuffer};
use windrow_kernels::{Backend, Grid, Rollup, Scratch};

use super::budget::MemoryAccount;
use crate::error::Result;
use crate::series::{MixedRow, MixedRowMut, RowBuffer, RowMut, SampleCopy, Span};

/// Two rows. Each fused task reads the current one and writes the spare one, and then they are swapped.
#[derive(Debug, Default)]
pub(crate) struct RowBuffers {
    /// The series after the tasks so far.
    current: MixedRowBuffer,
    spare: MixedRowBuffer,
    calculator: Calculator,
    /// The current row's points as samples, for a subquery.
    samples: SampleCopy,
    mixed_samples: MixedBuffer,
}

#[derive(Debug, Default)]
struct MixedRowBuffer {
    floats: RowBuffer,
    histograms: HistogramPoints,
}

impl MixedRowBuffer {
    #[inline]
    fn row(&self) -> MixedRow<'_> {
        MixedRow::new(self.floats.row(), Some(&self.histograms))
    }

    #[inline]
    fn reset<'a>(&'a mut self, span: Span, calculator: &'a mut Calculator) -> MixedRowMut<'a> {
        if !self.histograms.is_empty() {
            self.histograms.clear();
        }
        MixedRowMut { floats: self.floats.reset(span), histograms: &mut self.histograms, calculator }
    }
}

impl RowBuffers {
    /// Prepares it for a morsel of a run.
    pub(crate) fn prepare(&mut self, memory: &MemoryAccount<'_>, backend: Backend) {
        self.current.histograms.set_limit(memory.room());
        self.spare.histograms.set_limit(memory.room());
        self.calculator.backend = backend;
        self.calculator.notes = Notes::default();
    }

    /// The kernels' notes since `prepare`, which become warnings.
    pub(crate) fn notes(&self) -> Notes {
        self.calculator.notes
    }

    #[inline]
    pub(crate) fn current(&self) -> MixedRow<'_> {
        self.current.row()
    }

    /// The floats of the current row, to change in place.
    #[inline]
    pub(crate) fn current_floats(&mut self) -> RowMut<'_> {
        self.current.floats.row_mut()
    }

    /// Starts a new series.
    #[inline]
    pub(crate) fn reset(&mut self, span: Span) -> MixedRowMut<'_> {
        self.current.reset(span, &mut self.calculator)
    }

    /// Replaces the current row with what `write` makes of it in `span`.
    #[inline]
    pub(crate) fn replace(
        &mut self,
        span: Span,
        write: impl FnOnce(MixedRow<'_>, MixedRowMut<'_>) -> Result<()>,
    ) -> Result<()> {
        write(self.current.row(), self.spare.reset(span, &mut self.calculator))?;
        std::mem::swap(&mut self.current, &mut self.spare);
        Ok(())
    }

    /// Replaces the current row, which is on the grid `inner`, with a rollup of its points in `span`.
    pub(crate) fn roll_up(
        &mut self,
        rollup: &Rollup,
        inner: Grid,
        span: Span,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let input = self.current.row();
        if !input.has_histograms() {
            let samples = input.floats.to_samples(inner, &mut self.samples)?;
            let out = self.current.floats.reset(span).into_points();
            return Ok(rollup.evaluate_span(samples, span.start(), out, scratch)?);
        }
        let samples = input.to_samples(inner, &mut self.mixed_samples)?;
        let MixedRowMut { floats, histograms, calculator } = self.current.reset(span, &mut self.calculator);
        calculator.notes.extend(rollup.evaluate_mixed_span(
            samples,
            span.start(),
            floats.into_points(),
            histograms,
            scratch,
        )?);
        Ok(())
    }
}
