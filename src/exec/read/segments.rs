//! Functions that are computed from mergeable states, so that overlapping windows share work.
//!
//! A *segment* is a stretch of time relative to each point, and its *state* is a summary of a series' samples
//! there. A *finish step* merges the states of abutting segments, and reads its function from the result.
//! Each segment's states are found once per series, for all the steps that merge them.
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
use super::finisher::{Finisher, Formula, Pools, SegmentStates};
use super::reader::{Output, Reader};
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::histograms::{HistogramRoom, HistogramRows};
use crate::exec::ops;
use crate::exec::state::{State, pane_of};
use crate::labels::LabelTable;
use crate::plan::lower::Step;
use crate::plan::reach::finish_times;
use crate::plan::{Op, StateKind};
use crate::series::{Matrix, RowsMut};
use crate::time::to_ticks;

/// The work of a series, and of each of its points, counted in samples of a rollup.
const WORK_PER_SERIES: usize = 96;
const WORK_PER_POINT: usize = 32;

/// The windows of this many series per thread wait to be pooled, which must be done in order.
const POOLED_PER_THREAD: usize = 64;

/// A segment node on a grid.
pub(crate) struct Segment {
    pub(crate) node: usize,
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
        let empty = State::new(self.kind)?;
        out.clear();
        if let Some(floats) = samples.as_floats().filter(|_| !samples.has_starts()) {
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

/// Finish steps of one scan. They take the states of their segments, wherever those come from.
#[derive(Default)]
pub(crate) struct Finishers {
    finishers: Vec<Finisher>,
    segments: Vec<Segment>,
    /// The position in `segments` of each node and grid.
    positions: HashMap<(usize, Grid), usize>,
}

impl Finishers {
    /// Adds a finish step.
    pub(in crate::exec) fn push(
        &mut self,
        context: Context<'_>,
        step: &Step,
        parameters: &[&Matrix],
    ) -> Result<()> {
        let plan = context.plan;
        let grid = step.grid;
        let Op::Finish(finish) = &plan.nodes[step.node].op else {
            return Err(Error::plan(plan.nodes[step.node].id, "it does not finish segments"));
        };
        let times = finish_times(&plan.nodes, finish, grid)?;
        let last_point = grid.times().next_back().unwrap_or(grid.start());
        let mut segments = Vec::new();
        for &node in &finish.segments {
            if let Op::Segment { state: kind, window_ms, offset_ms, .. } = plan.nodes[node].op {
                let ends = Grid::new(grid.start() - offset_ms, last_point - offset_ms, grid.step())?;
                segments.push(*self.positions.entry((node, grid)).or_insert_with(|| {
                    self.segments.push(Segment { node, kind, ends, window_ms });
                    self.segments.len() - 1
                }));
            }
        }
        let states_per_point = (segments.len() + 3) * context.workers.threads();
        context.memory.reserve(grid.points(), states_per_point * size_of::<Pane<State>>())?;

        if let (Function::QuantileOverTime, [quantiles]) = (finish.function, parameters) {
            ops::warn_of_bad_quantile(context, quantiles);
        }
        let numbers: Vec<Vec<f64>> = parameters.iter().map(|scalar| ops::numbers(scalar)).collect();
        let parameters =
            (0..grid.points()).map(|point| numbers.iter().map(|numbers| numbers[point]).collect());
        let kind = self.segments[segments[0]].kind;
        let window = times.start() - grid.start()..times.end() - grid.end();
        self.finishers.push(Finisher {
            formula: Formula {
                function: finish.function,
                grid,
                segments,
                window,
                parameters: parameters.collect(),
            },
            pools: finish.grouping.clone().map(|grouping| Pools::new(grouping, kind)),
            rows: Matrix::empty(grid),
            may_collide: plan.scan_of(step.node).and_then(|scan| plan.metric_of(scan)).is_none(),
        });
        Ok(())
    }

    /// The segments that the steps merge.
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
        let pools_any = self.finishers.iter().any(|finisher| finisher.pools.is_some());
        let wave = if pools_any { POOLED_PER_THREAD * workers.threads() } else { rows.len().max(1) };
        let points: usize = self.finishers.iter().map(|finisher| finisher.formula.grid.points()).sum();
        let work_each = work_each + WORK_PER_SERIES + WORK_PER_POINT * points;
        let segments = &self.segments;
        for rows in rows.chunks(wave) {
            let chunk = workers.chunk_len(rows.len(), rows.len().saturating_mul(work_each));
            let found: Vec<HistogramRows> = self.finishers.iter().map(|_| HistogramRows::default()).collect();
            let mut outputs = Vec::new();
            for (finisher, histograms) in self.finishers.iter_mut().zip(&found) {
                let next_row = finisher.rows.len();
                let (formula, rows) = finisher.append_rows(context, labels, rows)?;
                outputs.push(Target { formula, rows, next_row, histograms });
            }
            let tasks = rows.chunks(chunk).map(|rows| {
                (rows, outputs.iter_mut().map(|target| target.split_off(chunk)).collect::<Vec<_>>())
            });
            let unpooled = workers.map(tasks.collect(), |(rows, mut outputs)| {
                let mut states = vec![Vec::new(); segments.len()];
                let mut unpooled = Vec::new();
                let mut room = context.histogram_room();
                for &row in rows {
                    fill(row, segments, &mut states)?;
                    finish_series(context, &mut outputs, row, &states, unit, &mut room, &mut unpooled)?;
                }
                context.report.note(room.calculator.notes);
                Ok(unpooled)
            })?;
            for (finisher, histograms) in self.finishers.iter_mut().zip(&found) {
                histograms.give_to(&mut finisher.rows);
            }
            for Unpooled { finisher, row, windows } in unpooled.into_iter().flatten() {
                self.finishers[finisher].pool(context, labels, row, &windows)?;
            }
        }
        Ok(())
    }

    /// The output of each step, in the order in which they were added.
    pub(in crate::exec) fn into_outputs(self, context: Context<'_>) -> Result<Vec<Output>> {
        self.finishers.into_iter().map(|finisher| finisher.into_output(context)).collect()
    }
}

/// The windows of one series, on their way to a finisher's pool.
struct Unpooled {
    finisher: usize,
    row: u32,
    windows: SegmentStates,
}

/// Where one finisher's next results go.
struct Target<'a> {
    formula: &'a Formula,
    /// `None` if it pools them.
    rows: Option<RowsMut<'a>>,
    next_row: usize,
    histograms: &'a HistogramRows,
}

