//! One sample of either type, and what may happen between it and the one before.

use crate::histogram::Value;
use crate::samples::{STALE_MARKER, is_stale_marker};

/// A float or a histogram at a time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MixedSample<'a> {
    /// Its timestamp.
    pub time: i64,
    /// When its counter began to count, in the same unit. Zero if that is not known.
    pub start: i64,
    /// What was measured.
    pub value: Value<'a>,
}

impl<'a> MixedSample<'a> {
    /// A sample without a start time. As in Prometheus, a histogram whose sum is a staleness marker becomes
    /// that marker.
    #[inline]
    pub fn new(time: i64, value: Value<'a>) -> Self {
        let is_marker = value.histogram().is_some_and(|histogram| is_stale_marker(histogram.sum()));
        Self { time, start: 0, value: if is_marker { Value::Float(STALE_MARKER) } else { value } }
    }

    /// This sample with a `start` time.
    #[inline]
    #[must_use]
    pub const fn with_start(self, start: i64) -> Self {
        Self { start, ..self }
    }

    /// This sample without its reset hint, for when it gets another predecessor and the hint no longer holds.
    /// A gauge stays a gauge.
    #[doc(hidden)]
    #[must_use]
    pub fn detached(self) -> Self {
        match self.value {
            Value::Histogram(histogram) => {
                Self { value: Value::Histogram(histogram.with_hint(histogram.hint().detached())), ..self }
            }
            Value::Float(_) => self,
        }
    }

    /// Whether it is a staleness marker.
    #[inline]
    pub fn is_marker(&self) -> bool {
        self.value.float().is_some_and(is_stale_marker)
    }

    /// Whether its counter was *reset* since the `previous` sample: it fell, or it restarted.
    pub(crate) fn is_reset_after(&self, previous: &MixedSample<'_>) -> bool {
        self.falls_from(previous) || self.restarts_after(previous)
    }

    /// Whether the values show a reset. A change of type counts as a reset.
    #[inline]
    pub(crate) fn falls_from(&self, previous: &MixedSample<'_>) -> bool {
        match (previous.value, self.value) {
            (Value::Float(before), Value::Float(now)) => now < before,
            (Value::Histogram(before), Value::Histogram(now)) => now.is_reset_after(before),
            _ => true,
        }
    }

    /// Whether the start times show a reset. A start at the time of the previous sample is a reset only if
    /// that sample has a start too, since otherwise it means "since we first saw this series".
    #[inline]
    pub(crate) fn restarts_after(&self, previous: &MixedSample<'_>) -> bool {
        self.has_start()
            && (self.start > previous.time || self.start == previous.time && previous.has_start())
    }

    /// Whether its counter began anew while the `previous` one was still counting.
    #[inline]
    pub(crate) fn overlaps(&self, previous: &MixedSample<'_>) -> bool {
        self.start != 0 && self.start < previous.time && self.start != previous.start
    }

    /// Whether `changes` counts the pair of the `previous` sample and this one.
    pub(crate) fn differs_from(&self, previous: &MixedSample<'_>) -> bool {
        match (previous.value, self.value) {
            (Value::Float(before), Value::Float(now)) => now != before && !(now.is_nan() && before.is_nan()),
            (Value::Histogram(before), Value::Histogram(now)) => now != before,
            _ => true,
        }
    }

    #[inline]
    pub(crate) fn has_start(&self) -> bool {
        self.start != 0 && self.start < self.time
    }
}
