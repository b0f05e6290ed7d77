//! Settling samples that share a timestamp, which PromQL does not allow.

use std::fmt::Display;

use windrow_kernels::{Samples, TimeUnit, is_stale_marker};

use super::SampleCopy;
use crate::error::Error;

/// What to do with different values of one series at one time. Identical samples count once.
///
/// The policy of a [`Storage`](crate::storage::Storage) holds in both dialects. That of an
/// [`Executor`](crate::Executor::duplicates) holds in PromQL, since MetricsQL can read every sample.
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
        self.append(samples, out)
    }

    /// Like [`settle`](Self::settle), but adds to `out`, whose last sample may not be later than the first of `samples`.
    #[inline]
    pub(crate) fn append(self, samples: &Samples<'_>, out: &mut SampleCopy) -> Result<(), i64> {
        if !samples.facts().has_duplicates() && out.timestamps.last() != samples.timestamps().first() {
            out.extend(samples);
            return Ok(());
        }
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

    /// The value to keep of two at one time, or `None` if this policy refuses them.
    pub fn choose(self, earlier: f64, later: f64) -> Option<f64> {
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

/// The error for a conflict in `series` at `time`, which is in `unit`.
pub(crate) fn conflict_error(series: impl Display, time: i64, unit: TimeUnit) -> Error {
    Error::ConflictingSamples { series: series.to_string(), time_ms: time.div_euclid(unit.per_millisecond()) }
}
