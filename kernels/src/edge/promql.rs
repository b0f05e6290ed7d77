//! PromQL's edge formulas. Each gives a value for every lane, and the mask of those that exist.
//!
//! They are written over [`WindowEnds`], so that raw samples and summaries share them.

use super::{Divisor, End, WindowEnds, WindowVector};
use crate::samples::is_stale_marker;
use crate::simd::{Floats, Lanes};

/// The last value less the first, with no regard for resets.
#[inline(always)]
pub(crate) fn change<V: Floats>(window: &impl WindowEnds<V>) -> V {
    window.value_of(End::Last) - window.value_of(End::First)
}

/// `rate` or `increase`. The `change` must include what resets took away.
#[inline(always)]
pub(crate) fn extrapolated<V: Floats>(window: &impl WindowEnds<V>, change: V, divisor: Divisor) -> (V, V) {
    let factor = window.coverage().counter_factor(window.value_of(End::First), change);
    (change * divisor.divide(factor), window.holds_at_least(2))
}

#[inline(always)]
pub(crate) fn delta<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    (change(window) * window.coverage().factor(), window.holds_at_least(2))
}

#[inline(always)]
pub(crate) fn idelta<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    (window.value_of(End::Last) - window.value_of(End::SecondLast), window.holds_at_least(2))
}

#[inline(always)]
pub(crate) fn irate<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    let earlier = window.value_of(End::SecondLast);
    let last = window.value_of(End::Last);
    // A counter that fell was reset, and has risen from zero.
    let rise = last.lt(earlier).select(last, last - earlier);
    (rise / window.last_gap(), window.holds_at_least(2))
}

/// `first_over_time` and `last_over_time`.
#[inline(always)]
pub(crate) fn value<V: Floats>(window: &impl WindowEnds<V>, sample: End) -> (V, V) {
    (window.value_of(sample), window.holds_at_least(1))
}

/// `ts_of_first_over_time` and `ts_of_last_over_time`.
#[inline(always)]
pub(crate) fn timestamp<V: Floats>(window: &impl WindowEnds<V>, sample: End) -> (V, V) {
    (window.timestamp_of(sample), window.holds_at_least(1))
}

#[inline(always)]
pub(crate) fn count<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    (window.count(), window.holds_at_least(1))
}

#[inline(always)]
pub(crate) fn present<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    (V::one(), window.holds_at_least(1))
}

/// The mask of the windows whose newest sample exists and is no staleness marker.
#[inline(always)]
pub(crate) fn is_live<V: Lanes>(windows: &WindowVector<'_, V>) -> V {
    let newest = windows.value(windows.last());
    if !newest.is_nan().any() {
        return windows.holds_at_least(1);
    }
    let newest = newest.to_array();
    windows.holds_at_least(1) & V::from_fn(|lane| f64::from(is_stale_marker(newest[lane]))).eq(V::zero())
}
