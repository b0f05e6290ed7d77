//! Which formula computes each PromQL function.

use super::{Modifier, RollupBuilder};
use crate::edge::extended::Boundaries;
use crate::edge::{End, WindowVector, promql as edge, rate};
use crate::error::Result;
use crate::evaluation::{Evaluation, FormulaBuffers};
use crate::function::Function::{self, *};
use crate::holistic;
use crate::mergeable::{common, promql as mergeable};
use crate::pane::states::{ChangeCount, ChangeCountWithoutNan, Greatest, Least, ResetCount};
use crate::simd::Lanes;

/// Runs the formula of `function`.
#[inline(never)]
pub(super) fn evaluate<V: Lanes>(
    settings: &RollupBuilder,
    function: Function,
    evaluation: &mut Evaluation<'_, V>,
) -> Result<()> {
    macro_rules! edge {
        (|$windows:ident| $formula:expr) => {
            evaluation.edge(
                #[inline(always)]
                |$windows: &WindowVector<'_, V>| $formula,
            )
        };
    }
    if let Some(modifier) = settings.modifier {
        return extended(function, modifier, settings.lookback_or_default(), evaluation);
    }
    match function {
        Rate | Increase | Delta => {
            let FormulaBuffers { rate: buffers, panes, .. } = evaluation.buffers;
            rate::evaluate::<V>(
                function,
                evaluation.windows,
                evaluation.query.hint,
                buffers,
                panes,
                &mut evaluation.out,
            )
        }
        Irate => edge!(|windows| edge::irate(windows)),
        Idelta => edge!(|windows| edge::idelta(windows)),
        InstantSelector => edge!(|windows| (windows.value(windows.last()), edge::is_live(windows))),
        Timestamp => edge!(|windows| (windows.timestamp(windows.last()), edge::is_live(windows))),
        // Plain samples have no start times.
        StartTimestamp => edge!(|windows| (V::zero(), edge::is_live(windows))),
        TsOfFirstOverTime => edge!(|windows| edge::timestamp(windows, End::First)),
        TsOfLastOverTime => edge!(|windows| edge::timestamp(windows, End::Last)),
        FirstOverTime => edge!(|windows| edge::value(windows, End::First)),
        LastOverTime => edge!(|windows| edge::value(windows, End::Last)),
        CountOverTime => edge!(|windows| edge::count(windows)),
        PresentOverTime => edge!(|windows| edge::present(windows)),

        SumOverTime => mergeable::sum(evaluation),
        AvgOverTime => mergeable::mean(evaluation),
        MinOverTime => common::extreme(evaluation, Least),
        MaxOverTime => common::extreme(evaluation, Greatest),
        TsOfMinOverTime => common::time_of_extreme(evaluation, Least),
        TsOfMaxOverTime => common::time_of_extreme(evaluation, Greatest),
        StdvarOverTime | StddevOverTime => common::variance(evaluation, function == StddevOverTime),
        Changes if evaluation.windows.samples.facts.has_nans() => {
            mergeable::count_pairs(evaluation, ChangeCount, None)
        }
        Changes => mergeable::count_pairs(evaluation, ChangeCountWithoutNan, None),
        Resets => mergeable::count_pairs(evaluation, ResetCount, None),
        Deriv => mergeable::deriv(evaluation),
        PredictLinear => mergeable::predict_linear(evaluation),

        QuantileOverTime => holistic::quantile(evaluation, evaluation.parameter(0)),
        MadOverTime => holistic::mad(evaluation),
        DoubleExponentialSmoothing => holistic::double_exponential_smoothing(evaluation),
        _ => Err(settings.unsupported("is not in this dialect")),
    }
}

/// Runs `function` on an `anchored` or `smoothed` selector.
fn extended<V: Lanes>(
    function: Function,
    modifier: Modifier,
    lookback: i64,
    evaluation: &mut Evaluation<'_, V>,
) -> Result<()> {
    let boundaries =
        Boundaries { windows: evaluation.windows, lookback, smoothed: modifier == Modifier::Smoothed };
    match function {
        Changes => mergeable::count_pairs(evaluation, ChangeCount, Some(boundaries)),
        Resets => mergeable::count_pairs(evaluation, ResetCount, Some(boundaries)),
        InstantSelector => {
            boundaries.instant(&mut evaluation.out);
            Ok(())
        }
        _ => {
            let divisor = if function == Rate { evaluation.window_seconds() } else { 1.0 };
            boundaries.change::<V>(
                function != Delta,
                divisor,
                &mut evaluation.buffers.rate.drops,
                &mut evaluation.buffers.panes,
                &mut evaluation.out,
            )
        }
    }
}
