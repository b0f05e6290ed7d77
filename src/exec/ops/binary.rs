//! Arithmetic and comparisons.

use windrow_kernels::pointwise;

use super::combiner::Combiner;
use super::labels::drop_name;
use super::step::StepContext;
use super::{metricsql_pairs, promql_pairs};
use crate::error::Result;
use crate::plan::{Binary, Kind, Matching, Op, Operator};
use crate::series::Matrix;

pub(super) fn binary(
    step: StepContext<'_>,
    binary: &Binary,
    left: &Matrix,
    right: &Matrix,
) -> Result<Matrix> {
    let plan = step.context.plan;
    let is_vector_comparison = |node: usize| matches!(&plan.nodes[node].op, Op::Binary(inner) if inner.operator.is_comparison() && plan.kinds[node] == Kind::Vector);
    // In MetricsQL a hole on the right is a NaN, which these operators do not just pass on.
    let reads_holes = binary.operator == Operator::Power
        || (binary.operator.is_comparison() && !is_vector_comparison(binary.right));
    let fill = [None, (!step.is_promql() && reads_holes).then_some(f64::NAN)];
    let (operator, dialect, backend) = (binary.operator, step.dialect, step.context.backend);
    let kernel =
        pointwise::Binary { operator, dialect, filters: binary.filters(), keeps_right: false, fill, backend };
    let mut combiner = Combiner { kernel, check: binary.check };

    let acts_as_scalar = |node: usize, side: &Matrix| {
        plan.kinds[node] == Kind::Scalar
            || (!step.is_promql()
                && binary.matching == Matching::default()
                && is_unlabelled_single(side, binary))
    };
    let left_is_scalar = acts_as_scalar(binary.left, left);
    if !left_is_scalar && !acts_as_scalar(binary.right, right) {
        let combine = if step.is_promql() { promql_pairs::combine } else { metricsql_pairs::combine };
        return combine(step, binary, combiner, [left, right]);
    }
    combiner.kernel.keeps_right = left_is_scalar && step.is_promql();
    let (scalar, vector) = if left_is_scalar { (left, right) } else { (right, left) };
    let scalar = scalar.row((0..scalar.len()).find(|&row| scalar.row(row).any()).unwrap_or(0));
    let mut result =
        step.context.map_rows(vector.labels.clone(), step.grid, |row, out| match left_is_scalar {
            true => combiner.apply(scalar, vector.row(row), out),
            false => combiner.apply(vector.row(row), scalar, out),
        })?;
    if !step.is_promql()
        && plan.kinds[if left_is_scalar { binary.right } else { binary.left }] == Kind::Vector
    {
        let has_scalar = metricsql_pairs::takes_part(binary, scalar);
        result.retain(|row, _| has_scalar && metricsql_pairs::takes_part(binary, vector.row(row)));
    }
    if binary.filters() || binary.keep_name { Ok(result) } else { drop_name(step, result) }
}

fn is_unlabelled_single(side: &Matrix, binary: &Binary) -> bool {
    let mut series = side.iter().filter(|&(_, points)| metricsql_pairs::takes_part(binary, points));
    series.next().is_some_and(|(labels, _)| labels.iter().next().is_none()) && series.next().is_none()
}
