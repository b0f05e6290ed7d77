//! The series of one scan, each with its chunks from all shards.

use std::ops::{Range, RangeInclusive};

use windrow_kernels::mixed::MixedSamples;
use windrow_kernels::{Samples, TimeUnit};

use super::Storage;
use super::chunk::{Chunk, ChunkPlace};
use super::joined::{EntryKey, JoinedListings};
use super::listing::Listing;
use super::merge::{ChunkMerge, MergeBuffers, MergeFailure};
use super::request::ScanRequest;
use crate::error::{Error, Result};
use crate::labels::{Groups, LabelTable};
use crate::series::{Duplicates, conflict_error, mixed_at, samples_at};

/// A series with more samples than this is not put together in one buffer, if that can be avoided.
pub(super) const LONG_SERIES: usize = 1 << 18;

/// The joined listings of a storage. A *row* is a series that passes the matchers.
pub(crate) struct Catalog<'a> {
    labels: LabelTable,
    /// The id of each row, if the rows have only the labels that the request names.
    ids: Option<Vec<u64>>,
    /// The chunks of each listing.
    chunks: Vec<Vec<Chunk<'a>>>,
    rows: Vec<RowEntries>,
    /// The entries that are not the first of their row.
    later_entries: Vec<EntryChunks>,
    unit: TimeUnit,
    duplicates: Duplicates,
    /// The times of the request, in the storage's unit.
    times: RangeInclusive<i64>,
    /// The samples in all chunks, before they are merged.
    listed_samples: usize,
    has_long_series: bool,
    has_mixed_chunks: bool,
}

/// The entries of one series. Most have only one, which is then found without another cache miss.
struct RowEntries {
    first: EntryChunks,
    /// Positions in the catalog's `later_entries`.
    later: Range<u32>,
}

/// The chunks of an *entry*: those that a series was added with in one call of a listing.
#[derive(Clone, Copy)]
struct EntryChunks {
    first_chunk: ChunkPlace,
    chunk_count: u32,
}

impl EntryChunks {
    #[inline(always)]
    fn place(self, nth: u32) -> ChunkPlace {
        ChunkPlace { position: self.first_chunk.position + nth, ..self.first_chunk }
    }
}

impl<'a> Catalog<'a> {
    /// Joins `listings`, which are in the order of their shards.
    pub(crate) fn join(
        storage: &dyn Storage,
        request: &ScanRequest<'_>,
        listings: Vec<Listing<'a>>,
    ) -> Result<Self> {
        let has_mixed_chunks = listings.iter().any(|listing| listing.has_mixed_chunks);
        let mut joined = JoinedListings::new(listings)?;
        for matcher in request.matchers().iter().filter(|matcher| !storage.applies(matcher)) {
            joined.retain(matcher);
        }
        joined.sort();

        let mut label_rows = Vec::with_capacity(joined.keys.len());
        let mut ids = Vec::with_capacity(joined.keys.len());
        let mut rows = Vec::with_capacity(joined.keys.len());
        let mut later_entries = Vec::with_capacity(joined.keys.len());
        let mut listed_samples = 0;
        let mut longest = 0;
        let entry = |key: EntryKey| {
            let Range { start, end } = joined.entry(key).chunks;
            EntryChunks {
                first_chunk: ChunkPlace { listing: key.listing, position: start },
                chunk_count: end - start,
            }
        };
        for series in joined.series() {
            let first = series[0];
            let start = later_entries.len() as u32;
            let mut samples = joined.entry(first).samples as usize;
            for &later in &series[1..] {
                joined.check_labels(first, later)?;
                later_entries.push(entry(later));
                samples += joined.entry(later).samples as usize;
            }
            label_rows.push(first.row);
            ids.push(first.id);
            rows.push(RowEntries { first: entry(first), later: start..later_entries.len() as u32 });
            listed_samples += samples;
            longest = samples.max(longest);
        }

        let labels = joined.labels.take(&label_rows, |_| true);
        if joined.has_ids
            && request.labels().is_none()
            && let Some(row) = Groups::first_repeat(&labels)
        {
            return Err(Error::input("storage", format_args!("two ids have the labels {}", labels.row(row))));
        }
        Ok(Self {
            labels,
            ids: (joined.has_ids && request.labels().is_some()).then_some(ids),
            chunks: joined.chunks,
            rows,
            later_entries,
            unit: storage.unit(),
            duplicates: storage.duplicates(),
            times: request.times(storage.unit()),
            listed_samples,
            has_long_series: longest > LONG_SERIES,
            has_mixed_chunks,
        })
    }

