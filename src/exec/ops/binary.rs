//! Arithmetic and comparisons.

use super::combiner::Combiner;
use super::labels::drop_name;
use super::task::TaskContext;
use super::{metricsql, promql_pairs};
use crate::error::Result;
use crate::plan::{Binary, NodeKind};
use crate::series::Matrix;

pub(super) fn binary(
    task: TaskContext<'_>,
    binary: &Binary,
    left: &Matrix,
    right: &Matrix,
) -> Result<Matrix> {
    let kinds = [binary.left, binary.right].map(|node| task.context.plan.kinds[node]);
    let combiner = Combiner::new(task, binary);
    if !task.is_promql() && kinds != [NodeKind::Scalar; 2] {
        return metricsql::combine(task, binary, combiner, [left, right]);
    }
    let Some(scalar_side) = kinds.iter().position(|&kind| kind == NodeKind::Scalar) else {
        return promql_pairs::combine(task, binary, combiner, [left, right]);
    };
    let (scalar, vector) = if scalar_side == 0 { (left, right) } else { (right, left) };
    let scalar = scalar.mixed_row(0);
    let operands = |row| {
        if scalar_side == 0 { [scalar, vector.mixed_row(row)] } else { [vector.mixed_row(row), scalar] }
    };
    let result = combiner.map_rows(task, vector.labels.clone(), operands)?;
    if binary.keeps_name() { Ok(result) } else { drop_name(task, result) }
}
