//! The series of one scan, from the store and from blocks, in batches of a chosen size.

use std::cmp::Ordering;
use std::ops::Range;

use super::input::BlockSelection;
use super::store::{LoadedBatch, StoredSelection};
use crate::error::{Error, Result};
use crate::io::scan::{SAMPLE_BYTES, SERIES_BYTES};
use crate::series::SeriesSet;

/// The labels of a series take the room of this many samples.
const SAMPLES_PER_SERIES: usize = SERIES_BYTES / SAMPLE_BYTES;

/// Series in the order of their labels, so that where they lie changes no bit of a result.
pub(super) struct ScanSelection<'a> {
    stored: StoredSelection,
    in_blocks: Option<BlockSelection<'a>>,
    /// A cursor before each series, and one after the last.
    cursors: Vec<MergeCursor>,
}

/// A position in the merge of the store's series with those of the blocks.
#[derive(Clone, Copy, Default)]
struct MergeCursor {
    /// How many series of the store and of the blocks lie before it.
    stored: usize,
    in_blocks: usize,
    /// How many samples the series before it have at most.
    samples: usize,
}

impl<'a> ScanSelection<'a> {
    /// Fails if the labels alone take more than `budget`.
    pub(super) fn new(
        stored: StoredSelection,
        in_blocks: Option<BlockSelection<'a>>,
        budget: usize,
    ) -> Result<Self> {
        let stored_labels = stored.labels();
        let mut cursor = MergeCursor::default();
        let mut cursors = vec![cursor];
        loop {
            let next_stored = (cursor.stored < stored_labels.len()).then(|| stored_labels.row(cursor.stored));
            let next_in_blocks = in_blocks.as_ref().and_then(|blocks| blocks.labels(cursor.in_blocks));
            let order = match (next_stored, next_in_blocks) {
                (Some(stored), Some(in_blocks)) => stored.iter().cmp(in_blocks.iter()),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => break,
            };
            if order.is_le() {
                cursor.samples += stored.samples_of(cursor.stored);
                cursor.stored += 1;
            }
            if order.is_ge()
                && let Some(blocks) = &in_blocks
            {
                cursor.samples += blocks.samples_of(cursor.in_blocks);
                cursor.in_blocks += 1;
            }
            cursors.push(cursor);
        }
        let needed = (cursors.len() - 1) * SERIES_BYTES;
        if needed > budget {
            return Err(Error::Memory { needed, budget });
        }
        Ok(Self { stored, in_blocks, cursors })
    }

    pub(super) fn all(&self) -> Range<usize> {
        0..self.cursors.len() - 1
    }

    /// How many samples would take the room of all series, with their labels.
    pub(super) fn size(&self) -> usize {
        self.size_of(self.all(), 0)
    }

    fn size_of(&self, batch: Range<usize>, extra: usize) -> usize {
        let samples = self.cursors[batch.end].samples - self.cursors[batch.start].samples;
        samples.saturating_add(batch.len().saturating_mul(extra.saturating_add(SAMPLES_PER_SERIES)))
    }

    /// Cuts the series into batches of about `size` samples. A series counts as `extra` more.
    pub(super) fn batches(&self, size: usize, extra: usize) -> Vec<Range<usize>> {
        let mut batches = Vec::new();
        let mut first = 0;
        let len = self.all().len();
        for end in 1..=len {
            if self.size_of(first..end, extra) >= size || end == len {
                batches.push(first..end);
                first = end;
            }
        }
        batches
    }

    pub(super) fn load(&self, batch: Range<usize>) -> Result<LoadedBatch> {
        let first = self.cursors[batch.start];
        let end = self.cursors[batch.end];
        let LoadedBatch { series: stored, conflicts } = self.stored.load(first.stored..end.stored)?;
        let in_blocks = match &self.in_blocks {
            Some(blocks) if first.in_blocks < end.in_blocks => blocks.load(first.in_blocks..end.in_blocks)?,
            _ => return Ok(LoadedBatch { series: stored, conflicts }),
        };
        if stored.is_empty() && stored.unit() == in_blocks.unit() {
            return Ok(LoadedBatch { series: in_blocks, conflicts });
        }
        let both = SeriesSet::merge(&[stored, in_blocks])?;
        let mut rows = both.label_table().all_rows();
        both.label_table().sort_rows(&mut rows);
        Ok(LoadedBatch { series: both.rows_between(&rows, i64::MIN, i64::MAX)?, conflicts })
    }
}
