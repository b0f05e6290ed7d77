//! The operations of a plan. Their serde form is the plan file, so a field never changes its meaning.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use windrow_kernels::pointwise::{Math, Operator};
use windrow_kernels::{Dialect, Function};

use super::call::Call;
use super::functions::{Aggregation, BucketFunction, Clock, HistogramFunction, Transform};
use super::index::NodeIndex;
use super::vocabulary::{Matching, Selection, StateKind};
use super::wire::{Float, by_name, is_default, named};
use crate::labels::{Grouping, METRIC_NAME, Matcher, Pattern};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Op {
    Scan {
        matchers: Vec<Matcher>,
    },
    Number(Float),
    /// A string, as a whole instant query.
    Text(String),
    Clock(#[serde(with = "by_name")] Clock),
    Rollup(Rollup),
    /// Tumbling panes `(k·width, (k+1)·width]` of a scan.
    Panes {
        input: NodeIndex,
        state: StateKind,
        width_ms: i64,
    },
    /// The state of `(T − offset − window, T − offset]`, from a scan or from panes.
    Segment {
        input: NodeIndex,
        state: StateKind,
        window_ms: i64,
        offset_ms: i64,
    },
    Finish(Finish),
    Aggregate(Aggregate),
    Binary(Binary),
    Set {
        #[serde(with = "by_name")]
        operator: SetOperator,
        left: NodeIndex,
        right: NodeIndex,
        #[serde(default, skip_serializing_if = "is_default")]
        matching: Matching,
    },
    Map {
        #[serde(with = "by_name")]
        function: Math,
        input: NodeIndex,
        #[serde(default, skip_serializing_if = "is_default")]
        parameters: Vec<NodeIndex>,
        #[serde(default, skip_serializing_if = "is_default")]
        keep_name: bool,
    },
    Relabel {
        input: NodeIndex,
        label: String,
        with: Relabel,
    },
    Histogram(Histogram),
    Info(Info),
    Call(Call),
    /// MetricsQL's `@` with a computed time: at every point, what `input` gives at the first value of `time`.
    At {
        input: NodeIndex,
        time: NodeIndex,
    },
    Absent {
        input: NodeIndex,
        labels: Vec<(String, String)>,
    },
    Sort {
        input: NodeIndex,
        by: SortKey,
        descending: bool,
    },
    /// The evaluation time wherever the input has a point.
    Timestamp {
        input: NodeIndex,
    },
    ToScalar {
        input: NodeIndex,
        /// Fails unless there is one series, as a MetricsQL argument that must be a number does.
        #[serde(default, skip_serializing_if = "is_default")]
        exactly_one: bool,
    },
    ToVector {
        input: NodeIndex,
    },
    /// Samples that the caller has stored under `id`, all of which have the name `metric` if that
    /// is given. The id means nothing to anyone else, so no file can hold this node, and a plan
    /// that has one must not be written or handed to a host.
    #[serde(skip)]
    #[cfg_attr(not(feature = "backfill"), allow(dead_code, reason = "only a backfill stores samples"))]
    Stored {
        id: usize,
        metric: Option<String>,
    },
}

/// A function of each series' windows. Over a vector, it is a subquery.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rollup {
    #[serde(with = "by_name")]
    pub(crate) function: Function,
    pub(crate) input: NodeIndex,
    pub(crate) selection: Selection,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) parameters: Vec<NodeIndex>,
    /// The chosen output, or the functions of `aggr_over_time`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) outputs: Vec<String>,
    /// The label that tells outputs apart, where the query names it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) label: Option<String>,
    /// Keeps the metric name even if the function drops it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) keep_name: bool,
    /// Drops the metric name even if the function keeps it. Only a backfill does, and no file holds this.
    #[serde(skip)]
    pub(crate) drop_name: bool,
    /// Gives the samples in the window of `last_over_time`, as a whole instant query.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) raw: bool,
}

impl Rollup {
    pub(crate) fn new(
        function: Function,
        input: NodeIndex,
        selection: Selection,
        parameters: Vec<NodeIndex>,
    ) -> Self {
        Self {
            function,
            input,
            selection,
            parameters,
            outputs: Vec::new(),
            label: None,
            keep_name: false,
            drop_name: false,
            raw: false,
        }
    }

    /// Whether its results have the metric name of their series.
    pub(crate) fn keeps_name(&self, dialect: Dialect) -> bool {
        let function_keeps = dialect.signature(self.function).is_some_and(|signature| signature.keeps_name());
        self.keep_name || (function_keeps && !self.drop_name)
    }

