//! MetricsQL's edge formulas. Each gives four values and the mask of those that exist; the caller
//! turns NaN into no point.

use super::{Positions, WindowContext};
use crate::simd::{Lanes, Ticks, per_lane};

/// `rate` and `deriv_fast`.
#[inline(always)]
pub(crate) fn rate<V: Lanes>(context: &WindowContext<'_, V>) -> (V, V) {
    let windows = context.windows;
    let has_previous = context.has_previous();
    let origin = if has_previous.all() {
        context.before()
    } else {
        has_previous.select(context.before(), context.first())
    };
    let change = context.last() - origin;
    let (seconds, _) = lifetime(context);
    let slope = change / seconds;
    (slope & windows.holds_at_least(1), has_previous | windows.holds_at_least(2))
}

/// `increase` and `delta`.
#[inline(always)]
pub(crate) fn increase<V: Lanes>(context: &WindowContext<'_, V>) -> (V, V) {
    let windows = context.windows;
    let has_before = context.has_before();
    let last = context.last();
    if has_before.all() {
        return context.or_zero_after_previous(last - context.before());
    }
    // A new series is taken to have started at zero if its first value is small beside its next increment.
    let first = context.first();
    let (after, has_after) = context.after();
    let several = windows.holds_at_least(2);
    let increment =
        several.select(context.value(windows.first().next()) - first, (after - first) & has_after);
    let from_zero = first.abs().lt(V::splat(10.0) * (increment.abs() + V::one()));
    let of_new_series = from_zero.select(last, (last - first) & several);
    context.or_zero_after_previous(has_before.select(last - context.before(), of_new_series))
}

#[inline(always)]
pub(crate) fn increase_pure<V: Lanes>(context: &WindowContext<'_, V>) -> (V, V) {
    context.or_zero_after_previous(context.last() - (context.before() & context.has_before()))
}

/// `increase_prometheus` and `delta_prometheus`.
#[inline(always)]
pub(crate) fn increase_prometheus<V: Lanes>(context: &WindowContext<'_, V>) -> (V, V) {
    (context.last() - context.first(), context.windows.holds_at_least(2))
}

/// `irate` and `ideriv`.
#[inline(always)]
pub(crate) fn irate<V: Lanes>(context: &WindowContext<'_, V>) -> (V, V) {
    let windows = context.windows;
    let mut earlier = windows.last().previous();
    let mut in_window = windows.holds_at_least(2);
    if windows.samples.facts.has_duplicates() {
        // The earlier sample is the newest one with an older timestamp than the last.
        let times = windows.time(windows.last()).to_array();
        let older = per_lane(|lane| {
            let window =
                &windows.samples.timestamps[windows.starts[lane] as usize..windows.ends[lane] as usize];
            crate::rank::rank(window, times[lane].wrapping_sub(1)) as u32
        });
        earlier = Positions::scattered(per_lane(|lane| windows.starts[lane] + older[lane])).previous();
        in_window = V::from_counts(older).gt(V::zero());
    }
    let slope = (context.last() - context.value(earlier))
        / windows.seconds(windows.time(earlier), windows.time(windows.last()));
    if in_window.all() {
        return (slope, in_window);
    }
    let has_earlier = in_window | (context.has_previous() & windows.holds_at_least(1));
    (slope & has_earlier, has_earlier | windows.holds_at_least(2))
}

#[inline(always)]
pub(crate) fn idelta<V: Lanes>(context: &WindowContext<'_, V>) -> (V, V) {
    let has_earlier = context.windows.holds_at_least(2) | context.has_previous();
    context.or_zero_after_previous(
        context.last() - (context.value(context.windows.last().previous()) & has_earlier),
    )
}

/// `lag`: the seconds from the last sample to the window's end. An empty window uses the previous sample.
#[inline(always)]
pub(crate) fn lag<V: Lanes>(context: &WindowContext<'_, V>) -> (V, V) {
    let windows = context.windows;
    (
        windows.seconds(windows.time(windows.last()), windows.end),
        windows.holds_at_least(1) | context.has_previous(),
    )
}

#[inline(always)]
pub(crate) fn lifetime<V: Lanes>(context: &WindowContext<'_, V>) -> (V, V) {
    let windows = context.windows;
    let has_previous = context.has_previous();
    let origin = Ticks(has_previous.select(context.time_before().0, windows.time(windows.first()).0));
    (
        windows.seconds(origin, windows.time(windows.last())),
        windows.holds_at_least(2) | (has_previous & windows.holds_at_least(1)),
    )
}

#[inline(always)]
pub(crate) fn scrape_interval<V: Lanes>(context: &WindowContext<'_, V>) -> (V, V) {
    let (seconds, valid) = lifetime(context);
    let gaps = context.windows.count() - (V::one() & !context.has_previous());
    (seconds / gaps, valid)
}
