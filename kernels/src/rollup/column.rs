//! The searched windows of one column of timestamps, for all series that have it or a part of it.
//!
//! `shared` explains the idea, with an example. The grid is evaluated in *pieces* of consecutive points (see
//! `series`), so the windows are kept piece by piece too.

use std::ops::Range;

use crate::asof::{Edges, Search};
use crate::edge::rate::{Factors, Known};
use crate::samples::Samples;
use crate::simd::Backend;
use crate::upcoming::{Upcoming, prefetch_ends};

#[derive(Debug)]
pub(super) struct SearchedColumn<'a> {
    /// In the order of the grid. Pieces without a sample are left out.
    pub(super) pieces: Vec<SearchedPiece<'a>>,
}

/// The searched windows of one piece of the grid.
#[derive(Debug)]
pub(super) struct SearchedPiece<'a> {
    pub(super) points: Range<usize>,
    /// The stretch of the column that the piece's windows can see. The ranks count from its start.
    pub(super) timestamps: &'a [i64],
    /// The point of the first window that was searched.
    pub(super) first: usize,
    pub(super) edges: Edges,
    /// The ranks of the windows' starts and ends, as [`Search`] lays them out.
    pub(super) ranks: Vec<u32>,
    /// Each window's extrapolation factor, for PromQL's `rate`, `increase` and `delta`.
    pub(super) factors: Option<Factors>,
}

impl SearchedColumn<'_> {
    /// Prefetches what a series with these windows reads first, and returns what to prefetch after that.
    #[inline]
    pub(super) fn upcoming(&self, samples: &Samples<'_>) -> Upcoming {
        prefetch_ends(samples.timestamps);
        if let [piece] = &self.pieces[..] {
            prefetch_ends(&piece.ranks);
            if let Some(factors) = &piece.factors {
                return factors.upcoming(samples);
            }
        }
        Upcoming::of(samples).values_only()
    }

    /// The piece that has these `points` and windows, and where `timestamps` lie among its own.
    ///
    /// The column is borrowed, so timestamps that lie in its memory are its timestamps.
    #[inline]
    pub(super) fn find(
        &self,
        timestamps: &[i64],
        points: &Range<usize>,
        edges: Edges,
    ) -> Option<(&SearchedPiece<'_>, Range<usize>)> {
        let piece =
            self.pieces.get(self.pieces.partition_point(|piece| piece.points.start < points.start))?;
        let skipped = piece.timestamps.element_offset(timestamps.first()?)?;
        let part = skipped..skipped + timestamps.len();
        let fits =
            piece.points == *points && piece.edges.width == edges.width && part.end <= piece.timestamps.len();
        fits.then_some((piece, part))
    }
}

impl SearchedPiece<'_> {
    /// The ranks of the windows at `edges`, from point `first` on, for a series that has `part` of the
    /// timestamps.
    #[inline]
    pub(super) fn windows_of<'a>(
        &'a self,
        part: Range<usize>,
        first: usize,
        edges: Edges,
        search: &'a mut Search,
        backend: Backend,
    ) -> (&'a [u32], Known<'a>) {
        if part.len() == self.timestamps.len() {
            return (&self.ranks, self.factors.as_ref().map_or(Known::Nothing, Known::Column));
        }
        let skipped = (first - self.first).min(self.edges.points);
        let starts = &self.ranks[..self.edges.points][skipped..];
        let ends = &self.ranks[self.edges.shift()..][..self.edges.points][skipped..];
        let known = self.factors.as_ref().map_or(Known::Nothing, |column| {
            let first_whole = starts.partition_point(|&start| (start as usize) < part.start);
            let after_whole = ends.partition_point(|&end| end as usize <= part.end);
            Known::Part { column, skipped, whole: (first_whole, after_whole) }
        });
        (search.narrow(edges, [starts, ends], part, backend), known)
    }
}
