//! MetricsQL's functions of a histogram whose buckets are series.

use super::statistics::total;
use crate::pointwise::{ClassicBucket, ORIGIN, coalesce};

/// A result, and the least and the greatest that it could be, since a bucket does not tell where its values
/// lie.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::exhaustive_structs, reason = "not a stable API")]
pub struct Estimate {
    /// The result, interpolated within a bucket.
    pub value: f64,
    /// The least that the result could be.
    pub lower: f64,
    /// The greatest that the result could be.
    pub upper: f64,
}

impl Estimate {
    const fn exact(value: f64) -> Self {
        Self { value, lower: value, upper: value }
    }
}

/// The buckets of one histogram at one point, in the order of their bounds.
#[derive(Debug, Default)]
#[allow(clippy::exhaustive_structs, reason = "not a stable API")]
pub struct Buckets(pub Vec<ClassicBucket>);

/// Adds up equal bounds, and gives a hole or a falling count the count before it. A lone bucket stays as it
/// is.
fn repair(buckets: &mut Vec<ClassicBucket>) {
    coalesce(buckets);
    let [first, later @ ..] = &mut buckets[..] else { return };
    if first.count.is_nan() && !later.is_empty() {
        first.count = 0.0;
    }
    let mut count = first.count;
    for bucket in later {
        count = count.max(bucket.count);
        bucket.count = count;
    }
}

pub(crate) fn quantile_of_buckets(quantile: f64, buckets: &mut Vec<ClassicBucket>) -> Estimate {
    repair(buckets);
    let all = buckets.last().map_or(0.0, |last| last.count);
    if all == 0.0 || quantile.is_nan() {
        return Estimate::exact(f64::NAN);
    }
    if quantile < 0.0 {
        return Estimate { upper: buckets[0].count, ..Estimate::exact(f64::NEG_INFINITY) };
    }
    if quantile > 1.0 {
        return Estimate { lower: all, ..Estimate::exact(f64::INFINITY) };
    }
    let rank = all * quantile;
    let mut below = ORIGIN;
    for &bucket in &*buckets {
        if bucket.count <= 0.0 {
            below.bound = bucket.bound;
        } else if bucket.count < rank {
            below = bucket;
        } else if bucket.bound.is_infinite() {
            break;
        } else {
            let share = (rank - below.count) / (bucket.count - below.count);
            let value = below.bound + (bucket.bound - below.bound) * share;
            return Estimate { value, lower: below.bound, upper: bucket.bound };
        }
    }
    let highest = buckets.iter().map(|bucket| bucket.bound).rfind(|bound| bound.is_finite());
    Estimate { upper: f64::INFINITY, ..Estimate::exact(highest.unwrap_or(f64::NAN)) }
}

impl Buckets {
    /// The value that a share of `quantile` of all observations lies below.
    pub fn quantile(&mut self, quantile: f64) -> Estimate {
        quantile_of_buckets(quantile, &mut self.0)
    }

    /// The share of the observations that lie below `limit`.
    pub fn share(&mut self, limit: f64) -> Estimate {
        repair(&mut self.0);
        let Some(&ClassicBucket { count: all, .. }) = self.0.last() else {
            return Estimate::exact(f64::NAN);
        };
        if limit.is_nan() {
            return Estimate::exact(f64::NAN);
        }
        if limit < 0.0 {
            return Estimate::exact(0.0);
        }
        let Some(found) = self.0.iter().position(|bucket| bucket.bound > limit) else {
            return Estimate::exact(1.0);
        };
        let bucket = self.0[found];
        let below = found.checked_sub(1).map_or(ORIGIN, |below| self.0[below]);
        let lower = below.count / all;
        if bucket.bound == f64::INFINITY {
            return Estimate { upper: 1.0, ..Estimate::exact(lower) };
        }
        if limit == below.bound {
            return Estimate::exact(lower);
        }
        let value =
            lower + (bucket.count - below.count) / all * (limit - below.bound) / (bucket.bound - below.bound);
        Estimate { value, lower, upper: bucket.count / all }
    }

    /// The share of the observations that lie between two limits.
    pub fn fraction(&mut self, lower: f64, upper: f64) -> f64 {
        self.share(upper).value - self.share(lower).value
    }

    /// The mean and the variance, if each observation lay in the middle of its bucket. Nothing is repaired.
    pub fn mean_and_variance(&self) -> (f64, f64) {
        let mut weights = 0.0;
        let mut sum = 0.0;
        let mut squares = 0.0;
        let mut below = ORIGIN;
        for &bucket in self.0.iter().filter(|bucket| bucket.bound.is_finite()) {
            let middle = (bucket.bound + below.bound) / 2.0;
            let weight = bucket.count - below.count;
            weights += weight;
            sum += middle * weight;
            squares += middle * middle * weight;
            below = bucket;
        }
        if weights == 0.0 {
            return (f64::NAN, f64::NAN);
        }
        let mean = sum / weights;
        let variance = squares / weights - mean * mean;
        (mean, if variance < 0.0 { 0.0 } else { variance })
    }
}

/// Whether a `vmrange` bucket with these `counts` is worth keeping.
pub fn has_observations(counts: &[f64]) -> bool {
    counts.iter().any(|&count| count > 0.0)
}

/// Adds the `counts` of a `vmrange` bucket to those of all lower buckets. Holes and negative counts add
/// nothing.
pub fn accumulate(sums: &mut [f64], counts: &[f64]) {
    for (sum, &count) in sums.iter_mut().zip(counts) {
        if count > 0.0 {
            *sum += count;
        }
    }
}

/// The positions of the `limit` buckets that `buckets_limit` keeps, given the `counts` of each at every
/// point. It drops empty buckets at both ends, and then merges the neighbours that have the fewest
/// observations.
pub fn choose_buckets(counts: &[&[f64]], limit: usize) -> Vec<usize> {
    /// The first and the last bucket are never merged away, and one must remain between them.
    const LEAST_LIMIT: usize = 3;
    let limit = limit.max(LEAST_LIMIT);
    let hits_of = |nth: usize| match nth.checked_sub(1) {
        Some(below) => total(counts[nth].iter().zip(counts[below]).map(|(count, below)| count - below)),
        None => total(counts[nth].iter().copied()),
    };
    let mut kept: Vec<KeptBucket> =
        (0..counts.len()).map(|position| KeptBucket { position, hits: hits_of(position) }).collect();
    while kept.len() > limit && kept.last().is_some_and(KeptBucket::is_empty) {
        kept.pop();
    }
    let leading_empty = kept.iter().take_while(|bucket| bucket.is_empty()).count();
    kept.drain(..leading_empty.min(kept.len().saturating_sub(limit)));
    while kept.len() > limit {
        let hits_of_pair = |lower: usize| kept[lower].hits + kept[lower + 1].hits;
        let mut least = 1;
        for lower in 2..kept.len() - 2 {
            if hits_of_pair(lower) < hits_of_pair(least) {
                least = lower;
            }
        }
        kept[least + 1].hits = hits_of_pair(least);
        kept.remove(least);
    }
    kept.into_iter().map(|bucket| bucket.position).collect()
}

/// A bucket that `buckets_limit` has kept so far.
struct KeptBucket {
    position: usize,
    /// Its own observations, and those of the buckets that were merged into it, summed over all points.
    hits: f64,
}

impl KeptBucket {
    fn is_empty(&self) -> bool {
        const NEGLIGIBLE_HITS: f64 = 1e-9;
        self.hits.abs() < NEGLIGIBLE_HITS
    }
}
