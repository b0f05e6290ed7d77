//! Arithmetic and comparisons.

use super::combiner::Combiner;
use super::labels::drop_name;
use super::step::StepContext;
use super::{metricsql_pairs, promql_pairs};
use crate::error::Result;
use crate::plan::{Binary, Kind, Matching};
use crate::series::Matrix;

pub(super) fn binary(
    step: StepContext<'_>,
    binary: &Binary,
    left: &Matrix,
    right: &Matrix,
) -> Result<Matrix> {
    let plan = step.context.plan;
    let combiner = Combiner::new(step, binary);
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
    let (scalar, vector) = if left_is_scalar { (left, right) } else { (right, left) };
    let scalar = scalar.mixed_row((0..scalar.len()).find(|&row| scalar.row(row).any()).unwrap_or(0));
    let operands =
        |row| if left_is_scalar { [scalar, vector.mixed_row(row)] } else { [vector.mixed_row(row), scalar] };
    let mut result = combiner.map_rows(step, vector.labels.clone(), operands)?;
    if !step.is_promql()
        && plan.kinds[if left_is_scalar { binary.right } else { binary.left }] == Kind::Vector
    {
        let has_scalar = metricsql_pairs::takes_part(binary, scalar.floats);
        result.retain(|row, _| has_scalar && metricsql_pairs::takes_part(binary, vector.row(row)));
    }
    if binary.keeps_name() { Ok(result) } else { drop_name(step, result) }
}

fn is_unlabelled_single(side: &Matrix, binary: &Binary) -> bool {
    let mut series = (0..side.len()).filter(|&row| metricsql_pairs::takes_part(binary, side.row(row)));
    series.next().is_some_and(|row| side.labels.row(row).iter().next().is_none()) && series.next().is_none()
}
