//! The table of aggregations, which combine series at each point.

use windrow_kernels::reduce::Reducer;

use super::columns::Argument::{self, Label, Scalar, Vector};
use super::columns::Dialects;

windrow_kernels::named_enum! {
    /// An aggregation across series.
    pub enum Aggregation {
        Sum = "sum", Avg = "avg", Min = "min", Max = "max", Count = "count", Group = "group",
        Stddev = "stddev", Stdvar = "stdvar", Quantile = "quantile", Topk = "topk", Bottomk = "bottomk",
        CountValues = "count_values", Sum2 = "sum2", Geomean = "geomean", Median = "median", Any = "any",
        Limitk = "limitk", LimitRatio = "limit_ratio",
    }
}

/// What is known of an aggregation, beside its [name](Aggregation::name).
#[derive(Clone, Copy, Debug)]
pub(crate) struct AggregationRow {
    /// The dialects whose queries can call it.
    pub(crate) dialects: Dialects,
    /// What a call takes, in order.
    pub(crate) arguments: &'static [Argument],
    /// The accumulator, if series can be added to it one by one. Without one, the aggregation
    /// needs all series of a group at once.
    pub(crate) reducer: Option<Reducer>,
    /// Whether it can choose only once it has all its series, so that they cannot be given to it in parts.
    pub(crate) needs_whole_input: bool,
    /// Whether it ranks series, so that the order of an instant result has a meaning.
    pub(crate) ranks: bool,
    /// Whether, in MetricsQL, a point of the result depends on other points of the query's range,
    /// or on which series exist. The per-point mode must evaluate it once for each point.
    pub(crate) depends_on_range: bool,
    /// Whether MetricsQL keeps a group without any point when it aggregates a rollup of raw
    /// samples. VictoriaMetrics computes these while it reads, and then skips the step that
    /// removes empty series.
    pub(crate) keeps_empty_groups: bool,
}

impl Aggregation {
    /// Its row of the table.
    pub(crate) const fn row(self) -> AggregationRow {
        let row = AggregationRow::new();
        match self {
            Self::Sum => row.reduces_with(Reducer::Sum).keeping_empty_groups(),
            Self::Avg => row.reduces_with(Reducer::Avg).keeping_empty_groups(),
            Self::Min => row.reduces_with(Reducer::Min).keeping_empty_groups(),
            Self::Max => row.reduces_with(Reducer::Max).keeping_empty_groups(),
            Self::Count => row.reduces_with(Reducer::Count).keeping_empty_groups(),
            Self::Group => row.reduces_with(Reducer::Group).keeping_empty_groups(),
            Self::Stddev => row.reduces_with(Reducer::Stddev),
            Self::Stdvar => row.reduces_with(Reducer::Stdvar),
            Self::Quantile => row.takes(&[Scalar, Vector]),
            Self::Topk | Self::Bottomk => row.takes(&[Scalar, Vector]).ranking(),
            Self::CountValues => row.takes(&[Label, Vector]),
            Self::Sum2 => row.metricsql_only().reduces_with(Reducer::Sum2).keeping_empty_groups(),
            Self::Geomean => row.metricsql_only().reduces_with(Reducer::Geomean).keeping_empty_groups(),
            Self::Median => row.metricsql_only(),
            Self::Any => row.metricsql_only().keeping_empty_groups().depending_on_range().choosing(),
            Self::Limitk | Self::LimitRatio => row.takes(&[Scalar, Vector]).promql_only().choosing(),
        }
    }

    /// The accumulator, if it can be folded series by series.
    pub(crate) const fn reducer(self) -> Option<Reducer> {
        self.row().reducer
    }
}

impl AggregationRow {
    /// An aggregation of both dialects that takes one vector. A row says how it differs from this.
    const fn new() -> Self {
        Self {
            dialects: Dialects::Both,
            arguments: &[Vector],
            reducer: None,
            needs_whole_input: false,
            ranks: false,
            depends_on_range: false,
            keeps_empty_groups: false,
        }
    }

    const fn metricsql_only(self) -> Self {
        Self { dialects: Dialects::MetricsQl, ..self }
    }

    const fn promql_only(self) -> Self {
        Self { dialects: Dialects::PromQl, ..self }
    }

    const fn choosing(self) -> Self {
        Self { needs_whole_input: true, ..self }
    }

    const fn takes(self, arguments: &'static [Argument]) -> Self {
        Self { arguments, ..self }
    }

    const fn reduces_with(self, reducer: Reducer) -> Self {
        Self { reducer: Some(reducer), ..self }
    }

    const fn ranking(self) -> Self {
        Self { ranks: true, ..self }
    }

    const fn depending_on_range(self) -> Self {
        Self { depends_on_range: true, ..self }
    }

    const fn keeping_empty_groups(self) -> Self {
        Self { keeps_empty_groups: true, ..self }
    }
}
