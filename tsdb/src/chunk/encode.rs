//! Cutting a series into chunks, and choosing their encodings.

use std::ops::RangeInclusive;

use crc32c::{crc32c, crc32c_append};

use super::encoding::Encoding;
use super::fields::StartTimes;
use super::histogram::{self, GAUGE_HEADER, HistogramRow};
use super::{xor, xor2};
use crate::bytes::FieldWriter;
use crate::error::{Damage, Error, Result, ensure};
use crate::sample::{
    BucketId, COUNT, FIRST_BUCKET, Histogram, MAX_BUCKETS, ResetHint, STALE_MARKER_BITS, SUM, Sample, Value,
    ZERO_COUNT,
};

/// The length that Prometheus aims at. A reader decodes a whole chunk to get any sample of it.
const CHUNK_SAMPLES: usize = 120;

/// The chunks of one series, ready for a [`BlockWriter`](crate::BlockWriter).
///
/// They have the encodings that every version of Prometheus since 2.42 reads, unless a sample has a start
/// time.
#[derive(Clone, Debug, Default)]
pub struct EncodedChunks {
    /// The chunks as a segment file holds them.
    bytes: Vec<u8>,
    chunks: Vec<EncodedChunk>,
    /// The number of float samples.
    pub(crate) floats: usize,
    /// The number of histogram samples.
    pub(crate) histograms: usize,
}

/// The times of one chunk, and where its bytes start.
#[derive(Clone, Debug)]
struct EncodedChunk {
    times: RangeInclusive<i64>,
    offset: usize,
}

impl EncodedChunks {
    /// Adds float samples without start times, after all samples so far.
    ///
    /// # Errors
    ///
    /// [`Error::Unwritable`] unless each sample has a value and is later than all before it.
    pub fn push_floats(&mut self, times: &[i64], values: &[f64]) -> Result<()> {
        ensure(times.len() == values.len(), "each time needs one value").map_err(Error::Unwritable)?;
        self.expect_later(times.iter().copied()).map_err(Error::Unwritable)?;
        for (times, values) in times.chunks(CHUNK_SAMPLES).zip(values.chunks(CHUNK_SAMPLES)) {
            self.add(Encoding::Xor, &xor::encode(times, values), times[0]..=times[times.len() - 1]);
        }
        self.floats += times.len();
        Ok(())
    }

    /// Adds samples of any kind, after all samples so far. The histograms in one chunk share a layout, so one
    /// may be read back with empty buckets that only others listed.
    ///
    /// # Errors
    ///
    /// [`Error::Unwritable`] unless each sample is later than all before it, and each histogram has the
    /// numbers that its layout lists.
    pub fn push(&mut self, samples: &[Sample]) -> Result<()> {
        self.try_push(samples).map_err(Error::Unwritable)
    }

    pub(crate) fn try_push(&mut self, mut samples: &[Sample]) -> Result<(), Damage> {
        self.expect_later(samples.iter().map(|sample| sample.time))?;
        while let Some(first) = samples.first() {
            let candidates = &samples[..samples.len().min(CHUNK_SAMPLES)];
            let taken = match histogram_of(first) {
                Some(first) => self.add_histogram_chunk(first, candidates)?,
                None => self.add_float_chunk(candidates),
            };
            samples = &samples[taken..];
        }
        Ok(())
    }

    /// The times of the first and the last sample.
    pub fn span(&self) -> Option<RangeInclusive<i64>> {
        let first = self.chunks.first()?;
        let last = self.chunks.last()?;
        Some(*first.times.start()..=*last.times.end())
    }

