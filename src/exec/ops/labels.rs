//! Changing labels, and what happens when two series end up with the same ones.

use std::borrow::Cow;

use windrow_kernels::Mode;

use super::task::TaskContext;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::labels::{Groups, LabelTable, Labels, goes_with_name};
use crate::plan::Relabel;
use crate::series::Matrix;

/// Refuses equal labels anywhere in one query, which in the per-point mode is one point.
pub(crate) fn expect_distinct_labels(context: Context<'_>, matrix: &mut Matrix) -> Result<()> {
    if context.query.mode == Mode::PerPoint {
        return matrix.merge_equal_labels();
    }
    match Groups::first_repeat(&matrix.labels) {
        Some(row) => Err(Error::DuplicateSeries { labels: matrix.labels.row(row).to_string() }),
        None => Ok(()),
    }
}

impl TaskContext<'_> {
    /// PromQL merges or refuses series with equal labels at every node. MetricsQL looks only at the end.
    pub(super) fn resolve_equal_labels(self, mut matrix: Matrix) -> Result<Matrix> {
        if self.is_promql() {
            matrix.merge_equal_labels()?;
        }
        Ok(matrix)
    }
}

pub(super) fn drop_name(task: TaskContext<'_>, mut matrix: Matrix) -> Result<Matrix> {
    let may_collide = matrix.labels.remove(|label| goes_with_name(task.dialect, label));
    if may_collide { task.resolve_equal_labels(matrix) } else { Ok(matrix) }
}

pub(super) fn relabel(
    task: TaskContext<'_>,
    mut matrix: Matrix,
    label: &str,
    with: &Relabel,
) -> Result<Matrix> {
    let may_collide = set_label(task.context, &mut matrix.labels, label, with)?;
    if may_collide { task.resolve_equal_labels(matrix) } else { Ok(matrix) }
}

/// Gives each row of `table` its new `label`. Returns whether two rows may have become equal.
pub(in crate::exec) fn set_label(
    context: Context<'_>,
    table: &mut LabelTable,
    label: &str,
    with: &Relabel,
) -> Result<bool> {
    let read = match with {
        Relabel::Replace { source, .. } => vec![source.as_str(), label],
        Relabel::Join { sources, .. } => sources.iter().map(String::as_str).collect(),
    };
    // Nested calls can double a value at each level, so its largest size is counted before it is built.
    write_label(table, label, &read, |labels| match with {
        Relabel::Replace { source, pattern, replacement } => {
            let expansions = replacement.matches('$').count().saturating_mul(labels.get(source).len());
            context.memory.reserve(1, replacement.len().saturating_add(expansions))?;
            Ok(match pattern.expand(labels.get(source), replacement) {
                Some(value) => Cow::Owned(value),
                None => Cow::Borrowed(labels.get(label)),
            })
        }
        Relabel::Join { sources, separator } => {
            let parts: Vec<&str> = sources.iter().map(|source| labels.get(source)).collect();
            for part in &parts {
                context.memory.reserve(1, part.len() + separator.len())?;
            }
            Ok(Cow::Owned(parts.join(separator)))
        }
    })
}

/// Sets `label` in each row to a `value` that is made of the labels that are `read`. Returns whether two rows
/// may have become equal.
pub(super) fn write_label(
    table: &mut LabelTable,
    label: &str,
    read: &[&str],
    value: impl Fn(Labels<'_>) -> Result<Cow<'_, str>>,
) -> Result<bool> {
    // The new value is made once for all rows that agree in what it is made of.
    let groups = Groups::of(table, &table.all_rows(), |name| read.contains(&name));
    let mut values = Vec::with_capacity(groups.len());
    for &row in &groups.first_rows {
        let value = value(table.row(row as usize))?;
        crate::limits::check("bytes in a label's value", value.len(), crate::limits::MAX_LABEL_BYTES)?;
        values.push(value);
    }
    let mut by_group = LabelTable::blank(groups.len());
    by_group.set(label, values.into_iter());
    let may_collide = table.varies_in(|name| name == label);
    table.copy_label(label, &by_group, &groups.group_of);
    Ok(may_collide)
}
