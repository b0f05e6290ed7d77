//! PromQL on series with histograms or start times, one window at a time.

use super::histogram::Naive;
use super::promql::{self, Range};
use crate::error::Result;
use crate::function::Function::{self, *};
use crate::histogram::Value;
use crate::mixed::MixedSample;
use crate::rollup::{Modifier, Rollup};
use crate::samples::is_stale_marker;

#[derive(Clone, Debug)]
pub(super) enum NaiveValue {
    Float(f64),
    Histogram(Naive),
}

pub(super) struct Sample {
    pub(super) time: i64,
    start: i64,
    pub(super) value: NaiveValue,
}

impl From<MixedSample<'_>> for Sample {
    fn from(MixedSample { time, start, value }: MixedSample<'_>) -> Self {
        let value = match value {
            Value::Float(value) => NaiveValue::Float(value),
            Value::Histogram(histogram) => NaiveValue::Histogram(histogram.into()),
        };
        Self { time, start, value }
    }
}

impl Sample {
    pub(super) fn float(&self) -> Option<f64> {
        if let NaiveValue::Float(value) = self.value { Some(value) } else { None }
    }

    fn histogram(&self) -> Option<&Naive> {
        if let NaiveValue::Histogram(histogram) = &self.value { Some(histogram) } else { None }
    }

    fn has_start(&self) -> bool {
        self.start != 0 && self.start < self.time
    }

