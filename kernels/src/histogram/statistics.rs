//! Estimates of how a histogram's observations are distributed.
//!
//! Within a custom bucket or the zero bucket they are taken to be spread evenly, and within any other
//! evenly by their logarithm.

use super::buckets::{Bucket, Place};
use super::layout::Sign;
use super::value::Histogram;

impl Histogram<'_> {
    /// PromQL's `histogram_quantile`.
    pub fn quantile(self, quantile: f64) -> f64 {
        if !(0.0..=1.0).contains(&quantile) {
            return quantile * f64::INFINITY;
        }
        if self.count() == 0.0 {
            return f64::NAN;
        }
        // The nearer end is more accurate. NaN observations are in no bucket, and count as the greatest.
        let goes_up = quantile < 0.5 || self.sum().is_nan();
        let rank = self.count() * if goes_up { quantile } else { 1.0 - quantile };
        let (found, passed) =
            if goes_up { first_to_reach(rank, self.walk()) } else { first_to_reach(rank, self.walk().rev()) };
        let mut bucket = found.map(|(place, count)| self.bucket(place, count)).unwrap_or_default();
        if !self.is_custom() {
            if bucket.lower < 0.0 && 0.0 < bucket.upper {
                bucket = self.one_sided_as_listed(bucket);
            }
        } else if bucket.lower == f64::NEG_INFINITY {
            if bucket.upper <= 0.0 {
                return bucket.upper;
            }
            bucket.lower = 0.0;
        } else if bucket.upper == f64::INFINITY {
            return bucket.lower;
        }
        let passed = if passed > self.count() { self.count() } else { passed };
        if passed < rank {
            return if self.sum().is_nan() { f64::NAN } else { bucket.upper };
        }
        let below = if goes_up { rank - (passed - bucket.count) } else { passed - rank };
        self.value_at(bucket, below / bucket.count)
    }

    /// PromQL's `histogram_fraction`: the share of the observations between two limits.
    pub fn fraction(self, lower: f64, upper: f64) -> f64 {
        if self.count() == 0.0 || lower.is_nan() || upper.is_nan() {
            return f64::NAN;
        }
        if lower >= upper {
            return 0.0;
        }
        let most = if self.sum().is_nan() { self.bucket_total() } else { self.count() };
        let [lower, upper] = [lower, upper].map(|limit| match self.count_up_to(limit) {
            Some(count) if count <= most || count.is_nan() => count,
            _ => most,
        });
        (upper - lower) / self.count()
    }

    /// PromQL's `histogram_stdvar`.
    pub fn variance(self) -> f64 {
        let mean = self.sum() / self.count();
        let squares = self.buckets().map(|bucket| {
            let middle = match bucket {
                _ if self.is_custom() => (bucket.lower + bucket.upper) / 2.0,
                _ if bucket.reaches_zero() => 0.0,
                _ => (bucket.lower * bucket.upper).sqrt().copysign(bucket.upper),
            };
            bucket.count * (middle - mean) * (middle - mean)
        });
        squares.fold(0.0, |sum, square| sum + square) / self.count()
    }

    /// Whether NaN was observed, which no bucket counts.
    pub fn has_nan_observations(self) -> bool {
        self.sum().is_nan() && self.bucket_total() < self.count()
    }

    pub(super) fn is_custom(self) -> bool {
        self.layout.binning().is_custom()
    }

    fn bucket_total(self) -> f64 {
        self.walk().fold(0.0, |total, (_, count)| total + count)
    }

    fn one_sided_as_listed(self, bucket: Bucket) -> Bucket {
        Self::one_sided(bucket, |sign: Sign| self.listed(sign).next().is_some())
    }

    /// The estimated number of observations up to `limit`. `None` if the limit is beyond all buckets.
    fn count_up_to(self, limit: f64) -> Option<f64> {
        let mut passed = 0.0;
        for (place, count) in self.walk() {
            let whole = self.bucket(place, count);
            let bucket = if whole.reaches_zero() { self.one_sided_as_listed(whole) } else { whole };
            if bucket.lower >= limit {
                return Some(passed);
            }
            if limit < bucket.upper {
                let is_open = bucket.lower == f64::NEG_INFINITY;
                return Some(passed + if is_open { count } else { count * self.position_of(bucket, limit) });
            }
            passed += count;
        }
        None
    }

    /// The share of a bucket's observations that are below `value`.
    pub(super) fn position_of(self, bucket: Bucket, value: f64) -> f64 {
        let scale = |x: f64| if self.is_custom() || bucket.reaches_zero() { x } else { x.abs().log2() };
        (scale(value) - scale(bucket.lower)) / (scale(bucket.upper) - scale(bucket.lower))
    }

    /// The value below which this `share` of a bucket's observations are.
    fn value_at(self, bucket: Bucket, share: f64) -> f64 {
        let Bucket { lower, upper, .. } = bucket;
        if self.is_custom() || bucket.reaches_zero() {
            return lower + (upper - lower) * share;
        }
        let (inner, outer, share) =
            if lower > 0.0 { (lower, upper, share) } else { (upper, lower, 1.0 - share) };
        let [inner_log, outer_log] = [inner, outer].map(|bound| bound.abs().log2());
        (inner_log + (outer_log - inner_log) * share).exp2().copysign(inner)
    }
}

/// The first populated bucket with which the counts reach `rank`, or else the last; and those counts.
fn first_to_reach(rank: f64, buckets: impl Iterator<Item = (Place, f64)>) -> (Option<(Place, f64)>, f64) {
    let mut last = None;
    let mut passed = 0.0;
    for (place, count) in buckets {
        last = Some((place, count));
        passed += count;
        if count != 0.0 && passed >= rank {
            break;
        }
    }
    (last, passed)
}
