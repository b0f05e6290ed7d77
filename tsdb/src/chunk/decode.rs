//! Reading one chunk, whatever its encoding.

use std::ops::RangeInclusive;
use std::path::Path;

use super::bits::BitReader;
use super::encoding::{ChunkHeader, Encoding};
use super::fields::StartTimes;
use super::{histogram, xor, xor2};
use crate::error::{Damage, Error, Result, ensure};
use crate::sample::{ResetHint, STALE_MARKER_BITS, SUM, Sample, Value};

const OUT_OF_ORDER: Damage = "its samples are out of order, or outside the times that the index gives it";

/// How many bytes ahead to prefetch by default: about what a series has in a block of two hours, after which
/// the chunks of the next series follow in the segment.
const USUAL_PREFETCH_DISTANCE: usize = 4 << 10;

/// The encoded samples of one series over a short time, from a block or from a remote-read reply.
#[derive(Clone, Debug)]
pub struct Chunk<'a> {
    header: ChunkHeader,
    /// Its data, and whatever follows that.
    bytes: &'a [u8],
    /// The length of its data.
    len: usize,
    /// The times within which its samples must lie.
    times: RangeInclusive<i64>,
    origin: ChunkOrigin<'a>,
    /// How far from it, in memory, the bytes lie that should be prefetched while it is decoded.
    prefetch_distance: usize,
}

/// The file and the offset that a chunk's errors name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChunkOrigin<'a> {
    pub(crate) path: &'a Path,
    pub(crate) offset: usize,
}

impl<'a> Chunk<'a> {
    /// The chunk whose `data` has this `encoding`. Errors place it at `offset` in `path`.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if the encoding is unknown or the header is cut short.
    pub fn new(encoding: u8, data: &'a [u8], path: &'a Path, offset: usize) -> Result<Self> {
        Self::within(encoding, data, data.len(), i64::MIN..=i64::MAX, ChunkOrigin { path, offset })
    }

    /// The chunk whose data is the first `len` of `bytes`.
    #[inline]
    pub(crate) fn within(
        encoding: u8,
        bytes: &'a [u8],
        len: usize,
        times: RangeInclusive<i64>,
        origin: ChunkOrigin<'a>,
    ) -> Result<Self> {
        let header = ChunkHeader::read(encoding, &bytes[..len]);
        let header = header.map_err(|damage| Error::damaged(origin.path, origin.offset, damage))?;
        Ok(Self { header, bytes, len, times, origin, prefetch_distance: USUAL_PREFETCH_DISTANCE })
    }

    /// Names the bytes of a chunk that is read `later`, to be prefetched while this one is decoded. They may
    /// lie in another block.
    #[inline]
    pub(crate) fn followed_by(mut self, later: Option<&[u8]>) -> Self {
        if let Some(later) = later {
            self.prefetch_distance = later.as_ptr().addr().wrapping_sub(self.bytes.as_ptr().addr());
        }
        self
    }

    /// How many samples it has.
    pub fn sample_count(&self) -> usize {
        self.header.samples
    }

    /// Whether it holds native histograms, and not floats.
    pub fn has_histograms(&self) -> bool {
        !matches!(self.header.encoding, Encoding::Xor | Encoding::Xor2)
    }

    /// Whether its samples may have start times.
    pub fn has_starts(&self) -> bool {
        self.header.starts != 0
    }

