//! MetricsQL's gap limit: how long a series may pause before its last sample stops counting.

use crate::holistic::Rank;
use crate::points::low_bits;
use crate::simd::{LANES, Lanes, Mask, Scalar, Ticks, Vector, vectorized};
use crate::time::TimeUnit;

/// The scrape interval is estimated from this many of the last gaps.
const GAPS: usize = 20;

/// The limit in ticks for these visible `timestamps`, in a range query of this `step`.
pub(super) fn gap_limit<V: Lanes>(timestamps: &[i64], step: i64, unit: TimeUnit) -> i64 {
    let recent = &timestamps[timestamps.len().saturating_sub(GAPS + 1)..];
    let measured = vectorized!(V, scrape_interval_ms::<V>(recent, unit));
    let interval = if measured > 0 { measured } else { (step / unit.per_millisecond()).max(1) };
    let limit = match interval {
        ..=2_000 => 5 * interval,
        2_001..=4_000 => 3 * interval,
        4_001..=8_000 => 2 * interval,
        8_001..=16_000 => interval + interval / 2,
        16_001..=32_000 => interval + interval / 4,
        _ => interval + interval / 8,
    };
    limit * unit.per_millisecond()
}

/// An upper bound on the gap limit of any series whose scrape interval is at most `interval` ticks.
pub(super) fn most_gap_limit(interval: i64, unit: TimeUnit) -> i64 {
    interval + interval / 8 + 10_000 * unit.per_millisecond()
}

/// Whether the samples come so evenly that no gap between two reaches the limit, whatever that is.
///
/// The limit is at least an eighth above the scrape interval, which is at least the shortest gap.
#[inline(always)]
pub(super) fn is_never_reached<V: Vector>(timestamps: &[i64], unit: TimeUnit) -> bool {
    let &[first, second, ..] = timestamps else {
        return true;
    };
    let gap = second - first;
    let [least, most] = [Ticks::<V>::splat(gap - gap / 32), Ticks::splat(gap + gap / 32)];
    let mut uneven = 0;
    for at in (0..timestamps.len() - 1).step_by(V::WIDTH) {
        let gaps = Ticks(V::load_padded(timestamps, at + 1, 0)) - Ticks(V::load_padded(timestamps, at, 0));
        uneven |= u64::from((gaps.lt(least) | most.lt(gaps)).bits()) & low_bits(timestamps.len() - 1 - at);
    }
    // The interval is rounded to milliseconds.
    uneven == 0 && gap >= 100 * unit.per_millisecond()
}

/// The scrape interval in milliseconds: the 0.6 quantile of the gaps. Comparing every pair is faster than
/// sorting so few.
#[inline(always)]
fn scrape_interval_ms<V: Lanes>(timestamps: &[i64], unit: TimeUnit) -> i64 {
    let count = timestamps.len().saturating_sub(1);
    if count == 0 {
        return 0;
    }
    let mut gaps = [f64::INFINITY; GAPS];
    for (gap, pair) in gaps.iter_mut().zip(timestamps.windows(2)) {
        *gap = (pair[1] - pair[0]) as f64;
    }
    let mut not_above = [V::zero(); GAPS / LANES];
    for &other in &gaps[..count] {
        for (quad, tally) in not_above.iter_mut().enumerate() {
            *tally = tally.sub_integers(V::splat(other).le(V::load(&gaps, quad * LANES)));
        }
    }
    let nth_ms = crate::simd::inlined!(|nth: Scalar| {
        let mut least = V::splat(f64::INFINITY);
        for (quad, &tally) in not_above.iter().enumerate() {
            let is_at_least_nth = Ticks(tally).small_to_floats().gt(V::splat(nth.0));
            least = is_at_least_nth.select(V::load(&gaps, quad * LANES).min(least), least);
        }
        let [a, b, c, d] = least.to_array();
        Scalar(a.min(b).min(c.min(d)) / unit.per_millisecond() as f64)
    });
    let rank = Rank::new(Scalar(0.6), Scalar(count as f64));
    rank.interpolate(nth_ms(rank.lower), nth_ms(rank.upper)).0 as i64
}
