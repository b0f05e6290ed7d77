//! When two nodes are the same, so that a builder keeps only one.
//!
//! `==` on the nodes would not do. It says that NaN differs from NaN, so `m > NaN` would never be
//! shared, and that 0 equals −0, so `m / 0` would answer for `m / -0`. Public settings such as
//! [`Matching`] promise that `==`, so a node is copied to a key, whose floats are bits.
//!
//! The functions here take their values apart without `..`, so that a new field does not compile
//! until it is part of the key.

use windrow_kernels::pointwise::{Math, Operator};
use windrow_kernels::summary::SummaryKind;
use windrow_kernels::{Dialect, Function, Modifier};

use super::call::Call;
use super::duration::{At, Duration, Seconds};
use super::functions::Clock;
use super::index::NodeIndex;
use super::op::{
    Aggregate, Binary, Check, Finish, Histogram, Info, Op, Relabel, Rollup, SetOperator, SortKey,
};
use super::vocabulary::{Matching, Refresh, Selection, Side, StateKind};
use super::wire::Float;
use crate::labels::{Grouping, MatchOperator, Matcher};

/// All that decides what a node computes. Nodes with equal keys are interchangeable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct NodeKey {
    dialect: Dialect,
    refresh: Option<std::mem::Discriminant<Refresh>>,
    op: OpKey,
}

impl NodeKey {
    pub(super) fn new(dialect: Dialect, refresh: Option<Refresh>, op: &Op) -> Self {
        Self { dialect, refresh: refresh.as_ref().map(std::mem::discriminant), op: OpKey::new(op.clone()) }
    }
}

/// An [`Op`] whose floats are bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum OpKey {
    Scan(Vec<MatcherKey>),
    Number(FloatBits),
    Text(String),
    Clock(Clock),
    Rollup(RollupKey),
    Panes { input: NodeIndex, state: StateKey, width_ms: i64 },
    Segment { input: NodeIndex, state: StateKey, window_ms: i64, offset_ms: i64 },
    Finish(Finish),
    Aggregate(Aggregate),
    Binary(BinaryKey),
    Set { operator: SetOperator, left: NodeIndex, right: NodeIndex, matching: MatchingKey },
    Map { function: Math, input: NodeIndex, parameters: Vec<NodeIndex>, keep_name: bool },
    Relabel { input: NodeIndex, label: String, with: Relabel },
    Histogram(Histogram),
    Info { input: NodeIndex, times: NodeIndex, samples: NodeIndex, matchers: Vec<MatcherKey> },
    Call(Call),
    At { input: NodeIndex, time: NodeIndex },
    Absent { input: NodeIndex, labels: Vec<(String, String)> },
    Sort { input: NodeIndex, by: SortKey, descending: bool },
    Timestamp { input: NodeIndex },
    ToScalar { input: NodeIndex, exactly_one: bool },
    ToVector { input: NodeIndex },
    Stored { id: usize, metric: Option<String> },
}

