//! The result of lowering: the tasks of a run, and the actions that compute them.
//!
//! ```text
//! sum(rate(m[5m]) * 60) / max(avg_over_time(m[5m]))
//!
//! task            inputs     uses   computed by
//! 60                         1      Compute(60)
//! rate                       0      Read(pass): one of pass.tasks
//! avg_over_time              0      Read(pass): one of pass.tasks
//! *               rate, 60   -      Read(pass): fused, on the fold path of rate
//! sum             *          1      Read(pass): folded, at the end of that path
//! max             avg_…      1      Read(pass): folded, on the fold path of avg_over_time
//! /               sum, max   1      Compute(/)
//!
//! actions         Compute(60), Read(pass), Compute(/)
//! ```
//!
//! A *fold path* leads from a rollup, through any fused tasks, to an aggregation that takes its series one at
//! a time. A *use* takes a task's whole matrix, as a later action or the final answer does. The two rollups
//! have no uses, so no matrix is made of them: their series go straight down the fold paths. A fused task
//! never has a matrix.

use std::ops::RangeInclusive;

use super::task::{ByTask, PassInput, StoredKind, Task, TaskId};
use crate::plan::{Op, Plan};

/// The tasks of a run, and the actions that compute them.
pub(crate) struct Schedule {
    pub(crate) tasks: ByTask<Task>,
    /// In the order of execution. Each comes after the actions whose results it needs.
    pub(crate) actions: Vec<Action>,
    /// The task of each query.
    pub(crate) roots: Vec<TaskId>,
}

/// One turn of the executor's run loop.
pub(crate) enum Action {
    /// Goes through series one by one, for all tasks of the pass.
    Read(Pass),
    /// Computes a task from the matrices of its inputs.
    Compute(TaskId),
    /// Takes the result of a task from what the caller has stored.
    Stored(TaskId, StoredKind),
    /// Runs a task, with all that is below it, as an instant query at each point.
    EachPoint(TaskId),
    /// Runs the input of an `@`, once its time is known.
    At(TaskId),
}

/// Tasks that read the same series at about the same times.
pub(crate) struct Pass {
    pub(crate) input: PassInput,
    /// The tasks that read the series. The pass also computes the tasks on their [`folds`](Task::folds).
    pub(crate) tasks: Vec<TaskId>,
    /// The times to ask a scan for.
    pub(crate) times_ms: RangeInclusive<i64>,
    /// The only labels that affect the results, or `None` if all may.
    pub(crate) labels: Option<Vec<String>>,
}

impl Schedule {
    /// Whether `pass` may refuse labels that whole matrices could resolve. It may if it has a fused task, or
    /// folds an aggregation such as `topk`, which has no *accumulator*: no state of fixed size for each
    /// group.
    pub(crate) fn may_fail_on_equal_labels(&self, plan: &Plan, pass: &Pass) -> bool {
        let mut paths = pass.tasks.iter().flat_map(|&id| &self.tasks[id].folds);
        paths.any(|path| {
            let op = &plan.nodes[self.tasks[path.aggregation].node].op;
            let lacks_accumulator =
                matches!(op, Op::Aggregate(aggregate) if aggregate.function.reducer().is_none());
            !path.fused.is_empty() || lacks_accumulator
        })
    }
}
