//! Double exponential smoothing, a recurrence over the whole window.

use crate::error::{Error, Result};
use crate::evaluation::Evaluation;
use crate::simd::Lanes;

/// The level after `first` and the `rest`.
fn smooth(first: f64, rest: &[f64], smoothing: f64, trend_factor: f64) -> f64 {
    let trend = rest.first().map_or(0.0, |second| second - first);
    let update = |(level, trend): (f64, f64), value: &f64| {
        let next = smoothing * value + (1.0 - smoothing) * (level + trend);
        (next, trend_factor * (next - level) + (1.0 - trend_factor) * trend)
    };
    let (level, _) = rest.iter().fold((first, trend), update);
    level
}

/// PromQL's `double_exponential_smoothing` of one window. It fails on a factor out of range, but only if the
/// window has a sample.
pub(crate) fn smooth_promql(values: &[f64], smoothing: f64, trend: f64) -> Result<Option<f64>> {
    let Some((&first, rest)) = values.split_first() else {
        return Ok(None);
    };
    for (name, found) in [("smoothing factor", smoothing), ("trend factor", trend)] {
        if found <= 0.0 || found >= 1.0 {
            return Err(Error::Parameter { name, requirement: "above 0 and below 1", found });
        }
    }
    Ok((!rest.is_empty()).then(|| smooth(first, rest, smoothing, trend)))
}

pub(crate) fn double_exponential_smoothing<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let windows = evaluation.windows;
    let smoothing = evaluation.parameter(0);
    let trend = evaluation.parameter(1);
    for point in 0..windows.len() {
        let values = windows.get(point).values;
        windows.meter.charge(values.len())?;
        evaluation
            .out
            .set(windows.out_offset + point, smooth_promql(values, smoothing.get(point), trend.get(point))?);
    }
    Ok(())
}

pub(crate) fn holt_winters<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let windows = evaluation.windows;
    let neighbours = evaluation.query.neighbours;
    let factors = [evaluation.parameter(0), evaluation.parameter(1)];
    evaluation.walk(|window| {
        let [smoothing, trend] = factors.map(|factor| factor.get(window.point));
        if [smoothing, trend].iter().any(|factor| !factor.is_nan() && !(0.0..=1.0).contains(factor)) {
            return f64::NAN;
        }
        match neighbours.previous(windows, window) {
            Some(previous) => smooth(previous, window.values, smoothing, trend),
            None => smooth(window.values[0], &window.values[1..], smoothing, trend),
        }
    })
}
