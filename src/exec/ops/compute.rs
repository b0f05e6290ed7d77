//! Which operator computes each node.

use std::sync::Arc;

use windrow_kernels::{Dialect, Grid};

use super::task::TaskContext;
use super::{aggregate, binary, histogram, info, labels, metricsql, native, set, sort, values};
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::fold::Fold;
use crate::plan::{Aggregate, Aggregation, NodeIndex, NodeKind, Op, Plan};
use crate::series::{Matrix, Presence};

/// The result of the node at `position`, given those of its inputs. With `needs_listing`, it says where its
/// series are listed.
pub(crate) fn compute(
    context: Context<'_>,
    position: NodeIndex,
    grid: Grid,
    needs_listing: bool,
    inputs: Vec<Arc<Matrix>>,
) -> Result<Matrix> {
    let node = &context.plan.nodes[position];
    let task = TaskContext { needs_listing, ..TaskContext::new(context, position, grid) };
    match &node.op {
        Op::Call(call) => return metricsql::call(task, call, inputs),
        Op::Histogram(histogram) if !task.is_promql() => {
            return metricsql::call(task, &histogram.to_metricsql(), inputs);
        }
        _ => {}
    }
    let mut inputs = inputs.into_iter();
    let Some(mut input) = inputs.next() else {
        return values::scalar(task, &node.op);
    };
    let rest: Vec<Arc<Matrix>> = inputs.collect();
    let others: Vec<&Matrix> = rest.iter().map(Arc::as_ref).collect();
    if let Op::Aggregate(aggregate @ Aggregate { limit: 1.., .. }) = &node.op {
        input = metricsql::first_groups(task, aggregate, context.own(input)?).into();
    }
    let mut result = match &node.op {
        Op::Relabel { label, with, .. } => return labels::relabel(task, context.own(input)?, label, with),
        Op::Sort { by, descending, .. } if !task.is_promql() => {
            return Ok(metricsql::sort(task, context.own(input)?, by, *descending));
        }
        Op::Sort { by, descending, .. } => return Ok(sort::sort(task, context.own(input)?, by, *descending)),
        Op::ToVector { .. } => {
            return Ok(task.list(context.own(input)?, || [Presence::of_range(0..grid.points())]));
        }
        Op::Aggregate(aggregate) if !task.is_promql() && aggregate.function.row().needs_whole_input => {
            return metricsql::aggregate(task, aggregate, &input, others.first().copied());
        }
        Op::Aggregate(aggregate) => aggregate_matrix(task, &node.op, aggregate, &input, &others),
        Op::Binary(binary) => binary::binary(task, binary, &input, others[0]),
        Op::Set { operator, matching, .. } if task.is_per_point() => {
            metricsql::set_per_point(task, *operator, matching, &input, others[0])
        }
        Op::Set { operator, matching, .. } => set::set(task, *operator, matching, &input, others[0]),
        Op::Map { function, keep_name, .. } => values::map(task, *function, *keep_name, &input, &others),
        Op::Histogram(histogram) if histogram.function.is_native_only() => {
            native::summarise(task, histogram.function, &input)
        }
        Op::Info(op) => info::info(task, &op.matchers, &input, others[0], others[1]),
        Op::Histogram(histogram) => histogram::histogram(task, histogram, &input, &others),
        Op::Absent { labels, .. } => values::absent(task, labels, &input),
        Op::Timestamp { .. } => values::timestamp(task, &input),
        Op::ToScalar { exactly_one, .. } => values::to_scalar(task, &input, *exactly_one),
        Op::Scan { .. }
        | Op::Stored { .. }
        | Op::Number(_)
        | Op::Text(_)
        | Op::Clock(_)
        | Op::Rollup(_)
        | Op::Call(_)
        | Op::At { .. }
        | Op::Panes { .. }
        | Op::Segment { .. }
        | Op::Finish(_) => Err(Error::plan(node.id, "it cannot be computed from matrices")),
    }?;
    drop_absent_series(context.plan, position, &mut result);
    for input in rest.into_iter().chain([input]) {
        context.recycle(input);
    }
    Ok(result)
}

/// The result of `op`, which is this `aggregate`, on a whole matrix.
fn aggregate_matrix(
    task: TaskContext<'_>,
    op: &Op,
    aggregate: &Aggregate,
    input: &Arc<Matrix>,
    parameters: &[&Matrix],
) -> Result<Matrix> {
    let plan = task.context.plan;
    if let Some(fold) = Fold::new(op, task.dialect, task.grid) {
        let mut groups = fold.aggregate(task.context, input)?;
        if task.needs_listing && plan.keeps_empty_groups(aggregate) {
            metricsql::list_groups(&mut groups, &aggregate.grouping, &input.labels, &input.all_listed());
        }
        return Ok(groups);
    }
    match aggregate.function {
        Aggregation::Limitk => {
            let is_sorted = task.grid.points() == 1 && plan.limits_sorted_series(op);
            aggregate::limitk(task, &aggregate.grouping, input, parameters[0], is_sorted)
        }
        Aggregation::LimitRatio => aggregate::limit_ratio(task, input, parameters[0]),
        _ => {
            let mut collector = aggregate::collector(task, aggregate, parameters.first().copied())?;
            collector.add(task, input)?;
            collector.finish(task)
        }
    }
}

/// Removes the series of a node's result that have no point, unless the dialect keeps them.
///
/// MetricsQL tells a series that is all holes from one that is absent. Only its aggregations drop
/// such series, except the aggregations that it folds while it reads raw samples.
pub(crate) fn drop_absent_series(plan: &Plan, position: NodeIndex, result: &mut Matrix) {
    let drops = match (plan.nodes[position].dialect, &plan.nodes[position].op) {
        (Dialect::PromQl, _) => plan.kinds[position] != NodeKind::Scalar,
        (_, Op::Aggregate(aggregate)) => !plan.keeps_empty_groups(aggregate),
        _ => false,
    };
    if drops {
        result.remove_empty_rows();
    }
}
