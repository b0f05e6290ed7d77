//! What makes nodes a plan: input types, settings that fit, and retention that covers its readers.

use windrow_kernels::summary::SummaryKind;
use windrow_kernels::{Dialect, Function, Grid};

use super::index::{ByNode, NodeIndex};
use super::node::{Node, NodeKind, scan_of};
use super::op::{Aggregate, Binary, Finish, Histogram, Op, Rollup, SetOperator};
use super::{Argument, HistogramFunction, Matching, Plan, Refresh, StateKind, Transform, reach};
use crate::error::{Error, Result};
use crate::limits;
use crate::time::format_duration;

/// The error is the reason why a node is not valid. The caller knows which node to name.
type Verdict<T = ()> = Result<T, String>;

fn ensure(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Plan {
    /// Validates nodes that are in dependency order.
    pub(super) fn new(nodes: ByNode<Node>, roots: Vec<NodeIndex>, query_texts: Vec<String>) -> Result<Self> {
        limits::check("plan nodes", nodes.len(), limits::MAX_NODES)?;
        if roots.len() != query_texts.len() {
            return Err(Error::plan(
                None,
                format!("it has {} roots but {} query texts", roots.len(), query_texts.len()),
            ));
        }
        let mut kinds = ByNode::with_capacity(nodes.len());
        for node in nodes.iter() {
            kinds.push(kind_of(node, &nodes, &kinds).map_err(|reason| Error::plan(node.id, reason))?);
        }
        for &root in &roots {
            let kind = kinds[root];
            if matches!(kind, NodeKind::Samples | NodeKind::Panes | NodeKind::State) {
                let reason = format!("a root must be a scalar or a vector, not {kind}");
                return Err(Error::plan(nodes[root].id, reason));
            }
        }
        for ((node, &kind), reach) in
            nodes.iter().zip(kinds.iter()).zip(reach::query_time_reach(&nodes, &roots))
        {
            check_view(node, kind, reach).map_err(|reason| Error::plan(node.id, reason))?;
        }
        check_computed_times(&nodes)?;
        Ok(Self { nodes, kinds, roots, query_texts })
    }
}

/// Each `@` with a computed time runs its input as a query of its own, so their nesting multiplies the work.
fn check_computed_times(nodes: &ByNode<Node>) -> Result<()> {
    let mut depths: ByNode<usize> = ByNode::with_capacity(nodes.len());
    for node in nodes.iter() {
        let below = node.op.inputs().into_iter().map(|input| depths[input]).max().unwrap_or(0);
        let depth = below + usize::from(matches!(node.op, Op::At { .. }));
        limits::check("levels of `@` with a computed time", depth, limits::MAX_COMPUTED_TIMES)?;
        depths.push(depth);
    }
    Ok(())
}

fn check_view(node: &Node, kind: NodeKind, reach: Option<reach::Reach>) -> Verdict {
    let Some(refresh) = node.refresh else {
        ensure(kind != NodeKind::Panes, "panes are a view, and need `refresh`")?;
        return ensure(node.retention_ms.is_none(), "only a view has `retention_ms`");
    };
    let retention = node
        .retention_ms
        .filter(|&retention| retention >= 0)
        .ok_or("a view needs `retention_ms`, of zero or more")?;
    match (kind, refresh) {
        (NodeKind::Panes, _) | (NodeKind::Vector | NodeKind::Scalar, Refresh::OnFirstRead) => {}
        _ => return Err(format!("{kind} cannot be a view that is refreshed this way")),
    }
    match reach.unwrap_or(reach::Reach::Bounded(0)) {
        reach::Reach::Unbounded => Err("a view cannot be read arbitrarily far back".to_owned()),
        reach::Reach::Bounded(reach) if reach > retention => Err(format!(
            "it keeps {} but is read {} back",
            format_duration(retention),
            format_duration(reach)
        )),
        reach::Reach::Bounded(_) => Ok(()),
    }
}

/// The kinds of the nodes that precede the one that is checked.
#[derive(Clone, Copy)]
struct InputKinds<'a> {
    kinds: &'a ByNode<NodeKind>,
}

impl InputKinds<'_> {
    /// The kind of `input`, if it is `allowed`. A refusal names the first allowed kind.
    fn one_of(self, input: NodeIndex, allowed: &[NodeKind]) -> Verdict<NodeKind> {
        match self.kinds.get(input) {
            Some(kind) if allowed.contains(kind) => Ok(*kind),
            Some(kind) => Err(format!("expected {}, found {kind}", allowed[0])),
            None => Err("an input is not an earlier node of this plan".to_owned()),
        }
    }

    /// Checks that all `inputs` are of this `kind`.
    fn expect(self, kind: NodeKind, inputs: &[NodeIndex]) -> Verdict {
        for &input in inputs {
            self.one_of(input, &[kind])?;
        }
        Ok(())
    }
}

