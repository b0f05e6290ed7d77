//! Samples that we own, and cutting those that we borrow.

use std::ops::RangeInclusive;

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::{Samples, TimeUnit};

use crate::error::Result;

/// The timestamps, or the values, that fill one cache line.
const SAMPLES_PER_LINE: usize = 8;

/// Those of `samples` that lie at `times`.
#[inline]
pub(crate) fn samples_at<'a>(samples: &Samples<'a>, times: &RangeInclusive<i64>) -> Samples<'a> {
    samples.between(times.start().saturating_sub(1), *times.end())
}

/// The `samples` that lie at `times`, of a series with histograms or start times.
pub(crate) fn mixed_at<'a>(samples: &MixedSamples<'a>, times: &RangeInclusive<i64>) -> MixedSamples<'a> {
    samples.between(times.start().saturating_sub(1), *times.end())
}

/// Samples that we own.
#[derive(Clone, Debug, Default)]
pub(crate) struct SampleCopy {
    pub(crate) timestamps: Vec<i64>,
    pub(crate) values: Vec<f64>,
}

impl SampleCopy {
    pub(crate) fn clear(&mut self) {
        self.timestamps.clear();
        self.values.clear();
    }

    #[inline]
    pub(crate) fn push(&mut self, timestamp: i64, value: f64) {
        self.timestamps.push(timestamp);
        self.values.push(value);
    }

    /// Copies a cache line of each column in turn, so that both arrive from memory at the same time.
    /// That saves about a tenth of a query's time on long series in chunks.
    pub(crate) fn extend(&mut self, samples: &Samples<'_>) {
        let (timestamp_lines, last_timestamps) = samples.timestamps().as_chunks::<SAMPLES_PER_LINE>();
        let (value_lines, last_values) = samples.values().as_chunks::<SAMPLES_PER_LINE>();
        self.timestamps.reserve(samples.len());
        self.values.reserve(samples.len());
        for (timestamps, values) in timestamp_lines.iter().zip(value_lines) {
            self.extend_from_slices(timestamps, values);
        }
        self.extend_from_slices(last_timestamps, last_values);
    }

    #[inline(always)]
    pub(crate) fn extend_from_slices(&mut self, timestamps: &[i64], values: &[f64]) {
        self.timestamps.extend_from_slice(timestamps);
        self.values.extend_from_slice(values);
    }

    /// Sorts by time. Samples at one time keep their order.
    pub(crate) fn sort(&mut self) {
        if !self.timestamps.is_sorted() {
            let mut pairs: Vec<(i64, f64)> =
                self.timestamps.iter().copied().zip(self.values.iter().copied()).collect();
            pairs.sort_by_key(|&(timestamp, _)| timestamp);
            (self.timestamps, self.values) = pairs.into_iter().unzip();
        }
    }

    /// Validates the samples.
    pub(crate) fn samples(&self, unit: TimeUnit) -> Result<Samples<'_>> {
        Ok(Samples::new(&self.timestamps, &self.values, unit)?)
    }
}
