//! The searched windows of one column of timestamps, for all series that have it or a part of it.
//!
//! `shared` explains the idea, with an example. The grid is evaluated in *tiles* of consecutive points (see
//! `series`), so the windows are kept tile by tile too.

use std::ops::Range;

use crate::asof::{Search, WindowEdges};
use crate::edge::rate::{Factors, RateHint};
use crate::prefetch::{PrefetchTarget, prefetch_ends};
use crate::samples::Samples;
use crate::simd::Backend;

#[derive(Debug)]
pub(super) struct SearchedColumn<'a> {
    /// In the order of the grid. Tiles without a sample are left out.
    pub(super) tiles: Vec<SearchedTile<'a>>,
}

/// The searched windows of one tile of the grid.
#[derive(Debug)]
pub(super) struct SearchedTile<'a> {
    pub(super) points: Range<usize>,
    /// The slice of the column that the tile's windows can see. The ranks count from its start.
    pub(super) timestamps: &'a [i64],
    /// The point of the first window that was searched.
    pub(super) first: usize,
    pub(super) edges: WindowEdges,
    /// The ranks of the windows' starts and ends, as [`Search`] lays them out.
    pub(super) ranks: Vec<u32>,
    /// Each window's extrapolation factor, for PromQL's `rate`, `increase` and `delta`.
    pub(super) factors: Option<Factors>,
}

impl SearchedColumn<'_> {
    /// Prefetches what a series with these windows reads first, and returns what to prefetch after that.
    #[inline]
    pub(super) fn prefetch_target(&self, samples: &Samples<'_>) -> PrefetchTarget {
        prefetch_ends(samples.timestamps);
        if let [tile] = &self.tiles[..] {
            prefetch_ends(&tile.ranks);
            if let Some(factors) = &tile.factors {
                return factors.prefetch_target(samples);
            }
        }
        PrefetchTarget::of(samples).values_only()
    }

    /// The tile that has these `points` and windows, and where `timestamps` lie among its own.
    ///
    /// The column is borrowed, so timestamps that lie in its memory are its timestamps.
    #[inline]
    pub(super) fn find(
        &self,
        timestamps: &[i64],
        points: &Range<usize>,
        edges: WindowEdges,
    ) -> Option<(&SearchedTile<'_>, Range<usize>)> {
        let index = self.tiles.partition_point(|tile| tile.points.start < points.start);
        let tile = self.tiles.get(index)?;
        let skipped = tile.timestamps.element_offset(timestamps.first()?)?;
        let part = skipped..skipped + timestamps.len();
        let fits =
            tile.points == *points && tile.edges.width == edges.width && part.end <= tile.timestamps.len();
        fits.then_some((tile, part))
    }
}

impl SearchedTile<'_> {
    /// The ranks of the windows at `edges`, from point `first` on, for a series that has `part` of the
    /// timestamps.
    #[inline]
    pub(super) fn windows_of<'a>(
        &'a self,
        part: Range<usize>,
        first: usize,
        edges: WindowEdges,
        search: &'a mut Search,
        backend: Backend,
    ) -> (&'a [u32], RateHint<'a>) {
        if part.len() == self.timestamps.len() {
            return (&self.ranks, self.factors.as_ref().map_or(RateHint::Nothing, RateHint::Column));
        }
        let skipped = (first - self.first).min(self.edges.points);
        let starts = &self.ranks[..self.edges.points][skipped..];
        let ends = &self.ranks[self.edges.ends_offset()..][..self.edges.points][skipped..];
        let hint = self.factors.as_ref().map_or(RateHint::Nothing, |column| {
            let first_whole = starts.partition_point(|&start| (start as usize) < part.start);
            let after_whole = ends.partition_point(|&end| end as usize <= part.end);
            RateHint::Part { column, skipped, first_whole, after_whole }
        });
        (search.narrow(edges, [starts, ends], part, backend), hint)
    }
}
