//! The table of transforms: the functions that are neither rollups nor aggregations.

use windrow_kernels::pointwise::Math;

use super::columns::Argument::{
    self, Label, Matchers, Scalar, ScalarOr, Scalars, Text, Texts, Vector, VectorOrTime,
};
use super::columns::Dialects::{self, Both, MetricsQl, Neither, PromQl};

/// A function of the points of a grid, as opposed to raw samples or groups of series.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transform {
    Math(Math),
    Histogram(HistogramFunction),
    Clock(Clock),
    Absent,
    Info,
    LabelJoin,
    LabelReplace,
    MaxOf,
    MinOf,
    Pi,
    Scalar,
    Sort,
    SortDesc,
    SortByLabel,
    SortByLabelDesc,
    StartTimestamp,
    Timestamp,
    Vector,
}

windrow_kernels::named_enum! {
    /// A scalar that comes from the grid.
    pub(crate) enum Clock { Time = "time", Start = "start", End = "end", Range = "range", Step = "step", }
}

windrow_kernels::named_enum! {
    /// A function of histograms.
    pub(crate) enum HistogramFunction {
        Quantile = "histogram_quantile", Quantiles = "histogram_quantiles", Fraction = "histogram_fraction",
        Count = "histogram_count", Sum = "histogram_sum", Avg = "histogram_avg",
        Stddev = "histogram_stddev", Stdvar = "histogram_stdvar",
    }
}

impl HistogramFunction {
    /// Whether it reads no classic histograms, and so maps each series to one.
    pub(crate) const fn is_native_only(self) -> bool {
        !matches!(self, Self::Quantile | Self::Quantiles | Self::Fraction)
    }
}

/// What is known of a transform.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransformRow {
    /// What a query calls it.
    pub(crate) name: &'static str,
    /// The dialects whose queries can call it.
    pub(crate) dialects: Dialects,
    /// What a call takes, in order.
    pub(crate) arguments: &'static [Argument],
    /// The dialects in which its results have the metric name of its input, even if the query does
    /// not say `keep_metric_names`.
    pub(crate) keeps_name: Dialects,
    /// Whether, in MetricsQL, a point of the result depends on other points of the query's range,
    /// or on which series exist. The per-point mode must evaluate it once for each point.
    ///
    /// It does not cover `start()` and the like, which read the bounds of the range in any dialect.
    pub(crate) depends_on_range: bool,
}

impl Transform {
    /// Its row of the table.
    pub(crate) const fn row(self) -> TransformRow {
        match self {
            Self::Math(function) => math_row(function),
            Self::Histogram(function) => histogram_row(function),
            Self::Clock(clock) => clock_row(clock),
            Self::Absent => row("absent", &[Vector]),
            Self::Info => row("info", &[Vector, Matchers]).only_in(PromQl).keeping_name(PromQl),
            Self::LabelJoin => row("label_join", &[Vector, Label, Text, Texts]).keeping_name(Both),
            Self::LabelReplace => row("label_replace", &[Vector, Label, Text, Text, Text]).keeping_name(Both),
            Self::MaxOf => row("max_of", &[Scalar, Scalar]).only_in(PromQl),
            Self::MinOf => row("min_of", &[Scalar, Scalar]).only_in(PromQl),
            Self::Pi => row("pi", &[]),
            Self::Scalar => row("scalar", &[Vector]).depending_on_range(),
            Self::Sort => row("sort", &[Vector]).keeping_name(Both),
            Self::SortDesc => row("sort_desc", &[Vector]).keeping_name(Both),
            Self::SortByLabel => row("sort_by_label", &[Vector, Texts]).only_in(PromQl).keeping_name(PromQl),
            Self::SortByLabelDesc => {
                row("sort_by_label_desc", &[Vector, Texts]).only_in(PromQl).keeping_name(PromQl)
            }
            Self::StartTimestamp => row("start_timestamp", &[Vector]).only_in(PromQl),
            // MetricsQL's function of this name is a rollup.
            Self::Timestamp => row("timestamp", &[Vector]).only_in(PromQl),
            // MetricsQL has no scalar type, so its `vector` gives any argument as it is.
            Self::Vector => row("vector", &[Scalar]).keeping_name(MetricsQl),
        }
    }

