//! MetricsQL's single-output functions, one window at a time.

use super::inputs::{FloatSample, values_of};
use super::statistics::{self, FittedLine, plain_sum, smoothed_level, sorted};
use crate::function::Function::{self, *};
use crate::samples::is_stale_marker;
use crate::time::TimeUnit;

/// What a function sees at one time: its window, and the samples next to it.
pub(super) struct WindowContext<'a> {
    pub(super) window: &'a [FloatSample],
    /// The value of the last sample before the window, however old it is.
    pub(super) before: Option<f64>,
    /// The last sample before the window, if it is within the gap limit and the series goes on after it.
    pub(super) previous: Option<FloatSample>,
    /// The value of the first sample after the window.
    pub(super) after: Option<f64>,
    /// The time at which the window ends.
    pub(super) end: i64,
    pub(super) width: i64,
    pub(super) unit: TimeUnit,
}

impl WindowContext<'_> {
    /// The `previous` sample if there is one, and then the window.
    fn with_previous(&self) -> Vec<FloatSample> {
        self.previous.iter().chain(self.window).copied().collect()
    }
}

pub(super) fn evaluate(function: Function, context: &WindowContext<'_>, parameters: &[f64]) -> Option<f64> {
    if context.window.is_empty() {
        return of_empty_window(function, context);
    }
    of_ends(function, context).or_else(|| of_whole_window(function, context, parameters))
}

fn of_empty_window(function: Function, context: &WindowContext<'_>) -> Option<f64> {
    if function == AbsentOverTime {
        return Some(1.0);
    }
    let previous = context.previous?;
    match function {
        Rate | DerivFast | Increase | Delta | IncreasePure | Idelta | AscentOverTime | DescentOverTime
        | Changes | IncreasesOverTime | DecreasesOverTime | Resets => Some(0.0),
        Lag => Some(context.unit.seconds(context.end - previous.time)),
        Integrate => Some(previous.value * context.unit.seconds(context.width)),
        ModeOverTime => Some(previous.value),
        _ => None,
    }
}

/// The functions that read only the samples at and next to the window's ends. `None` for any other.
fn of_ends(function: Function, context: &WindowContext<'_>) -> Option<f64> {
    let window = context.window;
    let with_previous = context.with_previous();
    let seconds = |ticks| context.unit.seconds(ticks);
    let first = window[0];
    let last = window[window.len() - 1];
    let slope_from = |from: FloatSample| (last.value - from.value) / seconds(last.time - from.time);
    let lifetime = || seconds(last.time - with_previous[0].time);
    Some(match function {
        Rate | DerivFast | Lifetime | ScrapeInterval if with_previous.len() < 2 => return None,
        IncreasePrometheus | DeltaPrometheus | RatePrometheus if window.len() < 2 => return None,

        Rate | DerivFast => slope_from(with_previous[0]),
        Increase | Delta => delta(context),
        IncreasePure => last.value - context.before.unwrap_or(0.0),
        Irate | Ideriv => match with_previous.iter().rfind(|sample| sample.time < last.time) {
            Some(&earlier) => slope_from(earlier),
            None if window.len() > 1 => 0.0,
            None => return None,
        },
        Idelta => last.value - with_previous.iter().nth_back(1).map_or(0.0, |sample| sample.value),
        IncreasePrometheus | DeltaPrometheus => last.value - first.value,
        RatePrometheus => (last.value - first.value) / seconds(context.width),
        DefaultRollup | LastOverTime => last.value,
        FirstOverTime => first.value,
        CountOverTime => window.len() as f64,
        PresentOverTime => 1.0,
        TfirstOverTime => seconds(first.time),
        TlastOverTime | Timestamp | TimestampWithName => seconds(last.time),
        Lag => seconds(context.end - last.time),
        Lifetime => lifetime(),
        ScrapeInterval => lifetime() / (with_previous.len() - 1) as f64,
        _ => return None,
    })
}

/// `increase` and `delta`.
fn delta(context: &WindowContext<'_>) -> f64 {
    let window = context.window;
    let first = window[0].value;
    let last = window[window.len() - 1].value;
    if let Some(before) = context.before {
        return last - before;
    }
    // The series is new. If its first value is small beside its first change, it is taken to count from 0.
    let next = window.get(1).map(|second| second.value).or(context.after);
    let first_change = next.map_or(0.0, |next| next - first);
    if first.abs() < 10.0 * (first_change.abs() + 1.0) {
        last
    } else if window.len() == 1 {
        0.0
    } else {
        last - first
    }
}

