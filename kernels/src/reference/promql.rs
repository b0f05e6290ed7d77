//! PromQL, one window at a time.

use super::inputs::{FloatSample, between, values_of};
use super::statistics::{CompensatedSum, FittedLine, compensated_sum, mean, quantile, smoothed_level};
use crate::error::{Error, Result};
use crate::function::Function::{self, *};
use crate::rollup::{Modifier, Rollup};
use crate::samples::is_stale_marker;
use crate::time::TimeUnit;

/// Fails if two of the timestamps that the rollup can see are equal.
pub(super) fn refuse_duplicates(rollup: &Rollup, timestamps: &[i64]) -> Result<()> {
    for pair in timestamps.windows(2) {
        if pair[0] == pair[1] && rollup.reach().contains(&pair[0]) {
            return Err(Error::DuplicateTimestamp { timestamp: pair[0] });
        }
    }
    Ok(())
}

/// The window `(start, end]` of one evaluation.
#[derive(Clone, Copy)]
pub(super) struct WindowTimes {
    pub(super) start: i64,
    pub(super) end: i64,
    /// The time on the grid, before any offset or `@`.
    evaluation_time: i64,
    pub(super) lookback: i64,
    pub(super) unit: TimeUnit,
}

impl WindowTimes {
    pub(super) fn at(rollup: &Rollup, evaluation_time: i64) -> Self {
        let settings = &rollup.settings;
        let lookback = settings.lookback_or_default();
        let end = settings.at.unwrap_or(evaluation_time) - settings.offset;
        let start = end - settings.window.unwrap_or(lookback);
        Self { start, end, evaluation_time, lookback, unit: settings.unit }
    }

    /// The length of the window.
    pub(super) fn seconds(self) -> f64 {
        self.unit.seconds(self.end - self.start)
    }
}

/// The result of the `rollup` at one `time` of its grid.
pub(super) fn evaluate(
    rollup: &Rollup,
    samples: &[FloatSample],
    time: i64,
    parameters: &[f64],
) -> Result<Option<f64>> {
    let function = rollup.settings.function;
    let times = WindowTimes::at(rollup, time);
    if let Some(modifier) = rollup.settings.modifier {
        let ahead = if modifier == Modifier::Smoothed { times.lookback } else { 0 };
        let visible = without_markers(between(samples, times.start - times.lookback, times.end + ahead));
        return Ok(extended(function, modifier, &visible, times));
    }
    let window = between(samples, times.start, times.end);
    if function.takes_lookback() {
        return Ok(instant_function(function, window, times.unit));
    }
    let window = without_markers(window);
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
    Ok(range_function(function, &window, times, parameters))
}

fn without_markers(samples: &[FloatSample]) -> Vec<FloatSample> {
    samples.iter().copied().filter(|sample| !is_stale_marker(sample.value)).collect()
}

/// The result of a function that reads only the newest sample within the lookback.
fn instant_function(function: Function, window: &[FloatSample], unit: TimeUnit) -> Option<f64> {
    let newest = window.last()?;
    if is_stale_marker(newest.value) {
        return None;
    }
    Some(match function {
        Timestamp => unit.seconds(newest.time),
        StartTimestamp => 0.0,
        _ => newest.value,
    })
}

