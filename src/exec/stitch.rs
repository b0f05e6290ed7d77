//! Putting one matrix together from the columns of others.

use std::ops::Range;

use windrow_kernels::Grid;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::HistogramPoints;

use super::context::Context;
use crate::error::Result;
use crate::labels::LabelIndex;
use crate::plan::Kind;
use crate::series::{Matrix, Presence, Span};

/// Builds a matrix from left to right out of results for a few points each, joining their series by labels.
#[derive(Default)]
pub(crate) struct Stitcher {
    labels: LabelIndex,
    /// The rows that have each set of `labels`. There may be several, since MetricsQL lets labels repeat
    /// below a query's root.
    rows: Vec<Vec<Cells>>,
    /// Whether a series without a value counts too, and the result says where each is listed.
    lists: bool,
}

/// The points of one row, in order.
#[derive(Default)]
struct Cells {
    floats: Vec<(usize, f64)>,
    histograms: HistogramPoints,
    listed: Vec<usize>,
    /// From the row's first point to the one after its last.
    points: Range<usize>,
}

impl Cells {
    fn push(&mut self, point: usize, value: Value<'_>) -> Result<()> {
        match value {
            Value::Float(value) => self.floats.push((point, value)),
            Value::Histogram(histogram) => self.histograms.push(point, histogram)?,
        }
        self.reach(point);
        Ok(())
    }

    fn reach(&mut self, point: usize) {
        self.points = if self.points.is_empty() { point } else { self.points.start }..point + 1;
    }
}

impl Stitcher {
    /// A stitcher that also keeps series without a value, and notes at which points each is listed.
    pub(super) fn with_listing() -> Self {
        Self { lists: true, ..Self::default() }
    }

    /// The result of `node` on `grid`, from its `instant` result at each point and time. A point for
    /// which that gives `None` stays empty.
    pub(crate) fn each_point(
        mut self,
        context: Context<'_>,
        node: usize,
        grid: Grid,
        mut instant: impl FnMut(usize, i64) -> Result<Option<Matrix>>,
    ) -> Result<Matrix> {
        for (point, time) in grid.times().enumerate() {
            if let Some(result) = instant(point, time)? {
                self.add(context, point, &result, 0..1)?;
            }
        }
        self.finish(context, node, grid)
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
        for (nth, points) in matrix.mixed_rows().enumerate() {
            let mut cells = (point..)
                .zip(columns.clone())
                .filter_map(|(point, column)| Some((point, points.get(column)?)))
                .peekable();
            if cells.peek().is_none() && !self.lists {
                continue;
            }
            let row = self.labels.intern(matrix.labels.row(nth).iter()) as usize;
            self.rows.resize_with(self.labels.len(), Vec::new);
            let rows = &mut self.rows[row];
            let free = rows.iter().position(|row| row.points.end <= point).unwrap_or(rows.len());
            rows.resize_with(rows.len().max(free + 1), Cells::default);
            let held = rows[free].histograms.bytes();
            cells.try_for_each(|(point, value)| rows[free].push(point, value))?;
            if self.lists {
                rows[free].listed.push(point);
                rows[free].reach(point);
            }
            if points.has_histograms() {
                context.memory.reserve(1, rows[free].histograms.bytes() - held)?;
            }
        }
        Ok(())
    }

    /// The result of `node` on `grid`.
    pub(crate) fn finish(mut self, context: Context<'_>, node: usize, grid: Grid) -> Result<Matrix> {
        if context.plan.kinds[node] == Kind::Scalar && self.rows.is_empty() {
            self.labels.intern(std::iter::empty());
            self.rows.push(vec![Cells::default()]);
        }
        let labels: Vec<u32> = (0..)
            .zip(&self.rows)
            .flat_map(|(labels, rows)| std::iter::repeat_n(labels, rows.len()))
            .collect();
        let spans: Vec<Span> =
            self.rows.iter().flatten().map(|cells| Span::of(cells.points.clone())).collect();
        let mut matrix = context.matrix(self.labels.table().take(&labels, |_| true), grid, &spans)?;
        for (mut out, cells) in matrix.all_rows_mut().zip(self.rows.iter().flatten()) {
            cells.floats.iter().for_each(|&(point, value)| out.set(point, Some(value)));
        }
        if self.lists {
            matrix.set_listing(self.rows.iter().flatten().map(|cells| Presence::of_points(&cells.listed)));
        }
        for (row, cells) in self.rows.into_iter().flatten().enumerate() {
            matrix.set_histograms(row, cells.histograms);
        }
        Ok(matrix)
    }
}
