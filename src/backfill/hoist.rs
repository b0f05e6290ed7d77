//! Rewriting rules so that no chunk reads far into the past.
//!
//! A rollup with a long window is *hoisted* out of its rule: it is evaluated for as many chunks at
//! once as its window is long, and the rule reads the stored points. The inner expression of a long
//! subquery is hoisted too, which makes the subquery such a rollup. A selector with a distant offset
//! gets a scan of its own, so that the time between is not read.
//!
//! ```text
//! With chunks of 2 hours:   sum(rate(m[1d]))
//!
//! hoisted       rate(m[1d])               evaluated for 12 chunks at once, and stored
//! the rule      sum(the stored points)    evaluated a chunk at a time
//! ```
//!
//! Without this, each of the 12 chunks would read a whole day of `m`.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use windrow_kernels::{Dialect, Function};

use super::cadence::Cadence;
use crate::error::Result;
use crate::plan::lower::depends_on_range;
use crate::plan::{At, ByNode, Duration, NodeIndex, NodeKind, Op, Plan, PlanBuilder, Rollup, Selection};

/// A window or an offset of more chunks than this is long.
pub(super) const LONG_CHUNKS: i64 = 2;

/// An expression whose points are stored, and read through the stored node `scan`.
pub(super) struct HoistedExpression {
    pub(super) root: NodeIndex,
    pub(super) cadence: Cadence,
    pub(super) scan: NodeIndex,
    /// The length of the window, if the expression is a rollup with a long one.
    pub(super) window_ms: Option<i64>,
}

/// One use of a node of the old plan. Rules share nodes, but may evaluate them at different times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NodeUse {
    node: NodeIndex,
    /// When it is evaluated. `None` if nothing may be hoisted here.
    cadence: Option<Cadence>,
    /// The time of the `@` around it.
    pinned_ms: Option<i64>,
    /// The sum of the offsets around it, up to that `@`.
    offset_ms: i64,
}

/// Uses of a scan that agree in this read times near each other, and so share a copy of the scan.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ScanCopyKey {
    scan: NodeIndex,
    pinned_ms: Option<i64>,
    /// The offset, in multiples of the length from which an offset is long.
    distance: i64,
}

/// Copies rules from their plan to a new one, in which the long rollups are roots of their own.
pub(super) struct HoistingRewriter<'a> {
    old: &'a Plan,
    dialect: Dialect,
    /// A window or an offset of more than this is long.
    long_ms: i64,
    /// For each old node, whether it depends on the range of its query or reads a cycle.
    must_stay: ByNode<bool>,
    new: PlanBuilder,
    /// The node of the new plan for each use of an old node.
    copies: BTreeMap<NodeUse, NodeIndex>,
    scan_copies: BTreeMap<ScanCopyKey, NodeIndex>,
    hoisted: Vec<HoistedExpression>,
}

impl<'a> HoistingRewriter<'a> {
    /// Nothing is hoisted that has a scan which `reads_a_cycle` below it, since a cycle's output is known
    /// only a point at a time.
    pub(super) fn new(
        old: &'a Plan,
        dialect: Dialect,
        chunk_ms: i64,
        reads_a_cycle: impl Fn(NodeIndex) -> bool,
    ) -> Self {
        let mut is_over_cycle: ByNode<bool> = ByNode::new();
        for (position, node) in old.nodes.entries() {
            let is_scan_of_cycle = node.op.gives_samples() && reads_a_cycle(position);
            let has_input_over_cycle = node.op.inputs().into_iter().any(|input| is_over_cycle[input]);
            is_over_cycle.push(is_scan_of_cycle || has_input_over_cycle);
        }
        let must_stay = depends_on_range(old)
            .into_iter()
            .zip(is_over_cycle)
            .map(|(depends_on_range, is_over_cycle)| depends_on_range || is_over_cycle)
            .collect();
        Self {
            old,
            dialect,
            long_ms: chunk_ms.saturating_mul(LONG_CHUNKS),
            must_stay,
            new: PlanBuilder::new(dialect),
            copies: BTreeMap::new(),
            scan_copies: BTreeMap::new(),
            hoisted: Vec::new(),
        }
    }

    /// Copies the expression at `root`, and returns the copy. Without a `cadence` it hoists nothing.
    pub(super) fn rewrite_rule(&mut self, root: NodeIndex, cadence: Option<Cadence>) -> Result<NodeIndex> {
        let root_use = NodeUse { node: root, cadence, pinned_ms: None, offset_ms: 0 };
        // A node has a higher position than its inputs, so taking the last each time finds readers first.
        let mut pending = BTreeSet::from([root_use]);
        let mut readers_first = Vec::new();
        while let Some(node_use) = pending.pop_last() {
            if !self.copies.contains_key(&node_use) {
                pending.extend(self.inputs(node_use));
                readers_first.push(node_use);
            }
        }
        for node_use in readers_first.into_iter().rev() {
            let copy = self.copy(node_use)?;
            self.copies.insert(node_use, copy);
        }
        let new_root = self.copies[&root_use];
        self.new.add_root(String::new(), new_root);
        Ok(new_root)
    }