/// The result of a range function on a `window` that has a sample, and no marker.
fn range_function(
    function: Function,
    window: &[FloatSample],
    times: WindowTimes,
    parameters: &[f64],
) -> Option<f64> {
    let values = values_of(window);
    let seconds = |ticks| times.unit.seconds(ticks);
    let first = window[0];
    let last = window[window.len() - 1];
    let last_time_of = |value: f64| {
        let sample = window.iter().rfind(|sample| sample.value == value).unwrap_or(&last);
        seconds(sample.time)
    };
    Some(match function {
        FirstOverTime => first.value,
        LastOverTime => last.value,
        TsOfFirstOverTime => seconds(first.time),
        TsOfLastOverTime => seconds(last.time),
        CountOverTime => window.len() as f64,
        PresentOverTime => 1.0,
        Resets | Changes => count_pairs(function, &values),
        MinOverTime => extreme(&values, f64::lt),
        MaxOverTime => extreme(&values, f64::gt),
        TsOfMinOverTime => last_time_of(extreme(&values, f64::lt)),
        TsOfMaxOverTime => last_time_of(extreme(&values, f64::gt)),
        SumOverTime => compensated_sum(values),
        AvgOverTime => mean(&values),
        StdvarOverTime => variance(&values),
        StddevOverTime => variance(&values).sqrt(),
        QuantileOverTime => quantile(parameters[0], &values),
        MadOverTime if values.iter().any(|value| value.is_nan()) => f64::NAN,
        MadOverTime => {
            let median = quantile(0.5, &values);
            let deviations: Vec<f64> = values.iter().map(|value| (value - median).abs()).collect();
            quantile(0.5, &deviations)
        }

        // The remaining functions need two samples.
        _ if window.len() < 2 => return None,
        Rate | Increase | Delta => extrapolated(function, window, times),
        Idelta => last.value - window[window.len() - 2].value,
        Irate => {
            let previous = window[window.len() - 2];
            let is_reset = last.value < previous.value;
            let change = if is_reset { last.value } else { last.value - previous.value };
            change / seconds(last.time - previous.time)
        }
        Deriv => fit_line(window, first.time, times.unit).slope,
        PredictLinear => {
            let line = fit_line(window, times.evaluation_time, times.unit);
            line.slope * parameters[0] + line.intercept
        }
        DoubleExponentialSmoothing => smoothed_level(&values, parameters[0], parameters[1]),
        _ => return None,
    })
}

/// The value that `beats` all others. It is NaN only if all are.
fn extreme(values: &[f64], beats: fn(&f64, &f64) -> bool) -> f64 {
    let mut best = values[0];
    for &value in &values[1..] {
        if beats(&value, &best) || best.is_nan() {
            best = value;
        }
    }
    best
}

/// `resets` or `changes`.
fn count_pairs(function: Function, values: &[f64]) -> f64 {
    let mut count = 0.0;
    for pair in values.windows(2) {
        let is_counted = match function {
            Resets => pair[1] < pair[0],
            _ => pair[1] != pair[0] && !(pair[0].is_nan() && pair[1].is_nan()),
        };
        if is_counted {
            count += 1.0;
        }
    }
    count
}

/// Adds the value before each counter reset to `total`.
fn plus_drops(mut total: f64, values: &[f64]) -> f64 {
    for pair in values.windows(2) {
        if pair[1] < pair[0] {
            total += pair[0];
        }
    }
    total
}

/// How far a series is extrapolated towards an edge of the window that lies at this `distance`. If the edge
/// is clearly more than a gap away, the series is taken to begin or end half a gap from its sample.
pub(super) fn extrapolated_distance(distance: f64, average_gap: f64) -> f64 {
    if distance >= average_gap * 1.1 { average_gap / 2.0 } else { distance }
}

/// `rate`, `increase` or `delta`.
fn extrapolated(function: Function, window: &[FloatSample], times: WindowTimes) -> f64 {
    let first = window[0];
    let last = window[window.len() - 1];
    let seconds = |ticks| times.unit.seconds(ticks);
    let is_counter = function != Delta;
    let mut change = last.value - first.value;
    if is_counter {
        change = plus_drops(change, &values_of(window));
    }
    let span = seconds(last.time - first.time);
    let average_gap = span / (window.len() - 1) as f64;
    let mut lead = extrapolated_distance(seconds(first.time - times.start), average_gap);
    let trail = extrapolated_distance(seconds(times.end - last.time), average_gap);
    if is_counter && change > 0.0 && first.value >= 0.0 {
        // A counter is not extrapolated below zero.
        lead = lead.min(span * (first.value / change));
    }
    let mut factor = (span + lead + trail) / span;
    if function == Rate {
        factor /= times.seconds();
    }
    change * factor
}

