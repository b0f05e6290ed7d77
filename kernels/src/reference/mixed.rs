//! PromQL on series with histograms or start times, one window at a time.

use super::extended::{self, HistogramSample};
use super::histogram::NaiveHistogram;
use super::inputs::FloatSample;
use super::promql::{self, WindowTimes, extrapolated_distance};
use crate::error::Result;
use crate::function::Function::{self, *};
use crate::histogram::Value;
use crate::mixed::MixedSample;
use crate::rollup::{Modifier, Rollup};
use crate::samples::is_stale_marker;

#[derive(Clone, Debug)]
pub(super) enum NaiveValue {
    Float(f64),
    Histogram(NaiveHistogram),
}

pub(super) struct NaiveSample {
    pub(super) time: i64,
    start: i64,
    pub(super) value: NaiveValue,
}

impl From<MixedSample<'_>> for NaiveSample {
    fn from(MixedSample { time, start, value }: MixedSample<'_>) -> Self {
        let value = match value {
            Value::Float(value) => NaiveValue::Float(value),
            Value::Histogram(histogram) => NaiveValue::Histogram(histogram.into()),
        };
        Self { time, start, value }
    }
}

impl NaiveSample {
    pub(super) fn float(&self) -> Option<f64> {
        if let NaiveValue::Float(value) = self.value { Some(value) } else { None }
    }

    fn histogram(&self) -> Option<&NaiveHistogram> {
        if let NaiveValue::Histogram(histogram) = &self.value { Some(histogram) } else { None }
    }

    fn is_marker(&self) -> bool {
        self.float().is_some_and(is_stale_marker)
    }

    fn has_start(&self) -> bool {
        self.start != 0 && self.start < self.time
    }

    fn is_reset_after(&self, previous: &Self) -> bool {
        let restarts = self.has_start()
            && (self.start > previous.time || self.start == previous.time && previous.has_start());
        let falls = match (&previous.value, &self.value) {
            (NaiveValue::Float(before), NaiveValue::Float(now)) => now < before,
            (NaiveValue::Histogram(before), NaiveValue::Histogram(now)) => now.is_reset_after(before),
            _ => true,
        };
        restarts || falls
    }

    fn differs_from(&self, previous: &Self) -> bool {
        match (&previous.value, &self.value) {
            (NaiveValue::Float(before), NaiveValue::Float(now)) => {
                now != before && !(now.is_nan() && before.is_nan())
            }
            (NaiveValue::Histogram(before), NaiveValue::Histogram(now)) => !now.has_bits_of(before),
            _ => true,
        }
    }
}

/// The result of the `rollup` at one `time` of its grid.
pub(super) fn evaluate(
    rollup: &Rollup,
    samples: &[NaiveSample],
    time: i64,
    parameters: &[f64],
) -> Result<Option<NaiveValue>> {
    let function = rollup.settings.function;
    let modifier = rollup.settings.modifier;
    let times = WindowTimes::at(rollup, time);
    let window = without_markers(samples, times.start, times.end);
    let histograms: Vec<&NaiveHistogram> = window.iter().filter_map(|sample| sample.histogram()).collect();
    let has_both_types = !histograms.is_empty() && histograms.len() < window.len();
    let newest = samples.iter().rfind(|sample| times.start < sample.time && sample.time <= times.end);
    let newest = newest.filter(|sample| !sample.is_marker());

    // The result of the formula for floats, on the samples to which `as_float` gives a value.
    let of_floats = |as_float: fn(&NaiveSample) -> Option<f64>| {
        let mut floats = Vec::new();
        for sample in samples {
            if let Some(value) = as_float(sample) {
                floats.push(FloatSample { time: sample.time, value });
            }
        }
        Ok(promql::evaluate(rollup, &floats, time, parameters)?.map(NaiveValue::Float))
    };

    Ok(match function {
        Changes | Resets if window.is_empty() => None,
        Changes | Resets => {
            let mut compared = Vec::new();
            if modifier.is_some() {
                let anchor = without_markers(samples, times.start - times.lookback, times.start).pop();
                compared.extend(anchor);
            }
            compared.extend(window);
            let is_counted =
                if function == Resets { NaiveSample::is_reset_after } else { NaiveSample::differs_from };
            let count = compared.windows(2).filter(|pair| is_counted(pair[1], pair[0])).count();
            Some(NaiveValue::Float(count as f64))
        }
        _ if modifier.is_some() => {
            let is_smoothed = modifier == Some(Modifier::Smoothed);
            let after = if function == InstantSelector { times.start } else { times.start - times.lookback };
            let until = if is_smoothed { times.end + times.lookback } else { times.end };
            let visible = without_markers(samples, after, until);
            if visible.iter().all(|sample| sample.float().is_some()) {
                return of_floats(NaiveSample::float);
            }
            let Some(visible) = only_histograms(&visible) else { return Ok(None) };
            extended::evaluate(function, is_smoothed, &visible, times).map(NaiveValue::Histogram)
        }
        InstantSelector => newest.map(|sample| sample.value.clone()),
        StartTimestamp => newest.map(|sample| NaiveValue::Float(times.unit.seconds(sample.start))),
        FirstOverTime => window.first().map(|sample| sample.value.clone()),
        LastOverTime => window.last().map(|sample| sample.value.clone()),
        CountOverTime | PresentOverTime | AbsentOverTime | Timestamp | TsOfFirstOverTime
        | TsOfLastOverTime => {
            // These read no value, so any float will do for a histogram.
            return of_floats(|sample| sample.float().or(Some(0.0)));
        }
        Irate | Idelta => window.last_chunk().and_then(|&pair| last_pair(function, pair, times)),
        Rate | Increase | Delta | SumOverTime | AvgOverTime if has_both_types => None,
        Rate | Increase | Delta => extrapolated(function, &window, times),
        SumOverTime | AvgOverTime if !histograms.is_empty() => {
            NaiveHistogram::total(&histograms, function == AvgOverTime).map(NaiveValue::Histogram)
        }
        _ => return of_floats(NaiveSample::float),
    })
}

