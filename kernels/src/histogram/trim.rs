//! PromQL's `</` and `>/`, which keep the observations on one side of a limit.

use super::buckets::{Bucket, BucketId};
use super::calculator::Calculator;
use super::layout::{COUNT, SUM, Sign, ZERO_COUNT};
use super::value::Histogram;

/// Which side of a limit a trim keeps.
#[derive(Clone, Copy)]
pub(super) enum KeptSide {
    UpTo(f64),
    Above(f64),
}

/// Some observations, and about where they lie.
#[derive(Clone, Copy, Default)]
struct Observations {
    count: f64,
    value: f64,
}

impl Calculator {
    /// Loads the observations of `histogram` that are on the `kept` side of a limit.
    pub(super) fn load_trimmed(&mut self, histogram: Histogram<'_>, kept: KeptSide) {
        self.load(histogram);
        let row = &mut self.current.row;
        let mut count = 0.0;
        let mut sum = 0.0;
        let mut has_changed = false;
        let mut keep = |position: usize, observations: Observations| {
            has_changed |= observations.count != row[position];
            row[position] = observations.count;
            count += observations.count;
            sum += observations.count * observations.value;
        };
        for sign in Sign::BOTH {
            for span in histogram.layout.bucket_spans(sign) {
                for (position, index) in (span.position..).zip(span.indexes.clone()) {
                    if histogram.row[position] != 0.0 {
                        let bucket =
                            histogram.whole_bucket(BucketId::Listed(sign, index), histogram.row[position]);
                        keep(position, histogram.kept_of(bucket, kept));
                    }
                }
            }
        }
        if histogram.zero_count() > 0.0 {
            keep(ZERO_COUNT, histogram.kept_of_zero_bucket(kept));
        }
        if has_changed {
            row[COUNT] = count;
            row[SUM] = sum;
            self.compact();
        }
    }
}

impl Histogram<'_> {
    /// The observations of a `bucket` that are kept.
    fn kept_of(self, bucket: Bucket, kept: KeptSide) -> Observations {
        let Bucket { lower, upper, count, .. } = bucket;
        let at = |count: f64, value: f64| Observations { count, value };
        let (KeptSide::UpTo(limit) | KeptSide::Above(limit)) = kept;
        let is_inside = lower < limit && limit < upper;
        match kept {
            KeptSide::UpTo(_) if upper <= limit => at(count, middle(lower, upper, self.is_custom())),
            KeptSide::Above(_) if lower >= limit => at(count, middle(lower, upper, self.is_custom())),
            _ if !is_inside => Observations::default(),
            _ if lower.is_finite() && upper.is_finite() => {
                self.kept_of_cut_bucket(bucket, kept, self.is_custom())
            }
            // A bucket that is open below is taken to start at 0, if it ends above that.
            KeptSide::UpTo(_) if 0.0 < limit && upper.is_finite() => at(count * limit / upper, limit / 2.0),
            KeptSide::UpTo(_) if upper <= 0.0 => at(count, limit),
            KeptSide::Above(_) if 0.0 <= limit && upper.is_finite() => {
                at(count * (1.0 - limit / upper), (limit + upper) / 2.0)
            }
            KeptSide::Above(_) if lower.is_finite() => at(count, limit),
            _ => Observations::default(),
        }
    }

    fn kept_of_zero_bucket(self, kept: KeptSide) -> Observations {
        let is_populated = |sign: Sign| self.counts(sign).iter().any(|&count| count != 0.0);
        let bucket = Self::one_sided(self.whole_bucket(BucketId::Zero, self.zero_count()), is_populated);
        let whole = Observations { count: bucket.count, value: (bucket.lower + bucket.upper) / 2.0 };
        match kept {
            KeptSide::UpTo(limit) if bucket.lower >= limit => Observations::default(),
            KeptSide::Above(limit) if bucket.lower >= limit => whole,
            KeptSide::UpTo(limit) if bucket.upper <= limit => whole,
            KeptSide::Above(limit) if bucket.upper <= limit => Observations::default(),
            _ => self.kept_of_cut_bucket(bucket, kept, true),
        }
    }

    /// The kept observations of a finite `bucket` that has the limit inside it.
    fn kept_of_cut_bucket(self, bucket: Bucket, kept: KeptSide, is_linear: bool) -> Observations {
        let (KeptSide::UpTo(limit) | KeptSide::Above(limit)) = kept;
        let below = bucket.count * self.share_below(bucket, limit);
        match kept {
            KeptSide::UpTo(_) => Observations { count: below, value: middle(bucket.lower, limit, is_linear) },
            KeptSide::Above(_) => {
                Observations { count: bucket.count - below, value: middle(limit, bucket.upper, is_linear) }
            }
        }
    }
}

/// Where the observations between two bounds are taken to lie.
fn middle(lower: f64, upper: f64, is_linear: bool) -> f64 {
    match (lower.is_finite(), upper.is_finite()) {
        (false, false) => 0.0,
        (true, false) => lower,
        (false, true) if upper > 0.0 => upper / 2.0,
        (false, true) => upper,
        (true, true) if is_linear => (lower + upper) / 2.0,
        (true, true) => (lower * upper).abs().sqrt().copysign(upper),
    }
}
