//! Finding the aggregations that can take a rollup's series as they are produced.

use windrow_kernels::{Class, Function};

use crate::exec::fold::Fold;
use crate::exec::schedule::{Method, Task};
use crate::labels::Matcher;
use crate::plan::Plan;

/// Which aggregations are folded into which rollups.
pub(in crate::exec) struct Folds {
    by_rollup: Vec<Vec<usize>>,
    is_folded: Vec<bool>,
}

impl Folds {
    pub(in crate::exec) fn find(plan: &Plan, tasks: &[Task]) -> Self {
        let mut folds =
            Self { by_rollup: vec![Vec::new(); tasks.len()], is_folded: vec![false; tasks.len()] };
        for (position, task) in tasks.iter().enumerate() {
            if task.method == Method::Compute
                && Fold::of(plan, task).is_some()
                && can_feed(plan, &tasks[task.inputs[0]])
            {
                folds.by_rollup[task.inputs[0]].push(position);
                folds.is_folded[position] = true;
            }
        }
        folds
    }

    pub(in crate::exec) fn of(&self, rollup: usize) -> &[usize] {
        &self.by_rollup[rollup]
    }

    pub(in crate::exec) fn is_folded(&self, task: usize) -> bool {
        self.is_folded[task]
    }
}

fn can_feed(plan: &Plan, task: &Task) -> bool {
    let dialect = plan.nodes[task.node].dialect;
    task.rollup(plan).filter(|_| task.origin().is_some()).is_some_and(|rollup| {
        // Series that `timestamp` gives equal labels are compared point by point, so all are needed.
        let may_merge = rollup.function == Function::Timestamp
            && Matcher::metric_of(plan.matchers(rollup.input)).is_none();
        !may_merge
            && dialect
                .signature(rollup.function)
                .is_some_and(|signature| signature.class() != Class::MultiOutput)
    })
}
