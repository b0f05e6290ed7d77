//! One row per function and dialect. The parser, the planner, the docs and the tests read it.

use super::Argument::{Functions, Label, Output, Scalar, Scalars, Series};
use super::Function::*;
use super::signature::{A, K, L, R, S};
use super::{Argument, Class, Cost, Function, Signature};

pub(super) const PROMQL: &[Signature] = &[
    edge(InstantSelector, K | S),
    edge(Timestamp, S),
    edge(StartTimestamp, S),
    edge(Rate, 0),
    edge(Increase, 0),
    edge(Delta, 0),
    edge(Irate, 0),
    edge(Idelta, 0),
    edge(FirstOverTime, K),
    edge(LastOverTime, K),
    edge(TsOfFirstOverTime, 0),
    edge(TsOfLastOverTime, 0),
    edge(CountOverTime, 0),
    edge(PresentOverTime, 0),
    edge(AbsentOverTime, 0),
    mergeable(SumOverTime, 0),
    mergeable(AvgOverTime, 0),
    mergeable(MinOverTime, 0),
    mergeable(MaxOverTime, 0),
    mergeable(TsOfMinOverTime, 0),
    mergeable(TsOfMaxOverTime, 0),
    mergeable(StddevOverTime, 0),
    mergeable(StdvarOverTime, 0),
    mergeable(Changes, 0),
    mergeable(Resets, 0),
    mergeable(Deriv, 0),
    mergeable(PredictLinear, 0).takes(&[Series, Scalar]),
    holistic(QuantileOverTime, 0).takes(&[Scalar, Series]),
    holistic(MadOverTime, 0),
    holistic(DoubleExponentialSmoothing, 0).takes(&[Series, Scalar, Scalar]).costs(Cost::Linear),
];

pub(super) const METRICSQL: &[Signature] = &[
    edge(DefaultRollup, L | A | K | S),
    edge(Rate, L | R | A),
    edge(DerivFast, L | A),
    edge(Increase, L | R),
    edge(Delta, L),
    edge(IncreasePure, L | R),
    edge(Irate, L | R | A),
    edge(Ideriv, L | A),
    edge(Idelta, L),
    edge(IncreasePrometheus, R),
    edge(DeltaPrometheus, 0),
    edge(RatePrometheus, R),
    edge(FirstOverTime, K),
    edge(LastOverTime, K),
    edge(CountOverTime, 0),
    edge(PresentOverTime, 0),
    edge(AbsentOverTime, 0),
    edge(TfirstOverTime, 0),
    edge(TlastOverTime, 0),
    edge(Timestamp, A),
    edge(TimestampWithName, K),
    edge(Lag, L),
    edge(Lifetime, L),
    edge(ScrapeInterval, L | A),
    mergeable(SumOverTime, 0),
    mergeable(Sum2OverTime, 0),
    mergeable(AvgOverTime, K),
    mergeable(RateOverSum, A),
    mergeable(GeomeanOverTime, K),
    mergeable(MinOverTime, K),
    mergeable(MaxOverTime, K),
    mergeable(RangeOverTime, 0),
    mergeable(TminOverTime, 0),
    mergeable(TmaxOverTime, 0),
    mergeable(StddevOverTime, 0),
    mergeable(StdvarOverTime, 0),
    mergeable(ZscoreOverTime, 0),
    mergeable(CountEqOverTime, 0).takes(&[Series, Scalar]),
    mergeable(CountNeOverTime, 0).takes(&[Series, Scalar]),
    mergeable(CountGtOverTime, 0).takes(&[Series, Scalar]),
    mergeable(CountLeOverTime, 0).takes(&[Series, Scalar]),
    mergeable(ShareEqOverTime, 0).takes(&[Series, Scalar]),
    mergeable(ShareGtOverTime, 0).takes(&[Series, Scalar]),
    mergeable(ShareLeOverTime, 0).takes(&[Series, Scalar]),
    mergeable(SumEqOverTime, 0).takes(&[Series, Scalar]),
    mergeable(SumGtOverTime, 0).takes(&[Series, Scalar]),
    mergeable(SumLeOverTime, 0).takes(&[Series, Scalar]),
    mergeable(StaleSamplesOverTime, S),
    mergeable(HoeffdingBoundLower, K).takes(&[Scalar, Series]),
    mergeable(HoeffdingBoundUpper, K).takes(&[Scalar, Series]),
    mergeable(Deriv, A),
    mergeable(PredictLinear, K).takes(&[Series, Scalar]),
    mergeable(DurationOverTime, 0).takes(&[Series, Scalar]),
    mergeable(AscentOverTime, L),
    mergeable(DescentOverTime, L),
    mergeable(Integrate, L),
    mergeable(TlastChangeOverTime, L),
    mergeable(Changes, L),
    mergeable(ChangesPrometheus, 0),
    mergeable(IncreasesOverTime, L),
    mergeable(DecreasesOverTime, L),
    mergeable(Resets, L),
    holistic(QuantileOverTime, K).takes(&[Scalar, Series]),
    holistic(MedianOverTime, K),
    holistic(MadOverTime, 0),
    holistic(OutlierIqrOverTime, 0),
    holistic(DistinctOverTime, 0).costs(Cost::Constant),
    holistic(ModeOverTime, K).costs(Cost::Linear),
    holistic(HoltWinters, K).takes(&[Series, Scalar, Scalar]).costs(Cost::Linear),
    multi(Rollup, L | A | K).takes(&[Series, Output]),
    multi(RollupDelta, L).takes(&[Series, Output]),
    multi(RollupIncrease, L | R).takes(&[Series, Output]),
    multi(RollupDeriv, L | A).takes(&[Series, Output]),
    multi(RollupRate, L | R | A).takes(&[Series, Output]),
    multi(RollupScrapeInterval, L | A).takes(&[Series, Output]),
    multi(RollupCandlestick, L | A | K).takes(&[Series, Output]),
    multi(AggrOverTime, 0).takes(&[Functions, Series]),
    multi(QuantilesOverTime, K).takes(&[Label, Scalars, Series]).costs(Cost::Logarithmic),
    multi(CountValuesOverTime, 0).takes(&[Label, Series]).costs(Cost::Logarithmic),
    multi(HistogramOverTime, 0),
];

/// The outputs of `rollup` and its five variants.
pub(crate) const SUMMARY: [(&str, Function); 3] =
    [("min", MinOverTime), ("max", MaxOverTime), ("avg", AvgOverTime)];

/// The outputs of `rollup_candlestick`.
pub(crate) const CANDLE: [(&str, Function); 4] =
    [("open", FirstOverTime), ("close", LastOverTime), ("low", MinOverTime), ("high", MaxOverTime)];

const fn edge(function: Function, flags: u8) -> Signature {
    Signature { function, class: Class::Edge, cost: Cost::Constant, arguments: &[Series], flags }
}

const fn mergeable(function: Function, flags: u8) -> Signature {
    Signature { class: Class::Mergeable, ..edge(function, flags) }
}

const fn holistic(function: Function, flags: u8) -> Signature {
    Signature { class: Class::Holistic, cost: Cost::Logarithmic, ..edge(function, flags) }
}

const fn multi(function: Function, flags: u8) -> Signature {
    Signature { class: Class::MultiOutput, ..edge(function, flags) }
}

impl Signature {
    const fn takes(self, arguments: &'static [Argument]) -> Self {
        Self { arguments, ..self }
    }

    const fn costs(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }
}
