//! Reading the floats of one series from consecutive blocks.

use std::ops::RangeInclusive;
use std::ptr;

use crate::block::Block;
use crate::chunk::Chunk;
use crate::error::Result;
use crate::index::{ChunkPlace, SeriesId};
use crate::tombstones::Deleted;

/// This many chunks are decoded at once. That fills the lanes of a vector, and their bytes fit in the cache.
const BATCH_CHUNKS: usize = 32;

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
    let mut places = Vec::new();
    for (block, series) in parts {
        let deleted = block.tombstones.of(series);
        block.each_place(series, times, |place| {
            places.push(Located { block, series, place: place.clone(), deleted });
            Ok(())
        })?;
    }
    let mut columns = Columns { times, timestamps, values };
    let mut successors = places.iter().skip(BATCH_CHUNKS).map(|later| later.block.bytes_from(&later.place));
    let mut chunks = Vec::with_capacity(BATCH_CHUNKS);
    // Tombstones apply to one block, so its chunks are not decoded with those of others.
    let alike = places.chunk_by(|a, b| a.deleted.map(ptr::from_ref) == b.deleted.map(ptr::from_ref));
    for batch in alike.flat_map(|alike| alike.chunks(BATCH_CHUNKS)) {
        chunks.clear();
        for Located { block, series, place, .. } in batch {
            chunks.push(block.chunk(*series, place, true)?.followed_by(successors.next().flatten()));
        }
        columns.decode(&chunks, batch[0].deleted)?;
    }
    Ok(())
}

struct Located<'a> {
    block: &'a Block,
    series: SeriesId,
    place: ChunkPlace,
    deleted: Option<&'a Deleted>,
}

struct Columns<'a> {
    times: &'a RangeInclusive<i64>,
    timestamps: &'a mut Vec<i64>,
    values: &'a mut Vec<f64>,
}

impl Columns<'_> {
    /// Adds the samples of `chunks` that lie at the wanted times, and are not `deleted`.
    fn decode(&mut self, chunks: &[Chunk<'_>], deleted: Option<&Deleted>) -> Result<()> {
        let Self { times, timestamps, values } = self;
        let first_time = timestamps.len();
        let first_value = values.len();
        Chunk::read_floats(chunks, timestamps, values)?;

        let added = &timestamps[first_time..];
        let early = added.partition_point(|time| time < times.start());
        let not_late = added.partition_point(|time| time <= times.end()).max(early);
        timestamps.truncate(first_time + not_late);
        values.truncate(first_value + not_late);
        timestamps.drain(first_time..first_time + early);
        values.drain(first_value..first_value + early);
        if let Some(deleted) = deleted {
            let mut are_deleted = timestamps[first_time..].iter().map(|&time| deleted.covers(time..=time));
            values.extract_if(first_value.., |_| are_deleted.next() == Some(true)).for_each(drop);
            timestamps.extract_if(first_time.., |&mut time| deleted.covers(time..=time)).for_each(drop);
        }
        Ok(())
    }
}
