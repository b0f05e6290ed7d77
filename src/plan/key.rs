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
use super::functions::{Aggregation, Clock};
use super::op::{
    Aggregate, Binary, Check, Finish, Histogram, Info, Op, Relabel, Rollup, SetOperator, SortKey,
};
use super::vocabulary::{Matching, Refresh, Selection, Side, StateKind};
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

/// The fields of each variant of [`Op`], in the order of their declaration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum OpKey {
    Scan(Vec<MatcherKey>),
    Number(Bits),
    Text(String),
    Clock(Clock),
    Rollup(Function, usize, SelectionKey, Vec<usize>, Vec<String>, Option<String>, [bool; 3]),
    Panes(usize, StateKey, i64),
    Segment(usize, StateKey, i64, i64),
    Finish(Function, Vec<usize>, Vec<usize>, Option<GroupingKey>),
    Aggregate(Aggregation, usize, GroupingKey, Option<usize>, Option<String>, usize),
    Binary(Operator, usize, usize, bool, MatchingKey, bool, Option<Check>),
    Set(SetOperator, usize, usize, MatchingKey),
    Map(Math, usize, Vec<usize>, bool),
    Relabel(usize, String, Relabel),
    Histogram(Histogram),
    Info([usize; 3], Vec<MatcherKey>),
    Call(Call),
    At(usize, usize),
    Absent(usize, Vec<(String, String)>),
    Sort(usize, SortKey, bool),
    Timestamp(usize),
    ToScalar(usize, bool),
    ToVector(usize),
    Stored(usize, Option<String>),
}

impl OpKey {
    fn new(op: Op) -> Self {
        match op {
            Op::Scan { matchers } => Self::Scan(matchers.iter().map(MatcherKey::new).collect()),
            Op::Number(number) => Self::Number(Bits::new(number.0)),
            Op::Text(text) => Self::Text(text),
            Op::Clock(clock) => Self::Clock(clock),
            Op::Rollup(Rollup {
                function,
                input,
                selection,
                parameters,
                outputs,
                label,
                keep_name,
                drop_name,
                raw,
            }) => {
                let selection = SelectionKey::new(selection);
                Self::Rollup(
                    function,
                    input,
                    selection,
                    parameters,
                    outputs,
                    label,
                    [keep_name, drop_name, raw],
                )
            }
            Op::Panes { input, state, width_ms } => Self::Panes(input, StateKey::new(state), width_ms),
            Op::Segment { input, state, window_ms, offset_ms } => {
                Self::Segment(input, StateKey::new(state), window_ms, offset_ms)
            }
            Op::Finish(Finish { function, segments, parameters, grouping }) => {
                Self::Finish(function, segments, parameters, grouping.map(GroupingKey::new))
            }
            Op::Aggregate(Aggregate { function, input, grouping, parameter, label, limit }) => {
                Self::Aggregate(function, input, GroupingKey::new(grouping), parameter, label, limit)
            }
            Op::Binary(Binary { operator, left, right, returns_bool, matching, keep_name, check }) => {
                let matching = MatchingKey::new(matching);
                Self::Binary(operator, left, right, returns_bool, matching, keep_name, check)
            }
            Op::Set { operator, left, right, matching } => {
                Self::Set(operator, left, right, MatchingKey::new(matching))
            }
            Op::Map { function, input, parameters, keep_name } => {
                Self::Map(function, input, parameters, keep_name)
            }
            Op::Relabel { input, label, with } => Self::Relabel(input, label, with),
            Op::Histogram(histogram) => Self::Histogram(histogram),
            Op::Info(Info { input, times, samples, matchers }) => {
                Self::Info([input, times, samples], matchers.iter().map(MatcherKey::new).collect())
            }
            Op::Call(call) => Self::Call(call),
            Op::At { input, time } => Self::At(input, time),
            Op::Absent { input, labels } => Self::Absent(input, labels),
            Op::Sort { input, by, descending } => Self::Sort(input, by, descending),
            Op::Timestamp { input } => Self::Timestamp(input),
            Op::ToScalar { input, exactly_one } => Self::ToScalar(input, exactly_one),
            Op::ToVector { input } => Self::ToVector(input),
            Op::Stored { id, metric } => Self::Stored(id, metric),
        }
    }
}

/// The bits of a float. All NaNs have the same, since a plan file cannot tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Bits(u64);

impl Bits {
    fn new(value: f64) -> Self {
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
    Steps(Bits, i64),
    Seconds(SecondsKey),
    Fixed(i64),
}

impl DurationKey {
    fn new(duration: Duration) -> Self {
        match duration {
            Duration::Steps { steps, plus_ms } => Self::Steps(Bits::new(steps.0), plus_ms),
            Duration::Seconds(seconds) => Self::Seconds(SecondsKey::new(seconds)),
            Duration::Fixed(ms) => Self::Fixed(ms),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum SecondsKey {
    Number(Bits),
    Step,
    Range,
    Binary(Operator, Box<SecondsKey>, Box<SecondsKey>),
}

impl SecondsKey {
    fn new(seconds: Seconds) -> Self {
        match seconds {
            Seconds::Number(number) => Self::Number(Bits::new(number.0)),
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
    key: Option<GroupingKey>,
    many: Option<Side>,
    include: Vec<String>,
    include_all: bool,
    prefix: String,
    by_name: bool,
    fill_left: Option<Bits>,
    fill_right: Option<Bits>,
}

impl MatchingKey {
    fn new(matching: Matching) -> Self {
        let Matching { key, many, include, include_all, prefix, by_name, fill_left, fill_right } = matching;
        Self {
            key: key.map(GroupingKey::new),
            many,
            include,
            include_all,
            prefix,
            by_name,
            fill_left: fill_left.map(|fill| Bits::new(fill.0)),
            fill_right: fill_right.map(|fill| Bits::new(fill.0)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum GroupingKey {
    By(Vec<String>),
    Without(Vec<String>),
}

impl GroupingKey {
    fn new(grouping: Grouping) -> Self {
        match grouping {
            Grouping::By(names) => Self::By(names),
            Grouping::Without(names) => Self::Without(names),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum StateKey {
    Exact(SummaryKind),
    DdSketch(Bits),
    Kll(u16),
    Hll(u8),
    Theta(u8),
    DistinctValues,
}

impl StateKey {
    fn new(state: StateKind) -> Self {
        match state {
            StateKind::Exact(kind) => Self::Exact(kind),
            StateKind::DdSketch(error) => Self::DdSketch(Bits::new(error)),
            StateKind::Kll(size) => Self::Kll(size),
            StateKind::Hll(precision) => Self::Hll(precision),
            StateKind::Theta(log_size) => Self::Theta(log_size),
            StateKind::DistinctValues => Self::DistinctValues,
        }
    }
}
