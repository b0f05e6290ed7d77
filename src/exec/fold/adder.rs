//! Adding one batch of series to the groups of a [fold](super), on all threads.
//!
//! Small groups are gathered into morsels, each for one thread. A group that is larger than a morsel has its
//! blocks built side by side.

use std::ops::Range;

use windrow_kernels::reduce::{Accumulator, Reducer};
use windrow_kernels::{Dialect, Grid};

use super::group::{GroupState, SumBlock};
use crate::error::Result;
use crate::exec::accumulate::finish_row;
use crate::exec::context::Context;
use crate::exec::histograms::HistogramRows;
use crate::exec::resources::Worker;
use crate::labels::Members;
use crate::series::{Matrix, RowsMut};

/// A round has a few blocks for each thread, and as many more as have this many points together.
const ROUND_BLOCKS_PER_THREAD: usize = 4;
const ROUND_EXTRA_POINTS: usize = 1 << 18;
const MAX_ROUND_BLOCKS: usize = 64;

/// A worker keeps this many idle accumulators for its next morsel. The rest go to the shared pool.
const IDLE_ACCUMULATORS_PER_WORKER: usize = 2;

/// Adds the members of a block to an accumulator, in order.
pub(in crate::exec) type Feed<'a> =
    dyn Fn(SumBlock<'_>, &mut Accumulator, &mut Worker) -> Result<()> + Sync + 'a;

/// What all accumulators of a fold have in common.
#[derive(Clone, Copy)]
pub(super) struct AccumulatorSpec {
    pub(super) reducer: Reducer,
    pub(super) dialect: Dialect,
    pub(super) grid: Grid,
}

impl AccumulatorSpec {
    /// The size of one accumulator, without its histograms.
    pub(super) fn bytes(self) -> usize {
        self.grid.points() * Accumulator::BYTES_PER_POINT
    }
}

pub(super) struct BatchAdder<'a> {
    pub(super) context: Context<'a>,
    pub(super) spec: AccumulatorSpec,
    pub(super) feed: &'a Feed<'a>,
    /// The batch's series, by group.
    pub(super) members: Members,
    /// Samples and points to get through for one series.
    pub(super) work_each: usize,
    /// The histograms of the groups that it finishes.
    pub(super) histograms: HistogramRows,
}

/// Consecutive groups for one thread. It has either their `states` or their rows of the result.
struct GroupMorsel<'a> {
    groups: Range<usize>,
    states: Option<&'a mut [GroupState]>,
    out: Option<RowsMut<'a>>,
}

