//! One group of a [fold](super): cutting its members into sum blocks, and merging the blocks in order.

use windrow_kernels::reduce::Accumulator;

use crate::error::Result;
use crate::exec::context::Context;

/// The sizes of blocks decide where sums are cut, so a change to them changes the bits of results.
const MIN_BLOCK_LEN: usize = 4;
const MAX_BLOCK_LEN: usize = 256;
const BLOCKS_PER_DOUBLING: usize = 4;

/// The ordinal after the block that holds `ordinal`. Blocks start small, to give a few series
/// several threads, and grow, so that many series need few merges.
fn block_end(ordinal: usize) -> usize {
    let power_of_two_below = 1 << (ordinal | 1).ilog2();
    let len = (power_of_two_below / BLOCKS_PER_DOUBLING).clamp(MIN_BLOCK_LEN, MAX_BLOCK_LEN);
    (ordinal / len + 1) * len
}

/// The members of a group that are added to one accumulator, as far as one batch has them.
#[derive(Clone, Copy)]
pub(in crate::exec) struct SumBlock<'a> {
    /// The group's members from this block on. The first `len` are the block's; the rest can be prefetched.
    onward: &'a [u32],
    len: usize,
}

impl<'a> SumBlock<'a> {
    pub(in crate::exec) fn members(self) -> &'a [u32] {
        &self.onward[..self.len]
    }

    /// The members, and up to this many `more` that follow them.
    pub(in crate::exec) fn with_next(self, more: usize) -> &'a [u32] {
        &self.onward[..self.onward.len().min(self.len + more)]
    }
}

#[derive(Default)]
pub(super) struct GroupState {
    /// How many members have been added.
    next_ordinal: usize,
    /// The complete blocks, merged in order.
    pub(super) total: Option<Accumulator>,
    /// The last block, while it still lacks members.
    pub(super) open: Option<Accumulator>,
    /// The most bytes that the histograms of `total` and `open` have taken, which the budget has counted.
    histogram_bytes: usize,
}

impl GroupState {
    /// Cuts the group's next `members` at the ends of blocks.
    pub(super) fn blocks<'m>(&self, mut members: &'m [u32]) -> impl Iterator<Item = SumBlock<'m>> + use<'m> {
        let mut ordinal = self.next_ordinal;
        std::iter::from_fn(move || {
            let block = SumBlock { onward: members, len: members.len().min(block_end(ordinal) - ordinal) };
            members = &members[block.len..];
            ordinal += block.len;
            (block.len > 0).then_some(block)
        })
    }

    /// Takes the accumulator `built`, to which the members of the next `block` were just added. A complete
    /// block is merged into the total, and its accumulator may go to `idle` to be used again.
    pub(super) fn push_block(
        &mut self,
        block: SumBlock<'_>,
        built: Accumulator,
        idle: &mut Vec<Accumulator>,
    ) -> Result<()> {
        let is_complete = self.next_ordinal + block.len == block_end(self.next_ordinal);
        self.next_ordinal += block.len;
        self.open = Some(built);
        if is_complete {
            self.close_block(idle)?;
        }
        Ok(())
    }

    /// Merges the open block, if there is one, into the total.
    pub(super) fn close_block(&mut self, idle: &mut Vec<Accumulator>) -> Result<()> {
        let Some(open) = self.open.take() else { return Ok(()) };
        match &mut self.total {
            Some(total) => {
                total.merge(&open)?;
                idle.push(open);
            }
            None => self.total = Some(open),
        }
        Ok(())
    }

    /// Counts what its histograms have grown by. Their size is not known in advance: it follows the buckets.
    #[inline]
    pub(super) fn count_histograms(&mut self, context: Context<'_>) -> Result<()> {
        let bytes: usize = self.total.iter().chain(&self.open).map(Accumulator::histogram_bytes).sum();
        if bytes > self.histogram_bytes {
            let growth = bytes - self.histogram_bytes;
            self.histogram_bytes = bytes;
            context.memory.reserve(1, growth)?;
        }
        Ok(())
    }
}