/// The functions that read all samples of the window. `None` for any other.
fn of_whole_window(function: Function, context: &WindowContext<'_>, parameters: &[f64]) -> Option<f64> {
    let window = context.window;
    let values = values_of(window);
    let values_with_previous = values_of(&context.with_previous());
    let count = window.len() as f64;
    let last = values[window.len() - 1];
    let sum = plain_sum(values.clone());
    let mean = sum / count;
    let (least, greatest) = extremes(&values);
    let parameter = parameters.first().copied().unwrap_or(f64::NAN);

    let seconds = |ticks| context.unit.seconds(ticks);
    let matching =
        |test: fn(&f64, &f64) -> bool| values.iter().copied().filter(move |value| test(value, &parameter));
    let last_time_of = |value: f64| {
        let sample = window.iter().rfind(|sample| sample.value == value).unwrap_or(&window[0]);
        seconds(sample.time)
    };
    let differences = || values_with_previous.windows(2).map(|pair| pair[1] - pair[0]);
    Some(match function {
        SumOverTime => sum,
        Sum2OverTime => plain_sum(values.iter().map(|value| value * value)),
        AvgOverTime => mean,
        RateOverSum => sum / seconds(context.width),
        GeomeanOverTime => values.iter().product::<f64>().powf(1.0 / count),
        MinOverTime => least,
        MaxOverTime => greatest,
        RangeOverTime => greatest - least,
        TminOverTime => last_time_of(least),
        TmaxOverTime => last_time_of(greatest),
        StdvarOverTime => variance(&values),
        StddevOverTime => variance(&values).sqrt(),
        ZscoreOverTime if of_ends(Lag, context)? > of_ends(ScrapeInterval, context)? => return None,
        ZscoreOverTime if last - mean == 0.0 => 0.0,
        ZscoreOverTime => (last - mean) / variance(&values).sqrt(),
        CountEqOverTime => matching(f64::eq).count() as f64,
        CountNeOverTime => matching(f64::ne).count() as f64,
        CountGtOverTime => matching(f64::gt).count() as f64,
        CountLeOverTime => matching(f64::le).count() as f64,
        ShareEqOverTime => matching(f64::eq).count() as f64 / count,
        ShareGtOverTime => matching(f64::gt).count() as f64 / count,
        ShareLeOverTime => matching(f64::le).count() as f64 / count,
        SumEqOverTime => plain_sum(matching(f64::eq)),
        SumGtOverTime => plain_sum(matching(f64::gt)),
        SumLeOverTime => plain_sum(matching(f64::le)),
        StaleSamplesOverTime => values.iter().filter(|&&value| is_stale_marker(value)).count() as f64,
        HoeffdingBoundLower => mean - hoeffding_bound(parameter, count, greatest - least),
        HoeffdingBoundUpper => mean + hoeffding_bound(parameter, count, greatest - least),
        Deriv => fit_line(context).slope,
        PredictLinear => {
            let line = fit_line(context);
            line.intercept + line.slope * parameter
        }
        DurationOverTime => {
            let longest_gap = (parameter * 1000.0).trunc() * context.unit.per_millisecond() as f64;
            let gaps = window.windows(2).map(|pair| pair[1].time - pair[0].time);
            seconds(gaps.filter(|&gap| gap as f64 <= longest_gap).sum())
        }
        AscentOverTime => plain_sum(differences().filter(|&difference| difference > 0.0)),
        DescentOverTime => plain_sum(differences().filter(|&difference| difference < 0.0).map(f64::abs)),
        Integrate => integrate(context),
        TlastChangeOverTime => seconds(last_change(context)?.time),
        Changes => match context.before {
            Some(before) => count_changes(&[&[before], &values[..]].concat(), f64::ne),
            None => 1.0 + count_changes(&values, f64::ne),
        },
        ChangesPrometheus => count_changes(&values, f64::ne),
        IncreasesOverTime => count_changes(&values_with_previous, f64::gt),
        DecreasesOverTime | Resets => count_changes(&values_with_previous, f64::lt),
        QuantileOverTime => quantile(parameter, &values),
        MedianOverTime => quantile(0.5, &values),
        MadOverTime => {
            let median = quantile(0.5, &values);
            let deviations: Vec<f64> = values.iter().map(|value| (value - median).abs()).collect();
            quantile(0.5, &deviations)
        }
        OutlierIqrOverTime => {
            let lower = quantile(0.25, &values);
            let upper = quantile(0.75, &values);
            let margin = 1.5 * (upper - lower);
            let is_outlier = window.len() > 1 && (last > upper + margin || last < lower - margin);
            return is_outlier.then_some(last);
        }
        DistinctOverTime => sorted(&values).chunk_by(f64::eq).count() as f64,
        ModeOverTime => mode(context)?,
        HoltWinters if parameters.iter().any(|&factor| factor < 0.0) => return None,
        HoltWinters if parameters.iter().any(|&factor| factor > 1.0) => return None,
        HoltWinters => smoothed_level(&values_with_previous, parameters[0], parameters[1]),
        _ => return None,
    })
}

