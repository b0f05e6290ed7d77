//! Classic histograms at one point.

use super::bucket::{COUNT_TOLERANCE, ClassicBucket, ORIGIN, coalesce};
use crate::function::Dialect;

/// The value at `rank`, if the observations of `bucket` are spread evenly from the bound `below` it on.
fn interpolate(below: ClassicBucket, bucket: ClassicBucket, rank: f64) -> f64 {
    below.bound + (bucket.bound - below.bound) * ((rank - below.count) / (bucket.count - below.count))
}

/// The `quantile` of `buckets`, which are sorted by bound. They are repaired in place: equal bounds are
/// joined, and falling counts are raised.
pub fn histogram_quantile(dialect: Dialect, quantile: f64, buckets: &mut Vec<ClassicBucket>) -> f64 {
    match (dialect, quantile) {
        (Dialect::MetricsQl, _) => crate::transform::quantile_of_buckets(quantile, buckets).value,
        (Dialect::PromQl, 0.0..=1.0) => {
            coalesce(buckets);
            promql_quantile(quantile, buckets)
        }
        (Dialect::PromQl, _) => quantile * f64::INFINITY,
    }
}

fn promql_quantile(quantile: f64, buckets: &mut [ClassicBucket]) -> f64 {
    for upper in 1..buckets.len() {
        let below = buckets[upper - 1].count;
        let count = buckets[upper].count;
        if count < below || (count - below).abs() / (count.abs() + below.abs()) < COUNT_TOLERANCE {
            buckets[upper].count = below;
        }
    }
    let [ref finite @ .., highest_finite, total] = *buckets else {
        return f64::NAN;
    };
    if total.bound != f64::INFINITY || total.count == 0.0 {
        return f64::NAN;
    }
    let rank = quantile * total.count;
    match first_to_reach(rank, &buckets[..=finite.len()]) {
        None => highest_finite.bound,
        Some(0) if buckets[0].bound <= 0.0 => buckets[0].bound,
        Some(0) => interpolate(ORIGIN, buckets[0], rank),
        Some(found) => interpolate(buckets[found - 1], buckets[found], rank),
    }
}

/// The first bucket whose count reaches `rank`, by bisection. A NaN leaves the counts out of order, and
/// then the answer depends on which buckets are looked at, so this probes the same ones as Prometheus.
fn first_to_reach(rank: f64, buckets: &[ClassicBucket]) -> Option<usize> {
    let mut candidates = 0..buckets.len();
    while !candidates.is_empty() {
        let middle = candidates.start.midpoint(candidates.end);
        if buckets[middle].count >= rank {
            candidates.end = middle;
        } else {
            candidates.start = middle + 1;
        }
    }
    (candidates.start < buckets.len()).then_some(candidates.start)
}

/// The share of observations between `lower` and `upper`, in `buckets` sorted by bound.
pub fn histogram_fraction(lower: f64, upper: f64, buckets: &mut Vec<ClassicBucket>) -> f64 {
    coalesce(buckets);
    let Some(total) = buckets.last().filter(|total| total.bound == f64::INFINITY && total.count != 0.0)
    else {
        return f64::NAN;
    };
    if lower.is_nan() || upper.is_nan() {
        return f64::NAN;
    }
    let origin =
        if buckets[0].bound > 0.0 { ORIGIN } else { ClassicBucket { bound: f64::NEG_INFINITY, ..ORIGIN } };
    let count_up_to = |limit: f64| {
        let found = buckets.partition_point(|bucket| bucket.bound < limit).min(buckets.len() - 1);
        let below = found.checked_sub(1).map_or(origin, |below| buckets[below]);
        let bucket = buckets[found];
        let count = match limit {
            _ if limit <= origin.bound => 0.0,
            _ if limit == bucket.bound || below.bound == f64::NEG_INFINITY => bucket.count,
            _ if bucket.bound == f64::INFINITY => below.count,
            _ => {
                below.count
                    + (bucket.count - below.count) * (limit - below.bound) / (bucket.bound - below.bound)
            }
        };
        if count > total.count { total.count } else { count }
    };
    if lower >= upper { 0.0 } else { (count_up_to(upper) - count_up_to(lower)) / total.count }
}
