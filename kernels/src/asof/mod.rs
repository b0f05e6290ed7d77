//! The ASOF search: from a grid and a window to the first and last sample of every window.
//!
//! As in an ASOF join, it finds the newest sample *as of* each time in a list. The *rank* of a
//! time is the number of samples at or before it, and a window's *edges* are its start and end. The window
//! `(T − w, T]` holds the samples from the rank of `T − w` up to the rank of `T`, so ranking all edges finds
//! all windows. With a step of 10 and a window of 20:
//!
//! ```text
//! position     0   1   2   3   4   5
//! timestamp    3  12  21  33  42  50
//!
//! edge        10  20  30  40  50
//! rank         1   2   3   4   6
//!
//! window (10, 30]   positions 1..3   the samples at 12 and 21
//! window (20, 40]   positions 2..4   the samples at 21 and 33
//! window (30, 50]   positions 3..6   the samples at 33, 42 and 50
//! ```
//!
//! Here 30 both ends the first window and starts the third, so it is ranked once.
//!
//! A binary search for each edge would spend its time on mispredicted branches. Since the edges are evenly
//! spaced, there are two cheaper ways, which give the same ranks:
//!
//! - `predict` guesses each rank from the scrape interval, and checks the guess.
//! - `scatter` computes for each sample which edge it precedes. It serves short and irregular series.
//!
//! [`WindowEdges`] describes the windows, [`Search`] ranks them, and formulas read the result as [`Windows`].
//! The arguments `prefetch` and `prefetcher` only load the next series into the cache, and affect no result.
//!
//! A *tick* is one unit of the timestamps. [`simd`](crate::simd) explains the vector widths and the macros.

mod edges;
mod predict;
mod progression;
mod scatter;
mod windows;

pub(crate) use edges::WindowEdges;
pub(crate) use progression::evenly_rising_steps;
pub(crate) use scatter::MAX_EXACT_DISTANCE;
pub(crate) use windows::{Window, Windows};

use std::ops::Range;

use crate::buffer::room;
use crate::prefetch::{Phase, PrefetchQueue};
use crate::rank::rank;
use crate::simd::{Backend, LANES, Lanes, WIDEST, dispatch, vectorized};

/// Up to this many samples, measuring the scrape interval costs more than it saves.
const SHORT_SERIES: usize = 64;

/// The ranks of all window starts and ends, kept for the next function with the same windows.
///
/// The rank of the start of window `i` is `ranks[i]`, and the rank of its end is `ranks[offset + i]`, where
/// `offset` is [`WindowEdges::ends_offset`]. If the step divides the window, an end is a later window's
/// start, so the starts and the ends overlap and are searched once. Otherwise the ends follow the starts:
///
/// ```text
/// step 10, window 20   edges  10  20  30  40  50          offset 2
///                      starts ├───────┤
///                      ends           ├───────┤
///
/// step 10, window 15   edges  15  25  35  30  40  50      offset 3
///                      starts ├───────┤
///                      ends               ├───────┤
/// ```
#[derive(Debug, Default)]
pub(crate) struct Search {
    ranks: Vec<u32>,
    /// The search that gave `ranks`, if they may be used again.
    cached: Option<SearchKey>,
    last_series_id: u64,
}

/// Identifies one series, so that several functions of it can share a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SeriesId(u64);

/// What identifies a search: if all of this is equal, so are the ranks.
#[derive(Clone, Copy, Debug, PartialEq)]
struct SearchKey {
    series_id: SeriesId,
    edges: WindowEdges,
    /// With `len`, the part of the series that was searched.
    first_timestamp: Option<i64>,
    len: usize,
}

impl Search {
    /// An id for one series. All searches that are given it must be of slices of the same timestamps.
    #[inline]
    pub(crate) fn new_series_id(&mut self) -> SeriesId {
        self.last_series_id += 1;
        SeriesId(self.last_series_id)
    }

    /// The ranks of `edges` among `timestamps`. It does not search again if the last search had the same
    /// `series_id`, edges and samples. Without an id it always searches.
    #[inline]
    pub(crate) fn rank_windows<V: Lanes>(
        &mut self,
        timestamps: &[i64],
        edges: WindowEdges,
        series_id: Option<SeriesId>,
        prefetch: &PrefetchQueue,
        backend: Backend,
    ) -> &[u32] {
        let first_timestamp = timestamps.first().copied();
        let key =
            series_id.map(|series_id| SearchKey { series_id, edges, first_timestamp, len: timestamps.len() });
        let is_cached = key.is_some() && self.cached == key;
        self.cached = key;
        with_padding(&mut self.ranks, edges, |ranks| {
            if !is_cached {
                rank_edges(edges, ranks, |first, ranks| {
                    rank_times::<V>(timestamps, first, edges.step, ranks, prefetch, backend);
                });
            }
        })
    }

