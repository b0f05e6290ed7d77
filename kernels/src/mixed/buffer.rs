//! A series with histograms or start times, in memory of its own.

use super::directory::{Directory, DirectoryEntry};
use super::sample::MixedSample;
use super::samples::MixedSamples;
use crate::error::{Error, Result};
use crate::histogram::{ResetHint, Value};
use crate::samples::{Facts, Samples};
use crate::time::TimeUnit;
use crate::words::{WordReader, WordWriter};

/// Owned [`MixedSamples`], which are validated as they are added.
///
/// ```
/// use windrow_kernels::TimeUnit;
/// use windrow_kernels::histogram::Value;
/// use windrow_kernels::mixed::{MixedBuffer, MixedSample};
///
/// let mut buffer = MixedBuffer::new();
/// buffer.push(MixedSample::new(20_000, Value::Float(3.0)).with_start(5_000));
/// assert!(buffer.samples(TimeUnit::Milliseconds)?.has_starts());
/// # Ok::<(), windrow_kernels::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MixedBuffer {
    timestamps: Vec<i64>,
    values: Vec<f64>,
    /// The start time of each sample. Empty until a sample has one.
    starts: Vec<i64>,
    /// Which samples are histograms. Empty until one is.
    directory: Directory,
    numbers: Vec<f64>,
    facts: Facts,
    /// The first sample that is earlier than the one before it.
    first_unsorted: Option<usize>,
    /// The newest sample that is no marker.
    last_non_marker: Option<usize>,
}

