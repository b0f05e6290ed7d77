//! The result of a query.

use std::fmt;
use std::ops::Range;

use windrow_kernels::{Grid, Points, PointsBuffer, PointsMut, validity_words};

use crate::error::{Error, Result};
use crate::labels::{Groups, LabelTable, Labels, TableBuilder};

/// Series on a grid in milliseconds: labels, and a value or none at each point.
///
/// A scalar is one series without labels.
#[derive(Clone)]
pub struct Matrix {
    pub(crate) labels: LabelTable,
    grid: Grid,
    /// Row after row. It may be longer, since shortening it would mean clearing it on reuse.
    values: Vec<f64>,
    validity: Vec<u64>,
}

const FITS: &str = "a row has the validity words of its length";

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
    values: Vec<f64>,
    validity: Vec<u64>,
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
        let mut row = PointsBuffer::new(self.grid.points());
        row.as_points_mut().copy_from(points)?;
        self.labels.push(labels)?;
        self.values.extend(row.as_points().values());
        self.validity.extend(row.as_points().validity());
        Ok(())
    }

    /// The series, in the order in which they were added.
    pub fn build(self) -> Matrix {
        Matrix { labels: self.labels.finish(), grid: self.grid, values: self.values, validity: self.validity }
    }
}

impl Matrix {
    /// Starts a matrix on `grid`, which is in milliseconds.
    pub fn builder(grid: Grid) -> MatrixBuilder {
        MatrixBuilder { labels: TableBuilder::default(), grid, values: Vec::new(), validity: Vec::new() }
    }

    /// Adds the rows of a matrix on the same grid.
    pub(crate) fn append(&mut self, other: &Self) {
        self.values.truncate(self.len() * self.points());
        self.values.extend(&other.values[..other.len() * other.points()]);
        self.validity.extend(&other.validity);
        self.labels.append(other.labels.clone());
    }

    /// Rows without points, in memory that may hold anything.
    pub(crate) fn new(labels: LabelTable, grid: Grid, values: Vec<f64>) -> Self {
        let mut matrix = Self { labels: LabelTable::default(), grid, values, validity: Vec::new() };
        matrix.append_rows(labels);
        matrix
    }

    pub(crate) fn empty(grid: Grid) -> Self {
        Self::new(LabelTable::default(), grid, Vec::new())
    }

    /// About what a row takes, with a few labels.
    pub(crate) fn bytes_per_row(grid: Grid) -> usize {
        grid.points().saturating_add(validity_words(grid.points()) + 4).saturating_mul(size_of::<f64>())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len() * Self::bytes_per_row(self.grid)
    }

    /// Adds rows without points.
    pub(crate) fn append_rows(&mut self, labels: LabelTable) {
        self.labels.append(labels);
        if self.values.len() < self.len() * self.points() {
            self.values.resize(self.len() * self.points(), 0.0);
        }
        self.validity.resize(self.len() * self.words(), 0);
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
        (series < self.len()).then(|| (self.labels.row(series), self.row(series)))
    }