    /// The new plan, whose nodes keep their positions since a root needs each.
    pub(super) fn finish(self) -> Result<(Plan, Vec<HoistedExpression>)> {
        Ok((self.new.build()?, self.hoisted))
    }

    /// How the inputs of a node are used. Only a rollup changes the times, and only those of its series.
    fn inputs(&self, reader: NodeUse) -> Vec<NodeUse> {
        let op = &self.old.nodes[reader.node].op;
        let mut inputs: Vec<_> = op.inputs().into_iter().map(|node| NodeUse { node, ..reader }).collect();
        if let Op::Rollup(Rollup { selection, .. }) = op {
            let series = &mut inputs[0];
            // The points of a MetricsQL subquery depend on its range, so they cannot be shared.
            let is_shareable = reader.cadence.is_some() && !self.must_stay[reader.node];
            series.cadence = match selection.step.as_ref().and_then(Duration::fixed) {
                Some(step) if step > 0 && is_shareable => Some(Cadence { step, phase: 0 }),
                _ => None,
            };
            if let Some(At::Time(time)) = selection.at {
                series.pinned_ms = Some(time);
                series.offset_ms = 0;
            }
            series.offset_ms = series.offset_ms.saturating_add(selection.offset.fixed().unwrap_or(0));
        }
        inputs
    }

    /// Adds a node, whose inputs have been copied, to the new plan.
    fn copy(&mut self, node_use: NodeUse) -> Result<NodeIndex> {
        let NodeUse { node, cadence, pinned_ms, offset_ms } = node_use;
        let mut op = self.old.nodes[node].op.clone();
        let inputs = self.inputs(node_use);
        let mut input_copies = inputs.iter().map(|input| self.copies[input]);
        op.renumber_inputs(|old| input_copies.next().unwrap_or(old));
        match op {
            scan @ Op::Scan { .. } => {
                let key = ScanCopyKey { scan: node, pinned_ms, distance: offset_ms / self.long_ms };
                match self.scan_copies.entry(key) {
                    Entry::Occupied(known) => Ok(*known.get()),
                    Entry::Vacant(new) => Ok(*new.insert(self.new.add_distinct(scan)?)),
                }
            }
            Op::Rollup(rollup) if !self.must_stay[node] => {
                let window_ms = rollup.selection.window.as_ref().and_then(Duration::fixed);
                match (cadence, window_ms) {
                    (Some(cadence), Some(window_ms)) if window_ms > self.long_ms => {
                        self.hoist_rollup(rollup, &inputs, cadence, window_ms)
                    }
                    _ => self.new.add(Op::Rollup(rollup)),
                }
            }
            op => self.new.add(op),
        }
    }

    /// Hoists a rollup with a long window if it can, and returns the node that takes its place. `rollup`
    /// refers to nodes of the new plan, and `inputs` to those of the old.
    fn hoist_rollup(
        &mut self,
        mut rollup: Rollup,
        inputs: &[NodeUse],
        cadence: Cadence,
        window_ms: i64,
    ) -> Result<NodeIndex> {
        let series = inputs[0];
        let parameters = &inputs[1..];
        let is_subquery = self.old.kinds[series.node] != NodeKind::Samples;
        if is_subquery {
            let Some(inner_cadence) = series.cadence else { return self.new.add(Op::Rollup(rollup)) };
            rollup.input = self.hoist(rollup.input, inner_cadence, None, None)?;
            rollup.selection.step = None;
        }
        // A hoisted rollup is evaluated on a few series at a time, so it cannot read any others.
        let mut below_parameters =
            parameters.iter().flat_map(|parameter| self.old.nodes_below(parameter.node));
        if below_parameters.any(|node| self.old.kinds[node] == NodeKind::Samples) {
            return self.new.add(Op::Rollup(rollup));
        }
        // The name is stored, since it may tell series apart, and dropped when the points are read.
        let keep_name = rollup.keeps_name(self.dialect);
        let root = self.new.add(Op::Rollup(Rollup { keep_name: true, ..rollup }))?;
        let scan = self.hoist(root, cadence, Some(window_ms), self.old.metric_of(series.node))?;
        // Either function gives a lone sample as it is.
        let function =
            if self.dialect == Dialect::PromQl { Function::LastOverTime } else { Function::SumOverTime };
        self.new.add(Op::Rollup(Rollup {
            keep_name,
            drop_name: !keep_name,
            ..Rollup::new(function, scan, Selection::window_ms(1), vec![])
        }))
    }

    /// Returns the node that gives the points of `root`, which all have the name `metric` if that is given.
    fn hoist(
        &mut self,
        root: NodeIndex,
        cadence: Cadence,
        window_ms: Option<i64>,
        metric: Option<&str>,
    ) -> Result<NodeIndex> {
        let is_same = |known: &&HoistedExpression| {
            known.root == root && known.cadence == cadence && known.window_ms == window_ms
        };
        if let Some(known) = self.hoisted.iter().find(is_same) {
            return Ok(known.scan);
        }
        let scan = self.new.add(Op::Stored { id: self.hoisted.len(), metric: metric.map(str::to_owned) })?;
        self.new.add_root(String::new(), root);
        self.hoisted.push(HoistedExpression { root, cadence, scan, window_ms });
        Ok(scan)
    }
}
