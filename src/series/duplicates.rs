//! Choosing among samples that share a timestamp, which PromQL does not allow.

use std::fmt::Display;

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample, MixedSamples};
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
    /// Keep the greatest. Of a histogram, that is its count.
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
    pub(crate) fn deduplicate(self, samples: &Samples<'_>, out: &mut SampleCopy) -> Result<(), i64> {
        out.clear();
        self.append(samples, out)
    }

    /// Like [`deduplicate`](Self::deduplicate), but adds to `out`, whose last sample may not be later than
    /// the first of `samples`.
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

    /// [`deduplicate`](Self::deduplicate) for a series with histograms or start times. It copies only if it
    /// must.
    pub(crate) fn deduplicate_mixed<'a>(
        self,
        samples: MixedSamples<'a>,
        out: &'a mut MixedBuffer,
    ) -> Result<MixedSamples<'a>, i64> {
        if !samples.has_duplicates() {
            return Ok(samples);
        }
        out.clear();
        let mut rest = samples.iter().peekable();
        while let Some(mut kept) = rest.next() {
            while let Some(later) = rest.next_if(|later| later.time == kept.time) {
                kept = self.choose_sample(kept, later).ok_or(later.time)?;
            }
            out.push(kept);
        }
        Ok(out.samples(samples.unit()).expect("some of a series' samples, in order, are a series"))
    }

    /// [`choose`](Self::choose) for samples of either type.
    pub(crate) fn choose_sample<'a>(
        self,
        earlier: MixedSample<'a>,
        later: MixedSample<'a>,
    ) -> Option<MixedSample<'a>> {
        // One copy of a sample may lack the start time or the hint. Their order must not decide which is
        // kept.
        let detail = |sample: MixedSample<'_>| {
            let has_start = sample.start != 0;
            let hint = sample.value.histogram().map(|histogram| histogram.hint() as u8);
            (has_start, sample.start, hint)
        };
        let tells_as_much = detail(earlier) >= detail(later);
        let keeps_earlier = match (self, earlier.value, later.value) {
            (Self::First, ..) => true,
            (Self::Last, ..) => false,
            (Self::Refuse, Value::Histogram(a), Value::Histogram(b)) if a == b => tells_as_much,
            (Self::Max, a, b) | (_, a @ Value::Float(_), b @ Value::Float(_)) => {
                let kept = self.choose(a.size(), b.size())?.to_bits();
                let fits_earlier = kept == a.size().to_bits();
                let fits_later = kept == b.size().to_bits();
                fits_earlier && (!fits_later || tells_as_much)
            }
            (Self::Refuse, ..) => return None,
        };
        Some(if keeps_earlier { earlier } else { later })
    }

    /// The value to keep of two at one time, or `None` if this policy refuses them.
    pub(crate) fn choose(self, earlier: f64, later: f64) -> Option<f64> {
        let is_same = earlier == later
            || (earlier.is_nan() && later.is_nan() && is_stale_marker(earlier) == is_stale_marker(later));
        match self {
            Self::Refuse => is_same.then_some(earlier),
            Self::First => Some(earlier),
            Self::Last => Some(later),
            Self::Max => {
                let later_wins = later > earlier || (earlier.is_nan() && !is_stale_marker(later));
                Some(if later_wins { later } else { earlier })
            }
        }
    }
}

/// The error for a conflict in `series` at `time`, which is in `unit`.
pub(crate) fn conflict_error(series: impl Display, time: i64, unit: TimeUnit) -> Error {
    Error::ConflictingSamples { series: series.to_string(), time_ms: time.div_euclid(unit.per_millisecond()) }
}
