//! Many value columns on one set of windows.
//!
//! Where a window starts and ends depends only on the timestamps, and so does the factor by which `rate`
//! extrapolates, unless a counter is near zero. The series of one scrape target have the same timestamps,
//! here called their *column*. So the column is searched once, and each series reads only its values.
//!
//! A series that begins late or ends early has a slice of the column. Its windows follow without a search:
//! subtract the position where the slice begins, and clamp to its length.
//!
//! ```text
//! position        0   1   2   3   4
//! column         15  25  35  45  55
//! short series       25  35  45          positions 1..4 of the column
//!
//! window     in the column   in the short series
//! (10, 40]   0..3            0..2
//! (20, 50]   1..4            0..3        the same samples, so the same factor
//! (30, 60]   2..5            1..3
//! ```
//!
//! A series is recognised by the address of its timestamps, so none are compared. `column` holds the searched
//! windows, and does that lookup.

use super::column::{SearchedColumn, SearchedTile};
use super::series::RankSource;
use super::{PreparedSeries, Rollup, Scratch};
use crate::asof::Windows;
use crate::edge::rate::{self, Factors};
use crate::error::{Error, Result, expect_len};
use crate::function::Dialect;
use crate::points::PointsMut;
use crate::prefetch::PrefetchQueue;
use crate::samples::{Facts, Samples};
use crate::simd::dispatch;

/// The windows of a rollup over one column of timestamps.
///
/// All series of one scrape target have the same timestamps. Where each window starts and ends, and
/// by how much `rate` extrapolates it, is then found once, and a series costs little more than
/// reading its values. The results have the bits of [`Rollup::evaluate`].
///
/// A series gains if its timestamps are the column's own memory, or any slice of it. Other series
/// are searched as usual, and so are those with a marker anywhere but at their end.
///
/// ```
/// use windrow_kernels::{Dialect, Function, Grid, PointsBuffer, Rollup, Samples, Scratch, TimeUnit};
///
/// let timestamps = [15_000, 30_000, 45_000, 60_000];
/// let requests = Samples::new(&timestamps, &[130.0, 160.0, 190.0, 220.0], TimeUnit::Milliseconds)?;
/// let errors = requests.with_other_values(&[10.0, 10.0, 13.0, 16.0])?;
///
/// let grid = Grid::new(60_000, 60_000, 1)?;
/// let increase = Rollup::builder(Dialect::PromQl, Function::Increase, grid).window(60_000).build()?;
/// let mut out = PointsBuffer::new(1);
/// let mut scratch = Scratch::new();
/// let windows = increase.share_windows(requests, &mut scratch)?;
/// for (series, expected) in [(requests, 120.0), (errors, 8.0)] {
///     windows.evaluate(series, out.as_points_mut(), &mut scratch)?;
///     assert_eq!(out.to_vec(), [Some(expected)]);
/// }
/// # Ok::<(), windrow_kernels::Error>(())
/// ```
#[derive(Debug)]
pub struct SharedWindows<'a> {
    rollup: &'a Rollup,
    column: SearchedColumn<'a>,
}

impl Rollup {
    /// Finds the windows in the timestamps of `column`, whose values are not read.
    ///
    /// # Errors
    ///
    /// [`Error::UnitMismatch`] if the column is not in the rollup's unit, and [`Error::Interrupted`] if the
    /// rollup's interrupt check asks to stop.
    pub fn share_windows<'a>(
        &'a self,
        column: Samples<'a>,
        scratch: &mut Scratch,
    ) -> Result<SharedWindows<'a>> {
        if column.unit != self.settings.unit {
            return Err(Error::UnitMismatch);
        }
        let mut tiles = Vec::new();
        // `@` has a single window, and duplicates are refused or rare.
        if self.settings.at.is_none() && !column.facts.has_duplicates() {
            self.search_tiles(Samples { facts: Facts::default(), ..column }, scratch, &mut tiles)?;
        }
        Ok(SharedWindows { rollup: self, column: SearchedColumn { tiles } })
    }

    fn search_tiles<'a>(
        &'a self,
        column: Samples<'a>,
        scratch: &mut Scratch,
        tiles: &mut Vec<SearchedTile<'a>>,
    ) -> Result<()> {
        let settings = &self.settings;
        let backend = settings.backend;
        let extrapolates = settings.dialect == Dialect::PromQl
            && settings.modifier.is_none()
            && rate::serves(settings.function);
        let meter = &self.meter();
        let prefetch = &PrefetchQueue::default();
        let mut series = PreparedSeries::visible(self, &self.frame, column);
        dispatch!(backend, V => series.measure_gaps::<V>());
        for tile in series.tiles(0..self.grid().points()) {
            let samples = series.seen_from(&tile.points);
            let Some(live) = series.live_points(&tile.points, &samples) else { continue };
            meter.charge(live.len())?;
            let edges = series.edges.slice(live.clone());
            let search = &mut scratch.tile.search;
            let ranks = dispatch!(backend, V => {
                search.rank_windows::<V>(samples.timestamps, edges, None, prefetch, backend)
            });
            let windows = Windows { samples, edges, ranks, out_offset: 0, meter, prefetch, backend };
            let factors = if extrapolates { Some(Factors::new(settings.function, &windows)?) } else { None };
            tiles.push(SearchedTile {
                points: tile.points,
                timestamps: samples.timestamps,
                first: live.start,
                edges,
                ranks: ranks.to_vec(),
                factors,
            });
        }
        Ok(())
    }
}

impl SharedWindows<'_> {
    /// Whether `rollup` itself found these windows. Rollups cannot be compared, so this goes by the address.
    #[inline]
    pub(super) fn belong_to(&self, rollup: &Rollup) -> bool {
        std::ptr::eq(self.rollup, rollup)
    }

    /// [`Rollup::evaluate`], without a search if `samples` has the column's timestamps.
    ///
    /// # Errors
    ///
    /// As for [`Rollup::evaluate`].
    pub fn evaluate(&self, samples: Samples<'_>, out: PointsMut<'_>, scratch: &mut Scratch) -> Result<()> {
        expect_len("output points", self.rollup.grid().points(), out.values.len())?;
        self.rollup.evaluate_with(samples, RankSource::Shared(&self.column), 0, out, scratch)
    }

    /// [`Rollup::evaluate_span`], without a search if `samples` has the column's timestamps.
    ///
    /// # Errors
    ///
    /// As for [`Rollup::evaluate_span`].
    #[inline]
    pub fn evaluate_span(
        &self,
        samples: Samples<'_>,
        first: usize,
        out: PointsMut<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.rollup.evaluate_with(samples, RankSource::Shared(&self.column), first, out, scratch)
    }

    /// As [`Scratch::prefetch`], for a series that has these windows. They are loaded in place of its
    /// timestamps.
    #[doc(hidden)]
    #[inline]
    pub fn prefetch(&self, following: &Samples<'_>, scratch: &mut Scratch) {
        scratch.tile.next_series = self.column.prefetch_target(following);
    }

    /// About how much memory it holds: up to 16 bytes for each point in the column's lifetime.
    pub fn bytes(&self) -> usize {
        let of_tile = |tile: &SearchedTile<'_>| {
            size_of_val(tile) + size_of_val(&tile.ranks[..]) + tile.factors.as_ref().map_or(0, Factors::bytes)
        };
        self.column.tiles.iter().map(of_tile).sum()
    }
}
