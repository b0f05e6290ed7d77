//! The operators that choose points by their labels.

use super::matching::Keys;
use super::metricsql;
use super::task::TaskContext;
use crate::error::Result;
use crate::labels::{Groups, LabelIndex, LabelTable, Members};
use crate::plan::{Matching, SetOperator};
use crate::series::{Matrix, MixedRow, Presence, Row, Span};

/// The series of a right side by their keys.
struct Partners {
    keys: LabelIndex,
    rows: Members,
    /// Whether the side is a single series without labels, which some operators match with every series.
    matches_all: bool,
}

impl Partners {
    fn new(operator: SetOperator, matching: &Matching, right: &Matrix) -> Self {
        let mut keys = LabelIndex::default();
        let key_of = keys.intern_rows(&right.labels, |name| matching.is_key(name));
        let takes_scalar = !matches!(operator, SetOperator::And | SetOperator::Unless);
        let matches_all = takes_scalar && right.len() == 1 && right.labels.row(0).is_empty();
        Self { rows: Members::new(&key_of, keys.len()), keys, matches_all }
    }

    /// The key of each row of the left side, if it has a partner.
    fn keys_of(&self, matching: &Matching, left: &LabelTable) -> Vec<Option<u32>> {
        if self.matches_all {
            return vec![Some(0); left.len()];
        }
        self.keys.find_rows(left, |name| matching.is_key(name))
    }
}

/// `and`, `unless`, `if` or `ifnot`, with its right side.
pub(in crate::exec) struct SetFilter {
    partners: Partners,
    /// For each key, where it has a point.
    present: Vec<Presence>,
    /// Whether points are kept where the right side has none.
    is_negated: bool,
}

impl SetFilter {
    pub(in crate::exec) fn new(operator: SetOperator, matching: &Matching, right: &Matrix) -> Self {
        let partners = Partners::new(operator, matching, right);
        let present = partners.rows.iter().map(|rows| Presence::of(right.mixed_rows_at(rows))).collect();
        Self { partners, present, is_negated: !matches!(operator, SetOperator::And | SetOperator::If) }
    }

    /// The key of each row of the left side, if it has a partner.
    pub(in crate::exec) fn keys_of(&self, matching: &Matching, left: &LabelTable) -> Vec<Option<u32>> {
        self.partners.keys_of(matching, left)
    }

    /// The points of a row with this `key` that pass, by the number of their word.
    #[inline]
    pub(in crate::exec) fn mask(&self, key: Option<u32>) -> impl Fn(usize) -> u64 {
        let flip = if self.is_negated { u64::MAX } else { 0 };
        let present = key.map(|key| &self.present[key as usize]);
        move |word| present.map_or(0, |present| present.word(word)) ^ flip
    }
}

pub(super) fn set(
    task: TaskContext<'_>,
    operator: SetOperator,
    matching: &Matching,
    left: &Matrix,
    right: &Matrix,
) -> Result<Matrix> {
    match operator {
        SetOperator::Or => or(task, &Keys::new([left, right], |name| matching.is_key(name)), left, right),
        SetOperator::Default => default(task, matching, left, right),
        SetOperator::And | SetOperator::Unless | SetOperator::If | SetOperator::IfNot => {
            let filter = SetFilter::new(operator, matching, right);
            let keys = filter.keys_of(matching, &left.labels);
            let mut result =
                task.take_rows(left, &left.labels.all_rows(), |row, word| filter.mask(keys[row])(word))?;
            result.retain(|row, points| points.any() || (filter.is_negated && keys[row].is_none()));
            Ok(result)
        }
    }
}

fn default(task: TaskContext<'_>, matching: &Matching, left: &Matrix, right: &Matrix) -> Result<Matrix> {
    if left.is_empty() {
        return task.take_rows(right, &right.labels.all_rows(), |_, _| u64::MAX);
    }
    let partners = Partners::new(SetOperator::Default, matching, right);
    let keys = partners.keys_of(matching, &left.labels);
    let defaults = |row: usize| right.rows_at(keys[row].map_or(&[], |key| partners.rows.of(key as usize)));
    let span = |row| Span::around(defaults(row).map(Row::span)).hull(left.row(row).span());
    task.context.map_rows(left.labels.clone(), task.grid, span, |row, mut out| {
        out.copy_from(left.row(row));
        for (point, value) in defaults(row).flat_map(Row::present) {
            out.set(point, out.row().get(point).or(Some(value)));
        }
        Ok(())
    })
}

fn or(task: TaskContext<'_>, keys: &Keys, left: &Matrix, right: &Matrix) -> Result<Matrix> {
    let present: Vec<Presence> =
        keys.members[0].iter().map(|rows| Presence::of(left.mixed_rows_at(rows))).collect();
    let mut labels = left.labels.clone();
    labels.append(right.labels.clone());
    // The result starts with the rows of the left side, followed by those of the right.
    let source = |row: usize| -> MixedRow<'_> {
        match row.checked_sub(left.len()) {
            Some(of_right) => right.mixed_row(of_right),
            None => left.mixed_row(row),
        }
    };
    let mut result = task.context.map_mixed_rows(
        labels,
        task.grid,
        |row| source(row).span(),
        |row, mut out| match row.checked_sub(left.len()) {
            Some(of_right) => {
                out.copy_where(source(row), |word| !present[keys.of[1][of_right] as usize].word(word))
            }
            None => out.copy_from(source(row)),
        },
    )?;
    // MetricsQL keeps an empty series of the right side, unless the left side has its key.
    let has_no_partner = |right_row: usize| keys.members[0].of(keys.of[1][right_row] as usize).is_empty();
    let mut rows = result.labels.all_rows();
    if !task.is_promql() {
        let (of_left, of_right) = rows.split_at_mut(left.len());
        metricsql::sort_by_name(&result.labels, of_left);
        metricsql::sort_by_name(&result.labels, of_right);
    }
    rows.retain(|&row| {
        let row = row as usize;
        result.mixed_row(row).any()
            || (!task.is_promql() && row.checked_sub(left.len()).is_some_and(has_no_partner))
    });
    result.select(&rows);
    // MetricsQL lets a side hold equal labels already. Only the two sides' series are merged then.
    let is_distinct = |side: &Matrix| Groups::first_repeat(&side.labels).is_none();
    if task.is_promql() || (is_distinct(left) && is_distinct(right)) {
        result.merge_equal_labels()?;
    } else {
        task.context.fall_back_if(|| true);
    }
    Ok(result)
}
