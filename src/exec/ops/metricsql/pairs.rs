//! Arithmetic and comparisons. Series are paired once, for the whole range.

use super::pair_labels::{Sides, swapped};
use super::pairs_per_point;
use crate::error::Result;
use crate::exec::ops::combiner::Combiner;
use crate::exec::ops::labels::drop_name;
use crate::exec::ops::task::TaskContext;
use crate::labels::LabelTable;
use crate::plan::{Binary, Kind};
use crate::series::{Matrix, Row, RowBuffer, Span};

pub(in crate::exec::ops) fn combine(
    step: TaskContext<'_>,
    binary: &Binary,
    combiner: Combiner,
    operands: [&Matrix; 2],
) -> Result<Matrix> {
    if step.is_per_point() {
        return pairs_per_point::combine(step, binary, combiner, operands);
    }
    // In a shorter query, a series without labels may be the only one.
    let has_unlabelled =
        |side: &Matrix| side.len() > 1 && (0..side.len()).any(|row| side.labels.row(row).is_empty());
    step.context.fall_back_if(|| operands.into_iter().any(has_unlabelled));
    let kinds = [binary.left, binary.right].map(|node| step.context.plan.kinds[node]);
    let taking_part = operands.map(|side| rows_taking_part(binary, side, &side.labels.all_rows()));
    let acts_as_scalar = |side: usize| {
        kinds[side] == Kind::Scalar
            || (!binary.matching.names_labels()
                && matches!(taking_part[side][..], [only] if operands[side].labels.row(only as usize).is_empty()))
    };
    let Some(scalar_side) = (0..2).find(|&side| acts_as_scalar(side)) else {
        return pair_by_keys(step, combiner, &Sides::new(binary, operands));
    };
    let Some(&scalar) = taking_part[scalar_side].first() else { return Ok(Matrix::empty(step.grid)) };
    let vector = operands[1 - scalar_side];
    let rows = &taking_part[1 - scalar_side];
    let result = combiner.map_rows(step, vector.labels.take(rows, |_| true), |nth| {
        [0, 1].map(|side| {
            operands[side].mixed_row(if side == scalar_side { scalar } else { rows[nth] } as usize)
        })
    })?;
    if binary.keeps_name() { Ok(result) } else { drop_name(step, result) }
}

/// The `rows` of a side that take part in the operator. Only comparisons see a series that is all holes.
fn rows_taking_part(binary: &Binary, side: &Matrix, rows: &[u32]) -> Vec<u32> {
    rows.iter()
        .copied()
        .filter(|&row| binary.operator.is_comparison() || side.row(row as usize).any())
        .collect()
}

fn pair_by_keys(step: TaskContext<'_>, combiner: Combiner, sides: &Sides<'_>) -> Result<Matrix> {
    let Sides { binary, matrices, keys } = sides;
    // For each result, the rows that are merged into each operand. An operand that is filled in has none.
    let mut operands = Vec::<[Vec<u32>; 2]>::new();
    let mut labels = LabelTable::default();
    let mut spans = Vec::new();
    let mut bytes = 0;
    for key in 0..keys.labels.len() {
        let [many, one] =
            [0, 1].map(|side| rows_taking_part(binary, matrices[side], keys.members[side].of(key)));
        let [fills_many, fills_one] = sides.have_fills();
        let mut own: Vec<&[u32]> =
            many.chunks(if binary.matching.many.is_some() { 1 } else { many.len().max(1) }).collect();
        if many.is_empty() && fills_many && !one.is_empty() {
            own.push(&[]);
        }
        for rows in own {
            let partners = one.iter().copied().map(Some).chain((one.is_empty() && fills_one).then_some(None));
            let mut partners: Vec<_> = partners
                .map(|partner| (sides.labels(key, [rows.first().copied(), partner]), partner))
                .collect();
            partners.sort();
            for same in partners.chunk_by(|a, b| a.0 == b.0) {
                let pair = [rows.to_vec(), same.iter().filter_map(|&(_, partner)| partner).collect()];
                step.context.fall_back_if(|| pair.iter().any(|rows| rows.len() > 1));
                let [left, right] = swapped(
                    binary,
                    [0, 1].map(|side| Span::around(matrices[side].rows_at(&pair[side]).map(Row::span))),
                );
                let span = combiner.span(left, right);
                bytes += Matrix::bytes_of_span(span);
                step.context.memory.fits(1, bytes).and(step.context.workers.check())?;
                labels.push(same[0].0.iter().map(|(name, value)| (&**name, *value)));
                operands.push(pair);
                spans.push(span);
            }
        }
    }
    step.context.map_mixed_rows(
        labels,
        step.grid,
        |nth| spans[nth],
        |nth, out| {
            let [many_copy, one_copy] = &mut <[RowBuffer; 2]>::default();
            let many = merged(sides, 0, &operands[nth][0], many_copy)?;
            let one = merged(sides, 1, &operands[nth][1], one_copy)?;
            let [left, right] = swapped(binary, [many, one]);
            combiner.apply(left.into(), right.into(), out)
        },
    )
}

/// Several `rows` of a `side` as one series, if they overlap in at most two points of three or more.
fn merged<'a>(sides: &Sides<'a>, side: usize, rows: &[u32], copy: &'a mut RowBuffer) -> Result<Row<'a>> {
    let matrix = sides.matrices[side];
    let first = rows.first().map_or(Row::default(), |&row| matrix.row(row as usize));
    if rows.len() < 2 {
        return Ok(first);
    }
    let mut merged = copy.reset(Span::around(matrix.rows_at(rows).map(Row::span)));
    merged.copy_from(first);
    for other in rows[1..].iter().rev().map(|&row| matrix.row(row as usize)) {
        if matrix.points() < 3
            || other.present().filter(|&(point, _)| merged.row().get(point).is_some()).count() > 2
        {
            return Err(sides.crowded(side, rows[0]));
        }
        for (point, value) in other.present() {
            merged.set(point, Some(value));
        }
    }
    Ok(copy.row())
}
