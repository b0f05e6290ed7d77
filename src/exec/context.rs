//! What a step works with, and the matrices that it allocates.

use std::sync::Arc;

use windrow_kernels::{Backend, Grid, PointsMut};

use super::answer::Report;
use super::resources::{Account, Workers};
use crate::error::Result;
use crate::labels::LabelTable;
use crate::plan::Plan;
use crate::plan::reach::Query;
use crate::series::{Duplicates, Matrix, RowsMut};

/// The parts of a run that a step may use. It holds no series: those are given to the step.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) query: Query,
    pub(super) backend: Backend,
    pub(crate) duplicates: Duplicates,
    pub(crate) workers: &'a Workers,
    /// What is reserved here is given back when the step ends.
    pub(crate) memory: &'a Account<'a>,
    pub(crate) report: &'a Report,
}

impl Context<'_> {
    /// Rows without points.
    pub(super) fn matrix(&self, labels: LabelTable, grid: Grid) -> Result<Matrix> {
        self.memory.reserve(labels.len(), Matrix::bytes_per_row(grid))?;
        let values = self.workers.pool().take_buffer(labels.len() * grid.points());
        Ok(Matrix::new(labels, grid, values))
    }

    /// Adds rows without points to `matrix`, and returns them.
    pub(super) fn append_rows<'m>(&self, matrix: &'m mut Matrix, labels: LabelTable) -> Result<RowsMut<'m>> {
        let first = matrix.len();
        if first == 0 {
            *matrix = self.matrix(labels, matrix.grid())?;
        } else {
            self.memory.reserve(labels.len(), Matrix::bytes_per_row(matrix.grid()))?;
            matrix.append_rows(labels);
        }
        Ok(matrix.rows_mut(first..matrix.len()))
    }

    /// A matrix whose rows `write` fills in parallel.
    pub(super) fn map_rows(
        &self,
        labels: LabelTable,
        grid: Grid,
        write: impl Fn(usize, PointsMut<'_>) -> Result<()> + Sync,
    ) -> Result<Matrix> {
        let mut matrix = self.matrix(labels, grid)?;
        let chunk = self.workers.chunk_len(matrix.len(), matrix.len() * grid.points());
        let firsts = (0..matrix.len()).step_by(chunk);
        let mut rows = matrix.all_rows_mut();
        let tasks = firsts.map(|first| (first, rows.split_off(chunk))).collect();
        self.workers.for_each(tasks, |(first, rows)| {
            (first..).zip(rows).try_for_each(|(row, out)| write(row, out))
        })?;
        Ok(matrix)
    }

    /// The matrix to change: itself if no other step holds it, else a copy.
    pub(super) fn own(&self, shared: Arc<Matrix>) -> Result<Matrix> {
        Arc::try_unwrap(shared).or_else(|shared| {
            self.map_rows(shared.labels.clone(), shared.grid(), |row, mut out| {
                Ok(out.copy_from(shared.row(row))?)
            })
        })
    }

    /// Keeps a matrix's memory for the next one, if no other step holds it.
    pub(super) fn recycle(&self, shared: impl Into<Arc<Matrix>>) {
        if let Some(matrix) = Arc::into_inner(shared.into()) {
            self.workers.pool().give_buffer(matrix.into_buffer(), self.memory.limit());
        }
    }
}