    /// Ranks `edges` by scattering alone, for timestamps without a regular scrape interval. The timestamps
    /// and the edges must all lie within [`MAX_EXACT_DISTANCE`] of each other.
    pub(crate) fn scatter(&mut self, timestamps: &[i64], edges: WindowEdges, backend: Backend) -> &[u32] {
        self.cached = None;
        with_padding(&mut self.ranks, edges, |ranks| {
            rank_edges(edges, ranks, |first, ranks| {
                scatter::rank_by_scattering(timestamps, 0, first, edges.step, ranks, backend)
            });
        })
    }

    /// The ranks for a series whose timestamps are the positions `part` of a longer column, which the series
    /// of one scrape target share. They are derived from the `starts` and `ends` of the same windows in the
    /// whole column, without a search. Windows beyond the end of those lists lie after all samples.
    pub(crate) fn narrow(
        &mut self,
        edges: WindowEdges,
        [starts, ends]: [&[u32]; 2],
        part: Range<usize>,
        backend: Backend,
    ) -> &[u32] {
        self.cached = None;
        let skipped = part.start as u32;
        let len = part.len() as u32;
        with_padding(&mut self.ranks, edges, |ranks| {
            dispatch!(backend, V => vectorized!(V, {
                for (offset, column_ranks) in [(0, starts), (edges.ends_offset(), ends)] {
                    let ranks = &mut ranks[offset..offset + edges.points];
                    for (rank, column_rank) in ranks.iter_mut().zip(column_ranks) {
                        *rank = column_rank.saturating_sub(skipped).min(len);
                    }
                    ranks[column_ranks.len().min(edges.points)..].fill(len);
                }
            }));
        })
    }

    /// Takes the ranks of each window's start and end from `bounds`, for a host that has found them itself.
    pub(crate) fn adopt(&mut self, edges: WindowEdges, bounds: impl Fn(usize) -> (u32, u32)) -> &[u32] {
        self.cached = None;
        with_padding(&mut self.ranks, edges, |ranks| {
            for point in 0..edges.points {
                (ranks[point], ranks[edges.ends_offset() + point]) = bounds(point);
            }
        })
    }
}

/// Lets `fill` write the ranks, then repeats the last so that a vector can be read from anywhere.
#[inline(always)]
fn with_padding(buffer: &mut Vec<u32>, edges: WindowEdges, fill: impl FnOnce(&mut [u32])) -> &[u32] {
    let len = edges.ends_offset() + edges.points;
    let ranks = room(buffer, len + WIDEST);
    fill(&mut ranks[..len]);
    let last = ranks[len - 1];
    ranks[len..].copy_from_slice(&[last; WIDEST]);
    ranks
}

/// Writes the ranks of all starts and ends, in the layout of [`Search`]. `rank_from(first, ranks)` must fill
/// `ranks` for the times `first + i·step`.
#[inline(always)]
fn rank_edges(edges: WindowEdges, ranks: &mut [u32], mut rank_from: impl FnMut(i64, &mut [u32])) {
    let starts_overlap_ends = edges.ends_offset() < edges.points;
    if starts_overlap_ends {
        rank_from(edges.start(0), ranks);
    } else {
        let (starts, ends) = ranks.split_at_mut(edges.points);
        rank_from(edges.start(0), starts);
        rank_from(edges.end(0), ends);
    }
}

/// Writes the rank of each time `first + i·step`, by whichever way suits the series.
#[inline]
fn rank_times<V: Lanes>(
    timestamps: &[i64],
    first: i64,
    step: i64,
    ranks: &mut [u32],
    prefetch: &PrefetchQueue,
    backend: Backend,
) {
    if let [only] = ranks {
        *only = rank(timestamps, first) as u32;
    } else if timestamps.len() <= SHORT_SERIES && scatter::is_exact(timestamps, first, step, ranks.len()) {
        scatter::rank_by_scattering(timestamps, 0, first, step, ranks, backend);
    } else {
        let prefetcher = prefetch.take(Phase::Search, ranks.len() / LANES);
        vectorized!(V, predict::rank_by_prediction::<V>(timestamps, first, step, ranks, prefetcher, backend));
    }
}