/// Checks a node against the earlier `nodes` and their `kinds`, and gives its own kind.
pub(super) fn kind_of(node: &Node, nodes: &ByNode<Node>, kinds: &ByNode<NodeKind>) -> Verdict<NodeKind> {
    use NodeKind::{Panes, Samples, Scalar, State, Vector};
    let inputs = InputKinds { kinds };
    let is_promql = node.dialect == Dialect::PromQl;
    match &node.op {
        Op::Scan { matchers } => {
            let is_selective = matchers.iter().any(|matcher| !matcher.matches(""));
            ensure(is_selective || !is_promql, "a selector needs a matcher that rejects the empty string")?;
            Ok(Samples)
        }
        Op::Stored { .. } => Ok(Samples),
        Op::Number(_) | Op::Clock(_) => Ok(Scalar),
        Op::Text(_) => Ok(NodeKind::Text),
        Op::Rollup(rollup) => {
            let may_be_raw = is_promql && rollup.function == Function::LastOverTime;
            ensure(may_be_raw || !rollup.raw, "only PromQL's `last_over_time` can be `raw`")?;
            inputs.expect(Scalar, &rollup.parameters)?;
            let is_subquery = inputs.one_of(rollup.input, &[Samples, Vector])? == Vector;
            check_rollup(rollup, node.dialect, is_subquery)?;
            Ok(if rollup.raw { NodeKind::Range } else { Vector })
        }
        &Op::Panes { input, state, width_ms } => {
            inputs.expect(Samples, &[input])?;
            ensure(width_ms > 0, "the width must be positive")?;
            check_state(state)?;
            Ok(Panes)
        }
        &Op::Segment { input, state, window_ms, offset_ms } => {
            inputs.one_of(input, &[Samples, Panes])?;
            ensure(
                window_ms > 0 && offset_ms.checked_add(window_ms).is_some(),
                "the window must be positive, and fit with its offset",
            )?;
            if let Op::Panes { state: stored, width_ms, .. } = nodes[input].op {
                ensure(state == stored, "a segment must have the state of its panes")?;
                ensure(
                    window_ms % width_ms == 0 && offset_ms % width_ms == 0,
                    "the panes' width must divide the window and the offset",
                )?;
            }
            check_state(state)?;
            Ok(State)
        }
        Op::Finish(finish) => {
            inputs.expect(State, &finish.segments)?;
            ensure(is_promql, "segments answer PromQL's functions only")?;
            inputs.expect(Scalar, &finish.parameters)?;
            check_finish(finish, nodes)?;
            Ok(Vector)
        }
        Op::Aggregate(aggregate) => {
            check_aggregate(aggregate, node.dialect)?;
            inputs.expect(Scalar, aggregate.parameter.as_slice())?;
            inputs.expect(Vector, &[aggregate.input])?;
            Ok(Vector)
        }
        Op::Binary(binary) => kind_of_binary(binary, inputs, is_promql),
        Op::Set { operator, left, right, matching } => {
            check_set_operator(*operator, matching, is_promql)?;
            inputs.expect(Vector, &[*left, *right])?;
            Ok(Vector)
        }
        Op::Map { function, input, parameters, .. } => {
            ensure(
                parameters.len() == function.parameters(),
                "the function has the wrong number of parameters",
            )?;
            inputs.expect(Scalar, parameters)?;
            inputs.one_of(*input, &[Vector, Scalar])
        }
        Op::Histogram(histogram) => {
            check_histogram(histogram, is_promql)?;
            inputs.expect(Scalar, &histogram.parameters)?;
            inputs.expect(Vector, &[histogram.input])?;
            Ok(Vector)
        }
        Op::Info(info) => {
            ensure(is_promql, "MetricsQL has no such function")?;
            inputs.expect(Vector, &[info.times, info.samples, info.input])?;
            Ok(Vector)
        }
        Op::Call(call) => {
            call.check(node.dialect)?;
            inputs.expect(Vector, &call.inputs)?;
            inputs.expect(Scalar, &call.parameters)?;
            Ok(if matches!(call.function, Transform::Generator(_)) { Scalar } else { Vector })
        }
        Op::At { input, time } => {
            ensure(!is_promql, "only MetricsQL computes the time of `@`")?;
            inputs.expect(Scalar, &[*time])?;
            inputs.expect(Vector, &[*input])?;
            Ok(Vector)
        }
        Op::Relabel { input, label, .. } => {
            check_label(Some(label), true)?;
            inputs.expect(Vector, &[*input])?;
            Ok(Vector)
        }
        Op::Absent { input, .. } | Op::Sort { input, .. } | Op::Timestamp { input } => {
            inputs.expect(Vector, &[*input])?;
            Ok(Vector)
        }
        Op::ToScalar { input, .. } => {
            inputs.expect(Vector, &[*input])?;
            Ok(Scalar)
        }
        Op::ToVector { input } => {
            inputs.expect(Scalar, &[*input])?;
            Ok(Vector)
        }
    }
}

