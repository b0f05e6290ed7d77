//! Going through a histogram's buckets with their bounds.

use std::fmt;

use super::layout::Sign;
use super::value::Histogram;
use crate::pointwise::format_compact;

/// One bucket of a histogram.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Bucket {
    /// Its lower bound.
    pub lower: f64,
    /// Its upper bound.
    pub upper: f64,
    /// Whether an observation at the lower bound is in it.
    pub includes_lower: bool,
    /// Whether an observation at the upper bound is in it.
    pub includes_upper: bool,
    /// The number of observations in this bucket alone: it is not cumulative.
    pub count: f64,
}

impl Bucket {
    /// Whether it reaches zero, so that observations in it cannot be spread by their logarithm.
    pub(super) fn reaches_zero(&self) -> bool {
        self.lower <= 0.0 && 0.0 <= self.upper
    }
}

/// Names a bucket without computing its bounds.
#[derive(Clone, Copy)]
pub(super) enum BucketId {
    Zero,
    /// The bucket of this sign and index.
    Listed(Sign, i32),
}

impl<'a> Histogram<'a> {
    /// The buckets that hold observations, in ascending order, as Prometheus's API shows them: no bucket
    /// reaches into the zero bucket, which is itself left out unless its count is above 0.
    pub fn buckets(self) -> impl Iterator<Item = Bucket> + use<'a> {
        self.ascending_counts()
            .filter(|&(_, count)| count != 0.0)
            .map(move |(id, count)| self.bucket(id, count))
    }

    /// The listed buckets in ascending order, and the zero bucket if its count is above 0.
    pub(super) fn ascending_counts(self) -> impl DoubleEndedIterator<Item = (BucketId, f64)> + use<'a> {
        self.ascending_counts_with(self.zero_count() > 0.0)
    }

    fn ascending_counts_with(
        self,
        has_zero: bool,
    ) -> impl DoubleEndedIterator<Item = (BucketId, f64)> + use<'a> {
        let side =
            move |sign| self.listed(sign).map(move |(index, count)| (BucketId::Listed(sign, index), count));
        let zero = has_zero.then(|| (BucketId::Zero, self.zero_count()));
        side(Sign::Negative).rev().chain(zero).chain(side(Sign::Positive))
    }

    /// A bucket without its part that lies in the zero bucket.
    pub(super) fn bucket(self, id: BucketId, count: f64) -> Bucket {
        let mut bucket = self.whole_bucket(id, count);
        let threshold = self.layout.zero_threshold();
        if 0.0 < bucket.lower && bucket.lower < threshold {
            bucket.lower = threshold;
        } else if -threshold < bucket.upper && bucket.upper < 0.0 {
            bucket.upper = -threshold;
        }
        bucket
    }

    /// A bucket with the bounds of its binning, even if it overlaps the zero bucket.
    pub(super) fn whole_bucket(self, id: BucketId, count: f64) -> Bucket {
        let binning = self.layout.binning();
        let (lower, upper) = match id {
            BucketId::Zero => (-binning.zero_threshold, binning.zero_threshold),
            BucketId::Listed(Sign::Positive, index) => (binning.bound(index - 1), binning.bound(index)),
            BucketId::Listed(Sign::Negative, index) => (-binning.bound(index), -binning.bound(index - 1)),
        };
        let (includes_lower, includes_upper) = match id {
            BucketId::Zero => (true, true),
            BucketId::Listed(Sign::Positive, index) => (binning.is_custom() && index == 0, true),
            BucketId::Listed(Sign::Negative, _) => (true, false),
        };
        Bucket { lower, upper, includes_lower, includes_upper, count }
    }

    /// Cuts a bucket around zero at 0, if the histogram `has` buckets of only one sign.
    pub(super) fn one_sided(mut bucket: Bucket, has: impl Fn(Sign) -> bool) -> Bucket {
        match Sign::BOTH.map(has) {
            [true, false] => bucket.lower = 0.0,
            [false, true] => bucket.upper = 0.0,
            _ => {}
        }
        bucket
    }
}

/// As Prometheus writes it, for instance in the label of `count_values`.
impl fmt::Display for Histogram<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{count:{}, sum:{}", format_compact(self.count()), format_compact(self.sum()))?;
        for (id, count) in self.ascending_counts_with(true).filter(|&(_, count)| count != 0.0) {
            let bucket = self.whole_bucket(id, count);
            let opening = if bucket.includes_lower { '[' } else { '(' };
            let closing = if bucket.includes_upper { ']' } else { ')' };
            let [lower, upper, count] = [bucket.lower, bucket.upper, count].map(format_compact);
            write!(f, ", {opening}{lower},{upper}{closing}:{count}")?;
        }
        f.write_str("}")
    }
}
