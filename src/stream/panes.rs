//! One series' panes in one chain.
//!
//! For long windows, closed panes are also kept merged into *coarse panes*. A window then merges the coarse
//! panes that lie wholly within it, and plain panes only at its two ends.

use std::ops::Range;

use windrow_kernels::Samples;
use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::pane::{Pane, merge_sliding};

use crate::error::Result;
use crate::exec::{MergeableState, pane_of};

pub(super) const PANES_PER_COARSE: i64 = 8;

/// Expired states are dropped once they are more than the number of states divided by this.
const EVICTION_DIVISOR: usize = 8;

/// The panes that hold a sample. Pane `k` is `((k − 1)·width, k·width]`.
#[derive(Debug, Default)]
pub(super) struct SeriesPanes {
    panes: PaneLevel,
    /// Coarse pane `c` is the merge of the panes from `c·PANES_PER_COARSE` up to the next coarse pane.
    coarse: PaneLevel,
    /// The coarse panes before this one have been merged.
    open_coarse: Option<i64>,
    /// Whether the series has had a histogram or a start time. All its states are mixed then.
    pub(super) is_mixed: bool,
}

/// States by ascending number.
#[derive(Debug, Default)]
struct PaneLevel {
    numbers: Vec<i64>,
    states: Vec<Pane<MergeableState>>,
}

impl PaneLevel {
    /// How many states have a lower number. Without gaps in the series, that needs no search.
    #[inline]
    fn rank(&self, number: i64) -> usize {
        match *self.numbers {
            [first, .., last] if last.abs_diff(first) as usize == self.numbers.len() - 1 => {
                number.saturating_sub(first).clamp(0, self.numbers.len() as i64) as usize
            }
            _ => self.numbers.partition_point(|&held| held < number),
        }
    }

    #[inline]
    fn merge_into(&self, merged: &mut Pane<MergeableState>, numbers: Range<i64>) -> Result<()> {
        for state in &self.states[self.rank(numbers.start)..self.rank(numbers.end)] {
            merged.merge(state)?;
        }
        Ok(())
    }

    /// Adds an empty state after all others.
    #[inline]
    fn open(&mut self, number: i64, empty: &MergeableState) {
        self.numbers.push(number);
        // Made in place: a copy would wait for the stores that made it.
        self.states.extend(std::iter::once_with(|| Pane::new(empty)));
    }

    /// Drops the states before a number, once they are enough to be worth moving the rest.
    fn evict(&mut self, oldest_kept: i64) {
        let expired = self.rank(oldest_kept);
        if expired > self.numbers.len() / EVICTION_DIVISOR {
            self.numbers.drain(..expired);
            self.states.drain(..expired);
        }
    }
}

fn pane_number(time: i64, width: i64) -> i64 {
    time.div_euclid(width) + i64::from(time.rem_euclid(width) != 0)
}

impl SeriesPanes {
    /// `None` unless the numbers ascend.
    pub(super) fn from_sorted(panes: Vec<(i64, Pane<MergeableState>)>, is_mixed: bool) -> Option<Self> {
        let (numbers, states): (Vec<i64>, _) = panes.into_iter().unzip();
        numbers.is_sorted_by(|a, b| a < b).then(|| Self {
            panes: PaneLevel { numbers, states },
            is_mixed,
            ..Self::default()
        })
    }

