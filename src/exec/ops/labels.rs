//! Changing labels, and what happens when two series end up with the same ones.

use std::borrow::Cow;

use windrow_kernels::Mode;

use super::Step;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::labels::{Groups, LabelTable, goes_with_name};
use crate::plan::Relabel;
use crate::series::Matrix;

fn refuse_equal_labels(labels: &LabelTable) -> Result<()> {
    let groups = Groups::of(labels, &labels.all_rows(), |_| true);
    match (0..).zip(&groups.group_of).find(|&(row, &group)| groups.first_rows[group as usize] != row) {
        Some((row, _)) => Err(Error::DuplicateSeries { labels: labels.row(row as usize).to_string() }),
        None => Ok(()),
    }
}

/// Refuses equal labels anywhere in one query, which in the per-point mode is one point.
pub(in crate::exec) fn expect_distinct_labels(context: &Context<'_>, matrix: &mut Matrix) -> Result<()> {
    if context.mode == Mode::PerPoint {
        merge_equal_labels(matrix)
    } else {
        refuse_equal_labels(&matrix.labels)
    }
}

/// Makes one series of those with equal labels, and fails if two have a value at the same point.
pub(crate) fn merge_equal_labels(matrix: &mut Matrix) -> Result<()> {
    let groups = Groups::of(&matrix.labels, &matrix.labels.all_rows(), |_| true);
    let first_of = |row: usize| groups.first_rows[groups.group_of[row] as usize] as usize;
    for row in (0..matrix.len()).filter(|&row| first_of(row) != row) {
        for (point, value) in matrix.row(row).present().collect::<Vec<_>>() {
            if matrix.row(first_of(row)).get(point).is_some() {
                return Err(Error::DuplicateSeries { labels: matrix.labels.row(row).to_string() });
            }
            matrix.row_mut(first_of(row)).set(point, Some(value));
        }
    }
    matrix.retain(|row, _| first_of(row) == row);
    Ok(())
}

impl Step<'_> {
    /// PromQL settles equal labels at every node. MetricsQL looks only at the end.
    pub(super) fn settle_labels(self, mut matrix: Matrix) -> Result<Matrix> {
        if self.is_promql() {
            merge_equal_labels(&mut matrix)?;
        }
        Ok(matrix)
    }
}

pub(super) fn drop_name(step: Step<'_>, mut matrix: Matrix) -> Result<Matrix> {
    let dropped = matrix.labels.remove(|label| goes_with_name(step.dialect, label));
    let told_series_apart = dropped.iter().any(|column| !column.is_constant());
    if told_series_apart { step.settle_labels(matrix) } else { Ok(matrix) }
}

pub(super) fn relabel(step: Step<'_>, mut matrix: Matrix, label: &str, with: &Relabel) -> Result<Matrix> {
    let old = matrix.labels.clone();
    let mut values = Vec::with_capacity(old.len());
    for labels in (0..old.len()).map(|row| old.row(row)) {
        // Nested calls can double a value at each level, so its most is counted before it is built.
        values.push(match with {
            Relabel::Replace { source, pattern, replacement } => {
                step.context.reserve(
                    1,
                    replacement.len().saturating_add(
                        replacement.matches('$').count().saturating_mul(labels.get(source).len()),
                    ),
                )?;
                pattern
                    .expand(labels.get(source), replacement)
                    .map_or(Cow::Borrowed(labels.get(label)), Cow::Owned)
            }
            Relabel::Join { sources, separator } => {
                let parts: Vec<&str> = sources.iter().map(|source| labels.get(source)).collect();
                parts.iter().try_for_each(|part| step.context.reserve(1, part.len() + separator.len()))?;
                Cow::Owned(parts.join(separator))
            }
        });
        let len = values.last().map_or(0, |value| value.len());
        crate::limits::check("bytes in a label's value", len, crate::limits::MAX_LABEL_BYTES)?;
    }
    matrix.labels.set(label, values.into_iter());
    step.settle_labels(matrix)
}
