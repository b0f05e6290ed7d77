//! The times at which equally spaced windows start and end.

use std::ops::Range;

/// The windows `(end − width, end]`, for `points` ends that are `step` apart. Window `i` belongs to point `i`
/// of a grid.
///
/// Whoever builds it has checked that no edge overflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WindowEdges {
    first_end: i64,
    pub(crate) step: i64,
    pub(crate) width: i64,
    pub(crate) points: usize,
    /// `width / step`, kept because a division would show in the cost of a short series.
    whole_steps: usize,
    step_divides_width: bool,
}

impl WindowEdges {
    pub(crate) fn new(first_end: i64, step: i64, width: i64, points: usize) -> Self {
        let whole_steps = usize::try_from(width / step).unwrap_or(usize::MAX);
        let step_divides_width = width > 0 && width % step == 0;
        Self { first_end, step, width, points, whole_steps, step_divides_width }
    }

    #[inline(always)]
    pub(crate) fn end(&self, point: usize) -> i64 {
        self.first_end.wrapping_add((point as i64).wrapping_mul(self.step))
    }

    #[inline(always)]
    pub(crate) fn start(&self, point: usize) -> i64 {
        self.end(point).wrapping_sub(self.width)
    }

    #[inline(always)]
    pub(crate) fn last_end(&self) -> i64 {
        self.end(self.points - 1)
    }

    /// The whole steps in a window, but no more than there are points.
    #[inline(always)]
    pub(crate) fn capped_steps_per_window(&self) -> usize {
        self.whole_steps.min(self.points)
    }

    /// The index of the first window's end in the ranks that [`Search`](super::Search) gives.
    ///
    /// If the step divides the width, the first window ends where the window `width / step` points later
    /// starts, so the two share a rank. Otherwise, or if the grid has no such window, the ends follow all the
    /// starts.
    #[inline(always)]
    pub(crate) fn ends_offset(&self) -> usize {
        if self.step_divides_width { self.capped_steps_per_window() } else { self.points }
    }

    /// Whether any sample can be in two windows.
    #[inline(always)]
    pub(crate) fn overlap(&self) -> bool {
        self.width > self.step && self.points > 1
    }

    /// The windows at `points`, numbered from 0 again.
    #[inline(always)]
    pub(crate) fn slice(&self, points: Range<usize>) -> Self {
        Self { first_end: self.end(points.start), points: points.len(), ..*self }
    }

    /// Windows with the same ends as these, and another `width`.
    pub(crate) fn widened(&self, width: i64) -> Self {
        Self::new(self.first_end, self.step, width, self.points)
    }

    /// The points whose windows overlap the time from `first` to `last`, both included.
    #[inline(always)]
    pub(crate) fn points_overlapping(&self, first: i64, last: i64) -> Range<usize> {
        let edges_before = |first_edge: i64, last_edge: i64, time: i64| {
            if time <= first_edge {
                0
            } else if time > last_edge {
                self.points
            } else {
                time.abs_diff(first_edge).div_ceil(self.step.unsigned_abs()) as usize
            }
        };
        let last_point = self.points - 1;
        let ending_before_first = edges_before(self.end(0), self.end(last_point), first);
        let starting_before_last = edges_before(self.start(0), self.start(last_point), last);
        ending_before_first..starting_before_last
    }
}
