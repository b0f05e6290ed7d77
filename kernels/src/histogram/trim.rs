//! PromQL's `</` and `>/`, which keep the observations on one side of a limit.

use super::buckets::Bucket;
use super::calculator::Calculator;
use super::layout::{COUNT, SUM, Sign, ZERO_COUNT};
use super::value::Histogram;

/// Which observations stay.
#[derive(Clone, Copy)]
pub(super) enum Kept {
    UpTo(f64),
    Above(f64),
}

/// Some observations, and about where they lie.
#[derive(Clone, Copy, Default)]
struct Share {
    count: f64,
    value: f64,
}

impl Calculator {
    pub(super) fn load_trimmed(&mut self, histogram: Histogram<'_>, kept: Kept) {
        self.load(histogram);
        let row = &mut self.held.row;
        let mut count = 0.0;
        let mut sum = 0.0;
        let mut has_changed = false;
        let mut keep = |position: usize, share: Share| {
            has_changed |= share.count != row[position];
            row[position] = share.count;
            count += share.count;
            sum += share.count * share.value;
        };
        for sign in Sign::BOTH {
            for stretch in histogram.layout.stretches(sign) {
                for (position, index) in (stretch.position..).zip(stretch.indexes.clone()) {
                    if histogram.row[position] != 0.0 {
                        let bucket = histogram.whole_bucket(Some((sign, index)), histogram.row[position]);
                        keep(position, histogram.share_of(bucket, kept));
                    }
                }
            }
        }
        if histogram.zero_count() > 0.0 {
            keep(ZERO_COUNT, histogram.share_of_zero_bucket(kept));
        }
        if has_changed {
            row[COUNT] = count;
            row[SUM] = sum;
            self.compact();
        }
    }
}

impl Histogram<'_> {
    fn share_of(self, bucket: Bucket, kept: Kept) -> Share {
        let Bucket { lower, upper, count, .. } = bucket;
        let at = |count: f64, value: f64| Share { count, value };
        let (Kept::UpTo(limit) | Kept::Above(limit)) = kept;
        let is_inside = lower < limit && limit < upper;
        match kept {
            Kept::UpTo(_) if upper <= limit => at(count, middle(lower, upper, self.is_custom())),
            Kept::Above(_) if lower >= limit => at(count, middle(lower, upper, self.is_custom())),
            _ if !is_inside => Share::default(),
            _ if lower.is_finite() && upper.is_finite() => self.share_inside(bucket, kept, self.is_custom()),
            // A bucket that is open below is taken to start at 0, if it ends above that.
            Kept::UpTo(_) if 0.0 < limit && upper.is_finite() => at(count * limit / upper, limit / 2.0),
            Kept::UpTo(_) if upper <= 0.0 => at(count, limit),
            Kept::Above(_) if 0.0 <= limit && upper.is_finite() => {
                at(count * (1.0 - limit / upper), (limit + upper) / 2.0)
            }
            Kept::Above(_) if lower.is_finite() => at(count, limit),
            _ => Share::default(),
        }
    }

    fn share_of_zero_bucket(self, kept: Kept) -> Share {
        let is_populated = |sign: Sign| self.counts(sign).iter().any(|&count| count != 0.0);
        let bucket = Self::one_sided(self.whole_bucket(None, self.zero_count()), is_populated);
        let whole = Share { count: bucket.count, value: (bucket.lower + bucket.upper) / 2.0 };
        match kept {
            Kept::UpTo(limit) if bucket.lower >= limit => Share::default(),
            Kept::Above(limit) if bucket.lower >= limit => whole,
            Kept::UpTo(limit) if bucket.upper <= limit => whole,
            Kept::Above(limit) if bucket.upper <= limit => Share::default(),
            _ => self.share_inside(bucket, kept, true),
        }
    }

    /// The kept share of a finite `bucket` that has the limit inside it.
    fn share_inside(self, bucket: Bucket, kept: Kept, is_linear: bool) -> Share {
        let (Kept::UpTo(limit) | Kept::Above(limit)) = kept;
        let below = bucket.count * self.position_of(bucket, limit);
        match kept {
            Kept::UpTo(_) => Share { count: below, value: middle(bucket.lower, limit, is_linear) },
            Kept::Above(_) => {
                Share { count: bucket.count - below, value: middle(limit, bucket.upper, is_linear) }
            }
        }
    }
}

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
