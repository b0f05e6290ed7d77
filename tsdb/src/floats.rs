//! Reading the floats of one series from consecutive blocks.

use std::ops::RangeInclusive;
use std::ptr;

use crate::block::{Block, Checksum};
use crate::chunk::Chunk;
use crate::error::Result;
use crate::index::{ChunkLocation, SeriesId};
use crate::tombstones::DeletedTimes;

/// This many chunks are decoded at once. That fills the lanes of a vector, and their bytes fit in the cache.
const CHUNKS_AT_ONCE: usize = 32;

/// Adds the samples that a series has at `times` to two columns, without their start times. `parts` names the
/// series in one or more blocks, in time order: each is a block, and the series' id in it.
///
/// # Errors
///
/// If an index or a chunk at those times is damaged, or such a chunk has histograms.
pub fn read_floats<'a>(
    parts: impl IntoIterator<Item = (&'a Block, SeriesId)>,
    times: &RangeInclusive<i64>,
    timestamps: &mut Vec<i64>,
    values: &mut Vec<f64>,
) -> Result<()> {
    let mut wanted = Vec::new();
    for (block, series) in parts {
        let deleted = block.tombstones.of(series);
        block.each_chunk_at(series, times, |location| {
            wanted.push(WantedChunk { block, series, location: location.clone(), deleted });
            Ok(())
        })?;
    }
    let mut columns = FloatColumns { times, timestamps, values };
    let mut to_prefetch =
        wanted.iter().skip(CHUNKS_AT_ONCE).map(|later| later.block.bytes_from(&later.location));
    let mut chunks = Vec::with_capacity(CHUNKS_AT_ONCE);
    // Tombstones apply to one block, so its chunks are not decoded with those of others.
    let same_tombstones =
        wanted.chunk_by(|a, b| a.deleted.map(ptr::from_ref) == b.deleted.map(ptr::from_ref));
    for group in same_tombstones.flat_map(|same_tombstones| same_tombstones.chunks(CHUNKS_AT_ONCE)) {
        chunks.clear();
        for WantedChunk { block, series, location, .. } in group {
            let chunk = block.chunk(*series, location, Checksum::Verify)?;
            chunks.push(chunk.followed_by(to_prefetch.next().flatten()));
        }
        columns.decode(&chunks, group[0].deleted)?;
    }
    Ok(())
}

struct WantedChunk<'a> {
    block: &'a Block,
    series: SeriesId,
    location: ChunkLocation,
    deleted: Option<&'a DeletedTimes>,
}

/// The columns that samples are added to, and the wanted `times`.
struct FloatColumns<'a> {
    times: &'a RangeInclusive<i64>,
    timestamps: &'a mut Vec<i64>,
    values: &'a mut Vec<f64>,
}

impl FloatColumns<'_> {
    /// Adds the samples of `chunks` that lie at the wanted times, and are not `deleted`.
    fn decode(&mut self, chunks: &[Chunk<'_>], deleted: Option<&DeletedTimes>) -> Result<()> {
        let Self { times, timestamps, values } = self;
        let first_time = timestamps.len();
        let first_value = values.len();
        Chunk::read_floats(chunks, timestamps, values)?;

        let added = &timestamps[first_time..];
        let first_kept = added.partition_point(|time| time < times.start());
        let end_of_kept = added.partition_point(|time| time <= times.end()).max(first_kept);
        timestamps.truncate(first_time + end_of_kept);
        values.truncate(first_value + end_of_kept);
        timestamps.drain(first_time..first_time + first_kept);
        values.drain(first_value..first_value + first_kept);
        if let Some(deleted) = deleted {
            // `extract_if` removes an item only as it is iterated over.
            let mut are_deleted = timestamps[first_time..].iter().map(|&time| deleted.covers(time..=time));
            values.extract_if(first_value.., |_| are_deleted.next() == Some(true)).for_each(drop);
            timestamps.extract_if(first_time.., |&mut time| deleted.covers(time..=time)).for_each(drop);
        }
        Ok(())
    }
}
