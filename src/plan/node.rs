//! A node of a plan: an [`Op`] with its dialect and its settings as a view.
//!
//! A node has two numbers. Its *position*, a [`NodeIndex`], is its place in the plan's list, by which other
//! nodes name it as an input. Its *id*, a plain `usize`, is what plan files and messages call it. They differ
//! only in a plan that was read from a file.

use serde::{Deserialize, Serialize};
use windrow_kernels::Dialect;

use super::index::{ByNode, NodeIndex};
use super::op::Op;
use super::vocabulary::Refresh;
use super::wire::{by_name, is_default};
use crate::id_vec::TypedId;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Node {
    /// What files and messages call it.
    pub(crate) id: usize,
    value_type: ValueType,
    #[serde(default, with = "by_name", skip_serializing_if = "is_default")]
    pub(crate) dialect: Dialect,
    /// Makes it a materialized view.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) refresh: Option<Refresh>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) retention_ms: Option<i64>,
    /// The sketch that a planner named for what this node answers exactly. It only describes the node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) in_place_of: Option<String>,
    pub(crate) op: Op,
}

impl Node {
    pub(super) const fn new(id: usize, dialect: Dialect, refresh: Option<Refresh>, op: Op) -> Self {
        Self { id, value_type: ValueType::Float, dialect, refresh, retention_ms: None, in_place_of: None, op }
    }

    /// Raises its retention to at least `retention_ms`.
    pub(crate) fn keep_for(&mut self, retention_ms: i64) {
        self.retention_ms = self.retention_ms.max(Some(retention_ms));
    }
}

/// Version 1 of the plan file requires `"value_type":"float"` on every node, and refuses any other value.
/// Nothing else reads it: the type of a value belongs to each sample, and not to a node.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ValueType {
    Float,
}

windrow_kernels::named_enum! {
    /// The shape of a node's output.
    pub(crate) enum NodeKind {
        Samples = "raw samples", Panes = "panes", State = "a segment",
        Scalar = "a scalar", Vector = "a vector", Range = "a range", Text = "a string",
    }
}

/// Whether each node is one of `roots` or feeds one. Inputs must precede their readers, so the table ends
/// with the last root.
pub(super) fn reachable(nodes: &ByNode<Node>, roots: &[NodeIndex]) -> ByNode<bool> {
    let len = roots.iter().max().map_or(0, |last| last.position() + 1);
    let mut is_needed = ByNode::filled(false, len);
    for &root in roots {
        is_needed[root] = true;
    }
    for node in is_needed.ids().rev() {
        if is_needed[node] {
            for input in nodes[node].op.inputs() {
                is_needed[input] = true;
            }
        }
    }
    is_needed
}

/// The scan or stored node that a node's first inputs lead to, if it reads raw samples or their states.
pub(super) fn scan_of(nodes: &ByNode<Node>, mut node: NodeIndex) -> Option<NodeIndex> {
    loop {
        node = match &nodes[node].op {
            Op::Scan { .. } | Op::Stored { .. } => return Some(node),
            Op::Rollup(rollup) if nodes[rollup.input].op.gives_samples() => rollup.input,
            Op::Panes { input, .. } | Op::Segment { input, .. } => *input,
            Op::Finish(finish) => *finish.segments.first()?,
            _ => return None,
        };
    }
}
