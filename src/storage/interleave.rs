//! Putting runs of samples that overlap in time order.
//!
//! The run with the earliest next sample gives all that it has before the next sample of any other.
//! At one time, an earlier run comes first. Both functions fail with the time of a refused conflict.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use windrow_kernels::Samples;

use crate::series::{Duplicates, SampleCopy};

/// Adds the samples of two runs to `out`.
pub(super) fn interleave_pair<'a>(
    mut earlier: Samples<'a>,
    mut later: Samples<'a>,
    duplicates: Duplicates,
    out: &mut SampleCopy,
) -> Result<(), i64> {
    if let Some(runs) = without_repeat(earlier, later).or_else(|| without_repeat(later, earlier)) {
        return runs.iter().try_for_each(|run| duplicates.append(run, out));
    }
    while let (Some(&of_earlier), Some(&of_later)) =
        (earlier.timestamps().first(), later.timestamps().first())
    {
        if of_earlier <= of_later {
            give_until(&mut earlier, of_later, duplicates, out)?;
        } else {
            give_until(&mut later, of_earlier, duplicates, out)?;
        }
    }
    duplicates.append(if earlier.is_empty() { &later } else { &earlier }, out)
}

/// `first` and what `second` adds to it, if `second` starts with an exact copy of the end of `first`.
/// That is how files and replicas usually overlap.
#[inline]
fn without_repeat<'a>(first: Samples<'a>, second: Samples<'a>) -> Option<[Samples<'a>; 2]> {
    if first.facts().has_duplicates() || second.facts().has_duplicates() {
        return None;
    }
    let start = second.timestamps().first()?;
    let overlap = first.timestamps().iter().rev().take_while(|&time| time >= start).count();
    let (_, end) = first.split_at(first.len() - overlap);
    let (repeat, rest) = second.split_at(overlap);
    let bits = |samples: Samples<'a>| {
        samples.timestamps().iter().zip(samples.values().iter().map(|value| value.to_bits()))
    };
    bits(end).eq(bits(repeat)).then_some([first, rest])
}

/// Adds the samples of any number of runs to `out`. A run enters the heap only when its time has
/// come, so the heap holds no more runs than overlap at one time.
pub(super) fn interleave(
    runs: &mut [Samples<'_>],
    duplicates: Duplicates,
    out: &mut SampleCopy,
) -> Result<(), i64> {
    // Both hold the time of a run's next sample, and the run's position. The earliest waits at the end.
    let mut waiting: Vec<(i64, usize)> =
        runs.iter().enumerate().filter_map(|(nth, run)| Some((*run.timestamps().first()?, nth))).collect();
    waiting.sort_unstable_by_key(|&next| Reverse(next));
    let mut begun = BinaryHeap::<Reverse<(i64, usize)>>::new();
    loop {
        if let Some(next) = waiting.pop_if(|next| begun.peek().is_none_or(|top| *next < top.0)) {
            begun.push(Reverse(next));
        }
        let Some(Reverse((_, nth))) = begun.pop() else {
            return Ok(());
        };
        let others = begun.peek().map(|top| &top.0).into_iter().chain(waiting.last());
        let limit = others.map(|&(time, _)| time).min().unwrap_or(i64::MAX);
        give_until(&mut runs[nth], limit, duplicates, out)?;
        if let Some(&next) = runs[nth].timestamps().first() {
            begun.push(Reverse((next, nth)));
        }
    }
}

/// Moves the first sample of `run` to `out`, and those after it that are before `limit`.
#[inline]
fn give_until(
    run: &mut Samples<'_>,
    limit: i64,
    duplicates: Duplicates,
    out: &mut SampleCopy,
) -> Result<(), i64> {
    let count = 1 + run.timestamps()[1..].iter().take_while(|&&time| time < limit).count();
    let (given, rest) = run.split_at(count);
    *run = rest;
    duplicates.append(&given, out)
}
