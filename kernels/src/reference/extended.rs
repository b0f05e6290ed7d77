//! PromQL's `anchored` and `smoothed` selectors on histograms, one window at a time.

use super::histogram::Naive;
use super::promql::Range;
use crate::function::Function;
use crate::histogram::ResetHint;

type Sample<'a> = (i64, &'a Naive);

/// The result of one window. `samples` are all those that the selector reads.
pub(super) fn evaluate(
    function: Function,
    is_smoothed: bool,
    samples: &[Sample<'_>],
    range: Range,
) -> Option<Naive> {
    let newest_until = |time: i64| samples.iter().rposition(|sample| sample.0 <= time);
    let first = newest_until(range.start).unwrap_or(0);
    let newest = newest_until(range.end)?;
    let ends_on_a_line = is_smoothed && samples[newest].0 < range.end && newest + 1 < samples.len();
    let last = newest + usize::from(ends_on_a_line);
    if function == Function::InstantSelector {
        let (time, histogram) = samples[newest];
        let is_counter = samples[newest..=last].iter().any(|sample| sample.1.hint != ResetHint::Gauge);
        return match ends_on_a_line {
            true if histogram.is_custom() != samples[last].1.is_custom() => None,
            true => line([samples[newest], samples[last]], range.end, is_counter),
            false if time < range.end => Some(histogram.clone().with_hint(ResetHint::Unknown)),
            false => Some(histogram.clone()),
        };
    }
    let read = &samples[first..=last];
    let is_counter = function != Function::Delta;
    if samples[last].0 <= range.start
        || read.iter().any(|sample| sample.1.is_custom() != read[0].1.is_custom())
    {
        return None;
    }
    let starts_on_a_line = is_smoothed && read[0].0 < range.start;
    let mut sequence: Vec<Naive> = read.iter().map(|sample| sample.1.clone()).collect();
    if starts_on_a_line {
        sequence[0] = line(*read.first_chunk()?, range.start, is_counter)?;
    }
    if ends_on_a_line {
        *sequence.last_mut()? = line(*read.last_chunk()?, range.end, is_counter)?;
    }
    let mut change = sequence.last()?.clone().minus(&sequence[0])?;
    // A line across a reset starts from zero, so that reset is not counted again.
    let untested = usize::from(starts_on_a_line && read[1].1.is_reset_after(read[0].1));
    for pair in
        sequence.windows(2).skip(untested).filter(|pair| is_counter && pair[1].is_reset_after(&pair[0]))
    {
        change = change.plus(&pair[0])?;
    }
    let divisor = if function == Function::Rate { range.unit.seconds(range.end - range.start) } else { 1.0 };
    Some(change.into_change().map(|number| number / divisor))
}

fn line([(t1, y1), (t2, y2)]: [Sample<'_>; 2], time: i64, is_counter: bool) -> Option<Naive> {
    let share = (time - t1) as f64 / (t2 - t1) as f64;
    if is_counter && y2.is_reset_after(y1) {
        return Some(y2.clone().map(|number| number * share));
    }
    y2.clone().minus(y1)?.map(|number| number * share).plus(y1)
}
