//! The bodies of remote read and remote write, as series.

use std::io::{BufRead, Read};
use std::path::Path;

use prost::Message;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::MixedSample;
use windrow_kernels::{TimeUnit, is_stale_marker};
use windrow_tsdb::Chunk;

use crate::error::{Error, Result};
use crate::io::protocol::{self, Frame, Label, ReadReply, SeriesList, SymbolicSeriesList};
use crate::io::scan::SAMPLE_BYTES;
use crate::io::tsdb_samples::FromTsdb;
use crate::limits::MAX_REPLY_BYTES;
use crate::series::{Duplicates, SeriesId, SeriesSet, SeriesSetBuilder};

/// The most bytes of one Protobuf message, which may take a hundred times that once it is decoded.
/// Prometheus ends a frame at 1 MiB.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// A frame starts with its length, as a varint of at most this many bytes.
const MAX_VARINT_BYTES: usize = 10;

/// The error for a reply that is whole, as far as anyone knows, but too large.
pub(super) const TOO_LARGE: Error =
    Error::Limit { what: "bytes in one reply or saved request", limit: MAX_REPLY_BYTES };

/// The samples of one body so far.
struct BodyDecoder<'a> {
    /// What errors call it.
    name: &'a str,
    builder: SeriesSetBuilder,
    bytes: usize,
}

/// The samples of a streamed reply: frames of a length, a checksum and a message of chunks.
pub(super) fn read_frames(name: &str, mut input: impl BufRead) -> Result<SeriesSet> {
    let mut body = BodyDecoder::new(name);
    let mut message = Vec::new();
    let mut offset = 0;
    while !input.fill_buf().map_err(|cause| Error::io(name, cause))?.is_empty() {
        let place = format!("{name}, offset {offset}");
        let len = read_frame(&mut input, &mut message).map_err(|reason| Error::input(&place, reason))?;
        for series in Frame::decode(&message[..]).map_err(|reason| Error::input(&place, reason))?.series {
            let id = body.series(&series.labels)?;
            for chunk in &series.chunks {
                body.add_chunk(id, chunk, offset)?;
            }
        }
        offset += len;
    }
    // Chunks may overlap, and two selectors may both give a series.
    body.builder.build()?.deduplicated(Duplicates::First)
}

/// Reads the next frame's `message`, and returns the frame's length.
fn read_frame(input: &mut impl Read, message: &mut Vec<u8>) -> Result<usize, String> {
    let broken = |cause: std::io::Error| format!("the reply breaks off: {cause}");
    let mut header = Vec::new();
    while header.len() < MAX_VARINT_BYTES && header.last().is_none_or(|&byte| byte >= 0x80) {
        let mut byte = [0];
        input.read_exact(&mut byte).map_err(broken)?;
        header.extend(byte);
    }
    let len = prost::decode_length_delimiter(&header[..]).ok().filter(|&len| len <= MAX_MESSAGE_BYTES);
    let len = len.ok_or("the frame is longer than the limit of 16 MiB")?;
    let mut checksum = [0; 4];
    message.resize(len, 0);
    input.read_exact(&mut checksum).and_then(|()| input.read_exact(message)).map_err(broken)?;
    if crc32c::crc32c(message) != u32::from_be_bytes(checksum) {
        return Err("the frame's checksum does not match".to_owned());
    }
    Ok(header.len() + checksum.len() + len)
}

/// The samples of a reply that is not streamed.
pub(super) fn read_samples(name: &str, compressed: &[u8]) -> Result<SeriesSet> {
    let message = decompressed(name, compressed)?;
    let mut body = BodyDecoder::new(name);
    for answer in ReadReply::decode(&message[..]).map_err(|reason| Error::input(name, reason))?.answers {
        body.add_list(answer)?;
    }
    body.builder.build()?.deduplicated(Duplicates::First)
}

fn decompressed(name: &str, compressed: &[u8]) -> Result<Vec<u8>> {
    if snap::raw::decompress_len(compressed).is_ok_and(|len| len > MAX_MESSAGE_BYTES) {
        return Err(TOO_LARGE);
    }
    snap::raw::Decoder::new().decompress_vec(compressed).map_err(|reason| Error::input(name, reason))
}

