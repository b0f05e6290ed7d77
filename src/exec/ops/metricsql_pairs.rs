//! MetricsQL's matching of two vectors. Series are paired once, for the whole range.

use windrow_kernels::{Points, PointsBuffer};

use super::combiner::Combiner;
use super::matching::{Keys, result_labels};
use super::promql_pairs::mismatch;
use super::step::StepContext;
use crate::error::Result;
use crate::labels::{Grouping, LabelTable, METRIC_NAME};
use crate::plan::{Binary, Side};
use crate::series::Matrix;

/// Only comparisons see a series that is all holes.
pub(super) fn takes_part(binary: &Binary, points: Points<'_>) -> bool {
    binary.operator.is_comparison() || points.any()
}

pub(super) fn combine(
    step: StepContext<'_>,
    binary: &Binary,
    combiner: Combiner,
    [left, right]: [&Matrix; 2],
) -> Result<Matrix> {
    let matching = &binary.matching;
    let is_swapped = matching.many == Some(Side::Right);
    let sides = if is_swapped { [right, left] } else { [left, right] };
    let name_is_key = binary.keep_name && !matches!(matching.key, Some(Grouping::By(_)));
    let keys = Keys::new(sides, |name| matching.is_key(name) || (name == METRIC_NAME && name_is_key));

    // The rows that are merged into each operand of each result.
    let (mut operands, mut labels) = (Vec::<[Vec<u32>; 2]>::new(), LabelTable::default());
    for key in 0..keys.labels.len() {
        let [many, one] = [0, 1].map(|side| {
            keys.members[side]
                .of(key)
                .iter()
                .copied()
                .filter(|&row| takes_part(binary, sides[side].row(row as usize)))
                .collect::<Vec<_>>()
        });
        for rows in many.chunks(if matching.many.is_some() { 1 } else { many.len().max(1) }) {
            let labels_with = |partner: u32| {
                result_labels(
                    step.dialect,
                    binary,
                    sides[0].labels.row(rows[0] as usize),
                    sides[1].labels.row(partner as usize),
                )
            };
            let mut partners: Vec<_> = one.iter().map(|&partner| (labels_with(partner), partner)).collect();
            partners.sort();
            for same in partners.chunk_by(|a, b| a.0 == b.0) {
                step.context
                    .memory
                    .fits(operands.len() + 1, Matrix::bytes_per_row(step.grid))
                    .and(step.context.workers.check())?;
                labels.push(same[0].0.iter().copied());
                operands.push([rows.to_vec(), same.iter().map(|&(_, partner)| partner).collect()]);
            }
        }
    }
    step.context.map_rows(labels, step.grid, |nth, out| {
        let (many, one) = (merged(sides[0], &operands[nth][0])?, merged(sides[1], &operands[nth][1])?);
        let operand = |side: usize, merged| {
            Option::map_or(merged, sides[side].row(operands[nth][side][0] as usize), PointsBuffer::as_points)
        };
        let (many, one) = (operand(0, many.as_ref()), operand(1, one.as_ref()));
        if is_swapped { combiner.apply(one, many, out) } else { combiner.apply(many, one, out) }
    })
}

/// Several `rows` as one series, if they overlap in at most two points of three or more.
fn merged(side: &Matrix, rows: &[u32]) -> Result<Option<PointsBuffer>> {
    if rows.len() < 2 {
        return Ok(None);
    }
    let mut merged: PointsBuffer = side.row(rows[0] as usize).iter().collect();
    for other in rows[1..].iter().rev().map(|&row| side.row(row as usize)) {
        if other.len() < 3
            || other.present().filter(|&(point, _)| merged.as_points().get(point).is_some()).count() > 2
        {
            return Err(mismatch(
                "a side that must have one series per match has several",
                side.labels.row(rows[0] as usize),
            ));
        }
        other.present().for_each(|(point, value)| merged.as_points_mut().set(point, Some(value)));
    }
    Ok(Some(merged))
}