    fn is_reset_after(&self, previous: &Self) -> bool {
        let restarts = self.has_start()
            && (self.start > previous.time || self.start == previous.time && previous.has_start());
        restarts
            || match (&previous.value, &self.value) {
                (NaiveValue::Float(before), NaiveValue::Float(now)) => now < before,
                (NaiveValue::Histogram(before), NaiveValue::Histogram(now)) => now.is_reset_after(before),
                _ => true,
            }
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

pub(super) fn evaluate(
    rollup: &Rollup,
    samples: &[Sample],
    time: i64,
    parameters: &[f64],
) -> Result<Option<NaiveValue>> {
    let function = rollup.settings.function;
    let modifier = rollup.settings.modifier;
    let range = Range::at(rollup, time);
    let between = |after: i64, until: i64| {
        samples.iter().filter(move |sample| after < sample.time && sample.time <= until)
    };
    let is_live = |sample: &&Sample| !sample.float().is_some_and(is_stale_marker);
    // The plain formula, on the samples that have a `stand_in`.
    let as_floats = |stand_in: fn(&Sample) -> Option<f64>| {
        let floats: Vec<_> =
            samples.iter().filter_map(|sample| Some((sample.time, stand_in(sample)?))).collect();
        Ok(promql::evaluate(rollup, &floats, time, parameters)?.map(NaiveValue::Float))
    };
    let window: Vec<&Sample> = between(range.start, range.end).filter(is_live).collect();
    let anchor = between(range.start - range.lookback, range.start).rfind(is_live);
    let newest = between(range.start, range.end).next_back().filter(is_live);
    let histograms: Vec<&Naive> = window.iter().filter_map(|sample| sample.histogram()).collect();
    Ok(match function {
        Changes | Resets => {
            let all: Vec<&Sample> = modifier.and(anchor).into_iter().chain(window.iter().copied()).collect();
            let counts = if function == Resets { Sample::is_reset_after } else { Sample::differs_from };
            window.first().map(|_| {
                NaiveValue::Float(all.windows(2).filter(|pair| counts(pair[1], pair[0])).count() as f64)
            })
        }
        _ if modifier.is_some() => {
            let is_smoothed = modifier == Some(Modifier::Smoothed);
            let after = if function == InstantSelector { range.start } else { range.start - range.lookback };
            let until = if is_smoothed { range.end + range.lookback } else { range.end };
            let seen = between(after, until).filter(is_live);
            if seen.clone().all(|sample| sample.float().is_some()) {
                return as_floats(Sample::float);
            }
            let seen: Option<Vec<_>> = seen.map(|sample| Some((sample.time, sample.histogram()?))).collect();
            seen.and_then(|seen| super::extended::evaluate(function, is_smoothed, &seen, range))
                .map(NaiveValue::Histogram)
        }
        InstantSelector => newest.map(|sample| sample.value.clone()),
        StartTimestamp => newest.map(|sample| NaiveValue::Float(range.unit.seconds(sample.start))),
        FirstOverTime => window.first().map(|sample| sample.value.clone()),
        LastOverTime => window.last().map(|sample| sample.value.clone()),
        CountOverTime | PresentOverTime | AbsentOverTime | Timestamp | TsOfFirstOverTime
        | TsOfLastOverTime => {
            return as_floats(|sample| sample.float().or(Some(0.0)));
        }
        Irate | Idelta => window.last_chunk().and_then(|&pair| last_pair(function, pair, range)),
        Rate | Increase | Delta | SumOverTime | AvgOverTime
            if (1..window.len()).contains(&histograms.len()) =>
        {
            None
        }
        Rate | Increase | Delta => extrapolated(function, &window, range),
        SumOverTime | AvgOverTime if !histograms.is_empty() => {
            Naive::total(&histograms, function == AvgOverTime).map(NaiveValue::Histogram)
        }
        _ => return as_floats(Sample::float),
    })
}

fn last_pair(function: Function, [before, last]: [&Sample; 2], range: Range) -> Option<NaiveValue> {
    let is_reset = function == Irate && last.is_reset_after(before);
    let divisor = if function == Irate { range.unit.seconds(last.time - before.time) } else { 1.0 };
    match (&before.value, &last.value) {
        (NaiveValue::Float(before), &NaiveValue::Float(last)) => {
            Some(NaiveValue::Float(if is_reset { last } else { last - before } / divisor))
        }
        (NaiveValue::Histogram(before), NaiveValue::Histogram(last)) => {
            let change = if is_reset { last.clone() } else { last.clone().minus(before)? };
            Some(NaiveValue::Histogram(change.into_change().map(|number| number / divisor)))
        }
        _ => None,
    }
}

/// `rate`, `increase` or `delta` of a `window` whose samples are of one type.
fn extrapolated(function: Function, window: &[&Sample], range: Range) -> Option<NaiveValue> {
    let first = window.first()?;
    let last = window.last()?;
    let is_counter = function != Delta;
    let begins_inside = is_counter && first.has_start() && first.start > range.start;
    if window.len() < 2 && !begins_inside {
        return None;
    }
    let factor = |first_size: f64, change: f64| {
        let seconds = |ticks| range.unit.seconds(ticks);
        let mut span = seconds(last.time - first.time);
        let gap = span / (window.len() - 1).max(1) as f64;
        let limited = |distance: f64| if distance >= gap * 1.1 { gap / 2.0 } else { distance };
        let mut lead = limited(seconds(first.time - range.start));
        let trail = limited(seconds(range.end - last.time));
        if begins_inside {
            (span, lead) = (seconds(last.time - first.start), 0.0);
        } else if is_counter && change > 0.0 && first_size >= 0.0 {
            lead = lead.min(span * (first_size / change));
        }
        (span + lead + trail) / span / if function == Rate { seconds(range.end - range.start) } else { 1.0 }
    };
    let Some(first_value) = first.float() else {
        let mut change = histogram_change(window, is_counter)?;
        if begins_inside {
            change = change.plus(first.histogram()?)?;
        }
        let factor = factor(first.histogram()?.count, change.count);
        return Some(NaiveValue::Histogram(change.into_change().map(|number| number * factor)));
    };
    let mut change = last.float()? - first_value;
    for pair in window.windows(2).filter(|pair| is_counter && pair[1].is_reset_after(pair[0])) {
        change += pair[0].float()?;
    }
    change += if begins_inside { first_value } else { 0.0 };
    Some(NaiveValue::Float(change * factor(first_value, change)))
}

/// The last histogram less the first, and for a counter plus what each reset lost.
fn histogram_change(window: &[&Sample], is_counter: bool) -> Option<Naive> {
    let mut all: Vec<Naive> = window.iter().filter_map(|sample| sample.histogram().cloned()).collect();
    let is_reset =
        |nth: usize| is_counter && nth < window.len() && window[nth].is_reset_after(window[nth - 1]);
    if is_reset(1) {
        all[0] = all[1].emptied();
    }
    let mut last = all.last()?.clone();
    if is_counter {
        if all.iter().any(|histogram| histogram.is_custom() != last.is_custom()) {
            return None;
        }
        last.reduce(all.iter().map(|histogram| histogram.schema).min()?);
    }
    (2..all.len())
        .filter(|&nth| is_reset(nth))
        .try_fold(last.minus(&all[0])?, |change, nth| change.plus(&all[nth - 1]))
}
