//! Ordering the samples of a series that came as rows of a table.
//!
//! Rows have no order, so the result must not depend on the order in which they arrived. Samples are sorted
//! by time, and those at one time by value.

use windrow_kernels::mixed::{MixedBuffer, MixedSample};

/// Whether each timestamp is later than the one before.
pub fn are_increasing(timestamps: &[i64]) -> bool {
    // The sign bits of differences are gathered without a branch, which needs no more than SSE2. Where a
    // difference overflows, the signs of the times themselves decide.
    let negative_unless_later = |(&earlier, &later): (&i64, &i64)| {
        let difference = earlier.wrapping_sub(later);
        !(difference ^ ((earlier ^ later) & (difference ^ earlier)))
    };
    let neighbours = timestamps.iter().zip(timestamps.get(1..).unwrap_or_default());
    let signs = neighbours.map(negative_unless_later).fold(0, |signs, sign| signs | sign);
    signs >= 0
}

/// Sorts a pair of columns.
pub fn sort_rows(timestamps: &mut [i64], values: &mut [f64]) {
    if are_increasing(timestamps) {
        return;
    }
    let mut samples: Vec<(i64, f64)> = timestamps.iter().copied().zip(values.iter().copied()).collect();
    // The stable sort merges the sorted runs that partitions contribute in linear time.
    samples.sort_by(|(time, value), (other_time, other_value)| {
        time.cmp(other_time).then_with(|| value.total_cmp(other_value))
    });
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
