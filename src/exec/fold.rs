//! *Folding*: aggregating series as they are produced, so that memory is groups × points.
//!
//! `sum by (job)` does not need its input as a matrix. It needs one *accumulator* per group, which holds a
//! running state at each point. The series of a group are its *members*. Each is added to the accumulator,
//! and can then be forgotten.
//!
//! Float addition depends on its order, so threads may not simply take any members. A member's *ordinal* is
//! the number of members that its group had before it. Members are cut into *blocks* at fixed ordinals. Each
//! block is added up from nothing, and the blocks are merged in order into the group's *total*. So neither
//! threads nor batches can change the bits.
//!
//! ```text
//! One group of 13 members, which come in two batches: 0 to 9, and 10 to 12.
//!
//! ordinals   0 1 2 3 | 4 5 6 7 | 8 9 10 11 | 12
//! blocks        a         b          c        d
//!
//! batch 1    builds a and b, perhaps side by side, and begins c      total: a + b        open: c
//! batch 2    goes on with c, and begins d                            total: (a + b) + c  open: d
//! finish     merges the open block                                   total: ((a + b) + c) + d
//! ```
//!
//! The caller supplies a [`Feed`], which adds one block's members to an accumulator. A feed may evaluate the
//! rollup as it goes, so that a series' results never reach a matrix.

use std::ops::Range;

use windrow_kernels::reduce::{Accumulator, Reducer};
use windrow_kernels::{Dialect, Grid};

use super::accumulate::{add_row, finish_row};
use super::context::Context;
use super::histograms::HistogramRows;
use super::resources::Worker;
use super::totals::Totals;
use crate::error::Result;
use crate::labels::{Grouping, Groups, LabelIndex, LabelTable, Members};
use crate::plan::Op;
use crate::series::{Matrix, RowsMut, Span};

/// The most blocks of one group that are computed side by side.
const BLOCKS_PER_ROUND: usize = 64;

/// Series that are neighbours in memory are mostly in different groups, so going through one group after
/// another would visit each page once per group. They are therefore added in *lots* of this many, provided
/// that the states of all groups stay in the cache from lot to lot.
const LOT_SERIES: usize = 1 << 14;
/// The most groups × points whose states are taken to stay in the cache.
const CACHED_POINTS: usize = 1 << 16;

/// A result with more points is worth finding the span of each group for.
const LARGE_RESULT: usize = 1 << 20;

/// The ordinal after the block that holds `ordinal`. Blocks start small, to give a few series
/// several threads, and grow, so that many series need few merges.
fn block_end(ordinal: usize) -> usize {
    let len = ((1 << (ordinal | 1).ilog2()) / 4).clamp(4, 256);
    (ordinal / len + 1) * len
}

/// Series to add. A *member* is a position in `rows`.
pub(super) struct Series<'a> {
    pub(super) labels: &'a LabelTable,
    pub(super) rows: &'a [u32],
    /// Whether a label is still there when a series is added. A rollup may have dropped the metric name.
    pub(super) keeps: &'a dyn Fn(&str) -> bool,
    /// Where a member may have points.
    pub(super) span: &'a dyn Fn(u32) -> Span,
    /// Samples and points to get through for one series.
    pub(super) work_each: usize,
}

/// The members of one block.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    /// The group's members from this block on. The first `len` are the block's; the rest can be loaded ahead.
    onward: &'a [u32],
    len: usize,
}

impl<'a> Block<'a> {
    pub(super) fn members(self) -> &'a [u32] {
        &self.onward[..self.len]
    }

    /// The members, and up to this many `more` that follow them.
    pub(super) fn with_next(self, more: usize) -> &'a [u32] {
        &self.onward[..self.onward.len().min(self.len + more)]
    }
}

/// Adds the members of a block to an accumulator, in order.
pub(super) type Feed<'a> = dyn Fn(Block<'_>, &mut Accumulator, &mut Worker) -> Result<()> + Sync + 'a;

