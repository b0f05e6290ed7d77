//! Reading one block.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::bytes::{CUT_SHORT, FieldReader};
use crate::chunk::{Chunk, ChunkOrigin};
use crate::error::{Result, ensure};
use crate::file::{FileBytes, names_in, segment_number};
use crate::index::{ChunkLocation, Index, Matcher, SeriesId};
use crate::meta::BlockMeta;
use crate::sample::{Histogram, ResetHint, Sample, Value};
use crate::tombstones::Tombstones;

/// The first bytes of a segment file: its magic number, its version and padding.
pub(crate) const SEGMENT_HEADER: [u8; 8] = [0x85, 0xbd, 0x40, 0xdd, 1, 0, 0, 0];

/// The part of [`SEGMENT_HEADER`] that a reader checks: all but the padding.
const CHECKED_HEADER_BYTES: usize = 5;

/// If chunks have this many samples on average, that is a fair guess for any one of them.
const NEARLY_FULL_CHUNK: usize = 60;

/// One block: the samples of all series for a period of time. It stays readable if a server deletes its
/// files.
#[derive(Debug)]
pub struct Block {
    pub(crate) path: PathBuf,
    pub(crate) meta: BlockMeta,
    pub(crate) index: Index,
    pub(crate) segments: Vec<FileBytes>,
    pub(crate) tombstones: Tombstones,
}

/// What a chunk's header and its entry in the index say.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChunkSummary {
    /// The times of its first and its last sample.
    pub times: RangeInclusive<i64>,
    /// About how many samples it has, deleted ones included.
    pub samples: usize,
    /// Whether it holds native histograms, and not floats.
    pub has_histograms: bool,
    /// Whether its samples may have start times.
    pub has_starts: bool,
}

/// Whether to verify a chunk's checksum. That reads all of it, so it is skipped where only the header
/// matters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checksum {
    Verify,
    Skip,
}

impl Block {
    pub(crate) fn open(path: PathBuf, meta: BlockMeta) -> Result<Self> {
        let index = Index::new(FileBytes::open(path.join("index"))?)?;
        let chunks = path.join("chunks");
        let mut segments = Vec::new();
        for name in names_in(&chunks)? {
            let Some(number) = segment_number(&name) else { continue };
            let segment = FileBytes::open(chunks.join(name))?;
            // The index counts the files in order, so a gap would lead to other series' chunks.
            ensure(number == segments.len() as u64 + 1, "the segment before this one is missing")
                .map_err(segment.damaged_at(0))?;
            ensure(
                segment.starts_with(&SEGMENT_HEADER[..CHECKED_HEADER_BYTES]),
                "this is no segment of chunks",
            )
            .map_err(segment.damaged_at(0))?;
            segments.push(segment);
        }
        // If the block has been deleted meanwhile, its directory's listing has changed and it is opened
        // again.
        let tombstones = path.join("tombstones");
        let tombstones = if tombstones.exists() {
            Tombstones::read(&FileBytes::open(tombstones)?)?
        } else {
            Tombstones::default()
        };
        Ok(Self { path, meta, index, segments, tombstones })
    }

    /// The block's folder, or the log's folder if the block was replayed from that.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A range of times that holds all the block's samples. It may be wider than they need;
    /// [`span`](Self::span) is tighter.
    pub fn times(&self) -> RangeInclusive<i64> {
        self.meta.times()
    }

