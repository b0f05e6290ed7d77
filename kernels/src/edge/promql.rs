//! PromQL's edge formulas. Each gives a value for every lane, and the mask of those that exist.
//!
//! They are written over [`WindowEnds`], so that raw samples and summaries share them.

use super::{DropBuffers, End, Quad, QuadReader, Shortcut, WindowEnds};
use crate::asof::Windows;
use crate::error::Result;
use crate::pane::PaneBuffers;
use crate::points::PointsMut;
use crate::samples::is_stale_marker;
use crate::simd::{Floats, LANES, Lanes, inlined, vectorized};

/// `rate` if `per_second`, else `increase`, of all `windows` of a series.
pub(crate) fn increase<V: Lanes>(
    windows: &Windows<'_>,
    per_second: bool,
    drops: &mut DropBuffers,
    panes: &mut PaneBuffers,
    out: &mut PointsMut<'_>,
) -> Result<()> {
    let corrected = drops.totals::<V>(windows, panes, |changes| {
        vectorized!(
            V,
            QuadReader::<V>::new(windows).for_each(
                Default::default(),
                inlined!(|quad: &Quad<'_, V>| {
                    changes[quad.point..quad.point + LANES].copy_from_slice(&change(quad).to_array());
                })
            )
        );
    })?;
    // The shortcut fails unpredictably near resets, and near the ends that make up a brief series.
    let is_rough = windows.len() <= 4 * LANES || corrected.is_some_and(|totals| totals.has_many_drops);
    let shortcut = if is_rough { Shortcut::Skip } else { Shortcut::Try };
    let corrected = corrected.map(|totals| totals.by_window);
    let window_seconds = per_second.then(|| windows.samples.unit.seconds(windows.edges.width));
    windows.map(
        out,
        inlined!(move |quad: &Quad<'_, V>| {
            let change = match corrected {
                Some(changes) => V::load(changes, quad.point),
                None => change(quad),
            };
            extrapolated(quad, change, window_seconds, shortcut)
        }),
    );
    Ok(())
}

/// The last value less the first, with no regard for resets.
#[inline(always)]
pub(crate) fn change<V: Floats>(window: &impl WindowEnds<V>) -> V {
    window.value_of(End::Last) - window.value_of(End::First)
}

/// `increase`, or `rate` if there are `window_seconds`. The `change` must include what resets took away.
#[inline(always)]
pub(crate) fn extrapolated<V: Floats>(
    window: &impl WindowEnds<V>,
    change: V,
    window_seconds: Option<f64>,
    shortcut: Shortcut,
) -> (V, V) {
    let increase = window.extent().increase(window.value_of(End::First), change, window_seconds, shortcut);
    (increase, window.holds(2))
}

#[inline(always)]
pub(crate) fn delta<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    let change = change(window);
    (window.extent().delta(change), window.holds(2))
}

#[inline(always)]
pub(crate) fn idelta<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    (window.value_of(End::Last) - window.value_of(End::SecondLast), window.holds(2))
}

#[inline(always)]
pub(crate) fn irate<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    let earlier = window.value_of(End::SecondLast);
    let last = window.value_of(End::Last);
    // A counter that fell was reset, and has risen from zero.
    let rise = last.lt(earlier).select(last, last - earlier);
    (rise / window.last_gap(), window.holds(2))
}

/// `first_over_time` and `last_over_time`.
#[inline(always)]
pub(crate) fn value<V: Floats>(window: &impl WindowEnds<V>, sample: End) -> (V, V) {
    (window.value_of(sample), window.holds(1))
}

/// `ts_of_first_over_time` and `ts_of_last_over_time`.
#[inline(always)]
pub(crate) fn timestamp<V: Floats>(window: &impl WindowEnds<V>, sample: End) -> (V, V) {
    (window.timestamp_of(sample), window.holds(1))
}

#[inline(always)]
pub(crate) fn count<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    (window.count(), window.holds(1))
}

#[inline(always)]
pub(crate) fn present<V: Floats>(window: &impl WindowEnds<V>) -> (V, V) {
    (V::one(), window.holds(1))
}

/// The mask of the windows whose newest sample exists and is no staleness marker.
#[inline(always)]
pub(crate) fn is_live<V: Lanes>(quad: &Quad<'_, V>) -> V {
    let newest = quad.value(quad.last());
    if !newest.is_nan().any() {
        return quad.holds(1);
    }
    let newest = newest.to_array();
    quad.holds(1) & V::from_fn(|lane| f64::from(is_stale_marker(newest[lane]))).eq(V::zero())
}
