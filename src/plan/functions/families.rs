//! The families of transforms that only MetricsQL has, and their rows. A [`Call`](crate::plan::Call) holds
//! any of them.

use windrow_kernels::transform::{AlongGrid, Distribution};

use super::columns::Argument::*;
use super::columns::Dialects::{MetricsQl, Neither};
use super::row::{TransformRow, row};

windrow_kernels::named_enum! {
    /// A function of histograms whose buckets are series, with an `le` or a `vmrange` label.
    pub(crate) enum BucketFunction {
        Quantile = "histogram_quantile", Quantiles = "histogram_quantiles", Share = "histogram_share",
        Fraction = "histogram_fraction", Avg = "histogram_avg", Stddev = "histogram_stddev",
        Stdvar = "histogram_stdvar", Limit = "buckets_limit", Prometheus = "prometheus_buckets",
    }
}

windrow_kernels::named_enum! {
    /// A function that reads or writes labels.
    pub(crate) enum LabelFunction {
        Set = "label_set", Del = "label_del", Keep = "label_keep", Copy = "label_copy", Move = "label_move",
        Uppercase = "label_uppercase", Lowercase = "label_lowercase", Map = "label_map",
        Transform = "label_transform", GraphiteGroup = "label_graphite_group", Value = "label_value",
        Match = "label_match", Mismatch = "label_mismatch", Equal = "labels_equal",
        DropCommon = "drop_common_labels",
    }
}

windrow_kernels::named_enum! {
    /// A function that joins or shortens lists of series.
    pub(crate) enum ListFunction {
        Union = "union", DropEmpty = "drop_empty_series", LimitOffset = "limit_offset",
        Concatenate = "concatenate", SelectorGroups = "selector_groups",
        InUnion = "in_union", NotInUnion = "not_in_union",
    }
}

/// A function that makes a number out of no series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Generator {
    Now,
    TimezoneOffset,
    Random(Distribution),
}

impl LabelFunction {
    /// Whether it gives each series new labels that follow from its old ones and from strings, and does
    /// nothing else.
    pub(crate) const fn only_rewrites(self) -> bool {
        use LabelFunction::*;
        matches!(self, Set | Del | Keep | Copy | Move | Uppercase | Lowercase | Map | Transform)
    }

    pub(super) const fn row(self) -> TransformRow {
        let name = self.name();
        let row = match self {
            Self::Set | Self::Copy | Self::Move => row(name, &[Vector, TextPairs]),
            Self::Del | Self::Keep => row(name, &[Vector, Texts]),
            Self::Uppercase | Self::Lowercase => row(name, &[Vector, Text, Texts]),
            Self::Map => row(name, &[Vector, Text, TextPairs]),
            Self::Transform => row(name, &[Vector, Text, Regex, Text]),
            Self::GraphiteGroup => row(name, &[Vector, Scalars]).writing_numbers_in_labels(),
            Self::Value => return row(name, &[Vector, Text]).only_in(MetricsQl).never_keeping_name(),
            Self::Match | Self::Mismatch => row(name, &[Vector, Text, Regex]),
            Self::Equal => row(name, &[Vector, Text, Text, Texts]),
            Self::DropCommon => row(name, &[Vectors]).run_for_each_point(),
        };
        row.only_in(MetricsQl).keeping_name(MetricsQl)
    }
}

impl BucketFunction {
    pub(super) const fn row(self) -> TransformRow {
        let name = self.name();
        let row = match self {
            Self::Quantile | Self::Share => row(name, &[Scalar, Vector, OptionalText]).never_keeping_name(),
            Self::Quantiles => {
                row(name, &[Text, ScalarsBeforeLast, Vector]).never_keeping_name().writing_numbers_in_labels()
            }
            Self::Fraction => row(name, &[Scalar, Scalar, Vector]).never_keeping_name(),
            Self::Avg | Self::Stddev | Self::Stdvar => row(name, &[Vector]).never_keeping_name(),
            Self::Limit => row(name, &[Scalar, Vector]).keeping_name(MetricsQl),
            Self::Prometheus => row(name, &[Vector]).keeping_name(MetricsQl),
        };
        // A bucket is part of its histogram even where it has no point.
        row.only_in(MetricsQl).seeing_empty_series()
    }
}

impl ListFunction {
    pub(super) const fn row(self) -> TransformRow {
        let name = self.name();
        let row = match self {
            Self::Union => row(name, &[SeparateVectors]).only_in(MetricsQl).seeing_empty_series(),
            Self::DropEmpty => row(name, &[Vector]).only_in(MetricsQl),
            Self::LimitOffset => row(name, &[Scalar, Scalar, Vector]).only_in(MetricsQl).run_for_each_point(),
            // A query writes these as `sum(a, b)`, `{a="1" or b="2"}`, `m == (1, 2)` and `m != (1, 2)`.
            Self::Concatenate => row(name, &[SeparateVectors]).only_in(Neither),
            Self::SelectorGroups => return row(name, &[SeparateVectors]).only_in(Neither),
            Self::InUnion | Self::NotInUnion => row(name, &[Vector, Vector]).only_in(Neither),
        };
        row.keeping_name(MetricsQl)
    }
}

impl Generator {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        [Self::Now, Self::TimezoneOffset]
            .into_iter()
            .chain(Distribution::ALL.iter().copied().map(Self::Random))
    }

    pub(super) const fn row(self) -> TransformRow {
        let row = match self {
            Self::Now => row("now", &[]),
            Self::TimezoneOffset => row("timezone_offset", &[Text]),
            Self::Random(distribution) => row(distribution.name(), &[Seed]),
        };
        row.only_in(MetricsQl)
    }
}

pub(super) const fn along_grid_row(function: AlongGrid) -> TransformRow {
    use AlongGrid::*;
    let name = function.name();
    let row = match function {
        RunningSum | RunningMin | RunningMax | RunningAvg | RangeSum | RangeMin | RangeMax | RangeAvg => {
            return row(name, &[Vector]).only_in(MetricsQl).never_keeping_name();
        }
        RangeQuantile | RangeTrimOutliers | RangeTrimSpikes | RangeTrimZscore => row(name, &[Scalar, Vector]),
        SmoothExponential => row(name, &[Vector, Scalar]),
        RangeNormalize => row(name, &[Vectors]),
        // In an instant query these give 0 for a series without a value.
        RangeStdvar | RangeStddev => row(name, &[Vector]).seeing_empty_series(),
        _ => row(name, &[Vector]),
    };
    row.only_in(MetricsQl).keeping_name(MetricsQl)
}
