//! What makes nodes a plan: input types, settings that fit, and retention that covers its readers.

use windrow_kernels::summary::SummaryKind;
use windrow_kernels::{Dialect, Function, Grid};

use super::op::{Finish, Kind, Node, Op, Rollup, SetOperator, scan_of};
use super::{Argument, HistogramFunction, Matching, Plan, Refresh, StateKind, Transform, reach};
use crate::error::{Error, Result};
use crate::limits;
use crate::time::format_duration;

/// Why a node is not valid.
type Verdict<T = ()> = Result<T, String>;

fn ensure(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Plan {
    /// Validates nodes that are in dependency order.
    pub(super) fn new(nodes: Vec<Node>, roots: Vec<usize>, query_texts: Vec<String>) -> Result<Self> {
        limits::check("plan nodes", nodes.len(), limits::MAX_NODES)?;
        if roots.len() != query_texts.len() {
            return Err(Error::plan(
                None,
                format!("it has {} roots but {} query texts", roots.len(), query_texts.len()),
            ));
        }
        let mut kinds = Vec::with_capacity(nodes.len());
        for node in &nodes {
            kinds.push(kind_of(node, &nodes, &kinds).map_err(|reason| Error::plan(node.id, reason))?);
        }
        if let Some(&root) =
            roots.iter().find(|&&root| matches!(kinds[root], Kind::Samples | Kind::Panes | Kind::State))
        {
            return Err(Error::plan(
                nodes[root].id,
                format!("a root must be a scalar or a vector, not {}", kinds[root]),
            ));
        }
        for ((node, &kind), reach) in nodes.iter().zip(&kinds).zip(reach::query_time_reach(&nodes, &roots)) {
            check_view(node, kind, reach).map_err(|reason| Error::plan(node.id, reason))?;
        }
        check_computed_times(&nodes)?;
        Ok(Self { nodes, kinds, roots, query_texts })
    }
}

/// Each `@` with a computed time runs its input as a query of its own, so their nesting multiplies the work.
fn check_computed_times(nodes: &[Node]) -> Result<()> {
    let mut depths: Vec<usize> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let below = node.op.inputs().into_iter().map(|input| depths[input]).max().unwrap_or(0);
        let depth = below + usize::from(matches!(node.op, Op::At { .. }));
        limits::check("levels of `@` with a computed time", depth, limits::MAX_COMPUTED_TIMES)?;
        depths.push(depth);
    }
    Ok(())
}

