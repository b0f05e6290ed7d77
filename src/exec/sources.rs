//! What a run asks of its caller.

use windrow_kernels::Grid;

use super::context::Context;
use super::read::{FinishTasks, Scanner};
use crate::error::Result;
use crate::plan::NodeIndex;
use crate::plan::lower::StoredKind;
use crate::series::Matrix;

/// Where a run gets series, and results that it need not compute.
#[derive(Clone, Copy)]
pub(crate) struct RunSources<'a> {
    pub(super) scanner: &'a dyn Scanner,
    pub(super) stored: Option<&'a dyn StoredTasks>,
}

impl<'a> RunSources<'a> {
    pub(crate) fn new(scanner: &'a dyn Scanner) -> Self {
        Self { scanner, stored: None }
    }

    pub(crate) fn with_stored(self, stored: &'a dyn StoredTasks) -> Self {
        Self { stored: Some(stored), ..self }
    }
}

/// Results and states that the caller keeps for some nodes.
pub(crate) trait StoredTasks: Sync {
    /// What is stored for a node. Stored results are those of instant queries, so they may be
    /// offered only if the node `takes_results`.
    fn stored(&self, node: NodeIndex, takes_results: bool) -> Option<StoredKind>;

    /// The results of a node that has [`StoredKind::Results`]. `compute` gives any that are missing.
    fn results(
        &self,
        context: Context<'_>,
        node: NodeIndex,
        grid: Grid,
        compute: &dyn Fn(Grid) -> Result<Matrix>,
    ) -> Result<Matrix>;

    /// Gives `finish_tasks` every series of a node that has [`StoredKind::States`].
    fn add_states(&self, context: Context<'_>, node: NodeIndex, finish_tasks: &mut FinishTasks)
    -> Result<()>;
}
