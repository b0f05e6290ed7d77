//! Functions of all points that one series has in a query.

use super::across_series::Outliers;
use super::statistics::{Sorted, mean, mean_and_variance, present};

crate::named_enum! {
    /// A function whose result at one point depends on the series' other points.
    pub enum AlongGrid {
        KeepLastValue = "keep_last_value",
        KeepNextValue = "keep_next_value",
        Interpolate = "interpolate",
        RunningSum = "running_sum",
        RunningMin = "running_min",
        RunningMax = "running_max",
        RunningAvg = "running_avg",
        RangeSum = "range_sum",
        RangeMin = "range_min",
        RangeMax = "range_max",
        RangeAvg = "range_avg",
        RangeFirst = "range_first",
        RangeLast = "range_last",
        RangeQuantile = "range_quantile",
        RangeMad = "range_mad",
        RangeStdvar = "range_stdvar",
        RangeStddev = "range_stddev",
        RangeZscore = "range_zscore",
        RangeNormalize = "range_normalize",
        RangeLinearRegression = "range_linear_regression",
        RangeTrimOutliers = "range_trim_outliers",
        RangeTrimSpikes = "range_trim_spikes",
        RangeTrimZscore = "range_trim_zscore",
        RemoveResets = "remove_resets",
        SmoothExponential = "smooth_exponential",
    }
}

/// Which holes around a series' values a function must be given, since it reads or fills them.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::exhaustive_structs, reason = "not a stable API")]
pub struct NeededHoles {
    /// The holes from the start of the query to the first value.
    pub before: bool,
    /// The holes from the last value to the end of the query.
    pub after: bool,
}

impl AlongGrid {
    /// Which holes this function must be given. Leaving out the others changes nothing, so a short-lived
    /// series costs only its own points.
    pub const fn needed_holes(self) -> NeededHoles {
        use AlongGrid::*;
        match self {
            Interpolate | RangeZscore | RangeNormalize | RemoveResets | RangeTrimOutliers
            | RangeTrimSpikes | RangeTrimZscore => NeededHoles { before: false, after: false },
            KeepLastValue | RunningSum | RunningMin | RunningMax | RunningAvg | SmoothExponential => {
                NeededHoles { before: false, after: true }
            }
            KeepNextValue => NeededHoles { before: true, after: false },
            RangeSum
            | RangeMin
            | RangeMax
            | RangeAvg
            | RangeFirst
            | RangeLast
            | RangeQuantile
            | RangeMad
            | RangeStdvar
            | RangeStddev
            | RangeLinearRegression => NeededHoles { before: true, after: true },
        }
    }

    /// Replaces `values`, which lie `step_ms` apart, with the results. Returns false if the series is
    /// removed.
    ///
    /// `parameters` has the function's parameter at each of those points, and `first_parameter` is its value
    /// at the query's first point.
    pub fn apply(
        self,
        values: &mut [f64],
        (first_parameter, parameters): (f64, &[f64]),
        step_ms: i64,
        sorted: &mut Sorted,
    ) -> bool {
        use AlongGrid::*;
        match self {
            KeepLastValue => fill_holes_with_previous(values.iter_mut()),
            KeepNextValue => fill_holes_with_previous(values.iter_mut().rev()),
            Interpolate => interpolate(values),
            RunningSum | RangeSum => running(values, |sum, value, _| sum + value),
            RunningMin | RangeMin => {
                running(values, |least, value, _| if least < value { least } else { value })
            }
            RunningMax | RangeMax => {
                running(values, |most, value, _| if most > value { most } else { value })
            }
            RunningAvg | RangeAvg => running(values, |mean, value, points| mean + (value - mean) / points),
            RangeFirst => fill(values, |values| present(values).next()),
            RangeLast => {}
            RangeQuantile => {
                // The quantile replaces the last value, so if it is a hole, the value before is the result.
                let quantile = sorted.of(values).quantile(first_parameter);
                if let Some(last) = values.iter_mut().rfind(|value| !value.is_nan()) {
                    *last = quantile;
                }
            }
            RangeMad => fill(values, |values| Some(sorted.of(values).median_and_deviation().1)),
            RangeStdvar => fill(values, |values| Some(variance(values))),
            RangeStddev => fill(values, |values| Some(variance(values).sqrt())),
            RangeZscore => {
                let zscore = zscore_among(values);
                map(values, zscore);
            }
            RangeNormalize => return normalize(values),
            RangeLinearRegression => fit_line(values, step_ms),
            RangeTrimOutliers => {
                let outliers = Outliers::by_deviation(sorted.of(values), first_parameter);
                trim(values, |value| outliers.has(value));
            }
            RangeTrimSpikes => {
                let share = first_parameter / 2.0;
                let sorted = sorted.of(values);
                let outliers =
                    Outliers::Outside { lower: sorted.quantile(share), upper: sorted.quantile(1.0 - share) };
                trim(values, |value| outliers.has(value));
            }
            RangeTrimZscore => {
                let zscore = zscore_among(values);
                trim(values, |value| zscore(value).abs() > first_parameter.abs());
            }
            RemoveResets => remove_resets(values),
            SmoothExponential => smooth(values, parameters),
        }
        if matches!(self, RangeSum | RangeMin | RangeMax | RangeAvg | RangeLast | RangeQuantile) {
            fill(values, |values| present(values).next_back());
        }
        true
    }
}

