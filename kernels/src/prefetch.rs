//! Loading the next samples while the current ones are computed on.
//!
//! Reading a series waits on memory, and computing on it leaves memory idle. So each phase of the
//! computation asks for a share of the next series, a few cache lines at a time:
//!
//! 1. A [`PrefetchTarget`] names the memory to load.
//! 2. A [`PrefetchQueue`] holds what is left of the target, and hands each [`Phase`] its share.
//! 3. The phase's loop advances a [`Prefetcher`] through that share, once in each iteration.
//!
//! None of this affects a result.

use std::cell::Cell;

use crate::samples::Samples;
use crate::simd::prefetch;

const CACHE_LINE: usize = 64;

/// How many samples [`Samples::prefetch`] asks for.
const HEAD_SAMPLES: usize = 256;

/// The addresses of samples that will be read soon. They are never dereferenced.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PrefetchTarget {
    timestamps: usize,
    values: usize,
    /// How much to load of each of the two columns.
    bytes: usize,
}

impl PrefetchTarget {
    #[inline]
    pub(crate) fn of(samples: &Samples<'_>) -> Self {
        Self {
            timestamps: samples.timestamps.as_ptr().addr(),
            values: samples.values.as_ptr().addr(),
            // The last value may lie in a line of its own.
            bytes: size_of_val(samples.values) + CACHE_LINE - size_of::<f64>(),
        }
    }

    /// For samples whose timestamps will not be read. The halves of the values serve as the two columns.
    #[inline]
    pub(crate) fn values_only(self) -> Self {
        let half = self.bytes.div_ceil(2);
        Self { timestamps: self.values + half, values: self.values, bytes: half }
    }

    /// For samples of which `others` will be read in place of the timestamps.
    #[inline]
    pub(crate) fn values_with(self, others: &[f64]) -> Self {
        Self { timestamps: others.as_ptr().addr(), ..self }
    }

    /// Limits the loads to this many `samples`.
    #[inline]
    pub(crate) fn limited(self, samples: usize) -> Self {
        Self { bytes: self.bytes.min(samples * size_of::<f64>() + CACHE_LINE), ..self }
    }
}

/// Asks for the cache lines at both ends of a column.
#[inline(always)]
pub(crate) fn prefetch_ends<T>(column: &[T]) {
    let std::ops::Range { start, end } = column.as_ptr_range();
    for address in
        [start.addr(), start.addr() + CACHE_LINE, end.addr() - 1, end.addr().wrapping_sub(CACHE_LINE)]
    {
        prefetch(address);
    }
}

/// Asks for all cache lines of a short column at once.
#[inline(always)]
fn prefetch_column<T>(column: &[T]) {
    let std::ops::Range { start, end } = column.as_ptr_range();
    let mut line = start.addr() / CACHE_LINE * CACHE_LINE;
    while line < end.addr() {
        prefetch(line);
        line += CACHE_LINE;
    }
}

impl Samples<'_> {
    /// Asks the processor to load the first few hundred samples into its cache, and returns at once. A host
    /// that copies a series together from chunks can halve that time by calling this two chunks ahead.
    #[inline]
    #[doc(hidden)]
    pub fn prefetch(&self) {
        let (head, _) = self.split_at(HEAD_SAMPLES);
        prefetch_column(head.timestamps);
        prefetch_column(head.values);
    }
}

/// The phases of an evaluation, in their order.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Search,
    DropScan,
    /// Building the states of panes, or prefix counts.
    Build,
    Slide,
    Formula,
}

impl Phase {
    /// The phase's share, in eighths, of the loads that are left. That is about its share of the time that is
    /// left.
    #[inline(always)]
    const fn eighths(self) -> usize {
        match self {
            Self::Search => 1,
            Self::DropScan => 2,
            Self::Build => 4,
            Self::Slide => 5,
            Self::Formula => 8,
        }
    }
}

/// The loads that no phase has taken on yet.
#[derive(Debug, Default)]
pub(crate) struct PrefetchQueue(Cell<PrefetchTarget>);

impl PrefetchQueue {
    pub(crate) fn new(target: PrefetchTarget) -> Self {
        Self(Cell::new(target))
    }

    /// Takes the share of a `phase`, and spreads it over a loop of this many `iterations`.
    #[inline(always)]
    pub(crate) fn take(&self, phase: Phase, iterations: usize) -> Prefetcher {
        let PrefetchTarget { timestamps, values, bytes } = self.0.get();
        let share = bytes * phase.eighths() / 8;
        let bytes_per_iteration = if bytes == 0 { 0 } else { share.div_ceil(iterations.max(1)) };
        let taken = bytes.min(bytes_per_iteration * iterations);
        self.0.set(PrefetchTarget {
            timestamps: timestamps + taken,
            values: values + taken,
            bytes: bytes - taken,
        });
        Prefetcher { next: timestamps, bytes_per_iteration, to_values: values.wrapping_sub(timestamps) }
    }
}

/// Asks for some more bytes of both columns in each iteration of a loop.
#[derive(Clone, Copy)]
pub(crate) struct Prefetcher {
    /// The address of the next timestamp to ask for.
    next: usize,
    bytes_per_iteration: usize,
    /// The distance in memory from a timestamp to its value.
    to_values: usize,
}

impl Prefetcher {
    /// A copy for a loop that does the work of this many `iterations` in one.
    #[inline(always)]
    pub(crate) fn for_iterations_at_once(self, iterations: usize) -> Self {
        Self { bytes_per_iteration: self.bytes_per_iteration * iterations, ..self }
    }

    /// Continues from where a `copy` of this prefetcher has got to.
    #[inline(always)]
    pub(crate) fn catch_up(&mut self, copy: Self) {
        self.next = copy.next;
    }

    /// Prefetches the bytes of one iteration. Every call asks for equally many cache lines, even if for some
    /// twice, so that its branch is predicted.
    #[inline(always)]
    pub(crate) fn advance(&mut self) {
        let mut line = self.next;
        self.next += self.bytes_per_iteration;
        while line < self.next {
            prefetch(line);
            prefetch(line.wrapping_add(self.to_values));
            line += CACHE_LINE;
        }
    }
}
