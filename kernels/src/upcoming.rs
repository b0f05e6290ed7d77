//! Loading the next samples while the current ones are computed on.
//!
//! Reading a series waits on memory, and computing on it leaves memory idle. So each phase of the
//! computation asks for a share of the next series, a few lines at a time.

use std::cell::Cell;

use crate::samples::Samples;
use crate::simd::prefetch;

const CACHE_LINE: usize = 64;

/// The addresses of samples that will be read soon. They are never dereferenced.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Upcoming {
    timestamps: usize,
    values: usize,
    bytes: usize,
}

impl Upcoming {
    #[inline]
    pub(crate) fn of(samples: &Samples<'_>) -> Self {
        Self {
            timestamps: samples.timestamps.as_ptr().addr(),
            values: samples.values.as_ptr().addr(),
            // The last value may lie in a line of its own.
            bytes: size_of_val(samples.values) + CACHE_LINE - size_of::<f64>(),
        }
    }

    /// For samples whose timestamps will not be read. The halves of the values stand in for the two columns.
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
    pub fn prefetch(&self) {
        let head = self.split_at(256).0;
        prefetch_column(head.timestamps);
        prefetch_column(head.values);
    }
}

/// The phases of an evaluation, in their order.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Search,
    DropScan,
    Summaries,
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
            Self::Summaries => 4,
            Self::Slide => 5,
            Self::Formula => 8,
        }
    }
}

/// The loads that no phase has taken on yet.
#[derive(Debug, Default)]
pub(crate) struct Pending(Cell<Upcoming>);

impl Pending {
    pub(crate) fn new(upcoming: Upcoming) -> Self {
        Self(Cell::new(upcoming))
    }

    /// Spreads the loads of a `phase` over its loop of this many `steps`.
    #[inline(always)]
    pub(crate) fn take(&self, phase: Phase, steps: usize) -> Loader {
        let Upcoming { timestamps, values, bytes } = self.0.get();
        let stride = if bytes == 0 { 0 } else { (bytes * phase.eighths() / 8).div_ceil(steps.max(1)) };
        let taken = bytes.min(stride * steps);
        self.0.set(Upcoming { timestamps: timestamps + taken, values: values + taken, bytes: bytes - taken });
        Loader { next: timestamps, stride, to_values: values.wrapping_sub(timestamps) }
    }
}

/// Asks for `stride` more bytes of both columns at each step.
#[derive(Clone, Copy, Default)]
pub(crate) struct Loader {
    next: usize,
    stride: usize,
    to_values: usize,
}

impl Loader {
    /// The loader for a loop that takes this many `steps` at once.
    #[inline(always)]
    pub(crate) fn in_steps_of(self, steps: usize) -> Self {
        Self { stride: self.stride * steps, ..self }
    }

    /// Continues from where a `copy` of this loader has got to.
    #[inline(always)]
    pub(crate) fn catch_up(&mut self, copy: Self) {
        self.next = copy.next;
    }

    /// Prefetches the next `stride` bytes. Every step asks for equally many lines, even if for some twice, so
    /// that its branch is predicted.
    #[inline(always)]
    pub(crate) fn step(&mut self) {
        let mut line = self.next;
        self.next += self.stride;
        while line < self.next {
            prefetch(line);
            prefetch(line.wrapping_add(self.to_values));
            line += CACHE_LINE;
        }
    }
}
