//! Evaluating a series that is never in memory as a whole.

use std::ops::RangeInclusive;

use super::series::{TileRange, tile_len};
use super::{PreparedSeries, Rollup, Scratch};
use crate::error::{Error, Result, expect_len};
use crate::function::{Class, Dialect, Function};
use crate::points::PointsMut;
use crate::samples::Samples;
use crate::simd::dispatch;

impl Rollup {
    /// Whether this rollup can be evaluated in [`tiles`](Self::tiles). That is so for PromQL without `@`,
    /// except for `absent_over_time`. It is never so for MetricsQL, where a point depends on the whole
    /// series.
    pub fn has_tiles(&self) -> bool {
        self.settings.dialect == Dialect::PromQl
            && self.settings.at.is_none()
            && self.signature.class() != Class::MultiOutput
            && self.signature.function() != Function::AbsentOverTime
    }

    /// Cuts `out` into tiles, each of which needs only its own period of the series.
    ///
    /// If `sample_count` is the number of samples within [`reach`](Self::reach), the results have
    /// the bits of [`evaluate`](Self::evaluate). With another number, sums may round differently.
    ///
    /// ```
    /// # use windrow_kernels::*;
    /// let sum = Rollup::builder(Dialect::PromQl, Function::SumOverTime, Grid::new(4, 9_999, 1)?)
    ///     .window(5)
    ///     .build()?;
    /// let mut out = PointsBuffer::new(9_996);
    /// let mut scratch = Scratch::new();
    /// for tile in sum.tiles(10_000, out.as_points_mut())? {
    ///     let timestamps: Vec<i64> = tile.reach().collect();
    ///     let values = vec![1.0; timestamps.len()];
    ///     tile.evaluate(Samples::new(&timestamps, &values, TimeUnit::Milliseconds)?, &mut scratch)?;
    /// }
    /// assert_eq!(out.to_vec(), [Some(5.0); 9_996]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] unless the rollup [has tiles](Self::has_tiles), and [`Error::Length`] unless
    /// `out` has the grid's length.
    pub fn tiles<'a>(&'a self, sample_count: usize, out: PointsMut<'a>) -> Result<Vec<Tile<'a>>> {
        if !self.has_tiles() {
            return Err(self.settings.unsupported("cannot be evaluated in tiles"));
        }
        expect_len("output points", self.grid().points(), out.values.len())?;
        let len = tile_len(self.frame.edges, sample_count);
        let tiles = out.into_tiles(len).enumerate();
        Ok(tiles.map(|(nth, out)| Tile { rollup: self, first: nth * len, out }).collect())
    }
}

/// Consecutive points of one series' results, from [`Rollup::tiles`].
pub struct Tile<'a> {
    rollup: &'a Rollup,
    /// Its first point on the grid.
    first: usize,
    out: PointsMut<'a>,
}

impl Tile<'_> {
    /// The timestamps that can affect this tile.
    pub fn reach(&self) -> RangeInclusive<i64> {
        let frame = &self.rollup.frame;
        let edges = frame.edges.slice(self.first..self.first + self.out.values.len());
        edges.end(0) - frame.horizon..=edges.last_end() + frame.lookahead
    }

    /// Writes this tile's results, from at least the samples within its [`reach`](Self::reach).
    ///
    /// # Errors
    ///
    /// As for [`Rollup::evaluate`].
    pub fn evaluate(self, samples: Samples<'_>, scratch: &mut Scratch) -> Result<()> {
        let Self { rollup, first, out } = self;
        if samples.unit != rollup.settings.unit {
            return Err(Error::UnitMismatch);
        }
        let meter = rollup.meter();
        dispatch!(rollup.settings.backend, V => {
            let series =
                PreparedSeries::prepare::<V>(rollup, &rollup.frame, samples, &mut scratch.series, &meter)?;
            let tile = TileRange { points: first..first + out.values.len(), out_first: first };
            series.evaluate_tile::<V>(rollup.signature.function(), tile, out, &mut scratch.tile, &meter)
        })
    }
}

impl std::fmt::Debug for Tile<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tile").field("reach", &self.reach()).finish_non_exhaustive()
    }
}
