//! PromQL's `anchored` and `smoothed` selectors on histograms, one window at a time.

use super::histogram::NaiveHistogram;
use super::promql::WindowTimes;
use crate::function::Function;
use crate::histogram::ResetHint;

#[derive(Clone, Copy)]
pub(super) struct HistogramSample<'a> {
    pub(super) time: i64,
    pub(super) histogram: &'a NaiveHistogram,
}

/// The result of one window. `samples` are all those that the selector reads.
pub(super) fn evaluate(
    function: Function,
    is_smoothed: bool,
    samples: &[HistogramSample<'_>],
    times: WindowTimes,
) -> Option<NaiveHistogram> {
    let newest_until = |time: i64| samples.iter().rposition(|sample| sample.time <= time);
    let first = newest_until(times.start).unwrap_or(0);
    let newest = newest_until(times.end)?;
    let interpolates_end = is_smoothed && samples[newest].time < times.end && newest + 1 < samples.len();
    let last = if interpolates_end { newest + 1 } else { newest };
    if function == Function::InstantSelector {
        return smoothed_sample(&samples[newest..=last], times.end);
    }

    let used = &samples[first..=last];
    if samples[last].time <= times.start || has_both_kinds(used) {
        return None;
    }
    let is_counter = function != Function::Delta;
    let interpolates_start = is_smoothed && used[0].time < times.start;
    let mut histograms: Vec<NaiveHistogram> = used.iter().map(|sample| sample.histogram.clone()).collect();
    if interpolates_start {
        histograms[0] = interpolate(*used.first_chunk()?, times.start, is_counter)?;
    }
    if interpolates_end {
        *histograms.last_mut()? = interpolate(*used.last_chunk()?, times.end, is_counter)?;
    }

    let mut change = histograms.last()?.clone().minus(&histograms[0])?;
    if is_counter {
        // Interpolating across a reset starts from zero, so that reset is not counted again.
        let skips_first_pair = interpolates_start && used[1].histogram.is_reset_after(used[0].histogram);
        for pair in histograms.windows(2).skip(usize::from(skips_first_pair)) {
            if pair[1].is_reset_after(&pair[0]) {
                change = change.plus(&pair[0])?;
            }
        }
    }
    let divisor = if function == Function::Rate { times.seconds() } else { 1.0 };
    Some(change.into_change().map(|number| number / divisor))
}

/// The result of `m smoothed` at `time`. `samples` has the newest sample until then, and the next one if the
/// result lies between the two.
fn smoothed_sample(samples: &[HistogramSample<'_>], time: i64) -> Option<NaiveHistogram> {
    match *samples {
        [newest] if newest.time < time => Some(newest.histogram.clone().with_hint(ResetHint::Unknown)),
        [newest] => Some(newest.histogram.clone()),
        [earlier, later] if !has_both_kinds(samples) => {
            let is_counter = samples.iter().any(|sample| sample.histogram.hint != ResetHint::Gauge);
            interpolate([earlier, later], time, is_counter)
        }
        _ => None,
    }
}

/// Whether some histograms are exponential and others custom.
fn has_both_kinds(samples: &[HistogramSample<'_>]) -> bool {
    samples.iter().any(|sample| sample.histogram.is_custom() != samples[0].histogram.is_custom())
}

/// The histogram at `time`, on the straight line between two samples.
fn interpolate(
    [earlier, later]: [HistogramSample<'_>; 2],
    time: i64,
    is_counter: bool,
) -> Option<NaiveHistogram> {
    let share = (time - earlier.time) as f64 / (later.time - earlier.time) as f64;
    if is_counter && later.histogram.is_reset_after(earlier.histogram) {
        return Some(later.histogram.clone().map(|number| number * share));
    }
    let change = later.histogram.clone().minus(earlier.histogram)?;
    change.map(|number| number * share).plus(earlier.histogram)
}
