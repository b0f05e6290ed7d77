//! Estimates of how a histogram's observations are distributed.
//!
//! Within a custom bucket or the zero bucket they are taken to be spread evenly, and within any other
//! evenly by their logarithm.

use super::buckets::{Bucket, BucketId};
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
        let from_below = quantile < 0.5 || self.sum().is_nan();
        let rank = self.count() * if from_below { quantile } else { 1.0 - quantile };
        let (found, cumulative) = if from_below {
            first_to_reach(rank, self.ascending_counts())
        } else {
            first_to_reach(rank, self.ascending_counts().rev())
        };
        let mut bucket = found.map(|(id, count)| self.bucket(id, count)).unwrap_or_default();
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
        let cumulative = if cumulative > self.count() { self.count() } else { cumulative };
        if cumulative < rank {
            return if self.sum().is_nan() { f64::NAN } else { bucket.upper };
        }
        let below = if from_below { rank - (cumulative - bucket.count) } else { cumulative - rank };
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
        let total = if self.sum().is_nan() { self.bucket_total() } else { self.count() };
        let [lower, upper] = [lower, upper].map(|limit| match self.count_up_to(limit) {
            Some(count) if count <= total || count.is_nan() => count,
            _ => total,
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
    #[doc(hidden)]
    pub fn has_nan_observations(self) -> bool {
        self.sum().is_nan() && self.bucket_total() < self.count()
    }

    pub(super) fn is_custom(self) -> bool {
        self.layout.binning().is_custom()
    }

    fn bucket_total(self) -> f64 {
        self.ascending_counts().fold(0.0, |total, (_, count)| total + count)
    }

    /// Cuts a bucket around zero at 0, if the histogram lists buckets of only one sign.
    fn one_sided_as_listed(self, bucket: Bucket) -> Bucket {
        Self::one_sided(bucket, |sign: Sign| self.listed(sign).next().is_some())
    }

    /// The estimated number of observations up to `limit`. `None` if the limit is beyond all buckets.
    fn count_up_to(self, limit: f64) -> Option<f64> {
        let mut cumulative = 0.0;
        for (id, count) in self.ascending_counts() {
            let whole = self.bucket(id, count);
            let bucket = if whole.reaches_zero() { self.one_sided_as_listed(whole) } else { whole };
            if bucket.lower >= limit {
                return Some(cumulative);
            }
            if limit < bucket.upper {
                let is_open = bucket.lower == f64::NEG_INFINITY;
                let below_limit = if is_open { count } else { count * self.share_below(bucket, limit) };
                return Some(cumulative + below_limit);
            }
            cumulative += count;
        }
        None
    }

    /// The share of a bucket's observations that are below `value`.
    pub(super) fn share_below(self, bucket: Bucket, value: f64) -> f64 {
        let scale = |x: f64| if self.is_custom() || bucket.reaches_zero() { x } else { x.abs().log2() };
        (scale(value) - scale(bucket.lower)) / (scale(bucket.upper) - scale(bucket.lower))
    }

    /// The value below which this `share` of a bucket's observations are.
    fn value_at(self, bucket: Bucket, share: f64) -> f64 {
        let Bucket { lower, upper, .. } = bucket;
        if self.is_custom() || bucket.reaches_zero() {
            return lower + (upper - lower) * share;
        }
        // The inner bound is the one nearer to zero.
        let (inner, outer) = if lower > 0.0 { (lower, upper) } else { (upper, lower) };
        let share = if lower > 0.0 { share } else { 1.0 - share };
        let [inner_log, outer_log] = [inner, outer].map(|bound| bound.abs().log2());
        (inner_log + (outer_log - inner_log) * share).exp2().copysign(inner)
    }
}

/// The first populated bucket at which the cumulative count reaches `rank`, or else the last bucket; and the
/// cumulative count there.
fn first_to_reach(
    rank: f64,
    buckets: impl Iterator<Item = (BucketId, f64)>,
) -> (Option<(BucketId, f64)>, f64) {
    let mut last = None;
    let mut cumulative = 0.0;
    for (id, count) in buckets {
        last = Some((id, count));
        cumulative += count;
        if count != 0.0 && cumulative >= rank {
            break;
        }
    }
    (last, cumulative)
}
