//! Which operator computes each node.

use std::sync::Arc;

use windrow_kernels::{Dialect, Grid};

use super::step::StepContext;
use super::{aggregate, binary, histogram, info, labels, metricsql, native, set, sort, values};
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::fold::Fold;
use crate::plan::{Aggregate, Aggregation, Kind, Op, Plan};
use crate::series::{Matrix, Presence};

/// The result of the node at `position`, given those of its inputs. With `lists`, it says where its series
/// are listed.
pub(crate) fn compute(
    context: Context<'_>,
    position: usize,
    grid: Grid,
    lists: bool,
    inputs: Vec<Arc<Matrix>>,
) -> Result<Matrix> {
    let node = &context.plan.nodes[position];
    let step = StepContext { lists, ..StepContext::new(context, position, grid) };
    match &node.op {
        Op::Call(call) => return metricsql::call(step, call, inputs),
        Op::Histogram(histogram) if !step.is_promql() => {
            return metricsql::call(step, &histogram.to_metricsql(), inputs);
        }
        _ => {}
    }
    let mut inputs = inputs.into_iter();
    let Some(mut input) = inputs.next() else {
        return values::scalar(step, &node.op);
    };
    let rest: Vec<Arc<Matrix>> = inputs.collect();
    let others: Vec<&Matrix> = rest.iter().map(Arc::as_ref).collect();
    if let Op::Aggregate(aggregate @ Aggregate { limit: 1.., .. }) = &node.op {
        input = metricsql::first_groups(step, aggregate, context.own(input)?).into();
    }
    let mut result = match &node.op {
        Op::Relabel { label, with, .. } => return labels::relabel(step, context.own(input)?, label, with),
        Op::Sort { by, descending, .. } if !step.is_promql() => {
            return Ok(metricsql::sort(step, context.own(input)?, by, *descending));
        }
        Op::Sort { by, descending, .. } => return Ok(sort::sort(step, context.own(input)?, by, *descending)),
        Op::ToVector { .. } => {
            return Ok(step.list(context.own(input)?, || [Presence::of_range(0..grid.points())]));
        }
        Op::Aggregate(aggregate) if !step.is_promql() && aggregate.function.row().needs_whole_input => {
            return metricsql::aggregate(step, aggregate, &input, others.first().copied());
        }
        Op::Aggregate(aggregate) => match Fold::new(&node.op, node.dialect, grid) {
            Some(fold) => fold.matrix(context, &input).map(|mut groups| {
                if lists && context.plan.keeps_empty_groups(aggregate) {
                    metricsql::list_groups(
                        &mut groups,
                        &aggregate.grouping,
                        &input.labels,
                        &input.all_listed(),
                    );
                }
                groups
            }),
            None if aggregate.function == Aggregation::Limitk => {
                let is_sorted = grid.points() == 1 && context.plan.limits_sorted_series(&node.op);
                aggregate::limitk(step, &aggregate.grouping, &input, others[0], is_sorted)
            }
            None if aggregate.function == Aggregation::LimitRatio => {
                aggregate::limit_ratio(step, &input, others[0])
            }
            None => {
                let mut collector = aggregate::collector(step, aggregate, others.first().copied())?;
                collector.add(step, &input).and_then(|()| collector.finish(step))
            }
        },
        Op::Binary(binary) => binary::binary(step, binary, &input, others[0]),
        Op::Set { operator, matching, .. } if step.is_per_point() => {
            metricsql::set_per_point(step, *operator, matching, &input, others[0])
        }
        Op::Set { operator, matching, .. } => set::set(step, *operator, matching, &input, others[0]),
        Op::Map { function, keep_name, .. } => values::map(step, *function, *keep_name, &input, &others),
        Op::Histogram(histogram) if histogram.function.is_native_only() => {
            native::summarise(step, histogram.function, &input)
        }
        Op::Info(op) => info::info(step, &op.matchers, &input, others[0], others[1]),
        Op::Histogram(histogram) => histogram::histogram(step, histogram, &input, &others),
        Op::Absent { labels, .. } => values::absent(step, labels, &input),
        Op::Timestamp { .. } => values::timestamp(step, &input),
        Op::ToScalar { exactly_one, .. } => values::to_scalar(step, &input, *exactly_one),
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

/// Removes the series of a node's result that have no point, unless the dialect keeps them.
///
/// MetricsQL tells a series that is all holes from one that is absent. Only its aggregations drop
/// such series, but for those that it folds while it reads raw samples.
pub(crate) fn drop_absent_series(plan: &Plan, position: usize, result: &mut Matrix) {
    let drops = match (plan.nodes[position].dialect, &plan.nodes[position].op) {
        (Dialect::PromQl, _) => plan.kinds[position] != Kind::Scalar,
        (_, Op::Aggregate(aggregate)) => !plan.keeps_empty_groups(aggregate),
        _ => false,
    };
    if drops {
        result.remove_empty_rows();
    }
}
