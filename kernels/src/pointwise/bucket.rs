//! One bucket of a classic histogram at one point.

/// How many observations were at most `bound`.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::exhaustive_structs, reason = "not a stable API")]
pub struct ClassicBucket {
    /// The `le` label.
    pub bound: f64,
    /// The cumulative count. In MetricsQL a missing count is NaN.
    pub count: f64,
}

/// What lies before the first bucket.
pub(crate) const ORIGIN: ClassicBucket = ClassicBucket { bound: 0.0, count: 0.0 };

/// PromQL takes neighbouring counts for equal if they differ by less than this share of their sum.
pub(super) const COUNT_TOLERANCE: f64 = 1e-12;

/// Adds up the counts of equal bounds.
pub(crate) fn coalesce(buckets: &mut Vec<ClassicBucket>) {
    buckets.dedup_by(|later, earlier| {
        let is_same = later.bound == earlier.bound;
        if is_same {
            earlier.count += later.count;
        }
        is_same
    });
}