/// The samples in `(after, until]` that are not markers.
fn without_markers(samples: &[NaiveSample], after: i64, until: i64) -> Vec<&NaiveSample> {
    samples
        .iter()
        .filter(|sample| after < sample.time && sample.time <= until && !sample.is_marker())
        .collect()
}

/// The samples, if all of them are histograms.
fn only_histograms<'a>(samples: &[&'a NaiveSample]) -> Option<Vec<HistogramSample<'a>>> {
    let mut histograms = Vec::new();
    for sample in samples {
        histograms.push(HistogramSample { time: sample.time, histogram: sample.histogram()? });
    }
    Some(histograms)
}

/// `irate` or `idelta`.
fn last_pair(
    function: Function,
    [before, last]: [&NaiveSample; 2],
    times: WindowTimes,
) -> Option<NaiveValue> {
    let is_reset = function == Irate && last.is_reset_after(before);
    let divisor = if function == Irate { times.unit.seconds(last.time - before.time) } else { 1.0 };
    match (&before.value, &last.value) {
        (NaiveValue::Float(before), &NaiveValue::Float(last)) => {
            let change = if is_reset { last } else { last - before };
            Some(NaiveValue::Float(change / divisor))
        }
        (NaiveValue::Histogram(before), NaiveValue::Histogram(last)) => {
            let change = if is_reset { last.clone() } else { last.clone().minus(before)? };
            Some(NaiveValue::Histogram(change.into_change().map(|number| number / divisor)))
        }
        _ => None,
    }
}

/// `rate`, `increase` or `delta` of a `window` whose samples are of one type.
fn extrapolated(function: Function, window: &[&NaiveSample], times: WindowTimes) -> Option<NaiveValue> {
    let first = window.first()?;
    let last = window.last()?;
    let is_counter = function != Delta;
    // Whether the counter is known to have been 0 within the window.
    let starts_inside = is_counter && first.has_start() && first.start > times.start;
    if window.len() < 2 && !starts_inside {
        return None;
    }
    // The factor that extrapolates to the whole window. For histograms, it goes by their counts.
    let factor = |first_value: f64, change: f64| {
        let seconds = |ticks| times.unit.seconds(ticks);
        let mut span = seconds(last.time - first.time);
        let average_gap = span / (window.len() - 1).max(1) as f64;
        let mut lead = extrapolated_distance(seconds(first.time - times.start), average_gap);
        let trail = extrapolated_distance(seconds(times.end - last.time), average_gap);
        if starts_inside {
            span = seconds(last.time - first.start);
            lead = 0.0;
        } else if is_counter && change > 0.0 && first_value >= 0.0 {
            lead = lead.min(span * (first_value / change));
        }
        let divisor = if function == Rate { times.seconds() } else { 1.0 };
        (span + lead + trail) / span / divisor
    };
    match &first.value {
        &NaiveValue::Float(first) => {
            let mut change = last.float()? - first;
            for pair in window.windows(2) {
                if is_counter && pair[1].is_reset_after(pair[0]) {
                    change += pair[0].float()?;
                }
            }
            change += if starts_inside { first } else { 0.0 };
            Some(NaiveValue::Float(change * factor(first, change)))
        }
        NaiveValue::Histogram(first) => {
            let mut change = histogram_change(window, is_counter)?;
            if starts_inside {
                change = change.plus(first)?;
            }
            let factor = factor(first.count, change.count);
            Some(NaiveValue::Histogram(change.into_change().map(|number| number * factor)))
        }
    }
}

/// The last histogram less the first, and for a counter plus what each reset lost.
fn histogram_change(window: &[&NaiveSample], is_counter: bool) -> Option<NaiveHistogram> {
    let mut histograms: Vec<NaiveHistogram> =
        window.iter().filter_map(|sample| sample.histogram().cloned()).collect();
    let mut last = histograms.last()?.clone();
    if !is_counter {
        return last.minus(&histograms[0]);
    }
    let is_reset_at = |nth: usize| window[nth].is_reset_after(window[nth - 1]);
    // After a reset at the second sample, the first is ignored, whatever its buckets.
    if window.len() > 1 && is_reset_at(1) {
        histograms[0] = histograms[1].emptied();
    }
    if histograms.iter().any(|histogram| histogram.is_custom() != last.is_custom()) {
        return None;
    }
    last.coarsen(histograms.iter().map(|histogram| histogram.schema).min()?);
    let mut change = last.minus(&histograms[0])?;
    for nth in 2..histograms.len() {
        if is_reset_at(nth) {
            change = change.plus(&histograms[nth - 1])?;
        }
    }
    Some(change)
}