/// An aggregation that is under way: its groups so far, and the state of each.
pub(super) struct Fold {
    shape: Shape,
    grouping: Grouping,
    /// The labels of each of `groups`.
    labels: LabelIndex,
    groups: Vec<Group>,
    /// Set if all series came at once, and no state had to be kept.
    result: Option<Matrix>,
}

/// What all accumulators of a fold have in common.
#[derive(Clone, Copy)]
struct Shape {
    reducer: Reducer,
    dialect: Dialect,
    grid: Grid,
}

#[derive(Default)]
struct Group {
    /// How many series have been added, which is the ordinal of the next.
    members: usize,
    /// The complete blocks, merged in order.
    total: Option<Accumulator>,
    /// The last block, while it still lacks members.
    open: Option<Accumulator>,
    /// The most bytes that the histograms of `total` and `open` have taken, which the budget has counted.
    histogram_bytes: usize,
}

impl Fold {
    /// `None` unless `op` is an aggregation that can be folded.
    pub(super) fn new(op: &Op, dialect: Dialect, grid: Grid) -> Option<Self> {
        let Op::Aggregate(aggregate) = op else {
            return None;
        };
        let shape = Shape { reducer: aggregate.function.reducer()?, dialect, grid };
        Some(Self {
            shape,
            grouping: aggregate.grouping.clone(),
            labels: LabelIndex::default(),
            groups: Vec::new(),
            result: None,
        })
    }

    /// Aggregates a whole matrix.
    pub(super) fn matrix(mut self, context: Context<'_>, input: &Matrix) -> Result<Matrix> {
        self.add_matrix(context, input, true)?;
        self.finish(context)
    }

    /// [`add`](Self::add) for the rows of a matrix.
    pub(super) fn add_matrix(&mut self, context: Context<'_>, input: &Matrix, is_all: bool) -> Result<()> {
        let series = Series {
            labels: &input.labels,
            rows: &input.labels.all_rows(),
            keeps: &|_| true,
            span: &|member| input.mixed_row(member as usize).span(),
            work_each: input.points_each(),
        };
        self.add(context, &series, is_all, &|block, accumulator, _| {
            input.mixed_rows_at(block.members()).try_for_each(|row| add_row(context, accumulator, row))
        })
    }

    /// Adds `series` to their groups, through `feed`.
    ///
    /// `is_all` says that no other series come before or after. Each group may then be finished as soon as it
    /// is added up, and its state need not be kept.
    pub(super) fn add(
        &mut self,
        context: Context<'_>,
        series: &Series<'_>,
        is_all: bool,
        feed: &Feed<'_>,
    ) -> Result<()> {
        let is_key = |name: &str| self.grouping.keeps(name) && (series.keeps)(name);
        let found = Groups::of(series.labels, series.rows, is_key);
        let keys = series.labels.take(&found.first_rows, is_key);
        let shape = self.shape;
        let work_each = series.work_each;
        let len = series.rows.len();
        let addition = |part: Range<usize>| Addition {
            context,
            shape,
            feed,
            members: found.members_in(part),
            work_each,
            histograms: HistogramRows::default(),
        };
        let result_points = found.len().saturating_mul(shape.grid.points());
        let at_once = if result_points <= CACHED_POINTS { LOT_SERIES } else { len.max(1) };
        let accumulator_bytes = self.shape.grid.points() * Accumulator::BYTES_PER_POINT;
        if is_all && len <= at_once {
            context
                .memory
                .reserve(2 * context.workers.threads().min(series.rows.len()), accumulator_bytes)?;
            let addition = addition(0..len);
            let result = if result_points > LARGE_RESULT {
                let span =
                    |members: &[u32]| Span::around(members.iter().map(|&member| (series.span)(member)));
                context.matrix(keys, shape.grid, &addition.members.iter().map(span).collect::<Vec<_>>())?
            } else {
                context.dense_matrix(keys, shape.grid)?
            };
            let result = self.result.insert(result);
            addition.run(None, Some(result.all_rows_mut()))?;
            addition.histograms.give_to(result);
            return Ok(());
        }
        let ids: Vec<usize> =
            (0..keys.len()).map(|key| self.labels.intern(keys.row(key).iter()) as usize).collect();
        context.memory.reserve(2 * (self.labels.len() - self.groups.len()), accumulator_bytes)?;
        self.groups.resize_with(self.labels.len(), Group::default);
        let mut touched: Vec<Group> = ids.iter().map(|&id| std::mem::take(&mut self.groups[id])).collect();
        (0..len)
            .step_by(at_once)
            .try_for_each(|first| addition(first..len.min(first + at_once)).run(Some(&mut touched), None))?;
        ids.into_iter().zip(touched).for_each(|(id, group)| self.groups[id] = group);
        Ok(())
    }

