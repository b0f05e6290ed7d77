//! Arithmetic and comparisons. Series are paired once, for the whole range.

use super::pair_labels::{MANY, MatchedSides, ONE, swap_if_group_right};
use super::pairs_per_point;
use crate::error::Result;
use crate::exec::ops::combiner::Combiner;
use crate::exec::ops::labels::drop_name;
use crate::exec::ops::task::TaskContext;
use crate::labels::LabelTable;
use crate::plan::{Binary, NodeKind};
use crate::series::{Matrix, Row, RowBuffer, Span};

pub(in crate::exec::ops) fn combine(
    task: TaskContext<'_>,
    binary: &Binary,
    combiner: Combiner,
    operands: [&Matrix; 2],
) -> Result<Matrix> {
    if task.is_per_point() {
        return pairs_per_point::combine(task, binary, combiner, operands);
    }
    // In a shorter query, a series without labels may be the only one.
    let has_unlabelled =
        |side: &Matrix| side.len() > 1 && (0..side.len()).any(|row| side.labels.row(row).is_empty());
    task.context.fall_back_if(|| operands.into_iter().any(has_unlabelled));
    let kinds = [binary.left, binary.right].map(|node| task.context.plan.kinds[node]);
    let taking_part = operands.map(|side| rows_taking_part(binary, side, &side.labels.all_rows()));
    let acts_as_scalar = |side: usize| {
        let is_one_unlabelled = match taking_part[side][..] {
            [only] => operands[side].labels.row(only as usize).is_empty(),
            _ => false,
        };
        kinds[side] == NodeKind::Scalar || (is_one_unlabelled && !binary.matching.names_labels())
    };
    let Some(scalar_side) = (0..2).find(|&side| acts_as_scalar(side)) else {
        return pair_by_keys(task, combiner, &MatchedSides::new(binary, operands));
    };
    let Some(&scalar) = taking_part[scalar_side].first() else { return Ok(Matrix::empty(task.grid)) };
    let vector = operands[1 - scalar_side];
    let rows = &taking_part[1 - scalar_side];
    let result = combiner.map_rows(task, vector.labels.take(rows, |_| true), |nth| {
        let scalar = operands[scalar_side].mixed_row(scalar as usize);
        let series = vector.mixed_row(rows[nth] as usize);
        if scalar_side == 0 { [scalar, series] } else { [series, scalar] }
    })?;
    if binary.keeps_name() { Ok(result) } else { drop_name(task, result) }
}

/// The `rows` of a side that take part in the operator. Only comparisons see a series that is all holes.
fn rows_taking_part(binary: &Binary, side: &Matrix, rows: &[u32]) -> Vec<u32> {
    rows.iter()
        .copied()
        .filter(|&row| binary.operator.is_comparison() || side.row(row as usize).any())
        .collect()
}

/// The rows that are merged into each operand of one result. An operand that is filled in has none.
struct MergedRows {
    many: Vec<u32>,
    one: Vec<u32>,
}

fn pair_by_keys(task: TaskContext<'_>, combiner: Combiner, sides: &MatchedSides<'_>) -> Result<Matrix> {
    let MatchedSides { binary, matrices, keys } = sides;
    let span_of = |side: usize, rows: &[u32]| Span::around(matrices[side].rows_at(rows).map(Row::span));
    let [fills_many, fills_one] = sides.have_fills();
    let mut results = Vec::<MergedRows>::new();
    let mut labels = LabelTable::default();
    let mut spans = Vec::new();
    let mut bytes = 0;
    for key in 0..keys.labels.len() {
        let many = rows_taking_part(binary, matrices[MANY], keys.members[MANY].of(key));
        let one = rows_taking_part(binary, matrices[ONE], keys.members[ONE].of(key));
        // Without `group_left` or `group_right`, all rows of a key are merged into one operand.
        let rows_per_operand = if binary.matching.many.is_some() { 1 } else { many.len().max(1) };
        let mut many_operands: Vec<&[u32]> = many.chunks(rows_per_operand).collect();
        if many.is_empty() && fills_many && !one.is_empty() {
            many_operands.push(&[]);
        }
        for many_rows in many_operands {
            let with_labels = |partner| (sides.labels(key, [many_rows.first().copied(), partner]), partner);
            let mut partners: Vec<_> = one.iter().map(|&row| with_labels(Some(row))).collect();
            if one.is_empty() && fills_one {
                partners.push(with_labels(None));
            }
            // Partners that give a result the same labels are merged too.
            partners.sort();
            for same_labels in partners.chunk_by(|(a, _), (b, _)| a == b) {
                let one_rows = same_labels.iter().filter_map(|&(_, partner)| partner).collect();
                let rows = MergedRows { many: many_rows.to_vec(), one: one_rows };
                task.context.fall_back_if(|| rows.many.len() > 1 || rows.one.len() > 1);
                let [left, right] =
                    swap_if_group_right(binary, [span_of(MANY, &rows.many), span_of(ONE, &rows.one)]);
                let span = combiner.span(left, right);
                bytes += Matrix::bytes_of_span(span);
                task.context.memory.fits(1, bytes)?;
                task.context.workers.check()?;
                let (result_labels, _) = &same_labels[0];
                labels.push(result_labels.iter().map(|(name, value)| (&**name, *value)));
                results.push(rows);
                spans.push(span);
            }
        }
    }
    task.context.map_mixed_rows(
        labels,
        task.grid,
        |nth| spans[nth],
        |nth, out| {
            let mut many_copy = RowBuffer::default();
            let mut one_copy = RowBuffer::default();
            let many = merged(sides, MANY, &results[nth].many, &mut many_copy)?;
            let one = merged(sides, ONE, &results[nth].one, &mut one_copy)?;
            let [left, right] = swap_if_group_right(binary, [many, one]);
            combiner.apply(left.into(), right.into(), out)
        },
    )
}

/// VictoriaMetrics merges two series that overlap in at most this many points, if the grid has more.
const MAX_OVERLAP: usize = 2;

/// Several `rows` of a `side` as one series, unless they overlap by more than [`MAX_OVERLAP`].
fn merged<'a>(
    sides: &MatchedSides<'a>,
    side: usize,
    rows: &[u32],
    copy: &'a mut RowBuffer,
) -> Result<Row<'a>> {
    let matrix = sides.matrices[side];
    let first = rows.first().map_or(Row::default(), |&row| matrix.row(row as usize));
    if rows.len() < 2 {
        return Ok(first);
    }
    if matrix.points() <= MAX_OVERLAP {
        return Err(sides.duplicate_match(side, rows[0]));
    }
    let mut merged = copy.reset(Span::around(matrix.rows_at(rows).map(Row::span)));
    merged.copy_from(first);
    for other in rows[1..].iter().rev().map(|&row| matrix.row(row as usize)) {
        let overlap = other.present().filter(|&(point, _)| merged.row().get(point).is_some()).count();
        if overlap > MAX_OVERLAP {
            return Err(sides.duplicate_match(side, rows[0]));
        }
        for (point, value) in other.present() {
            merged.set(point, Some(value));
        }
    }
    Ok(copy.row())
}
