//! Merging the chunks of one series into one run, with one sample per time.
//!
//! Chunks are taken in order of their first times. Most overlap no other, and are simply appended.
//! Those that do form a *cluster*, whose samples are [interleaved](super::interleave).
//!
//! ```text
//! chunks    [  a  ][  b  ]      [  d  ]
//!                      [  c  ]
//! clusters  [  a  ][  b, c   ]  [  d  ]
//! ```

use std::ops::{Range, RangeInclusive};

use windrow_kernels::mixed::{MixedBuffer, MixedSamples};
use windrow_kernels::{Facts, Samples, TimeUnit};

use super::chunk::{Chunk, ChunkBuffer, ChunkContent, ChunkPlace};
use super::interleave::{interleave, interleave_pair};
use crate::error::{Error, Result};
use crate::series::{Duplicates, SampleCopy, mixed_at, samples_at};

/// Copying a chunk waits on memory, so the chunk that is this far ahead is prefetched meanwhile.
const PREFETCH_DISTANCE: usize = 2;

/// The memory that a thread uses again for each series.
#[derive(Debug, Default)]
pub(crate) struct MergeBuffers {
    /// The places of the chunks to merge, by their first times.
    pub(super) order: Vec<ChunkPlace>,
    /// The encoded chunks of one cluster.
    decoded: ChunkBuffer,
    merged: SampleCopy,
    /// All samples of a series with histograms or start times.
    mixed: MixedBuffer,
    /// The `mixed` samples with one per time.
    mixed_deduplicated: MixedBuffer,
}

/// Why chunks could not be merged.
pub(super) enum MergeFailure {
    /// The policy refuses the two values at this time.
    Conflict(i64),
    Other(Box<Error>),
}

impl From<Error> for MergeFailure {
    fn from(error: Error) -> Self {
        Self::Other(Box::new(error))
    }
}

/// The merge of one series at some times.
pub(super) struct ChunkMerge<'a> {
    /// The chunks of each listing.
    pub(super) chunks: &'a [Vec<Chunk<'a>>],
    pub(super) times: &'a RangeInclusive<i64>,
    pub(super) unit: TimeUnit,
    pub(super) duplicates: Duplicates,
}