    fn stream(&self) -> BitReader<'a> {
        BitReader::new(&self.bytes[self.header.len..], self.len - self.header.len)
    }

    fn damaged(&self, reason: impl ToString) -> Error {
        Error::damaged(self.origin.path, self.origin.offset, reason)
    }

    /// Adds the samples of `chunks` to two columns, without their start times. Several chunks are decoded
    /// side by side, so give all of a series' chunks at once.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if a chunk cannot be decoded, is out of time order, or [has
    /// histograms](Self::has_histograms). Nothing is added then.
    pub fn read_floats(chunks: &[Self], times: &mut Vec<i64>, values: &mut Vec<f64>) -> Result<()> {
        let first_time = times.len();
        let first_value = values.len();
        let len: usize = chunks.iter().map(Self::sample_count).sum();
        times.resize(first_time + len, 0);
        values.resize(first_value + len, 0.0);
        Self::fill_floats(chunks, &mut times[first_time..], &mut values[first_value..]).inspect_err(|_| {
            times.truncate(first_time);
            values.truncate(first_value);
        })
    }

    /// Decodes `chunks` into two columns that have exactly one row for each of their samples.
    fn fill_floats(chunks: &[Self], times: &mut [i64], values: &mut [f64]) -> Result<()> {
        // Each chunk, with its rows of the columns.
        let with_rows = || {
            chunks.iter().scan(0, |end, chunk| {
                let start = *end;
                *end += chunk.sample_count();
                Some((chunk, start..*end))
            })
        };

        // The XOR chunks are decoded side by side, as far as that goes.
        let mut decoders = Vec::with_capacity(chunks.len());
        for (chunk, rows) in with_rows().filter(|(chunk, _)| chunk.header.encoding == Encoding::Xor) {
            let decoder =
                xor::XorDecoder::begin(chunk.stream(), chunk.prefetch_distance, rows, times, values);
            decoders.push(decoder.map_err(|damage| chunk.damaged(damage))?);
        }
        #[cfg(target_arch = "x86_64")]
        super::xor_lanes::decode_together(&mut decoders, times, values);

        // Then each chunk is finished and checked on its own.
        let mut decoders = decoders.into_iter();
        for (chunk, rows) in with_rows() {
            let ascends = match chunk.header.encoding {
                Encoding::Xor => match decoders.next() {
                    Some(decoder) => decoder.finish(times, values),
                    None => Ok(true),
                },
                Encoding::Xor2 => chunk.fill_xor2(&mut times[rows.clone()], &mut values[rows.clone()]),
                _ => Err("a chunk of histograms was read as floats"),
            };
            let ascends = ascends.map_err(|damage| chunk.damaged(damage))?;
            let own_times = &times[rows];
            let mut ends = own_times.first().into_iter().chain(own_times.last());
            if !ascends || !ends.all(|end| chunk.times.contains(end)) {
                return Err(chunk.damaged(OUT_OF_ORDER));
            }
        }
        Ok(())
    }

    /// Decodes an XOR2 chunk into two columns, and says whether its times are in order.
    fn fill_xor2(&self, times: &mut [i64], values: &mut [f64]) -> Result<bool, Damage> {
        let mut row = 0;
        self.decode_xor2(|time, _, value| {
            times[row] = time;
            values[row] = value;
            row += 1;
        })?;
        Ok(times.is_sorted())
    }

    fn decode_xor2(&self, visit: impl FnMut(i64, i64, f64)) -> Result<(), Damage> {
        xor2::decode(self.stream(), self.header.samples, StartTimes::new(self.header.starts), visit)
    }

    /// Calls `visit` with each sample in time order. `visit` may refuse a sample by returning the reason.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] if the chunk cannot be decoded or is out of time order, or if `visit` refuses a
    /// sample.
    pub fn read(&self, mut visit: impl FnMut(&Sample) -> Result<(), String>) -> Result<()> {
        let mut allowed = self.times.clone();
        let mut visit_in_order = |sample: &Sample| {
            ensure(allowed.contains(&sample.time), OUT_OF_ORDER)?;
            allowed = sample.time..=*allowed.end();
            visit(sample)
        };
        if self.has_histograms() {
            return self.read_histograms(visit_in_order).map_err(|reason| self.damaged(reason));
        }
        let mut times = Vec::new();
        let mut values = Vec::new();
        let mut starts = Vec::new();
        if self.has_starts() {
            let decoded = self.decode_xor2(|time, start, value| {
                times.push(time);
                starts.push(start);
                values.push(value);
            });
            decoded.map_err(|damage| self.damaged(damage))?;
        } else {
            Self::read_floats(std::slice::from_ref(self), &mut times, &mut values)?;
        }
        for (nth, (time, value)) in times.into_iter().zip(values).enumerate() {
            let sample =
                Sample { time, start: starts.get(nth).copied().unwrap_or(0), value: Value::Float(value) };
            visit_in_order(&sample).map_err(|reason| self.damaged(reason))?;
        }
        Ok(())
    }

    fn read_histograms(&self, mut visit: impl FnMut(&Sample) -> Result<(), String>) -> Result<(), String> {
        let ChunkHeader { encoding, samples, is_gauge, starts, .. } = self.header;
        if samples == 0 {
            return Ok(());
        }
        let has_integers =
            matches!(encoding, Encoding::IntegerHistograms | Encoding::IntegerHistogramsWithStarts);
        let (mut decoder, histogram) =
            histogram::HistogramDecoder::new(self.stream(), StartTimes::new(starts), has_integers)?;
        let mut sample = Sample { time: 0, start: 0, value: Value::Histogram(Box::new(histogram)) };
        for nth in 0..samples {
            let Value::Histogram(histogram) = &mut sample.value else { break };
            let (time, start) = decoder.read(nth, &mut histogram.numbers)?;
            histogram.hint = match nth {
                _ if is_gauge => ResetHint::Gauge,
                0 => ResetHint::Unknown,
                _ => ResetHint::No,
            };
            if histogram.numbers[SUM].to_bits() == STALE_MARKER_BITS {
                visit(&Sample { time, start, value: Value::MARKER })?;
            } else if histogram.is_too_fine() {
                visit(&Sample { time, start, value: Value::Histogram(Box::new(histogram.coarsened()?)) })?;
            } else {
                sample.time = time;
                sample.start = start;
                visit(&sample)?;
            }
        }
        Ok(())
    }
}