/// Replaces all values with one `result` of them, or with holes if there is none.
fn fill(values: &mut [f64], result: impl FnOnce(&[f64]) -> Option<f64>) {
    let result = result(values);
    values.fill(result.unwrap_or(f64::NAN));
}

fn map(values: &mut [f64], result: impl Fn(f64) -> f64) {
    for value in values {
        *value = result(*value);
    }
}

fn trim(values: &mut [f64], is_trimmed: impl Fn(f64) -> bool) {
    map(values, |value| if is_trimmed(value) { f64::NAN } else { value });
}

/// Fills each hole with the value that was passed last.
fn fill_holes_with_previous<'a>(values: impl Iterator<Item = &'a mut f64>) {
    let mut last = f64::NAN;
    for value in values {
        if value.is_nan() {
            *value = last;
        }
        last = *value;
    }
}

fn without_leading_holes(values: &mut [f64]) -> &mut [f64] {
    let holes = values.iter().take_while(|value| value.is_nan()).count();
    &mut values[holes..]
}

/// A running result. `next` gets the result so far, a value, and how many points there have been since the
/// first value, holes included.
fn running(values: &mut [f64], next: impl Fn(f64, f64, f64) -> f64) {
    let [first, later @ ..] = without_leading_holes(values) else { return };
    let mut result = *first;
    for (value, points) in later.iter_mut().zip(2_u32..) {
        if !value.is_nan() {
            result = next(result, *value, points.into());
        }
        *value = result;
    }
}

fn interpolate(values: &mut [f64]) {
    let mut previous: Option<usize> = None;
    for point in 0..values.len() {
        if values[point].is_nan() {
            continue;
        }
        if let Some(previous) = previous.filter(|previous| previous + 1 < point) {
            let from = values[previous];
            let to = values[point];
            let holes = &mut values[previous + 1..point];
            let increment = (to - from) / (holes.len() + 1) as f64;
            let mut value = from;
            for hole in holes.iter_mut() {
                value += increment;
                *hole = value;
            }
            if from.is_infinite() && to.is_finite() {
                holes[1..].fill(to);
            }
        }
        previous = Some(point);
    }
}

/// A query of one point has a variance of 0, whatever is there.
fn variance(values: &[f64]) -> f64 {
    if values.len() == 1 { 0.0 } else { mean_and_variance(values).1 }
}

fn zscore_among(values: &[f64]) -> impl Fn(f64) -> f64 + use<> {
    let mean = mean(values);
    let deviation = variance(values).sqrt();
    move |value| (value - mean) / deviation
}

/// Scales the values to the range from 0 to 1. Returns false if their range is infinite.
fn normalize(values: &mut [f64]) -> bool {
    let least = present(values).fold(f64::INFINITY, f64::min);
    let range = present(values).fold(f64::NEG_INFINITY, f64::max) - least;
    map(values, |value| (value - least) / range);
    !range.is_infinite()
}

/// Replaces the values with the line of least squares through them.
fn fit_line(values: &mut [f64], step_ms: i64) {
    /// Below this spread of the times, MetricsQL takes the line to be flat.
    const LEAST_SPREAD: f64 = 1e-6;
    if values.windows(2).all(|pair| pair[0] == pair[1]) {
        return;
    }
    let seconds = |point: usize| (point as i64 * step_ms) as f64 / 1e3;
    let mut count = 0.0;
    let mut times = 0.0;
    let mut squares = 0.0;
    let mut sum = 0.0;
    let mut products = 0.0;
    for (point, &value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
        let time = seconds(point);
        count += 1.0;
        times += time;
        squares += time * time;
        sum += value;
        products += time * value;
    }
    let spread = squares - times * times / count;
    let slope = if spread.abs() >= LEAST_SPREAD { (products - times * sum / count) / spread } else { 0.0 };
    let level = sum / count - slope * times / count;
    for (point, value) in values.iter_mut().enumerate() {
        *value = level + slope * seconds(point);
    }
}

fn remove_resets(values: &mut [f64]) {
    let mut previous = f64::NAN;
    let mut correction = 0.0;
    for value in values.iter_mut().filter(|value| !value.is_nan()) {
        let drop = previous - *value;
        if drop > 0.0 {
            // A drop of less than an eighth is taken for a partial reset, and counts as no change.
            correction += if 8.0 * drop < previous { drop } else { previous };
        }
        previous = *value;
        *value += correction;
    }
}

/// Exponential smoothing, with one of `factors` for each point. It starts at the first finite value.
fn smooth(values: &mut [f64], factors: &[f64]) {
    let holes = values.iter().take_while(|value| value.is_nan()).count();
    let first = holes + values[holes..].iter().position(|value| !value.is_infinite()).unwrap_or(0);
    let mut points = values.iter_mut().zip(factors).skip(first);
    let Some((&mut mut level, _)) = points.next() else { return };
    for (value, factor) in points.filter(|(value, _)| !value.is_nan()) {
        if value.is_finite() {
            let factor = if factor.is_nan() { 1.0 } else { factor.clamp(0.0, 1.0) };
            level = level * (1.0 - factor) + *value * factor;
        }
        *value = level;
    }
}
