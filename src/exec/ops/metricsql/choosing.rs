//! The aggregations that choose whole series: `topk_max` and its relatives, the outliers, `limitk` and `any`.

use windrow_kernels::pointwise::compare_for_ranking;
use windrow_kernels::transform::{Outliers, Sorted, squared_distance, total};

use super::groups::{Group, Output};
use crate::error::Result;
use crate::exec::ops::aggregate::hash;
use crate::exec::ops::task::TaskContext;
use crate::labels::{Grouping, Groups};
use crate::plan::{Aggregate, Aggregation};
use crate::series::Matrix;

/// The first series of each group that has a point.
pub(super) fn any(step: TaskContext<'_>, grouping: &Grouping, input: &Matrix) -> Result<Matrix> {
    let mut rows = input.labels.all_rows();
    rows.retain(|&row| input.row(row as usize).any());
    step.take_rows(
        input,
        &Groups::of(&input.labels, &rows, |name| grouping.keeps(name)).first_rows,
        |_, _| u64::MAX,
    )
}

/// The chosen series of a group, with the points that they keep. `parameters` has the function's number at
/// each point.
pub(super) fn choose(group: &Group<'_>, aggregate: &Aggregate, parameters: &[f64]) -> Result<Vec<Output>> {
    let mut choice = Choice { group, outputs: group.rows.iter().map(|_| None).collect(), order: Vec::new() };
    match aggregate.function {
        Aggregation::OutliersMad => {
            choice.keep_outliers(|sorted, point| Outliers::by_deviation(sorted, parameters[point]))?
        }
        Aggregation::OutliersIqr => choice.keep_outliers(|sorted, _| Outliers::by_quartiles(sorted))?,
        Aggregation::Limitk => {
            let labels = |&row: &u32| hash(group.input.labels.row(row as usize), &mut Vec::new()) as f64;
            let hashes: Vec<f64> = group.rows.iter().map(labels).collect();
            choice.keep_best(false, |member, _, _| hashes[member], |first, _| parameters[first])?;
        }
        function => {
            let mut sorted = Sorted::default();
            let count = |_, point: usize| parameters[point];
            match function.row().score {
                Some((score, largest_first)) => {
                    choice.keep_best(largest_first, |_, values, _| score.of(values, &mut sorted), count)?
                }
                None => {
                    let span = group.columns.span;
                    let medians: Vec<f64> = span
                        .points()
                        .map(|point| sorted.of(group.columns.values(point)).quantile(0.5))
                        .collect();
                    // A series that lacks a point of its query has no score.
                    let points = if group.step.is_per_point() { 1 } else { group.step.grid.points() };
                    let distance = |_, values: &[f64], first: usize| match values.len() == points {
                        true => squared_distance(values, &medians[first - span.start()..]),
                        false => f64::NAN,
                    };
                    choice.keep_best(true, distance, count)?;
                }
            }
        }
    }
    let others = aggregate.label.as_deref().map(|label| choice.sum_of_others(label)).transpose()?;
    let chosen = choice.order.iter().filter_map(|&member| choice.outputs[member].take());
    Ok(others.into_iter().chain(chosen).filter(|output| output.points.row().any()).collect())
}

struct Choice<'a> {
    group: &'a Group<'a>,
    /// For each member, the points that it keeps, if it was ever chosen.
    outputs: Vec<Option<Output>>,
    /// The members in the order in which they were first chosen.
    order: Vec<usize>,
}

impl Choice<'_> {
    /// Lets a member keep those of its points that lie in a query and pass `is_kept`.
    fn keep(&mut self, member: usize, query_start: usize, is_kept: impl Fn(usize) -> bool) -> Result<()> {
        let output = match &mut self.outputs[member] {
            Some(output) => output,
            none => {
                self.order.push(member);
                none.insert(self.group.own_output(member)?)
            }
        };
        let row = self.group.row(member);
        let points =
            if self.group.step.is_per_point() { query_start..query_start + 1 } else { row.span().points() };
        for point in points.filter(|&point| is_kept(point)) {
            output.points.row_mut().set(point, row.get(point));
        }
        Ok(())
    }

    /// Ranks the series of each query. `score` gets a member, its values and the point of the first of those.
    /// `count` gets the first point of a query and another, and says how many series keep that one.
    fn keep_best(
        &mut self,
        largest_first: bool,
        mut score: impl FnMut(usize, &[f64], usize) -> f64,
        count: impl Fn(usize, usize) -> f64,
    ) -> Result<()> {
        let Group { step, columns, .. } = self.group;
        let mut ranked = Vec::new();
        let mut values = Vec::new();
        for query in step.queries(columns.span) {
            ranked.clear();
            if step.is_per_point() {
                for (&member, &value) in columns.members(query.start).iter().zip(columns.values(query.start))
                {
                    ranked.push((score(member as usize, &[value], query.start), member as usize));
                }
            } else {
                for member in 0..self.outputs.len() {
                    let row = self.group.row(member);
                    row.to_nans(row.span().points(), &mut values);
                    ranked.push((score(member, &values, row.span().start()), member));
                }
            }
            ranked.sort_by(|a, b| compare_for_ranking(a.0, b.0, largest_first));
            let most = query.clone().map(|point| count(query.start, point) as usize).max().unwrap_or(0);
            for (rank, &(_, member)) in ranked.iter().enumerate().take(most) {
                self.keep(member, query.start, |point| rank < count(query.start, point) as usize)?;
            }
        }
        Ok(())
    }

    /// Keeps, for a whole query, each series that is an outlier at one of its points.
    fn keep_outliers(&mut self, outliers_at: impl Fn(&mut Sorted, usize) -> Outliers) -> Result<()> {
        let Group { step, columns, .. } = self.group;
        let mut sorted = Sorted::default();
        for point in columns.span.points() {
            let outliers = outliers_at(sorted.of(columns.values(point)), point);
            for (&member, &value) in columns.members(point).iter().zip(columns.values(point)) {
                if outliers.has(value) && (step.is_per_point() || self.outputs[member as usize].is_none()) {
                    self.keep(member as usize, point, |_| true)?;
                }
            }
        }
        Ok(())
    }

    /// The sum of the values that were not kept. `label` is `name=value`, or a name that is also its value.
    fn sum_of_others(&self, label: &str) -> Result<Output> {
        let is_kept = |member: u32, point| {
            self.outputs[member as usize].as_ref().is_some_and(|kept| kept.points.row().get(point).is_some())
        };
        let sum = self.group.reduced(|point, values| {
            let members = self.group.columns.members(point).iter().zip(values);
            total(members.filter(|&(&member, _)| !is_kept(member, point)).map(|(_, &value)| value))
        })?;
        let (name, value) =
            label.split_once('=').filter(|(name, _)| !name.is_empty()).unwrap_or((label, label));
        Ok(Output { label: Some((name.to_owned(), value.to_owned())), listed: None, ..sum })
    }
}
