//! Which formula computes each MetricsQL function.

use super::RollupBuilder;
use crate::edge::{self, End, WindowContext, WindowVector, metricsql as formulas};
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::function::Function::{self, *};
use crate::holistic;
use crate::mergeable::walk::Move;
use crate::mergeable::{common, counting, metricsql as mergeable};
use crate::pane::states::Comparison::{Eq, Gt, Le, Ne};
use crate::pane::states::{Fall, Greatest, Least, Rise, Square, Value};
use crate::parameter::Scalars;
use crate::simd::{Lanes, vectorized};

/// Runs the formula of `function`. `resets` is given in the per-point mode, where the values are not
/// corrected for them yet.
#[inline(never)]
pub(super) fn evaluate<V: Lanes>(
    settings: &RollupBuilder,
    function: Function,
    evaluation: &mut Evaluation<'_, V>,
    resets: Option<&edge::ResetTable>,
) -> Result<()> {
    let neighbours = evaluation.query.neighbours;
    macro_rules! edge {
        (|$context:ident| $formula:expr) => {
            evaluation.edge(
                #[inline(always)]
                move |windows: &WindowVector<'_, V>| {
                    let $context = &WindowContext::new(windows, neighbours, resets);
                    $formula
                },
            )
        };
    }
    match function {
        Rate | DerivFast => edge!(|context| formulas::rate(context)),
        Increase | Delta => edge!(|context| formulas::increase(context)),
        IncreasePure => edge!(|context| formulas::increase_pure(context)),
        Irate | Ideriv => edge!(|context| formulas::irate(context)),
        Idelta => edge!(|context| formulas::idelta(context)),
        IncreasePrometheus | DeltaPrometheus => edge!(|context| formulas::increase_prometheus(context)),
        RatePrometheus => {
            let seconds = evaluation.window_seconds();
            edge!(|context| {
                let (increase, valid) = formulas::increase_prometheus(context);
                (increase / V::splat(seconds), valid)
            })
        }
        DefaultRollup | LastOverTime => edge!(|context| (context.last(), context.windows.holds_at_least(1))),
        FirstOverTime => edge!(|context| (context.first(), context.windows.holds_at_least(1))),
        CountOverTime => edge!(|context| (context.windows.count(), context.windows.holds_at_least(1))),
        PresentOverTime => edge!(|context| (V::one(), context.windows.holds_at_least(1))),
        TfirstOverTime => edge!(|context| edge::promql::timestamp(context.windows, End::First)),
        TlastOverTime | Timestamp | TimestampWithName => {
            edge!(|context| edge::promql::timestamp(context.windows, End::Last))
        }
        Lag => edge!(|context| formulas::lag(context)),
        Lifetime => edge!(|context| formulas::lifetime(context)),
        ScrapeInterval => edge!(|context| formulas::scrape_interval(context)),

        SumOverTime => mergeable::sum(evaluation, Value, 1.0),
        Sum2OverTime => mergeable::sum(evaluation, Square, 1.0),
        RateOverSum => mergeable::sum(evaluation, Value, evaluation.window_seconds()),
        AvgOverTime => mergeable::mean(evaluation),
        GeomeanOverTime => mergeable::geomean(evaluation),
        MinOverTime => common::extreme(evaluation, Least),
        MaxOverTime => common::extreme(evaluation, Greatest),
        RangeOverTime => mergeable::range(evaluation),
        TminOverTime => common::time_of_extreme(evaluation, Least),
        TmaxOverTime => common::time_of_extreme(evaluation, Greatest),
        StdvarOverTime | StddevOverTime => common::variance(evaluation, function == StddevOverTime),
        ZscoreOverTime => mergeable::zscore(evaluation),
        CountEqOverTime | ShareEqOverTime => counting::matching(evaluation, Eq, function == ShareEqOverTime),
        CountGtOverTime | ShareGtOverTime => counting::matching(evaluation, Gt, function == ShareGtOverTime),
        CountLeOverTime | ShareLeOverTime => counting::matching(evaluation, Le, function == ShareLeOverTime),
        CountNeOverTime => counting::matching(evaluation, Ne, false),
        SumEqOverTime => mergeable::sum_matching(evaluation, Eq),
        SumGtOverTime => mergeable::sum_matching(evaluation, Gt),
        SumLeOverTime => mergeable::sum_matching(evaluation, Le),
        StaleSamplesOverTime => counting::markers(evaluation),
        HoeffdingBoundLower => mergeable::hoeffding_bound(evaluation, -1.0),
        HoeffdingBoundUpper => mergeable::hoeffding_bound(evaluation, 1.0),
        Deriv => mergeable::line(evaluation, None),
        PredictLinear => mergeable::line(evaluation, Some(evaluation.parameter(0))),
        DurationOverTime => mergeable::duration(evaluation),
        AscentOverTime => mergeable::sum_of_moves(evaluation, Rise),
        DescentOverTime => mergeable::sum_of_moves(evaluation, Fall),
        Integrate => mergeable::integrate(evaluation),
        TlastChangeOverTime => counting::last_change(evaluation),
        Changes => counting::moves(evaluation, Move::Any, counting::Baseline::Before),
        ChangesPrometheus => counting::moves(evaluation, Move::Any, counting::Baseline::First),
        IncreasesOverTime => counting::moves(evaluation, Move::Up, counting::Baseline::Previous),
        DecreasesOverTime | Resets => counting::moves(evaluation, Move::Down, counting::Baseline::Previous),

        QuantileOverTime => holistic::quantile(evaluation, evaluation.parameter(0)),
        MedianOverTime => holistic::quantile(evaluation, Scalars::Constant(0.5)),
        MadOverTime => holistic::mad(evaluation),
        OutlierIqrOverTime => holistic::outlier_iqr(evaluation),
        DistinctOverTime => holistic::distinct(evaluation),
        ModeOverTime => holistic::mode(evaluation),
        HoltWinters => holistic::holt_winters(evaluation),
        _ => Err(settings.unsupported("is not in this dialect")),
    }?;
    let first = evaluation.windows.out_offset;
    vectorized!(V, evaluation.out.remove_nans::<V>(first..first + evaluation.windows.len()));
    Ok(())
}
