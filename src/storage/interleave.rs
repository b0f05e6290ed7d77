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
        for run in &runs {
            duplicates.append(run, out)?;
        }
        return Ok(());
    }
    while let (Some(&of_earlier), Some(&of_later)) =
        (earlier.timestamps().first(), later.timestamps().first())
    {
        if of_earlier <= of_later {
            move_until(&mut earlier, of_later, duplicates, out)?;
        } else {
            move_until(&mut later, of_earlier, duplicates, out)?;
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

/// Where a run goes on. Runs take their turns in the order of these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NextSample {
    time: i64,
    /// The position of the run.
    run: usize,
}

/// Adds the samples of any number of runs to `out`. A run enters the heap only when its time has
/// come, so the heap holds no more runs than overlap at one time.
pub(super) fn interleave(
    runs: &mut [Samples<'_>],
    duplicates: Duplicates,
    out: &mut SampleCopy,
) -> Result<(), i64> {
    let next_of =
        |run: usize, samples: &Samples<'_>| Some(NextSample { time: *samples.timestamps().first()?, run });
    // The earliest of the runs that have not begun is at the end.
    let mut waiting: Vec<_> =
        runs.iter().enumerate().filter_map(|(run, samples)| next_of(run, samples)).collect();
    waiting.sort_unstable_by_key(|&next| Reverse(next));
    let mut begun = BinaryHeap::<Reverse<NextSample>>::new();
    loop {
        if let Some(next) = waiting.pop_if(|next| begun.peek().is_none_or(|Reverse(top)| *next < *top)) {
            begun.push(Reverse(next));
        }
        let Some(Reverse(NextSample { run, .. })) = begun.pop() else {
            return Ok(());
        };
        let others = begun.peek().map(|Reverse(top)| top).into_iter().chain(waiting.last());
        let limit = others.map(|next| next.time).min().unwrap_or(i64::MAX);
        move_until(&mut runs[run], limit, duplicates, out)?;
        if let Some(next) = next_of(run, &runs[run]) {
            begun.push(Reverse(next));
        }
    }
}

/// Moves the first sample of `run` to `out`, and those after it that are before `limit`.
#[inline]
fn move_until(
    run: &mut Samples<'_>,
    limit: i64,
    duplicates: Duplicates,
    out: &mut SampleCopy,
) -> Result<(), i64> {
    let count = 1 + run.timestamps()[1..].iter().take_while(|&&time| time < limit).count();
    let (moved, rest) = run.split_at(count);
    *run = rest;
    duplicates.append(&moved, out)
}