    pub(super) fn finish(mut self, context: Context<'_>) -> Result<Matrix> {
        match self.result.take() {
            Some(result) => Ok(result),
            None => self.into_totals()?.finish(context),
        }
    }

    /// The state of each group. No series may have been added with `is_all`.
    pub(super) fn into_totals(self) -> Result<Totals> {
        let Shape { reducer, dialect, grid } = self.shape;
        let mut accumulators = Vec::with_capacity(self.groups.len());
        for mut group in self.groups {
            group.close_block(&mut Vec::new())?;
            accumulators.extend(group.total);
        }
        Ok(Totals { reducer, dialect, grid, labels: self.labels, accumulators })
    }
}

impl Group {
    /// Takes the accumulator of the next block, to which this many `members` were just added. A complete
    /// block is merged into the total, and its accumulator may go to `idle` to be used again.
    fn take_block(&mut self, block: Accumulator, members: usize, idle: &mut Vec<Accumulator>) -> Result<()> {
        let is_complete = self.members + members == block_end(self.members);
        self.members += members;
        self.open = Some(block);
        if is_complete { self.close_block(idle) } else { Ok(()) }
    }

    fn close_block(&mut self, idle: &mut Vec<Accumulator>) -> Result<()> {
        match (&mut self.total, self.open.take()) {
            (Some(total), Some(block)) => total.merge(&block).map(|()| idle.push(block))?,
            (None, block) => self.total = block,
            (_, None) => {}
        }
        Ok(())
    }

    /// Counts what its histograms have grown by. Only the buckets tell how much those take.
    #[inline]
    fn count_histograms(&mut self, context: Context<'_>) -> Result<()> {
        let bytes: usize = self.total.iter().chain(&self.open).map(Accumulator::histogram_bytes).sum();
        if bytes > self.histogram_bytes {
            context.memory.reserve(1, bytes - std::mem::replace(&mut self.histogram_bytes, bytes))?;
        }
        Ok(())
    }

    /// Cuts the group's next `members` at the ends of blocks.
    fn blocks<'m>(&self, mut members: &'m [u32]) -> impl Iterator<Item = Block<'m>> + use<'m> {
        let mut ordinal = self.members;
        std::iter::from_fn(move || {
            let block = Block { onward: members, len: members.len().min(block_end(ordinal) - ordinal) };
            members = &members[block.len..];
            ordinal += block.len;
            (block.len > 0).then_some(block)
        })
    }
}

/// Adding one lot of series to their groups.
struct Addition<'a> {
    context: Context<'a>,
    shape: Shape,
    feed: &'a Feed<'a>,
    members: Members,
    work_each: usize,
    /// The histograms of the groups that this addition finishes.
    histograms: HistogramRows,
}

