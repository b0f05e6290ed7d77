//! MetricsQL's edge formulas. Each gives four values and the mask of those that exist; the caller
//! turns NaN into no point.

use super::Chain;
use super::quad::Position;
use crate::simd::{Lanes, Ticks, per_lane};

/// `rate` and `deriv_fast`.
#[inline(always)]
pub(crate) fn rate<V: Lanes>(chain: &Chain<'_, V>) -> (V, V) {
    let quad = chain.quad;
    let previous = chain.has_previous();
    let origin = if previous.all() { chain.before() } else { previous.select(chain.before(), chain.first()) };
    let slope = (chain.last() - origin) / lifetime(chain).0;
    (slope & quad.holds(1), previous | quad.holds(2))
}

/// `increase` and `delta`.
#[inline(always)]
pub(crate) fn increase<V: Lanes>(chain: &Chain<'_, V>) -> (V, V) {
    let quad = chain.quad;
    let before = chain.has_before();
    let last = chain.last();
    if before.all() {
        return chain.or_zero_after_previous(last - chain.before());
    }
    // A new series is taken to have started at zero if its first value is small for its pace.
    let first = chain.first();
    let (after, has_after) = chain.after();
    let several = quad.holds(2);
    let pace = several.select(chain.value(quad.first().next()) - first, (after - first) & has_after);
    let from_zero = first.abs().lt(V::splat(10.0) * (pace.abs() + V::one()));
    let fresh = from_zero.select(last, (last - first) & several);
    chain.or_zero_after_previous(before.select(last - chain.before(), fresh))
}

#[inline(always)]
pub(crate) fn increase_pure<V: Lanes>(chain: &Chain<'_, V>) -> (V, V) {
    chain.or_zero_after_previous(chain.last() - (chain.before() & chain.has_before()))
}

/// `increase_prometheus` and `delta_prometheus`.
#[inline(always)]
pub(crate) fn increase_prometheus<V: Lanes>(chain: &Chain<'_, V>) -> (V, V) {
    (chain.last() - chain.first(), chain.quad.holds(2))
}

/// `irate` and `ideriv`.
#[inline(always)]
pub(crate) fn irate<V: Lanes>(chain: &Chain<'_, V>) -> (V, V) {
    let quad = chain.quad;
    let mut earlier = quad.last().previous();
    let mut in_window = quad.holds(2);
    if quad.samples.facts.has_duplicates() {
        let times = quad.time(quad.last()).to_array();
        let older = per_lane(|lane| {
            let window = &quad.samples.timestamps[quad.starts[lane] as usize..quad.ends[lane] as usize];
            crate::rank::rank(window, times[lane].wrapping_sub(1)) as u32
        });
        earlier = Position::scattered(per_lane(|lane| quad.starts[lane] + older[lane])).previous();
        in_window = V::from_counts(older).gt(V::zero());
    }
    let slope =
        (chain.last() - chain.value(earlier)) / quad.seconds(quad.time(earlier), quad.time(quad.last()));
    if in_window.all() {
        return (slope, in_window);
    }
    let has_earlier = in_window | (chain.has_previous() & quad.holds(1));
    (slope & has_earlier, has_earlier | quad.holds(2))
}

#[inline(always)]
pub(crate) fn idelta<V: Lanes>(chain: &Chain<'_, V>) -> (V, V) {
    let has_earlier = chain.quad.holds(2) | chain.has_previous();
    chain.or_zero_after_previous(chain.last() - (chain.value(chain.quad.last().previous()) & has_earlier))
}

/// `lag`: the seconds from the last sample to the window's end. An empty window uses the previous sample.
#[inline(always)]
pub(crate) fn lag<V: Lanes>(chain: &Chain<'_, V>) -> (V, V) {
    let quad = chain.quad;
    (quad.seconds(quad.time(quad.last()), quad.end), quad.holds(1) | chain.has_previous())
}

#[inline(always)]
pub(crate) fn lifetime<V: Lanes>(chain: &Chain<'_, V>) -> (V, V) {
    let quad = chain.quad;
    let previous = chain.has_previous();
    let origin = Ticks(previous.select(chain.time_before().0, quad.time(quad.first()).0));
    (quad.seconds(origin, quad.time(quad.last())), quad.holds(2) | (previous & quad.holds(1)))
}

#[inline(always)]
pub(crate) fn scrape_interval<V: Lanes>(chain: &Chain<'_, V>) -> (V, V) {
    let (seconds, valid) = lifetime(chain);
    (seconds / (chain.quad.count() - (V::one() & !chain.has_previous())), valid)
}