impl MixedBuffer {
    /// A buffer without samples.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.timestamps.len()
    }

    /// Whether there is no sample.
    pub fn is_empty(&self) -> bool {
        self.timestamps.is_empty()
    }

    /// The timestamps, in the order in which they were added.
    pub fn timestamps(&self) -> &[i64] {
        &self.timestamps
    }

    /// The samples, in the order in which they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = MixedSample<'_>> + DoubleEndedIterator {
        self.view(TimeUnit::default()).iter()
    }

    /// About how much memory its samples take.
    pub fn bytes(&self) -> usize {
        (2 * self.len() + self.starts.len()) * size_of::<i64>() + self.directory.bytes()
    }

    /// Removes every sample, and keeps the memory.
    pub fn clear(&mut self) {
        self.timestamps.clear();
        self.values.clear();
        self.starts.clear();
        self.directory.clear();
        self.numbers.clear();
        self.facts = Facts::default();
        self.first_unsorted = None;
        self.last_non_marker = None;
    }

    /// Adds a sample.
    pub fn push(&mut self, sample: MixedSample<'_>) {
        let previous =
            self.last_non_marker.and_then(|position| self.view(TimeUnit::default()).histogram(position));
        let is_reset =
            sample.value.histogram().zip(previous).is_some_and(|(now, before)| now.is_reset_after(before));
        self.push_with_reset(sample, is_reset);
    }

    /// Adds samples. The resets between them are not looked for again.
    pub fn extend(&mut self, samples: MixedSamples<'_>) {
        // The first sample that is no marker gets a new predecessor, so it must be compared again.
        let mut keeps_predecessor = false;
        for (position, sample) in samples.iter().enumerate() {
            if keeps_predecessor {
                self.push_with_reset(sample, samples.entry(position).is_reset);
            } else {
                self.push(sample);
                keeps_predecessor = !sample.is_marker();
            }
        }
    }

    /// Adds a sample, given whether it is a histogram that was reset since the previous one.
    #[inline]
    fn push_with_reset(&mut self, sample: MixedSample<'_>, is_reset: bool) {
        let position = self.len();
        let last_time = self.timestamps.last().copied();
        if last_time > Some(sample.time) {
            self.first_unsorted.get_or_insert(position);
        }
        let value = sample.value.float().unwrap_or(0.0);
        self.facts = self.facts.joined(Facts::of_values(&[value]), last_time == Some(sample.time));
        self.timestamps.push(sample.time);
        self.values.push(value);
        if sample.start != 0 || !self.starts.is_empty() {
            self.starts.resize(position, 0);
            self.starts.push(sample.start);
        }
        match sample.value {
            Value::Histogram(histogram) => {
                self.directory.entries.resize(position, DirectoryEntry::FLOAT);
                self.directory.push(&mut self.numbers, histogram, is_reset);
            }
            Value::Float(_) if self.directory.entries.is_empty() => {}
            Value::Float(_) => self.directory.entries.push(DirectoryEntry::FLOAT),
        }
        if !sample.is_marker() {
            self.last_non_marker = Some(position);
        }
    }

    /// Sorts the samples by time. Those at one time keep their order. A histogram's hint that there was no
    /// reset is dropped if sorting puts other samples between it and the one that it was added after.
    pub fn sort(&mut self) {
        if self.first_unsorted.is_none() {
            return;
        }
        let unsorted = std::mem::take(self);
        let times = &unsorted.timestamps;
        let mut order: Vec<usize> = (0..times.len()).collect();
        order.sort_by_key(|&position| times[position]);
        let mut earlier_time = None;
        for same_time in order.chunk_by(|&a, &b| times[a] == times[b]) {
            for &position in same_time {
                let sample = unsorted.view(TimeUnit::default()).at(position);
                let old_predecessor = position.checked_sub(1).map(|before| times[before]);
                let has_new_predecessor = old_predecessor.is_some() && old_predecessor < earlier_time;
                let denies_reset =
                    sample.value.histogram().is_some_and(|histogram| histogram.hint() == ResetHint::No);
                self.push(if has_new_predecessor && denies_reset { sample.detached() } else { sample });
            }
            earlier_time = Some(times[same_time[0]]);
        }
    }

    /// The samples, whose times count in `unit`.
    ///
    /// # Errors
    ///
    /// [`Error::Unsorted`] unless the samples are in time order (see [`sort`](Self::sort)), and
    /// [`Error::TooManySamples`] above [`Samples::MAX_LEN`].
    #[inline]
    pub fn samples(&self, unit: TimeUnit) -> Result<MixedSamples<'_>> {
        if let Some(index) = self.first_unsorted {
            return Err(Error::Unsorted { index });
        }
        Samples::with_facts(&self.timestamps, &self.values, unit, self.facts)?;
        Ok(self.view(unit))
    }

    #[inline]
    fn view(&self, unit: TimeUnit) -> MixedSamples<'_> {
        MixedSamples {
            all: Samples { timestamps: &self.timestamps, values: &self.values, unit, facts: self.facts },
            starts: &self.starts,
            entries: &self.directory.entries,
            layouts: &self.directory.layouts,
            numbers: &self.numbers,
        }
    }

    /// The buffer that gave these [words](MixedSamples::to_words).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSummary`] if they are damaged.
    #[doc(hidden)]
    pub fn from_words(words: &[u64]) -> Result<Self> {
        let mut buffer = Self::new();
        let mut reader = WordReader::new(words);
        while !reader.is_done() {
            MixedSample::decode(&mut reader, |sample| buffer.push(sample))?;
        }
        Ok(buffer)
    }
}

impl MixedSamples<'_> {
    /// The samples as numbers, to store. Every later release reads them back.
    #[doc(hidden)]
    pub fn to_words(&self) -> Vec<u64> {
        let mut out = WordWriter::default();
        for sample in self.iter() {
            sample.encode(&mut out);
        }
        out.words
    }
}

impl MixedSample<'_> {
    pub(crate) fn encode(&self, out: &mut WordWriter) {
        out.word(self.time as u64);
        out.word(self.start as u64);
        out.value(self.value);
    }

    /// Reads the next sample, and passes it to `take`.
    pub(crate) fn decode<T>(
        reader: &mut WordReader<'_>,
        take: impl FnOnce(MixedSample<'_>) -> T,
    ) -> Result<T> {
        let time = reader.word()? as i64;
        let start = reader.word()? as i64;
        reader.value(|value| take(MixedSample { time, start, value }))
    }
}