impl BatchAdder<'_> {
    /// Adds the series to the `states` of their groups.
    pub(super) fn add_to(&self, states: &mut [GroupState]) -> Result<()> {
        self.run(Some(states), None)
    }

    /// Adds up each group from nothing, and writes it to its row of `result`.
    pub(super) fn finish_to(&self, result: &mut Matrix) -> Result<()> {
        self.run(None, Some(result.all_rows_mut()))?;
        self.histograms.give_to(result);
        Ok(())
    }

    fn run<'m>(&self, mut states: Option<&'m mut [GroupState]>, mut out: Option<RowsMut<'m>>) -> Result<()> {
        let workers = self.context.workers;
        let series = self.members.iter().map(<[u32]>::len).sum::<usize>();
        let morsel_len = workers.morsel_len(series, series.saturating_mul(self.work_each));
        let group_count = self.members.iter().len();
        let mut morsels = Vec::new();
        let mut first_group = 0;
        let mut gathered_series = 0;
        for (group, members) in self.members.iter().enumerate() {
            gathered_series += members.len();
            if gathered_series >= morsel_len || group + 1 == group_count {
                let groups = first_group..group + 1;
                morsels.push(GroupMorsel {
                    states: states.as_mut().and_then(|states| states.split_off_mut(..groups.len())),
                    out: out.as_mut().map(|out| out.split_off(groups.len())),
                    groups,
                });
                first_group = group + 1;
                gathered_series = 0;
            }
        }
        workers.for_each(morsels, |morsel| {
            workers.pool().with_worker(|worker| self.add_morsel(morsel, morsel_len, worker))
        })
    }

    fn add_morsel(&self, morsel: GroupMorsel<'_>, morsel_len: usize, worker: &mut Worker) -> Result<()> {
        let GroupMorsel { groups, states, mut out } = morsel;
        let mut states = states.into_iter().flatten();
        for group in groups {
            let members = self.members.of(group);
            let mut fresh = GroupState::default();
            let state = states.next().unwrap_or(&mut fresh);
            if members.len() > morsel_len && self.context.workers.threads() > 1 {
                self.add_in_parallel(state, members)?;
            } else {
                self.add_in_turn(state, members, worker)?;
            }
            if let Some(out) = out.as_mut().and_then(Iterator::next) {
                fresh.close_block(&mut worker.accumulators)?;
                if let Some(total) = fresh.total {
                    finish_row(self.context, &total, group, out, &self.histograms)?;
                    worker.accumulators.push(total);
                }
            }
        }
        let kept = worker.accumulators.len().min(IDLE_ACCUMULATORS_PER_WORKER);
        self.context.workers.pool().give_accumulators(worker.accumulators.drain(kept..));
        Ok(())
    }

    /// Builds the blocks of `members` one after another, on this thread.
    fn add_in_turn(&self, group: &mut GroupState, members: &[u32], worker: &mut Worker) -> Result<()> {
        for block in group.blocks(members) {
            let built = self.build_block(group.open.take(), block, worker)?;
            group.push_block(block, built, &mut worker.accumulators)?;
            group.count_histograms(self.context)?;
        }
        Ok(())
    }

    /// Builds the blocks of `members` side by side, a *round* at a time to bound memory, and merges them in
    /// order.
    fn add_in_parallel(&self, group: &mut GroupState, members: &[u32]) -> Result<()> {
        let Context { workers, memory, .. } = self.context;
        let wanted =
            ROUND_BLOCKS_PER_THREAD * workers.threads() + ROUND_EXTRA_POINTS / self.spec.grid.points();
        let round_len = wanted.min(MAX_ROUND_BLOCKS);
        memory.fits(round_len.min(members.len()), self.spec.bytes())?;
        let blocks: Vec<SumBlock<'_>> = group.blocks(members).collect();
        for round in blocks.chunks(round_len) {
            // Only the first block can continue an open accumulator.
            let morsels = round.iter().map(|&block| (group.open.take(), block)).collect();
            let round_memory = memory.new_account();
            let accumulators = workers.map(morsels, |(open, block)| {
                let built = workers.pool().with_worker(|worker| self.build_block(open, block, worker))?;
                round_memory.reserve(1, built.histogram_bytes())?;
                Ok(built)
            })?;
            let mut idle = Vec::new();
            for (built, &block) in accumulators.into_iter().zip(round) {
                group.push_block(block, built, &mut idle)?;
            }
            workers.pool().give_accumulators(idle.into_iter());
            drop(round_memory);
            group.count_histograms(self.context)?;
        }
        Ok(())
    }

    /// Feeds `block` to the `open` accumulator that an earlier batch began, or else to an empty one.
    fn build_block(
        &self,
        open: Option<Accumulator>,
        block: SumBlock<'_>,
        worker: &mut Worker,
    ) -> Result<Accumulator> {
        let mut built = open.unwrap_or_else(|| self.empty_accumulator(worker));
        built.set_mode(self.context.query.mode);
        (self.feed)(block, &mut built, worker)?;
        Ok(built)
    }

    /// Uses the memory of an idle accumulator if the worker or the pool has one.
    #[inline]
    fn empty_accumulator(&self, worker: &mut Worker) -> Accumulator {
        let AccumulatorSpec { reducer, dialect, grid } = self.spec;
        let backend = self.context.backend;
        match worker.accumulators.pop().or_else(|| self.context.workers.pool().take_accumulator()) {
            Some(mut idle) => {
                idle.reset(reducer, dialect, grid.points(), backend);
                idle
            }
            None => Accumulator::new(reducer, dialect, grid.points(), backend),
        }
    }
}
