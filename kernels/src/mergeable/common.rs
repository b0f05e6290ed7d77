//! The mergeable functions that the dialects share.

use super::walk;
use crate::asof::Windows;
use crate::edge::{Positions, WindowVector};
use crate::error::Result;
use crate::evaluation::{Evaluation, merged, merged_with};
use crate::function::Dialect;
use crate::pane;
use crate::pane::states::{Extreme, Side, TimedExtreme, Variance};
use crate::simd::{Lanes, Ticks};

/// Whether a NaN that comes first in a window is its extreme, as in MetricsQL.
pub(super) fn leading_nan_wins<V: Lanes>(evaluation: &Evaluation<'_, V>) -> bool {
    evaluation.query.dialect == Dialect::MetricsQl && evaluation.windows.samples.facts.has_nans()
}

/// The mask of the windows that start with a NaN, if `nan_wins`.
#[inline(always)]
pub(super) fn leading_nan<V: Lanes>(windows: &WindowVector<'_, V>, nan_wins: bool) -> V {
    if nan_wins { windows.value(windows.first()).is_nan() } else { V::mask(false) }
}

pub(crate) fn extreme<V: Lanes, S: Side>(evaluation: &mut Evaluation<'_, V>, side: S) -> Result<()> {
    if pane::suits_extremes(evaluation.windows) {
        pane::extremes::<S>(evaluation.windows, &mut evaluation.buffers.panes, &mut evaluation.out);
        return Ok(());
    }
    let nan_wins = leading_nan_wins(evaluation);
    merged!(evaluation, Extreme(side), |windows, [extreme]| {
        let valid = windows.holds_at_least(1) & !leading_nan(windows, nan_wins);
        (extreme, valid)
    })
}

pub(crate) fn time_of_extreme<V: Lanes>(evaluation: &mut Evaluation<'_, V>, side: impl Side) -> Result<()> {
    let nan_wins = leading_nan_wins(evaluation);
    // The state keeps the sample's position in place of its time, since a position fits a float exactly.
    let position_as_time = |position: usize, _: i64| f64::from(position as i32);
    merged_with!(evaluation, TimedExtreme(side), position_as_time, |windows, [_, position]| {
        let position = leading_nan(windows, nan_wins).select(V::from_counts(windows.starts), position);
        let indices = Ticks::round(position).to_array().map(|index| index as u32);
        (windows.timestamp(Positions::scattered(indices)), windows.holds_at_least(1))
    })
}

/// The variance, or the standard deviation if `takes_root`. In MetricsQL either is 0 for a single value, even
/// an infinite one.
pub(crate) fn variance<V: Lanes>(evaluation: &mut Evaluation<'_, V>, takes_root: bool) -> Result<()> {
    let is_promql = evaluation.query.dialect == Dialect::PromQl;
    merged!(evaluation, Variance, |windows, state| {
        let variance = Variance::variance(state) & (V::mask(is_promql) | windows.holds_at_least(2));
        (if takes_root { variance.sqrt() } else { variance }, windows.holds_at_least(1))
    })?;
    evaluation.walk_huge(|window| {
        let variance =
            if is_promql || window.values.len() > 1 { walk::variance(window.values, is_promql) } else { 0.0 };
        if takes_root { variance.sqrt() } else { variance }
    })
}

/// Times as floats for the timed states: from the first window's end, in about seconds.
///
/// The scale is a power of two, so differences of times stay exact.
#[derive(Clone, Copy)]
pub(crate) struct Timeline {
    origin: i64,
    per_tick: f64,
    /// Timeline units in a second.
    pub(crate) per_second: f64,
}

impl Timeline {
    pub(super) fn new(windows: &Windows<'_>) -> Self {
        Self::at(windows.edges.end(0), windows.samples.unit)
    }

    pub(crate) fn at(origin: i64, unit: crate::TimeUnit) -> Self {
        let per_tick = 1.0 / (unit.per_second() as u64).next_power_of_two() as f64;
        Self { origin, per_tick, per_second: unit.per_second() * per_tick }
    }

    #[inline(always)]
    pub(crate) fn time(self, timestamp: i64) -> f64 {
        self.duration(timestamp.wrapping_sub(self.origin) as f64)
    }

    #[inline(always)]
    pub(crate) fn duration(self, ticks: f64) -> f64 {
        ticks * self.per_tick
    }

    #[inline(always)]
    pub(super) fn times<V: Lanes>(self, timestamps: Ticks<V>) -> V {
        V::new(timestamps.to_array().map(|timestamp| self.time(timestamp)))
    }
}
