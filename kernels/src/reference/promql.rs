//! PromQL, one window at a time.

use super::inputs::{Sample, between, values_of};
use super::statistics::{add, compensated_sum, mean, quantile, smoothed_level};
use crate::error::{Error, Result};
use crate::function::Function::{self, *};
use crate::rollup::{Modifier, Rollup};
use crate::samples::is_stale_marker;
use crate::time::TimeUnit;

pub(super) fn refuse_duplicates(rollup: &Rollup, samples: &[Sample]) -> Result<()> {
    let repeated =
        samples.windows(2).find(|pair| pair[0].0 == pair[1].0 && rollup.reach().contains(&pair[0].0));
    repeated.map_or(Ok(()), |pair| Err(Error::DuplicateTimestamp { timestamp: pair[0].0 }))
}

/// The window `(start, end]` of the evaluation at `time`.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub(super) start: i64,
    pub(super) end: i64,
    time: i64,
    pub(super) lookback: i64,
    pub(super) unit: TimeUnit,
}

impl Range {
    pub(super) fn at(rollup: &Rollup, time: i64) -> Self {
        let settings = &rollup.settings;
        let end = settings.at.unwrap_or(time) - settings.offset;
        let lookback = settings.lookback_or_default();
        Self { start: end - settings.window.unwrap_or(lookback), end, time, lookback, unit: settings.unit }
    }
}

pub(super) fn evaluate(
    rollup: &Rollup,
    samples: &[Sample],
    time: i64,
    parameters: &[f64],
) -> Result<Option<f64>> {
    let settings = &rollup.settings;
    let function = settings.function;
    let range = Range::at(rollup, time);
    let Range { end, lookback, .. } = range;
    let live = |after: i64, until: i64| -> Vec<Sample> {
        between(samples, after, until).iter().copied().filter(|&(_, value)| !is_stale_marker(value)).collect()
    };
    if let Some(modifier) = settings.modifier {
        let ahead = if modifier == Modifier::Smoothed { lookback } else { 0 };
        return Ok(extended(function, modifier, &live(range.start - lookback, end + ahead), range));
    }
    if function.takes_lookback() {
        let newest = between(samples, range.start, end).last().filter(|&&(_, value)| !is_stale_marker(value));
        return Ok(newest.map(|&(time, value)| match function {
            Timestamp => range.unit.seconds(time),
            StartTimestamp => 0.0,
            _ => value,
        }));
    }
    let window = live(range.start, end);
    if window.is_empty() {
        return Ok((function == AbsentOverTime).then_some(1.0));
    }
    if function == DoubleExponentialSmoothing {
        for (name, &found) in ["smoothing factor", "trend factor"].into_iter().zip(parameters) {
            if found <= 0.0 || found >= 1.0 {
                return Err(Error::Parameter { name, requirement: "above 0 and below 1", found });
            }
        }
    }
    Ok(range_function(function, &window, range, parameters))
}

fn range_function(function: Function, window: &[Sample], range: Range, parameters: &[f64]) -> Option<f64> {
    let values = values_of(window);
    let seconds = |ticks| range.unit.seconds(ticks);
    let first = window[0];
    let last = window[window.len() - 1];
    let n = window.len() as f64;
    let extreme = |beats: fn(&f64, &f64) -> bool| {
        values
            .iter()
            .copied()
            .reduce(|best, value| if beats(&value, &best) || best.is_nan() { value } else { best })
    };
    let time_of =
        |extreme: f64| seconds(window.iter().rfind(|&&(_, value)| value == extreme).unwrap_or(&last).0);
    Some(match function {
        FirstOverTime => first.1,
        LastOverTime => last.1,
        TsOfFirstOverTime => seconds(first.0),
        TsOfLastOverTime => seconds(last.0),
        CountOverTime => n,
        PresentOverTime => 1.0,
        Resets | Changes => count_pairs(function, &values),
        MinOverTime => extreme(f64::lt)?,
        MaxOverTime => extreme(f64::gt)?,
        TsOfMinOverTime => time_of(extreme(f64::lt)?),
        TsOfMaxOverTime => time_of(extreme(f64::gt)?),
        SumOverTime => compensated_sum(values),
        AvgOverTime => mean(&values),
        StdvarOverTime => variance(&values),
        StddevOverTime => variance(&values).sqrt(),
        QuantileOverTime => quantile(parameters[0], &values),
        MadOverTime if values.iter().any(|value| value.is_nan()) => f64::NAN,
        MadOverTime => {
            let median = quantile(0.5, &values);
            quantile(0.5, &values.iter().map(|value| (value - median).abs()).collect::<Vec<_>>())
        }
        _ if window.len() < 2 => return None,
        Rate | Increase | Delta => extrapolated(function, window, range),
        Idelta => last.1 - window[window.len() - 2].1,
        Irate => {
            let before = window[window.len() - 2];
            (if last.1 < before.1 { last.1 } else { last.1 - before.1 }) / seconds(last.0 - before.0)
        }
        Deriv => regression(window, first.0, range.unit).0,
        PredictLinear => {
            let (slope, intercept) = regression(window, range.time, range.unit);
            slope * parameters[0] + intercept
        }
        DoubleExponentialSmoothing => smoothed_level(&values, parameters[0], parameters[1]),
        _ => return None,
    })
}

