//! Putting one matrix together from the columns of others.

use std::ops::Range;

use windrow_kernels::Grid;

use super::context::Context;
use crate::error::Result;
use crate::labels::LabelIndex;
use crate::plan::Kind;
use crate::series::{Matrix, Span};

#[derive(Default)]
pub(crate) struct Stitcher {
    labels: LabelIndex,
    /// The rows of each of those, and their points in order. MetricsQL lets labels repeat until the end.
    rows: Vec<Vec<Vec<(usize, f64)>>>,
}

impl Stitcher {
    /// The result of `node` on `grid`, from its `instant` result at each point and time. A point for
    /// which that gives `None` stays empty.
    pub(crate) fn each_point(
        context: Context<'_>,
        node: usize,
        grid: Grid,
        mut instant: impl FnMut(usize, i64) -> Result<Option<Matrix>>,
    ) -> Result<Matrix> {
        let mut stitcher = Self::default();
        for (point, time) in grid.times().enumerate() {
            if let Some(result) = instant(point, time)? {
                stitcher.add(context, point, &result, 0..1)?;
            }
        }
        stitcher.finish(context, node, grid)
    }

    /// Takes `columns` of `matrix` as the results from `point` on, which follows those taken so far.
    pub(crate) fn add(
        &mut self,
        context: Context<'_>,
        point: usize,
        matrix: &Matrix,
        columns: Range<usize>,
    ) -> Result<()> {
        context.memory.reserve(matrix.len().saturating_mul(columns.len()), size_of::<(usize, f64)>())?;
        for (nth, points) in matrix.rows().enumerate() {
            let mut cells = (point..)
                .zip(columns.clone())
                .filter_map(|(point, column)| Some((point, points.get(column)?)))
                .peekable();
            if cells.peek().is_none() {
                continue;
            }
            let row = self.labels.intern(matrix.labels.row(nth).iter()) as usize;
            self.rows.resize_with(self.labels.len(), Vec::new);
            match self.rows[row].iter_mut().find(|row| row.last().is_some_and(|&(last, _)| last < point)) {
                Some(row) => row.extend(cells),
                None => self.rows[row].push(cells.collect()),
            }
        }
        Ok(())
    }

    /// The result of `node` on `grid`.
    pub(crate) fn finish(mut self, context: Context<'_>, node: usize, grid: Grid) -> Result<Matrix> {
        if context.plan.kinds[node] == Kind::Scalar && self.rows.is_empty() {
            self.labels.intern(std::iter::empty());
            self.rows.push(vec![Vec::new()]);
        }
        let labels: Vec<u32> = (0..)
            .zip(&self.rows)
            .flat_map(|(labels, rows)| std::iter::repeat_n(labels, rows.len()))
            .collect();
        let span = |cells: &Vec<(usize, f64)>| match (cells.first(), cells.last()) {
            (Some(first), Some(last)) => Span::of(first.0..last.0 + 1),
            _ => Span::default(),
        };
        let spans: Vec<Span> = self.rows.iter().flatten().map(span).collect();
        let mut matrix = context.matrix(self.labels.table().take(&labels, |_| true), grid, &spans)?;
        for (mut out, cells) in matrix.all_rows_mut().zip(self.rows.into_iter().flatten()) {
            cells.into_iter().for_each(|(point, value)| out.set(point, Some(value)));
        }
        Ok(matrix)
    }
}
