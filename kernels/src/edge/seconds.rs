//! Converting vectors of ticks to seconds.

use crate::asof::Windows;
use crate::simd::{Ticks, Vector, WIDEST};
use crate::time::TimeUnit;

/// Ticks of a magnitude below this convert in vectors.
const SMALL: u64 = 1 << 51;

/// Converts the times of some windows to seconds, with the same bits as [`TimeUnit::seconds`].
#[derive(Clone, Copy)]
pub(super) struct SecondsConverter {
    unit: TimeUnit,
    per_second: f64,
    per_tick: f64,
    /// Whether all differences of times in or just before a window are below [`SMALL`].
    small_durations: bool,
    /// Whether all timestamps are below [`SMALL`].
    small_times: bool,
}

impl SecondsConverter {
    #[inline(always)]
    pub(super) fn new(windows: &Windows<'_>) -> Self {
        let Windows { samples, edges, .. } = *windows;
        let is_small = |time: Option<&i64>| time.is_none_or(|time| time.unsigned_abs() < SMALL);
        Self {
            unit: samples.unit,
            per_second: samples.unit.per_second(),
            per_tick: samples.unit.per_tick(),
            // MetricsQL's previous sample may lie before the window, but not before the series.
            small_durations: edges.width.unsigned_abs() < SMALL
                && samples.timestamps.first().is_none_or(|&first| first.abs_diff(edges.last_end()) < SMALL),
            small_times: is_small(samples.timestamps.first()) && is_small(samples.timestamps.last()),
        }
    }

    #[inline(always)]
    pub(super) fn has_small_durations(self) -> bool {
        self.small_durations
    }

    /// Tells the compiler what [`has_small_durations`](Self::has_small_durations) has shown.
    #[inline(always)]
    pub(super) fn with_small_durations(self) -> Self {
        Self { small_durations: true, ..self }
    }

    /// The seconds between two times in a window, or just before it.
    #[inline(always)]
    pub(super) fn duration<V: Vector>(self, ticks: Ticks<V>) -> V {
        self.seconds(ticks, self.small_durations)
    }

    /// The time of a sample, in seconds since the epoch.
    #[inline(always)]
    pub(super) fn timestamp<V: Vector>(self, ticks: Ticks<V>) -> V {
        self.seconds(ticks, self.small_times)
    }

    #[inline(always)]
    fn seconds<V: Vector>(self, ticks: Ticks<V>, is_small: bool) -> V {
        if is_small {
            return ticks.small_to_floats().div_short(self.per_second, self.per_tick);
        }
        let mut lanes = [0; WIDEST];
        ticks.0.store(&mut lanes, 0);
        V::load(&large_seconds(lanes, self.unit), 0)
    }
}

#[cold]
#[inline(never)]
fn large_seconds(ticks: [i64; WIDEST], unit: TimeUnit) -> [f64; WIDEST] {
    ticks.map(|ticks| unit.seconds(ticks))
}
