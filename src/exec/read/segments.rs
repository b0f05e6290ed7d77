//! Functions that are computed from mergeable states, so that overlapping windows share work.
//!
//! A *segment* is a period relative to each point, and its *state* is a summary of a series' samples there.
//! A *finish task* merges the states of abutting segments, and reads its function from the result.
//! Each segment's states are found once per series, for all the tasks that merge them.
//!
//! ```text
//!                          T−10m      T−5m        T
//! segments                   (  older  ](  newer  ]
//! sum_over_time(m[5m])                    newer
//! sum_over_time(m[10m])         older  +  newer
//! ```

use std::collections::HashMap;

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::pane::{Pane, merge_sliding, window_panes};
use windrow_kernels::{Dialect, Function, Grid, TimeUnit};

use super::batch::Batch;
use super::finish::{FinishFormula, FinishTask, PooledGroups, SegmentStates};
use super::reader::{PassReader, TaskOutput};
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::histograms::{HistogramRows, HistogramScratch};
use crate::exec::ops;
use crate::exec::state::{MergeableState, pane_of};
use crate::labels::LabelTable;
use crate::plan::lower::{Task, TaskId};
use crate::plan::reach::finish_times;
use crate::plan::{NodeIndex, Op, StateKind};
use crate::series::{Matrix, RowsMut};
use crate::time::to_ticks;

/// The work of a series, and of each of its points, counted in samples of a rollup.
const WORK_PER_SERIES: usize = 96;
const WORK_PER_POINT: usize = 32;

/// The windows of this many series per thread wait to be pooled, which must be done in order.
const POOLED_PER_THREAD: usize = 64;

/// The states that a thread is taken to hold at each point, beside one for each segment.
const WORKING_STATES: usize = 3;

/// A segment node on a grid.
pub(crate) struct Segment {
    pub(crate) node: NodeIndex,
    kind: StateKind,
    /// Where its windows end.
    pub(crate) ends: Grid,
    pub(crate) window_ms: i64,
}

