//! PromQL's `anchored` and `smoothed` selectors, which use the samples around a window.
//!
//! The samples given here are free of markers and reach one lookback beyond the windows.

use std::ops::Range;

use super::DropBuffers;
use crate::asof::{Window, Windows};
use crate::error::Result;
use crate::pane::PaneBuffers;
use crate::points::PointsMut;
use crate::simd::Lanes;

/// Finds the values at a window's two boundaries.
#[derive(Clone, Copy)]
pub(crate) struct Boundaries<'a> {
    pub(crate) windows: &'a Windows<'a>,
    pub(crate) lookback: i64,
    pub(crate) smoothed: bool,
}

impl Boundaries<'_> {
    /// Writes each window's value at its right boundary less that at its left, divided by `divisor`. For a
    /// counter, the drops between the two are added first.
    pub(crate) fn change<V: Lanes>(
        self,
        is_counter: bool,
        divisor: f64,
        drops: &mut DropBuffers,
        panes: &mut PaneBuffers,
        out: &mut PointsMut<'_>,
    ) -> Result<()> {
        let inner_drops = if is_counter { Some(drops.totals::<V>(self.windows, panes)?) } else { None };
        let dropped = |earlier: f64, later: f64| if is_counter && later < earlier { earlier } else { 0.0 };
        self.windows.write_each(out, |window| {
            let (left, right) = self.values(window, is_counter)?;
            let correction = match *window.values {
                [] => dropped(left, right),
                [first, ..] => {
                    let last = window.values[window.values.len() - 1];
                    dropped(left, first)
                        + inner_drops.map_or(0.0, |totals| totals[window.point])
                        + dropped(last, right)
                }
            };
            Some((right - left + correction) / divisor)
        });
        Ok(())
    }

    /// The instant selector `m smoothed`, whose window is the lookback.
    pub(crate) fn instant(self, out: &mut PointsMut<'_>) {
        self.windows.write_each(out, |window| (!window.values.is_empty()).then(|| self.right(window, false)));
    }

    /// The window, led by the anchor if there is one. `None` if the window is empty.
    pub(crate) fn anchored_range(self, window: &Window<'_>) -> Option<Range<usize>> {
        (!window.values.is_empty())
            .then(|| self.anchor(window).unwrap_or(window.range.start)..window.range.end)
    }

    /// The values at the window's left and right boundary, or `None` if it has no result.
    fn values(self, window: &Window<'_>, is_counter: bool) -> Option<(f64, f64)> {
        let values = self.windows.samples.values;
        if !self.smoothed {
            let range = self.anchored_range(window)?;
            return Some((values[range.start], values[range.end - 1]));
        }
        let anchor = self.anchor(window);
        if window.values.is_empty() && (anchor.is_none() || self.successor(window).is_none()) {
            return None;
        }
        let left = match anchor {
            Some(anchor) => self.line(anchor, self.windows.edges.start(window.point), is_counter),
            None => values[window.range.start],
        };
        Some((left, self.right(window, is_counter)))
    }

    /// The smoothed value at the window's end.
    fn right(self, window: &Window<'_>, is_counter: bool) -> f64 {
        let last = window.range.end - 1;
        match self.successor(window) {
            Some(_) => self.line(last, self.windows.edges.end(window.point), is_counter),
            None => self.windows.samples.values[last],
        }
    }

    /// The newest sample before the window, if it is within the lookback.
    fn anchor(self, window: &Window<'_>) -> Option<usize> {
        let anchor = window.range.start.checked_sub(1)?;
        let age = self.windows.edges.start(window.point) - self.windows.samples.timestamps[anchor];
        (age < self.lookback).then_some(anchor)
    }

    /// The oldest sample after the window, if it is within the lookback.
    fn successor(self, window: &Window<'_>) -> Option<usize> {
        let time = self.windows.samples.timestamps.get(window.range.end)?;
        (time - self.windows.edges.end(window.point) <= self.lookback).then_some(window.range.end)
    }

    /// The line from sample `from` to the next, read at `time`.
    fn line(self, from: usize, time: i64, is_counter: bool) -> f64 {
        let times = self.windows.samples.timestamps;
        let values = self.windows.samples.values;
        if times[from] == time {
            return values[from];
        }
        let earlier = values[from];
        let later = values[from + 1];
        let earlier = if is_counter && later < earlier { 0.0 } else { earlier };
        let milliseconds =
            |until: i64| (until - times[from]) as f64 / self.windows.samples.unit.per_millisecond() as f64;
        earlier + (later - earlier) * milliseconds(time) / milliseconds(times[from + 1])
    }
}
