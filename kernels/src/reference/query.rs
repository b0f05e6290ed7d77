//! A MetricsQL query: which samples it sees, how they are prepared, and each point's window.

use std::ops::Range;

use super::inputs::{FloatSample, between, parameters, values_of};
use super::metricsql::WindowContext;
use super::outputs;
use super::statistics::quantile;
use crate::function::Function;
use crate::rollup::{Mode, Rollup};
use crate::samples::is_stale_marker;

/// Takes a result: the value of its output's label, its point and its value.
type Record<'a> = dyn FnMut(Option<String>, usize, f64) + 'a;

/// One query as VictoriaMetrics would be asked it. Its times are those before the offset.
struct RangeQuery {
    /// The points of the rollup's grid that it answers.
    points: Range<usize>,
    end: i64,
    step: i64,
}

pub(super) fn evaluate(rollup: &Rollup, samples: &[FloatSample], record: &mut Record<'_>) {
    let settings = &rollup.settings;
    let grid = rollup.grid();
    let times: Vec<i64> = grid.times().map(|time| settings.at.unwrap_or(time)).collect();
    if settings.mode == Mode::PerPoint {
        for (point, &time) in times.iter().enumerate() {
            let query =
                RangeQuery { points: point..point + 1, end: time, step: settings.unit.five_minutes() };
            run_query(rollup, samples, &times, query, record);
        }
    } else {
        let end = settings.at.unwrap_or(grid.end());
        let query = RangeQuery { points: 0..times.len(), end, step: grid.step() };
        run_query(rollup, samples, &times, query, record);
    }
}

/// Records the results of one `query`. `times` has the time of each point of the grid.
fn run_query(
    rollup: &Rollup,
    samples: &[FloatSample],
    times: &[i64],
    query: RangeQuery,
    record: &mut Record<'_>,
) {
    let settings = &rollup.settings;
    let step = query.step;
    let ahead = if settings.function == Function::RollupCandlestick { step } else { 0 };
    let shifted = |time: i64| time - settings.offset + ahead;
    let start = shifted(times[query.points.start]);
    let end = shifted(query.end);

    let visible = visible_samples(rollup, samples, start, end, step);
    if visible.is_empty() && settings.function == Function::AggrOverTime {
        return;
    }
    let prepared = prepare(rollup, visible);
    let gap_limit =
        if start == end { step } else { gap_limit(&prepared, step, settings.unit.per_millisecond()) };
    let width = match settings.window {
        Some(window) => window,
        None if rollup.signature.widens_window() => step.max(gap_limit),
        None => step,
    };
    let reads_parameters_once = settings.at.is_some() || settings.function == Function::QuantilesOverTime;

    for point in query.points.clone() {
        let window_end = shifted(times[point]);
        let window_start = window_end - width;
        let is_number = |sample: &&FloatSample| !sample.value.is_nan();
        let before = prepared.iter().rfind(|sample| sample.time <= window_start).filter(is_number);
        let after = prepared.iter().find(|sample| sample.time > window_end).filter(is_number);
        let goes_on = prepared.last().is_some_and(|last| last.time > window_start);
        let context = WindowContext {
            window: between(&prepared, window_start, window_end),
            before: before.map(|sample| sample.value),
            previous: before.copied().filter(|sample| goes_on && sample.time > window_start - gap_limit),
            after: after.map(|sample| sample.value),
            end: window_end,
            width,
            unit: settings.unit,
        };
        let parameters = parameters(rollup, if reads_parameters_once { query.points.start } else { point });
        for (label, value) in outputs::at_point(rollup, &context, &parameters) {
            if !value.is_nan() {
                record(label, point, value);
            }
        }
    }
}

/// The samples that a query from `start` to `end` fetches from storage.
fn visible_samples<'a>(
    rollup: &Rollup,
    samples: &'a [FloatSample],
    start: i64,
    end: i64,
    step: i64,
) -> &'a [FloatSample] {
    let settings = &rollup.settings;
    let further = if rollup.signature.looks_further_back() { settings.unit.five_minutes() } else { 0 };
    let mut earliest = start - settings.window.unwrap_or(0).max(step) - further;
    let mut latest = end;
    if let (Some(inner), Mode::Range) = (settings.subquery, settings.mode) {
        earliest = earliest.min(inner.start());
        latest = latest.max(inner.end());
    }
    between(samples, earliest - 1, latest)
}

/// The samples as the function gets them: without NaN, and with whatever it does to them first.
fn prepare(rollup: &Rollup, samples: &[FloatSample]) -> Vec<FloatSample> {
    let settings = &rollup.settings;
    let signature = rollup.signature;
    let mut samples = samples.to_vec();
    samples.retain(|sample| {
        !sample.value.is_nan() || (signature.sees_markers() && is_stale_marker(sample.value))
    });
    if signature.removes_resets()
        || settings.aggregated_functions().any(|(_, signature)| signature.removes_resets())
    {
        remove_resets(&mut samples);
    }
    outputs::rewrite(settings.function, &mut samples, settings.unit);
    samples
}

/// Raises the values after each reset, so that they never fall.
fn remove_resets(samples: &mut [FloatSample]) {
    let raw = values_of(samples);
    let mut correction = 0.0;
    for nth in 0..samples.len() {
        if nth > 0 && raw[nth] - raw[nth - 1] < 0.0 {
            let drop = raw[nth - 1] - raw[nth];
            let is_partial_reset = 8.0 * drop < raw[nth - 1];
            correction += if is_partial_reset { drop } else { raw[nth - 1] };
        }
        samples[nth].value = raw[nth] + correction;
        // Rounding must not make the values fall either.
        if nth > 0 && samples[nth].value < samples[nth - 1].value {
            samples[nth].value = samples[nth - 1].value;
        }
    }
}

/// The longest gap that a series may have without being interrupted: its scrape interval, and a margin.
fn gap_limit(samples: &[FloatSample], step: i64, per_millisecond: i64) -> i64 {
    let newest_pairs = samples.windows(2).rev().take(20);
    let gaps_ms: Vec<f64> =
        newest_pairs.map(|pair| (pair[1].time - pair[0].time) as f64 / per_millisecond as f64).collect();
    let interval_ms = match quantile(0.6, &gaps_ms) as i64 {
        0 => (step / per_millisecond).max(1),
        measured => measured,
    };
    let limit_ms = match interval_ms {
        ..=2_000 => 5 * interval_ms,
        2_001..=4_000 => 3 * interval_ms,
        4_001..=8_000 => 2 * interval_ms,
        8_001..=16_000 => interval_ms + interval_ms / 2,
        16_001..=32_000 => interval_ms + interval_ms / 4,
        _ => interval_ms + interval_ms / 8,
    };
    limit_ms * per_millisecond
}