fn check_aggregate(aggregate: &Aggregate, dialect: Dialect) -> Verdict {
    let row = aggregate.function.row();
    let takes = |argument| row.arguments.contains(&argument);
    ensure(row.dialects.contains(dialect), "the dialect has no such aggregation")?;
    ensure(aggregate.limit == 0 || dialect != Dialect::PromQl, "only MetricsQL has `limit`")?;
    let takes_parameter = takes(Argument::Scalar) || takes(Argument::ScalarsBeforeLast);
    ensure(
        aggregate.parameter.is_some() == takes_parameter,
        "the aggregation has the wrong number of parameters",
    )?;
    let label = aggregate.label.as_deref();
    check_label(label, takes(Argument::Label) || (takes(Argument::OptionalText) && label.is_some()))
}

fn kind_of_binary(binary: &Binary, inputs: InputKinds<'_>, is_promql: bool) -> Verdict<NodeKind> {
    let left = inputs.one_of(binary.left, &[NodeKind::Vector, NodeKind::Scalar])?;
    let right = inputs.one_of(binary.right, &[NodeKind::Vector, NodeKind::Scalar])?;
    let are_vectors = left == NodeKind::Vector && right == NodeKind::Vector;
    let are_scalars = left == NodeKind::Scalar && right == NodeKind::Scalar;
    ensure(!binary.returns_bool || binary.operator.is_comparison(), "`bool` applies only to comparisons")?;
    ensure(
        are_vectors || binary.matching == Matching::default(),
        "matching applies only between two vectors",
    )?;
    ensure(!are_scalars || !binary.filters() || !is_promql, "comparing two scalars needs `bool`")?;
    if binary.operator.is_trim() {
        ensure(is_promql, "MetricsQL has no such operator")?;
        ensure(!are_scalars, "only histograms can be trimmed")?;
    }
    check_matching(&binary.matching, is_promql)?;
    Ok(if are_scalars { NodeKind::Scalar } else { NodeKind::Vector })
}

fn check_set_operator(operator: SetOperator, matching: &Matching, is_promql: bool) -> Verdict {
    let is_in_both = matches!(operator, SetOperator::And | SetOperator::Or | SetOperator::Unless);
    ensure(is_in_both || !is_promql, "PromQL has no such operator")?;
    let key_alone = Matching { key: matching.key.clone(), by_name: matching.by_name, ..Matching::default() };
    ensure(*matching == key_alone, "a set operator takes only `on` or `ignoring`")
}

fn check_histogram(histogram: &Histogram, is_promql: bool) -> Verdict {
    let fits = match histogram.function {
        HistogramFunction::Quantile => histogram.parameters.len() == 1,
        HistogramFunction::Quantiles => !histogram.parameters.is_empty(),
        HistogramFunction::Fraction => histogram.parameters.len() == 2 && is_promql,
        HistogramFunction::Count
        | HistogramFunction::Sum
        | HistogramFunction::Avg
        | HistogramFunction::Stddev
        | HistogramFunction::Stdvar => histogram.parameters.is_empty() && is_promql,
    };
    ensure(fits, "the function has the wrong parameters or dialect")?;
    check_label(histogram.label.as_deref(), histogram.function == HistogramFunction::Quantiles)
}

fn check_label(label: Option<&str>, is_needed: bool) -> Verdict {
    ensure(label != Some(""), "a label name cannot be empty")?;
    ensure(
        label.is_some() == is_needed,
        if is_needed { "the function needs a label name" } else { "the function takes no label name" },
    )
}

fn check_matching(matching: &Matching, is_promql: bool) -> Verdict {
    ensure(
        matching.many.is_some() || matching.include.is_empty(),
        "included labels need `group_left` or `group_right`",
    )?;
    ensure(
        (matching.many.is_some() && !is_promql) || (!matching.include_all && matching.prefix.is_empty()),
        "`*` and `prefix` need MetricsQL's `group_left` or `group_right`",
    )?;
    ensure(!matching.by_name, "only a set operator has `by_name`")?;
    let is_on = |name: &String| matches!(&matching.key, Some(crate::Grouping::By(on)) if on.contains(name));
    ensure(
        !is_promql || !matching.include.iter().any(is_on),
        "a label cannot be in both `on` and `group_left` or `group_right`",
    )
}