/// Welford's algorithm, with compensated sums.
fn variance(values: &[f64]) -> f64 {
    let mut mean = CompensatedSum::default();
    let mut squares = CompensatedSum::default();
    for (earlier, &value) in values.iter().enumerate() {
        let delta = value - mean.value();
        mean = mean.plus(delta / (earlier + 1) as f64);
        squares = squares.plus(delta * (value - mean.value()));
    }
    squares.value() / values.len() as f64
}

/// The line of least squares, with times counted from `origin`.
fn fit_line(window: &[FloatSample], origin: i64, unit: TimeUnit) -> FittedLine {
    let first = window[0].value;
    if window.iter().all(|sample| sample.value == first) {
        if first.is_infinite() {
            return FittedLine { slope: f64::NAN, intercept: f64::NAN };
        }
        return FittedLine { slope: 0.0, intercept: first };
    }
    let x = |sample: &FloatSample| unit.seconds(sample.time.wrapping_sub(origin));
    let count = window.len() as f64;
    let sum_x = compensated_sum(window.iter().map(x));
    let sum_y = compensated_sum(values_of(window));
    let sum_xy = compensated_sum(window.iter().map(|sample| x(sample) * sample.value));
    let sum_xx = compensated_sum(window.iter().map(|sample| x(sample) * x(sample)));
    let slope = (sum_xy - sum_x * sum_y / count) / (sum_xx - sum_x * sum_x / count);
    FittedLine { slope, intercept: sum_y / count - slope * sum_x / count }
}

/// The result of an anchored or smoothed selector. `samples` are those within a lookback of the window.
fn extended(
    function: Function,
    modifier: Modifier,
    samples: &[FloatSample],
    times: WindowTimes,
) -> Option<f64> {
    let WindowTimes { start, end, lookback, unit, .. } = times;
    let window = between(samples, start, end);
    let is_counter = matches!(function, Rate | Increase);
    let anchor = between(samples, start - lookback, start).last();
    let value_at = |time: i64| interpolate(samples, time, is_counter, unit);

    // The values at the window's start and end.
    let (left, right) = match (modifier, function) {
        (Modifier::Anchored, _) if window.is_empty() => return None,
        (Modifier::Anchored, Changes | Resets) => {
            let values: Vec<f64> = anchor.into_iter().chain(window).map(|sample| sample.value).collect();
            return Some(count_pairs(function, &values));
        }
        (Modifier::Anchored, _) => (anchor.unwrap_or(&window[0]).value, window[window.len() - 1].value),
        (Modifier::Smoothed, InstantSelector) => {
            let last = window.last()?;
            return Some(value_at(end).unwrap_or(last.value));
        }
        (Modifier::Smoothed, _) => {
            let last = between(samples, start - lookback, end).last()?;
            let first = between(samples, start, end + lookback).first()?;
            (value_at(start).unwrap_or(first.value), value_at(end).unwrap_or(last.value))
        }
    };
    let mut values = vec![left];
    values.extend(values_of(between(samples, start, end - 1)));
    values.push(right);
    let dropped = if is_counter { plus_drops(0.0, &values) } else { 0.0 };
    let change = right - left + dropped;
    Some(if function == Rate { change / times.seconds() } else { change })
}

/// The value at `time`, on the straight line between the samples around it. `None` if it has no sample on
/// one side.
fn interpolate(samples: &[FloatSample], time: i64, is_counter: bool, unit: TimeUnit) -> Option<f64> {
    let next = samples.iter().position(|sample| sample.time >= time)?;
    let later = samples[next];
    if later.time == time {
        return Some(later.value);
    }
    let earlier = samples[next.checked_sub(1)?];
    let is_reset = is_counter && later.value < earlier.value;
    let from = if is_reset { 0.0 } else { earlier.value };
    let milliseconds = |ticks: i64| ticks as f64 / unit.per_millisecond() as f64;
    let elapsed = milliseconds(time - earlier.time);
    let gap = milliseconds(later.time - earlier.time);
    Some(from + (later.value - from) * elapsed / gap)
}
