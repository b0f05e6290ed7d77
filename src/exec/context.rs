//! What a task works with, and the matrices that it allocates.

use std::sync::Arc;

use windrow_kernels::{Backend, Grid};

use super::answer::RunReport;
use super::fallback::FallbackPoints;
use super::histograms::{HistogramRows, HistogramScratch};
use super::resources::{MemoryAccount, Workers};
use crate::error::Result;
use crate::labels::LabelTable;
use crate::plan::Plan;
use crate::plan::reach::QueryGrid;
use crate::series::{Duplicates, Matrix, MatrixLayout, MixedRowMut, RowMut, RowsMut, Span};

/// The parts of a run that a task may use. It holds no series: those are given to the task.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) query: QueryGrid,
    pub(super) backend: Backend,
    pub(crate) duplicates: Duplicates,
    /// Whether samples' start times count.
    pub(crate) uses_starts: bool,
    pub(crate) workers: &'a Workers,
    /// What is reserved here is given back when the task ends.
    pub(crate) memory: &'a MemoryAccount<'a>,
    pub(crate) report: &'a RunReport,
    /// Set while the inner points of a subquery are evaluated once for many instant queries.
    pub(super) fallbacks: Option<&'a FallbackPoints>,
}

impl Context<'_> {
    /// Rows without points, each with room for at least its span.
    pub(super) fn matrix(&self, labels: LabelTable, grid: Grid, spans: &[Span]) -> Result<Matrix> {
        let layout = MatrixLayout::new(spans, grid.points());
        self.memory.reserve(1, layout.bytes())?;
        let values = self.workers.pool().take_buffer(layout.values());
        Ok(Matrix::new(labels, grid, layout, values))
    }

    /// Rows of the whole grid, without points.
    pub(super) fn dense_matrix(&self, labels: LabelTable, grid: Grid) -> Result<Matrix> {
        let spans = vec![Span::of(0..grid.points()); labels.len()];
        self.matrix(labels, grid, &spans)
    }

    /// Adds a row of the whole grid to `matrix` for each of `labels`, and returns those rows.
    pub(super) fn append_rows<'m>(&self, matrix: &'m mut Matrix, labels: LabelTable) -> Result<RowsMut<'m>> {
        if matrix.is_empty() {
            *matrix = self.dense_matrix(labels, matrix.grid())?;
            return Ok(matrix.all_rows_mut());
        }
        self.memory.reserve(labels.len(), Matrix::bytes_per_row(matrix.grid()))?;
        Ok(matrix.append_rows(labels))
    }

    /// A matrix whose rows `write` fills in parallel. It gets each row with just its `span`.
    pub(super) fn map_rows(
        &self,
        labels: LabelTable,
        grid: Grid,
        span: impl Fn(usize) -> Span,
        write: impl Fn(usize, RowMut<'_>) -> Result<()> + Sync,
    ) -> Result<Matrix> {
        self.map_mixed_rows(labels, grid, span, |row, out| write(row, out.floats))
    }

    /// Like [`map_rows`](Self::map_rows), for rows that may have histograms.
    pub(super) fn map_mixed_rows(
        &self,
        labels: LabelTable,
        grid: Grid,
        span: impl Fn(usize) -> Span,
        write: impl Fn(usize, MixedRowMut<'_>) -> Result<()> + Sync,
    ) -> Result<Matrix> {
        let spans: Vec<Span> = (0..labels.len()).map(span).collect();
        let mut matrix = self.matrix(labels, grid, &spans)?;
        let morsel_len = self.workers.morsel_len(matrix.len(), matrix.len() * matrix.points_each());
        let first_rows = (0..matrix.len()).step_by(morsel_len);
        let mut rows = matrix.all_rows_mut();
        let morsels = first_rows.map(|first| (first, rows.split_off(morsel_len))).collect();
        let histograms = HistogramRows::default();
        self.workers.for_each(morsels, |(first, rows)| {
            let mut scratch = self.histogram_scratch();
            for (row, mut out) in (first..).zip(rows) {
                write(row, scratch.row(out.within(spans[row])))?;
                histograms.add(self.memory, row, &scratch.points)?;
            }
            self.report.note(scratch.calculator.notes);
            Ok(())
        })?;
        histograms.give_to(&mut matrix);
        Ok(matrix)
    }

    /// Within a shared subquery, makes every point fall back to its own query if `reason` holds. Elsewhere it
    /// does nothing.
    pub(super) fn fall_back_if(&self, reason: impl FnOnce() -> bool) {
        if let Some(fallbacks) = self.fallbacks
            && reason()
        {
            fallbacks.insert_all();
        }
    }

    pub(super) fn histogram_scratch(&self) -> HistogramScratch {
        HistogramScratch::new(self.memory, self.backend)
    }

    /// The matrix to change: itself if no other task holds it, else a copy.
    pub(super) fn own(&self, shared: Arc<Matrix>) -> Result<Matrix> {
        Arc::try_unwrap(shared).or_else(|shared| {
            let mut copy = self.map_rows(
                shared.labels.clone(),
                shared.grid(),
                |row| shared.row(row).span(),
                |row, mut out| {
                    out.copy_from(shared.row(row));
                    Ok(())
                },
            )?;
            copy.share_extras(&shared);
            Ok(copy)
        })
    }

    /// Keeps a matrix's memory for the next one, if no other task holds it.
    pub(super) fn recycle(&self, shared: impl Into<Arc<Matrix>>) {
        if let Some(matrix) = Arc::into_inner(shared.into()) {
            self.workers.pool().give_buffer(matrix.into_buffer(), self.memory.limit());
        }
    }
}
