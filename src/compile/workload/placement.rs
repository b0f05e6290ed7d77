//! What is chosen for each rollup of a workload.

use std::collections::HashMap;

use crate::plan::{NodeIndex, StateKind};

/// A rollup within one query. Queries that share a node may still get it from different places.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RollupId {
    pub(super) query: usize,
    pub(super) node: NodeIndex,
}

/// A rollup that is not in here reads raw samples.
pub(super) type Placements = HashMap<RollupId, Placement>;

/// Where a rollup gets its window from, if not straight from raw samples.
pub(super) enum Placement {
    Chain {
        state: StateKind,
        width_ms: i64,
    },
    /// Oldest first.
    Segments(Vec<FixedWindow>),
}

/// The period `(T − offset − window, T − offset]`, where T is the evaluation time.
#[derive(Clone, Copy)]
pub(super) struct FixedWindow {
    pub(super) window_ms: i64,
    pub(super) offset_ms: i64,
}
