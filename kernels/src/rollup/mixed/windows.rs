//! The windows of a mixed series, a piece of the grid at a time.

use std::ops::Range;

use crate::asof::Search;
use crate::error::Result;
use crate::pane::Span;
use crate::prefetch::PrefetchQueue;
use crate::rollup::Rollup;
use crate::samples::Samples;
use crate::simd::dispatch;

/// A piece has this many points, so that the sums of its panes stay in the cache. But it is at least
/// `PIECE_WINDOWS` windows long, since each piece adds up one window again.
const PIECE_POINTS: usize = 512;
const PIECE_WINDOWS: usize = 4;

pub(super) struct Window {
    pub(super) point: usize,
    pub(super) times: Span,
    /// The positions of its samples.
    pub(super) samples: Range<usize>,
}

/// Shows `visit` the windows of those `points` that meet the lifetime of `samples`, in order.
pub(super) fn each_piece(
    rollup: &Rollup,
    samples: Samples<'_>,
    points: Range<usize>,
    search: &mut Search,
    mut visit: impl FnMut(&[Window]) -> Result<()>,
) -> Result<()> {
    let Some((&oldest, &newest)) = samples.timestamps.first().zip(samples.timestamps.last()) else {
        return Ok(());
    };
    let all_edges = rollup.frame.edges;
    // With `@`, every point has the one window.
    let is_pinned = rollup.settings.at.is_some();
    let live = if is_pinned { points.clone() } else { all_edges.points_overlapping(oldest, newest) };
    let live = live.start.max(points.start)..live.end.min(points.end);
    let piece_len = PIECE_POINTS.max(PIECE_WINDOWS * all_edges.steps_per_window());
    let backend = rollup.settings.backend;
    let mut windows = Vec::new();
    for first in live.clone().step_by(piece_len) {
        let piece = first..live.end.min(first + piece_len);
        let edges = if is_pinned { all_edges } else { all_edges.slice(piece.clone()) };
        let ranks = dispatch!(backend, V => search.rank_windows::<V>(samples.timestamps, edges, None, &PrefetchQueue::default(), backend));
        windows.clear();
        windows.extend(piece.map(|point| {
            let nth = if is_pinned { 0 } else { point - first };
            Window {
                point,
                times: Span::new(edges.start(nth), edges.end(nth), samples.unit),
                samples: ranks[nth] as usize..ranks[edges.ends_offset() + nth] as usize,
            }
        }));
        visit(&windows)?;
    }
    Ok(())
}
