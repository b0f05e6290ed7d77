//! The functions that read or write labels.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::ops::labels::write_label;
use crate::exec::ops::task::TaskContext;
use crate::labels::{LabelTable, Labels, METRIC_NAME, Pattern, parse_number};
use crate::plan::{Call, LabelFunction, Transform};
use crate::series::Matrix;

pub(super) fn apply(
    task: TaskContext<'_>,
    function: LabelFunction,
    call: &Call,
    mut matrix: Matrix,
    parameters: &[Vec<f64>],
) -> Result<Matrix> {
    let texts = &call.texts;
    match function {
        LabelFunction::Value => return label_value(task, matrix, &texts[0]),
        LabelFunction::Match | LabelFunction::Mismatch => {
            let pattern = pattern_of(call)?;
            keep_series(&mut matrix, |labels| {
                pattern.matches(labels.get(&texts[0])) == (function == LabelFunction::Match)
            });
        }
        LabelFunction::Equal => keep_series(&mut matrix, |labels| {
            texts.iter().all(|name| labels.get(name) == labels.get(&texts[0]))
        }),
        LabelFunction::DropCommon if matrix.is_empty() => {}
        LabelFunction::DropCommon => {
            let table = &mut matrix.labels;
            let mut common: HashSet<(&str, &str)> = table.row(0).iter().collect();
            for row in 1..table.len() {
                common.retain(|&(name, value)| table.row(row).get(name) == value);
            }
            let names: HashSet<String> = common.into_iter().map(|(name, _)| name.to_owned()).collect();
            table.remove(|name| names.contains(name));
        }
        LabelFunction::GraphiteGroup => {
            write(task.context, &mut matrix.labels, METRIC_NAME, &[METRIC_NAME], |labels| {
                let parts: Vec<&str> = labels.get(METRIC_NAME).split('.').collect();
                let part = |number: f64| match parts.get(number as usize) {
                    Some(&part) if number > -1.0 => part,
                    _ => "",
                };
                let chosen: Vec<&str> = parameters.iter().map(|numbers| part(numbers[0])).collect();
                task.context.memory.reserve(1, chosen.iter().map(|part| part.len() + 1).sum())?;
                Ok(chosen.join(".").into())
            })?;
        }
        _ => rewrite_labels(task.context, &mut matrix.labels, call)?,
    }
    Ok(matrix)
}

/// Applies a function that [only rewrites](LabelFunction::only_rewrites) labels.
pub(in crate::exec) fn rewrite_labels(
    context: Context<'_>,
    table: &mut LabelTable,
    call: &Call,
) -> Result<()> {
    let texts = &call.texts;
    let Transform::Labels(function) = call.function else {
        return Err(Error::plan(None, "it is no label function"));
    };
    match function {
        LabelFunction::Set => {
            for [name, value] in texts.as_chunks().0 {
                write(context, table, name, &[], |_| Ok(value.clone().into()))?;
            }
        }
        LabelFunction::Del | LabelFunction::Keep => {
            let listed: HashSet<&str> = texts.iter().map(String::as_str).collect();
            table.remove(|name| listed.contains(name) == (function == LabelFunction::Del));
        }
        LabelFunction::Copy | LabelFunction::Move => {
            for [from, to] in texts.as_chunks().0 {
                write(context, table, to, &[from, to], |labels| {
                    Ok(labels.get(if labels.get(from).is_empty() { to } else { from }).into())
                })?;
                if function == LabelFunction::Move && from != to {
                    table.remove(|name| name == from);
                }
            }
        }
        LabelFunction::Uppercase | LabelFunction::Lowercase => {
            let change = if function == LabelFunction::Uppercase { uppercase } else { lowercase };
            for name in texts {
                write(context, table, name, &[name], |labels| {
                    Ok(labels.get(name).chars().map(change).collect())
                })?;
            }
        }
        LabelFunction::Map => {
            let name = &texts[0];
            let new_values: HashMap<&str, &String> =
                texts[1..].as_chunks().0.iter().map(|[old, new]| (old.as_str(), new)).collect();
            write(context, table, name, &[name], |labels| {
                let old = labels.get(name);
                Ok(match new_values.get(old) {
                    Some(&new) => new.clone().into(),
                    None => old.into(),
                })
            })?;
        }
        LabelFunction::Transform => {
            let name = &texts[0];
            let replacement = &texts[1];
            let replace = pattern_of(call)?.replacer(replacement)?;
            write(context, table, name, &[name], |labels| {
                // At most there is a match at each place, and each `$` is all of the value.
                context.memory.fits(labels.get(name).len() + 1, 2 * replacement.len() + 1)?;
                Ok(replace(labels.get(name)).into())
            })?;
        }
        _ => return Err(Error::plan(None, format!("{function} does more than rewrite labels"))),
    }
    Ok(())
}

/// [`write_label`] for a function that may write any number of labels, so that each must be counted.
fn write(
    context: Context<'_>,
    table: &mut LabelTable,
    label: &str,
    read: &[&str],
    value: impl Fn(Labels<'_>) -> Result<Cow<'_, str>>,
) -> Result<()> {
    if label.is_empty() {
        return Err(Error::Value("a label name cannot be empty".to_owned()));
    }
    context.workers.check()?;
    context.memory.reserve(table.len(), size_of::<u32>())?;
    write_label(table, label, read, |labels| {
        let value = value(labels)?;
        context.memory.reserve(1, value.len())?;
        Ok(value)
    })?;
    Ok(())
}

fn pattern_of(call: &Call) -> Result<&Pattern> {
    call.pattern.as_ref().ok_or_else(|| Error::plan(None, "the function needs a regular expression"))
}

fn keep_series(matrix: &mut Matrix, is_kept: impl Fn(Labels<'_>) -> bool) {
    let mut rows = matrix.labels.all_rows();
    rows.retain(|&row| is_kept(matrix.labels.row(row as usize)));
    matrix.select(&rows);
}

/// As in Go, a character whose capital is two characters stays: `ß` does not become `SS`.
fn uppercase(character: char) -> char {
    let mut capital = character.to_uppercase();
    if capital.len() == 1 { capital.next().unwrap_or(character) } else { character }
}

fn lowercase(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn label_value(task: TaskContext<'_>, mut input: Matrix, label: &str) -> Result<Matrix> {
    input.labels.remove(|name| name == METRIC_NAME);
    let result = task.context.map_rows(
        input.labels.clone(),
        task.grid,
        |row| input.row(row).span(),
        |row, mut out| {
            let number = parse_number(input.labels.row(row).get(label));
            out.fill_with(|point| input.row(row).get(point).and(number));
            Ok(())
        },
    )?;
    Ok(task.list(result, || input.all_listed()))
}
