//! Sharing the evaluation of one long series between threads.

use super::series::TileRange;
use super::{PreparedSeries, Rollup, Scratch};
use crate::error::Result;
use crate::function::Function;
use crate::points::PointsMut;
use crate::samples::Samples;
use crate::simd::dispatch;

impl Rollup {
    /// Cuts the evaluation of one long series into parts that threads can share.
    ///
    /// The cuts depend only on the series and the grid, and [`evaluate`](Self::evaluate) makes the
    /// same ones, so the results have the same bits.
    ///
    /// ```
    /// # use windrow_kernels::*;
    /// let timestamps: Vec<i64> = (0..10_000).collect();
    /// let samples = Samples::new(&timestamps, &[1.0; 10_000], TimeUnit::Milliseconds)?;
    /// let sum = Rollup::builder(Dialect::PromQl, Function::SumOverTime, Grid::new(0, 9_999, 1)?)
    ///     .window(5)
    ///     .build()?;
    /// let mut out = PointsBuffer::new(10_000);
    /// let mut scratch = Scratch::new();
    /// let parts = sum.split(samples, out.as_points_mut(), &mut scratch)?;
    /// std::thread::scope(|threads| {
    ///     for part in parts {
    ///         threads.spawn(|| part.evaluate(&mut Scratch::new()).unwrap());
    ///     }
    /// });
    /// assert_eq!(out.as_points().get(9_999), Some(5.0));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`evaluate`](Self::evaluate). Errors that show only while results are computed come from
    /// [`Part::evaluate`] instead.
    pub fn split<'a>(
        &'a self,
        samples: Samples<'a>,
        out: PointsMut<'a>,
        scratch: &'a mut Scratch,
    ) -> Result<Vec<Part<'a>>> {
        self.check(&samples, &out)?;
        if self.needs_instants(&samples) || self.signature.function() == Function::AbsentOverTime {
            return Ok(vec![Part { work: PartWork::Whole(self, samples), out }]);
        }
        let series = dispatch!(self.settings.backend, V => {
            PreparedSeries::prepare::<V>(self, &self.frame, samples, &mut scratch.series, &self.meter())
        })?;
        let mut rest = out;
        let parts = series.tiles(0..self.grid().points()).map(|tile| {
            let out = rest.split_off(tile.points.len());
            Part { work: PartWork::Tile(series, tile), out }
        });
        Ok(parts.collect())
    }
}

/// Consecutive points of one series' results, from [`Rollup::split`].
pub struct Part<'a> {
    work: PartWork<'a>,
    out: PointsMut<'a>,
}

enum PartWork<'a> {
    Whole(&'a Rollup, Samples<'a>),
    Tile(PreparedSeries<'a>, TileRange),
}

impl Part<'_> {
    /// Writes this part's results.
    ///
    /// # Errors
    ///
    /// [`Error::Parameter`](crate::Error::Parameter) and [`Error::Interrupted`](crate::Error::Interrupted),
    /// as for [`Rollup::evaluate`]. A rollup that cannot be cut, such as one with `@`, has a single part,
    /// which also reports [`Error::DuplicateTimestamp`](crate::Error::DuplicateTimestamp).
    pub fn evaluate(self, scratch: &mut Scratch) -> Result<()> {
        match self.work {
            PartWork::Whole(rollup, samples) => rollup.evaluate(samples, self.out, scratch),
            PartWork::Tile(series, tile) => dispatch!(series.rollup.settings.backend, V => {
                let function = series.rollup.signature.function();
                let meter = series.rollup.meter();
                series.evaluate_tile::<V>(function, tile, self.out, &mut scratch.tile, &meter)
            }),
        }
    }
}

impl std::fmt::Debug for Part<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Part").field("points", &self.out.values.len()).finish_non_exhaustive()
    }
}