impl Addition<'_> {
    /// Adds the lot. Groups continue from their `states` if those are given, and are finished to `out` if
    /// that is.
    ///
    /// Small groups are gathered into tasks, each for one thread. A group that is larger than a task has its
    /// blocks built side by side.
    fn run(&self, mut states: Option<&mut [Group]>, mut out: Option<RowsMut<'_>>) -> Result<()> {
        let series = self.members.iter().map(<[u32]>::len).sum::<usize>();
        let task_len = self.context.workers.chunk_len(series, series.saturating_mul(self.work_each));
        let mut tasks = Vec::new();
        let mut first = 0;
        let mut held = 0;
        for (group, members) in self.members.iter().enumerate() {
            held += members.len();
            if held >= task_len || group + 1 == self.members.iter().len() {
                let len = group + 1 - first;
                tasks.push((
                    first..group + 1,
                    states.as_mut().and_then(|states| states.split_off_mut(..len)),
                    out.as_mut().map(|out| out.split_off(len)),
                ));
                (first, held) = (group + 1, 0);
            }
        }
        self.context.workers.for_each(tasks, |(groups, states, mut out)| {
            let mut states = states.into_iter().flatten();
            self.context.workers.pool().with_worker(|worker| {
                for (row, members) in groups.map(|group| (group, self.members.of(group))) {
                    let mut fresh = Group::default();
                    let group = states.next().unwrap_or(&mut fresh);
                    if members.len() > task_len && self.context.workers.threads() > 1 {
                        self.add_in_parallel(group, members)?;
                    } else {
                        self.add_in_turn(group, members, worker)?;
                    }
                    let Some(out) = out.as_mut().and_then(Iterator::next) else { continue };
                    fresh.close_block(&mut worker.accumulators)?;
                    if let Some(total) = fresh.total {
                        finish_row(self.context, &total, (row, out), &self.histograms)?;
                        worker.accumulators.push(total);
                    }
                }
                let surplus = worker.accumulators.len().min(2)..;
                self.context.workers.pool().give_accumulators(worker.accumulators.drain(surplus));
                Ok(())
            })
        })
    }

    /// Builds the blocks of `members` one after another, on this thread.
    fn add_in_turn(&self, group: &mut Group, members: &[u32], worker: &mut Worker) -> Result<()> {
        for block in group.blocks(members) {
            let built = self.build_block(group.open.take(), block, worker)?;
            group.take_block(built, block.len, &mut worker.accumulators)?;
            group.count_histograms(self.context)?;
        }
        Ok(())
    }

    /// Builds the blocks of `members` side by side, a *round* at a time to bound memory, and merges them in
    /// order.
    fn add_in_parallel(&self, group: &mut Group, members: &[u32]) -> Result<()> {
        let per_round =
            BLOCKS_PER_ROUND.min(4 * self.context.workers.threads() + (1 << 18) / self.shape.grid.points());
        self.context
            .memory
            .fits(per_round.min(members.len()), self.shape.grid.points() * Accumulator::BYTES_PER_POINT)?;
        for round in group.blocks(members).collect::<Vec<_>>().chunks(per_round) {
            let tasks = round.iter().map(|&block| (group.open.take(), block)).collect();
            let round_memory = self.context.memory.another();
            let blocks = self.context.workers.map(tasks, |(open, block)| {
                let built = self
                    .context
                    .workers
                    .pool()
                    .with_worker(|worker| self.build_block(open, block, worker))?;
                round_memory.reserve(1, built.histogram_bytes()).map(|()| built)
            })?;
            let mut idle = Vec::new();
            blocks
                .into_iter()
                .zip(round)
                .try_for_each(|(built, block)| group.take_block(built, block.len, &mut idle))?;
            self.context.workers.pool().give_accumulators(idle.into_iter());
            drop(round_memory);
            group.count_histograms(self.context)?;
        }
        Ok(())
    }

    /// Feeds `block` to the `open` accumulator that an earlier lot began, or else to an empty one.
    fn build_block(
        &self,
        open: Option<Accumulator>,
        block: Block<'_>,
        worker: &mut Worker,
    ) -> Result<Accumulator> {
        let Shape { reducer, dialect, grid } = self.shape;
        let backend = self.context.backend;
        let mut built = open.unwrap_or_else(|| {
            match worker.accumulators.pop().or_else(|| self.context.workers.pool().take_accumulator()) {
                Some(mut idle) => {
                    idle.reset(reducer, dialect, grid.points(), backend);
                    idle
                }
                None => Accumulator::new(reducer, dialect, grid.points(), backend),
            }
        });
        built.set_mode(self.context.query.mode);
        (self.feed)(block, &mut built, worker).map(|()| built)
    }
}
