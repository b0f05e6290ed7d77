//! Cutting a series into panes, at window starts and ends and nowhere else.

use std::ops::Range;

use crate::asof::Windows;
use crate::buffer::room;

/// Pane `p` holds the samples from `cuts[p]` up to `cuts[p + 1]`. Window `i` is the `span` panes
/// from pane `stride·i` on.
pub(super) struct Cuts<'a> {
    cuts: &'a [u32],
    pub(super) stride: usize,
    pub(super) span: usize,
}

impl<'a> Cuts<'a> {
    #[inline(always)]
    pub(super) fn new(windows: &Windows<'a>, buffer: &'a mut Vec<u32>) -> Self {
        let (points, steps) = (windows.len(), windows.edges.steps_per_window());
        if windows.edges.shift() == steps {
            // Every end is a start too, or all starts precede all ends: the ranks are in order.
            return Self { cuts: &windows.ranks[..points + steps], stride: 1, span: steps };
        }
        // An end falls inside each step. The first steps have no end and the last no start, and
        // there an empty pane keeps the pattern.
        let (starts, ends) = (&windows.starts()[..points], &windows.ends()[..points]);
        let cuts = room(buffer, 2 * (points + steps));
        let (opening, rest) = cuts.as_chunks_mut::<2>().0.split_at_mut(steps);
        let (middle, closing) = rest.split_at_mut(points - steps);
        opening.iter_mut().zip(starts).for_each(|(pair, &start)| *pair = [start, start]);
        middle
            .iter_mut()
            .zip(&starts[steps..])
            .zip(ends)
            .for_each(|((pair, &start), &end)| *pair = [start, end]);
        closing.iter_mut().zip(&ends[points - steps..]).for_each(|(pair, &end)| *pair = [end, end]);
        Self { cuts, stride: 2, span: 2 * steps + 1 }
    }

    #[inline(always)]
    pub(super) fn panes(&self) -> usize {
        self.cuts.len() - 1
    }

    /// The positions of a pane's samples.
    pub(super) fn samples(&self, pane: usize) -> Range<usize> {
        self.cuts[pane] as usize..self.cuts[pane + 1] as usize
    }

    /// The cuts, with empty panes added to make this many.
    #[inline(always)]
    pub(super) fn padded<'b>(&self, panes: usize, buffer: &'b mut Vec<u32>) -> &'b [u32] {
        buffer.clear();
        buffer.extend_from_slice(self.cuts);
        buffer.resize(panes + 1, self.cuts[self.panes()]);
        buffer
    }
}

/// The panes of each of the first `points` windows, given the `stride` and `span` of some [`Cuts`].
#[inline(always)]
pub(super) fn window_ranges(stride: usize, span: usize, points: usize) -> impl Iterator<Item = Range<usize>> {
    (0..points).map(move |point| stride * point..stride * point + span)
}
