//! The fold of any range of a list in constant time, without subtraction.

use std::ops::Range;

/// An associative operation.
pub(super) trait Monoid: Copy {
    const IDENTITY: Self;

    fn then(self, later: Self) -> Self;
}

/// A range is folded as: its ragged start, whole blocks from a table, its ragged end.
const BLOCK: usize = 4;

/// A disjoint sparse table over blocks of items.
///
/// Level `l` cuts the blocks into spans of `2^l`. It holds the fold from each block to the end of
/// its span for even spans, and from the start of its span for odd ones. Any two blocks lie in
/// such a pair of spans at the level of the highest bit in which their numbers differ.
#[derive(Debug)]
pub(super) struct RangeFold<T> {
    items: Vec<T>,
    levels: Vec<T>,
}

impl<T> Default for RangeFold<T> {
    fn default() -> Self {
        Self { items: Vec::new(), levels: Vec::new() }
    }
}

impl<T: Monoid> RangeFold<T> {
    pub(super) fn rebuild(&mut self, items: impl Iterator<Item = T>) {
        self.items.clear();
        self.items.extend(items);
        self.levels.clear();
        self.levels.extend(self.items.chunks_exact(BLOCK).map(|block| fold(T::IDENTITY, block)));
        let blocks = self.levels.len();
        for span in (1..).map(|level| 1 << level).take_while(|&span| span < blocks) {
            let level_start = self.levels.len();
            self.levels.extend_from_within(..blocks);
            for pair in self.levels[level_start..].chunks_mut(2 * span) {
                let (even, odd) = pair.split_at_mut(span.min(pair.len()));
                for block in (1..even.len()).rev() {
                    even[block - 1] = even[block - 1].then(even[block]);
                }
                for block in 1..odd.len() {
                    odd[block] = odd[block - 1].then(odd[block]);
                }
            }
        }
    }

    /// Short ranges are folded in order, so they round as a plain loop does.
    #[inline]
    pub(super) fn fold(&self, range: Range<usize>) -> T {
        if range.len() < 3 * BLOCK {
            return fold(T::IDENTITY, &self.items[range]);
        }
        let first = range.start.div_ceil(BLOCK);
        let last = range.end / BLOCK - 1;
        let level = &self.levels[(first ^ last).ilog2() as usize * (self.items.len() / BLOCK)..];
        let start = fold(T::IDENTITY, &self.items[range.start..first * BLOCK]);
        fold(start.then(level[first]).then(level[last]), &self.items[(last + 1) * BLOCK..range.end])
    }
}

#[inline(always)]
fn fold<T: Monoid>(start: T, items: &[T]) -> T {
    items.iter().fold(start, |folded, &item| folded.then(item))
}