    /// Whether its window is PromQL's lookback.
    pub(crate) fn is_instant(&self, dialect: Dialect) -> bool {
        dialect == Dialect::PromQl && self.function.takes_lookback()
    }

    /// The kernel's settings that depend neither on the grid nor on other nodes. Times are in ticks.
    pub(crate) fn kernel(
        &self,
        dialect: Dialect,
        grid: windrow_kernels::Grid,
        window: Option<i64>,
    ) -> windrow_kernels::RollupBuilder {
        let mut builder = windrow_kernels::Rollup::builder(dialect, self.function, grid);
        for name in &self.outputs {
            builder = builder.output(name);
        }
        if let Some(modifier) = self.selection.modifier {
            builder = builder.modifier(modifier);
        }
        match window {
            Some(lookback) if self.is_instant(dialect) => builder.lookback(lookback),
            Some(window) => builder.window(window),
            None => builder,
        }
    }
}

/// A PromQL range function of segments that together cover its window, oldest first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Finish {
    #[serde(with = "by_name")]
    pub(crate) function: Function,
    pub(crate) segments: Vec<NodeIndex>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) parameters: Vec<NodeIndex>,
    /// For a quantile: pools the samples of all series in a group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) grouping: Option<Grouping>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Aggregate {
    #[serde(with = "by_name")]
    pub(crate) function: Aggregation,
    pub(crate) input: NodeIndex,
    pub(crate) grouping: Grouping,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) parameter: Option<NodeIndex>,
    /// The label of `count_values` or `quantiles`, or the label that marks the sum of the other series in
    /// `topk_max` and its relatives.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) label: Option<String>,
    /// MetricsQL's `limit`: only so many groups are computed, unless it is 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) limit: usize,
}

impl Aggregate {
    pub(crate) const fn new(function: Aggregation, input: NodeIndex, grouping: Grouping) -> Self {
        Self { function, input, grouping, parameter: None, label: None, limit: 0 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Binary {
    #[serde(with = "by_name")]
    pub(crate) operator: Operator,
    pub(crate) left: NodeIndex,
    pub(crate) right: NodeIndex,
    #[serde(default, rename = "bool", skip_serializing_if = "is_default")]
    pub(crate) returns_bool: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) matching: Matching,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) keep_name: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) check: Option<Check>,
}

impl Binary {
    pub(crate) fn new(operator: Operator, left: NodeIndex, right: NodeIndex, matching: Matching) -> Self {
        Self { operator, left, right, returns_bool: false, matching, keep_name: false, check: None }
    }

    /// Whether it is a comparison that keeps or drops points.
    pub(crate) const fn filters(&self) -> bool {
        self.operator.is_comparison() && !self.returns_bool
    }

    /// Whether its results have the metric name of their series.
    pub(crate) const fn keeps_name(&self) -> bool {
        self.filters() || self.operator.is_trim() || self.keep_name
    }

    /// Whether in MetricsQL, where a hole is a NaN, it can give a point at a hole of its right side,
    /// as `1 ^ m` and `pi() != m` do.
    pub(crate) const fn reads_holes(&self) -> bool {
        matches!(self.operator, Operator::Power | Operator::NotEqual) || self.returns_bool
    }
}

/// What makes an imported plan's division fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Check {
    /// An operand or a result that is not finite.
    Finite,
    /// An operand that is not finite, or a result that is zero, subnormal or not finite.
    Normal,
}

windrow_kernels::named_enum! {
    /// An operator that chooses points by their labels.
    pub(crate) enum SetOperator {
        And = "and", Or = "or", Unless = "unless", If = "if", IfNot = "ifnot", Default = "default",
    }
}

named! {
    SetOperator: "set operator",
}

