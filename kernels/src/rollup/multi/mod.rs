//! MetricsQL's functions that give several series for one.

mod classes;
mod outputs;
mod rewrite;

use std::collections::BTreeMap;

use self::outputs::{Emit, Outputs};
use crate::error::Result;
use crate::function::{CANDLESTICK_OUTPUTS, Function, ROLLUP_OUTPUTS};
use crate::interrupt::Meter;
use crate::points::{Points, PointsBuffer};
use crate::pointwise::format_compact;
use crate::rollup::series::RankSource;
use crate::rollup::{Frame, PreparedSeries, Rollup, Scratch};
use crate::samples::Samples;
use crate::simd::Lanes;

/// The labels of the outputs that every series has, with or without points.
pub(crate) fn listed_outputs(rollup: &Rollup) -> Vec<Option<&str>> {
    let chosen = &rollup.settings.outputs;
    match rollup.settings.function {
        Function::QuantilesOverTime | Function::CountValuesOverTime | Function::HistogramOverTime => {
            Vec::new()
        }
        Function::RollupCandlestick if chosen.is_empty() => {
            CANDLESTICK_OUTPUTS.map(|(name, _)| Some(name)).to_vec()
        }
        Function::RollupCandlestick | Function::AggrOverTime => {
            chosen.iter().map(|name| Some(&**name)).collect()
        }
        _ if chosen.is_empty() => ROLLUP_OUTPUTS.map(|(name, _)| Some(name)).to_vec(),
        _ => vec![None],
    }
}

pub(crate) fn evaluate<V: Lanes>(
    rollup: &Rollup,
    samples: Samples<'_>,
    scratch: &mut Scratch,
    emit: &mut Emit<'_>,
) -> Result<()> {
    let points = rollup.grid().points();
    let meter = rollup.meter();
    if !rollup.needs_instants(&samples) {
        return evaluate_frame::<V>(rollup, rollup.frame, samples, scratch, &meter, emit);
    }
    // The points of each output, with their values.
    let mut outputs = BTreeMap::<OutputKey, Vec<(usize, f64)>>::new();
    let instants = if rollup.instants_differ() { points } else { 1 };
    for point in 0..instants {
        let has_this_point =
            |values: &Vec<(usize, f64)>| values.last().is_some_and(|&(last, _)| last == point);
        let mut collect = |label: Option<&str>, result: Points<'_>| {
            let mut key = OutputKey { label: label.map(str::to_owned), repeat: 0 };
            while outputs.get(&key).is_some_and(has_this_point) {
                key.repeat += 1;
            }
            let values = outputs.entry(key).or_default();
            if let Some(value) = result.get(0) {
                values.push((point, value));
            }
            Ok(())
        };
        evaluate_frame::<V>(rollup, rollup.instant(point), samples, scratch, &meter, &mut collect)?;
    }
    let mut row = PointsBuffer::new(points);
    for (key, values) in &outputs {
        // If one instant stands for all, every point has its value.
        let everywhere = if instants == 1 { values.first().map(|&(_, value)| value) } else { None };
        let mut out = row.as_points_mut();
        out.fill_with(|_| everywhere);
        for &(point, value) in values {
            out.set(point, Some(value));
        }
        emit(key.label.as_deref(), row.as_points())?;
    }
    Ok(())
}

/// Identifies an output across instant queries.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OutputKey {
    label: Option<String>,
    /// How often the same instant has given this label before.
    repeat: usize,
}

/// Gives `emit` the outputs of one frame: the whole grid, or one instant.
fn evaluate_frame<V: Lanes>(
    rollup: &Rollup,
    frame: Frame,
    samples: Samples<'_>,
    scratch: &mut Scratch,
    meter: &Meter<'_>,
    emit: &mut Emit<'_>,
) -> Result<()> {
    if frame.visible(&samples).is_empty() {
        return Ok(());
    }
    let mut series = PreparedSeries::prepare::<V>(rollup, &frame, samples, &mut scratch.series, meter)?;
    series.ranks = RankSource::Searched(Some(scratch.tile.search.new_series_id()));
    let settings = &rollup.settings;
    let mut outputs =
        Outputs { row: PointsBuffer::new(frame.edges.points), scratch: &mut scratch.tile, meter, emit };
    let is_chosen = |name: &str| settings.outputs.first().is_none_or(|chosen| chosen == name);
    match settings.function {
        Function::AggrOverTime => {
            for (name, signature) in settings.aggregated_functions() {
                outputs.output::<V>(&series, signature.function(), Some(name))?;
            }
        }
        Function::QuantilesOverTime => {
            for quantiles in &settings.parameters {
                let quantile = quantiles.starting_at(frame.first_point).get(0);
                let parameters = [quantile.into()];
                let mut series = series;
                series.parameters = &parameters;
                outputs.output::<V>(&series, Function::QuantileOverTime, Some(&format_compact(quantile)))?;
            }
        }
        Function::CountValuesOverTime => classes::count_values::<V>(&series, &mut outputs)?,
        Function::HistogramOverTime => classes::histogram::<V>(&series, &mut outputs)?,
        Function::RollupCandlestick => {
            for (name, function) in CANDLESTICK_OUTPUTS {
                if is_chosen(name) {
                    outputs.candle::<V>(&series, function, name)?;
                }
            }
        }
        function => {
            let rewritten = rewrite::rewrite(function, &series.samples);
            let mut series = series;
            if let Some(values) = &rewritten {
                series.samples = series.samples.with_values(values);
            }
            for (name, function) in ROLLUP_OUTPUTS {
                if is_chosen(name) {
                    // An output that was asked for by name gets no label.
                    let label = settings.outputs.is_empty().then_some(name);
                    outputs.output::<V>(&series, function, label)?;
                }
            }
        }
    }
    Ok(())
}