impl Target<'_> {
    /// Splits off the first `rows`.
    fn split_off(&mut self, rows: usize) -> Self {
        let first = Self { rows: self.rows.as_mut().map(|all| all.split_off(rows)), ..*self };
        self.next_row += rows;
        first
    }
}

/// Writes a series to the next row of each output. For a finisher that pools, it goes to `unpooled`.
fn finish_series(
    context: Context<'_>,
    outputs: &mut [Target<'_>],
    row: u32,
    states: &[SegmentStates],
    unit: TimeUnit,
    room: &mut HistogramRoom,
    unpooled: &mut Vec<Unpooled>,
) -> Result<()> {
    for (finisher, Target { formula, rows, next_row, histograms }) in outputs.iter_mut().enumerate() {
        let Some(out) = rows.as_mut().and_then(Iterator::next) else {
            unpooled.push(Unpooled { finisher, row, windows: formula.windows(states)? });
            continue;
        };
        formula.write(states, unit, room.row(out))?;
        histograms.add(context.memory, *next_row, &room.points)?;
        *next_row += 1;
    }
    Ok(())
}

/// Finish steps whose segments are built from raw samples.
pub(super) struct Segments {
    finishers: Finishers,
    steps: Vec<usize>,
}

impl Segments {
    pub(super) fn new(context: Context<'_>, finishers: Finishers, steps: Vec<usize>) -> Self {
        context.report.count(|statistics| statistics.segments += finishers.segments.len());
        Self { finishers, steps }
    }
}

impl Reader for Segments {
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
        self.finishers.add(context, batch.labels, &batch.rows, batch.unit, batch.samples_each(), build)
    }

    fn finish(self: Box<Self>, context: Context<'_>) -> Result<Vec<(usize, Output)>> {
        Ok(self.steps.into_iter().zip(self.finishers.into_outputs(context)?).collect())
    }
}
