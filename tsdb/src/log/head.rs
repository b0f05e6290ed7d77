//! Keeping the log's samples compressed, as a block in memory.

use std::ops::RangeInclusive;
use std::path::Path;

use crate::block::{Block, SEGMENT_HEADER};
use crate::chunk::EncodedChunks;
use crate::error::{Damage, Error, Result};
use crate::file::FileBytes;
use crate::index::{ChunkLocation, Index, IndexWriter};
use crate::meta::BlockMeta;
use crate::sample::Sample;
use crate::tombstones::Tombstones;
use crate::writer::SEGMENT_BYTES;

/// The most samples in a chunk of the log. Every series has up to this many waiting uncompressed, so a longer
/// chunk would cost more memory than it saves.
const WAITING_SAMPLES: usize = 32;

/// The samples of one series so far.
#[derive(Default)]
pub(super) struct OpenChunks {
    chunks: EncodedChunks,
    waiting: Vec<Sample>,
}

impl OpenChunks {
    /// Adds a sample that is later than all before it.
    #[inline]
    pub(super) fn push(&mut self, sample: Sample) -> Result<(), Damage> {
        self.waiting.push(sample);
        if self.waiting.len() == WAITING_SAMPLES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Damage> {
        self.chunks.try_push(&self.waiting)?;
        self.waiting.clear();
        Ok(())
    }
}

/// One series of a block that is about to be made.
pub(super) struct HeadSeries<'a> {
    pub(super) labels: Vec<(&'a str, &'a str)>,
    pub(super) samples: OpenChunks,
    pub(super) deleted: &'a [RangeInclusive<i64>],
}

/// The block of `series`, which are sorted by their labels and come from the log at `path`. `None` if none
/// has a sample.
pub(super) fn block_of(path: &Path, series: Vec<HeadSeries<'_>>) -> Result<Option<Block>> {
    let damaged = |damage: Damage| Error::damaged(path, 0, damage);
    let mut meta = BlockMeta { min_time: i64::MAX, max_time: i64::MIN, ..BlockMeta::default() };
    let mut index = IndexWriter::default();
    let mut segments = Vec::new();
    let mut segment = SEGMENT_HEADER.to_vec();
    let mut all_labels = Vec::new();
    let mut all_deleted = Vec::new();
    for HeadSeries { labels, mut samples, deleted } in series {
        samples.flush().map_err(damaged)?;
        let Some(span) = samples.chunks.span() else { continue };
        meta.min_time = meta.min_time.min(*span.start());
        meta.max_time = meta.max_time.max(span.end().saturating_add(1));
        let mut locations = Vec::new();
        for (times, bytes) in samples.chunks.iter() {
            if segment.len() + bytes.len() > SEGMENT_BYTES {
                let full = std::mem::replace(&mut segment, SEGMENT_HEADER.to_vec());
                segments.push(FileBytes::owned(path, full));
            }
            locations.push(ChunkLocation::new(times, segments.len(), segment.len()));
            segment.extend_from_slice(bytes);
        }
        index.add(&locations);
        all_labels.push(labels);
        all_deleted.push(deleted);
    }
    if all_labels.is_empty() {
        return Ok(None);
    }
    segments.push(FileBytes::owned(path, segment));
    let index_file = index.finish(&all_labels).map_err(damaged)?;
    let mut deletions = Vec::new();
    for (id, deleted) in index_file.series_ids.into_iter().zip(all_deleted) {
        deletions.extend(deleted.iter().map(|times| (id, times.clone())));
    }
    let index = Index::new(FileBytes::owned(path, index_file.bytes))?;
    Ok(Some(Block { path: path.to_owned(), meta, index, segments, tombstones: Tombstones::new(deletions) }))
}