impl Segment {
    /// Replaces `out` with the state of `samples` in each window.
    pub(crate) fn build(&self, samples: MixedSamples<'_>, out: &mut SegmentStates) -> Result<()> {
        let ticks = |ms: i64| to_ticks(ms, samples.unit());
        let ends = Grid::new(ticks(self.ends.start())?, ticks(self.ends.end())?, ticks(self.ends.step())?)?;
        let window = ticks(self.window_ms)?;
        let empty = MergeableState::new(self.kind)?;
        out.clear();
        if let Some(floats) = samples.as_floats()
            && !samples.has_starts()
        {
            return Ok(window_panes(&empty, floats, ends, window, |_, pane| out.push(pane))?);
        }
        let mut cuts: Vec<i64> = ends.times().flat_map(|end| [end.saturating_sub(window), end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let panes = cuts.windows(2).map(|cuts| pane_of(&empty, samples.between(cuts[0], cuts[1]))).collect();
        let cut_at = |time: i64| cuts.partition_point(|&cut| cut < time);
        let windows: Vec<_> =
            ends.times().map(|end| cut_at(end.saturating_sub(window))..cut_at(end)).collect();
        Ok(merge_sliding(&empty, panes, &windows, |_, pane| out.push(pane))?)
    }
}

/// Finish tasks of one scan. They take the states of their segments, from whatever source.
#[derive(Default)]
pub(crate) struct FinishTasks {
    tasks: Vec<FinishTask>,
    segments: Vec<Segment>,
    /// The position in `segments` of each node and grid.
    positions: HashMap<(NodeIndex, Grid), usize>,
}

impl FinishTasks {
    /// Adds a finish task.
    pub(in crate::exec) fn push(
        &mut self,
        context: Context<'_>,
        task: &Task,
        parameters: &[&Matrix],
    ) -> Result<()> {
        let plan = context.plan;
        let grid = task.grid;
        let Op::Finish(finish) = &plan.nodes[task.node].op else {
            return Err(Error::plan(plan.nodes[task.node].id, "it does not finish segments"));
        };
        let times = finish_times(&plan.nodes, finish, grid)?;
        let last_point = grid.times().next_back().unwrap_or(grid.start());
        let mut segments = Vec::new();
        for &node in &finish.segments {
            if let Op::Segment { state: kind, window_ms, offset_ms, .. } = plan.nodes[node].op {
                let ends = Grid::new(grid.start() - offset_ms, last_point - offset_ms, grid.step())?;
                let position = *self.positions.entry((node, grid)).or_insert_with(|| {
                    self.segments.push(Segment { node, kind, ends, window_ms });
                    self.segments.len() - 1
                });
                segments.push(position);
            }
        }
        let states_per_point = (segments.len() + WORKING_STATES) * context.workers.threads();
        context.memory.reserve(grid.points(), states_per_point * size_of::<Pane<MergeableState>>())?;

        if let (Function::QuantileOverTime, [quantiles]) = (finish.function, parameters) {
            ops::warn_of_bad_quantile(context, quantiles);
        }
        let numbers: Vec<Vec<f64>> = parameters.iter().map(|scalar| ops::numbers(scalar)).collect();
        let parameters =
            (0..grid.points()).map(|point| numbers.iter().map(|numbers| numbers[point]).collect());
        let kind = self.segments[segments[0]].kind;
        let window = times.start() - grid.start()..times.end() - grid.end();
        self.tasks.push(FinishTask {
            id: task.id,
            formula: FinishFormula {
                function: finish.function,
                grid,
                segments,
                window,
                parameters: parameters.collect(),
            },
            pools: finish.grouping.clone().map(|grouping| PooledGroups::new(grouping, kind)),
            rows: Matrix::empty(grid),
            may_collide: plan.scan_of(task.node).and_then(|scan| plan.metric_of(scan)).is_none(),
        });
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// The segments that the tasks merge.
    pub(crate) fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Adds the series in `rows` of `labels`. `fill` writes a series' states in each of the
    /// [`segments`](Self::segments), which takes about `work_each` beside the points.
    pub(crate) fn add(
        &mut self,
        context: Context<'_>,
        labels: &LabelTable,
        rows: &[u32],
        unit: TimeUnit,
        work_each: usize,
        fill: impl Fn(u32, &[Segment], &mut [SegmentStates]) -> Result<()> + Sync,
    ) -> Result<()> {
        let workers = context.workers;
        let pools_any = self.tasks.iter().any(|task| task.pools.is_some());
        let round_len = if pools_any { POOLED_PER_THREAD * workers.threads() } else { rows.len().max(1) };
        let points: usize = self.tasks.iter().map(|task| task.formula.grid.points()).sum();
        let work_each = work_each + WORK_PER_SERIES + WORK_PER_POINT * points;
        let segments = &self.segments;
        for rows in rows.chunks(round_len) {
            let morsel_len = workers.morsel_len(rows.len(), rows.len().saturating_mul(work_each));
            let collected: Vec<HistogramRows> = self.tasks.iter().map(|_| HistogramRows::default()).collect();
            let mut outputs = Vec::new();
            for (task, histograms) in self.tasks.iter_mut().zip(&collected) {
                let next_row = task.rows.len();
                let (formula, rows) = task.append_rows(context, labels, rows)?;
                outputs.push(FinishOutput { formula, rows, next_row, histograms });
            }
            let morsels = rows.chunks(morsel_len).map(|rows| {
                (rows, outputs.iter_mut().map(|output| output.split_off(morsel_len)).collect::<Vec<_>>())
            });
            let unpooled = workers.map(morsels.collect(), |(rows, mut outputs)| {
                let mut states = vec![Vec::new(); segments.len()];
                let mut unpooled = Vec::new();
                let mut scratch = context.histogram_scratch();
                for &row in rows {
                    fill(row, segments, &mut states)?;
                    finish_series(context, &mut outputs, row, &states, unit, &mut scratch, &mut unpooled)?;
                }
                context.report.note(scratch.calculator.notes);
                Ok(unpooled)
            })?;
            for (task, histograms) in self.tasks.iter_mut().zip(&collected) {
                histograms.give_to(&mut task.rows);
            }
            for Unpooled { nth_task, row, windows } in unpooled.into_iter().flatten() {
                self.tasks[nth_task].pool(context, labels, row, &windows)?;
            }
        }
        Ok(())
    }

    /// The output of each task, in the order in which they were added.
    pub(in crate::exec) fn into_outputs(self, context: Context<'_>) -> Result<Vec<(TaskId, TaskOutput)>> {
        self.tasks.into_iter().map(|task| Ok((task.id, task.into_output(context)?))).collect()
    }
}

/// The windows of one series, on their way to a finish task's pool.
struct Unpooled {
    /// A position among the finish tasks.
    nth_task: usize,
    row: u32,
    windows: SegmentStates,
}

/// Where one finish task's next results go.
struct FinishOutput<'a> {
    formula: &'a FinishFormula,
    /// `None` if it pools them.
    rows: Option<RowsMut<'a>>,
    next_row: usize,
    histograms: &'a HistogramRows,
}

impl FinishOutput<'_> {
    /// Splits off the first `rows`.
    fn split_off(&mut self, rows: usize) -> Self {
        let first = Self { rows: self.rows.as_mut().map(|all| all.split_off(rows)), ..*self };
        self.next_row += rows;
        first
    }
}

/// Writes a series to the next row of each output. For a finish task that pools, it goes to `unpooled`.
fn finish_series(
    context: Context<'_>,
    outputs: &mut [FinishOutput<'_>],
    row: u32,
    states: &[SegmentStates],
    unit: TimeUnit,
    scratch: &mut HistogramScratch,
    unpooled: &mut Vec<Unpooled>,
) -> Result<()> {
    for (nth_task, FinishOutput { formula, rows, next_row, histograms }) in outputs.iter_mut().enumerate() {
        let Some(out) = rows.as_mut().and_then(Iterator::next) else {
            unpooled.push(Unpooled { nth_task, row, windows: formula.windows(states)? });
            continue;
        };
        formula.write(states, unit, scratch.row(out))?;
        histograms.add(context.memory, *next_row, &scratch.points)?;
        *next_row += 1;
    }
    Ok(())
}

/// Finish tasks whose segments are built from raw samples.
pub(super) struct SegmentReader {
    finish_tasks: FinishTasks,
}

impl SegmentReader {
    pub(super) fn new(context: Context<'_>, finish_tasks: FinishTasks) -> Self {
        context.report.count(|statistics| statistics.segments += finish_tasks.segments.len());
        Self { finish_tasks }
    }
}

impl PassReader for SegmentReader {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        let build = |row, segments: &[Segment], states: &mut [SegmentStates]| {
            context.workers.pool().with_worker(|worker| {
                let mut cursor = batch.cursor(context, Dialect::PromQl, 0, &mut worker.copies);
                let samples = cursor.mixed(row)?;
                for (segment, states) in segments.iter().zip(states) {
                    context.workers.check()?;
                    segment.build(samples, states)?;
                }
                Ok(())
            })
        };
        self.finish_tasks.add(context, batch.labels, &batch.rows, batch.unit, batch.samples_each(), build)
    }

    fn finish(self: Box<Self>, context: Context<'_>) -> Result<Vec<(TaskId, TaskOutput)>> {
        self.finish_tasks.into_outputs(context)
    }
}
