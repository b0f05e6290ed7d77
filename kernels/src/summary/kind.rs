//! Which functions a summary can answer, from which kind of state, and by which formula.

use crate::function::Function;

crate::named_enum! {
    /// What a [`Summary`](super::Summary) remembers, and so which functions it answers.
    pub enum SummaryKind {
        Edges = "edges",
        Sum = "sum",
        Extremes = "extremes",
        Variance = "variance",
        Changes = "changes",
        Line = "line",
        Values = "values",
    }
}

impl SummaryKind {
    /// The kind that answers a PromQL range function.
    pub fn of(function: Function) -> Option<Self> {
        SummaryFormula::of(function).map(SummaryFormula::kind)
    }
}

/// A function that summaries answer, under the kind that answers it.
///
/// Summaries answer few of the [`Function`]s, so a match on a `Function` would need a wildcard. A match on
/// this type needs none, so the compiler finds every place that a new formula must be added to.
#[derive(Clone, Copy)]
pub(super) enum SummaryFormula {
    Edges(EdgeFormula),
    Sum(SumFormula),
    Extremes(ExtremeFormula),
    Variance(VarianceFormula),
    Changes(ChangeFormula),
    Line(LineFormula),
    Values(ValuesFormula),
}

#[derive(Clone, Copy)]
pub(super) enum EdgeFormula {
    Rate,
    Increase,
    Delta,
    Irate,
    Idelta,
    First,
    Last,
    TimeOfFirst,
    TimeOfLast,
    Count,
    Present,
}

#[derive(Clone, Copy)]
pub(super) enum SumFormula {
    Total,
    Mean,
}

#[derive(Clone, Copy)]
pub(super) enum ExtremeFormula {
    Min,
    Max,
    TimeOfMin,
    TimeOfMax,
}

#[derive(Clone, Copy)]
pub(super) enum VarianceFormula {
    Stdvar,
    Stddev,
}

#[derive(Clone, Copy)]
pub(super) enum ChangeFormula {
    Changes,
    Resets,
}

#[derive(Clone, Copy)]
pub(super) enum LineFormula {
    Deriv,
    PredictLinear,
}

#[derive(Clone, Copy)]
pub(super) enum ValuesFormula {
    Quantile,
    Mad,
    DoubleExponentialSmoothing,
}

impl SummaryFormula {
    /// The formula of a PromQL range `function`, or `None` if no summary answers it.
    #[inline]
    pub(super) fn of(function: Function) -> Option<Self> {
        Some(match function {
            Function::Rate => Self::Edges(EdgeFormula::Rate),
            Function::Increase => Self::Edges(EdgeFormula::Increase),
            Function::Delta => Self::Edges(EdgeFormula::Delta),
            Function::Irate => Self::Edges(EdgeFormula::Irate),
            Function::Idelta => Self::Edges(EdgeFormula::Idelta),
            Function::FirstOverTime => Self::Edges(EdgeFormula::First),
            Function::LastOverTime => Self::Edges(EdgeFormula::Last),
            Function::TsOfFirstOverTime => Self::Edges(EdgeFormula::TimeOfFirst),
            Function::TsOfLastOverTime => Self::Edges(EdgeFormula::TimeOfLast),
            Function::CountOverTime => Self::Edges(EdgeFormula::Count),
            Function::PresentOverTime => Self::Edges(EdgeFormula::Present),
            Function::SumOverTime => Self::Sum(SumFormula::Total),
            Function::AvgOverTime => Self::Sum(SumFormula::Mean),
            Function::MinOverTime => Self::Extremes(ExtremeFormula::Min),
            Function::MaxOverTime => Self::Extremes(ExtremeFormula::Max),
            Function::TsOfMinOverTime => Self::Extremes(ExtremeFormula::TimeOfMin),
            Function::TsOfMaxOverTime => Self::Extremes(ExtremeFormula::TimeOfMax),
            Function::StdvarOverTime => Self::Variance(VarianceFormula::Stdvar),
            Function::StddevOverTime => Self::Variance(VarianceFormula::Stddev),
            Function::Changes => Self::Changes(ChangeFormula::Changes),
            Function::Resets => Self::Changes(ChangeFormula::Resets),
            Function::Deriv => Self::Line(LineFormula::Deriv),
            Function::PredictLinear => Self::Line(LineFormula::PredictLinear),
            Function::QuantileOverTime => Self::Values(ValuesFormula::Quantile),
            Function::MadOverTime => Self::Values(ValuesFormula::Mad),
            Function::DoubleExponentialSmoothing => Self::Values(ValuesFormula::DoubleExponentialSmoothing),
            _ => return None,
        })
    }

    /// The kind of summary that it reads.
    #[inline]
    pub(super) fn kind(self) -> SummaryKind {
        match self {
            Self::Edges(_) => SummaryKind::Edges,
            Self::Sum(_) => SummaryKind::Sum,
            Self::Extremes(_) => SummaryKind::Extremes,
            Self::Variance(_) => SummaryKind::Variance,
            Self::Changes(_) => SummaryKind::Changes,
            Self::Line(_) => SummaryKind::Line,
            Self::Values(_) => SummaryKind::Values,
        }
    }
}
