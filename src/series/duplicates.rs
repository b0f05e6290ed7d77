//! Settling samples that share a timestamp, which PromQL does not allow.

use windrow_kernels::{Samples, is_stale_marker};

use super::SampleCopy;

/// What PromQL does with different values of one series at one time.
///
/// Identical samples always count once. MetricsQL keeps every sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Duplicates {
    /// Fail with [`Error::ConflictingSamples`](crate::Error::ConflictingSamples).
    #[default]
    Refuse,
    /// Keep the one that came first.
    First,
    /// Keep the one that came last.
    Last,
    /// Keep the greatest.
    Max,
}

impl Duplicates {
    #[cfg(feature = "backfill")]
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Refuse => "refuse",
            Self::First => "first",
            Self::Last => "last",
            Self::Max => "max",
        }
    }

    /// Copies `samples` with one per timestamp, or returns the timestamp of a refused conflict.
    pub(crate) fn settle(self, samples: &Samples<'_>, out: &mut SampleCopy) -> Result<(), i64> {
        out.clear();
        for (&timestamp, &value) in samples.timestamps().iter().zip(samples.values()) {
            match out.values.last_mut() {
                Some(kept) if out.timestamps.last() == Some(&timestamp) => {
                    *kept = self.choose(*kept, value).ok_or(timestamp)?
                }
                _ => out.push(timestamp, value),
            }
        }
        Ok(())
    }

    pub(crate) fn choose(self, earlier: f64, later: f64) -> Option<f64> {
        let is_same = earlier == later
            || (earlier.is_nan() && later.is_nan() && is_stale_marker(earlier) == is_stale_marker(later));
        match self {
            Self::Refuse => is_same.then_some(earlier),
            Self::First => Some(earlier),
            Self::Last => Some(later),
            Self::Max => Some(if later > earlier || (earlier.is_nan() && !is_stale_marker(later)) {
                later
            } else {
                earlier
            }),
        }
    }
}
