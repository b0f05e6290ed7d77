//! MetricsQL's multi-output functions, one window at a time.

use std::collections::BTreeMap;

use super::inputs::{Sample, values_of};
use super::metricsql::{Seen, evaluate, extremes, quantile};
use crate::function::Function::{self, *};
use crate::pointwise::{format_compact, go_exponent};
use crate::rollup::Rollup;
use crate::time::TimeUnit;

/// The outputs of any function at one point, with their labels' values.
pub(super) fn at_point(
    rollup: &Rollup,
    seen: &Seen<'_>,
    parameters: &[f64],
) -> Vec<(Option<String>, Option<f64>)> {
    let settings = &rollup.settings;
    let values = values_of(seen.window);
    let is_chosen = |name: &str| settings.outputs.is_empty() || settings.outputs[0] == name;
    match settings.function {
        Rollup | RollupDelta | RollupIncrease | RollupDeriv | RollupRate | RollupScrapeInterval => {
            let outputs = [("min", MinOverTime), ("max", MaxOverTime), ("avg", AvgOverTime)];
            let chosen = outputs.into_iter().filter(|(name, _)| is_chosen(name));
            chosen
                .map(|(name, function)| {
                    (settings.outputs.is_empty().then(|| name.to_owned()), evaluate(function, seen, &[]))
                })
                .collect()
        }
        RollupCandlestick => {
            let lead = seen.previous.filter(|sample| sample.0 == seen.time - seen.width);
            let candle: Vec<f64> = lead
                .iter()
                .chain(seen.window)
                .filter(|sample| sample.0 < seen.time)
                .map(|sample| sample.1)
                .collect();
            let (Some(&open), Some(&close)) = (candle.first(), candle.last()) else {
                return Vec::new();
            };
            let outputs = [
                ("open", open),
                ("close", close),
                ("low", extremes(&candle).0),
                ("high", extremes(&candle).1),
            ];
            outputs
                .into_iter()
                .filter(|(name, _)| is_chosen(name))
                .map(|(name, value)| (Some(name.to_owned()), Some(value)))
                .collect()
        }
        AggrOverTime => settings
            .aggregated_functions()
            .map(|(name, signature)| (Some(name.to_owned()), evaluate(signature.function(), seen, &[])))
            .collect(),
        QuantilesOverTime => {
            parameters.iter().map(|&phi| (Some(format_compact(phi)), Some(quantile(phi, &values)))).collect()
        }
        CountValuesOverTime => count_labels(values.into_iter().map(format_compact)),
        HistogramOverTime => count_labels(values.into_iter().filter(|&value| value >= 0.0).map(bucket_label)),
        function => vec![(None, evaluate(function, seen, parameters))],
    }
}

fn count_labels(labels: impl Iterator<Item = String>) -> Vec<(Option<String>, Option<f64>)> {
    let mut counts = BTreeMap::new();
    for label in labels {
        *counts.entry(label).or_insert(0.0) += 1.0;
    }
    counts.into_iter().map(|(label, count)| (Some(label), Some(count))).collect()
}

fn bucket_label(value: f64) -> String {
    let position = (value.ln() * std::f64::consts::LOG10_E + 9.0) * 18.0;
    let bound = |bucket: f64| go_exponent(&format!("{:.3e}", 10_f64.powf(bucket / 18.0 - 9.0)));
    if position < 0.0 {
        return format!("0...{}", bound(0.0));
    }
    if position >= 486.0 {
        return format!("{}...+Inf", bound(486.0));
    }
    let bucket =
        if position == position.floor() && position > 0.0 { position - 1.0 } else { position.floor() };
    format!("{}...{}", bound(bucket), bound(bucket + 1.0))
}

/// Replaces the values as the `rollup_*` functions do.
pub(super) fn rewrite(function: Function, samples: &mut [Sample], unit: TimeUnit) {
    let old = samples.to_vec();
    for k in 0..old.len() {
        let repeated = if k > 0 { samples[k - 1].1 } else { 0.0 };
        let interval = |k: usize| {
            old.get(k).map_or(f64::NAN, |sample| unit.seconds(sample.0) - unit.seconds(old[k - 1].0))
        };
        samples[k].1 = match (function, old.get(k + 1)) {
            (RollupDelta | RollupIncrease, Some(next)) => next.1 - old[k].1,
            (RollupDeriv | RollupRate, Some(next)) if next.0 != old[k].0 => {
                let from = old[old.partition_point(|sample| sample.0 < old[k].0)];
                (next.1 - from.1) / unit.seconds(next.0 - from.0)
            }
            (RollupDelta | RollupIncrease | RollupDeriv | RollupRate, _) => repeated,
            (RollupScrapeInterval, _) => interval(k.max(1)),
            _ => return,
        };
    }
}