impl<'a> ChunkMerge<'a> {
    /// The samples of the chunks at `buffers.order`.
    pub(super) fn run<'b>(&self, buffers: &'b mut MergeBuffers) -> Result<Samples<'b>, MergeFailure> {
        let MergeBuffers { order, decoded, merged, .. } = buffers;
        merged.clear();
        let mut facts = Facts::default();
        let mut rest = &mut order[..];
        while !rest.is_empty() {
            let len = self.cluster_len(rest);
            for &ahead in rest.iter().skip(PREFETCH_DISTANCE).take(len) {
                if let Some(samples) = ahead.among(self.chunks).in_memory() {
                    samples.prefetch();
                }
            }
            let (cluster, later) = rest.split_at_mut(len);
            decoded.clear();
            facts = facts.joined(self.append_cluster(cluster, decoded, merged)?, false);
            rest = later;
        }
        // The facts of the chunks hold for their merge, except that duplicates are gone.
        if facts.has_duplicates() {
            return Ok(merged.samples(self.unit)?);
        }
        Ok(Samples::with_facts(&merged.timestamps, &merged.values, self.unit, facts).map_err(Error::from)?)
    }

    /// Merges the chunks of a series that has a mixed one. Each cluster is put in order by sorting.
    pub(super) fn run_mixed<'b>(
        &self,
        buffers: &'b mut MergeBuffers,
    ) -> Result<MixedSamples<'b>, MergeFailure>
    where
        'a: 'b,
    {
        let MergeBuffers { order, decoded, mixed: all, mixed_deduplicated, .. } = buffers;
        decoded.unit = self.unit;
        let samples = if let [only] = order[..] {
            self.mixed_samples(only, decoded)?
        } else {
            all.clear();
            let mut rest = &mut order[..];
            while !rest.is_empty() {
                let (cluster, later) = rest.split_at_mut(self.cluster_len(rest));
                rest = later;
                cluster.sort_unstable();
                for &place in &*cluster {
                    all.extend(self.mixed_samples(place, decoded)?);
                }
            }
            all.sort();
            all.samples(self.unit).map_err(Error::from)?
        };
        self.duplicates.deduplicate_mixed(samples, mixed_deduplicated).map_err(MergeFailure::Conflict)
    }

    /// The wanted samples of a chunk of any kind.
    fn mixed_samples<'b>(&self, place: ChunkPlace, decoded: &'b mut ChunkBuffer) -> Result<MixedSamples<'b>>
    where
        'a: 'b,
    {
        let chunk = place.among(self.chunks);
        let samples = match chunk.content {
            ChunkContent::Borrowed(samples) => MixedSamples::new(samples),
            ChunkContent::Mixed(buffer) => buffer.samples(self.unit)?,
            ChunkContent::Encoded { decoder, key, .. } => {
                decoded.clear();
                decoder.decode(key, self.times.clone(), decoded)?;
                let samples = decoded.make_mixed().samples(self.unit);
                samples.map_err(|error| Error::input(format_args!("chunk {key}"), error))?
            }
        };
        chunk.check_spans(samples.timestamps())?;
        Ok(mixed_at(&samples, self.times))
    }

    /// How many of the chunks at `order` are joined to the first by overlaps.
    #[inline]
    fn cluster_len(&self, order: &[ChunkPlace]) -> usize {
        let mut last = i64::MIN;
        for (nth, &place) in order.iter().enumerate() {
            let chunk = place.among(self.chunks);
            if nth > 0 && chunk.first > last {
                return nth;
            }
            last = last.max(chunk.last);
        }
        order.len()
    }

    /// Adds the samples of a cluster to `out`, and returns the facts of its chunks.
    #[inline]
    fn append_cluster(
        &self,
        cluster: &mut [ChunkPlace],
        decoded: &mut ChunkBuffer,
        out: &mut SampleCopy,
    ) -> Result<Facts, MergeFailure> {
        match *cluster {
            [only] => {
                // Decoding into the memory that `out` took last time leaves a thread one copy in its cache.
                if out.values.is_empty() && only.among(self.chunks).in_memory().is_none() {
                    std::mem::swap(out, &mut decoded.floats);
                }
                let rows = self.decode(only, decoded)?;
                let samples = self.samples(only, decoded, rows.clone())?;
                let facts = samples.facts();
                let is_all_decoded = !rows.is_empty() && samples.len() == rows.len();
                if is_all_decoded && out.values.is_empty() && !facts.has_duplicates() {
                    // Most series of a block are one chunk, which then needs no copy.
                    std::mem::swap(out, &mut decoded.floats);
                } else {
                    self.duplicates.append(&samples, out).map_err(MergeFailure::Conflict)?;
                }
                Ok(facts)
            }
            // This is how neighbouring files overlap, and it needs no heap.
            [one, other] => {
                let earlier = one.min(other);
                let later = one.max(other);
                let earlier_rows = self.decode(earlier, decoded)?;
                let later_rows = self.decode(later, decoded)?;
                let earlier = self.samples(earlier, decoded, earlier_rows)?;
                let later = self.samples(later, decoded, later_rows)?;
                interleave_pair(earlier, later, self.duplicates, out).map_err(MergeFailure::Conflict)?;
                Ok(earlier.facts().joined(later.facts(), false))
            }
            _ => {
                cluster.sort_unstable();
                let rows =
                    cluster.iter().map(|&chunk| self.decode(chunk, decoded)).collect::<Result<Vec<_>>>()?;
                let runs = cluster.iter().zip(rows).map(|(&chunk, rows)| self.samples(chunk, decoded, rows));
                let mut runs = runs.collect::<Result<Vec<_>>>()?;
                let facts = runs.iter().fold(Facts::default(), |facts, run| facts.joined(run.facts(), false));
                interleave(&mut runs, self.duplicates, out).map_err(MergeFailure::Conflict)?;
                Ok(facts)
            }
        }
    }

    /// Adds a chunk to `decoded` if it is encoded, and returns its rows there.
    #[inline(always)]
    fn decode(&self, place: ChunkPlace, decoded: &mut ChunkBuffer) -> Result<Range<usize>> {
        let start = decoded.floats.values.len();
        if let ChunkContent::Encoded { decoder, key, .. } = place.among(self.chunks).content {
            decoder.decode(key, self.times.clone(), decoded)?;
        }
        Ok(start..decoded.floats.values.len())
    }

    /// The wanted samples of a chunk. If it was encoded, they are among `rows` of `decoded`.
    #[inline(always)]
    fn samples<'b>(
        &self,
        place: ChunkPlace,
        decoded: &'b ChunkBuffer,
        rows: Range<usize>,
    ) -> Result<Samples<'b>>
    where
        'a: 'b,
    {
        let chunk = place.among(self.chunks);
        let samples = match chunk.content {
            ChunkContent::Borrowed(samples) => samples,
            ChunkContent::Mixed(_) => {
                return Err(Error::input("storage", "a mixed chunk was read as floats"));
            }
            ChunkContent::Encoded { key, .. } => decoded.samples(rows, self.unit, key)?,
        };
        chunk.check_spans(samples.timestamps())?;
        Ok(if chunk.lies_within(self.times) { samples } else { samples_at(&samples, self.times) })
    }
}
