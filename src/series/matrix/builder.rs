//! A result from a host's own points.

use std::sync::Arc;

use windrow_kernels::mixed::HistogramPoints;
use windrow_kernels::{Grid, Points};

use super::Matrix;
use crate::error::{Error, Result};
use crate::labels::TableBuilder;
use crate::series::cells::MatrixCells;
use crate::series::row::Row;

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
    cells: MatrixCells,
    histograms: Vec<Option<Arc<HistogramPoints>>>,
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
            let expected = self.grid.points();
            let found = points.len();
            return Err(windrow_kernels::Error::Length { what: "points", expected, found }.into());
        }
        self.labels.push(labels)?;
        self.cells.push(Row::whole(points));
        Ok(())
    }

    /// Adds a series that also has `histograms`.
    ///
    /// # Errors
    ///
    /// As for [`push`](Self::push), or if a histogram lies beyond the grid or where there is a float.
    pub fn push_mixed<'a>(
        &mut self,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
        points: Points<'_>,
        histograms: HistogramPoints,
    ) -> Result<()> {
        if histograms.iter().any(|(point, _)| point >= points.len() || points.get(point).is_some()) {
            return Err(Error::input(
                "result",
                "a histogram lies beyond the grid, or where there is a float",
            ));
        }
        self.push(labels, points)?;
        if !histograms.is_empty() {
            self.histograms.resize(self.cells.places.len() - 1, None);
            self.histograms.push(Some(Arc::new(histograms)));
        }
        Ok(())
    }

    /// The series, in the order in which they were added.
    pub fn build(self) -> Matrix {
        Matrix {
            labels: self.labels.finish(),
            cells: self.cells,
            histograms: self.histograms,
            ..Matrix::empty(self.grid)
        }
    }
}

impl Matrix {
    /// Starts a matrix on `grid`, which is in milliseconds.
    pub fn builder(grid: Grid) -> MatrixBuilder {
        MatrixBuilder {
            labels: TableBuilder::default(),
            grid,
            cells: Self::empty(grid).cells,
            histograms: Vec::new(),
        }
    }
}
