//! Loading the next samples while the current ones are computed on.
//!
//! A series is searched and scanned, which waits on memory, and then computed on, which leaves
//! memory idle. Asking for the next series during the second phase overlaps the two.

use crate::samples::Samples;
use crate::simd::prefetch;

const CACHE_LINE: usize = 64;

/// Beyond this many lines of a column for four points, the search skips most timestamps.
const MOST_LINES_PER_STEP: usize = 4;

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

    /// Spreads the loads over a loop of this many `steps`.
    #[inline(always)]
    pub(crate) fn over(self, steps: usize) -> Loader {
        let lines = (1..=MOST_LINES_PER_STEP)
            .find(|lines| lines * steps * CACHE_LINE >= self.bytes - self.bytes / 16)
            .unwrap_or(0);
        Loader { upcoming: self, stride: lines * CACHE_LINE, done: 0 }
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

pub(crate) struct Loader {
    upcoming: Upcoming,
    stride: usize,
    done: usize,
}

impl Loader {
    #[inline(always)]
    pub(crate) fn step(&mut self) {
        let until = self.upcoming.bytes.min(self.done + self.stride);
        while self.done < until {
            prefetch(self.upcoming.timestamps + self.done);
            prefetch(self.upcoming.values + self.done);
            self.done += CACHE_LINE;
        }
    }
}
