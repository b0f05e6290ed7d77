//! What the aggregations that need whole groups have in common.

use std::ops::Range;

use crate::error::Result;
use crate::exec::ops::task::TaskContext;
use crate::labels::{Grouping, Groups, LabelIndex, LabelTable, Members};
use crate::plan::{Aggregate, Aggregation};
use crate::series::{Matrix, Presence, Row, RowBuffer, Span};

/// How many times dearer a point is here than in a plain pass over rows, for dividing groups among threads.
const WORK_PER_POINT: usize = 8;

/// The values of some series, transposed so that those of one point lie together.
pub(super) struct ValuesByPoint {
    pub(super) span: Span,
    /// Where the entries of each point of the span start, and where the last end.
    starts: Vec<usize>,
    values: Vec<f64>,
    /// For each value, the position of its series among those that were given.
    members: Vec<u32>,
}

impl ValuesByPoint {
    pub(super) fn new(task: TaskContext<'_>, input: &Matrix, rows: &[u32]) -> Result<Self> {
        let span = Span::around(input.rows_at(rows).map(Row::span));
        let mut starts = vec![0; span.len() + 1];
        for (point, _) in input.rows_at(rows).flat_map(Row::present) {
            starts[point - span.start() + 1] += 1;
        }
        for slot in 0..span.len() {
            starts[slot + 1] += starts[slot];
        }
        let len = starts[span.len()];
        task.context.memory.fits(len, size_of::<(f64, u32)>())?;
        let mut by_point =
            Self { span, starts: starts.clone(), values: vec![0.0; len], members: vec![0; len] };
        for (member, row) in (0..).zip(input.rows_at(rows)) {
            for (point, value) in row.present() {
                let next = &mut starts[point - span.start()];
                by_point.values[*next] = value;
                by_point.members[*next] = member;
                *next += 1;
            }
        }
        Ok(by_point)
    }

    fn entries(&self, point: usize) -> Range<usize> {
        match self.starts.get(point.wrapping_sub(self.span.start())..) {
            Some(&[start, end, ..]) => start..end,
            _ => 0..0,
        }
    }

    pub(super) fn values(&self, point: usize) -> &[f64] {
        &self.values[self.entries(point)]
    }

    /// For each of the [`values`](Self::values) at `point`, the position of its series.
    pub(super) fn members(&self, point: usize) -> &[u32] {
        &self.members[self.entries(point)]
    }
}

/// The series of one group that have a value.
pub(super) struct SeriesGroup<'a> {
    pub(super) task: TaskContext<'a>,
    pub(super) input: &'a Matrix,
    /// The rows of its series, in the order of their labels, so that a tie is broken in the same way in every
    /// query.
    pub(super) rows: Vec<u32>,
    pub(super) by_point: ValuesByPoint,
}

/// A series that an aggregation makes of a group.
pub(super) struct GroupOutput {
    /// The row of the input whose labels it has. Without one, it has the labels of its group.
    pub(super) origin: Option<u32>,
    /// A label that it has besides.
    pub(super) label: Option<(String, String)>,
    pub(super) points: RowBuffer,
    /// Where it is listed, if also without a value.
    pub(super) listed: Option<Presence>,
}

impl SeriesGroup<'_> {
    pub(super) fn row(&self, member: usize) -> Row<'_> {
        self.input.row(self.rows[member] as usize)
    }

    /// A series with the group's labels and no points yet.
    pub(super) fn output(&self, span: Span) -> Result<GroupOutput> {
        self.task.context.memory.reserve(2, Matrix::bytes_of_span(span))?;
        let mut points = RowBuffer::default();
        points.reset(span);
        Ok(GroupOutput { origin: None, label: None, points, listed: None })
    }

    /// A series with the labels and the span of a `member`, and no points yet.
    pub(super) fn own_output(&self, member: usize) -> Result<GroupOutput> {
        Ok(GroupOutput { origin: Some(self.rows[member]), ..self.output(self.row(member).span())? })
    }

    /// The series with the group's labels that has, at each point, a `value` of the group's values there.
    pub(super) fn reduced(&self, mut value: impl FnMut(usize, &[f64]) -> f64) -> Result<GroupOutput> {
        let mut output = self.output(self.by_point.span)?;
        output.points.row_mut().fill_with(|point| {
            Some(value(point, self.by_point.values(point))).filter(|value| !value.is_nan())
        });
        if self.task.needs_listing {
            output.listed = Some(Presence::of(self.input.mixed_rows_at(&self.rows)));
        }
        Ok(output)
    }
}

