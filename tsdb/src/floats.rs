//! Reading the floats of one series from consecutive blocks.

use std::ops::RangeInclusive;

use crate::block::Block;
use crate::chunk::Chunk;
use crate::error::Result;
use crate::index::SeriesId;
use crate::tombstones::Deleted;

/// Chunks are decoded once this many wait. That fills the lanes of a vector, and their bytes fit in the cache.
const BATCH_CHUNKS: usize = 32;

/// Adds the samples that a series has at `times` to two columns, without their start times. `parts` are its
/// ids in one or more blocks, in time order.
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
    let mut columns = Columns { times, timestamps, values, waiting: Vec::with_capacity(BATCH_CHUNKS) };
    for (block, series) in parts {
        // Tombstones apply to one block, so its chunks are not decoded with those of others.
        let deleted = block.tombstones.of(series);
        if deleted.is_some() {
            columns.decode(None)?;
        }
        block.each_place(series, times, |place| {
            columns.waiting.push(block.chunk(series, place, true)?);
            if columns.waiting.len() == BATCH_CHUNKS { columns.decode(deleted) } else { Ok(()) }
        })?;
        if deleted.is_some() {
            columns.decode(deleted)?;
        }
    }
    columns.decode(None)
}

struct Columns<'a, 'b> {
    times: &'b RangeInclusive<i64>,
    timestamps: &'b mut Vec<i64>,
    values: &'b mut Vec<f64>,
    /// The chunks whose samples come next.
    waiting: Vec<Chunk<'a>>,
}

impl Columns<'_, '_> {
    /// Adds the samples of the waiting chunks that lie at the wanted times, and are not `deleted`.
    fn decode(&mut self, deleted: Option<&Deleted>) -> Result<()> {
        let Self { times, timestamps, values, waiting } = self;
        let (first_time, first_value) = (timestamps.len(), values.len());
        Chunk::read_floats(waiting, timestamps, values)?;
        waiting.clear();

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
