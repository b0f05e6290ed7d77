//! MetricsQL's matching of two vectors. Series are paired once, for the whole range.

use super::combiner::Combiner;
use super::matching::{Keys, ResultLabels, mismatch};
use super::step::StepContext;
use crate::error::Result;
use crate::labels::{Grouping, LabelTable, METRIC_NAME};
use crate::plan::{Binary, Side};
use crate::series::{Matrix, Row, RowBuffer, Span};

/// Only comparisons see a series that is all holes.
pub(super) fn takes_part(binary: &Binary, points: Row<'_>) -> bool {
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
    let mut spans = Vec::new();
    let mut bytes = 0;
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
                ResultLabels { dialect: step.dialect, binary }
                    .of_pair(sides[0].labels.row(rows[0] as usize), sides[1].labels.row(partner as usize))
            };
            let mut partners: Vec<_> = one.iter().map(|&partner| (labels_with(partner), partner)).collect();
            partners.sort();
            for same in partners.chunk_by(|a, b| a.0 == b.0) {
                let pair = [rows.to_vec(), same.iter().map(|&(_, partner)| partner).collect()];
                let [many, one] =
                    [0, 1].map(|side| Span::around(sides[side].rows_at(&pair[side]).map(Row::span)));
                let span = if is_swapped { combiner.span(one, many) } else { combiner.span(many, one) };
                bytes += Matrix::bytes_of_span(span);
                step.context.memory.fits(1, bytes).and(step.context.workers.check())?;
                labels.push(same[0].0.iter().copied());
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
            let many = merged(sides[0], &operands[nth][0], many_copy)?.into();
            let one = merged(sides[1], &operands[nth][1], one_copy)?.into();
            if is_swapped { combiner.apply(one, many, out) } else { combiner.apply(many, one, out) }
        },
    )
}

/// Several `rows` as one series, if they overlap in at most two points of three or more.
fn merged<'a>(side: &'a Matrix, rows: &[u32], copy: &'a mut RowBuffer) -> Result<Row<'a>> {
    let first = side.row(rows[0] as usize);
    if rows.len() < 2 {
        return Ok(first);
    }
    let mut merged = copy.reset(Span::around(side.rows_at(rows).map(Row::span)));
    merged.copy_from(first);
    for other in rows[1..].iter().rev().map(|&row| side.row(row as usize)) {
        if side.points() < 3
            || other.present().filter(|&(point, _)| merged.row().get(point).is_some()).count() > 2
        {
            return Err(mismatch(
                "a side that must have one series per match has several",
                side.labels.row(rows[0] as usize),
            ));
        }
        for (point, value) in other.present() {
            merged.set(point, Some(value));
        }
    }
    Ok(copy.row())
}
