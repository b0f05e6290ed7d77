//! MetricsQL's multi-output functions, one window at a time.

use std::collections::BTreeMap;

use super::inputs::{FloatSample, values_of};
use super::metricsql::{WindowContext, evaluate, extremes, quantile};
use crate::function::Function::{self, *};
use crate::pointwise::{format_compact, go_exponent};
use crate::rollup::Rollup;
use crate::time::TimeUnit;

/// `histogram_over_time` has this many buckets for each power of ten, from 10⁻⁹ to 10¹⁸.
const BUCKETS_PER_DECADE: f64 = 18.0;
const DECADES_BELOW_ONE: f64 = 9.0;
const BUCKETS: f64 = 27.0 * BUCKETS_PER_DECADE;

/// The value of an output's label, if it has one, and the output's result.
type Output = (Option<String>, f64);

/// The outputs of any function at one point.
pub(super) fn at_point(rollup: &Rollup, context: &WindowContext<'_>, parameters: &[f64]) -> Vec<Output> {
    let settings = &rollup.settings;
    let values = values_of(context.window);
    let gives_all = settings.outputs.is_empty();
    let is_chosen = |name: &str| gives_all || settings.outputs[0] == name;
    let mut outputs = Vec::new();
    let mut add = |label: Option<String>, result: Option<f64>| {
        if let Some(result) = result {
            outputs.push((label, result));
        }
    };
    match settings.function {
        Rollup | RollupDelta | RollupIncrease | RollupDeriv | RollupRate | RollupScrapeInterval => {
            for (name, function) in [("min", MinOverTime), ("max", MaxOverTime), ("avg", AvgOverTime)] {
                if is_chosen(name) {
                    let label = if gives_all { Some(name.to_owned()) } else { None };
                    add(label, evaluate(function, context, &[]));
                }
            }
        }
        RollupCandlestick => {
            for (name, result) in candle(context) {
                if is_chosen(name) {
                    add(Some(name.to_owned()), Some(result));
                }
            }
        }
        AggrOverTime => {
            for (name, signature) in settings.aggregated_functions() {
                add(Some(name.to_owned()), evaluate(signature.function(), context, &[]));
            }
        }
        QuantilesOverTime => {
            for &phi in parameters {
                add(Some(format_compact(phi)), Some(quantile(phi, &values)));
            }
        }
        CountValuesOverTime => return count_labels(values.into_iter().map(format_compact)),
        HistogramOverTime => {
            return count_labels(values.into_iter().filter(|&value| value >= 0.0).map(bucket_label));
        }
        function => add(None, evaluate(function, context, parameters)),
    }
    outputs
}

/// The outputs of `rollup_candlestick`, whose window includes its start and excludes its end.
fn candle(context: &WindowContext<'_>) -> Vec<(&'static str, f64)> {
    let at_start = context.previous.filter(|sample| sample.time == context.end - context.width);
    let samples = at_start.iter().chain(context.window).filter(|sample| sample.time < context.end);
    let values: Vec<f64> = samples.map(|sample| sample.value).collect();
    if values.is_empty() {
        return Vec::new();
    }
    let (low, high) = extremes(&values);
    vec![("open", values[0]), ("close", values[values.len() - 1]), ("low", low), ("high", high)]
}

/// How often each label occurs.
fn count_labels(labels: impl Iterator<Item = String>) -> Vec<Output> {
    let mut counts = BTreeMap::new();
    for label in labels {
        *counts.entry(label).or_insert(0.0) += 1.0;
    }
    counts.into_iter().map(|(label, count)| (Some(label), count)).collect()
}

/// The `vmrange` label of the bucket that holds `value`.
fn bucket_label(value: f64) -> String {
    let position = (value.ln() * std::f64::consts::LOG10_E + DECADES_BELOW_ONE) * BUCKETS_PER_DECADE;
    let bound = |bucket: f64| {
        let bound = 10_f64.powf(bucket / BUCKETS_PER_DECADE - DECADES_BELOW_ONE);
        go_exponent(&format!("{bound:.3e}"))
    };
    if position < 0.0 {
        return format!("0...{}", bound(0.0));
    }
    if position >= BUCKETS {
        return format!("{}...+Inf", bound(BUCKETS));
    }
    // A value on a bound belongs to the bucket below it.
    let bucket =
        if position == position.floor() && position > 0.0 { position - 1.0 } else { position.floor() };
    format!("{}...{}", bound(bucket), bound(bucket + 1.0))
}

/// Replaces the values as the `rollup_*` functions do before they look at windows.
pub(super) fn rewrite(function: Function, samples: &mut [FloatSample], unit: TimeUnit) {
    let old = samples.to_vec();
    // A sample for which nothing can be computed repeats the new value of the sample before it.
    let mut value = 0.0;
    for (nth, sample) in samples.iter_mut().enumerate() {
        let next = old.get(nth + 1);
        match function {
            RollupDelta | RollupIncrease => {
                if let Some(next) = next {
                    value = next.value - sample.value;
                }
            }
            RollupDeriv | RollupRate => {
                if let Some(next) = next.filter(|next| next.time != sample.time) {
                    // Of several samples at one time, the first counts.
                    let from = old[old.partition_point(|other| other.time < sample.time)];
                    value = (next.value - from.value) / unit.seconds(next.time - from.time);
                }
            }
            RollupScrapeInterval => {
                // The first sample gets the interval of the second.
                let later = nth.max(1);
                value = match old.get(later) {
                    Some(sample) => unit.seconds(sample.time) - unit.seconds(old[later - 1].time),
                    None => f64::NAN,
                };
            }
            _ => return,
        }
        sample.value = value;
    }
}
