//! What the lower part of a plan has made of some series.

use std::collections::BTreeMap;

use windrow_kernels::Grid;

use crate::error::{Error, Result};
use crate::exec::answer::Findings;
use crate::exec::totals::Totals;
use crate::plan::reach::QueryGrid;
use crate::series::Matrix;

/// The result of the rollups of a plan, and of the aggregations directly above them, for some series.
///
/// An aggregation such as `sum`, `avg` or `stddev` takes one state per group and point, however many
/// series went in. Any other use of a rollup takes a row per series.
///
/// **Each series must lie wholly on one node.** A rollup needs all samples of its window, and an
/// aggregation counts a series once for each partial that has it. So shard by series, leave replicas
/// out, and join a node's files by time in a [`Storage`](crate::storage::Storage).
///
/// Merged partials give the answer of one run over all the series, up to the order of series, and
/// so the rounding of sums and the ties of `topk`. Merge them in one order to get the same bits.
///
/// ```
/// use windrow::{Dialect, Executor, Grid, Partial, Plan, SeriesSet, TimeUnit};
///
/// let plan = Plan::compile(Dialect::PromQl, ["avg(load) * 100"])?;
/// let grid = Grid::new(0, 0, 1)?;
/// let on_node = |host: &str, load: f64| {
///     let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
///     let series = builder.series([("__name__", "load"), ("host", host)])?;
///     builder.push(series, 0, load)?;
///     Executor::new().run_partial(&plan, &builder.build()?, grid)?.to_bytes()
/// };
///
/// let first = Partial::from_bytes(&on_node("a", 0.25)?)?;
/// let second = Partial::from_bytes(&on_node("b", 0.75)?)?;
/// let answer = Executor::new().finish(&plan, first.merge(second)?)?;
/// assert_eq!(answer.results()[0].get(0).unwrap().1.get(0), Some(50.0));
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Partial {
    /// The plan that it belongs to, as the text of a plan file.
    pub(super) plan: String,
    pub(super) query: QueryGrid,
    pub(super) outputs: PartialOutputs,
    pub(super) findings: Findings,
}

/// The output of each task that the rest of the plan needs.
pub(super) type PartialOutputs = BTreeMap<TaskKey, PartialOutput>;

/// Names a task in a way that does not depend on how a release orders them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TaskKey {
    pub(super) node_id: usize,
    /// The start, the end and the step.
    pub(super) grid: [i64; 3],
}

impl TaskKey {
    pub(super) fn new(node_id: usize, grid: Grid) -> Self {
        Self { node_id, grid: [grid.start(), grid.end(), grid.step()] }
    }
}

/// The output of one task.
#[derive(Clone, Debug)]
pub(super) enum PartialOutput {
    Rows(Box<Matrix>),
    Totals(Box<Totals>),
}

impl PartialOutput {
    /// Adds the series of the same task from elsewhere.
    pub(super) fn merge(&mut self, other: Self) -> Result<()> {
        match (self, other) {
            (Self::Rows(ours), Self::Rows(theirs)) => ours.append(&theirs),
            (Self::Totals(ours), Self::Totals(theirs)) => ours.merge(*theirs)?,
            _ => return Err(refused(OTHER_TASKS)),
        }
        Ok(())
    }
}

pub(super) fn refused(reason: impl std::fmt::Display) -> Error {
    Error::input("partial result", reason)
}

impl Partial {
    /// Merges two partials into one that covers the series of both.
    ///
    /// # Errors
    ///
    /// If they are not of the same plan, grid and mode.
    pub fn merge(mut self, other: Self) -> Result<Self> {
        if self.plan != other.plan {
            return Err(refused("it belongs to another plan"));
        }
        if self.query != other.query {
            return Err(refused("it has another grid or mode"));
        }
        if !self.outputs.keys().eq(other.outputs.keys()) {
            return Err(refused(OTHER_TASKS));
        }
        for (ours, theirs) in self.outputs.values_mut().zip(other.outputs.into_values()) {
            ours.merge(theirs)?;
        }
        self.findings.add(other.findings);
        Ok(self)
    }
}

pub(super) const OTHER_TASKS: &str = "it holds other steps of the plan, so another release may have made it";
