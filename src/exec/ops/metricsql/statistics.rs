//! The aggregations that compute something from all values of a group at one point.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use windrow_kernels::pointwise::format_compact;
use windrow_kernels::transform::{Sorted, distinct, mode, shares, vmrange_label, vmrange_of, zscores};

use super::choosing;
use super::groups::{GroupOutput, SeriesGroup, map_groups};
use super::vmrange::{VMRANGE, prometheus_buckets};
use crate::error::Result;
use crate::exec::ops::parameters::numbers;
use crate::exec::ops::task::TaskContext;
use crate::plan::{Aggregate, Aggregation};
use crate::series::{Matrix, Presence, Span};

/// Any aggregation that needs its whole input.
pub(in crate::exec::ops) fn aggregate(
    task: TaskContext<'_>,
    aggregate: &Aggregate,
    input: &Matrix,
    parameter: Option<&Matrix>,
) -> Result<Matrix> {
    if aggregate.function == Aggregation::Any {
        return choosing::any(task, &aggregate.grouping, input);
    }
    let parameters = parameter.map(numbers).unwrap_or_default();
    let result = map_groups(task, &aggregate.grouping, input, |group| {
        let mut sorted = Sorted::default();
        let output = match aggregate.function {
            Aggregation::Distinct => group.reduced(|_, values| distinct(sorted.of(values)))?,
            Aggregation::Mode => group.reduced(|_, values| mode(sorted.of(values)))?,
            Aggregation::Mad => group.reduced(|_, values| {
                let (_, deviation) = sorted.of(values).median_and_deviation();
                deviation
            })?,
            Aggregation::Quantiles => GroupOutput {
                label: aggregate.label.clone().map(|name| (name, format_compact(parameters[0]))),
                ..group.reduced(|_, values| sorted.of(values).quantile(parameters[0]))?
            },
            Aggregation::Share => return each_member(group, shares),
            Aggregation::Zscore => return each_member(group, zscores),
            Aggregation::Histogram => return count_in_buckets(group),
            _ => return choosing::choose(group, aggregate, &parameters),
        };
        Ok(vec![output])
    })?;
    if aggregate.function == Aggregation::Histogram { prometheus_buckets(task, &result) } else { Ok(result) }
}

/// Every series of the group, with what `replace` makes of the group's values at each point.
fn each_member(group: &SeriesGroup<'_>, replace: fn(&mut [f64])) -> Result<Vec<GroupOutput>> {
    let mut outputs =
        (0..group.rows.len()).map(|member| group.own_output(member)).collect::<Result<Vec<_>>>()?;
    let mut values = Vec::new();
    for point in group.by_point.span.points() {
        group.by_point.values(point).clone_into(&mut values);
        replace(&mut values);
        for (&member, &value) in group.by_point.members(point).iter().zip(&values) {
            outputs[member as usize].points.row_mut().set_from_nans(point, &[value]);
        }
    }
    if group.task.needs_listing {
        for (member, output) in outputs.iter_mut().enumerate() {
            output.listed = Some(Presence::of_row(group.row(member)));
        }
    }
    Ok(outputs)
}

/// A series for each `vmrange` bucket that a value falls in.
fn count_in_buckets(group: &SeriesGroup<'_>) -> Result<Vec<GroupOutput>> {
    let mut outputs = BTreeMap::new();
    for point in group.by_point.span.points() {
        for bucket in group.by_point.values(point).iter().filter_map(|&value| vmrange_of(value)) {
            let output = match outputs.entry(bucket) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(GroupOutput {
                    label: Some((VMRANGE.to_owned(), vmrange_label(bucket).to_owned())),
                    ..group.output(Span::of(point..group.by_point.span.points().end))?
                }),
            };
            let count = output.points.row().get(point).unwrap_or(0.0);
            output.points.row_mut().set(point, Some(count + 1.0));
        }
    }
    Ok(outputs.into_values().collect())
}
