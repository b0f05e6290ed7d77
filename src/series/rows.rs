//! Ordering the samples of a series that came as rows of a table.
//!
//! Rows have no order, so nothing may be left of the one in which they arrived. Samples are sorted by time,
//! and those at one time by value.

use windrow_kernels::mixed::{MixedBuffer, MixedSample};

/// Whether each timestamp is later than the one before.
pub fn are_increasing(timestamps: &[i64]) -> bool {
    // The sign bits of differences are gathered without a branch, which needs no more than SSE2. Where a
    // difference overflows, the signs of the times themselves decide.
    let is_not_later = |(&earlier, &later): (&i64, &i64)| {
        let difference = earlier.wrapping_sub(later);
        !(difference ^ ((earlier ^ later) & (difference ^ earlier)))
    };
    timestamps
        .iter()
        .zip(timestamps.get(1..).unwrap_or_default())
        .map(is_not_later)
        .fold(0, |all, one| all | one)
        >= 0
}

/// Sorts a pair of columns.
pub fn sort_rows(timestamps: &mut [i64], values: &mut [f64]) {
    if are_increasing(timestamps) {
        return;
    }
    let mut samples: Vec<(i64, f64)> = timestamps.iter().copied().zip(values.iter().copied()).collect();
    // The stable sort merges the sorted runs that partitions contribute in linear time.
    samples.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.total_cmp(&b.1)));
    for ((time, value), sample) in timestamps.iter_mut().zip(values).zip(samples) {
        (*time, *value) = sample;
    }
}

/// Sorts samples that may be histograms or have start times. Their reset hints are taken to speak of that
/// order.
pub fn sort_mixed_rows(mut samples: Vec<MixedSample<'_>>) -> MixedBuffer {
    samples.sort_by(|a, b| a.time.cmp(&b.time).then_with(|| a.value.size().total_cmp(&b.value.size())));
    let mut sorted = MixedBuffer::new();
    for sample in samples {
        sorted.push(sample);
    }
    sorted
}
