//! Finding the aggregations that can take a rollup's series as they are produced.
//!
//! The tasks between the two are *fused* if each maps one series to one, and nothing else uses its
//! result. In `sum(rate(m[5m]) * 60 > 1)`, each series then goes through both operators and into the
//! sum while it is in the cache, and no matrix is made.

use std::collections::BTreeMap;

use windrow_kernels::{Class, Dialect, Function};

use super::task::{ByTask, FoldPath, FusedTask, PassInput, Task, TaskId, TaskMethod};
use crate::plan::{Call, Math, NodeKind, Op, Operator, Plan, SetOperator, Side, Transform};

/// Which aggregations are moved into passes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folding {
    /// All that can be, with the tasks below them. A run may find that two of their series could have
    /// the same labels, which only whole results can resolve. It then starts again with `Unfused`.
    Fused,
    /// Only aggregations that have an accumulator and are directly above a rollup.
    Unfused,
    /// Like `Unfused`, for series that lie on several machines. No machine can see whether two series
    /// collide, so a rollup whose series may collide is not folded.
    Distributed,
}

/// How many tasks read each input.
type ReaderCounts = BTreeMap<PassInput, usize>;

/// Sets the depth of each task, and moves aggregations into passes. `order` has every task after its inputs.
pub(super) fn fold_aggregations(plan: &Plan, tasks: &mut ByTask<Task>, order: &[TaskId], folding: Folding) {
    let mut reader_counts = ReaderCounts::new();
    for input in tasks.iter().filter_map(Task::pass_input) {
        *reader_counts.entry(input).or_default() += 1;
    }
    for &id in order {
        let depth_below = tasks[id].dependencies().map(|below| tasks[below].pass_depth).max().unwrap_or(0);
        let is_in_pass = tasks[id].pass_input().is_some();
        tasks[id].pass_depth = depth_below + usize::from(is_in_pass);
        if let Some((rollup, path)) = longest_path(plan, tasks, id, folding, &reader_counts) {
            attach_path(tasks, rollup, path);
        }
    }
}

/// A rollup that can feed an aggregation, and how many of the fused tasks and side inputs lie above it.
struct FeedingRollup {
    id: TaskId,
    fused_above: usize,
    side_inputs_above: usize,
}

/// The deepest rollup whose series the task `aggregation` can take one by one, and the path between the two.
///
/// It walks down from the aggregation for as long as tasks can be fused. A subquery is a rollup that can
/// itself be fused, so the walk may meet several rollups.
fn longest_path(
    plan: &Plan,
    tasks: &ByTask<Task>,
    aggregation: TaskId,
    folding: Folding,
    reader_counts: &ReaderCounts,
) -> Option<(TaskId, FoldPath)> {
    let Op::Aggregate(aggregate) = &plan.nodes[tasks[aggregation].node].op else {
        return None;
    };
    let takes_series = match folding {
        Folding::Fused => !aggregate.function.row().needs_whole_input,
        Folding::Unfused | Folding::Distributed => aggregate.function.reducer().is_some(),
    };
    if tasks[aggregation].method != TaskMethod::Compute || !takes_series || aggregate.limit > 0 {
        return None;
    }
    let mut fused = Vec::new();
    let mut side_inputs = tasks[aggregation].inputs[1..].to_vec();
    let mut task = &tasks[tasks[aggregation].inputs[0]];
    let mut deepest = None;
    loop {
        let has_one_consumer = task.uses == 1 && task.folds.is_empty();
        // A rollup can wait for its side inputs only if that holds up nothing else, and splits no scan.
        let can_wait = has_one_consumer && task.pass_input().is_some_and(|input| reader_counts[&input] == 1);
        let is_ready = |&side: &TaskId| tasks[side].pass_depth < task.pass_depth;
        if can_feed(plan, task, folding) && (can_wait || side_inputs.iter().all(is_ready)) {
            deepest = Some(FeedingRollup {
                id: task.id,
                fused_above: fused.len(),
                side_inputs_above: side_inputs.len(),
            });
        }
        // Only matrices say where their series are listed.
        let uses_listing = task.needs_listing || task.inputs.iter().any(|&input| tasks[input].needs_listing);
        if folding != Folding::Fused || !has_one_consumer || uses_listing {
            break;
        }
        let Some((input, operand)) = streamed_input(plan, task) else { break };
        let fused_task = FusedTask { id: task.id, operand };
        side_inputs.extend(fused_task.side_inputs(tasks));
        fused.push(fused_task);
        task = &tasks[input];
    }
    let rollup = deepest?;
    fused.truncate(rollup.fused_above);
    fused.reverse();
    side_inputs.truncate(rollup.side_inputs_above);
    Some((rollup.id, FoldPath { fused, aggregation, side_inputs }))
}

