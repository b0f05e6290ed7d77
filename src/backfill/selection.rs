//! The series of one scan, from the store and from blocks, in batches of a chosen size.

use std::cmp::Ordering;
use std::ops::Range;

use super::input::BlockSelection;
use super::store::StoredSelection;
use crate::error::{Error, Result};
use crate::io::scan::{SAMPLE_BYTES, SERIES_BYTES};
use crate::series::SeriesSet;

/// The labels of a series take the room of this many samples.
const SAMPLES_PER_SERIES: usize = SERIES_BYTES / SAMPLE_BYTES;

/// Series in the order of their labels, so that where they lie changes no bit of a result.
pub(super) struct Selected<'a> {
    stored: StoredSelection,
    in_blocks: Option<BlockSelection<'a>>,
    /// What lies before each series, and at the end all there is.
    cursors: Vec<Cursor>,
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    /// How many series of the store and of the blocks lie before it.
    stored: usize,
    in_blocks: usize,
    /// How many samples those have at most.
    samples: usize,
}

impl<'a> Selected<'a> {
    /// Fails if the labels alone take more than `budget`.
    pub(super) fn new(
        stored: StoredSelection,
        in_blocks: Option<BlockSelection<'a>>,
        budget: usize,
    ) -> Result<Self> {
        let ours = stored.labels();
        let (theirs, rows) = in_blocks.as_ref().map_or((ours, &[][..]), BlockSelection::labels);
        let mut cursor = Cursor::default();
        let mut cursors = vec![cursor];
        loop {
            let order = match (cursor.stored < ours.len(), rows.get(cursor.in_blocks)) {
                (true, Some(&row)) => ours.row(cursor.stored).iter().cmp(theirs.row(row as usize).iter()),
                (true, None) => Ordering::Less,
                (false, Some(_)) => Ordering::Greater,
                (false, None) => break,
            };
            if order.is_le() {
                cursor.samples += stored.samples_of(cursor.stored);
                cursor.stored += 1;
            }
            if let Some(blocks) = in_blocks.as_ref().filter(|_| order.is_ge()) {
                cursor.samples += blocks.samples_of(rows[cursor.in_blocks]);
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
        for end in self.all().map(|series| series + 1) {
            if self.size_of(first..end, extra) >= size || end == self.all().end {
                batches.push(first..end);
                first = end;
            }
        }
        batches
    }

    /// The samples of a batch, and how many values of rules lost to an earlier rule's at their time.
    pub(super) fn load(&self, batch: Range<usize>) -> Result<(SeriesSet, usize)> {
        let [first, end] = [self.cursors[batch.start], self.cursors[batch.end]];
        let (stored, conflicts) = self.stored.load(first.stored..end.stored)?;
        let Some(blocks) = self.in_blocks.as_ref().filter(|_| first.in_blocks < end.in_blocks) else {
            return Ok((stored, conflicts));
        };
        let in_blocks = blocks.load(&blocks.labels().1[first.in_blocks..end.in_blocks])?;
        if stored.is_empty() && stored.unit() == in_blocks.unit() {
            return Ok((in_blocks, conflicts));
        }
        let both = SeriesSet::merge(&[stored, in_blocks])?;
        let mut rows = both.label_table().all_rows();
        both.label_table().sort_rows(&mut rows);
        Ok((both.rows_between(&rows, i64::MIN, i64::MAX)?, conflicts))
    }
}
