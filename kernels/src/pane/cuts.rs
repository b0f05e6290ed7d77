//! Cutting a series into panes, at window starts and ends and nowhere else.
//!
//! A *cut* is the rank of such a start or end: the number of samples at or before it. A pane is the samples
//! between two neighbouring cuts. Every window is the same number of panes, and so is every step.
//!
//! If the step divides the window, each step is one pane. With a step of 10 and a window of 20, a window is
//! two panes:
//!
//! ```text
//! cut at time   10    20    30    40    50
//! pane           |  0  |  1  |  2  |  3  |
//! (10, 30]       |-----------|
//! (20, 40]             |-----------|
//! (30, 50]                   |-----------|
//! ```
//!
//! Otherwise a window ends inside each step, and cuts it in two. With a window of 15, a step is two panes and
//! a window three. Panes 0 and 6 are empty, and only keep the pattern regular:
//!
//! ```text
//! cut at time   15    15    25    30    35    40    50    50
//! pane           |  0  |  1  |  2  |  3  |  4  |  5  |  6  |
//! (15, 30]       |-----------------|
//! (25, 40]                   |-----------------|
//! (35, 50]                               |-----------------|
//! ```

use std::ops::Range;

use crate::asof::Windows;
use crate::buffer::room;

/// Pane `p` holds the samples from `cuts[p]` up to `cuts[p + 1]`. Window `i` is the `panes_per_window` panes
/// from pane `i · panes_per_step` on.
pub(super) struct Cuts<'a> {
    cuts: &'a [u32],
    pub(super) panes_per_step: usize,
    pub(super) panes_per_window: usize,
}

impl<'a> Cuts<'a> {
    /// Cuts at the edges of `windows`. The cuts go to `buffer`, unless the searched ranks are in order
    /// already.
    #[inline(always)]
    pub(super) fn new(windows: &Windows<'a>, buffer: &'a mut Vec<u32>) -> Self {
        let points = windows.len();
        let steps = windows.edges.capped_steps_per_window();
        // If the step divides the window, starts and ends lie on one ladder of times. If the window is longer
        // than the grid, all starts precede all ends. Either way the searched ranks ascend, and are the cuts.
        let ranks_ascend = windows.edges.ends_offset() == steps;
        if ranks_ascend {
            return Self {
                cuts: &windows.ranks[..points + steps],
                panes_per_step: 1,
                panes_per_window: steps,
            };
        }
        // Each step has a pair of cuts: a window's start, and then the end of that window or an earlier one.
        // The opening steps have no end and the closing ones no start, so their one cut is repeated, which
        // makes an empty pane.
        let starts = &windows.starts()[..points];
        let ends = &windows.ends()[..points];
        let cuts = room(buffer, 2 * (points + steps));
        let (opening, rest) = cuts.as_chunks_mut::<2>().0.split_at_mut(steps);
        let (middle, closing) = rest.split_at_mut(points - steps);
        for (pair, &start) in opening.iter_mut().zip(starts) {
            *pair = [start, start];
        }
        for ((pair, &start), &end) in middle.iter_mut().zip(&starts[steps..]).zip(ends) {
            *pair = [start, end];
        }
        for (pair, &end) in closing.iter_mut().zip(&ends[points - steps..]) {
            *pair = [end, end];
        }
        Self { cuts, panes_per_step: 2, panes_per_window: 2 * steps + 1 }
    }

    /// The number of panes.
    #[inline(always)]
    pub(super) fn panes(&self) -> usize {
        self.cuts.len() - 1
    }

    /// The positions of a pane's samples.
    pub(super) fn samples(&self, pane: usize) -> Range<usize> {
        self.cuts[pane] as usize..self.cuts[pane + 1] as usize
    }

    /// A copy of the cuts in `buffer`, with empty panes added at the end to make this many `panes`.
    #[inline(always)]
    pub(super) fn padded<'b>(&self, panes: usize, buffer: &'b mut Vec<u32>) -> &'b [u32] {
        buffer.clear();
        buffer.extend_from_slice(self.cuts);
        buffer.resize(panes + 1, self.cuts[self.panes()]);
        buffer
    }
}

/// The panes of each of the first `points` windows of some [`Cuts`].
#[inline(always)]
pub(super) fn window_ranges(
    panes_per_step: usize,
    panes_per_window: usize,
    points: usize,
) -> impl Iterator<Item = Range<usize>> {
    (0..points).map(move |point| panes_per_step * point..panes_per_step * point + panes_per_window)
}