    pub(crate) fn labels(&self) -> &LabelTable {
        &self.labels
    }

    pub(crate) fn has_all_labels(&self) -> bool {
        self.ids.is_none()
    }

    pub(crate) fn unit(&self) -> TimeUnit {
        self.unit
    }

    pub(crate) fn listed_samples(&self) -> usize {
        self.listed_samples
    }

    pub(crate) fn has_long_series(&self) -> bool {
        self.has_long_series
    }

    pub(crate) fn has_mixed_chunks(&self) -> bool {
        self.has_mixed_chunks
    }

    /// Whether a series may have histograms or start times. It must then be read by [`mixed`](Self::mixed).
    #[inline]
    pub(crate) fn is_mixed(&self, row: u32) -> bool {
        self.has_mixed_chunks && self.places(row).any(|place| self.chunk(place).is_mixed())
    }

    #[inline]
    pub(super) fn chunk(&self, place: ChunkPlace) -> &Chunk<'a> {
        place.among(&self.chunks)
    }

    /// The places of a series' chunks, in the order in which they were listed.
    #[inline]
    pub(super) fn places(&self, row: u32) -> impl Iterator<Item = ChunkPlace> {
        let RowEntries { first, later } = &self.rows[row as usize];
        let entries =
            std::iter::once(first).chain(&self.later_entries[later.start as usize..later.end as usize]);
        entries.flat_map(|entry| (0..entry.chunk_count).map(|nth| entry.place(nth)))
    }

    /// The times within which a series has its samples, and about how many those are.
    pub(crate) fn extent(&self, row: u32) -> (RangeInclusive<i64>, usize) {
        let mut first = i64::MAX;
        let mut last = i64::MIN;
        let mut samples = 0;
        for chunk in self.places(row).map(|place| self.chunk(place)) {
            first = first.min(chunk.first);
            last = last.max(chunk.last);
            samples += chunk.len();
        }
        (first..=last, samples)
    }

    /// The first chunk of a series, and its second if it has one.
    #[inline(always)]
    fn first_chunks(&self, row: u32) -> (&Chunk<'a>, Option<&Chunk<'a>>) {
        let nth = |entry: &EntryChunks, nth: u32| self.chunk(entry.place(nth));
        let RowEntries { first, later } = &self.rows[row as usize];
        if first.chunk_count > 1 {
            return (nth(first, 0), Some(nth(first, 1)));
        }
        let first_chunk = nth(first, 0);
        let second_chunk = (!later.is_empty()).then(|| nth(&self.later_entries[later.start as usize], 0));
        (first_chunk, second_chunk)
    }

    /// Reads where the first chunks of `rows` are, only to bring those records into the cache.
    pub(crate) fn prefetch_entries(&self, rows: impl Iterator<Item = u32>) {
        let read = |chunk: &Chunk<'_>| chunk.first ^ chunk.len() as i64;
        for (first, second) in rows.map(|row| self.first_chunks(row)) {
            std::hint::black_box((read(first), second.map(read)));
        }
    }

    /// The first chunk of a series that will be read soon, for the kernels to prefetch. The second is
    /// prefetched here, and the others while they are merged.
    #[inline(always)]
    pub(crate) fn first_run(&self, row: u32) -> Option<Samples<'a>> {
        let (first, second) = self.first_chunks(row);
        if let Some(second) = second.and_then(Chunk::in_memory) {
            second.prefetch();
        }
        first.in_memory()
    }

    /// The samples of a series, if they can be read in place.
    #[inline(always)]
    pub(crate) fn in_place(&self, row: u32) -> Option<Samples<'a>> {
        match self.first_chunks(row) {
            (only, None) => only.in_memory().filter(|samples| !samples.facts().has_duplicates()),
            (_, Some(_)) => None,
        }
    }

    /// The requested samples of a series, one per time.
    #[inline(always)]
    pub(crate) fn samples<'b>(&'b self, row: u32, buffers: &'b mut MergeBuffers) -> Result<Samples<'b>> {
        if let Some(samples) = self.in_place(row) {
            return Ok(samples);
        }
        self.order_chunks(row, &mut buffers.order);
        self.merge(row, &self.times, buffers)
    }

    /// The requested samples of a series that may have histograms or start times, one per time.
    pub(crate) fn mixed<'b>(&'b self, row: u32, buffers: &'b mut MergeBuffers) -> Result<MixedSamples<'b>> {
        if !self.is_mixed(row) {
            return self.samples(row, buffers).map(MixedSamples::new);
        }
        self.order_chunks(row, &mut buffers.order);
        self.merge_at(&self.times).run_mixed(buffers).map_err(|failure| self.error_of(row, failure))
    }

    /// Fills `order` with the places of a series' chunks, by their first times.
    pub(super) fn order_chunks(&self, row: u32, order: &mut Vec<ChunkPlace>) {
        order.clear();
        // `for_each` runs the chained and flattened iterators as plain loops, which a `for` would not.
        self.places(row).for_each(|place| order.push(place));
        if !order.is_sorted_by_key(|&place| self.chunk(place).first) {
            order.sort_by_key(|&place| self.chunk(place).first);
        }
    }

    /// The samples that a series has at `times` in its chunks at `buffers.order`.
    pub(super) fn merge<'b>(
        &self,
        row: u32,
        times: &RangeInclusive<i64>,
        buffers: &'b mut MergeBuffers,
    ) -> Result<Samples<'b>> {
        self.merge_at(times).run(buffers).map_err(|failure| self.error_of(row, failure))
    }

    fn merge_at<'b>(&'b self, times: &'b RangeInclusive<i64>) -> ChunkMerge<'b> {
        ChunkMerge { chunks: &self.chunks, times, unit: self.unit, duplicates: self.duplicates }
    }

    fn error_of(&self, row: u32, failure: MergeFailure) -> Error {
        match failure {
            MergeFailure::Other(mut error) => {
                // A chunk does not know its series.
                match &mut *error {
                    Error::InvalidHistogram { series, .. } => *series = self.describe(row),
                    Error::Input { reason, hint: None, .. } => {
                        *reason = format!("{reason}, in the series {}", self.describe(row));
                    }
                    _ => {}
                }
                *error
            }
            MergeFailure::Conflict(time) => conflict_error(self.describe(row), time, self.unit),
        }
    }

    /// Whether a series has a sample at `times`.
    pub(crate) fn has_sample(
        &self,
        row: u32,
        times: &RangeInclusive<i64>,
        buffers: &mut MergeBuffers,
    ) -> Result<bool> {
        if self.is_mixed(row) {
            return Ok(!mixed_at(&self.mixed(row, buffers)?, times).is_empty());
        }
        for place in self.places(row).filter(|&place| self.chunk(place).meets(times)) {
            let samples = match self.chunk(place).in_memory() {
                Some(samples) => samples_at(&samples, times),
                // Only decoding tells, since a chunk's listed times may be wider than its samples.
                None => {
                    buffers.order.clear();
                    buffers.order.push(place);
                    self.merge(row, times, buffers)?
                }
            };
            if !samples.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn describe(&self, row: u32) -> String {
        let labels = self.labels.row(row as usize);
        match &self.ids {
            Some(ids) => format!("series {} {labels}", ids[row as usize]),
            None => labels.to_string(),
        }
    }
}
