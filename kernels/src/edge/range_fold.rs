//! The fold of any range of a list in constant time, without subtraction.

use std::ops::Range;

/// An associative operation.
pub(super) trait Monoid: Copy {
    const IDENTITY: Self;

    fn then(self, later: Self) -> Self;
}

/// A range is folded as: its ragged start, whole groups from a table, its ragged end.
const GROUP_LEN: usize = 4;

/// A disjoint sparse table over groups of items.
///
/// Level `l` cuts the groups into sections of `2^l`. It holds the fold from each group to the end of its
/// section for even sections, and from the start of its section for odd ones. Any two groups lie in such a
/// pair of sections at the level of the highest bit in which their numbers differ.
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
        self.levels.extend(self.items.chunks_exact(GROUP_LEN).map(|group| fold(T::IDENTITY, group)));
        let groups = self.levels.len();
        for section_len in (1..).map(|level| 1 << level).take_while(|&len| len < groups) {
            let level_start = self.levels.len();
            self.levels.extend_from_within(..groups);
            for pair in self.levels[level_start..].chunks_mut(2 * section_len) {
                let (even, odd) = pair.split_at_mut(section_len.min(pair.len()));
                for group in (1..even.len()).rev() {
                    even[group - 1] = even[group - 1].then(even[group]);
                }
                for group in 1..odd.len() {
                    odd[group] = odd[group - 1].then(odd[group]);
                }
            }
        }
    }

    /// Short ranges are folded in order, so they round as a plain loop does.
    #[inline]
    pub(super) fn fold(&self, range: Range<usize>) -> T {
        if range.len() < 3 * GROUP_LEN {
            return fold(T::IDENTITY, &self.items[range]);
        }
        let first = range.start.div_ceil(GROUP_LEN);
        let last = range.end / GROUP_LEN - 1;
        let groups = self.items.len() / GROUP_LEN;
        let level = &self.levels[(first ^ last).ilog2() as usize * groups..];
        let start = fold(T::IDENTITY, &self.items[range.start..first * GROUP_LEN]);
        fold(start.then(level[first]).then(level[last]), &self.items[(last + 1) * GROUP_LEN..range.end])
    }
}

#[inline(always)]
fn fold<T: Monoid>(start: T, items: &[T]) -> T {
    items.iter().fold(start, |folded, &item| folded.then(item))
}