    /// The times and the bytes of each chunk.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (RangeInclusive<i64>, &[u8])> {
        let ends = self.chunks.iter().skip(1).map(|next| next.offset).chain([self.bytes.len()]);
        self.chunks.iter().zip(ends).map(|(chunk, end)| (chunk.times.clone(), &self.bytes[chunk.offset..end]))
    }

    fn expect_later(&self, times: impl Iterator<Item = i64>) -> Result<(), Damage> {
        let newest = self.span().map(|span| *span.end());
        let ascends = newest.into_iter().chain(times).is_sorted_by(|a, b| a < b);
        ensure(ascends, "the samples of a series must have ascending times")
    }

    fn add(&mut self, encoding: Encoding, data: &[u8], times: RangeInclusive<i64>) {
        self.chunks.push(EncodedChunk { times, offset: self.bytes.len() });
        self.bytes.put_varint(data.len() as u64);
        self.bytes.push(encoding as u8);
        self.bytes.extend_from_slice(data);
        self.bytes.put_u32(crc32c_append(crc32c(&[encoding as u8]), data));
    }

    /// Makes a chunk of the floats that `samples` begin with, and returns their number.
    fn add_float_chunk(&mut self, samples: &[Sample]) -> usize {
        let len = samples.iter().take_while(|sample| histogram_of(sample).is_none()).count();
        let floats = &samples[..len];
        let value_of = |sample: &Sample| match &sample.value {
            Value::Float(value) => *value,
            Value::Histogram(marker) => marker.numbers[SUM],
        };
        let times: Vec<i64> = floats.iter().map(|sample| sample.time).collect();
        let values: Vec<f64> = floats.iter().map(value_of).collect();
        let span = times[0]..=times[times.len() - 1];
        if floats.iter().all(|sample| sample.start == 0) {
            self.add(Encoding::Xor, &xor::encode(&times, &values), span);
        } else {
            let starts: Vec<i64> = floats.iter().map(|sample| sample.start).collect();
            self.add(Encoding::Xor2, &xor2::encode(&times, &starts, &values), span);
        }
        self.floats += len;
        len
    }

    /// Makes a chunk of as many of `samples` as may share one with the `first`, and returns their number.
    fn add_histogram_chunk(&mut self, first: &Histogram, samples: &[Sample]) -> Result<usize, Damage> {
        // The chunk lists every bucket that any of its members does.
        let mut buckets: Vec<BucketId> = Vec::new();
        let mut members: Vec<(&Sample, &Histogram)> = Vec::new();
        for sample in samples {
            let Some(histogram) = histogram_of(sample) else { break };
            expect_valid(histogram)?;
            let previous = members.last().map(|&(_, histogram)| histogram);
            if previous.is_some_and(|previous| !may_follow(previous, histogram)) {
                break;
            }
            if previous.is_none_or(|previous| previous.layout != histogram.layout) {
                let mut widened: Vec<BucketId> =
                    buckets.iter().copied().chain(histogram.layout.buckets()).collect();
                widened.sort();
                widened.dedup();
                if widened.len() > MAX_BUCKETS {
                    break;
                }
                buckets = widened;
            }
            members.push((sample, histogram));
        }

        let reset_header = if first.hint == ResetHint::Gauge { GAUGE_HEADER } else { 0 };
        let count = members.len() as u8;
        let start_header = StartTimes::header_of(members.iter().map(|(sample, _)| sample.start));
        let (encoding, header) = match start_header {
            0 => (Encoding::FloatHistograms, [0, count, reset_header]),
            _ => (Encoding::FloatHistogramsWithStarts, [reset_header, count, start_header]),
        };
        let rows = members.iter().map(|&(sample, histogram)| {
            let totals = histogram.numbers[..FIRST_BUCKET].iter().copied();
            let numbers = totals.chain(counts_in(histogram, buckets.iter().copied())).collect();
            HistogramRow { time: sample.time, start: sample.start, numbers }
        });
        let layout = first.layout.with_buckets(&buckets)?;
        let data = histogram::encode(&header, StartTimes::new(start_header), &layout, rows);
        self.add(encoding, &data, samples[0].time..=samples[members.len() - 1].time);
        self.histograms += members.len();
        Ok(members.len())
    }
}

/// `None` for a float, and for a histogram that is a staleness marker.
fn histogram_of(sample: &Sample) -> Option<&Histogram> {
    let Value::Histogram(histogram) = &sample.value else { return None };
    let is_marker = histogram.numbers.get(SUM).is_some_and(|sum| sum.to_bits() == STALE_MARKER_BITS);
    (!is_marker).then_some(histogram)
}

fn expect_valid(histogram: &Histogram) -> Result<(), Damage> {
    let [positive, negative] = histogram.layout.bucket_counts()?;
    let ascends =
        histogram.layout.spans.iter().all(|spans| spans.iter().skip(1).all(|&(offset, _)| offset >= 0));
    ensure(
        ascends && histogram.numbers.len() == FIRST_BUCKET + positive + negative,
        "a histogram's spans overlap, or do not match its buckets",
    )
}

/// The counts that `histogram` has in some sorted `buckets`, which it need not list.
fn counts_in(histogram: &Histogram, buckets: impl Iterator<Item = BucketId>) -> impl Iterator<Item = f64> {
    let mut listed = histogram.layout.buckets().zip(&histogram.numbers[FIRST_BUCKET..]).peekable();
    buckets.map(move |bucket| {
        while listed.next_if(|&(other, _)| other < bucket).is_some() {}
        listed.next_if(|&(other, _)| other == bucket).map_or(0.0, |(_, &count)| count)
    })
}

/// Whether two histograms have the same bounds and kind, and the counters of the later one were not reset.
fn may_follow(earlier: &Histogram, later: &Histogram) -> bool {
    let before = &*earlier.layout;
    let now = &*later.layout;
    let has_same_bounds = before.schema == now.schema
        && before.zero_threshold == now.zero_threshold
        && before.custom_values == now.custom_values;
    let has_fallen = || {
        let counts = counts_in(later, before.buckets()).zip(&earlier.numbers[FIRST_BUCKET..]);
        let totals =
            [COUNT, ZERO_COUNT].map(|position| (later.numbers[position], &earlier.numbers[position]));
        counts.chain(totals).any(|(now, &before)| now < before)
    };
    if !has_same_bounds {
        return false;
    }
    match (earlier.hint, later.hint) {
        (ResetHint::Gauge, ResetHint::Gauge) => true,
        (ResetHint::Gauge, _) | (_, ResetHint::Gauge | ResetHint::Yes) => false,
        _ => !has_fallen(),
    }
}