    /// The labels that Thanos gives every series of the block, sorted by name. They are not in the index.
    pub fn external_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.meta.external_labels()
    }

    /// The series that pass all `matchers`, in the order of their labels.
    ///
    /// # Errors
    ///
    /// If the index is damaged.
    pub fn select(&self, matchers: &[Matcher<'_>]) -> Result<Vec<SeriesId>> {
        self.index.select(matchers)
    }

    /// The values that the label `name` has in any series, sorted.
    ///
    /// # Errors
    ///
    /// If the index is damaged.
    pub fn label_values(&self, name: &str) -> Result<Vec<&str>> {
        self.index.values_of(name)
    }

    /// Adds the names and values of a series to `labels`.
    ///
    /// # Errors
    ///
    /// If the index is damaged.
    pub fn labels<'a>(&'a self, series: SeriesId, labels: &mut Vec<(&'a str, &'a str)>) -> Result<()> {
        let first = labels.len();
        self.index.labels(series, labels)?;
        let is_sorted = labels[first..].is_sorted_by(|(name, _), (next_name, _)| name < next_name);
        ensure(is_sorted, "the labels of a series are not sorted")
            .map_err(|damage| self.index.damaged(series, damage))
    }

    /// The times of the first and the last sample of any series, from all of the index. Deleted samples may
    /// count.
    ///
    /// # Errors
    ///
    /// If the index is damaged.
    pub fn span(&self) -> Result<Option<RangeInclusive<i64>>> {
        let mut first = i64::MAX;
        let mut last = i64::MIN;
        for series in self.select(&[])? {
            self.each_chunk_at(series, &(i64::MIN..=i64::MAX), |location| {
                first = first.min(location.first);
                last = last.max(location.last);
                Ok(())
            })?;
        }
        Ok((first <= last).then_some(first..=last))
    }

    /// Calls `visit` with a summary of each chunk of a series that overlaps `times`, without decoding it.
    ///
    /// Unless the caller `needs_starts`, a block whose statistics show only floats in well-filled chunks
    /// answers from its index alone, and gives the average number of samples for every chunk.
    ///
    /// # Errors
    ///
    /// If the index or the header of such a chunk is damaged.
    pub fn summaries(
        &self,
        series: SeriesId,
        times: &RangeInclusive<i64>,
        needs_starts: bool,
        mut visit: impl FnMut(ChunkSummary),
    ) -> Result<()> {
        let usual_samples = if needs_starts { None } else { self.usual_chunk_samples() };
        self.each_chunk_at(series, times, |location| {
            if let Some(samples) = usual_samples {
                visit(ChunkSummary {
                    times: location.times(),
                    samples: samples.min(u16::MAX.into()),
                    has_histograms: false,
                    has_starts: false,
                });
                return Ok(());
            }
            let chunk = self.chunk(series, location, Checksum::Skip)?;
            visit(ChunkSummary {
                times: location.times(),
                samples: chunk.sample_count(),
                has_histograms: chunk.has_histograms(),
                has_starts: chunk.has_starts(),
            });
            Ok(())
        })
    }

    /// The average number of samples in a chunk, if the block has only floats, in well-filled chunks.
    fn usual_chunk_samples(&self) -> Option<usize> {
        let stats = &self.meta.stats;
        let average = stats.num_samples.checked_div(stats.num_chunks)?;
        let has_only_floats = stats.num_float_samples == stats.num_samples;
        (has_only_floats && average >= NEARLY_FULL_CHUNK).then_some(average)
    }

    /// Calls `visit` with each sample that a series has at `times`, in time order, less the deleted ones.
    /// `visit` may refuse a sample by returning the reason.
    ///
    /// # Errors
    ///
    /// If the index or a chunk at those times is damaged, or `visit` refuses a sample.
    pub fn read(
        &self,
        series: SeriesId,
        times: &RangeInclusive<i64>,
        mut visit: impl FnMut(&Sample) -> Result<(), String>,
    ) -> Result<()> {
        let deleted = self.tombstones.of(series);
        self.each_chunk_at(series, times, |location| {
            let mut has_skipped = false;
            self.chunk(series, location, Checksum::Verify)?.read(|sample| {
                if !times.contains(&sample.time)
                    || deleted.is_some_and(|deleted| deleted.covers(sample.time..=sample.time))
                {
                    has_skipped = true;
                    return Ok(());
                }
                let follows_skipped = std::mem::take(&mut has_skipped);
                match &sample.value {
                    // The hint compares it with a sample that the reader does not get.
                    Value::Histogram(histogram) if follows_skipped && histogram.hint == ResetHint::No => {
                        let histogram = Histogram { hint: ResetHint::Unknown, ..Histogram::clone(histogram) };
                        visit(&Sample { value: Value::Histogram(Box::new(histogram)), ..*sample })
                    }
                    _ => visit(sample),
                }
            })
        })
    }

    /// Calls `visit` with the location of each chunk of a series that overlaps `times`, and is not wholly
    /// deleted.
    #[inline]
    pub(crate) fn each_chunk_at(
        &self,
        series: SeriesId,
        times: &RangeInclusive<i64>,
        mut visit: impl FnMut(&ChunkLocation) -> Result<()>,
    ) -> Result<()> {
        let deleted = self.tombstones.of(series);
        self.index.each_chunk(series, |location| {
            let is_wanted = location.first <= *times.end() && *times.start() <= location.last;
            if is_wanted && !deleted.is_some_and(|deleted| deleted.covers(location.times())) {
                visit(location)?;
            }
            Ok(())
        })
    }

    /// The bytes of a segment from the chunk at `location` on, for prefetching. None of them is read.
    pub(crate) fn bytes_from(&self, location: &ChunkLocation) -> Option<&[u8]> {
        self.segments.get(location.segment())?.get(location.offset()..)
    }

    /// The chunk at `location`.
    ///
    /// In a segment, a chunk is its data's length, its encoding, its data, and the checksum of the last two.
    #[inline]
    pub(crate) fn chunk(
        &self,
        series: SeriesId,
        location: &ChunkLocation,
        checksum: Checksum,
    ) -> Result<Chunk<'_>> {
        let segment = self.segments.get(location.segment());
        let segment =
            segment.ok_or_else(|| self.index.damaged(series, "a chunk lies in a segment that is missing"))?;
        let offset = location.offset();
        let read = || {
            let mut fields = FieldReader::at(segment, offset);
            let len = fields.count()?;
            if checksum == Checksum::Verify {
                FieldReader { rest: fields.rest }.checked(1 + len)?;
            }
            let encoding = fields.u8()?;
            ensure(len <= fields.rest.len(), CUT_SHORT)?;
            Ok((encoding, fields.rest, len))
        };
        let (encoding, bytes, len) = read().map_err(segment.damaged_at(offset))?;
        Chunk::within(encoding, bytes, len, location.times(), ChunkOrigin { path: &segment.path, offset })
    }
}
