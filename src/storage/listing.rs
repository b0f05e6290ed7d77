//! The series that some shards hold, and where their chunks are.

use std::ops::{Range, RangeInclusive};

use windrow_kernels::TimeUnit;

use super::chunk::{Chunk, ChunkContent};
use super::request::ScanRequest;
use crate::error::{Error, Result};
use crate::labels::TableBuilder;
use crate::series::samples_at;

/// Takes the series of a shard. A series may be added any number of times, here and in other shards.
///
/// All series of one scan are known either by their labels or by their ids. They are evaluated in
/// the order of those, so the bits of a result do not depend on how they are cut into shards.
#[derive(Debug)]
pub struct Listing<'a> {
    unit: TimeUnit,
    times: RangeInclusive<i64>,
    needed_labels: Option<Vec<String>>,
    /// A row for each of `entries`.
    pub(super) labels: TableBuilder,
    pub(super) entries: Vec<ListingEntry>,
    pub(super) chunks: Vec<Chunk<'a>>,
    pub(super) entries_with_id: usize,
    pub(super) has_mixed_chunks: bool,
}

/// One series as it was added once.
#[derive(Clone, Debug)]
pub(super) struct ListingEntry {
    /// Zero if it was added without one.
    pub(super) id: u64,
    /// Positions in its listing's chunks.
    pub(super) chunks: Range<u32>,
    /// About how many samples its chunks hold.
    pub(super) samples: u32,
}

impl<'a> Listing<'a> {
    pub(crate) fn new(request: &ScanRequest<'_>, unit: TimeUnit) -> Self {
        Self {
            unit,
            times: request.times(unit),
            needed_labels: request.labels().map(|names| names.iter().map(|&name| name.to_owned()).collect()),
            labels: TableBuilder::default(),
            entries: Vec::new(),
            chunks: Vec::new(),
            entries_with_id: 0,
            has_mixed_chunks: false,
        }
    }

    /// Makes room for this many more series and chunks, which saves moving them as the listing grows.
    pub fn reserve(&mut self, series: usize, chunks: usize) {
        // It is only a hint, so one that is too large is ignored.
        let _ = self.entries.try_reserve(series);
        let _ = self.chunks.try_reserve(chunks);
    }

    /// Adds chunks of the series that has these `labels`: all of its labels, in any order.
    ///
    /// # Errors
    ///
    /// If a label has two values, or a chunk is not in the storage's unit.
    pub fn add<'l>(
        &mut self,
        labels: impl IntoIterator<Item = (&'l str, &'l str)>,
        chunks: impl IntoIterator<Item = Chunk<'a>>,
    ) -> Result<()> {
        let chunks = self.add_chunks(chunks)?;
        if !chunks.is_empty() {
            self.labels.push(labels)?;
            self.push_entry(0, chunks);
        }
        Ok(())
    }

    /// Adds chunks of the series that has this `id` in every shard. Of its `labels`, only those that
    /// the [request names](ScanRequest::labels) have to be given. This is the faster way.
    ///
    /// Two ids are two series, even if their labels are the same. So if each shard numbers its series in
    /// its own way, use [`add`](Self::add).
    ///
    /// # Errors
    ///
    /// As for [`add`](Self::add).
    #[inline]
    pub fn add_with_id<'l>(
        &mut self,
        id: u64,
        labels: impl IntoIterator<Item = (&'l str, &'l str)>,
        chunks: impl IntoIterator<Item = Chunk<'a>>,
    ) -> Result<()> {
        let chunks = self.add_chunks(chunks)?;
        if !chunks.is_empty() {
            let needed = self.needed_labels.as_deref();
            let is_needed = |name: &str| needed.is_none_or(|names| names.iter().any(|needed| needed == name));
            self.labels.push_some(labels, is_needed)?;
            self.push_entry(id, chunks);
            self.entries_with_id += 1;
        }
        Ok(())
    }

    #[inline]
    fn push_entry(&mut self, id: u64, chunks: Range<u32>) {
        let samples: usize = self.chunks[chunks.start as usize..].iter().map(Chunk::len).sum();
        let samples = u32::try_from(samples).unwrap_or(u32::MAX);
        self.entries.push(ListingEntry { id, chunks, samples });
    }

    /// Keeps the chunks that may have a sample at the requested times, and returns their positions.
    #[inline]
    fn add_chunks(&mut self, chunks: impl IntoIterator<Item = Chunk<'a>>) -> Result<Range<u32>> {
        let start = self.chunks.len();
        for chunk in chunks {
            if let ChunkContent::Mixed(buffer) = chunk.content
                && buffer.samples(self.unit)?.is_empty()
            {
                continue;
            }
            self.has_mixed_chunks |= chunk.is_mixed();
            match chunk.in_memory() {
                Some(samples) if samples.unit() != self.unit => {
                    return Err(windrow_kernels::Error::UnitMismatch.into());
                }
                Some(samples) if samples.is_empty() => {}
                _ if chunk.first > chunk.last => {
                    return Err(Error::input("storage", "the times of a chunk end before they start"));
                }
                _ if !chunk.meets(&self.times) => {}
                Some(samples) if !chunk.lies_within(&self.times) => {
                    let wanted = samples_at(&samples, &self.times);
                    if !wanted.is_empty() {
                        self.chunks.push(Chunk::borrowed(wanted));
                    }
                }
                _ => self.chunks.push(chunk),
            }
        }
        crate::limits::check("chunks in one scan", self.chunks.len(), u32::MAX as usize)?;
        Ok(start as u32..self.chunks.len() as u32)
    }
}
