//! Which formula computes each PromQL function.

use super::{Modifier, RollupBuilder};
use crate::edge::extended::Boundaries;
use crate::edge::{End, Quad, promql as edge, rate};
use crate::error::Result;
use crate::evaluation::{Buffers, Evaluation};
use crate::function::Function::{self, *};
use crate::holistic;
use crate::mergeable::{common, promql as mergeable};
use crate::pane::states::{Changed, Differs, Fell, Greatest, Least};
use crate::simd::Lanes;

#[inline(never)]
pub(super) fn evaluate<V: Lanes>(
    settings: &RollupBuilder,
    function: Function,
    run: &mut Evaluation<'_, V>,
) -> Result<()> {
    macro_rules! edge {
        (|$quad:ident| $formula:expr) => {
            run.edge(
                #[inline(always)]
                |$quad: &Quad<'_, V>| $formula,
            )
        };
    }
    if let Some(modifier) = settings.modifier {
        return extended(function, modifier, settings.lookback_or_default(), run);
    }
    match function {
        Rate | Increase | Delta => {
            let Buffers { rate: buffers, panes, .. } = run.buffers;
            rate::evaluate::<V>(function, run.windows, run.query.known, buffers, panes, &mut run.out)
        }
        Irate => edge!(|quad| edge::irate(quad)),
        Idelta => edge!(|quad| edge::idelta(quad)),
        InstantSelector => edge!(|quad| (quad.value(quad.last()), edge::is_live(quad))),
        Timestamp => edge!(|quad| (quad.timestamp(quad.last()), edge::is_live(quad))),
        // Plain samples have no start times.
        StartTimestamp => edge!(|quad| (V::zero(), edge::is_live(quad))),
        TsOfFirstOverTime => edge!(|quad| edge::timestamp(quad, End::First)),
        TsOfLastOverTime => edge!(|quad| edge::timestamp(quad, End::Last)),
        FirstOverTime => edge!(|quad| edge::value(quad, End::First)),
        LastOverTime => edge!(|quad| edge::value(quad, End::Last)),
        CountOverTime => edge!(|quad| edge::count(quad)),
        PresentOverTime => edge!(|quad| edge::present(quad)),

        SumOverTime => mergeable::sum(run),
        AvgOverTime => mergeable::mean(run),
        MinOverTime => common::extreme(run, Least),
        MaxOverTime => common::extreme(run, Greatest),
        TsOfMinOverTime => common::time_of_extreme(run, Least),
        TsOfMaxOverTime => common::time_of_extreme(run, Greatest),
        StdvarOverTime | StddevOverTime => common::variance(run, function == StddevOverTime),
        Changes if run.windows.samples.facts.has_nans() => mergeable::count_pairs(run, Changed, None),
        Changes => mergeable::count_pairs(run, Differs, None),
        Resets => mergeable::count_pairs(run, Fell, None),
        Deriv => mergeable::deriv(run),
        PredictLinear => mergeable::predict_linear(run),

        QuantileOverTime => holistic::quantile(run, run.parameter(0)),
        MadOverTime => holistic::mad(run),
        DoubleExponentialSmoothing => holistic::double_exponential_smoothing(run),
        _ => Err(settings.unsupported("is not in this dialect")),
    }
}

fn extended<V: Lanes>(
    function: Function,
    modifier: Modifier,
    lookback: i64,
    run: &mut Evaluation<'_, V>,
) -> Result<()> {
    let boundaries = Boundaries { windows: run.windows, lookback, smoothed: modifier == Modifier::Smoothed };
    match function {
        Changes => mergeable::count_pairs(run, Changed, Some(boundaries)),
        Resets => mergeable::count_pairs(run, Fell, Some(boundaries)),
        InstantSelector => {
            boundaries.instant(&mut run.out);
            Ok(())
        }
        _ => {
            let divisor = if function == Rate { run.window_seconds() } else { 1.0 };
            boundaries.change::<V>(
                function != Delta,
                divisor,
                &mut run.buffers.rate.drops,
                &mut run.buffers.panes,
                &mut run.out,
            )
        }
    }
}
