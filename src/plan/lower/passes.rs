//! Putting tasks in order, and gathering those that read the same series.

use std::ops::RangeInclusive;

use windrow_kernels::Dialect;

use super::schedule::{Action, Pass};
use super::task::{ByTask, FusedTask, PassInput, Task, TaskId, TaskMethod};
use crate::error::Result;
use crate::labels::{Grouping, TYPE_AND_UNIT};
use crate::plan::reach::{QueryGrid, Timing, finish_times};
use crate::plan::{Aggregate, NodeKind, Op, Plan};

/// The actions that compute `tasks`. `order` has every task after its inputs.
pub(super) fn actions(
    plan: &Plan,
    query: QueryGrid,
    tasks: &ByTask<Task>,
    mut order: Vec<TaskId>,
) -> Result<Vec<Action>> {
    // Tasks that read one input at one depth do not wait for each other, so they can share a pass. The other
    // tasks of that depth may need their results, and so follow. The sort is stable, so inputs stay first.
    let sort_key = |id: TaskId| {
        let input = tasks[id].pass_input();
        (tasks[id].pass_depth, input.is_none(), input)
    };
    order.sort_by_key(|&id| sort_key(id));
    let read_together =
        |&a: &TaskId, &b: &TaskId| tasks[a].pass_input().is_some() && sort_key(a) == sort_key(b);

    let mut actions = Vec::new();
    for together in order.chunk_by(read_together) {
        let id = together[0];
        match tasks[id].method {
            TaskMethod::Read(input) => {
                actions.extend(passes(plan, query, tasks, input, together)?.into_iter().map(Action::Read));
            }
            TaskMethod::Compute => actions.push(Action::Compute(id)),
            TaskMethod::Folded => {}
            TaskMethod::Stored(kind) => actions.push(Action::Stored(id, kind)),
            TaskMethod::EachPoint => actions.push(Action::EachPoint(id)),
            TaskMethod::At => actions.push(Action::At(id)),
        }
    }
    Ok(actions)
}

/// One pass for each period that `readers` need. `m - m offset 1y` must not ask for the year between.
fn passes(
    plan: &Plan,
    query: QueryGrid,
    tasks: &ByTask<Task>,
    input: PassInput,
    readers: &[TaskId],
) -> Result<Vec<Pass>> {
    let mut periods = Vec::new();
    for &reader in readers {
        periods.push((reader, times_read(plan, query, &tasks[reader])?));
    }
    periods.sort_by_key(|(_, times_ms)| *times_ms.start());

    let mut passes: Vec<Pass> = Vec::new();
    for (reader, times_ms) in periods {
        match passes.last_mut() {
            Some(pass) if are_near(&pass.times_ms, &times_ms) => {
                pass.times_ms = *pass.times_ms.start()..=*pass.times_ms.end().max(times_ms.end());
                pass.tasks.push(reader);
            }
            _ => passes.push(Pass { input, tasks: vec![reader], times_ms, labels: None }),
        }
    }
    for pass in &mut passes {
        pass.labels = labels_read(plan, tasks, &pass.tasks);
    }
    Ok(passes)
}

/// Whether the gap between two periods is no longer than both together.
pub(crate) fn are_near(a: &RangeInclusive<i64>, b: &RangeInclusive<i64>) -> bool {
    let len = |times: &RangeInclusive<i64>| times.end().saturating_sub(*times.start());
    let gap = a.start().max(b.start()).saturating_sub(*a.end().min(b.end()));
    gap <= len(a).saturating_add(len(b))
}

fn times_read(plan: &Plan, query: QueryGrid, task: &Task) -> Result<RangeInclusive<i64>> {
    let node = &plan.nodes[task.node];
    match (task.rollup(plan), &node.op) {
        (Some(rollup), _) => Timing::new(query, &rollup.selection, node.dialect, task.grid)?.times(&rollup),
        (None, Op::Finish(finish)) => finish_times(&plan.nodes, finish, task.grid),
        (None, _) => Ok(task.grid.start()..=task.grid.end()),
    }
}

/// The labels that `readers` group by, if all their series go into such groups and nowhere else.
fn labels_read(plan: &Plan, tasks: &ByTask<Task>, readers: &[TaskId]) -> Option<Vec<String>> {
    let mut labels = Vec::new();
    for reader in readers.iter().map(|&reader| &tasks[reader]) {
        let dialect = plan.nodes[reader.node].dialect;
        if reader.uses > 0 || plan.may_collide(&reader.rollup(plan)?, dialect) {
            return None;
        }
        // The type and the unit tell whether series of one name may collide after all.
        if dialect == Dialect::PromQl {
            labels.extend(TYPE_AND_UNIT.map(str::to_owned));
        }
        let has_one_name = plan.scan_of(reader.node).and_then(|scan| plan.metric_of(scan)).is_some();
        for path in &reader.folds {
            // At most the name is dropped on the way, so series stay distinct whatever their other labels.
            let ignores_labels = |fused: &FusedTask| match &plan.nodes[tasks[fused.id].node].op {
                Op::Binary(binary) => {
                    [binary.left, binary.right].iter().any(|&side| plan.kinds[side] == NodeKind::Scalar)
                }
                op => matches!(op, Op::Map { .. } | Op::Rollup(_)),
            };
            match &plan.nodes[tasks[path.aggregation].node].op {
                Op::Aggregate(Aggregate { function, grouping: Grouping::By(names), .. })
                    if function.reducer().is_some()
                        && path.fused.iter().all(|fused| has_one_name && ignores_labels(fused)) =>
                {
                    labels.extend_from_slice(names);
                }
                _ => return None,
            }
        }
    }
    Some(labels)
}
