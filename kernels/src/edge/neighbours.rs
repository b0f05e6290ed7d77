//! What a MetricsQL function sees: the window, and the samples before and after it.

use super::ResetTable;
use super::positions::Positions;
use super::window_vector::WindowVector;
use crate::asof::{Window, Windows};
use crate::simd::{LANES, Lanes, Ticks};

/// Which samples outside a window count.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NeighbourRules {
    /// The sample before a window counts as its *previous* sample only if it lies less than this many ticks
    /// before the window's start.
    pub(crate) gap_limit: i64,
    /// In the per-point mode, a point sees this far back from its time, and nothing after it.
    pub(crate) horizon: Option<i64>,
    /// Whether values have a reset correction added, which turns −0 into 0 even if it is zero.
    pub(crate) corrected: bool,
}

impl NeighbourRules {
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

/// Four windows with the samples next to them, as MetricsQL's rules show them.
///
/// The sample *before* a window is the last one that the query sees there, however old. It is also the
/// *previous* sample if it lies within the gap limit.
pub(crate) struct WindowContext<'a, V> {
    pub(crate) windows: &'a WindowVector<'a, V>,
    neighbours: NeighbourRules,
    /// In the per-point mode: the resets, and the first that each lane can see.
    resets: Option<(&'a ResetTable, [usize; LANES])>,
}

impl<'a, V: Lanes> WindowContext<'a, V> {
    #[inline(always)]
    pub(crate) fn new(
        windows: &'a WindowVector<'a, V>,
        neighbours: NeighbourRules,
        resets: Option<&'a ResetTable>,
    ) -> Self {
        let mut context = Self { windows, neighbours, resets: None };
        if let (Some(resets), Some(horizon)) = (resets, neighbours.horizon) {
            let horizons = (windows.end - Ticks::splat(horizon)).to_array();
            if resets.precedes(resets.first_visible(horizons[0]), windows.ends[LANES - 1]) {
                context.resets = Some((resets, horizons.map(|horizon| resets.first_visible(horizon))));
            }
        }
        context
    }

    /// The values at `position`, corrected for the resets that each point sees.
    #[inline(always)]
    pub(crate) fn value(&self, position: Positions) -> V {
        let mut values = self.windows.value(position);
        if let Some((resets, first_visible)) = self.resets {
            let raw = values.to_array();
            values =
                V::from_fn(|lane| resets.correct(raw[lane], position.indices[lane], first_visible[lane]));
        }
        if self.neighbours.corrected { values + V::zero() } else { values }
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> V {
        self.value(self.windows.first())
    }

    #[inline(always)]
    pub(crate) fn last(&self) -> V {
        self.value(self.windows.last())
    }

    /// The value of the sample just before each window. It is junk unless [`Self::has_before`] or
    /// [`Self::has_previous`] holds.
    #[inline(always)]
    pub(crate) fn before(&self) -> V {
        self.value(self.windows.first().previous())
    }

    #[inline(always)]
    pub(crate) fn time_before(&self) -> Ticks<V> {
        self.windows.time(self.windows.first().previous())
    }

    /// The mask of the windows for which [`NeighbourRules::before`] gives a value.
    #[inline(always)]
    pub(crate) fn has_before(&self) -> V {
        let before = self.windows.first().previous();
        let exists = self.windows.exists(before) & !self.windows.value(before).is_nan();
        match self.neighbours.horizon {
            Some(horizon) => exists & !Ticks::splat(horizon).lt(self.windows.end - self.time_before()),
            None => exists,
        }
    }

    /// The mask of the windows for which [`NeighbourRules::previous`] gives a value.
    #[inline(always)]
    pub(crate) fn has_previous(&self) -> V {
        let recent = (self.windows.start - self.time_before()).lt(Ticks::splat(self.neighbours.gap_limit));
        let goes_on = match self.neighbours.horizon {
            Some(_) => self.windows.holds_at_least(1),
            None => self.windows.exists(self.windows.first()),
        };
        self.has_before() & recent & goes_on
    }

    /// The value just after the window, and the mask of where there is one.
    #[inline(always)]
    pub(crate) fn after(&self) -> (V, V) {
        let after = self.windows.last().next();
        let value = self.windows.value(after);
        let sees_ahead = self.neighbours.horizon.is_none();
        (value, self.windows.exists(after) & !value.is_nan() & V::mask(sees_ahead))
    }

    /// `value` where the window has a sample; for an empty one, 0 if there is a previous sample.
    #[inline(always)]
    pub(crate) fn or_zero_after_previous(&self, value: V) -> (V, V) {
        let filled = self.windows.holds_at_least(1);
        if filled.all() { (value, filled) } else { (value & filled, filled | self.has_previous()) }
    }
}
