//! The table of aggregations, which combine series at each point.

use windrow_kernels::reduce::Reducer;
use windrow_kernels::transform::Score;

use super::columns::Argument::{self, Label, OptionalText, Scalar, ScalarsBeforeLast, Vector};
use super::columns::Dialects;

windrow_kernels::named_enum! {
    /// An aggregation across series.
    pub enum Aggregation {
        Sum = "sum", Avg = "avg", Min = "min", Max = "max", Count = "count", Group = "group",
        Stddev = "stddev", Stdvar = "stdvar", Quantile = "quantile", Topk = "topk", Bottomk = "bottomk",
        CountValues = "count_values", Sum2 = "sum2", Geomean = "geomean", Median = "median", Any = "any",
        Limitk = "limitk", LimitRatio = "limit_ratio",
        Distinct = "distinct", Mode = "mode", Mad = "mad", Quantiles = "quantiles", Histogram = "histogram",
        Share = "share", Zscore = "zscore",
        TopkMin = "topk_min", TopkMax = "topk_max", TopkAvg = "topk_avg", TopkMedian = "topk_median",
        TopkLast = "topk_last", BottomkMin = "bottomk_min", BottomkMax = "bottomk_max",
        BottomkAvg = "bottomk_avg", BottomkMedian = "bottomk_median", BottomkLast = "bottomk_last",
        Outliersk = "outliersk", OutliersMad = "outliers_mad", OutliersIqr = "outliers_iqr",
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
    /// What it ranks whole series by, and which end of the ranking it keeps.
    pub(crate) score: Option<(Score, Keeps)>,
    /// Whether MetricsQL keeps a group without any point when it aggregates a rollup of raw
    /// samples. VictoriaMetrics computes these while it reads, and then skips the step that
    /// removes empty series.
    pub(crate) keeps_empty_groups: bool,
}

/// The end of a ranking that an aggregation keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keeps {
    Largest,
    Smallest,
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
            Self::Any => row.of_whole_groups().keeping_empty_groups(),
            Self::Limitk => row.takes(&[Scalar, Vector]).needing_whole_input(),
            Self::LimitRatio => row.takes(&[Scalar, Vector]).promql_only().needing_whole_input(),
            Self::Distinct | Self::Mode | Self::Mad | Self::Histogram => row.of_whole_groups(),
            Self::Share | Self::Zscore | Self::OutliersIqr => row.of_whole_groups(),
            // A call with several quantiles becomes one node for each.
            Self::Quantiles => row.of_whole_groups().takes(&[Label, ScalarsBeforeLast, Vector]),
            Self::TopkMin => row.ranking_by(Score::Min, Keeps::Largest),
            Self::TopkMax => row.ranking_by(Score::Max, Keeps::Largest),
            Self::TopkAvg => row.ranking_by(Score::Avg, Keeps::Largest),
            Self::TopkMedian => row.ranking_by(Score::Median, Keeps::Largest),
            Self::TopkLast => row.ranking_by(Score::Last, Keeps::Largest),
            Self::BottomkMin => row.ranking_by(Score::Min, Keeps::Smallest),
            Self::BottomkMax => row.ranking_by(Score::Max, Keeps::Smallest),
            Self::BottomkAvg => row.ranking_by(Score::Avg, Keeps::Smallest),
            Self::BottomkMedian => row.ranking_by(Score::Median, Keeps::Smallest),
            Self::BottomkLast => row.ranking_by(Score::Last, Keeps::Smallest),
            Self::Outliersk => row.of_whole_groups().takes(&[Scalar, Vector]).ranking(),
            Self::OutliersMad => row.of_whole_groups().takes(&[Scalar, Vector]),
        }
    }

    /// Whether MetricsQL lets a call have several lists of series, which are joined.
    pub(crate) fn takes_several_lists(self) -> bool {
        self.row().arguments == [Vector] && self != Self::OutliersIqr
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
            score: None,
            keeps_empty_groups: false,
        }
    }

    const fn metricsql_only(self) -> Self {
        Self { dialects: Dialects::MetricsQl, ..self }
    }

    const fn promql_only(self) -> Self {
        Self { dialects: Dialects::PromQl, ..self }
    }

    const fn needing_whole_input(self) -> Self {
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

    const fn ranking_by(self, score: Score, keeps: Keeps) -> Self {
        let row = self.of_whole_groups().takes(&[Scalar, Vector, OptionalText]).ranking();
        Self { score: Some((score, keeps)), ..row }
    }

    const fn of_whole_groups(self) -> Self {
        self.metricsql_only().needing_whole_input()
    }

    const fn keeping_empty_groups(self) -> Self {
        Self { keeps_empty_groups: true, ..self }
    }
}
