//! One row per function and dialect. The parser, the planner, the docs and the tests read it.
//!
//! A row begins with the function's [`Class`]. Unless it says otherwise, the function has no flags, takes
//! only a series, and has the usual cost of its class. `signature.rs` explains the flags.

use super::Argument::{Functions, Label, Output, Scalar, Scalars, Series};
use super::Function::*;
use super::signature::{KEEPS_NAME, LOOKS_FURTHER_BACK, REMOVES_RESETS, SEES_MARKERS, WIDENS_WINDOW};
use super::{Argument, Class, Cost, Function, Signature};

pub(super) const PROMQL: &[Signature] = &[
    edge(InstantSelector).with(KEEPS_NAME | SEES_MARKERS),
    edge(Timestamp).with(SEES_MARKERS),
    edge(StartTimestamp).with(SEES_MARKERS),
    edge(Rate),
    edge(Increase),
    edge(Delta),
    edge(Irate),
    edge(Idelta),
    edge(FirstOverTime).with(KEEPS_NAME),
    edge(LastOverTime).with(KEEPS_NAME),
    edge(TsOfFirstOverTime),
    edge(TsOfLastOverTime),
    edge(CountOverTime),
    edge(PresentOverTime),
    edge(AbsentOverTime),
    mergeable(SumOverTime),
    mergeable(AvgOverTime),
    mergeable(MinOverTime),
    mergeable(MaxOverTime),
    mergeable(TsOfMinOverTime),
    mergeable(TsOfMaxOverTime),
    mergeable(StddevOverTime),
    mergeable(StdvarOverTime),
    mergeable(Changes),
    mergeable(Resets),
    mergeable(Deriv),
    mergeable(PredictLinear).takes(&[Series, Scalar]),
    holistic(QuantileOverTime).takes(&[Scalar, Series]),
    holistic(MadOverTime),
    holistic(DoubleExponentialSmoothing).takes(&[Series, Scalar, Scalar]).costs(Cost::Linear),
];

