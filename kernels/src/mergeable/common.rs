//! The mergeable functions that the dialects share.

use super::walk;
use crate::asof::Windows;
use crate::edge::{Position, Quad};
use crate::error::Result;
use crate::evaluation::{Evaluation, merged};
use crate::function::Dialect;
use crate::pane;
use crate::pane::states::{Extreme, Side, TimedExtreme, Variance};
use crate::simd::{Lanes, Ticks};

/// Whether a NaN that comes first in a window is its extreme, as in MetricsQL.
pub(super) fn leading_nan_wins<V: Lanes>(run: &Evaluation<'_, V>) -> bool {
    run.query.dialect == Dialect::MetricsQl && run.windows.samples.facts.has_nans()
}

/// The mask of the windows that start with a NaN, if that `matters`.
#[inline(always)]
pub(super) fn leading_nan<V: Lanes>(quad: &Quad<'_, V>, matters: bool) -> V {
    if matters { quad.value(quad.first()).is_nan() } else { V::mask(false) }
}

pub(crate) fn extreme<V: Lanes, S: Side>(run: &mut Evaluation<'_, V>, side: S) -> Result<()> {
    if pane::suits_extremes(run.windows) {
        pane::extremes::<S>(run.windows, &mut run.buffers.panes, &mut run.out);
        return Ok(());
    }
    let nan_wins = leading_nan_wins(run);
    merged!(run, Extreme(side), |quad, [extreme]| (extreme, quad.holds(1) & !leading_nan(quad, nan_wins)))
}

pub(crate) fn time_of_extreme<V: Lanes>(run: &mut Evaluation<'_, V>, side: impl Side) -> Result<()> {
    let nan_wins = leading_nan_wins(run);
    merged!(
        run,
        TimedExtreme(side),
        with | position,
        _ | f64::from(position as i32),
        |quad, [_, position]| {
            let position = leading_nan(quad, nan_wins).select(V::from_counts(quad.starts), position);
            let indices = Ticks::round(position).to_array().map(|index| index as u32);
            (quad.timestamp(Position::scattered(indices)), quad.holds(1))
        }
    )
}

/// The variance, or its `root`. In MetricsQL that of one value is 0, even if it is infinite.
pub(crate) fn variance<V: Lanes>(run: &mut Evaluation<'_, V>, root: bool) -> Result<()> {
    let is_promql = run.query.dialect == Dialect::PromQl;
    merged!(run, Variance, |quad, state| {
        let variance = Variance::variance(state) & (V::mask(is_promql) | quad.holds(2));
        (if root { variance.sqrt() } else { variance }, quad.holds(1))
    })?;
    run.walk_huge(|window| {
        let variance =
            if is_promql || window.values.len() > 1 { walk::variance(window.values, is_promql) } else { 0.0 };
        if root { variance.sqrt() } else { variance }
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
