//! Which family computes each call.

use std::sync::Arc;

use super::{along_grid, buckets, generators, labels, lists};
use crate::error::{Error, Result};
use crate::exec::ops::labels::drop_name;
use crate::exec::ops::parameters::numbers;
use crate::exec::ops::task::TaskContext;
use crate::plan::{Call, Transform};
use crate::series::Matrix;

/// `inputs` are the results of the call's series, and then of its numbers.
pub(in crate::exec::ops) fn call(
    task: TaskContext<'_>,
    call: &Call,
    mut inputs: Vec<Arc<Matrix>>,
) -> Result<Matrix> {
    task.context
        .memory
        .reserve(call.parameters.len().saturating_mul(task.grid.points()), size_of::<f64>())?;
    let parameters: Vec<Vec<f64>> =
        inputs.drain(call.inputs.len()..).map(|scalar| numbers(&scalar)).collect();
    let result = match call.function {
        Transform::AlongGrid(function) => along_grid::apply(task, function, &inputs[0], parameters.first()),
        Transform::Buckets(function) => {
            buckets::apply(task, function, &inputs[0], &parameters, call.texts.first())
        }
        Transform::Generator(function) => generators::generate(task, function, &parameters, &call.texts),
        Transform::Labels(function) => {
            labels::apply(task, function, call, task.context.own(inputs.remove(0))?, &parameters)
        }
        Transform::List(function) => lists::apply(task, function, std::mem::take(&mut inputs), &parameters),
        other => Err(Error::plan(None, format!("{} is no call", other.row().name))),
    }?;
    for input in inputs {
        task.context.recycle(input);
    }
    // A function of buckets may give `__name__` as the label for its bounds.
    let has_dropped_name = matches!(call.function, Transform::Buckets(_));
    if call.keeps_name() || has_dropped_name { Ok(result) } else { drop_name(task, result) }
}
