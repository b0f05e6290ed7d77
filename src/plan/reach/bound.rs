//! How far from its evaluation time a node can read, whatever that time is.

use std::collections::BTreeMap;

use windrow_kernels::{Dialect, Function, Modifier};

use super::{DEFAULT_LOOKBACK_MS, INSTANT_STEP_MS, PREVIOUS_SAMPLE_MS};
use crate::plan::{ByNode, Duration, Node, NodeIndex, Op, Refresh, Rollup};

/// How far before the evaluation time something is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Bounded(i64),
    Unbounded,
}

impl Reach {
    /// `ms` further back, where `None` is unbounded.
    fn plus(self, ms: Option<i64>) -> Self {
        let (Some(own), Some(more)) = (self.ms(), ms) else { return Self::Unbounded };
        own.checked_add(more).map_or(Self::Unbounded, Self::Bounded)
    }

    /// `None` if it is unbounded. A negative offset reads nothing of the past.
    pub(crate) fn ms(self) -> Option<i64> {
        match self {
            Self::Bounded(ms) => Some(ms.max(0)),
            Self::Unbounded => None,
        }
    }
}

/// How far before its own evaluation time a node reads its first input. `None` is unbounded.
fn lookback(node: &Node, nodes: &ByNode<Node>) -> Option<i64> {
    match &node.op {
        Op::Rollup(rollup) => rollup_lookback(rollup, node.dialect, !nodes[rollup.input].op.gives_samples()),
        Op::Segment { window_ms, offset_ms, .. } => window_ms.checked_add(*offset_ms),
        Op::At { .. } => None,
        _ => Some(0),
    }
}

/// How far before its evaluation time a rollup reads its input. `None` is unbounded.
pub(super) fn rollup_lookback(rollup: &Rollup, dialect: Dialect, is_subquery: bool) -> Option<i64> {
    let selection = &rollup.selection;
    if selection.at.is_some() {
        return None;
    }
    let fixed_or = |duration: &Option<Duration>, default| match duration {
        Some(duration) => duration.fixed(),
        None => Some(default),
    };
    let window = fixed_or(&selection.window, 0)?;
    let offset = selection.offset.fixed()?;
    let before_offset = match dialect {
        Dialect::PromQl if rollup.is_instant(dialect) || selection.modifier.is_none() => window,
        Dialect::PromQl => window.checked_add(selection.lookback_ms.unwrap_or(DEFAULT_LOOKBACK_MS))?,
        // MetricsQL as rules evaluate it, with a step of five minutes. A subquery's grid starts up to
        // two of its own steps early, and the rollups on that grid look back one more such step.
        _ if is_subquery => window
            .checked_add(fixed_or(&selection.step, INSTANT_STEP_MS)?.checked_mul(3)?)?
            .checked_add(PREVIOUS_SAMPLE_MS)?,
        // Its range includes its start, hence the extra millisecond.
        _ => window.max(INSTANT_STEP_MS).checked_add(PREVIOUS_SAMPLE_MS + 1)?,
    };
    before_offset.checked_add(offset)
}

/// How far after its evaluation time a rollup reads its input.
pub(crate) fn rollup_lookahead(rollup: &Rollup, dialect: Dialect, is_subquery: bool) -> i64 {
    let selection = &rollup.selection;
    let step_ms = if dialect == Dialect::PromQl { 0 } else { INSTANT_STEP_MS };
    let mut ahead = selection.offset.resolve(step_ms, 0).unwrap_or(0).saturating_neg();
    if selection.modifier == Some(Modifier::Smoothed) {
        ahead = ahead.saturating_add(selection.lookback_ms.unwrap_or(DEFAULT_LOOKBACK_MS));
    }
    if rollup.function == Function::RollupCandlestick {
        ahead = ahead.saturating_add(INSTANT_STEP_MS);
    }
    // MetricsQL's inner grid ends up to two steps late: one step, and then the next multiple of the step.
    if is_subquery && dialect == Dialect::MetricsQl {
        let inner_step = selection.step.as_ref().and_then(Duration::fixed).unwrap_or(INSTANT_STEP_MS);
        ahead = ahead.saturating_add(inner_step.saturating_mul(2));
    }
    ahead
}

/// Walks down from `starts` and gives each node's reach. It goes no further than nodes that `stop`.
pub(crate) fn reach_below(
    nodes: &ByNode<Node>,
    starts: impl IntoIterator<Item = (NodeIndex, Reach)>,
    stop: impl Fn(&Node) -> bool,
) -> BTreeMap<NodeIndex, Reach> {
    let mut pending = BTreeMap::new();
    let mut reached = BTreeMap::new();
    keep_longest(&mut pending, starts);
    // Readers come after their inputs, so no reader of the last pending node is still to come.
    while let Some((node, reach)) = pending.pop_last() {
        reached.insert(node, reach);
        if !stop(&nodes[node]) {
            keep_longest(&mut pending, input_reach(nodes, node, reach));
        }
    }
    reached
}

fn keep_longest(
    longest: &mut BTreeMap<NodeIndex, Reach>,
    reaches: impl IntoIterator<Item = (NodeIndex, Reach)>,
) {
    for (node, reach) in reaches {
        let known = longest.entry(node).or_insert(reach);
        *known = reach.max(*known);
    }
}

/// The inputs of a node that has this `reach`, each with its own reach.
pub(crate) fn input_reach(
    nodes: &ByNode<Node>,
    node: NodeIndex,
    reach: Reach,
) -> impl Iterator<Item = (NodeIndex, Reach)> {
    let series_reach = reach.plus(lookback(&nodes[node], nodes));
    nodes[node]
        .op
        .inputs()
        .into_iter()
        .enumerate()
        .map(move |(nth, input)| (input, if nth == 0 { series_reach } else { reach }))
}

/// How far back each node is read at query time, if it is.
pub(crate) fn query_time_reach(nodes: &ByNode<Node>, roots: &[NodeIndex]) -> ByNode<Option<Reach>> {
    let starts = roots.iter().map(|&root| (root, Reach::Bounded(0)));
    let reached = reach_below(nodes, starts, |node| node.refresh == Some(Refresh::AtIngestion));
    nodes.ids().map(|node| reached.get(&node).copied()).collect()
}