fn check_view(node: &Node, kind: Kind, reach: Option<reach::Reach>) -> Verdict {
    let Some(refresh) = node.refresh else {
        ensure(kind != Kind::Panes, "panes are a view, and need `refresh`")?;
        return ensure(node.retention_ms.is_none(), "only a view has `retention_ms`");
    };
    let retention = node
        .retention_ms
        .filter(|&retention| retention >= 0)
        .ok_or("a view needs `retention_ms`, of zero or more")?;
    match (kind, refresh) {
        (Kind::Panes, _) | (Kind::Vector | Kind::Scalar, Refresh::OnFirstRead) => {}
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

/// Checks a node against the earlier `nodes` and their `kinds`, and gives its own.
pub(super) fn kind_of(node: &Node, nodes: &[Node], kinds: &[Kind]) -> Verdict<Kind> {
    use Kind::{Panes, Samples, Scalar, State, Vector};
    let expect = |input: usize, allowed: &[Kind]| match kinds.get(input) {
        Some(kind) if allowed.contains(kind) => Ok(*kind),
        Some(kind) => Err(format!("expected {}, found {kind}", allowed[0])),
        None => Err("an input is not an earlier node of this plan".to_owned()),
    };
    let scalars = |inputs: &[usize]| inputs.iter().try_for_each(|&input| expect(input, &[Scalar]).map(drop));
    let is_promql = node.dialect == Dialect::PromQl;
    match &node.op {
        Op::Scan { matchers } => {
            let is_selective = matchers.iter().any(|matcher| !matcher.matches(""));
            ensure(is_selective || !is_promql, "a selector needs a matcher that rejects the empty string")
                .map(|()| Samples)
        }
        Op::Stored { .. } => Ok(Samples),
        Op::Number(_) | Op::Clock(_) => Ok(Scalar),
        Op::Text(_) => Ok(Kind::Text),
        Op::Rollup(rollup) => {
            let is_range = is_promql && rollup.function == Function::LastOverTime;
            ensure(is_range || !rollup.raw, "only PromQL's `last_over_time` can be `raw`")?;
            scalars(&rollup.parameters)?;
            check_rollup(rollup, node.dialect, expect(rollup.input, &[Samples, Vector])? == Vector)
                .map(|()| if rollup.raw { Kind::Range } else { Vector })
        }
        &Op::Panes { input, state, width_ms } => {
            expect(input, &[Samples])?;
            ensure(width_ms > 0, "the width must be positive").and(check_state(state)).map(|()| Panes)
        }
        &Op::Segment { input, state, window_ms, offset_ms } => {
            expect(input, &[Samples, Panes])?;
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
            check_state(state).map(|()| State)
        }
        Op::Finish(finish) => {
            finish.segments.iter().try_for_each(|&segment| expect(segment, &[State]).map(drop))?;
            ensure(is_promql, "segments answer PromQL's functions only")?;
            scalars(&finish.parameters).and_then(|()| check_finish(finish, nodes)).map(|()| Vector)
        }
        Op::Aggregate(aggregate) => {
            let row = aggregate.function.row();
            let takes = |argument| row.arguments.contains(&argument);
            ensure(row.dialects.contains(node.dialect), "the dialect has no such aggregation")?;
            ensure(aggregate.limit == 0 || !is_promql, "only MetricsQL has `limit`")?;
            ensure(
                aggregate.parameter.is_some()
                    == (takes(Argument::Scalar) || takes(Argument::ScalarsBeforeLast)),
                "the aggregation has the wrong number of parameters",
            )?;
            let label = aggregate.label.as_deref();
            check_label(label, takes(Argument::Label) || (takes(Argument::OptionalText) && label.is_some()))?;
            scalars(aggregate.parameter.as_slice()).and(expect(aggregate.input, &[Vector]))
        }
        Op::Binary(binary) => {
            let sides = [expect(binary.left, &[Vector, Scalar])?, expect(binary.right, &[Vector, Scalar])?];
            ensure(
                !binary.returns_bool || binary.operator.is_comparison(),
                "`bool` applies only to comparisons",
            )?;
            ensure(
                sides == [Vector; 2] || binary.matching == Matching::default(),
                "matching applies only between two vectors",
            )?;
            ensure(
                sides != [Scalar; 2] || !binary.filters() || !is_promql,
                "comparing two scalars needs `bool`",
            )?;
            ensure(is_promql || !binary.operator.is_trim(), "MetricsQL has no such operator")?;
            ensure(sides != [Scalar; 2] || !binary.operator.is_trim(), "only histograms can be trimmed")?;
            check_matching(&binary.matching, is_promql)
                .map(|()| if sides == [Scalar; 2] { Scalar } else { Vector })
        }
        Op::Set { operator, left, right, matching } => {
            let is_shared = matches!(operator, SetOperator::And | SetOperator::Or | SetOperator::Unless);
            ensure(is_shared || !is_promql, "PromQL has no such operator")?;
            ensure(
                *matching
                    == Matching {
                        key: matching.key.clone(),
                        by_name: matching.by_name,
                        ..Matching::default()
                    },
                "a set operator takes only `on` or `ignoring`",
            )?;
            expect(*left, &[Vector]).and(expect(*right, &[Vector]))
        }
        Op::Map { function, input, parameters, .. } => {
            ensure(
                parameters.len() == function.parameters(),
                "the function has the wrong number of parameters",
            )?;
            scalars(parameters).and(expect(*input, &[Vector, Scalar]))
        }
        Op::Histogram(histogram) => {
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
            check_label(histogram.label.as_deref(), histogram.function == HistogramFunction::Quantiles)?;
            scalars(&histogram.parameters).and(expect(histogram.input, &[Vector]))
        }
        Op::Info(info) => {
            ensure(is_promql, "MetricsQL has no such function")?;
            expect(info.times, &[Vector])
                .and(expect(info.samples, &[Vector]))
                .and(expect(info.input, &[Vector]))
        }
        Op::Call(call) => {
            call.fault(node.dialect).map_or(Ok(()), Err)?;
            call.inputs.iter().try_for_each(|&input| expect(input, &[Vector]).map(drop))?;
            scalars(&call.parameters)?;
            Ok(if matches!(call.function, Transform::Generator(_)) { Scalar } else { Vector })
        }
        Op::At { input, time } => {
            ensure(!is_promql, "only MetricsQL computes the time of `@`")?;
            expect(*time, &[Scalar]).and(expect(*input, &[Vector]))
        }
        Op::Relabel { input, label, .. } => check_label(Some(label), true).and(expect(*input, &[Vector])),
        Op::Absent { input, .. } | Op::Sort { input, .. } | Op::Timestamp { input } => {
            expect(*input, &[Vector])
        }
        Op::ToScalar { input, .. } => expect(*input, &[Vector]).map(|_| Scalar),
        Op::ToVector { input } => expect(*input, &[Scalar]).map(|_| Vector),
    }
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
    let kernel = Grid::new(0, 0, 1).and_then(|grid| {
        rollup
            .parameters
            .iter()
            .fold(rollup.kernel(dialect, grid, Some(1)), |kernel, _| kernel.parameter(0.0))
            .build()
    });
    let signature = kernel.map_err(|error| error.to_string())?.signature();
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

fn check_finish(finish: &Finish, nodes: &[Node]) -> Verdict {
    let segments = finish.segments.iter().filter_map(|&segment| match nodes[segment].op {
        Op::Segment { state, window_ms, offset_ms, .. } => {
            Some((state, scan_of(nodes, segment), offset_ms + window_ms, offset_ms))
        }
        _ => None,
    });
    let segments: Vec<_> = segments.collect();
    let &(state, scan, oldest, _) = segments.first().ok_or("there is no segment")?;
    ensure(
        segments.iter().all(|segment| (segment.0, segment.1) == (state, scan)),
        "the segments must have one scan and one state",
    )?;
    ensure(segments.windows(2).all(|pair| pair[0].3 == pair[1].2), "the segments must abut, oldest first")?;
    ensure(
        segments.iter().all(|segment| oldest.checked_sub(segment.3).is_some()),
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