/// The series that `outputs` makes of each group of `input`, without its empty series.
pub(super) fn map_groups(
    task: TaskContext<'_>,
    grouping: &Grouping,
    input: &Matrix,
    outputs: impl Fn(&SeriesGroup<'_>) -> Result<Vec<GroupOutput>> + Sync,
) -> Result<Matrix> {
    let mut rows = input.labels.all_rows();
    rows.retain(|&row| input.row(row as usize).any());
    let groups = Groups::of(&input.labels, &rows, |name| grouping.keeps(name));
    let members = groups.members();
    let workers = task.context.workers;
    let batch_len = workers.morsel_len(groups.len(), WORK_PER_POINT * rows.len() * input.points_each());
    let members_by_group: Vec<&[u32]> = members.iter().collect();
    let batches = workers.map(members_by_group.chunks(batch_len).collect(), |groups| {
        let of_group = |members: &&[u32]| {
            workers.check()?;
            let mut rows: Vec<u32> = members.iter().map(|&member| rows[member as usize]).collect();
            input.labels.sort_rows(&mut rows);
            outputs(&SeriesGroup { task, input, by_point: ValuesByPoint::new(task, input, &rows)?, rows })
        };
        groups.iter().map(of_group).collect::<Result<Vec<_>>>()
    })?;
    let group_labels = input.labels.take(&groups.first_rows, |name| grouping.keeps(name));
    let mut result = Matrix::empty(task.grid);
    for (group, outputs) in batches.into_iter().flatten().enumerate() {
        for GroupOutput { origin, label, points, listed } in outputs {
            let labels = origin.map_or(group_labels.row(group), |row| input.labels.row(row as usize));
            let label = label.as_ref().map(|(name, value)| (name.as_str(), value.as_str()));
            result.push(labels, label, points.row(), listed);
        }
    }
    Ok(result)
}

/// `limit`: the series of the first groups to appear.
pub(in crate::exec::ops) fn first_groups(
    task: TaskContext<'_>,
    aggregate: &Aggregate,
    mut input: Matrix,
) -> Matrix {
    let keeps_one_group =
        aggregate.function == Aggregation::Any && !task.context.plan.rolls_up_samples(aggregate.input);
    let limit = if keeps_one_group { 1 } else { aggregate.limit };
    input.remove_empty_rows();
    let groups = Groups::of(&input.labels, &input.labels.all_rows(), |name| aggregate.grouping.keeps(name));
    input.retain(|row, _| (groups.group_of[row] as usize) < limit);
    input
}

/// Lists each of `groups` wherever one of its series is. The series have these `labels`, and are
/// `listed` at these points.
pub(in crate::exec) fn list_groups(
    groups: &mut Matrix,
    grouping: &Grouping,
    labels: &LabelTable,
    listed: &[Presence],
) {
    let mut keys = LabelIndex::default();
    let key_of_group = keys.intern_rows(&groups.labels, |name| grouping.keeps(name));
    let key_of_series = keys.intern_rows(labels, |name| grouping.keeps(name));
    let members = Members::new(&key_of_series, keys.len());
    let union_of =
        |&key: &u32| Presence::union(members.of(key as usize).iter().map(|&row| &listed[row as usize]));
    groups.set_listing(key_of_group.iter().map(union_of));
}
