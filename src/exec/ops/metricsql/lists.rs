//! The functions that join or shorten lists of series.

use std::sync::Arc;

use super::groups::ValuesByPoint;
use crate::error::{Error, Result};
use crate::exec::ops::task::TaskContext;
use crate::labels::Groups;
use crate::plan::ListFunction;
use crate::series::{Matrix, Presence};

pub(super) fn apply(
    task: TaskContext<'_>,
    function: ListFunction,
    inputs: Vec<Arc<Matrix>>,
    parameters: &[Vec<f64>],
) -> Result<Matrix> {
    match function {
        ListFunction::Concatenate => concatenate(task, inputs),
        ListFunction::SelectorGroups => concatenate(task, inputs).map(without_repeats),
        ListFunction::Union => union(task, inputs),
        ListFunction::InUnion | ListFunction::NotInUnion => {
            compare_with_union(task, function == ListFunction::InUnion, &inputs[0], &inputs[1])
        }
        ListFunction::DropEmpty => concatenate(task, inputs).map(without_empty_series),
        ListFunction::LimitOffset => {
            let count = parameters[0][0].trunc();
            let skipped = parameters[1][0].trunc();
            if !(count >= 0.0 && skipped >= 0.0) {
                return Err(Error::Value(format!(
                    "limit_offset needs counts of zero or more, not {count} and {skipped}"
                )));
            }
            let mut matrix = without_empty_series(concatenate(task, inputs)?);
            let rows: Vec<u32> =
                (0..matrix.len() as u32).skip(skipped as usize).take(count as usize).collect();
            matrix.select(&rows);
            Ok(matrix)
        }
    }
}

fn concatenate(task: TaskContext<'_>, inputs: Vec<Arc<Matrix>>) -> Result<Matrix> {
    let mut inputs = inputs.into_iter();
    let Some(first) = inputs.next() else { return Ok(Matrix::empty(task.grid)) };
    let mut all = task.context.own(first)?;
    for input in inputs {
        task.context.workers.check()?;
        task.context.memory.reserve(1, input.bytes())?;
        all.append(&input);
        task.context.recycle(input);
    }
    Ok(all)
}

fn without_empty_series(mut matrix: Matrix) -> Matrix {
    matrix.remove_empty_rows();
    matrix.clear_listing();
    matrix
}

/// Of equal labels, only the first series stays.
fn without_repeats(mut matrix: Matrix) -> Matrix {
    matrix.select(&Groups::of(&matrix.labels, &matrix.labels.all_rows(), |_| true).first_rows);
    matrix
}

/// The points at which the list of `matrix` is one series without labels, given where each row is `listed`.
pub(super) fn acts_as_scalar(matrix: &Matrix, listed: &[Presence]) -> Presence {
    let unlabelled_rows: Vec<usize> =
        (0..listed.len()).filter(|&row| matrix.labels.row(row).is_empty()).collect();
    let unlabelled = Presence::union(unlabelled_rows.iter().map(|&row| &listed[row]));
    if unlabelled.any() { unlabelled.without(&Presence::shared_by(listed.iter())) } else { unlabelled }
}

/// Of series with equal labels, only the first stays. But a union of nothing but numbers keeps them all.
fn union(task: TaskContext<'_>, inputs: Vec<Arc<Matrix>>) -> Result<Matrix> {
    let everywhere = Presence::of_range(0..task.grid.points());
    if inputs.is_empty() {
        let empty = task.single(crate::labels::LabelTable::blank(1), |_| None)?;
        return Ok(task.list(empty, || [everywhere]));
    }
    if !task.is_per_point() {
        let are_scalars = inputs.iter().all(|input| input.len() == 1 && input.labels.row(0).is_empty());
        let all = concatenate(task, inputs)?;
        return Ok(if are_scalars { all } else { without_repeats(all) });
    }
    let are_scalars =
        inputs.iter().fold(everywhere, |all, input| all.and(&acts_as_scalar(input, &input.all_listed())));
    let all = concatenate(task, inputs)?;
    let rows = all.labels.all_rows();
    let mut listed = all.all_listed();
    let by_labels = Groups::of(&all.labels, &rows, |_| true).members();
    for members in by_labels.iter().filter(|members| members.len() > 1) {
        // The points at which an earlier series with these labels hides the later ones.
        let mut taken = Presence::default();
        for &row in members {
            let own = &mut listed[row as usize];
            *own = own.without(&taken);
            taken = Presence::union([&taken, own].into_iter()).without(&are_scalars);
        }
    }
    let result = task.take_rows(&all, &rows, |row, word| listed[row].word(word))?;
    Ok(task.list(result, || listed))
}

/// Keeps the points of `input` whose value some series of `union` has there, or with `!is_equal` none has.
fn compare_with_union(
    task: TaskContext<'_>,
    is_equal: bool,
    input: &Matrix,
    union: &Matrix,
) -> Result<Matrix> {
    let by_point = ValuesByPoint::new(task, union, &union.labels.all_rows())?;
    let result = task.context.map_rows(
        input.labels.clone(),
        task.grid,
        |row| input.row(row).span(),
        |row, mut out| {
            out.fill_with(|point| {
                input.row(row).get(point).filter(|value| by_point.values(point).contains(value) == is_equal)
            });
            task.context.workers.check()
        },
    )?;
    Ok(task.list(result, || input.all_listed()))
}
