//! A run of one series' samples, in the host's memory or in the host's encoding.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample};
use windrow_kernels::{Samples, TimeUnit};

use crate::error::{Error, Result};
use crate::series::{NativeHistogram, SampleCopy};

/// Samples of one series, in time order. Chunks may have any length, and may overlap.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub(super) content: ChunkContent<'a>,
    /// No sample is before `first`, or after `last`.
    pub(super) first: i64,
    pub(super) last: i64,
}

#[derive(Clone, Copy)]
pub(super) enum ChunkContent<'a> {
    Borrowed(Samples<'a>),
    Mixed(&'a MixedBuffer),
    Encoded { decoder: &'a dyn Decoder, key: u64, len: u32, is_mixed: bool },
}

impl<'a> Chunk<'a> {
    /// Samples that lie in memory as columns.
    ///
    /// [`Samples::new`] reads the columns to validate them. To do that once, and not in each query,
    /// keep the chunk's [`facts`](Samples::facts) and use [`Samples::with_facts`].
    ///
    /// Series that each have one such chunk share their search if their timestamps lie in the same memory.
    #[inline]
    pub fn borrowed(samples: Samples<'a>) -> Self {
        let first = samples.timestamps().first().copied().unwrap_or(i64::MAX);
        let last = samples.timestamps().last().copied().unwrap_or(i64::MIN);
        Self { content: ChunkContent::Borrowed(samples), first, last }
    }

    /// [`borrowed`](Self::borrowed), for a host whose index knows that the samples lie within `times`.
    /// The columns are then not read before their series is evaluated, which saves a cache miss or a
    /// page fault for each chunk.
    #[inline]
    pub fn borrowed_within(samples: Samples<'a>, times: RangeInclusive<i64>) -> Self {
        let (first, last) = times.into_inner();
        Self { content: ChunkContent::Borrowed(samples), first, last }
    }

    /// Samples that `decoder` gives for `key`, when and if they are needed.
    ///
    /// All of them must lie within `times`, in the storage's unit. `len` is about how many there are;
    /// it serves to share out the work, and for the statistics.
    #[inline]
    pub fn encoded(decoder: &'a dyn Decoder, key: u64, times: RangeInclusive<i64>, len: usize) -> Self {
        let (first, last) = times.into_inner();
        let len = u32::try_from(len).unwrap_or(u32::MAX);
        Self { content: ChunkContent::Encoded { decoder, key, len, is_mixed: false }, first, last }
    }

    /// Samples in memory that may be native histograms or have start times, in the storage's unit.
    pub fn mixed(samples: &'a MixedBuffer) -> Self {
        let first = samples.timestamps().first().copied().unwrap_or(i64::MAX);
        let last = samples.timestamps().last().copied().unwrap_or(i64::MIN);
        Self { content: ChunkContent::Mixed(samples), first, last }
    }

    /// [`encoded`](Self::encoded), for samples that may be native histograms or have start times.
    pub fn encoded_mixed(decoder: &'a dyn Decoder, key: u64, times: RangeInclusive<i64>, len: usize) -> Self {
        let mut chunk = Self::encoded(decoder, key, times, len);
        if let ChunkContent::Encoded { is_mixed, .. } = &mut chunk.content {
            *is_mixed = true;
        }
        chunk
    }

    #[inline]
    pub(super) fn is_mixed(&self) -> bool {
        matches!(self.content, ChunkContent::Mixed(_) | ChunkContent::Encoded { is_mixed: true, .. })
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        match self.content {
            ChunkContent::Borrowed(samples) => samples.len(),
            ChunkContent::Mixed(samples) => samples.len(),
            ChunkContent::Encoded { len, .. } => len as usize,
        }
    }

    /// Whether it may have a sample at `times`.
    #[inline]
    pub(super) fn meets(&self, times: &RangeInclusive<i64>) -> bool {
        self.first <= *times.end() && *times.start() <= self.last
    }

    #[inline]
    pub(super) fn lies_within(&self, times: &RangeInclusive<i64>) -> bool {
        *times.start() <= self.first && self.last <= *times.end()
    }

    /// Fails unless its sorted `timestamps` lie within the times that it was listed with.
    #[inline]
    pub(super) fn check_spans(&self, timestamps: &[i64]) -> Result<()> {
        match timestamps {
            [first, ..] if *first < self.first => Err(self.refuse_time(*first)),
            [.., last] if *last > self.last => Err(self.refuse_time(*last)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn refuse_time(&self, timestamp: i64) -> Error {
        let chunk = match self.content {
            ChunkContent::Encoded { key, .. } => format!("the chunk {key}"),
            _ => "a chunk".to_owned(),
        };
        let Self { first, last, .. } = self;
        let reason = format_args!(
            "{chunk} has a sample at {timestamp}, outside the times {first}..={last} that it was listed with"
        );
        Error::input("storage", reason)
    }

    /// Its samples, if they are floats in memory.
    #[inline]
    pub(super) fn in_memory(&self) -> Option<Samples<'a>> {
        match self.content {
            ChunkContent::Borrowed(samples) => Some(samples),
            ChunkContent::Mixed(_) | ChunkContent::Encoded { .. } => None,
        }
    }
}

impl fmt::Debug for Chunk<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunk").field("span", &(self.first..=self.last)).field("len", &self.len()).finish()
    }
}

/// Where a chunk is among those of all listings. Of two samples at one time, the lower place comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ChunkPlace {
    pub(super) listing: u32,
    pub(super) position: u32,
}

impl ChunkPlace {
    #[inline(always)]
    pub(super) fn among<'b, 'a>(self, listings: &'b [Vec<Chunk<'a>>]) -> &'b Chunk<'a> {
        &listings[self.listing as usize][self.position as usize]
    }
}

