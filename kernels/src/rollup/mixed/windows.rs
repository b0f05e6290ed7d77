//! The windows of a mixed series, a tile of the grid at a time.

use std::ops::Range;

use crate::asof::Search;
use crate::error::Result;
use crate::pane::Span;
use crate::prefetch::PrefetchQueue;
use crate::rollup::Rollup;
use crate::samples::Samples;
use crate::simd::dispatch;

/// A tile has this many points, so that the sums of its panes stay in the cache. But it is at least
/// `TILE_WINDOWS` windows long, since each tile adds up one window again.
const TILE_POINTS: usize = 512;
const TILE_WINDOWS: usize = 4;

/// The window of one point of the grid.
pub(super) struct MixedWindow {
    pub(super) point: usize,
    pub(super) times: Span,
    /// The positions of its samples.
    pub(super) samples: Range<usize>,
}

/// Calls `visit` with the windows of each tile of `points`, in order. Windows that lie wholly before or after
/// `samples` are left out.
pub(super) fn each_tile(
    rollup: &Rollup,
    samples: Samples<'_>,
    points: Range<usize>,
    search: &mut Search,
    mut visit: impl FnMut(&[MixedWindow]) -> Result<()>,
) -> Result<()> {
    let Some((&oldest, &newest)) = samples.timestamps.first().zip(samples.timestamps.last()) else {
        return Ok(());
    };
    let all_edges = rollup.frame.edges;
    // With `@`, every point has the one window.
    let is_pinned = rollup.settings.at.is_some();
    let live = if is_pinned { points.clone() } else { all_edges.points_overlapping(oldest, newest) };
    let live = live.start.max(points.start)..live.end.min(points.end);
    let tile_len = TILE_POINTS.max(TILE_WINDOWS * all_edges.capped_steps_per_window());
    let backend = rollup.settings.backend;
    let mut windows = Vec::new();
    for first in live.clone().step_by(tile_len) {
        let tile = first..live.end.min(first + tile_len);
        let edges = if is_pinned { all_edges } else { all_edges.slice(tile.clone()) };
        let ranks = dispatch!(backend, V => {
            search.rank_windows::<V>(samples.timestamps, edges, None, &PrefetchQueue::default(), backend)
        });
        windows.clear();
        windows.extend(tile.map(|point| {
            let nth = if is_pinned { 0 } else { point - first };
            MixedWindow {
                point,
                times: Span::new(edges.start(nth), edges.end(nth), samples.unit),
                samples: ranks[nth] as usize..ranks[edges.ends_offset() + nth] as usize,
            }
        }));
        visit(&windows)?;
    }
    Ok(())
}
