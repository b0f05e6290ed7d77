//! Which points of a rollup lie at the edges of shards, and which times their windows need.

use std::ops::RangeInclusive;

use windrow_kernels::{Grid, validity_words};

use super::shards::TimeShards;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::partial::run::task_key;
use crate::exec::partial::state::{PartialOutput, PartialOutputs};
use crate::plan::Rollup;
use crate::plan::lower::{Schedule, Task};
use crate::plan::reach::Timing;
use crate::series::WORD;

/// The edge points of one rollup task.
pub(super) struct EdgePoints<'a> {
    pub(super) task: &'a Task,
    pub(super) rollup: Rollup,
    pub(super) timing: Timing,
    /// The task's edge points, in ascending order.
    pub(super) points: Vec<usize>,
    /// The times that the task's first point reads.
    first_reach: RangeInclusive<i64>,
}

#[derive(Clone, Copy)]
pub(super) enum PointKind {
    Interior,
    Edge,
}

impl<'a> EdgePoints<'a> {
    pub(super) fn new(context: Context<'_>, task: &'a Task, shards: &TimeShards) -> Result<Self> {
        let node = &context.plan.nodes[task.node];
        let rollup = task.rollup(context.plan).ok_or_else(|| Error::plan(node.id, "it is no rollup"))?;
        let timing = Timing::new(context.query, &rollup.selection, node.dialect, task.grid)?;
        let first_point = Grid::new(task.grid.start(), task.grid.start(), task.grid.step())?;
        let first_reach = timing.on(first_point).times(&rollup)?;
        let mut edges = Self { task, rollup, timing, points: Vec::new(), first_reach };
        edges.points =
            (0..task.grid.points()).filter(|&point| shards.count_meeting(edges.reach(point)) > 1).collect();
        Ok(edges)
    }

    /// The times that a point reads.
    pub(super) fn reach(&self, point: usize) -> RangeInclusive<i64> {
        let later = point as i64 * self.task.grid.step();
        self.first_reach.start().saturating_add(later)..=self.first_reach.end().saturating_add(later)
    }

    /// Leaves only the points of one `kind` in the outputs of this task and of its aggregations. The others
    /// were computed from only some of their samples.
    pub(super) fn retain(
        &self,
        context: Context<'_>,
        schedule: &Schedule,
        kind: PointKind,
        outputs: &mut PartialOutputs,
    ) -> Result<()> {
        // The bits start as those of the interior points, and each edge point flips its own.
        let background = match kind {
            PointKind::Interior => u64::MAX,
            PointKind::Edge => 0,
        };
        let mut kept = vec![background; validity_words(self.task.grid.points())];
        for point in &self.points {
            kept[point / WORD] ^= 1 << (point % WORD);
        }
        let aggregations = self.task.folds.iter().map(|path| &schedule.tasks[path.aggregation]);
        for task in aggregations.chain([self.task]) {
            match outputs.get_mut(&task_key(context.plan, task)) {
                Some(PartialOutput::Totals(totals)) => {
                    for accumulator in &mut totals.accumulators {
                        accumulator.retain(&kept)?;
                    }
                }
                Some(PartialOutput::Rows(rows)) => {
                    **rows = context.map_mixed_rows(
                        rows.labels.clone(),
                        task.grid,
                        |row| rows.mixed_row(row).span(),
                        |row, mut out| out.copy_where(rows.mixed_row(row), |word| kept[word]),
                    )?;
                    rows.remove_empty_rows();
                }
                None => {}
            }
        }
        Ok(())
    }
}

/// Times that edge points need.
pub(super) struct NeededPeriod {
    pub(super) times: RangeInclusive<i64>,
    /// Whether several shards cover them. Their samples then interleave, which panes cannot undo.
    pub(super) is_shared: bool,
}

/// The times that the edge points of `tasks` need, in order.
pub(super) fn needed_periods(tasks: &[EdgePoints<'_>], shards: &TimeShards) -> Vec<NeededPeriod> {
    let mut reaches = Vec::new();
    for edges in tasks {
        reaches.extend(edges.points.iter().map(|&point| edges.reach(point).into_inner()));
    }
    reaches.sort_unstable();
    // Reaches that overlap or touch are joined.
    reaches.dedup_by(|(later_start, later_end), (_, joined_end)| {
        let touches = *later_start <= joined_end.saturating_add(1);
        if touches {
            *joined_end = (*later_end).max(*joined_end);
        }
        touches
    });

    // They are then cut wherever a shard begins or ends, except between two shared periods.
    let mut periods: Vec<NeededPeriod> = Vec::new();
    for (mut first, end) in reaches {
        loop {
            let last = shards.unchanged_until(first).min(end);
            let is_shared = shards.count_meeting(first..=first) > 1;
            match periods.last_mut() {
                Some(before) if is_shared && before.is_shared && *before.times.end() == first - 1 => {
                    before.times = *before.times.start()..=last;
                }
                _ => periods.push(NeededPeriod { times: first..=last, is_shared }),
            }
            if last == end {
                break;
            }
            first = last + 1;
        }
    }
    periods
}
