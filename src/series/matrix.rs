//! The result of a query.

use std::fmt;
use std::sync::OnceLock;

use windrow_kernels::{Grid, Points, validity_words};

use super::cells::{Cells, Layout, ROW_BYTES, RowsMut};
use super::row::{Row, RowBuffer};
use super::span::Span;
use crate::error::{Error, Result};
use crate::labels::{Groups, LabelTable, Labels, TableBuilder};

/// Series on a grid in milliseconds: labels, and a value or none at each point.
///
/// A scalar is one series without labels. A short-lived series takes memory for the values of its
/// lifetime only, and for a bit per point of the grid once it is read.
#[derive(Clone)]
pub struct Matrix {
    pub(crate) labels: LabelTable,
    grid: Grid,
    cells: Cells,
    /// The validity words of the whole grid, row after row. They are made when a caller first reads a
    /// row with a shorter span.
    whole_validity: OnceLock<Vec<u64>>,
}

/// Builds a [`Matrix`] from results that were computed or stored elsewhere.
///
/// ```
/// use windrow::kernels::PointsBuffer;
/// use windrow::{Grid, Matrix};
///
/// let mut builder = Matrix::builder(Grid::new(0, 60_000, 60_000)?);
/// builder.push([("job", "api")], PointsBuffer::from_iter([Some(1.5), None]).as_points())?;
/// let matrix = builder.build();
/// assert_eq!(matrix.get(0).unwrap().1.get(0), Some(1.5));
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Debug)]
pub struct MatrixBuilder {
    labels: TableBuilder,
    grid: Grid,
    cells: Cells,
}

impl MatrixBuilder {
    /// Adds a series. Its labels may come in any order.
    ///
    /// # Errors
    ///
    /// If `points` does not have the length of the grid, or a label has two values. Nothing is added then.
    pub fn push<'a>(
        &mut self,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
        points: Points<'_>,
    ) -> Result<()> {
        if points.len() != self.grid.points() {
            let (expected, found) = (self.grid.points(), points.len());
            return Err(windrow_kernels::Error::Length { what: "points", expected, found }.into());
        }
        self.labels.push(labels)?;
        push_row(&mut self.cells, Row::whole(points));
        Ok(())
    }

    /// The series, in the order in which they were added.
    pub fn build(self) -> Matrix {
        Matrix {
            labels: self.labels.finish(),
            grid: self.grid,
            cells: self.cells,
            whole_validity: OnceLock::new(),
        }
    }
}

fn push_row(cells: &mut Cells, row: Row<'_>) {
    for mut out in cells.append(std::iter::once(row.span())) {
        out.copy_from(row);
    }
}

impl Matrix {
    /// Starts a matrix on `grid`, which is in milliseconds.
    pub fn builder(grid: Grid) -> MatrixBuilder {
        MatrixBuilder { labels: TableBuilder::default(), grid, cells: Self::empty(grid).cells }
    }

    /// Rows without points, in memory for `values` that may hold anything.
    pub(crate) fn new(labels: LabelTable, grid: Grid, layout: Layout, values: Vec<f64>) -> Self {
        Self {
            labels,
            grid,
            cells: Cells::new(grid.points(), layout, values),
            whole_validity: OnceLock::new(),
        }
    }

    pub(crate) fn empty(grid: Grid) -> Self {
        Self::new(LabelTable::default(), grid, Layout::default(), Vec::new())
    }

    /// About what a row of the whole grid takes, with a few labels.
    pub(crate) fn bytes_per_row(grid: Grid) -> usize {
        Self::bytes_of_span(Span::of(0..grid.points()))
    }

    /// The same for a row of this `span`.
    pub(crate) fn bytes_of_span(span: Span) -> usize {
        (span.len() + span.words().len()) * size_of::<f64>() + ROW_BYTES
    }

    pub(crate) fn bytes(&self) -> usize {
        self.cells.bytes()
    }

    fn cells_mut(&mut self) -> &mut Cells {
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

    /// One series.
    pub fn get(&self, series: usize) -> Option<(Labels<'_>, Points<'_>)> {
        (series < self.len()).then(|| (self.labels.row(series), self.whole_row(series)))
    }

    /// Every series.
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
        Points::new(self.cells.view(series), &validity[series * words..][..words])
            .expect("a row has the validity words of the grid")
    }

    /// Orders the series by their labels, as Prometheus does in a range query.
    pub fn sort_by_labels(&mut self) {
        let mut order = self.labels.all_rows();
        order.sort_by(|&a, &b| self.labels.row(a as usize).iter().cmp(self.labels.row(b as usize).iter()));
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

    /// The memory of the values, whole.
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
    pub(crate) fn retain(&mut self, keep: impl Fn(usize, Row<'_>) -> bool) {
        let kept: Vec<u32> =
            (0..self.len() as u32).filter(|&row| keep(row as usize, self.row(row as usize))).collect();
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
        let cells = self.cells_mut();
        cells.places = rows.iter().map(|&row| cells.places[row as usize]).collect();
    }

    /// Makes one series of those with equal labels, and fails if two have a value at the same point.
    pub(crate) fn merge_equal_labels(&mut self) -> Result<()> {
        let groups = Groups::of(&self.labels, &self.labels.all_rows(), |_| true);
        if groups.len() == self.len() {
            return Ok(());
        }
        let mut merged = RowBuffer::default();
        for members in groups.members().iter().filter(|members| members.len() > 1) {
            let mut out = merged.reset(Span::around(self.rows_at(members).map(Row::span)));
            for (point, value) in self.rows_at(members).flat_map(Row::present) {
                if out.row().get(point).is_some() {
                    return Err(Error::DuplicateSeries {
                        labels: self.labels.row(members[0] as usize).to_string(),
                    });
                }
                out.set(point, Some(value));
            }
            // The merged row takes the place of the first.
            let cells = self.cells_mut();
            push_row(cells, merged.row());
            cells.places.swap_remove(members[0] as usize);
        }
        self.select(&groups.first_rows);
        Ok(())
    }
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.iter().map(|(labels, points)| (labels, points.iter().collect::<Vec<_>>())))
            .finish()
    }
}
