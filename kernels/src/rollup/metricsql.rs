//! Which formula computes each MetricsQL function.

use super::RollupBuilder;
use crate::edge::{self, Chain, Quad, metricsql as formulas};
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
    run: &mut Evaluation<'_, V>,
    resets: Option<&edge::Resets>,
) -> Result<()> {
    let neighbours = run.query.neighbours;
    macro_rules! edge {
        (|$chain:ident| $formula:expr) => {
            run.edge(
                #[inline(always)]
                move |quad: &Quad<'_, V>| {
                    let $chain = &Chain::new(quad, neighbours, resets);
                    $formula
                },
            )
        };
    }
    match function {
        Rate | DerivFast => edge!(|chain| formulas::rate(chain)),
        Increase | Delta => edge!(|chain| formulas::increase(chain)),
        IncreasePure => edge!(|chain| formulas::increase_pure(chain)),
        Irate | Ideriv => edge!(|chain| formulas::irate(chain)),
        Idelta => edge!(|chain| formulas::idelta(chain)),
        IncreasePrometheus | DeltaPrometheus => edge!(|chain| formulas::increase_prometheus(chain)),
        RatePrometheus => {
            let seconds = run.window_seconds();
            edge!(|chain| (formulas::increase_prometheus(chain).0 / V::splat(seconds), chain.quad.holds(2)))
        }
        DefaultRollup | LastOverTime => edge!(|chain| (chain.last(), chain.quad.holds(1))),
        FirstOverTime => edge!(|chain| (chain.first(), chain.quad.holds(1))),
        CountOverTime => edge!(|chain| (chain.quad.count(), chain.quad.holds(1))),
        PresentOverTime => edge!(|chain| (V::one(), chain.quad.holds(1))),
        TfirstOverTime => edge!(|chain| (chain.quad.timestamp(chain.quad.first()), chain.quad.holds(1))),
        TlastOverTime | Timestamp | TimestampWithName => {
            edge!(|chain| (chain.quad.timestamp(chain.quad.last()), chain.quad.holds(1)))
        }
        Lag => edge!(|chain| formulas::lag(chain)),
        Lifetime => edge!(|chain| formulas::lifetime(chain)),
        ScrapeInterval => edge!(|chain| formulas::scrape_interval(chain)),

        SumOverTime => mergeable::sum(run, Value, 1.0),
        Sum2OverTime => mergeable::sum(run, Square, 1.0),
        RateOverSum => mergeable::sum(run, Value, run.window_seconds()),
        AvgOverTime => mergeable::mean(run),
        GeomeanOverTime => mergeable::geomean(run),
        MinOverTime => common::extreme(run, Least),
        MaxOverTime => common::extreme(run, Greatest),
        RangeOverTime => mergeable::range(run),
        TminOverTime => common::time_of_extreme(run, Least),
        TmaxOverTime => common::time_of_extreme(run, Greatest),
        StdvarOverTime | StddevOverTime => common::variance(run, function == StddevOverTime),
        ZscoreOverTime => mergeable::zscore(run),
        CountEqOverTime | ShareEqOverTime => counting::matching(run, Eq, function == ShareEqOverTime),
        CountGtOverTime | ShareGtOverTime => counting::matching(run, Gt, function == ShareGtOverTime),
        CountLeOverTime | ShareLeOverTime => counting::matching(run, Le, function == ShareLeOverTime),
        CountNeOverTime => counting::matching(run, Ne, false),
        SumEqOverTime => mergeable::sum_matching(run, Eq),
        SumGtOverTime => mergeable::sum_matching(run, Gt),
        SumLeOverTime => mergeable::sum_matching(run, Le),
        StaleSamplesOverTime => counting::markers(run),
        HoeffdingBoundLower => mergeable::hoeffding_bound(run, -1.0),
        HoeffdingBoundUpper => mergeable::hoeffding_bound(run, 1.0),
        Deriv => mergeable::line(run, None),
        PredictLinear => mergeable::line(run, Some(run.parameter(0))),
        DurationOverTime => mergeable::duration(run),
        AscentOverTime => mergeable::travel(run, Rise),
        DescentOverTime => mergeable::travel(run, Fall),
        Integrate => mergeable::integrate(run),
        TlastChangeOverTime => counting::last_change(run),
        Changes => counting::moves(run, Move::Any, counting::Origin::Before),
        ChangesPrometheus => counting::moves(run, Move::Any, counting::Origin::First),
        IncreasesOverTime => counting::moves(run, Move::Up, counting::Origin::Previous),
        DecreasesOverTime | Resets => counting::moves(run, Move::Down, counting::Origin::Previous),

        QuantileOverTime => holistic::quantile(run, run.parameter(0)),
        MedianOverTime => holistic::quantile(run, Scalars::Constant(0.5)),
        MadOverTime => holistic::mad(run),
        OutlierIqrOverTime => holistic::outlier_iqr(run),
        DistinctOverTime => holistic::distinct(run),
        ModeOverTime => holistic::mode(run),
        HoltWinters => holistic::holt_winters(run),
        _ => Err(settings.unsupported("is not in this dialect")),
    }?;
    let slot = run.windows.slot;
    vectorized!(V, run.out.remove_nans::<V>(slot..slot + run.windows.len()));
    Ok(())
}