    /// Every transform, whether or not a dialect can call it.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let others = [
            Self::Absent,
            Self::Info,
            Self::LabelJoin,
            Self::LabelReplace,
            Self::MaxOf,
            Self::MinOf,
            Self::Pi,
            Self::Scalar,
            Self::Sort,
            Self::SortDesc,
            Self::SortByLabel,
            Self::SortByLabelDesc,
            Self::StartTimestamp,
            Self::Timestamp,
            Self::Vector,
        ];
        let math = Math::ALL.iter().copied().map(Self::Math);
        let histograms = HistogramFunction::ALL.iter().copied().map(Self::Histogram);
        let clocks = Clock::ALL.iter().copied().map(Self::Clock);
        math.chain(histograms).chain(clocks).chain(others)
    }
}

const fn math_row(function: Math) -> TransformRow {
    use Math::*;
    let name = function.name();
    match function {
        Abs | Deg | Exp | Ln | Log10 | Log2 | Rad | Sqrt => row(name, &[Vector]),
        Acos | Acosh | Asin | Asinh | Atan | Atanh => row(name, &[Vector]),
        Cos | Cosh | Sin | Sinh | Tan | Tanh => row(name, &[Vector]),
        DayOfMonth | DayOfWeek | DayOfYear | DaysInMonth => row(name, &[VectorOrTime]),
        Hour | Minute | Month | Year => row(name, &[VectorOrTime]),
        Ceil | Floor => row(name, &[Vector]).keeping_name(MetricsQl),
        Round => row(name, &[Vector, ScalarOr(1.0)]).keeping_name(MetricsQl),
        Clamp => row(name, &[Vector, Scalar, Scalar]).keeping_name(MetricsQl),
        ClampMax | ClampMin => row(name, &[Vector, Scalar]).keeping_name(MetricsQl),
        // MetricsQL gives 0 where a series has no point, if it has one anywhere in the range.
        Sgn => row(name, &[Vector]).depending_on_range(),
        // A query writes it as a minus sign.
        Negate => row(name, &[Vector]).only_in(Neither),
        _ => panic!("a variant of `Math` has no row in the table of transforms"),
    }
}

// `Math` belongs to another crate, so a match on it needs a wildcard. Reading each row at compile
// time turns a missing one into an error of the build, and proves that the wildcard never runs.
const _: () = {
    let mut position = 0;
    while position < Math::ALL.len() {
        math_row(Math::ALL[position]);
        position += 1;
    }
};

const fn histogram_row(function: HistogramFunction) -> TransformRow {
    let name = function.name();
    let row = match function {
        HistogramFunction::Quantile => row(name, &[Scalar, Vector]),
        HistogramFunction::Quantiles => row(name, &[Vector, Label, Scalars]).only_in(PromQl),
        HistogramFunction::Fraction => row(name, &[Scalar, Scalar, Vector]).only_in(PromQl),
        HistogramFunction::Count
        | HistogramFunction::Sum
        | HistogramFunction::Avg
        | HistogramFunction::Stddev
        | HistogramFunction::Stdvar => row(name, &[Vector]).only_in(PromQl),
    };
    // To MetricsQL a bucket is part of its histogram even where it has no point.
    row.depending_on_range()
}

const fn clock_row(clock: Clock) -> TransformRow {
    match clock {
        Clock::Time | Clock::Start | Clock::End | Clock::Step => row(clock.name(), &[]),
        Clock::Range => row(clock.name(), &[]).only_in(PromQl),
    }
}

/// A transform of both dialects that drops the metric name, and computes each point by itself.
const fn row(name: &'static str, arguments: &'static [Argument]) -> TransformRow {
    TransformRow { name, dialects: Both, arguments, keeps_name: Neither, depends_on_range: false }
}

impl TransformRow {
    const fn only_in(self, dialects: Dialects) -> Self {
        Self { dialects, ..self }
    }

    const fn keeping_name(self, keeps_name: Dialects) -> Self {
        Self { keeps_name, ..self }
    }

    const fn depending_on_range(self) -> Self {
        Self { depends_on_range: true, ..self }
    }
}
