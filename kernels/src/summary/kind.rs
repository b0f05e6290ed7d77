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
        Formula::of(function).map(Formula::kind)
    }
}

/// A function that summaries answer, under the kind that answers it.
///
/// Most [`Function`]s have none, so a match on those needs a wildcard. A match on these needs none, and
/// the compiler finds every place that a new one must be added to.
#[derive(Clone, Copy)]
pub(super) enum Formula {
    Edges(OfEdges),
    Sum(OfSum),
    Extremes(OfExtremes),
    Variance(OfVariance),
    Changes(OfChanges),
    Line(OfLine),
    Values(OfValues),
}

#[derive(Clone, Copy)]
pub(super) enum OfEdges {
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
pub(super) enum OfSum {
    Total,
    Mean,
}

#[derive(Clone, Copy)]
pub(super) enum OfExtremes {
    Min,
    Max,
    TimeOfMin,
    TimeOfMax,
}

#[derive(Clone, Copy)]
pub(super) enum OfVariance {
    Stdvar,
    Stddev,
}

#[derive(Clone, Copy)]
pub(super) enum OfChanges {
    Changes,
    Resets,
}

#[derive(Clone, Copy)]
pub(super) enum OfLine {
    Deriv,
    PredictLinear,
}

#[derive(Clone, Copy)]
pub(super) enum OfValues {
    Quantile,
    Mad,
    DoubleExponentialSmoothing,
}

impl Formula {
    /// The formula of a PromQL range `function`, or `None` if no summary answers it.
    #[inline]
    pub(super) fn of(function: Function) -> Option<Self> {
        Some(match function {
            Function::Rate => Self::Edges(OfEdges::Rate),
            Function::Increase => Self::Edges(OfEdges::Increase),
            Function::Delta => Self::Edges(OfEdges::Delta),
            Function::Irate => Self::Edges(OfEdges::Irate),
            Function::Idelta => Self::Edges(OfEdges::Idelta),
            Function::FirstOverTime => Self::Edges(OfEdges::First),
            Function::LastOverTime => Self::Edges(OfEdges::Last),
            Function::TsOfFirstOverTime => Self::Edges(OfEdges::TimeOfFirst),
            Function::TsOfLastOverTime => Self::Edges(OfEdges::TimeOfLast),
            Function::CountOverTime => Self::Edges(OfEdges::Count),
            Function::PresentOverTime => Self::Edges(OfEdges::Present),
            Function::SumOverTime => Self::Sum(OfSum::Total),
            Function::AvgOverTime => Self::Sum(OfSum::Mean),
            Function::MinOverTime => Self::Extremes(OfExtremes::Min),
            Function::MaxOverTime => Self::Extremes(OfExtremes::Max),
            Function::TsOfMinOverTime => Self::Extremes(OfExtremes::TimeOfMin),
            Function::TsOfMaxOverTime => Self::Extremes(OfExtremes::TimeOfMax),
            Function::StdvarOverTime => Self::Variance(OfVariance::Stdvar),
            Function::StddevOverTime => Self::Variance(OfVariance::Stddev),
            Function::Changes => Self::Changes(OfChanges::Changes),
            Function::Resets => Self::Changes(OfChanges::Resets),
            Function::Deriv => Self::Line(OfLine::Deriv),
            Function::PredictLinear => Self::Line(OfLine::PredictLinear),
            Function::QuantileOverTime => Self::Values(OfValues::Quantile),
            Function::MadOverTime => Self::Values(OfValues::Mad),
            Function::DoubleExponentialSmoothing => Self::Values(OfValues::DoubleExponentialSmoothing),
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