fn check_rollup(rollup: &Rollup, dialect: Dialect, is_subquery: bool) -> Verdict {
    let selection = &rollup.selection;
    ensure(
        rollup.function != Function::AbsentOverTime,
        "`absent_over_time` is written as `absent` of `present_over_time`",
    )?;
    ensure(selection.window.is_some() || dialect != Dialect::PromQl, "PromQL needs a window")?;
    ensure(is_subquery || selection.step.is_none(), "only a subquery has a step")?;
    ensure(
        !is_subquery || selection.step.is_some() || dialect != Dialect::PromQl,
        "a PromQL subquery needs a step",
    )?;
    ensure(!is_subquery || selection.modifier.is_none(), "a subquery cannot be anchored or smoothed")?;
    let lengths = selection.window.iter().chain(&selection.step).filter_map(super::Duration::fixed);
    ensure(
        lengths.chain(selection.lookback_ms).all(|ms| ms > 0),
        "a window, step or lookback must be positive",
    )?;
    // The kernel knows which parameters, outputs and modifiers a function takes. Any grid will do to ask it.
    let grid = Grid::new(0, 0, 1).map_err(|error| error.to_string())?;
    let mut kernel = rollup.kernel(dialect, grid, Some(1));
    for _ in &rollup.parameters {
        kernel = kernel.parameter(0.0);
    }
    let signature = kernel.build().map_err(|error| error.to_string())?.signature();
    check_label(rollup.label.as_deref(), signature.arguments().contains(&windrow_kernels::Argument::Label))
}

fn check_state(state: StateKind) -> Verdict {
    match state {
        StateKind::Exact(_) => Ok(()),
        StateKind::DdSketch(error) => {
            ensure((1e-6..1.0).contains(&error), "a DDSketch's error must be at least 0.000001 and below 1")
        }
        StateKind::Kll(size) => ensure(size >= 8, "a KLL sketch's size must be at least 8"),
        StateKind::Hll(precision) => {
            ensure((4..=21).contains(&precision), "an HLL sketch's precision must be from 4 to 21")
        }
        StateKind::Theta(log_size) => {
            ensure((5..=26).contains(&log_size), "a theta sketch's size must be from 2^5 to 2^26")
        }
        StateKind::DistinctValues => Ok(()),
    }
}

/// One of the segments of a [`Finish`].
struct FinishSegment {
    state: StateKind,
    scan: Option<NodeIndex>,
    /// How far before the evaluation time it starts.
    start_ms: i64,
    /// How far before the evaluation time it ends.
    end_ms: i64,
}

fn check_finish(finish: &Finish, nodes: &ByNode<Node>) -> Verdict {
    let mut segments = Vec::new();
    for &segment in &finish.segments {
        if let Op::Segment { state, window_ms, offset_ms, .. } = nodes[segment].op {
            let scan = scan_of(nodes, segment);
            segments.push(FinishSegment { state, scan, start_ms: offset_ms + window_ms, end_ms: offset_ms });
        }
    }
    let oldest = segments.first().ok_or("there is no segment")?;
    let state = oldest.state;
    ensure(
        segments.iter().all(|segment| segment.state == state && segment.scan == oldest.scan),
        "the segments must have one scan and one state",
    )?;
    ensure(
        segments.array_windows().all(|[older, newer]| older.end_ms == newer.start_ms),
        "the segments must abut, oldest first",
    )?;
    ensure(
        segments.iter().all(|segment| oldest.start_ms.checked_sub(segment.end_ms).is_some()),
        "the segments are too long together",
    )?;
    let is_quantile = finish.function == Function::QuantileOverTime;
    let answers = match state {
        StateKind::Exact(kind) => SummaryKind::of(finish.function) == Some(kind),
        _ if state.counts_distinct_values() => finish.function == Function::DistinctOverTime,
        _ => is_quantile,
    };
    ensure(answers, "the segments' state does not answer this function")?;
    let may_pool = is_quantile || state.counts_distinct_values();
    ensure(
        may_pool || finish.grouping.is_none(),
        "only a quantile or a count of distinct values can pool a group's samples",
    )?;
    let arguments =
        Dialect::PromQl.signature(finish.function).map_or(1, |signature| signature.arguments().len());
    ensure(finish.parameters.len() + 1 == arguments, "the function has the wrong number of parameters")
}
