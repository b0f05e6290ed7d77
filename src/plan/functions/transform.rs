//! The table of transforms: the functions that are neither rollups nor aggregations.

use windrow_kernels::pointwise::Math;
use windrow_kernels::transform::AlongGrid;

use super::columns::Argument::{
    Label, Matchers, Scalar, ScalarOr, Scalars, Text, Texts, Vector, VectorOrTime,
};
use super::columns::Dialects::{Both, MetricsQl, Neither, PromQl};
use super::families::{BucketFunction, Generator, LabelFunction, ListFunction, along_grid_row};
use super::row::{TransformRow, row};

/// A function of the points of a grid, as opposed to raw samples or groups of series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Transform {
    Math(Math),
    Histogram(HistogramFunction),
    Clock(Clock),
    AlongGrid(AlongGrid),
    Buckets(BucketFunction),
    Generator(Generator),
    Labels(LabelFunction),
    List(ListFunction),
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
    SortByLabelNumeric,
    SortByLabelNumericDesc,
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

impl Transform {
    /// Its row of the table.
    pub(crate) const fn row(self) -> TransformRow {
        match self {
            Self::Math(function) => math_row(function),
            Self::Histogram(function) => histogram_row(function),
            Self::Clock(clock) => clock_row(clock),
            Self::AlongGrid(function) => along_grid_row(function),
            Self::Buckets(function) => function.row(),
            Self::Generator(function) => function.row(),
            Self::Labels(function) => function.row(),
            Self::List(function) => function.row(),
            Self::Absent => row("absent", &[Vector]),
            Self::Info => row("info", &[Vector, Matchers]).only_in(PromQl).keeping_name(PromQl),
            Self::LabelJoin => row("label_join", &[Vector, Label, Text, Texts]).keeping_name(Both),
            Self::LabelReplace => row("label_replace", &[Vector, Label, Text, Text, Text]).keeping_name(Both),
            Self::MaxOf => row("max_of", &[Scalar, Scalar]).only_in(PromQl),
            Self::MinOf => row("min_of", &[Scalar, Scalar]).only_in(PromQl),
            Self::Pi => row("pi", &[]),
            Self::Scalar => row("scalar", &[Vector]).never_keeping_name().seeing_empty_series(),
            Self::Sort => row("sort", &[Vector]).keeping_name(Both),
            Self::SortDesc => row("sort_desc", &[Vector]).keeping_name(Both),
            Self::SortByLabel => row("sort_by_label", &[Vector, Texts]).keeping_name(Both),
            Self::SortByLabelDesc => row("sort_by_label_desc", &[Vector, Texts]).keeping_name(Both),
            Self::SortByLabelNumeric => {
                row("sort_by_label_numeric", &[Vector, Texts]).only_in(MetricsQl).keeping_name(MetricsQl)
            }
            Self::SortByLabelNumericDesc => {
                row("sort_by_label_numeric_desc", &[Vector, Texts]).only_in(MetricsQl).keeping_name(MetricsQl)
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
            Self::SortByLabelNumeric,
            Self::SortByLabelNumericDesc,
            Self::StartTimestamp,
            Self::Timestamp,
            Self::Vector,
        ];
        let math = Math::ALL.iter().copied().map(Self::Math);
        let histograms = HistogramFunction::ALL.iter().copied().map(Self::Histogram);
        let clocks = Clock::ALL.iter().copied().map(Self::Clock);
        math.chain(histograms).chain(clocks).chain(others).chain(Self::of_calls())
    }

    /// The transforms that a [`Call`](crate::plan::Call) can hold. Their names are distinct.
    pub(crate) fn of_calls() -> impl Iterator<Item = Self> {
        let along_grid = AlongGrid::ALL.iter().copied().map(Self::AlongGrid);
        let buckets = BucketFunction::ALL.iter().copied().map(Self::Buckets);
        let labels = LabelFunction::ALL.iter().copied().map(Self::Labels);
        let lists = ListFunction::ALL.iter().copied().map(Self::List);
        along_grid.chain(buckets).chain(labels).chain(lists).chain(Generator::all().map(Self::Generator))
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
        BitmapAnd | BitmapOr | BitmapXor => row(name, &[Vector, Scalar]).only_in(MetricsQl),
        // MetricsQL gives 0 where a series has no point.
        Sgn => row(name, &[Vector]).seeing_empty_series(),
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

/// MetricsQL has [functions of its own](BucketFunction) under most of these names.
const fn histogram_row(function: HistogramFunction) -> TransformRow {
    let name = function.name();
    let row = match function {
        HistogramFunction::Quantile => row(name, &[Scalar, Vector]),
        HistogramFunction::Quantiles => row(name, &[Vector, Label, Scalars]),
        HistogramFunction::Fraction => row(name, &[Scalar, Scalar, Vector]),
        HistogramFunction::Count
        | HistogramFunction::Sum
        | HistogramFunction::Avg
        | HistogramFunction::Stddev
        | HistogramFunction::Stdvar => row(name, &[Vector]),
    };
    row.only_in(PromQl)
}

const fn clock_row(clock: Clock) -> TransformRow {
    match clock {
        Clock::Time | Clock::Start | Clock::End | Clock::Step => row(clock.name(), &[]),
        Clock::Range => row(clock.name(), &[]).only_in(PromQl),
    }
}
