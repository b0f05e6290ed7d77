//! Putting one matrix together from the columns of others.

use std::ops::Range;

use windrow_kernels::Grid;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::HistogramPoints;

use super::context::Context;
use crate::error::Result;
use crate::labels::LabelIndex;
use crate::plan::{NodeIndex, NodeKind};
use crate::series::{Matrix, Presence, Span};

/// Builds a matrix from left to right out of results for a few points each, joining their series by labels.
#[derive(Default)]
pub(crate) struct Stitcher {
    labels: LabelIndex,
    /// The rows that have each set of `labels`. There may be several, since MetricsQL lets labels repeat
    /// below a query's root.
    rows: Vec<Vec<StitchedRow>>,
    /// Whether a series without a value counts too, and the result says where each is listed.
    needs_listing: bool,
}

/// The points of one row, in order.
#[derive(Default)]
struct StitchedRow {
    floats: Vec<(usize, f64)>,
    histograms: HistogramPoints,
    listed: Vec<usize>,
    /// From the row's first point to the one after its last.
    points: Range<usize>,
}

impl StitchedRow {
    fn push(&mut self, point: usize, value: Value<'_>) -> Result<()> {
        match value {
            Value::Float(value) => self.floats.push((point, value)),
            Value::Histogram(histogram) => self.histograms.push(point, histogram)?,
        }
        self.extend_to(point);
        Ok(())
    }

    fn extend_to(&mut self, point: usize) {
        let start = if self.points.is_empty() { point } else { self.points.start };
        self.points = start..point + 1;
    }
}

impl Stitcher {
    /// A stitcher that also keeps series without a value, and notes at which points each is listed.
    pub(super) fn with_listing() -> Self {
        Self { needs_listing: true, ..Self::default() }
    }

    /// The result of `node` on `grid`, from its `instant` result at each point and time. A point for
    /// which that gives `None` stays empty.
    pub(crate) fn each_point(
        mut self,
        context: Context<'_>,
        node: NodeIndex,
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
            if cells.peek().is_none() && !self.needs_listing {
                continue;
            }
            let label_set = self.labels.intern(matrix.labels.row(nth).iter()) as usize;
            self.rows.resize_with(self.labels.len(), Vec::new);
            // Of the rows with these labels, it continues the first that has nothing from `point` on.
            let rows = &mut self.rows[label_set];
            let free = rows.iter().position(|row| row.points.end <= point).unwrap_or(rows.len());
            rows.resize_with(rows.len().max(free + 1), StitchedRow::default);
            let row = &mut rows[free];
            let bytes_before = row.histograms.bytes();
            for (point, value) in cells {
                row.push(point, value)?;
            }
            if self.needs_listing {
                row.listed.push(point);
                row.extend_to(point);
            }
            if points.has_histograms() {
                context.memory.reserve(1, row.histograms.bytes() - bytes_before)?;
            }
        }
        Ok(())
    }

    /// The result of `node` on `grid`.
    pub(crate) fn finish(mut self, context: Context<'_>, node: NodeIndex, grid: Grid) -> Result<Matrix> {
        if context.plan.kinds[node] == NodeKind::Scalar && self.rows.is_empty() {
            self.labels.intern(std::iter::empty());
            self.rows.push(vec![StitchedRow::default()]);
        }
        let labels: Vec<u32> = (0..)
            .zip(&self.rows)
            .flat_map(|(labels, rows)| std::iter::repeat_n(labels, rows.len()))
            .collect();
        let spans: Vec<Span> = self.rows.iter().flatten().map(|row| Span::of(row.points.clone())).collect();
        let mut matrix = context.matrix(self.labels.table().take(&labels, |_| true), grid, &spans)?;
        for (mut out, row) in matrix.all_rows_mut().zip(self.rows.iter().flatten()) {
            for &(point, value) in &row.floats {
                out.set(point, Some(value));
            }
        }
        if self.needs_listing {
            matrix.set_listing(self.rows.iter().flatten().map(|row| Presence::of_points(&row.listed)));
        }
        for (number, row) in self.rows.into_iter().flatten().enumerate() {
            matrix.set_histograms(number, row.histograms);
        }
        Ok(matrix)
    }
}
