//! MetricsQL's gap limit: how long a series may pause before its last sample stops counting.

use crate::holistic::QuantileRank;
use crate::points::low_bits;
use crate::simd::{LANES, Lanes, Mask, Scalar, Ticks, Vector, inlined, vectorized};
use crate::time::TimeUnit;

/// The scrape interval is estimated from this many of the last gaps.
pub(super) const LAST_GAPS: usize = 20;

/// The scrape interval is this quantile of those gaps.
const INTERVAL_QUANTILE: f64 = 0.6;

/// A gap is *even* if it is within one part in this many of the usual gap.
pub(super) const EVEN_GAP_PARTS: i64 = 32;

/// The scrape interval is rounded to milliseconds, so shorter gaps than this tell too little about it.
pub(super) const LEAST_EVEN_GAP_MS: i64 = 100;

/// The limit in ticks for these visible `timestamps`, in a range query of this `step`.
pub(super) fn gap_limit<V: Lanes>(timestamps: &[i64], step: i64, unit: TimeUnit) -> i64 {
    let recent = &timestamps[timestamps.len().saturating_sub(LAST_GAPS + 1)..];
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
    let least = Ticks::<V>::splat(gap - gap / EVEN_GAP_PARTS);
    let most = Ticks::splat(gap + gap / EVEN_GAP_PARTS);
    let mut uneven = 0;
    for at in (0..timestamps.len() - 1).step_by(V::WIDTH) {
        let gaps = Ticks(V::load_padded(timestamps, at + 1, 0)) - Ticks(V::load_padded(timestamps, at, 0));
        uneven |= u64::from((gaps.lt(least) | most.lt(gaps)).bits()) & low_bits(timestamps.len() - 1 - at);
    }
    uneven == 0 && gap >= LEAST_EVEN_GAP_MS * unit.per_millisecond()
}

/// The scrape interval in milliseconds: a quantile of the gaps. Comparing every pair is faster than
/// sorting so few.
#[inline(always)]
fn scrape_interval_ms<V: Lanes>(timestamps: &[i64], unit: TimeUnit) -> i64 {
    let count = timestamps.len().saturating_sub(1);
    if count == 0 {
        return 0;
    }
    let mut gaps = [f64::INFINITY; LAST_GAPS];
    for (gap, pair) in gaps.iter_mut().zip(timestamps.windows(2)) {
        *gap = (pair[1] - pair[0]) as f64;
    }
    // For each gap, how many gaps are no longer. A set lane of a mask is the integer −1.
    let mut not_above = [V::zero(); LAST_GAPS / LANES];
    for &other in &gaps[..count] {
        for (index, counts) in not_above.iter_mut().enumerate() {
            *counts = counts.sub_integers(V::splat(other).le(V::load(&gaps, index * LANES)));
        }
    }
    // The gap of rank `nth` is the shortest of those with a count above `nth`.
    let nth_ms = inlined!(|nth: Scalar| {
        let mut least = V::splat(f64::INFINITY);
        for (index, &counts) in not_above.iter().enumerate() {
            let is_at_least_nth = Ticks(counts).small_to_floats().gt(V::splat(nth.0));
            least = is_at_least_nth.select(V::load(&gaps, index * LANES).min(least), least);
        }
        let [a, b, c, d] = least.to_array();
        Scalar(a.min(b).min(c.min(d)) / unit.per_millisecond() as f64)
    });
    let rank = QuantileRank::new(Scalar(INTERVAL_QUANTILE), Scalar(count as f64));
    rank.interpolate(nth_ms(rank.lower), nth_ms(rank.upper)).0 as i64
}
