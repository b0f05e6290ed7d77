//! A MetricsQL query: which samples it sees, how they are prepared, and each point's window.

use super::inputs::{Sample, between, parameters, values_of};
use super::metricsql::Seen;
use super::outputs;
use super::statistics::quantile;
use crate::function::Function;
use crate::rollup::{Mode, Rollup};
use crate::samples::is_stale_marker;

type Record<'a> = dyn FnMut(Option<String>, usize, f64) + 'a;

pub(super) fn evaluate(rollup: &Rollup, samples: &[Sample], record: &mut Record<'_>) {
    let settings = &rollup.settings;
    let grid = rollup.grid();
    let times: Vec<(usize, i64)> = grid.times().map(|time| settings.at.unwrap_or(time)).enumerate().collect();
    if settings.mode == Mode::PerPoint {
        for &(point, time) in &times {
            query(rollup, samples, &[(point, time)], time, settings.unit.five_minutes(), point, record);
        }
    } else {
        query(rollup, samples, &times, settings.at.unwrap_or(grid.end()), grid.step(), 0, record);
    }
}

/// One range query at `times`, numbered as points. Its first point is `first_point` of the grid.
fn query(
    rollup: &Rollup,
    samples: &[Sample],
    times: &[(usize, i64)],
    end: i64,
    step: i64,
    first_point: usize,
    record: &mut Record<'_>,
) {
    let settings = &rollup.settings;
    let signature = rollup.signature;
    let ahead = if settings.function == Function::RollupCandlestick { step } else { 0 };
    let moved = |time: i64| time - settings.offset + ahead;
    let start = moved(times[0].1);
    let end = moved(end);
    let further = if signature.looks_further_back() { settings.unit.five_minutes() } else { 0 };
    let mut earliest = start - settings.window.unwrap_or(0).max(step) - further;
    let mut latest = end;
    if let (Some(inner), Mode::Range) = (settings.subquery, settings.mode) {
        (earliest, latest) = (earliest.min(inner.start()), latest.max(inner.end()));
    }
    let mut visible = between(samples, earliest - 1, latest).to_vec();
    if visible.is_empty() && settings.function == Function::AggrOverTime {
        return;
    }
    visible.retain(|&(_, value)| !value.is_nan() || (signature.sees_markers() && is_stale_marker(value)));
    if signature.removes_resets()
        || settings.aggregated_functions().any(|(_, signature)| signature.removes_resets())
    {
        remove_resets(&mut visible);
    }
    outputs::rewrite(settings.function, &mut visible, settings.unit);
    let gap_limit =
        if start == end { step } else { gap_limit(&visible, step, settings.unit.per_millisecond()) };
    let width = settings.window.unwrap_or(if signature.widens_window() { step.max(gap_limit) } else { step });

    for &(point, time) in times {
        let time = moved(time);
        let usable = |sample: &&Sample| !sample.1.is_nan();
        let before = visible.iter().rfind(|sample| sample.0 <= time - width).filter(usable);
        let goes_on = visible.last().is_some_and(|last| last.0 > time - width);
        let seen = Seen {
            window: between(&visible, time - width, time),
            before: before.map(|sample| sample.1),
            previous: before.copied().filter(|sample| goes_on && sample.0 > time - width - gap_limit),
            after: visible.iter().find(|sample| sample.0 > time).filter(usable).map(|sample| sample.1),
            time,
            width,
            unit: settings.unit,
        };
        let is_read_once = settings.at.is_some() || settings.function == Function::QuantilesOverTime;
        let parameters = parameters(rollup, if is_read_once { first_point } else { point });
        for (label, value) in outputs::at_point(rollup, &seen, &parameters) {
            if let Some(value) = value.filter(|value| !value.is_nan()) {
                record(label, point, value);
            }
        }
    }
}

fn remove_resets(samples: &mut [Sample]) {
    let raw = values_of(samples);
    let mut correction = 0.0;
    for k in 0..samples.len() {
        if k > 0 && raw[k] - raw[k - 1] < 0.0 {
            let drop = raw[k - 1] - raw[k];
            correction += if 8.0 * drop < raw[k - 1] { drop } else { raw[k - 1] };
        }
        let corrected = raw[k] + correction;
        samples[k].1 = if k > 0 && corrected < samples[k - 1].1 { samples[k - 1].1 } else { corrected };
    }
}

fn gap_limit(samples: &[Sample], step: i64, per_millisecond: i64) -> i64 {
    let gaps =
        samples.windows(2).rev().take(20).map(|pair| (pair[1].0 - pair[0].0) as f64 / per_millisecond as f64);
    let s = match quantile(0.6, &gaps.collect::<Vec<_>>()) as i64 {
        0 => (step / per_millisecond).max(1),
        measured => measured,
    };
    let limit = match s {
        ..=2_000 => 5 * s,
        2_001..=4_000 => 3 * s,
        4_001..=8_000 => 2 * s,
        8_001..=16_000 => s + s / 2,
        16_001..=32_000 => s + s / 4,
        _ => s + s / 8,
    };
    limit * per_millisecond
}