/// Makes the pass of `rollup` compute the tasks of `path`. That pass must then follow the side inputs.
fn attach_path(tasks: &mut ByTask<Task>, rollup: TaskId, path: FoldPath) {
    let mut pass_depth = tasks[rollup].pass_depth;
    for &side in &path.side_inputs {
        pass_depth = pass_depth.max(tasks[side].pass_depth + 1);
    }
    for id in path.fused.iter().map(|fused| fused.id).chain([path.aggregation]) {
        tasks[id].method = TaskMethod::Folded;
        tasks[id].pass_depth = pass_depth;
    }
    tasks[rollup].pass_depth = pass_depth;
    tasks[rollup].uses -= 1;
    tasks[rollup].folds.push(path);
}

/// Whether `task` is a rollup whose series can be handed on one by one.
fn can_feed(plan: &Plan, task: &Task, folding: Folding) -> bool {
    if task.pass_input().is_none() {
        return false;
    }
    let Some(rollup) = task.rollup(plan) else {
        return false;
    };
    let dialect = plan.nodes[task.node].dialect;
    // Series that `timestamp` gives equal labels are compared point by point, so all are needed.
    let may_merge = matches!(rollup.function, Function::Timestamp | Function::StartTimestamp)
        && plan.metric_of(rollup.input).is_none();
    let needs_all_series =
        may_merge || (folding == Folding::Distributed && plan.may_collide(&rollup, dialect));
    !needs_all_series && has_one_output(dialect, rollup.function)
}

pub(super) fn has_one_output(dialect: Dialect, function: Function) -> bool {
    dialect.signature(function).is_some_and(|signature| signature.class() != Class::MultiOutput)
}

/// The task whose series `task` can take one by one, and which of its inputs that is, unless it is its
/// subquery. A series without points must give none, since a fused task cannot tell it from no series.
fn streamed_input(plan: &Plan, task: &Task) -> Option<(TaskId, Option<usize>)> {
    let node = &plan.nodes[task.node];
    let is_promql = node.dialect == Dialect::PromQl;
    let operand = match (task.method, &node.op) {
        (TaskMethod::Read(PassInput::Subquery(inner)), Op::Rollup(rollup)) => {
            let maps_series =
                has_one_output(node.dialect, rollup.function) && rollup.function != Function::AbsentOverTime;
            return maps_series.then_some((inner, None));
        }
        (TaskMethod::Compute, Op::Map { function, .. }) if is_promql || *function != Math::Sgn => 0,
        (TaskMethod::Compute, Op::Relabel { .. }) => 0,
        (TaskMethod::Compute, Op::Call(Call { function: Transform::Labels(function), .. }))
            if function.only_rewrites() =>
        {
            0
        }
        (TaskMethod::Compute, Op::Histogram(histogram)) if histogram.function.is_native_only() => 0,
        (TaskMethod::Compute, Op::Set { operator, .. })
            if !matches!(operator, SetOperator::Or | SetOperator::Default) =>
        {
            0
        }
        (TaskMethod::Compute, Op::Binary(binary)) => {
            let matching = &binary.matching;
            match (plan.kinds[binary.left], plan.kinds[binary.right]) {
                // To MetricsQL, `1 ^ x` is 1 at a hole of `x`, but only if `x` has a value somewhere.
                (NodeKind::Vector, NodeKind::Scalar) if is_promql || binary.operator != Operator::Power => 0,
                (NodeKind::Vector, NodeKind::Scalar)
                    if plan.constant(binary.right).is_some_and(|power| !power.is_nan()) =>
                {
                    0
                }
                (NodeKind::Scalar, NodeKind::Vector) if is_promql || !binary.reads_holes() => 1,
                (NodeKind::Vector, NodeKind::Vector)
                    if is_promql && matching.fill_left.or(matching.fill_right).is_none() =>
                {
                    usize::from(matching.many == Some(Side::Right))
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    Some((task.inputs[operand], Some(operand)))
}
