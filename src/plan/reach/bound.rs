//! How far from its evaluation time a node can read, whatever that time is.

use std::collections::BTreeMap;

use windrow_kernels::{Dialect, Function, Modifier};

use super::{DEFAULT_LOOKBACK_MS, INSTANT_STEP_MS, PREVIOUS_SAMPLE_MS};
use crate::plan::{Duration, Node, Op, Refresh, Rollup};

/// How far before the evaluation time something is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Bounded(i64),
    Unbounded,
}

impl Reach {
    fn plus(self, ms: Option<i64>) -> Self {
        self.ms().zip(ms).and_then(|(a, b)| a.checked_add(b)).map_or(Self::Unbounded, Self::Bounded)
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
fn lookback(node: &Node, nodes: &[Node]) -> Option<i64> {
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
    let fixed =
        |duration: &Option<Duration>, default| duration.as_ref().map_or(Some(default), Duration::fixed);
    let window = fixed(&selection.window, 0)?;
    let offset = selection.offset.fixed()?;
    let seen = match dialect {
        Dialect::PromQl if rollup.is_instant(dialect) || selection.modifier.is_none() => window,
        Dialect::PromQl => window.checked_add(selection.lookback_ms.unwrap_or(DEFAULT_LOOKBACK_MS))?,
        // MetricsQL as rules evaluate it, with a step of five minutes. Its inner grid starts up to
        // two steps early, and there each step stands in for those five minutes.
        _ if is_subquery => window
            .checked_add(fixed(&selection.step, INSTANT_STEP_MS)?.checked_mul(3)?)?
            .checked_add(PREVIOUS_SAMPLE_MS)?,
        // Its range includes its start, hence the extra millisecond.
        _ => window.max(INSTANT_STEP_MS).checked_add(PREVIOUS_SAMPLE_MS + 1)?,
    };
    seen.checked_add(offset)
}

/// How far after its evaluation time a rollup reads its input.
pub(crate) fn rollup_lookahead(rollup: &Rollup, dialect: Dialect, is_subquery: bool) -> i64 {
    let selection = &rollup.selection;
    let step = selection.step.as_ref().and_then(Duration::fixed).unwrap_or(INSTANT_STEP_MS);
    let reasons = [
        (
            selection.modifier == Some(Modifier::Smoothed),
            selection.lookback_ms.unwrap_or(DEFAULT_LOOKBACK_MS),
        ),
        (rollup.function == Function::RollupCandlestick, INSTANT_STEP_MS),
        (is_subquery && dialect == Dialect::MetricsQl, step.saturating_mul(2)),
    ];
    let step_ms = if dialect == Dialect::PromQl { 0 } else { INSTANT_STEP_MS };
    let start = selection.offset.resolve(step_ms, 0).unwrap_or(0).saturating_neg();
    reasons
        .into_iter()
        .filter(|&(applies, _)| applies)
        .fold(start, |ahead, (_, more)| ahead.saturating_add(more))
}

/// Walks down from `starts` and gives each node's reach. It goes no further than nodes that `stop`.
pub(crate) fn reach_below(
    nodes: &[Node],
    starts: impl IntoIterator<Item = (usize, Reach)>,
    stop: impl Fn(&Node) -> bool,
) -> BTreeMap<usize, Reach> {
    let mut pending = BTreeMap::new();
    let mut reached = BTreeMap::new();
    let raise = |pending: &mut BTreeMap<usize, Reach>, (node, reach): (usize, Reach)| {
        pending.entry(node).and_modify(|known: &mut Reach| *known = reach.max(*known)).or_insert(reach);
    };
    starts.into_iter().for_each(|start| raise(&mut pending, start));
    while let Some((node, reach)) = pending.pop_last() {
        reached.insert(node, reach);
        if !stop(&nodes[node]) {
            input_reach(nodes, node, reach).for_each(|input| raise(&mut pending, input));
        }
    }
    reached
}

/// The inputs of a node that has this `reach`, each with its own.
pub(crate) fn input_reach(nodes: &[Node], node: usize, reach: Reach) -> impl Iterator<Item = (usize, Reach)> {
    let series_reach = reach.plus(lookback(&nodes[node], nodes));
    nodes[node]
        .op
        .inputs()
        .into_iter()
        .enumerate()
        .map(move |(nth, input)| (input, if nth == 0 { series_reach } else { reach }))
}

/// How far back each node is read at query time, if it is.
pub(crate) fn query_time_reach(nodes: &[Node], roots: &[usize]) -> Vec<Option<Reach>> {
    let starts = roots.iter().map(|&root| (root, Reach::Bounded(0)));
    let reached = reach_below(nodes, starts, |node| node.refresh == Some(Refresh::AtIngestion));
    (0..nodes.len()).map(|node| reached.get(&node).copied()).collect()
}