/// Where a label's new value comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Relabel {
    Replace { source: String, pattern: Pattern, replacement: String },
    Join { sources: Vec<String>, separator: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Histogram {
    #[serde(with = "by_name")]
    pub(crate) function: HistogramFunction,
    pub(crate) input: NodeIndex,
    pub(crate) parameters: Vec<NodeIndex>,
    /// The label of `histogram_quantiles`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) label: Option<String>,
}

impl Histogram {
    /// What it means in a MetricsQL node, which a builder or a plan file may hold.
    pub(crate) fn to_metricsql(&self) -> Call {
        let function =
            if self.label.is_some() { BucketFunction::Quantiles } else { BucketFunction::Quantile };
        Call {
            parameters: self.parameters.clone(),
            texts: Vec::from_iter(self.label.clone()),
            ..Call::new(Transform::Buckets(function), vec![self.input])
        }
    }
}

/// Adds the labels of info series to the series of `input`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Info {
    pub(crate) input: NodeIndex,
    /// The time of each info series' newest sample, and that sample. Both keep the name.
    pub(crate) times: NodeIndex,
    pub(crate) samples: NodeIndex,
    /// What the info series were selected by.
    pub(crate) matchers: Vec<Matcher>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SortKey {
    Value,
    Labels(Vec<String>),
    /// MetricsQL's order in which the numbers within labels count by their value.
    NumericLabels(Vec<String>),
}

impl Op {
    /// A scan. Its matchers are sorted, so that their order in a query does not keep equal scans apart.
    pub(crate) fn scan(matchers: impl IntoIterator<Item = Matcher>) -> Self {
        let mut matchers: Vec<Matcher> = matchers.into_iter().collect();
        matchers.sort_by(|a, b| {
            (a.label(), a.operator().name(), a.value()).cmp(&(b.label(), b.operator().name(), b.value()))
        });
        Self::Scan { matchers }
    }

    /// An operator between two nodes, with the default matching.
    pub(crate) fn binary(operator: Operator, left: NodeIndex, right: NodeIndex) -> Self {
        Self::Binary(Binary::new(operator, left, right, Matching::default()))
    }

    /// `absent` of `input`. The result has the labels that the `matchers` of a selector pin down.
    pub(crate) fn absent(dialect: Dialect, input: NodeIndex, matchers: &[Matcher]) -> Self {
        let mut labels = BTreeMap::new();
        let mut pinned = HashSet::new();
        for matcher in matchers.iter().filter(|matcher| matcher.label() != METRIC_NAME) {
            if matcher.is_equality() && (pinned.insert(matcher.label()) || dialect != Dialect::PromQl) {
                labels.insert(matcher.label().to_owned(), matcher.value().to_owned());
            } else if dialect == Dialect::PromQl {
                labels.remove(matcher.label());
            }
        }
        Self::Absent { input, labels: labels.into_iter().collect() }
    }

    /// Its value, if it is a plain number.
    pub(crate) const fn constant(&self) -> Option<f64> {
        match *self {
            Self::Number(Float(value)) => Some(value),
            _ => None,
        }
    }

    /// Whether it is a leaf that gives raw samples.
    pub(crate) const fn gives_samples(&self) -> bool {
        matches!(self, Self::Scan { .. } | Self::Stored { .. })
    }
}

impl Transform {
    /// The transform that a node applies to its input, if it is such a node.
    ///
    /// No node gives a clock, `pi`, `min_of` or `max_of`: the first two have no input, and the
    /// others compile to binary operators.
    pub(crate) fn of(op: &Op) -> Option<Self> {
        match op {
            Op::Map { function, .. } => Some(Self::Math(*function)),
            Op::Histogram(histogram) => Some(Self::Histogram(histogram.function)),
            Op::Call(call) => Some(call.function),
            Op::Absent { .. } => Some(Self::Absent),
            Op::Info(_) => Some(Self::Info),
            Op::Relabel { with: Relabel::Join { .. }, .. } => Some(Self::LabelJoin),
            Op::Relabel { with: Relabel::Replace { .. }, .. } => Some(Self::LabelReplace),
            Op::Sort { by: SortKey::Value, descending: false, .. } => Some(Self::Sort),
            Op::Sort { by: SortKey::Value, descending: true, .. } => Some(Self::SortDesc),
            Op::Sort { by: SortKey::Labels(_), descending: false, .. } => Some(Self::SortByLabel),
            Op::Sort { by: SortKey::Labels(_), descending: true, .. } => Some(Self::SortByLabelDesc),
            Op::Sort { by: SortKey::NumericLabels(_), descending: false, .. } => {
                Some(Self::SortByLabelNumeric)
            }
            Op::Sort { by: SortKey::NumericLabels(_), descending: true, .. } => {
                Some(Self::SortByLabelNumericDesc)
            }
            Op::Timestamp { .. } => Some(Self::Timestamp),
            Op::ToScalar { .. } => Some(Self::Scalar),
            Op::ToVector { .. } => Some(Self::Vector),
            Op::Scan { .. }
            | Op::Stored { .. }
            | Op::Number(_)
            | Op::Text(_)
            | Op::Clock(_)
            | Op::Rollup(_)
            | Op::Panes { .. }
            | Op::Segment { .. }
            | Op::Finish(_)
            | Op::Aggregate(_)
            | Op::At { .. }
            | Op::Binary(_)
            | Op::Set { .. } => None,
        }
    }
}
