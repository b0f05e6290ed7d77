//! What a store knows of its blocks, and where it keeps them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use windrow_kernels::TimeUnit;

use super::labels::LabelStore;
use crate::error::Result;
use crate::io::spill::{Spill, SpillAddress};
use crate::labels::LabelTable;
use crate::period::Period;
use crate::sync::lock;

/// A store keeps labels in this part of its budget, and blocks in half as much, but no more than so many
/// bytes.
const SHARE_OF_LABELS: usize = 8;
const MOST_HELD_BYTES: usize = 64 << 20;

/// Where samples come from. Those of one series and time are read in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::backfill) enum Origin {
    /// A file's number, and a place in it.
    Input(usize, usize),
    /// The markers that end the input's series which this rule owns, at the time when the rule takes over.
    Handover(usize),
    /// The unit that gave the samples, and whether they are part of the output.
    Unit(usize, bool),
}

#[derive(Clone)]
pub(super) struct Block {
    pub(super) origin: Origin,
    pub(super) unit: TimeUnit,
    pub(super) place: Place,
    pub(super) is_mixed: bool,
    /// How many words its runs have, and how many runs those are.
    pub(super) words: usize,
    pub(super) runs: usize,
    /// The least and the greatest series in it.
    pub(super) series: (u32, u32),
    /// The time of its last sample, rounded down.
    pub(super) last_ms: i64,
}

#[derive(Clone)]
pub(super) enum Place {
    Memory(Arc<[u64]>),
    Disk(SpillAddress),
}

impl Block {
    /// Some of its `words`, for which it may use `buffer`.
    pub(super) fn read<'a>(&'a self, words: Range<usize>, buffer: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        match &self.place {
            Place::Memory(all) => Ok(&all[words]),
            Place::Disk(extent) => extent.read(words, buffer),
        }
    }

    /// The series of each run, and its words.
    pub(super) fn directory<'a>(
        &'a self,
        buffer: &'a mut Vec<u64>,
    ) -> Result<impl Iterator<Item = (u32, Range<usize>)>> {
        let entries = self.read(self.words..self.words + self.runs, buffer)?;
        Ok(entries.iter().scan(0, |end, &entry| {
            let start = *end;
            *end += entry as u32 as usize;
            Some(((entry >> 32) as u32, start..*end))
        }))
    }
}

pub(in crate::backfill) struct Store {
    pub(super) bucket_ms: i64,
    pub(super) content: Mutex<Content>,
}

pub(super) struct Content {
    pub(super) labels: LabelStore,
    /// The finest time unit of any samples.
    pub(super) unit: TimeUnit,
    pub(super) buckets: BTreeMap<i64, Vec<Block>>,
    /// How many more bytes of blocks may stay in memory.
    free_bytes: usize,
}

impl Store {
    pub(in crate::backfill) fn new(bucket_ms: i64, budget: usize) -> Self {
        let content = Content {
            labels: LabelStore::new(budget / SHARE_OF_LABELS),
            unit: TimeUnit::default(),
            buckets: BTreeMap::new(),
            free_bytes: (budget / SHARE_OF_LABELS / 2).min(MOST_HELD_BYTES),
        };
        Self { bucket_ms, content: Mutex::new(content) }
    }

    /// Numbers for the series in `rows` of `labels`. A series may get another one later.
    pub(in crate::backfill) fn number(
        &self,
        labels: &LabelTable,
        rows: impl Iterator<Item = usize>,
    ) -> Result<Vec<u32>> {
        let known = &mut lock(&self.content).labels;
        rows.map(|row| known.number(labels.row(row))).collect()
    }

    /// Makes the store give its series in `unit` or a finer one, even if no sample in that unit is stored.
    pub(super) fn refine(&self, unit: TimeUnit) {
        let finest = &mut lock(&self.content).unit;
        *finest = unit.max(*finest);
    }

    /// Keeps the `words` of a block in memory if there is room, and else in `spill`.
    pub(super) fn keep(&self, words: &[u64], spill: &Spill) -> Result<Place> {
        let mut content = lock(&self.content);
        let left = content.free_bytes.checked_sub(size_of_val(words));
        content.free_bytes = left.unwrap_or(content.free_bytes);
        drop(content);
        if left.is_some() { Ok(Place::Memory(words.into())) } else { spill.append(words).map(Place::Disk) }
    }

    /// Drops the blocks that end before the time that their origin is `needed_from`, or before `now`
    /// if that is earlier.
    pub(in crate::backfill) fn evict(&self, now: i64, needed_from: impl Fn(Origin) -> i64) {
        let Content { buckets, free_bytes, .. } = &mut *lock(&self.content);
        let emptied = buckets.extract_if(..now.div_euclid(self.bucket_ms), |&bucket, blocks| {
            let last = Period::slot(bucket, self.bucket_ms).last;
            for block in blocks.extract_if(.., |block| last < needed_from(block.origin)) {
                if let Place::Memory(words) = block.place {
                    *free_bytes += size_of_val(&*words);
                }
            }
            blocks.is_empty()
        });
        emptied.for_each(drop);
    }
}
