//! Putting one matrix together from the columns of others.

use windrow_kernels::Grid;

use super::Context;
use crate::error::{Error, Result};
use crate::labels::LabelIndex;
use crate::plan::Kind;
use crate::series::Matrix;

#[derive(Default)]
pub(crate) struct Stitcher {
    labels: LabelIndex,
    /// Each row's points, in order.
    rows: Vec<Vec<(usize, f64)>>,
}

impl Stitcher {
    /// Takes `column` of `matrix` as the result at `point`, which follows those taken so far.
    pub(crate) fn add(
        &mut self,
        context: &Context<'_>,
        point: usize,
        matrix: &Matrix,
        column: usize,
    ) -> Result<()> {
        self.add_columns(context, point, matrix, column..column + 1)
    }

    /// The same for consecutive columns.
    pub(crate) fn add_columns(
        &mut self,
        context: &Context<'_>,
        point: usize,
        matrix: &Matrix,
        columns: std::ops::Range<usize>,
    ) -> Result<()> {
        context.reserve(matrix.len().saturating_mul(columns.len()), size_of::<(usize, f64)>())?;
        for (labels, points) in matrix.iter() {
            let mut cells = (point..)
                .zip(columns.clone())
                .filter_map(|(point, column)| Some((point, points.get(column)?)))
                .peekable();
            if cells.peek().is_none() {
                continue;
            }
            let row = self.labels.intern(labels.iter()) as usize;
            self.rows.resize_with(self.labels.len(), Vec::new);
            if self.rows[row].last().is_some_and(|&(last, _)| last >= point) {
                return Err(Error::DuplicateSeries { labels: labels.to_string() });
            }
            self.rows[row].extend(cells);
        }
        Ok(())
    }

    /// The result of `node` on `grid`.
    pub(crate) fn finish(mut self, context: &Context<'_>, node: usize, grid: Grid) -> Result<Matrix> {
        if context.plan.kinds[node] == Kind::Scalar {
            self.labels.intern(std::iter::empty());
        }
        let mut matrix = context.matrix(self.labels.into_table(), grid)?;
        for (mut out, cells) in matrix.all_rows_mut().zip(self.rows) {
            cells.into_iter().for_each(|(point, value)| out.set(point, Some(value)));
        }
        Ok(matrix)
    }
}
