//! What a store keeps in memory: the labels of its series, and where each block is.

use std::collections::BTreeMap;
use std::sync::Mutex;

use windrow_kernels::TimeUnit;

use crate::io::spill::Extent;
use crate::labels::{LabelIndex, LabelTable};
use crate::period::Period;
use crate::sync::lock;

/// Where samples come from. Those of one series and time are read in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::backfill) enum Origin {
    /// A file's number, and a place in it.
    Input(usize, usize),
    /// A unit, and whether they are part of the output.
    Unit(usize, bool),
}

#[derive(Clone)]
pub(super) struct Block {
    pub(super) origin: Origin,
    pub(super) unit: TimeUnit,
    pub(super) extent: Extent,
    pub(super) is_mixed: bool,
    /// How many words its runs have, and how many runs those are.
    pub(super) words: usize,
    pub(super) runs: usize,
    /// The least and the greatest series in it.
    pub(super) series: (u32, u32),
    /// The time of its last sample, rounded down.
    pub(super) last_ms: i64,
}

pub(in crate::backfill) struct Store {
    pub(super) bucket_ms: i64,
    pub(super) content: Mutex<Content>,
}

#[derive(Default)]
pub(super) struct Content {
    pub(super) labels: LabelIndex,
    /// The series that have been sorted by their labels so far.
    pub(super) sorted: Vec<u32>,
    /// The finest of any samples.
    pub(super) unit: TimeUnit,
    pub(super) buckets: BTreeMap<i64, Vec<Block>>,
}

impl Store {
    pub(in crate::backfill) fn new(bucket_ms: i64) -> Self {
        Self { bucket_ms, content: Mutex::default() }
    }

    /// The store's numbers for the series in `rows` of `labels`.
    pub(in crate::backfill) fn number(
        &self,
        labels: &LabelTable,
        rows: impl Iterator<Item = usize>,
    ) -> Vec<u32> {
        let known = &mut lock(&self.content).labels;
        rows.map(|row| known.intern(labels.row(row).iter())).collect()
    }

    /// Has series read in `unit` or a finer one, even if no sample in it is stored.
    pub(in crate::backfill) fn refine(&self, unit: TimeUnit) {
        let finest = &mut lock(&self.content).unit;
        *finest = unit.max(*finest);
    }

    /// Drops the blocks that end before the time that their origin is `needed_from`, or before `now`
    /// if that is earlier.
    pub(in crate::backfill) fn evict(&self, now: i64, needed_from: impl Fn(Origin) -> i64) {
        let buckets = &mut lock(&self.content).buckets;
        let emptied = buckets.extract_if(..now.div_euclid(self.bucket_ms), |&bucket, blocks| {
            blocks.retain(|block| Period::slot(bucket, self.bucket_ms).last >= needed_from(block.origin));
            blocks.is_empty()
        });
        emptied.for_each(drop);
    }
}
