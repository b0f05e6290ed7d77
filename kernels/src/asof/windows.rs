//! The searched windows of one series: what every formula works from.

use std::ops::Range;

use super::WindowEdges;
use crate::error::Result;
use crate::interrupt::Meter;
use crate::points::PointsMut;
use crate::prefetch::PrefetchQueue;
use crate::samples::Samples;
use crate::simd::{Backend, LANES};

/// The windows of one series over consecutive points of the grid.
#[derive(Clone, Copy)]
pub(crate) struct Windows<'a> {
    pub(crate) samples: Samples<'a>,
    pub(crate) edges: WindowEdges,
    /// The ranks of the windows' starts and ends, as [`Search`](super::Search) lays them out.
    pub(crate) ranks: &'a [u32],
    /// Where the first window's result goes in the output.
    pub(crate) out_offset: usize,
    /// Counts work, so that a long evaluation can be interrupted.
    pub(crate) meter: &'a Meter<'a>,
    /// The memory to prefetch while these windows are computed.
    pub(crate) prefetch: &'a PrefetchQueue,
    pub(crate) backend: Backend,
}

impl<'a> Windows<'a> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.edges.points
    }

    /// The number of windows, rounded up to whole vectors.
    #[inline(always)]
    pub(crate) fn padded_len(&self) -> usize {
        self.len().next_multiple_of(LANES)
    }

    /// The position of each window's first sample. Lanes past the last window, up to a whole vector, hold
    /// junk.
    #[inline(always)]
    pub(crate) fn starts(&self) -> &'a [u32] {
        &self.ranks[..self.padded_len()]
    }

    /// The position after each window's last sample. Lanes past the last window, up to a whole vector, hold
    /// junk.
    #[inline(always)]
    pub(crate) fn ends(&self) -> &'a [u32] {
        &self.ranks[self.edges.ends_offset()..][..self.padded_len()]
    }

    /// The ranks of the window starts from window `point` on. The widest vector can be read there, though
    /// lanes past the last window hold junk.
    #[inline(always)]
    pub(crate) fn starts_from(&self, point: usize) -> &'a [u32] {
        &self.ranks[point..]
    }

    /// The ranks of the window ends from window `point` on. Past the last window, its end is repeated.
    #[inline(always)]
    pub(crate) fn ends_from(&self, point: usize) -> &'a [u32] {
        &self.ranks[self.edges.ends_offset() + point..]
    }

    #[inline(always)]
    pub(crate) fn get(&self, point: usize) -> Window<'a> {
        let range = self.ranks[point] as usize..self.ranks[self.edges.ends_offset() + point] as usize;
        Window { values: &self.samples.values[range.clone()], range, point }
    }

    /// Evaluates a formula that takes constant time, one window at a time.
    #[inline(always)]
    pub(crate) fn write_each(&self, out: &mut PointsMut<'_>, formula: impl Fn(&Window<'a>) -> Option<f64>) {
        for point in 0..self.len() {
            out.set(self.out_offset + point, formula(&self.get(point)));
        }
    }

    /// Evaluates a formula that reads each window whole.
    #[inline(always)]
    pub(crate) fn walk(
        &self,
        out: &mut PointsMut<'_>,
        formula: impl FnMut(&Window<'a>) -> Option<f64>,
    ) -> Result<()> {
        self.walk_where(out, |_, _| true, formula)
    }

    /// Overwrites some results with a `formula` that reads each window whole. `chosen` picks them, given the
    /// window and its result so far.
    #[inline(always)]
    pub(crate) fn walk_where(
        &self,
        out: &mut PointsMut<'_>,
        mut chosen: impl FnMut(&Window<'a>, Option<f64>) -> bool,
        mut formula: impl FnMut(&Window<'a>) -> Option<f64>,
    ) -> Result<()> {
        for point in 0..self.len() {
            let window = self.get(point);
            if chosen(&window, out.as_points().get(self.out_offset + point)) {
                self.meter.charge(window.values.len() + 1)?;
                out.set(self.out_offset + point, formula(&window));
            }
        }
        Ok(())
    }
}

/// One window: its number among its [`Windows`], and the positions and values of its samples.
pub(crate) struct Window<'a> {
    pub(crate) point: usize,
    pub(crate) range: Range<usize>,
    pub(crate) values: &'a [f64],
}