/// The format and the samples of a file, if it is a saved reply of remote read or request of remote write.
pub(in crate::io::read) fn read_saved(
    name: &str,
    content: &[u8],
) -> Option<(&'static str, Result<SeriesSet>)> {
    let mut first_frame = Vec::new();
    if read_frame(&mut { content }, &mut first_frame).is_ok() && !first_frame.is_empty() {
        return Some(("remote read", read_frames(name, content)));
    }
    // Other content is all but certain to fail Snappy's check of the length.
    let message = decompressed(name, content).ok()?;
    let mut body = BodyDecoder::new(name);
    let (format, added) = match SymbolicSeriesList::decode(&message[..]).ok()? {
        list if list.series.is_empty() => {
            let list = SeriesList::decode(&message[..]).ok().filter(|list| !list.series.is_empty())?;
            ("remote write 1.0", body.add_list(list))
        }
        list => ("remote write 2.0", body.add_symbolic_list(list)),
    };
    Some((format, added.and_then(|()| body.builder.build())))
}

impl<'a> BodyDecoder<'a> {
    fn new(name: &'a str) -> Self {
        Self { name, builder: SeriesSet::builder(TimeUnit::Milliseconds), bytes: 0 }
    }

    /// Counts `bytes` more of memory against the limit of a reply.
    fn count(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        self.expect_within_limit()
    }

    fn expect_within_limit(&self) -> Result<()> {
        if self.bytes > MAX_REPLY_BYTES { Err(TOO_LARGE) } else { Ok(()) }
    }

    fn series(&mut self, labels: &[Label]) -> Result<SeriesId> {
        self.count(labels.iter().map(|label| size_of::<u32>() + label.value.len()).sum())?;
        self.builder.series(labels.iter().map(|label| (&*label.name, &*label.value)))
    }

    fn add_chunk(&mut self, series: SeriesId, chunk: &protocol::ChunkMessage, offset: usize) -> Result<()> {
        let encoding = u8::try_from(chunk.encoding).unwrap_or(0);
        let chunk =
            Chunk::new(encoding, &chunk.data, Path::new(self.name), offset).map_err(Error::of_tsdb)?;
        self.count(chunk.sample_count() * SAMPLE_BYTES)?;
        if !chunk.has_histograms() && !chunk.has_starts() {
            let mut times = Vec::new();
            let mut values = Vec::new();
            Chunk::read_floats(&[chunk], &mut times, &mut values).map_err(Error::of_tsdb)?;
            return self.builder.extend(series, &times, &values);
        }
        let mut from_tsdb = FromTsdb::default();
        let read = chunk.read(|sample| {
            let sample = from_tsdb.sample(sample)?;
            let numbers = sample.value.histogram().map_or(1, |histogram| histogram.layout().row_len());
            self.count(numbers * size_of::<f64>()).map_err(|error| error.to_string())?;
            self.builder.push_sample(series, sample).map_err(|error| error.to_string())
        });
        // The chunk's reader has turned the error of the limit into text, and the caller needs its type.
        self.expect_within_limit()?;
        read.map_err(Error::of_tsdb)
    }

    fn add_list(&mut self, list: SeriesList) -> Result<()> {
        for series in list.series {
            let id = self.series(&series.labels)?;
            self.add_samples(id, series.samples, series.histograms)?;
        }
        Ok(())
    }

    fn add_symbolic_list(&mut self, list: SymbolicSeriesList) -> Result<()> {
        let symbol = |&number: &u32| list.symbols.get(number as usize).map(String::as_str);
        for series in list.series {
            let labels =
                series.labels.chunks(2).map(|pair| symbol(&pair[0]).zip(pair.get(1).and_then(symbol)));
            let labels: Option<Vec<_>> = labels.collect();
            let labels = labels.ok_or_else(|| Error::input(self.name, "a label is not among the symbols"))?;
            // Any number of series may name one long symbol, and each use takes time in its length.
            self.count(labels.iter().map(|(name, value)| name.len() + value.len()).sum())?;
            let id = self.builder.series(labels)?;
            self.add_samples(id, series.samples, series.histograms)?;
        }
        Ok(())
    }

    fn add_samples(
        &mut self,
        series: SeriesId,
        floats: Vec<protocol::Sample>,
        histograms: Vec<protocol::HistogramMessage>,
    ) -> Result<()> {
        let float = |time, start, value| MixedSample::new(time, Value::Float(value)).with_start(start);
        for sample in floats {
            self.builder.push_sample(series, float(sample.timestamp, sample.start, sample.value))?;
        }
        for histogram in histograms {
            let time = histogram.timestamp;
            let start = histogram.start;
            match histogram.into_native() {
                marker if is_stale_marker(marker.sum) => {
                    self.builder.push_sample(series, float(time, start, marker.sum))?
                }
                histogram => self.builder.push_histogram(series, time, start, &histogram)?,
            }
        }
        Ok(())
    }
}