pub(super) const METRICSQL: &[Signature] = &[
    edge(DefaultRollup).with(LOOKS_FURTHER_BACK | WIDENS_WINDOW | KEEPS_NAME | SEES_MARKERS),
    edge(Rate).with(LOOKS_FURTHER_BACK | REMOVES_RESETS | WIDENS_WINDOW),
    edge(DerivFast).with(LOOKS_FURTHER_BACK | WIDENS_WINDOW),
    edge(Increase).with(LOOKS_FURTHER_BACK | REMOVES_RESETS),
    edge(Delta).with(LOOKS_FURTHER_BACK),
    edge(IncreasePure).with(LOOKS_FURTHER_BACK | REMOVES_RESETS),
    edge(Irate).with(LOOKS_FURTHER_BACK | REMOVES_RESETS | WIDENS_WINDOW),
    edge(Ideriv).with(LOOKS_FURTHER_BACK | WIDENS_WINDOW),
    edge(Idelta).with(LOOKS_FURTHER_BACK),
    edge(IncreasePrometheus).with(REMOVES_RESETS),
    edge(DeltaPrometheus),
    edge(RatePrometheus).with(REMOVES_RESETS),
    edge(FirstOverTime).with(KEEPS_NAME),
    edge(LastOverTime).with(KEEPS_NAME),
    edge(CountOverTime),
    edge(PresentOverTime),
    edge(AbsentOverTime),
    edge(TfirstOverTime),
    edge(TlastOverTime),
    edge(Timestamp).with(WIDENS_WINDOW),
    edge(TimestampWithName).with(KEEPS_NAME),
    edge(Lag).with(LOOKS_FURTHER_BACK),
    edge(Lifetime).with(LOOKS_FURTHER_BACK),
    edge(ScrapeInterval).with(LOOKS_FURTHER_BACK | WIDENS_WINDOW),
    mergeable(SumOverTime),
    mergeable(Sum2OverTime),
    mergeable(AvgOverTime).with(KEEPS_NAME),
    mergeable(RateOverSum).with(WIDENS_WINDOW),
    mergeable(GeomeanOverTime).with(KEEPS_NAME),
    mergeable(MinOverTime).with(KEEPS_NAME),
    mergeable(MaxOverTime).with(KEEPS_NAME),
    mergeable(RangeOverTime),
    mergeable(TminOverTime),
    mergeable(TmaxOverTime),
    mergeable(StddevOverTime),
    mergeable(StdvarOverTime),
    mergeable(ZscoreOverTime),
    mergeable(CountEqOverTime).takes(&[Series, Scalar]),
    mergeable(CountNeOverTime).takes(&[Series, Scalar]),
    mergeable(CountGtOverTime).takes(&[Series, Scalar]),
    mergeable(CountLeOverTime).takes(&[Series, Scalar]),
    mergeable(ShareEqOverTime).takes(&[Series, Scalar]),
    mergeable(ShareGtOverTime).takes(&[Series, Scalar]),
    mergeable(ShareLeOverTime).takes(&[Series, Scalar]),
    mergeable(SumEqOverTime).takes(&[Series, Scalar]),
    mergeable(SumGtOverTime).takes(&[Series, Scalar]),
    mergeable(SumLeOverTime).takes(&[Series, Scalar]),
    mergeable(StaleSamplesOverTime).with(SEES_MARKERS),
    mergeable(HoeffdingBoundLower).with(KEEPS_NAME).takes(&[Scalar, Series]),
    mergeable(HoeffdingBoundUpper).with(KEEPS_NAME).takes(&[Scalar, Series]),
    mergeable(Deriv).with(WIDENS_WINDOW),
    mergeable(PredictLinear).with(KEEPS_NAME).takes(&[Series, Scalar]),
    mergeable(DurationOverTime).takes(&[Series, Scalar]),
    mergeable(AscentOverTime).with(LOOKS_FURTHER_BACK),
    mergeable(DescentOverTime).with(LOOKS_FURTHER_BACK),
    mergeable(Integrate).with(LOOKS_FURTHER_BACK),
    mergeable(TlastChangeOverTime).with(LOOKS_FURTHER_BACK),
    mergeable(Changes).with(LOOKS_FURTHER_BACK),
    mergeable(ChangesPrometheus),
    mergeable(IncreasesOverTime).with(LOOKS_FURTHER_BACK),
    mergeable(DecreasesOverTime).with(LOOKS_FURTHER_BACK),
    mergeable(Resets).with(LOOKS_FURTHER_BACK),
    holistic(QuantileOverTime).with(KEEPS_NAME).takes(&[Scalar, Series]),
    holistic(MedianOverTime).with(KEEPS_NAME),
    holistic(MadOverTime),
    holistic(OutlierIqrOverTime),
    holistic(DistinctOverTime).costs(Cost::Constant),
    holistic(ModeOverTime).with(KEEPS_NAME).costs(Cost::Linear),
    holistic(HoltWinters).with(KEEPS_NAME).takes(&[Series, Scalar, Scalar]).costs(Cost::Linear),
    multi_output(Rollup).with(LOOKS_FURTHER_BACK | WIDENS_WINDOW | KEEPS_NAME).takes(&[Series, Output]),
    multi_output(RollupDelta).with(LOOKS_FURTHER_BACK).takes(&[Series, Output]),
    multi_output(RollupIncrease).with(LOOKS_FURTHER_BACK | REMOVES_RESETS).takes(&[Series, Output]),
    multi_output(RollupDeriv).with(LOOKS_FURTHER_BACK | WIDENS_WINDOW).takes(&[Series, Output]),
    multi_output(RollupRate)
        .with(LOOKS_FURTHER_BACK | REMOVES_RESETS | WIDENS_WINDOW)
        .takes(&[Series, Output]),
    multi_output(RollupScrapeInterval).with(LOOKS_FURTHER_BACK | WIDENS_WINDOW).takes(&[Series, Output]),
    multi_output(RollupCandlestick)
        .with(LOOKS_FURTHER_BACK | WIDENS_WINDOW | KEEPS_NAME)
        .takes(&[Series, Output]),
    multi_output(AggrOverTime).takes(&[Functions, Series]),
    multi_output(QuantilesOverTime)
        .with(KEEPS_NAME)
        .takes(&[Label, Scalars, Series])
        .costs(Cost::Logarithmic),
    multi_output(CountValuesOverTime).takes(&[Label, Series]).costs(Cost::Logarithmic),
    multi_output(HistogramOverTime),
];

/// The outputs of `rollup` and its five variants.
pub(crate) const ROLLUP_OUTPUTS: [(&str, Function); 3] =
    [("min", MinOverTime), ("max", MaxOverTime), ("avg", AvgOverTime)];

/// The outputs of `rollup_candlestick`.
pub(crate) const CANDLESTICK_OUTPUTS: [(&str, Function); 4] =
    [("open", FirstOverTime), ("close", LastOverTime), ("low", MinOverTime), ("high", MaxOverTime)];

const fn edge(function: Function) -> Signature {
    Signature { function, class: Class::Edge, cost: Cost::Constant, arguments: &[Series], flags: 0 }
}

const fn mergeable(function: Function) -> Signature {
    Signature { class: Class::Mergeable, ..edge(function) }
}

const fn holistic(function: Function) -> Signature {
    Signature { class: Class::Holistic, cost: Cost::Logarithmic, ..edge(function) }
}

const fn multi_output(function: Function) -> Signature {
    Signature { class: Class::MultiOutput, ..edge(function) }
}

impl Signature {
    const fn with(self, flags: u8) -> Self {
        Self { flags, ..self }
    }

    const fn takes(self, arguments: &'static [Argument]) -> Self {
        Self { arguments, ..self }
    }

    const fn costs(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }
}
