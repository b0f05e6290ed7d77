//! MetricsQL's functions that give several series for one.

mod classes;
mod outputs;
mod rewrite;

use std::collections::BTreeMap;

use self::outputs::{Emit, Outputs};
use crate::error::Result;
use crate::function::{CANDLE, Function, SUMMARY};
use crate::interrupt::Meter;
use crate::points::PointsBuffer;
use crate::pointwise::format_compact;
use crate::rollup::series::Ranks;
use crate::rollup::{Frame, Rollup, Scratch, Series};
use crate::samples::Samples;
use crate::simd::Lanes;

/// The labels of the outputs that every series has, with or without points.
pub(crate) fn listed_outputs(rollup: &Rollup) -> Vec<Option<&str>> {
    let chosen = &rollup.settings.outputs;
    match rollup.settings.function {
        Function::QuantilesOverTime | Function::CountValuesOverTime | Function::HistogramOverTime => {
            Vec::new()
        }
        Function::RollupCandlestick if chosen.is_empty() => CANDLE.map(|(name, _)| Some(name)).to_vec(),
        Function::RollupCandlestick | Function::AggrOverTime => {
            chosen.iter().map(|name| Some(&**name)).collect()
        }
        _ if chosen.is_empty() => SUMMARY.map(|(name, _)| Some(name)).to_vec(),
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
    // The key is the label, and how often the same instant has given that label before.
    let mut outputs = BTreeMap::<(Option<String>, usize), Vec<(usize, f64)>>::new();
    let instants = if rollup.instants_differ() { points } else { 1 };
    for point in 0..instants {
        evaluate_frame::<V>(
            rollup,
            rollup.instant(point),
            samples,
            scratch,
            &meter,
            &mut |label, result| {
                let mut key = (label.map(str::to_owned), 0);
                while outputs.get(&key).and_then(|values| values.last()).is_some_and(|last| last.0 == point) {
                    key.1 += 1;
                }
                outputs.entry(key).or_default().extend(result.get(0).map(|value| (point, value)));
                Ok(())
            },
        )?;
    }
    let mut row = PointsBuffer::new(points);
    outputs.iter().try_for_each(|((label, _), values)| {
        let mut out = row.as_points_mut();
        out.fill_with(|_| values.first().filter(|_| instants == 1).map(|&(_, value)| value));
        values.iter().for_each(|&(point, value)| out.set(point, Some(value)));
        emit(label.as_deref(), row.as_points())
    })
}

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
    let mut series = Series::prepare::<V>(rollup, &frame, samples, &mut scratch.series, meter)?;
    series.ranks = Ranks::Searched(Some(scratch.piece.search.new_ticket()));
    let settings = &rollup.settings;
    let mut run =
        Outputs { row: PointsBuffer::new(frame.edges.points), scratch: &mut scratch.piece, meter, emit };
    let is_chosen = |name: &str| settings.outputs.first().is_none_or(|chosen| chosen == name);
    match settings.function {
        Function::AggrOverTime => settings
            .aggregated_functions()
            .try_for_each(|(name, signature)| run.output::<V>(&series, signature.function(), Some(name))),
        Function::QuantilesOverTime => settings.parameters.iter().try_for_each(|quantiles| {
            let quantile = quantiles.starting_at(frame.first_point).get(0);
            let parameters = [quantile.into()];
            let mut series = series;
            series.parameters = &parameters;
            run.output::<V>(&series, Function::QuantileOverTime, Some(&format_compact(quantile)))
        }),
        Function::CountValuesOverTime => classes::count_values::<V>(&series, &mut run),
        Function::HistogramOverTime => classes::histogram::<V>(&series, &mut run),
        Function::RollupCandlestick => CANDLE
            .iter()
            .filter(|(name, _)| is_chosen(name))
            .try_for_each(|&(name, function)| run.candle::<V>(&series, function, name)),
        function => {
            let rewritten = rewrite::rewrite(function, &series.samples);
            let mut series = series;
            if let Some(values) = &rewritten {
                series.samples = series.samples.with_values(values);
            }
            SUMMARY.iter().filter(|(name, _)| is_chosen(name)).try_for_each(|&(name, function)| {
                run.output::<V>(&series, function, settings.outputs.is_empty().then_some(name))
            })
        }
    }
}
