//! The result of a query.

mod builder;
mod listing;
mod merge;

use std::fmt;
use std::sync::{Arc, OnceLock};

use windrow_kernels::histogram::{Histogram, Value};
use windrow_kernels::mixed::HistogramPoints;
use windrow_kernels::{Grid, Points, validity_words};

pub use self::builder::MatrixBuilder;
use super::cells::{MatrixCells, MatrixLayout, ROW_BYTES, RowsMut};
use super::mixed_row::MixedRow;
use super::presence::Presence;
use super::row::Row;
use super::set::SeriesSet;
use super::span::Span;
use crate::labels::{LabelTable, Labels};

/// Series on a grid in milliseconds: labels, and a value or none at each point.
///
/// A value is a float or a native [histogram](Self::histograms), and one series may have both.
/// A scalar is one series without labels. A short-lived series takes memory for the values of its
/// lifetime only, and for a bit per point of the grid once it is read.
#[derive(Clone)]
pub struct Matrix {
    pub(crate) labels: LabelTable,
    grid: Grid,
    cells: MatrixCells,
    /// The validity words of the whole grid, row after row. They are made when a caller first reads a
    /// row with a shorter span.
    whole_validity: OnceLock<Vec<u64>>,
    /// The histograms of each row that has some. The list may end early.
    histograms: Vec<Option<Arc<HistogramPoints>>>,
    /// Where each row is [listed](listing), if that is not just where it has values. This list may end early
    /// too.
    listing: Vec<Option<Presence>>,
    /// Set for an instant query whose result is no series on a grid. There are no rows then.
    pub(crate) other_type: Option<Box<NonGridResult>>,
}

/// The result of a range selector or of a string.
#[derive(Clone, Debug)]
pub(crate) enum NonGridResult {
    Range(SeriesSet),
    Text(String),
}

impl Matrix {
    /// Rows without points, in memory for `values` that may hold anything.
    pub(crate) fn new(labels: LabelTable, grid: Grid, layout: MatrixLayout, values: Vec<f64>) -> Self {
        Self {
            labels,
            grid,
            cells: MatrixCells::new(grid.points(), layout, values),
            whole_validity: OnceLock::new(),
            histograms: Vec::new(),
            listing: Vec::new(),
            other_type: None,
        }
    }

    pub(crate) fn of_other_type(grid: Grid, other: NonGridResult) -> Self {
        Self { other_type: Some(Box::new(other)), ..Self::empty(grid) }
    }

    pub(crate) fn empty(grid: Grid) -> Self {
        Self::new(LabelTable::default(), grid, MatrixLayout::default(), Vec::new())
    }

    /// About what a row of the whole grid takes, with a few labels.
    pub(crate) fn bytes_per_row(grid: Grid) -> usize {
        Self::bytes_of_span(Span::of(0..grid.points()))
    }

    /// About how many bytes a row of this `span` takes, with a few labels.
    pub(crate) fn bytes_of_span(span: Span) -> usize {
        (span.len() + span.words().len()) * size_of::<f64>() + ROW_BYTES
    }

    pub(crate) fn bytes(&self) -> usize {
        self.cells.bytes()
            + self.histograms.iter().flatten().map(|histograms| histograms.bytes()).sum::<usize>()
            + self.listing.iter().flatten().map(Presence::bytes).sum::<usize>()
    }

    /// The cells to change, which outdates `whole_validity`.
    fn cells_mut(&mut self) -> &mut MatrixCells {
        self.whole_validity.take();
        &mut self.cells
    }

