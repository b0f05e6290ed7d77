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

    /// No more than `samples` of them.
    #[inline]
    pub(crate) fn limited(self, samples: usize) -> Self {
        Self { bytes: self.bytes.min(samples * size_of::<f64>() + CACHE_LINE), ..self }
    }
}

/// The addresses of one column of a short series.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lines(usize, usize);

impl Lines {
    #[inline(always)]
    pub(crate) fn of<T>(column: &[T]) -> Self {
        let std::ops::Range { start, end } = column.as_ptr_range();
        Self(start.addr() / CACHE_LINE * CACHE_LINE, end.addr())
    }

    #[inline(always)]
    pub(crate) fn load(self) {
        let Self(mut line, end) = self;
        while line < end {
            prefetch(line);
            line += CACHE_LINE;
        }
    }
}

impl Samples<'_> {
    /// Asks the processor to load the first few hundred samples, and returns at once. Called two
    /// chunks ahead, it halves the time that joining a series' chunks takes.
    #[inline]
    pub fn prefetch(&self) {
        let head = self.split_at(256).0;
        Lines::of(head.timestamps).load();
        Lines::of(head.values).load();
    }
}

/// The phases in their order. Each takes on this many eighths of the loads that are left, which is
/// about its share of the time that is left.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Search = 1,
    DropScan = 2,
    Summaries = 4,
    Slide = 5,
    Formula = 8,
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
        let stride = if bytes == 0 { 0 } else { (bytes * phase as usize / 8).div_ceil(steps.max(1)) };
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
    /// Every step asks for equally many lines, even if for some twice, so that its branch is predicted.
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
