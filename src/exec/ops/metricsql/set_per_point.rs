//! The operators that choose points by their labels, in the per-point mode.

use super::lists::acts_as_scalar;
use crate::error::Result;
use crate::exec::ops::matching::Keys;
use crate::exec::ops::task::TaskContext;
use crate::plan::{Matching, SetOperator};
use crate::series::{Matrix, Presence, Row, Span};

/// The rows of one side, by key.
struct KeyedSide<'a> {
    matrix: &'a Matrix,
    listed: Vec<Presence>,
    /// The key of each row.
    key_of: &'a [u32],
    /// For each key, the points at which one of its rows has a value.
    key_values: Vec<Presence>,
    /// For each key, the points at which one of its rows is listed.
    key_listed: Vec<Presence>,
}

impl<'a> KeyedSide<'a> {
    fn new(matrix: &'a Matrix, keys: &'a Keys, side: usize) -> Self {
        let listed = matrix.all_listed();
        let members = || keys.members[side].iter();
        Self {
            key_values: members().map(|rows| Presence::of(matrix.mixed_rows_at(rows))).collect(),
            key_listed: members()
                .map(|rows| Presence::union(rows.iter().map(|&row| &listed[row as usize])))
                .collect(),
            key_of: &keys.of[side],
            matrix,
            listed,
        }
    }
}

pub(in crate::exec::ops) fn set_per_point(
    task: TaskContext<'_>,
    operator: SetOperator,
    matching: &Matching,
    left: &Matrix,
    right: &Matrix,
) -> Result<Matrix> {
    let keys = Keys::new([left, right], |name| matching.is_key(name));
    let left = KeyedSide::new(left, &keys, 0);
    let right = KeyedSide::new(right, &keys, 1);
    let takes_scalar = matches!(operator, SetOperator::If | SetOperator::IfNot | SetOperator::Default);
    // The points at which the right side is one series without labels, which matches every key.
    let scalar = if takes_scalar { acts_as_scalar(right.matrix, &right.listed) } else { Presence::default() };
    match operator {
        SetOperator::Or => {
            let mut result = task.take_rows(left.matrix, &left.matrix.labels.all_rows(), |_, _| u64::MAX)?;
            result.append(&filter(task, &right, &left, &scalar, PartnerMust::LackValue)?);
            Ok(result)
        }
        SetOperator::Default => default(task, &keys, &left, &right, &scalar),
        SetOperator::And | SetOperator::If => filter(task, &left, &right, &scalar, PartnerMust::HaveValue),
        SetOperator::Unless | SetOperator::IfNot => {
            filter(task, &left, &right, &scalar, PartnerMust::LackValue)
        }
    }
}

/// What keeps a point.
#[derive(Clone, Copy, PartialEq)]
enum PartnerMust {
    HaveValue,
    LackValue,
}

/// The points of `side` whose partner in `other` meets the `condition`. If the partner must lack a value, a
/// series without a partner stays even if it is empty.
fn filter(
    task: TaskContext<'_>,
    side: &KeyedSide<'_>,
    other: &KeyedSide<'_>,
    scalar: &Presence,
    condition: PartnerMust,
) -> Result<Matrix> {
    let scalar_values = Presence::union(other.key_values.iter()).and(scalar);
    let flip = if condition == PartnerMust::HaveValue { 0 } else { u64::MAX };
    let mut result = task.take_rows(side.matrix, &side.matrix.labels.all_rows(), |row, word| {
        (other.key_values[side.key_of[row] as usize].word(word) | scalar_values.word(word)) ^ flip
    })?;
    if task.needs_listing && condition == PartnerMust::LackValue {
        let listed_of = |(row, points): (usize, Row<'_>)| {
            let alone =
                side.listed[row].without(&other.key_listed[side.key_of[row] as usize]).without(scalar);
            Presence::union([&alone, &Presence::of_row(points)].into_iter())
        };
        let listing: Vec<Presence> = result.rows().enumerate().map(listed_of).collect();
        result.set_listing(listing);
    }
    Ok(result)
}

/// Fills the holes of the series that the left side lists. Where it lists none, the result is the right side.
fn default(
    task: TaskContext<'_>,
    keys: &Keys,
    left: &KeyedSide<'_>,
    right: &KeyedSide<'_>,
    scalar: &Presence,
) -> Result<Matrix> {
    let mut unlabelled = right.matrix.labels.all_rows();
    unlabelled.retain(|&row| scalar.any() && right.matrix.labels.row(row as usize).is_empty());
    let span = |row: usize| -> Span { left.listed[row].span() };
    let filled = task.context.map_rows(left.matrix.labels.clone(), task.grid, span, |row, mut out| {
        out.copy_from(left.matrix.row(row));
        for point in left.listed[row].without(&Presence::of_row(out.row())).points() {
            let partners = if scalar.has(point) { &unlabelled } else { keys.partners(row) };
            out.set(point, right.matrix.rows_at(partners).find_map(|partner| partner.get(point)));
        }
        Ok(())
    })?;
    let mut result = task.list(filled, || left.listed.clone());

    let has_left = Presence::union(left.listed.iter());
    let alone = (0..).zip(&right.listed).map(|(row, listed)| (row, listed.without(&has_left)));
    let (rows, alone): (Vec<u32>, Vec<Presence>) = alone.filter(|(_, alone)| alone.any()).unzip();
    let others = task.take_rows(right.matrix, &rows, |nth, word| alone[nth].word(word))?;
    result.append(&task.list(others, || alone));
    Ok(result)
}
