//! What a MetricsQL function sees: the window, and the samples before and after it.

use super::Resets;
use super::quad::{Position, Quad};
use crate::asof::{Window, Windows};
use crate::simd::{LANES, Lanes, Ticks};

/// Which samples outside a window count.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Neighbours {
    /// The sample before a window counts as its *previous* sample only if it lies less than this many ticks
    /// before the window's start.
    pub(crate) gap_limit: i64,
    /// In the per-point mode, a point sees this far back from its time, and nothing after it.
    pub(crate) horizon: Option<i64>,
    /// Whether values have a reset correction added, which turns −0 into 0 even if it is zero.
    pub(crate) corrected: bool,
}

impl Neighbours {
    /// The value of the last visible sample before the window, however old.
    #[inline]
    pub(crate) fn before(&self, windows: &Windows<'_>, window: &Window<'_>) -> Option<f64> {
        let before = window.range.start.checked_sub(1)?;
        let age = windows.edges.end(window.point) - windows.samples.timestamps[before];
        let value = windows.samples.values[before];
        (self.horizon.is_none_or(|horizon| age <= horizon) && !value.is_nan()).then_some(value)
    }

    /// The value of the previous sample: the one [`before`](Self::before) the window, if it is within the gap
    /// limit and the series goes on after it.
    #[inline]
    pub(crate) fn previous(&self, windows: &Windows<'_>, window: &Window<'_>) -> Option<f64> {
        let value = self.before(windows, window)?;
        let gap = windows.edges.start(window.point) - windows.samples.timestamps[window.range.start - 1];
        let visible_end = if self.horizon.is_some() { window.range.end } else { windows.samples.len() };
        (gap < self.gap_limit && window.range.start < visible_end).then_some(value)
    }
}

/// Four windows under MetricsQL's rules. The *chain* is the previous sample, then the window.
pub(crate) struct Chain<'a, V> {
    pub(crate) quad: &'a Quad<'a, V>,
    neighbours: Neighbours,
    /// In the per-point mode: the resets, and the first that each lane can see.
    resets: Option<(&'a Resets, [usize; LANES])>,
}

impl<'a, V: Lanes> Chain<'a, V> {
    #[inline(always)]
    pub(crate) fn new(quad: &'a Quad<'a, V>, neighbours: Neighbours, resets: Option<&'a Resets>) -> Self {
        let mut chain = Self { quad, neighbours, resets: None };
        if let (Some(resets), Some(horizon)) = (resets, neighbours.horizon) {
            let horizons = (quad.end - Ticks::splat(horizon)).to_array();
            if resets.precedes(resets.first_visible(horizons[0]), quad.ends[LANES - 1]) {
                chain.resets = Some((resets, horizons.map(|horizon| resets.first_visible(horizon))));
            }
        }
        chain
    }

    #[inline(always)]
    pub(crate) fn value(&self, position: Position) -> V {
        let mut values = self.quad.value(position);
        if let Some((resets, first_visible)) = self.resets {
            let raw = values.to_array();
            values =
                V::from_fn(|lane| resets.correct(raw[lane], position.indices[lane], first_visible[lane]));
        }
        if self.neighbours.corrected { values + V::zero() } else { values }
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> V {
        self.value(self.quad.first())
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> V {
        self.value(self.quad.last())
    }

    /// The value of the sample just before each window. It is junk unless [`Self::has_before`] or
    /// [`Self::has_previous`] holds.
    #[inline(always)]
    pub(crate) fn before(&self) -> V {
        self.value(self.quad.first().previous())
    }

    #[inline(always)]
    pub(crate) fn time_before(&self) -> Ticks<V> {
        self.quad.time(self.quad.first().previous())
    }

    #[inline(always)]
    pub(crate) fn has_before(&self) -> V {
        let before = self.quad.first().previous();
        let exists = self.quad.exists(before) & !self.quad.value(before).is_nan();
        match self.neighbours.horizon {
            Some(horizon) => exists & !Ticks::splat(horizon).lt(self.quad.end - self.time_before()),
            None => exists,
        }
    }

    #[inline(always)]
    pub(crate) fn has_previous(&self) -> V {
        let recent = (self.quad.start - self.time_before()).lt(Ticks::splat(self.neighbours.gap_limit));
        let goes_on = match self.neighbours.horizon {
            Some(_) => self.quad.holds(1),
            None => self.quad.exists(self.quad.first()),
        };
        self.has_before() & recent & goes_on
    }

    /// The value just after the window, and the mask of where there is one.
    #[inline(always)]
    pub(crate) fn after(&self) -> (V, V) {
        let after = self.quad.last().next();
        let value = self.quad.value(after);
        (value, self.quad.exists(after) & !value.is_nan() & V::mask(self.neighbours.horizon.is_none()))
    }

    /// `value` where the window has a sample; for an empty one, 0 if there is a previous sample.
    #[inline(always)]
    pub(crate) fn or_zero_after_previous(&self, value: V) -> (V, V) {
        let filled = self.quad.holds(1);
        if filled.all() { (value, filled) } else { (value & filled, filled | self.has_previous()) }
    }
}
