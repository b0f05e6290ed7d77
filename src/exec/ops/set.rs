//! The operators that choose points by their labels.

use super::matching::Keys;
use super::step::StepContext;
use crate::error::Result;
use crate::labels::LabelIndex;
use crate::plan::{Matching, SetOperator};
use crate::series::Matrix;

pub(super) fn set(
    step: StepContext<'_>,
    operator: SetOperator,
    matching: &Matching,
    left: &Matrix,
    right: &Matrix,
) -> Result<Matrix> {
    let keys = Keys::new([left, right], |name| matching.is_key(name));
    if operator == SetOperator::Or {
        return or(step, &keys, left, right);
    }
    if operator == SetOperator::Default && left.is_empty() {
        return step.take_rows(right, &right.labels.all_rows(), |_, _| {});
    }
    let takes_scalar = !matches!(operator, SetOperator::And | SetOperator::Unless);
    let scalar =
        (takes_scalar && right.len() == 1 && right.labels.row(0).iter().next().is_none()).then_some(&[0][..]);
    let partners = |key: usize| scalar.unwrap_or(keys.members[1].of(key));
    if operator == SetOperator::Default {
        return step.take_rows(left, &left.labels.all_rows(), |row, out| {
            for (point, value) in partners(keys.of[0][row] as usize)
                .iter()
                .flat_map(|&partner| right.row(partner as usize).present())
            {
                out.set(point, out.as_points().get(point).or(Some(value)));
            }
        });
    }
    let present: Vec<Vec<u64>> =
        (0..keys.labels.len()).map(|key| right.presence(partners(key).iter().copied())).collect();
    let flip = if matches!(operator, SetOperator::And | SetOperator::If) { 0 } else { u64::MAX };
    let mut result = step.take_rows(left, &left.labels.all_rows(), |row, out| {
        out.retain(present[keys.of[0][row] as usize].iter().map(|word| word ^ flip));
    })?;
    result.retain(|row, points| points.any() || (flip != 0 && partners(keys.of[0][row] as usize).is_empty()));
    Ok(result)
}

fn or(step: StepContext<'_>, keys: &Keys, left: &Matrix, right: &Matrix) -> Result<Matrix> {
    let present: Vec<Vec<u64>> =
        keys.members[0].iter().map(|rows| left.presence(rows.iter().copied())).collect();
    let mut labels = left.labels.clone();
    labels.append(right.labels.clone());
    let mut result = step.context.map_rows(labels, step.grid, |row, mut out| {
        let Some(row) = row.checked_sub(left.len()) else {
            return Ok(out.copy_from(left.row(row))?);
        };
        out.copy_from(right.row(row))?;
        out.retain(present[keys.of[1][row] as usize].iter().map(|word| !word));
        Ok(())
    })?;
    // MetricsQL keeps an empty series of the right side, unless the left side has its key.
    let has_no_partner = |right_row: usize| keys.members[0].of(keys.of[1][right_row] as usize).is_empty();
    result.retain(|row, points| {
        points.any() || !step.is_promql() && row.checked_sub(left.len()).is_some_and(has_no_partner)
    });
    // MetricsQL lets a side hold equal labels already. Only the two sides' series are merged then.
    let is_distinct = |side: &Matrix| {
        let mut index = LabelIndex::default();
        side.iter().enumerate().all(|(row, (labels, _))| index.intern(labels.iter()) as usize == row)
    };
    if step.is_promql() || (is_distinct(left) && is_distinct(right)) {
        result.merge_equal_labels()?;
    }
    Ok(result)
}