/// The least and the greatest. A NaN wins only if it comes first.
pub(super) fn extremes(values: &[f64]) -> (f64, f64) {
    let mut least = values[0];
    let mut greatest = values[0];
    for &value in values {
        if value < least {
            least = value;
        }
        if value > greatest {
            greatest = value;
        }
    }
    (least, greatest)
}

/// The quantile of the values that are not NaN.
pub(super) fn quantile(phi: f64, values: &[f64]) -> f64 {
    let numbers: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    statistics::quantile(phi, &numbers)
}

/// Welford's algorithm.
fn variance(values: &[f64]) -> f64 {
    let mut mean = 0.0;
    let mut squares = 0.0;
    for (earlier, &value) in values.iter().enumerate() {
        let next_mean = mean + (value - mean) / (earlier + 1) as f64;
        squares += (value - mean) * (value - next_mean);
        mean = next_mean;
    }
    if values.len() == 1 { 0.0 } else { squares / values.len() as f64 }
}

/// How far the true mean may lie from that of `count` values which have this `range`, with this `confidence`.
fn hoeffding_bound(confidence: f64, count: f64, range: f64) -> f64 {
    if count == 1.0 || range <= 0.0 || confidence <= 0.0 {
        0.0
    } else if confidence >= 1.0 {
        f64::INFINITY
    } else {
        range * ((1.0 / (1.0 - confidence)).ln() / (2.0 * count)).sqrt()
    }
}

/// The line of least squares, with times counted from the window's end.
fn fit_line(context: &WindowContext<'_>) -> FittedLine {
    let window = context.window;
    let first = window[0].value;
    if window[1..].iter().all(|sample| sample.value == first) {
        return FittedLine { slope: 0.0, intercept: first };
    }
    let x = |sample: &FloatSample| context.unit.seconds(sample.time - context.end);
    let count = window.len() as f64;
    let sum_x = plain_sum(window.iter().map(x));
    let sum_y = plain_sum(values_of(window));
    let sum_xy = plain_sum(window.iter().map(|sample| x(sample) * sample.value));
    let sum_xx = plain_sum(window.iter().map(|sample| x(sample) * x(sample)));
    let spread = sum_xx - sum_x * sum_x / count;
    let slope = if spread.abs() < 1e-6 { 0.0 } else { (sum_xy - sum_x * sum_y / count) / spread };
    FittedLine { slope, intercept: sum_y / count - slope * sum_x / count }
}

/// The area under the values, each of which holds until the next sample. The last holds until the window's
/// end only if the series goes on.
fn integrate(context: &WindowContext<'_>) -> f64 {
    let samples = context.with_previous();
    let window_start = context.end - context.width;
    let mut area = 0.0;
    for (nth, sample) in samples.iter().enumerate() {
        let until = match samples.get(nth + 1) {
            Some(next) => next.time,
            None if context.after.is_some() => context.end,
            None => break,
        };
        area += sample.value * context.unit.seconds(until - sample.time.max(window_start));
    }
    area
}

/// The last sample whose value differs from the one before it. Without a previous sample, the window's first
/// sample counts as a change.
fn last_change(context: &WindowContext<'_>) -> Option<FloatSample> {
    match context.with_previous().windows(2).rfind(|pair| pair[1].value != pair[0].value) {
        Some(pair) => Some(pair[1]),
        None if context.previous.is_none() => Some(context.window[0]),
        None => None,
    }
}

/// The most frequent value, among the previous sample's and then the window's in sorted order. The first
/// wins a tie.
fn mode(context: &WindowContext<'_>) -> Option<f64> {
    let mut values = values_of(context.previous.as_slice());
    values.extend(sorted(&values_of(context.window)));
    values.retain(|value| !value.is_nan());
    // `max_by_key` takes the last of equals, so the runs are reversed.
    let longest_run = values.chunk_by(f64::eq).rev().max_by_key(|run| run.len())?;
    Some(longest_run[0])
}

/// How many values are `counted` when compared with the value before. A difference that may be only rounding
/// is not counted, and the next value is then compared with the same older one.
fn count_changes(values: &[f64], counted: fn(&f64, &f64) -> bool) -> f64 {
    let mut before = values[0];
    let mut count = 0.0;
    for &value in &values[1..] {
        if counted(&value, &before) {
            let is_rounding = (value - before).abs() < 1e-12 * value.abs();
            if is_rounding {
                continue;
            }
            count += 1.0;
        }
        before = value;
    }
    count
}