/// Reads and decodes [encoded](Chunk::encoded) chunks. It is called from the threads that evaluate.
pub trait Decoder: Sync {
    /// Adds the samples of the chunk `key` to `out`, in time order. Those outside `times`, which are
    /// in the storage's unit, may be left out.
    ///
    /// # Errors
    ///
    /// If the chunk cannot be read or decoded, which fails the query. A host's own error goes in
    /// [`Error::Source`].
    fn decode(&self, key: u64, times: RangeInclusive<i64>, out: &mut ChunkBuffer) -> Result<()>;
}

/// Takes the samples that a [`Decoder`] gives. Its memory is used again for the next chunk.
#[derive(Debug, Default)]
pub struct ChunkBuffer {
    pub(super) floats: SampleCopy,
    /// The samples up to the last that is a histogram or has a start time. The `floats` follow these.
    pub(super) mixed: MixedBuffer,
    pub(super) unit: TimeUnit,
}

impl ChunkBuffer {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.floats.clear();
        if !self.mixed.is_empty() {
            self.mixed.clear();
        }
    }

    /// All its samples, in one buffer.
    pub(super) fn make_mixed(&mut self) -> &mut MixedBuffer {
        for (time, value) in self.floats.timestamps.drain(..).zip(self.floats.values.drain(..)) {
            self.mixed.push(MixedSample::new(time, Value::Float(value)));
        }
        &mut self.mixed
    }

    /// Validates `rows`, which the decoder gave for the chunk `key`.
    pub(super) fn samples(&self, rows: Range<usize>, unit: TimeUnit, key: u64) -> Result<Samples<'_>> {
        let refused = |reason: &dyn fmt::Display| Error::input(format_args!("chunk {key}"), reason);
        if !self.mixed.is_empty() {
            return Err(refused(&"it has histograms or start times, so list it with `Chunk::encoded_mixed`"));
        }
        let columns = self.floats.timestamps.get(rows.clone()).zip(self.floats.values.get(rows));
        let (timestamps, values) = columns.ok_or_else(|| refused(&"its decoder replaced the buffer"))?;
        Samples::new(timestamps, values, unit).map_err(|error| refused(&error))
    }

    /// The columns of its floats, for a decoder that fills them itself.
    #[cfg(feature = "io")]
    pub(crate) fn float_columns(&mut self) -> (&mut Vec<i64>, &mut Vec<f64>) {
        (&mut self.floats.timestamps, &mut self.floats.values)
    }

    /// Adds one sample.
    #[inline]
    pub fn push(&mut self, timestamp: i64, value: f64) {
        self.floats.push(timestamp, value);
    }

    /// Adds one sample of either type, with its start time. Its chunk must be [mixed](Chunk::encoded_mixed).
    pub fn push_sample(&mut self, sample: MixedSample<'_>) {
        self.make_mixed().push(sample);
    }

    /// Adds one native histogram, whose counters began at `start`, or 0 if that is not known. Its chunk must
    /// be [mixed](Chunk::encoded_mixed).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidHistogram`]. If the decoder returns it, the query's error names the series.
    pub fn push_histogram(&mut self, timestamp: i64, start: i64, histogram: &NativeHistogram) -> Result<()> {
        let histogram = histogram.validate(|| "a series".to_owned(), timestamp, self.unit)?;
        self.push_sample(MixedSample::new(timestamp, Value::Histogram(histogram.view())).with_start(start));
        Ok(())
    }

    /// Adds samples.
    ///
    /// # Errors
    ///
    /// If there are not as many values as timestamps.
    #[inline]
    pub fn extend(&mut self, timestamps: &[i64], values: &[f64]) -> Result<()> {
        self.floats.extend(&Samples::with_facts(timestamps, values, Default::default(), Default::default())?);
        Ok(())
    }
}
