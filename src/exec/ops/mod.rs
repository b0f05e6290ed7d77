//! The operators that work on whole matrices, one file per family.

mod aggregate;
mod binary;
mod histogram;
mod labels;
mod matching;
mod metricsql_pairs;
mod promql_pairs;
mod set;
mod sort;
mod values;

use std::sync::Arc;

pub(super) use labels::expect_distinct_labels;
pub(crate) use labels::merge_equal_labels;
use windrow_kernels::{Dialect, Grid};

use super::Context;
use super::fold::Fold;
use crate::error::{Error, Result};
use crate::plan::{Aggregation, Kind, Op, Plan};
use crate::series::Matrix;

/// What an operator knows beside its inputs.
#[derive(Clone, Copy)]
struct Step<'a> {
    context: &'a Context<'a>,
    dialect: Dialect,
    grid: Grid,
}

impl Step<'_> {
    fn is_promql(&self) -> bool {
        self.dialect == Dialect::PromQl
    }
}

/// The result of a node, given those of its inputs.
pub(super) fn compute(
    context: &Context<'_>,
    node: usize,
    grid: Grid,
    inputs: Vec<Arc<Matrix>>,
) -> Result<Matrix> {
    let (position, node) = (node, &context.plan.nodes[node]);
    let step = Step { context, dialect: node.dialect, grid };
    let mut inputs = inputs.into_iter();
    let Some(input) = inputs.next() else {
        return values::scalar(step, &node.op);
    };
    let rest: Vec<Arc<Matrix>> = inputs.collect();
    let others: Vec<&Matrix> = rest.iter().map(Arc::as_ref).collect();
    let mut result = match &node.op {
        Op::Relabel { label, with, .. } => return labels::relabel(step, context.own(input)?, label, with),
        Op::Sort { by, descending, .. } => return Ok(sort::sort(step, context.own(input)?, by, *descending)),
        Op::ToVector { .. } => return context.own(input),
        Op::Aggregate(aggregate) => match Fold::new(&node.op, node.dialect, grid) {
            Some(fold) => fold.matrix(context, &input),
            None => aggregate::aggregate(step, aggregate, &input, others.first().copied()),
        },
        Op::Binary(binary) => binary::binary(step, binary, &input, others[0]),
        Op::Set { operator, matching, .. } => set::set(step, *operator, matching, &input, others[0]),
        Op::Map { function, keep_name, .. } => values::map(step, *function, *keep_name, &input, &others),
        Op::Histogram(histogram) => histogram::histogram(step, histogram, &input, &others),
        Op::Absent { labels, .. } => values::absent(step, labels, &input),
        Op::Timestamp { .. } => values::timestamp(step, &input),
        Op::ToScalar { exactly_one: true, .. } if input.len() != 1 => {
            Err(Error::Value(format!("an argument must be a number, but has {} series", input.len())))
        }
        Op::ToScalar { .. } => values::to_scalar(step, &input),
        _ => Err(Error::plan(node.id, "it cannot be computed from matrices")),
    }?;
    drop_absent_series(context.plan, position, &mut result);
    rest.into_iter().chain([input]).for_each(|input| context.recycle(input));
    Ok(result)
}

/// Removes the series of a node's result that have no point, unless the dialect keeps them.
///
/// MetricsQL tells a series that is all holes from one that is absent. Only its aggregations drop
/// such series, but for those that it folds while it reads raw samples.
pub(super) fn drop_absent_series(plan: &Plan, position: usize, result: &mut Matrix) {
    use Aggregation::*;
    let drops = match (plan.nodes[position].dialect, &plan.nodes[position].op) {
        (Dialect::PromQl, _) => plan.kinds[position] != Kind::Scalar,
        (_, Op::Aggregate(aggregate)) => {
            let is_folded =
                matches!(aggregate.function, Sum | Min | Max | Avg | Count | Sum2 | Geomean | Group | Any);
            !is_folded || plan.scan_of(aggregate.input).is_none()
        }
        _ => false,
    };
    if drops {
        result.remove_empty_rows();
    }
}

/// A scalar's value at each point. A hole is NaN.
pub(super) fn numbers(scalar: &Matrix) -> Vec<f64> {
    scalar.row(0).iter().map(|point| point.unwrap_or(f64::NAN)).collect()
}

pub(super) fn warn_of_bad_quantile(context: &Context<'_>, quantiles: &Matrix) {
    if let Some((_, bad)) = quantiles.row(0).present().find(|(_, quantile)| !(0.0..=1.0).contains(quantile)) {
        context.warn(format!("a quantile should be between 0 and 1, but one is {bad}"));
    }
}
