//! Choosing among the samples that several rules record for one series and time.

use std::ops::Range;

use windrow_kernels::is_stale_marker;
use windrow_kernels::mixed::MixedBuffer;

use crate::series::{Duplicates, SampleCopy};

/// Leaves one sample per time in the `rows` of a series that several rules may record: the first that
/// is no marker. Returns how many other values that drops.
pub(super) fn deduplicate_floats(all: &mut SampleCopy, rows: &mut Range<usize>) -> usize {
    let timestamps = &mut all.timestamps[rows.clone()];
    let values = &mut all.values[rows.clone()];
    if timestamps.is_sorted_by(|a, b| a < b) {
        return 0;
    }
    let mut samples: Vec<_> = timestamps.iter().copied().zip(values.iter().copied()).collect();
    samples.sort_by_key(|&(time, value)| (time, is_stale_marker(value)));
    let mut conflicts = 0;
    samples.dedup_by(|&mut (time, value), &mut (kept_time, kept_value)| {
        let is_duplicate = time == kept_time;
        if is_duplicate && !is_stale_marker(value) && Duplicates::Refuse.choose(kept_value, value).is_none() {
            conflicts += 1;
        }
        is_duplicate
    });
    for (nth, &(time, value)) in samples.iter().enumerate() {
        timestamps[nth] = time;
        values[nth] = value;
    }
    rows.end = rows.start + samples.len();
    conflicts
}

/// Leaves one sample per time in a series with histograms, and returns the number of conflicts.
pub(super) fn deduplicate_mixed(all: &mut MixedBuffer) -> usize {
    if all.timestamps().is_sorted_by(|a, b| a < b) {
        return 0;
    }
    let original = std::mem::take(all);
    let mut samples: Vec<_> = original.iter().collect();
    samples.sort_by_key(|sample| (sample.time, sample.is_marker()));
    let mut conflicts = 0;
    for same_time in samples.chunk_by(|a, b| a.time == b.time) {
        let kept = same_time[0];
        let later = same_time[1..].iter().filter(|later| !later.is_marker());
        conflicts += later.filter(|&&later| Duplicates::Refuse.choose_sample(kept, later).is_none()).count();
        all.push(kept);
    }
    conflicts
}
