//! The validated view of a series with histograms or start times.

use std::ops::Range;

use super::directory::{Directory, DirectoryEntry};
use super::sample::MixedSample;
use crate::error::{Result, expect_len};
use crate::histogram::{Histogram, Layout, Value};
use crate::rank::rank;
use crate::samples::Samples;
use crate::simd::prefetch;
use crate::time::TimeUnit;

/// One series of floats and histograms, in borrowed columns. See the [module's example](super).
#[derive(Clone, Copy, Debug)]
pub struct MixedSamples<'a> {
    /// The timestamps and values of all samples. A histogram has an arbitrary number as its value here.
    pub(crate) all: Samples<'a>,
    /// The start time of each sample, or empty if there are none.
    pub(crate) starts: &'a [i64],
    /// The directory's entry for each sample. It may be empty if all are floats.
    pub(crate) entries: &'a [DirectoryEntry],
    pub(super) layouts: &'a [Layout],
    pub(super) numbers: &'a [f64],
}

impl<'a> MixedSamples<'a> {
    /// A series of these float `samples`, without start times.
    #[inline]
    pub const fn new(samples: Samples<'a>) -> Self {
        Self { all: samples, starts: &[], entries: &[], layouts: &[], numbers: &[] }
    }

    /// Makes histograms of some samples. The `directory` must have been made of these samples and `numbers`.
    ///
    /// # Errors
    ///
    /// [`Error::Length`](crate::Error::Length) if the directory was made for another count of samples or
    /// numbers.
    pub fn with_histograms(self, directory: &'a Directory, numbers: &'a [f64]) -> Result<Self> {
        expect_len("samples", directory.entries.len(), self.len())?;
        expect_len("numbers of histograms", directory.numbers, numbers.len())?;
        Ok(Self { entries: &directory.entries, layouts: &directory.layouts, numbers, ..self })
    }

    /// Gives each sample a start time, or 0 for none. `rate`, `increase`, `irate` and `resets` then use them.
    ///
    /// # Errors
    ///
    /// [`Error::Length`](crate::Error::Length) unless there is one per sample.
    pub fn with_starts(self, starts: &'a [i64]) -> Result<Self> {
        expect_len("start times, one per sample", self.len(), starts.len())?;
        Ok(Self { starts, ..self })
    }

    /// These samples without their start times.
    #[must_use]
    pub const fn without_starts(self) -> Self {
        Self { starts: &[], ..self }
    }

    /// The number of samples.
    #[inline]
    pub const fn len(&self) -> usize {
        self.all.len()
    }

    /// Whether there is no sample.
    pub const fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The timestamps of all samples, in order.
    pub const fn timestamps(&self) -> &'a [i64] {
        self.all.timestamps
    }

    /// The unit of the timestamps and the start times.
    pub const fn unit(&self) -> TimeUnit {
        self.all.unit
    }

    /// Whether two samples may share a timestamp.
    pub const fn has_duplicates(&self) -> bool {
        self.all.facts.has_duplicates()
    }

    /// Whether a sample is a histogram.
    pub fn has_histograms(&self) -> bool {
        self.entries.iter().any(|entry| !entry.is_float())
    }

    /// Whether a sample has a start time.
    pub fn has_starts(&self) -> bool {
        self.starts.iter().any(|&start| start != 0)
    }

    /// The samples without their start times, if all are floats.
    pub fn as_floats(&self) -> Option<Samples<'a>> {
        (!self.has_histograms()).then_some(self.all)
    }

    /// Every sample, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = MixedSample<'a>> + DoubleEndedIterator + use<'a> {
        let samples = *self;
        (0..self.len()).map(move |position| samples.at(position))
    }

    /// The samples with `after < t ≤ until`.
    #[must_use]
    pub fn between(&self, after: i64, until: i64) -> Self {
        self.slice(self.positions_between(after, until))
    }

    /// The samples with `t ≤ until`.
    #[must_use]
    pub fn until(&self, until: i64) -> Self {
        self.slice(0..rank(self.all.timestamps, until))
    }

    pub(crate) fn positions_between(&self, after: i64, until: i64) -> Range<usize> {
        let end = rank(self.all.timestamps, until);
        rank(&self.all.timestamps[..end], after)..end
    }

    fn slice(&self, range: Range<usize>) -> Self {
        Self {
            starts: self.starts.get(range.clone()).unwrap_or_default(),
            entries: self.entries.get(range.clone()).unwrap_or_default(),
            all: self.all.slice(range),
            ..*self
        }
    }

    #[inline(always)]
    pub(crate) fn at(&self, position: usize) -> MixedSample<'a> {
        MixedSample {
            time: self.all.timestamps[position],
            start: self.starts.get(position).copied().unwrap_or(0),
            value: self.histogram(position).map_or(Value::Float(self.all.values[position]), Value::Histogram),
        }
    }

    #[inline]
    pub(crate) fn entry(&self, position: usize) -> DirectoryEntry {
        self.entries.get(position).copied().unwrap_or(DirectoryEntry::FLOAT)
    }

    #[inline]
    pub(crate) fn histogram(&self, position: usize) -> Option<Histogram<'a>> {
        self.entries.get(position)?.histogram(self.layouts, self.numbers)
    }

    /// Whether the values show a reset at a sample that is not the first. There must be no markers.
    #[inline(always)]
    pub(crate) fn falls_at(&self, position: usize) -> bool {
        if self.entry(position).is_float() || self.entry(position - 1).is_float() {
            self.at(position).falls_from(&self.at(position - 1))
        } else {
            self.entries[position].is_reset
        }
    }

    /// [`MixedSample::is_reset_after`] for the sample at `position` and the one before it. There must be no
    /// markers.
    #[inline(always)]
    pub(crate) fn is_reset_at(&self, position: usize) -> bool {
        self.falls_at(position)
            || !self.starts.is_empty() && self.at(position).restarts_after(&self.at(position - 1))
    }

    /// Prefetches the row of a histogram that will be read soon.
    #[inline]
    pub(crate) fn prefetch_row(&self, position: usize) {
        const NUMBERS_PER_LINE: usize = 8;
        const MOST_LINES: usize = 16;
        let Some(histogram) = self.histogram(position) else { return };
        for line in histogram.row.chunks(NUMBERS_PER_LINE).take(MOST_LINES) {
            prefetch(line.as_ptr().addr());
        }
    }
}

/// Memory for a copy of some of a series' samples. The rows of histograms are not copied.
#[derive(Debug, Default)]
pub(crate) struct FilteredSamples {
    timestamps: Vec<i64>,
    values: Vec<f64>,
    starts: Vec<i64>,
    entries: Vec<DirectoryEntry>,
}

impl FilteredSamples {
    /// The samples whose positions are `kept`.
    pub(crate) fn filter<'a>(
        &'a mut self,
        samples: MixedSamples<'a>,
        kept: impl Fn(usize) -> bool,
    ) -> MixedSamples<'a> {
        fn copy<'a, T: Copy>(column: &[T], kept: impl Fn(usize) -> bool, out: &'a mut Vec<T>) -> &'a [T] {
            out.clear();
            for (position, &item) in column.iter().enumerate() {
                if kept(position) {
                    out.push(item);
                }
            }
            out
        }
        let timestamps = copy(samples.all.timestamps, &kept, &mut self.timestamps);
        let values = copy(samples.all.values, &kept, &mut self.values);
        MixedSamples {
            all: Samples { timestamps, values, ..samples.all },
            starts: copy(samples.starts, &kept, &mut self.starts),
            entries: copy(samples.entries, &kept, &mut self.entries),
            ..samples
        }
    }
}