    /// Adds rows of the whole grid, without points.
    pub(crate) fn append_rows(&mut self, labels: LabelTable) -> RowsMut<'_> {
        let spans = std::iter::repeat_n(self.whole_span(), labels.len());
        self.labels.append(labels);
        self.cells_mut().append(spans)
    }

    /// Adds the rows of a matrix on the same grid.
    pub(crate) fn append(&mut self, other: &Self) {
        if other.has_histograms() {
            self.histograms.resize(self.len(), None);
            self.histograms.extend_from_slice(&other.histograms);
        }
        if !other.listing.is_empty() {
            self.listing.resize(self.len(), None);
            self.listing.extend_from_slice(&other.listing);
        }
        self.labels.append(other.labels.clone());
        for (mut out, row) in self.cells_mut().append(other.rows().map(Row::span)).zip(other.rows()) {
            out.copy_from(row);
        }
    }

    /// The number of series.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether there is no series.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The times of the points, in milliseconds.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// One series, with its floats.
    pub fn get(&self, series: usize) -> Option<(Labels<'_>, Points<'_>)> {
        (series < self.len()).then(|| (self.labels.row(series), self.whole_row(series)))
    }

    /// The points of one series that are native histograms, in order. Its floats have no value there.
    pub fn histograms(&self, series: usize) -> impl Iterator<Item = (usize, Histogram<'_>)> {
        self.histogram_points(series).into_iter().flat_map(HistogramPoints::iter)
    }

    /// Whether any point is a native histogram.
    pub fn has_histograms(&self) -> bool {
        self.histograms.iter().any(Option::is_some)
    }

    /// The samples that a query such as `m[5m]` gives in place of series on a grid. See
    /// [`PlanBuilder::any_result_type`](crate::plan::PlanBuilder::any_result_type).
    pub fn as_range(&self) -> Option<&SeriesSet> {
        match self.other_type.as_deref()? {
            NonGridResult::Range(samples) => Some(samples),
            NonGridResult::Text(_) => None,
        }
    }

    /// The text of a query that is a string. Like [`as_range`](Self::as_range), it is `None` for a result on
    /// a grid.
    pub fn as_text(&self) -> Option<&str> {
        match self.other_type.as_deref()? {
            NonGridResult::Text(text) => Some(text),
            NonGridResult::Range(_) => None,
        }
    }

    #[inline]
    fn histogram_points(&self, row: usize) -> Option<&HistogramPoints> {
        self.histograms.get(row)?.as_deref()
    }

    /// Gives a row these `histograms`, at points where it has no float.
    pub(crate) fn set_histograms(&mut self, row: usize, histograms: HistogramPoints) {
        if !histograms.is_empty() {
            self.histograms.resize(self.histograms.len().max(row + 1), None);
            self.histograms[row] = Some(Arc::new(histograms));
        }
    }

    /// Gives each row the histograms and the listing of that row of `other`, and takes on its type.
    pub(crate) fn share_extras(&mut self, other: &Self) {
        self.listing.clone_from(&other.listing);
        self.histograms.clone_from(&other.histograms);
        self.other_type.clone_from(&other.other_type);
    }

    pub(crate) fn remove_histograms(&mut self) {
        self.histograms.clear();
    }

    /// Every series, with its floats.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Labels<'_>, Points<'_>)> {
        (0..self.len()).map(|series| (self.labels.row(series), self.whole_row(series)))
    }

    /// A row with every point of the grid.
    fn whole_row(&self, series: usize) -> Points<'_> {
        let row = self.row(series);
        if row.span() == self.whole_span() {
            return row.points();
        }
        let words = validity_words(self.points());
        let validity = self.whole_validity.get_or_init(|| {
            let mut validity = vec![0; self.len() * words];
            for (row, whole) in self.rows().zip(validity.chunks_mut(words)) {
                for word in row.span().words() {
                    whole[word] = row.word(word);
                }
            }
            validity
        });
        Points::new(self.cells.padded_row(series), &validity[series * words..][..words])
            .expect("a row has the validity words of the grid")
    }

    /// Orders the series by their labels, as Prometheus does in a range query.
    pub fn sort_by_labels(&mut self) {
        let mut order = self.labels.all_rows();
        self.labels.sort_rows(&mut order);
        self.select(&order);
    }

    /// The values, series after series, unspecified where there is no point.
    ///
    /// There is one for every series and point. They are copied if series are short-lived, or if some
    /// were dropped or moved.
    pub fn into_values(self) -> Vec<f64> {
        let len = self.len() * self.points();
        if self.cells.is_dense() {
            let mut values = self.cells.values;
            values.truncate(len);
            return values;
        }
        let mut values = vec![0.0; len];
        for (row, whole) in self.rows().zip(values.chunks_mut(self.points())) {
            whole[row.span().points()].copy_from_slice(row.values());
        }
        values
    }

    /// The memory of the values, to use again.
    pub(crate) fn into_buffer(self) -> Vec<f64> {
        self.cells.values
    }

    pub(crate) fn points(&self) -> usize {
        self.grid.points()
    }

    /// About how many points each row stores.
    pub(crate) fn points_each(&self) -> usize {
        self.cells.points_each()
    }

    pub(crate) fn whole_span(&self) -> Span {
        Span::of(0..self.points())
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> Row<'_> {
        self.cells.row(row)
    }

    #[inline]
    pub(crate) fn mixed_row(&self, row: usize) -> MixedRow<'_> {
        MixedRow::new(self.row(row), self.histogram_points(row))
    }

    pub(crate) fn mixed_rows(&self) -> impl ExactSizeIterator<Item = MixedRow<'_>> + Clone {
        (0..self.len()).map(|row| self.mixed_row(row))
    }

    pub(crate) fn mixed_rows_at<'a>(
        &'a self,
        rows: &'a [u32],
    ) -> impl ExactSizeIterator<Item = MixedRow<'a>> + Clone {
        rows.iter().map(|&row| self.mixed_row(row as usize))
    }

    pub(crate) fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        (0..self.len()).map(|row| self.row(row))
    }

    /// The rows with these numbers.
    pub(crate) fn rows_at<'a>(&'a self, rows: &'a [u32]) -> impl ExactSizeIterator<Item = Row<'a>> + Clone {
        rows.iter().map(|&row| self.row(row as usize))
    }

    /// All rows of a matrix that has just been made.
    pub(crate) fn all_rows_mut(&mut self) -> RowsMut<'_> {
        let len = self.len();
        self.cells_mut().rows_mut(0..len)
    }

    /// Keeps the rows for which `keep` holds.
    pub(crate) fn retain(&mut self, keep: impl Fn(usize, MixedRow<'_>) -> bool) {
        let kept: Vec<u32> =
            (0..self.len() as u32).filter(|&row| keep(row as usize, self.mixed_row(row as usize))).collect();
        if kept.len() < self.len() {
            self.select(&kept);
        }
    }

    pub(crate) fn remove_empty_rows(&mut self) {
        self.retain(|_, row| row.any());
    }

    /// Keeps these distinct `rows`, in this order. No point is moved.
    pub(crate) fn select(&mut self, rows: &[u32]) {
        self.labels = self.labels.take(rows, |_| true);
        if !self.histograms.is_empty() {
            self.histograms = rows.iter().map(|&row| self.histograms.get_mut(row as usize)?.take()).collect();
        }
        if !self.listing.is_empty() {
            self.listing = rows.iter().map(|&row| self.listing.get_mut(row as usize)?.take()).collect();
        }
        let cells = self.cells_mut();
        cells.places = rows.iter().map(|&row| cells.places[row as usize]).collect();
    }
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |value: Value<'_>| match value {
            Value::Float(value) => format!("{value:?}"),
            Value::Histogram(histogram) => histogram.to_string(),
        };
        let points = |row: usize| {
            let points = (0..self.points()).map(move |point| self.mixed_row(row).get(point).map(shown));
            let points = points.map(|text| text.map(|text| fmt::from_fn(move |f| f.write_str(&text))));
            points.collect::<Vec<_>>()
        };
        f.debug_map().entries((0..self.len()).map(|row| (self.labels.row(row), points(row)))).finish()
    }
}
