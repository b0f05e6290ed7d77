//! What is chosen for each rollup of a workload.

use crate::plan::StateKind;

/// Where a rollup gets its window from, if not straight from raw samples.
#[derive(Clone, Debug)]
pub(super) enum Placement {
    Chain {
        state: StateKind,
        width_ms: i64,
    },
    /// Each segment's window and offset, oldest first.
    Segments(Vec<(i64, i64)>),
}
