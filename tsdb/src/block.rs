//! Reading one block.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::bytes::{CUT_SHORT, Fields};
use crate::chunk::Chunk;
use crate::error::{Result, ensure};
use crate::file::{FileBytes, names_in, segment_number};
use crate::index::{ChunkPlace, Index, Matcher, SeriesId};
use crate::meta::Meta;
use crate::sample::{Histogram, ResetHint, Sample, Value};
use crate::tombstones::Tombstones;

/// The first bytes of a segment file: its magic number, its version and padding.
pub(crate) const SEGMENT_HEADER: [u8; 8] = [0x85, 0xbd, 0x40, 0xdd, 1, 0, 0, 0];

/// If chunks have this many samples on average, that is a fair guess for any one of them.
const NEARLY_FULL_CHUNK: usize = 60;

/// One block: the samples of all series for a stretch of time. It stays readable if a server deletes its
/// files.
#[derive(Debug)]
pub struct Block {
    pub(crate) path: PathBuf,
    pub(crate) meta: Meta,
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

impl Block {
    pub(crate) fn open(path: PathBuf, meta: Meta) -> Result<Self> {
        let index = Index::new(FileBytes::open(path.join("index"))?)?;
        let chunks = path.join("chunks");
        let mut segments = Vec::new();
        for name in names_in(&chunks)? {
            let Some(number) = segment_number(&name) else { continue };
            let segment = FileBytes::open(chunks.join(name))?;
            // The index counts the files in order, so a gap would lead to other series' chunks.
            ensure(number == segments.len() as u64 + 1, "the segment before this one is missing")
                .and(ensure(segment.starts_with(&SEGMENT_HEADER[..5]), "this is no segment of chunks"))
                .map_err(segment.damaged_at(0))?;
            segments.push(segment);
        }
        // If the block has been deleted meanwhile, its directory's listing has changed and it is opened
        // again.
        let tombstones = match path.join("tombstones") {
            file if file.exists() => Tombstones::read(&FileBytes::open(file)?)?,
            _ => Tombstones::default(),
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
        let is_sorted = labels[first..].is_sorted_by(|a, b| a.0 < b.0);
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
            self.each_place(series, &(i64::MIN..=i64::MAX), |place| {
                first = first.min(place.first);
                last = last.max(place.last);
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
        let stats = &self.meta.stats;
        let usual_samples =
            stats.num_samples.checked_div(stats.num_chunks).filter(|&samples| samples >= NEARLY_FULL_CHUNK);
        let usual_samples =
            usual_samples.filter(|_| !needs_starts && stats.num_float_samples == stats.num_samples);
        self.each_place(series, times, |place| {
            if let Some(samples) = usual_samples {
                visit(ChunkSummary {
                    times: place.times(),
                    samples: samples.min(u16::MAX.into()),
                    has_histograms: false,
                    has_starts: false,
                });
                return Ok(());
            }
            let chunk = self.chunk(series, place, false)?;
            visit(ChunkSummary {
                times: place.times(),
                samples: chunk.sample_count(),
                has_histograms: chunk.has_histograms(),
                has_starts: chunk.has_starts(),
            });
            Ok(())
        })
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
        self.each_place(series, times, |place| {
            let mut has_skipped = false;
            self.chunk(series, place, true)?.read(|sample| {
                if !times.contains(&sample.time)
                    || deleted.is_some_and(|gone| gone.covers(sample.time..=sample.time))
                {
                    has_skipped = true;
                    return Ok(());
                }
                match (std::mem::take(&mut has_skipped), &sample.value) {
                    // The hint speaks of a sample that the reader does not get.
                    (true, Value::Histogram(histogram)) if histogram.hint == ResetHint::No => {
                        let histogram = Histogram { hint: ResetHint::Unknown, ..Histogram::clone(histogram) };
                        visit(&Sample { value: Value::Histogram(Box::new(histogram)), ..*sample })
                    }
                    _ => visit(sample),
                }
            })
        })
    }

    /// Calls `visit` with the place of each chunk of a series that overlaps `times`, and is not wholly
    /// deleted.
    #[inline]
    pub(crate) fn each_place(
        &self,
        series: SeriesId,
        times: &RangeInclusive<i64>,
        mut visit: impl FnMut(&ChunkPlace) -> Result<()>,
    ) -> Result<()> {
        let deleted = self.tombstones.of(series);
        self.index.each_chunk(series, |place| {
            let is_wanted = place.first <= *times.end() && *times.start() <= place.last;
            if is_wanted && deleted.is_none_or(|gone| !gone.covers(place.times())) {
                visit(place)
            } else {
                Ok(())
            }
        })
    }

    /// The bytes of a segment from the chunk at `place` on, for prefetching. None of them is read.
    pub(crate) fn bytes_from(&self, place: &ChunkPlace) -> Option<&[u8]> {
        self.segments.get((place.reference >> 32) as usize)?.get(place.reference as u32 as usize..)
    }

    /// The chunk at `place`, whose checksum is checked if it `verifies`.
    ///
    /// In a segment, a chunk is its data's length, its encoding, its data, and the checksum of the last two.
    #[inline]
    pub(crate) fn chunk(&self, series: SeriesId, place: &ChunkPlace, verifies: bool) -> Result<Chunk<'_>> {
        let segment = self.segments.get((place.reference >> 32) as usize);
        let segment =
            segment.ok_or_else(|| self.index.damaged(series, "a chunk lies in a segment that is missing"))?;
        let offset = place.reference as u32 as usize;
        let read = || {
            let mut fields = Fields::at(segment, offset);
            let len = fields.count()?;
            if verifies {
                Fields { rest: fields.rest }.checked(1 + len)?;
            }
            let encoding = fields.u8()?;
            ensure(len <= fields.rest.len(), CUT_SHORT).map(|()| (encoding, fields.rest, len))
        };
        let (encoding, bytes, len) = read().map_err(segment.damaged_at(offset))?;
        Chunk::within(encoding, bytes, len, place.times(), (&segment.path, offset))
    }
}