    /// Every series.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Labels<'_>, Points<'_>)> {
        (0..self.len()).map(|series| (self.labels.row(series), self.row(series)))
    }

    /// Orders the series by their labels, as Prometheus does in a range query.
    pub fn sort_by_labels(&mut self) {
        let mut order = self.labels.all_rows();
        order.sort_by(|&a, &b| self.labels.row(a as usize).iter().cmp(self.labels.row(b as usize).iter()));
        self.reorder(&order);
    }

    /// The values, series after series, unspecified where there is no point.
    pub fn into_values(mut self) -> Vec<f64> {
        self.values.truncate(self.len() * self.points());
        self.values
    }

    /// The memory of the values, whole.
    pub(crate) fn into_buffer(self) -> Vec<f64> {
        self.values
    }

    pub(crate) fn points(&self) -> usize {
        self.grid.points()
    }

    pub(crate) fn words(&self) -> usize {
        validity_words(self.points())
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> Points<'_> {
        let (points, words) = (self.points(), self.words());
        Points::new(&self.values[row * points..][..points], &self.validity[row * words..][..words])
            .expect(FITS)
    }

    #[inline]
    pub(crate) fn row_mut(&mut self, row: usize) -> PointsMut<'_> {
        self.rows_mut(row..row + 1).next().expect(FITS)
    }

    #[inline]
    pub(crate) fn rows_mut(&mut self, rows: Range<usize>) -> RowsMut<'_> {
        let (points, words) = (self.points(), self.words());
        let values = &mut self.values[rows.start * points..rows.end * points];
        RowsMut { values, validity: &mut self.validity[rows.start * words..rows.end * words], points }
    }

    pub(crate) fn all_rows_mut(&mut self) -> RowsMut<'_> {
        self.rows_mut(0..self.len())
    }

    /// The points at which any of `rows` has a value, as validity words.
    pub(crate) fn presence(&self, rows: impl IntoIterator<Item = u32>) -> Vec<u64> {
        let mut present = vec![0; self.words()];
        for row in rows {
            present
                .iter_mut()
                .zip(self.row(row as usize).validity())
                .for_each(|(present, word)| *present |= word);
        }
        present
    }

    /// Keeps the rows for which `keep` holds.
    pub(crate) fn retain(&mut self, keep: impl Fn(usize, Points<'_>) -> bool) {
        let kept: Vec<u32> =
            (0..self.len() as u32).filter(|&row| keep(row as usize, self.row(row as usize))).collect();
        if kept.len() == self.len() {
            return;
        }
        let (points, words) = (self.points(), self.words());
        for (to, from) in kept.iter().map(|&row| row as usize).enumerate().filter(|(to, from)| to != from) {
            self.values.copy_within(from * points..(from + 1) * points, to * points);
            self.validity.copy_within(from * words..(from + 1) * words, to * words);
        }
        self.validity.truncate(kept.len() * words);
        self.labels = self.labels.take(&kept, |_| true);
    }

    pub(crate) fn remove_empty_rows(&mut self) {
        self.retain(|_, points| points.any());
    }

    /// Makes one series of those with equal labels, and fails if two have a value at the same point.
    pub(crate) fn merge_equal_labels(&mut self) -> Result<()> {
        let groups = Groups::of(&self.labels, &self.labels.all_rows(), |_| true);
        let first_of = |row: usize| groups.first_rows[groups.group_of[row] as usize] as usize;
        for row in (0..self.len()).filter(|&row| first_of(row) != row) {
            for (point, value) in self.row(row).present().collect::<Vec<_>>() {
                if self.row(first_of(row)).get(point).is_some() {
                    return Err(Error::DuplicateSeries { labels: self.labels.row(row).to_string() });
                }
                self.row_mut(first_of(row)).set(point, Some(value));
            }
        }
        self.retain(|row, _| first_of(row) == row);
        Ok(())
    }

    /// Puts row `order[i]` at `i`, in place. `order` is a permutation.
    pub(crate) fn reorder(&mut self, order: &[u32]) {
        let (points, words) = (self.points(), self.words());
        let mut is_placed = vec![false; order.len()];
        for cycle in 0..order.len() {
            let mut to = cycle;
            while !std::mem::replace(&mut is_placed[to], true) && order[to] as usize != cycle {
                let from = order[to] as usize;
                swap_rows(&mut self.values, points, to, from);
                swap_rows(&mut self.validity, words, to, from);
                to = from;
            }
        }
        self.labels = self.labels.take(order, |_| true);
    }
}

fn swap_rows<T>(cells: &mut [T], width: usize, a: usize, b: usize) {
    let (earlier, later) = cells.split_at_mut(a.max(b) * width);
    earlier[a.min(b) * width..][..width].swap_with_slice(&mut later[..width]);
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.iter().map(|(labels, points)| (labels, points.iter().collect::<Vec<_>>())))
            .finish()
    }
}

/// Consecutive rows of a matrix, to write. Iterating gives them one by one.
pub(crate) struct RowsMut<'a> {
    values: &'a mut [f64],
    validity: &'a mut [u64],
    points: usize,
}

impl RowsMut<'_> {
    /// Splits off the first `rows`, or all that are left.
    #[inline]
    pub(crate) fn split_off(&mut self, rows: usize) -> Self {
        let values = self.values.split_off_mut(..self.values.len().min(rows * self.points));
        let validity =
            self.validity.split_off_mut(..self.validity.len().min(rows * validity_words(self.points)));
        Self {
            values: values.unwrap_or_default(),
            validity: validity.unwrap_or_default(),
            points: self.points,
        }
    }
}

impl<'a> Iterator for RowsMut<'a> {
    type Item = PointsMut<'a>;

    #[inline]
    fn next(&mut self) -> Option<PointsMut<'a>> {
        let row = self.split_off(1);
        PointsMut::new(row.values, row.validity).ok().filter(|row| !row.as_points().is_empty())
    }
}
