//! The values of a sliding window, in order.
//!
//! The samples of the next few windows are sorted once. A window is then a bit set over those
//! ranks: a sample enters or leaves by flipping a bit, and a cursor finds the k-th set bit close to
//! where it was for the last window.
//!
//! ```text
//! values by position   7  2  9  4  5      ranks by position   3  0  4  1  2
//! sorted               2  4  5  7  9
//! window 0..3          1  0  0  1  1      holds 2, 7 and 9
//! window 1..4          1  1  0  0  1      7 has left, and 4 has entered
//! ```

use std::ops::Range;

use crate::buffer::room;
use crate::error::Result;
use crate::interrupt::{Meter, POLL_INTERVAL};
use crate::points::{WORD, set_bits};

/// About how many windows' worth of samples are sorted at a time. Each sort covers its first window again.
const WINDOWS_PER_SORT: usize = 4;

/// Overlapping windows sort at least this many samples at a time, however short they are.
const LEAST_SORTED: usize = 32;

/// A place in the bit set: a word, and the number of set bits before that word.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    word: usize,
    below: usize,
}

#[derive(Debug, Default)]
pub(crate) struct SlidingOrder {
    /// The positions of the samples that are sorted.
    sorted_range: Range<usize>,
    /// The positions of the samples in the current window.
    window: Range<usize>,
    /// The working memory of [`sort`](Self::sort).
    keys: Vec<u64>,
    /// The values in ascending order, with NaN first.
    sorted: Vec<f64>,
    /// For each sample of `sorted_range`, the index of its value in `sorted`.
    ranks: Vec<u32>,
    /// A bit for each value in `sorted`, which is set if the current window holds it.
    members: Vec<u64>,
    pub(crate) cursor: Cursor,
}

/// An integer that orders as the float does, with every NaN first.
#[inline(always)]
pub(crate) fn sort_key(value: f64) -> u64 {
    let bits = value.to_bits();
    let key = bits ^ (((bits as i64) >> 63) as u64 | 1 << 63);
    if value.is_nan() { 0 } else { key }
}

impl SlidingOrder {
    /// Forgets what was sorted. Call it before the first window of another series.
    pub(crate) fn reset(&mut self) {
        self.sorted_range = 0..0;
    }

    /// Moves to a non-empty `window`, which starts and ends no earlier than the last.
    #[inline(always)]
    pub(crate) fn advance(
        &mut self,
        values: &[f64],
        window: Range<usize>,
        overlapping: bool,
        meter: &Meter<'_>,
    ) -> Result<()> {
        if window.end > self.sorted_range.end {
            let len =
                if overlapping { (WINDOWS_PER_SORT * window.len()).max(LEAST_SORTED) } else { window.len() };
            self.sort(values, window.start..values.len().min(window.start + len), meter)?;
        }
        meter.charge(window.end - self.window.end + 1)?;
        let first = self.sorted_range.start;
        let held = &self.window;
        let leaving = &self.ranks[held.start - first..window.start.min(held.end) - first];
        let entering = &self.ranks[window.start.max(held.end) - first..window.end - first];
        let members = &mut self.members[..];
        let cursor = self.cursor;
        // Flips the bits of `ranks`, and counts those that lie in words before the cursor's.
        let mut flip = |ranks: &[u32]| {
            ranks.iter().fold(0, |below, &rank| {
                members[rank as usize / WORD] ^= 1 << (rank as usize % WORD);
                below + usize::from((rank as usize / WORD) < cursor.word)
            })
        };
        self.cursor.below = cursor.below - flip(leaving) + flip(entering);
        self.window = window;
        Ok(())
    }

    /// Sorts plain integers, which is twice as fast as sorting pairs: a key's low bits give way
    /// to its position, and the rare keys that then tie are put right afterwards.
    fn sort(&mut self, values: &[f64], range: Range<usize>, meter: &Meter<'_>) -> Result<()> {
        let values = &values[range.clone()];
        let position_mask = values.len().next_power_of_two() as u64 - 1;
        let position = |key: u64| (key & position_mask) as usize;
        self.keys.clear();
        self.keys.extend(
            values.iter().enumerate().map(|(at, &value)| sort_key(value) & !position_mask | at as u64),
        );
        sort_interruptibly(&mut self.keys, meter)?;

        let sorted = room(&mut self.sorted, values.len());
        let ranks = room(&mut self.ranks, values.len());
        // Writes the values and ranks in the order of `keys`, and says whether the values are in order.
        let mut place = |keys: &[u64]| {
            let mut last = 0;
            let mut in_order = true;
            for (rank, (&key, slot)) in keys.iter().zip(&mut *sorted).enumerate() {
                *slot = values[position(key)];
                ranks[position(key)] = rank as u32;
                in_order &= last <= sort_key(*slot);
                last = sort_key(*slot);
            }
            in_order
        };
        if !place(&self.keys) {
            for ties in self.keys.chunk_by_mut(|a, b| a | position_mask == b | position_mask) {
                ties.sort_unstable_by_key(|&key| sort_key(values[position(key)]));
            }
            place(&self.keys);
        }
        self.members.clear();
        self.members.resize(values.len().div_ceil(WORD), 0);
        self.window = range.start..range.start;
        self.cursor = Cursor::default();
        self.sorted_range = range;
        Ok(())
    }

    /// The window's value of rank `nth`, found from `cursor`, which is left there.
    #[inline(always)]
    pub(crate) fn nth(&self, cursor: &mut Cursor, nth: usize) -> f64 {
        let count = |word: usize| self.members[word].count_ones() as usize;
        while cursor.below > nth {
            cursor.word -= 1;
            cursor.below -= count(cursor.word);
        }
        while cursor.below + count(cursor.word) <= nth {
            cursor.below += count(cursor.word);
            cursor.word += 1;
        }
        self.sorted[cursor.word * WORD + nth_set_bit(self.members[cursor.word], (nth - cursor.below) as u32)]
    }

    /// The window's values in order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = f64> {
        set_bits(&self.members).map(|rank| self.sorted[rank])
    }
}

/// The position of the `nth` set bit of `word`. It halves the word six times, without a branch.
#[inline(always)]
fn nth_set_bit(word: u64, mut nth: u32) -> usize {
    let mut position = 0;
    for half in [32, 16, 8, 4, 2, 1] {
        let in_lower_half = ((word >> position) & ((1 << half) - 1)).count_ones();
        let upper = u32::from(nth >= in_lower_half).wrapping_neg();
        nth -= in_lower_half & upper;
        position += half & upper;
    }
    position as usize
}

/// Sorts `keys`. A long list is first halved around its median, so that the interrupt is polled in between.
fn sort_interruptibly(keys: &mut [u64], meter: &Meter<'_>) -> Result<()> {
    meter.charge(keys.len())?;
    if keys.len() <= POLL_INTERVAL {
        keys.sort_unstable();
        return Ok(());
    }
    let (lower, _, upper) = keys.select_nth_unstable(keys.len() / 2);
    sort_interruptibly(lower, meter)?;
    sort_interruptibly(upper, meter)
}