impl OpKey {
    fn new(op: Op) -> Self {
        match op {
            Op::Scan { matchers } => Self::Scan(matchers.iter().map(MatcherKey::new).collect()),
            Op::Number(number) => Self::Number(FloatBits::new(number)),
            Op::Text(text) => Self::Text(text),
            Op::Clock(clock) => Self::Clock(clock),
            Op::Rollup(rollup) => Self::Rollup(RollupKey::new(rollup)),
            Op::Panes { input, state, width_ms } => {
                Self::Panes { input, state: StateKey::new(state), width_ms }
            }
            Op::Segment { input, state, window_ms, offset_ms } => {
                Self::Segment { input, state: StateKey::new(state), window_ms, offset_ms }
            }
            Op::Finish(finish) => Self::Finish(finish),
            Op::Aggregate(aggregate) => Self::Aggregate(aggregate),
            Op::Binary(binary) => Self::Binary(BinaryKey::new(binary)),
            Op::Set { operator, left, right, matching } => {
                Self::Set { operator, left, right, matching: MatchingKey::new(matching) }
            }
            Op::Map { function, input, parameters, keep_name } => {
                Self::Map { function, input, parameters, keep_name }
            }
            Op::Relabel { input, label, with } => Self::Relabel { input, label, with },
            Op::Histogram(histogram) => Self::Histogram(histogram),
            Op::Info(Info { input, times, samples, matchers }) => {
                Self::Info { input, times, samples, matchers: matchers.iter().map(MatcherKey::new).collect() }
            }
            Op::Call(call) => Self::Call(call),
            Op::At { input, time } => Self::At { input, time },
            Op::Absent { input, labels } => Self::Absent { input, labels },
            Op::Sort { input, by, descending } => Self::Sort { input, by, descending },
            Op::Timestamp { input } => Self::Timestamp { input },
            Op::ToScalar { input, exactly_one } => Self::ToScalar { input, exactly_one },
            Op::ToVector { input } => Self::ToVector { input },
            Op::Stored { id, metric } => Self::Stored { id, metric },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct RollupKey {
    function: Function,
    input: NodeIndex,
    selection: SelectionKey,
    parameters: Vec<NodeIndex>,
    outputs: Vec<String>,
    label: Option<String>,
    keep_name: bool,
    drop_name: bool,
    raw: bool,
}

impl RollupKey {
    fn new(rollup: Rollup) -> Self {
        let Rollup { function, input, selection, parameters, outputs, label, keep_name, drop_name, raw } =
            rollup;
        let selection = SelectionKey::new(selection);
        Self { function, input, selection, parameters, outputs, label, keep_name, drop_name, raw }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct BinaryKey {
    operator: Operator,
    left: NodeIndex,
    right: NodeIndex,
    returns_bool: bool,
    matching: MatchingKey,
    keep_name: bool,
    check: Option<Check>,
}

impl BinaryKey {
    fn new(binary: Binary) -> Self {
        let Binary { operator, left, right, returns_bool, matching, keep_name, check } = binary;
        Self { operator, left, right, returns_bool, matching: MatchingKey::new(matching), keep_name, check }
    }
}

/// The bits of a float. All NaNs have the same bits here, since a plan file cannot tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct FloatBits(u64);

impl FloatBits {
    fn new(Float(value): Float) -> Self {
        Self(if value.is_nan() { f64::NAN.to_bits() } else { value.to_bits() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct MatcherKey {
    label: String,
    operator: MatchOperator,
    /// The value, or the text of the pattern.
    value: String,
}

impl MatcherKey {
    fn new(matcher: &Matcher) -> Self {
        Self {
            label: matcher.label().to_owned(),
            operator: matcher.operator(),
            value: matcher.value().to_owned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct SelectionKey {
    window: Option<DurationKey>,
    offset: DurationKey,
    at: Option<At>,
    step: Option<DurationKey>,
    modifier: Option<Modifier>,
    lookback_ms: Option<i64>,
}

impl SelectionKey {
    fn new(selection: Selection) -> Self {
        let Selection { window, offset, at, step, modifier, lookback_ms } = selection;
        Self {
            window: window.map(DurationKey::new),
            offset: DurationKey::new(offset),
            at,
            step: step.map(DurationKey::new),
            modifier,
            lookback_ms,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum DurationKey {
    Steps { steps: FloatBits, plus_ms: i64 },
    Seconds(SecondsKey),
    Fixed(i64),
}

impl DurationKey {
    fn new(duration: Duration) -> Self {
        match duration {
            Duration::Steps { steps, plus_ms } => Self::Steps { steps: FloatBits::new(steps), plus_ms },
            Duration::Seconds(seconds) => Self::Seconds(SecondsKey::new(seconds)),
            Duration::Fixed(ms) => Self::Fixed(ms),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum SecondsKey {
    Number(FloatBits),
    Step,
    Range,
    Binary(Operator, Box<SecondsKey>, Box<SecondsKey>),
}

impl SecondsKey {
    fn new(seconds: Seconds) -> Self {
        match seconds {
            Seconds::Number(number) => Self::Number(FloatBits::new(number)),
            Seconds::Step => Self::Step,
            Seconds::Range => Self::Range,
            Seconds::Binary(operator, left, right) => {
                Self::Binary(operator, Box::new(Self::new(*left)), Box::new(Self::new(*right)))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct MatchingKey {
    key: Option<Grouping>,
    many: Option<Side>,
    include: Vec<String>,
    include_all: bool,
    prefix: String,
    by_name: bool,
    fill_left: Option<FloatBits>,
    fill_right: Option<FloatBits>,
}

impl MatchingKey {
    fn new(matching: Matching) -> Self {
        let Matching { key, many, include, include_all, prefix, by_name, fill_left, fill_right } = matching;
        Self {
            key,
            many,
            include,
            include_all,
            prefix,
            by_name,
            fill_left: fill_left.map(FloatBits::new),
            fill_right: fill_right.map(FloatBits::new),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum StateKey {
    Exact(SummaryKind),
    DdSketch(FloatBits),
    Kll(u16),
    Hll(u8),
    Theta(u8),
    DistinctValues,
}

impl StateKey {
    fn new(state: StateKind) -> Self {
        match state {
            StateKind::Exact(kind) => Self::Exact(kind),
            StateKind::DdSketch(error) => Self::DdSketch(FloatBits::new(Float(error))),
            StateKind::Kll(size) => Self::Kll(size),
            StateKind::Hll(precision) => Self::Hll(precision),
            StateKind::Theta(log_size) => Self::Theta(log_size),
            StateKind::DistinctValues => Self::DistinctValues,
        }
    }
}
