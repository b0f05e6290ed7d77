//! What takes the series of a pass, and what it gives.

use windrow_kernels::Dialect;

use super::batch::Batch;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::fold::Fold;
use crate::exec::ops;
use crate::exec::totals::Totals;
use crate::labels::LabelTable;
use crate::plan::lower::{Task, TaskId};
use crate::series::{Matrix, Presence};

/// Computes one or more tasks of a pass, from every batch in turn.
pub(super) trait PassReader {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()>;

    /// The output of each task whose result is needed.
    fn finish(self: Box<Self>, context: Context<'_>) -> Result<Vec<(TaskId, TaskOutput)>>;
}

/// What a task has made of the series so far. The outputs of other series can still be added.
#[allow(clippy::large_enum_variant, reason = "a pass has only a few")]
pub(in crate::exec) enum TaskOutput {
    /// A row per series. If they `may_collide`, two may have the same labels.
    Rows { rows: Matrix, may_collide: bool },
    /// An aggregation that was folded into a pass of this run.
    Fold(Box<Fold>),
    /// An aggregation that was merged from other runs.
    Totals(Box<Totals>),
    /// No result of its own. It comes beside the other outputs of a rollup that must say where its series are
    /// listed.
    Listing(RollupListing),
}

/// Where the series of a rollup are listed, with a row for each series, in the order of the result.
#[derive(Default)]
pub(in crate::exec) struct RollupListing {
    pub(in crate::exec) labels: LabelTable,
    pub(in crate::exec) listed: Vec<Presence>,
}

impl TaskOutput {
    /// The result of `task`, once all its series are in.
    pub(in crate::exec) fn finish(self, context: Context<'_>, task: &Task) -> Result<Matrix> {
        let mut groups = match self {
            Self::Rows { rows, may_collide } => return finish_rows(context, task, rows, may_collide),
            Self::Fold(fold) => fold.finish(context)?,
            Self::Totals(totals) => totals.finish(context)?,
            Self::Listing(_) => return Err(Error::plan(None, "a listing is no result")),
        };
        ops::drop_absent_series(context.plan, task.node, &mut groups);
        Ok(groups)
    }
}

fn finish_rows(context: Context<'_>, task: &Task, mut rows: Matrix, may_collide: bool) -> Result<Matrix> {
    // MetricsQL keeps series without points, and looks for equal labels only in a query's result.
    if context.plan.nodes[task.node].dialect == Dialect::MetricsQl {
        return Ok(rows);
    }
    rows.remove_empty_rows();
    if !may_collide {
        return Ok(rows);
    }
    if task.rollup(context.plan).is_some_and(|rollup| rollup.is_instant(Dialect::PromQl)) {
        rows.merge_equal_labels()?;
    } else {
        ops::expect_distinct_labels(context, &mut rows)?;
    }
    Ok(rows)
}