fn count_pairs(function: Function, values: &[f64]) -> f64 {
    let counts = |pair: &&[f64]| match function {
        Resets => pair[1] < pair[0],
        _ => pair[1] != pair[0] && !(pair[0].is_nan() && pair[1].is_nan()),
    };
    values.windows(2).filter(counts).count() as f64
}

fn plus_drops(start: f64, values: &[f64]) -> f64 {
    values.windows(2).filter(|pair| pair[1] < pair[0]).fold(start, |total, pair| total + pair[0])
}

fn extrapolated(function: Function, window: &[Sample], range: Range) -> f64 {
    let first = window[0];
    let last = window[window.len() - 1];
    let seconds = |ticks| range.unit.seconds(ticks);
    let mut change = last.1 - first.1;
    if function != Delta {
        change = plus_drops(change, &values_of(window));
    }
    let span = seconds(last.0 - first.0);
    let gap = span / (window.len() - 1) as f64;
    let limited = |distance: f64| if distance >= gap * 1.1 { gap / 2.0 } else { distance };
    let mut lead = limited(seconds(first.0 - range.start));
    let trail = limited(seconds(range.end - last.0));
    if function != Delta && change > 0.0 && first.1 >= 0.0 {
        lead = lead.min(span * (first.1 / change));
    }
    let factor = (span + lead + trail) / span;
    change * if function == Rate { factor / seconds(range.end - range.start) } else { factor }
}

fn variance(values: &[f64]) -> f64 {
    let mut mean = (0.0, 0.0);
    let mut squares = (0.0, 0.0);
    for (seen, &value) in values.iter().enumerate() {
        let delta = value - (mean.0 + mean.1);
        mean = add(mean, delta / (seen + 1) as f64);
        squares = add(squares, delta * (value - (mean.0 + mean.1)));
    }
    (squares.0 + squares.1) / values.len() as f64
}

/// The slope, and the value at `origin`.
fn regression(window: &[Sample], origin: i64, unit: TimeUnit) -> (f64, f64) {
    let first = window[0].1;
    if window.iter().all(|&(_, value)| value == first) {
        return if first.is_infinite() { (f64::NAN, f64::NAN) } else { (0.0, first) };
    }
    let sum = |term: fn(f64, f64) -> f64| {
        compensated_sum(
            window.iter().map(|&(time, value)| term(unit.seconds(time.wrapping_sub(origin)), value)),
        )
    };
    let n = window.len() as f64;
    let x = sum(|x, _| x);
    let v = sum(|_, v| v);
    let slope = (sum(|x, v| x * v) - x * v / n) / (sum(|x, _| x * x) - x * x / n);
    (slope, v / n - slope * x / n)
}

/// The result of an anchored or smoothed selector. `samples` are those within a lookback of the range.
fn extended(function: Function, modifier: Modifier, samples: &[Sample], range: Range) -> Option<f64> {
    let Range { start, end, lookback, unit, .. } = range;
    let window = between(samples, start, end);
    let counter = matches!(function, Rate | Increase);
    let anchor = between(samples, start - lookback, start).last();
    let line_at = |time: i64| {
        let next = samples.iter().position(|sample| sample.0 >= time)?;
        if samples[next].0 == time {
            return Some(samples[next].1);
        }
        let (t1, y1) = samples[next.checked_sub(1)?];
        let (t2, y2) = samples[next];
        let y1 = if counter && y2 < y1 { 0.0 } else { y1 };
        let milliseconds = |ticks: i64| ticks as f64 / unit.per_millisecond() as f64;
        Some(y1 + (y2 - y1) * milliseconds(time - t1) / milliseconds(t2 - t1))
    };
    let (left, right) = match (modifier, function) {
        (Modifier::Anchored, Changes | Resets) => {
            window.first()?;
            return Some(count_pairs(
                function,
                &anchor.into_iter().chain(window).map(|sample| sample.1).collect::<Vec<_>>(),
            ));
        }
        (Modifier::Anchored, _) => (anchor.unwrap_or(window.first()?).1, window.last()?.1),
        (Modifier::Smoothed, InstantSelector) => {
            return window.last().map(|last| line_at(end).unwrap_or(last.1));
        }
        (Modifier::Smoothed, _) => {
            let until_end = between(samples, start - lookback, end);
            let after_start = between(samples, start, end + lookback);
            let last = until_end.last()?;
            let first = after_start.first()?;
            (line_at(start).unwrap_or(first.1), line_at(end).unwrap_or(last.1))
        }
    };
    let sequence: Vec<f64> =
        [left].into_iter().chain(values_of(between(samples, start, end - 1))).chain([right]).collect();
    let change = right - left + if counter { plus_drops(0.0, &sequence) } else { 0.0 };
    Some(if function == Rate { change / unit.seconds(end - start) } else { change })
}
