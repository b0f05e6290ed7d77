//! The aggregations that choose whole series: `topk_max` and its relatives, the outliers, `limitk` and `any`.

use windrow_kernels::pointwise::compare_for_ranking;
use windrow_kernels::transform::{Outliers, Sorted, squared_distance, total};

use super::groups::{GroupOutput, SeriesGroup};
use crate::error::Result;
use crate::exec::ops::aggregate::hash;
use crate::exec::ops::task::TaskContext;
use crate::labels::{Grouping, Groups};
use crate::plan::{Aggregate, Aggregation, Keeps};
use crate::series::Matrix;

/// The first series of each group that has a point.
pub(super) fn any(task: TaskContext<'_>, grouping: &Grouping, input: &Matrix) -> Result<Matrix> {
    let mut rows = input.labels.all_rows();
    rows.retain(|&row| input.row(row as usize).any());
    let groups = Groups::of(&input.labels, &rows, |name| grouping.keeps(name));
    task.take_rows(input, &groups.first_rows, |_, _| u64::MAX)
}

/// The chosen series of a group, with the points that they keep. `parameters` has the function's number at
/// each point.
pub(super) fn choose(
    group: &SeriesGroup<'_>,
    aggregate: &Aggregate,
    parameters: &[f64],
) -> Result<Vec<GroupOutput>> {
    let mut choice = Choice { group, outputs: group.rows.iter().map(|_| None).collect(), order: Vec::new() };
    match aggregate.function {
        Aggregation::OutliersMad => {
            choice.keep_outliers(|sorted, point| Outliers::by_deviation(sorted, parameters[point]))?
        }
        Aggregation::OutliersIqr => choice.keep_outliers(|sorted, _| Outliers::by_quartiles(sorted))?,
        Aggregation::Limitk => {
            let hash_of = |&row: &u32| hash(group.input.labels.row(row as usize), &mut Vec::new()) as f64;
            let hashes: Vec<f64> = group.rows.iter().map(hash_of).collect();
            choice.keep_best(Keeps::Smallest, |member, _, _| hashes[member], |first, _| parameters[first])?;
        }
        function => match function.row().score {
            Some((score, keeps)) => {
                let mut sorted = Sorted::default();
                let score_of = |_, values: &[f64], _| score.of(values, &mut sorted);
                choice.keep_best(keeps, score_of, |_, point| parameters[point])?;
            }
            None => choice.keep_farthest_from_median(parameters)?,
        },
    }
    let mut outputs = Vec::new();
    if let Some(label) = &aggregate.label {
        outputs.push(choice.sum_of_others(label)?);
    }
    for member in choice.order {
        outputs.extend(choice.outputs[member].take());
    }
    outputs.retain(|output| output.points.row().any());
    Ok(outputs)
}

/// The series of a group that have been chosen so far. A *member* is a position among the group's rows.
struct Choice<'a> {
    group: &'a SeriesGroup<'a>,
    /// For each member, the points that it keeps, if it was ever chosen.
    outputs: Vec<Option<GroupOutput>>,
    /// The members in the order in which they were first chosen.
    order: Vec<usize>,
}

impl Choice<'_> {
    /// Lets a member keep those of its points that lie in a query and pass `is_kept`.
    fn keep(&mut self, member: usize, query_start: usize, is_kept: impl Fn(usize) -> bool) -> Result<()> {
        let output = match &mut self.outputs[member] {
            Some(output) => output,
            unchosen => {
                self.order.push(member);
                unchosen.insert(self.group.own_output(member)?)
            }
        };
        let row = self.group.row(member);
        let points =
            if self.group.task.is_per_point() { query_start..query_start + 1 } else { row.span().points() };
        for point in points.filter(|&point| is_kept(point)) {
            output.points.row_mut().set(point, row.get(point));
        }
        Ok(())
    }

    /// `outliersk`, whose `counts` say how many series keep each point.
    fn keep_farthest_from_median(&mut self, counts: &[f64]) -> Result<()> {
        let SeriesGroup { task, by_point, .. } = self.group;
        let span = by_point.span;
        let mut sorted = Sorted::default();
        let medians: Vec<f64> =
            span.points().map(|point| sorted.of(by_point.values(point)).quantile(0.5)).collect();
        let query_points = if task.is_per_point() { 1 } else { task.grid.points() };
        let distance = |_, values: &[f64], first_point: usize| {
            // A series that lacks a point of its query has no score.
            if values.len() != query_points {
                return f64::NAN;
            }
            squared_distance(values, &medians[first_point - span.start()..])
        };
        self.keep_best(Keeps::Largest, distance, |_, point| counts[point])
    }

    /// Ranks the series of each query by `score(member, values, point of the first value)`. At each point,
    /// the best `count(first point of the query, point)` of them are kept.
    fn keep_best(
        &mut self,
        keeps: Keeps,
        mut score: impl FnMut(usize, &[f64], usize) -> f64,
        count: impl Fn(usize, usize) -> f64,
    ) -> Result<()> {
        let SeriesGroup { task, by_point, .. } = self.group;
        let mut ranked = Vec::new();
        let mut values = Vec::new();
        for query in task.queries(by_point.span) {
            ranked.clear();
            if task.is_per_point() {
                for (&member, &value) in
                    by_point.members(query.start).iter().zip(by_point.values(query.start))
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
            ranked.sort_by(|&(a, _), &(b, _)| compare_for_ranking(a, b, keeps == Keeps::Largest));
            let most = query.clone().map(|point| count(query.start, point) as usize).max().unwrap_or(0);
            for (rank, &(_, member)) in ranked.iter().enumerate().take(most) {
                self.keep(member, query.start, |point| rank < count(query.start, point) as usize)?;
            }
        }
        Ok(())
    }

    /// Keeps, for a whole query, each series that is an outlier at one of its points.
    fn keep_outliers(&mut self, outliers_at: impl Fn(&mut Sorted, usize) -> Outliers) -> Result<()> {
        let SeriesGroup { task, by_point, .. } = self.group;
        let mut sorted = Sorted::default();
        for point in by_point.span.points() {
            let outliers = outliers_at(sorted.of(by_point.values(point)), point);
            for (&member, &value) in by_point.members(point).iter().zip(by_point.values(point)) {
                if outliers.has(value) && (task.is_per_point() || self.outputs[member as usize].is_none()) {
                    self.keep(member as usize, point, |_| true)?;
                }
            }
        }
        Ok(())
    }

    /// The sum of the values that were not kept. `label` is `name=value`, or a name that is also its value.
    fn sum_of_others(&self, label: &str) -> Result<GroupOutput> {
        let is_kept = |member: u32, point| {
            self.outputs[member as usize].as_ref().is_some_and(|kept| kept.points.row().get(point).is_some())
        };
        let sum = self.group.reduced(|point, values| {
            let members = self.group.by_point.members(point).iter().zip(values);
            total(members.filter(|&(&member, _)| !is_kept(member, point)).map(|(_, &value)| value))
        })?;
        let (name, value) =
            label.split_once('=').filter(|(name, _)| !name.is_empty()).unwrap_or((label, label));
        Ok(GroupOutput { label: Some((name.to_owned(), value.to_owned())), listed: None, ..sum })
    }
}