    pub(super) fn len(&self) -> usize {
        self.panes.numbers.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (i64, &Pane<MergeableState>)> {
        self.panes.numbers.iter().copied().zip(&self.panes.states)
    }

    /// Adds samples that follow all it holds, in panes of `width` ticks.
    #[inline]
    pub(super) fn add(&mut self, empty: &MergeableState, mut samples: Samples<'_>, width: i64) -> Result<()> {
        let mut last = self.panes.numbers.last().copied();
        while let Some(&first) = samples.timestamps().first() {
            // Usually it is the next pane, which needs no division.
            let is_in = |&number: &i64| {
                number
                    .checked_mul(width)
                    .is_some_and(|end| first <= end && end.abs_diff(first) < width.unsigned_abs())
            };
            let next = last.and_then(|last| last.checked_add(1)).filter(is_in);
            let number = next.unwrap_or_else(|| pane_number(first, width));
            let end = number.saturating_mul(width);
            let in_pane = samples.timestamps().iter().take_while(|&&timestamp| timestamp <= end).count();
            let (run, rest) = samples.split_at(in_pane);
            samples = rest;
            if last.replace(number) != Some(number) {
                self.panes.open(number, empty);
            }
            if let Some(pane) = self.panes.states.last_mut() {
                pane.add(run)?;
            }
        }
        Ok(())
    }

    /// Like [`add`](Self::add), for a series that has histograms or start times.
    pub(super) fn add_mixed(
        &mut self,
        empty: &MergeableState,
        mut samples: MixedSamples<'_>,
        width: i64,
    ) -> Result<()> {
        if !self.is_mixed {
            self.is_mixed = true;
            for pane in self.panes.states.iter_mut().chain(&mut self.coarse.states) {
                let last_time = pane.times().map_or(0, |(_, last, _)| last);
                *pane = Pane::from_parts(pane.state().to_mixed(last_time), pane.times());
            }
        }
        while let Some(&first) = samples.timestamps().first() {
            let number = pane_number(first, width);
            let end = number.saturating_mul(width);
            let pane = pane_of(empty, samples.until(end));
            samples = samples.between(end, i64::MAX);
            match self.panes.states.last_mut() {
                Some(open) if self.panes.numbers.last() == Some(&number) => open.merge(&pane)?,
                _ => {
                    self.panes.numbers.push(number);
                    self.panes.states.push(pane);
                }
            }
        }
        Ok(())
    }

    /// Merges the coarse panes that have become complete, given the number of the newest closed pane.
    pub(super) fn merge_coarse(&mut self, empty: &MergeableState, newest_closed: i64) -> Result<()> {
        let open_coarse = newest_closed.saturating_add(1).div_euclid(PANES_PER_COARSE);
        let first_unmerged = match self.open_coarse.replace(open_coarse) {
            Some(was_open) => self.panes.rank(was_open * PANES_PER_COARSE),
            None => 0,
        };
        let first_open = self.panes.rank(open_coarse * PANES_PER_COARSE).max(first_unmerged);
        let complete = &self.panes.numbers[first_unmerged..first_open];
        for numbers in
            complete.chunk_by(|a, b| a.div_euclid(PANES_PER_COARSE) == b.div_euclid(PANES_PER_COARSE))
        {
            let coarse = numbers[0].div_euclid(PANES_PER_COARSE);
            let mut merged = Pane::new(empty);
            self.panes.merge_into(&mut merged, coarse * PANES_PER_COARSE..(coarse + 1) * PANES_PER_COARSE)?;
            self.coarse.numbers.push(coarse);
            self.coarse.states.push(merged);
        }
        Ok(())
    }

    pub(super) fn evict(&mut self, newest_expired: i64) {
        self.panes.evict(newest_expired.saturating_add(1));
        self.coarse.evict(newest_expired.div_euclid(PANES_PER_COARSE));
    }

    /// The merge of the panes with these `numbers`, through coarse panes where it has them.
    #[inline]
    pub(super) fn merge(&self, empty: &MergeableState, numbers: Range<i64>) -> Result<Pane<MergeableState>> {
        let first_coarse =
            numbers.start.div_euclid(PANES_PER_COARSE) + i64::from(numbers.start % PANES_PER_COARSE != 0);
        let coarse_end = numbers.end.div_euclid(PANES_PER_COARSE).min(self.open_coarse.unwrap_or(i64::MIN));
        let coarse = first_coarse..coarse_end;
        let mut merged = Pane::new(empty);
        if coarse.is_empty() {
            self.panes.merge_into(&mut merged, numbers)?;
            return Ok(merged);
        }
        self.panes.merge_into(&mut merged, numbers.start..coarse.start * PANES_PER_COARSE)?;
        self.coarse.merge_into(&mut merged, coarse.clone())?;
        self.panes.merge_into(&mut merged, coarse.end * PANES_PER_COARSE..numbers.end)?;
        Ok(merged)
    }

    /// The merge of each of `windows`, which are ranges of numbers that move forwards.
    pub(super) fn slide(
        &self,
        empty: &MergeableState,
        windows: impl Iterator<Item = Range<i64>>,
        out: &mut Vec<Pane<MergeableState>>,
    ) -> Result<()> {
        // A long window holds all panes of a short-lived series at many points in a row. They are merged
        // once.
        let mut distinct = Vec::<Range<usize>>::new();
        let mut repeats = Vec::new();
        for window in windows {
            let held = self.panes.rank(window.start)..self.panes.rank(window.end);
            match repeats.last_mut() {
                Some(repeats) if distinct.last() == Some(&held) => *repeats += 1,
                _ => {
                    distinct.push(held);
                    repeats.push(1);
                }
            }
        }
        let (Some(first), Some(last)) = (distinct.first(), distinct.last()) else {
            return Ok(());
        };
        let read = first.start..last.end;
        for window in &mut distinct {
            *window = window.start - read.start..window.end - read.start;
        }
        let states = self.panes.states[read].to_vec();
        Ok(merge_sliding(empty, states, &distinct, |nth, pane| out.resize(out.len() + repeats[nth], pane))?)
    }
}
