//! Series on disk, to be read by labels and time.
//!
//! Time is cut into buckets, and a bucket holds blocks. A block is some runs, each the timestamps
//! and then the values of one series, and after them a word per run with its series and length.
//! Memory holds only the labels and the places of the blocks.

mod read;
mod spill;
mod write;

use std::collections::BTreeMap;
use std::sync::Mutex;

pub(super) use read::Selected;
pub(super) use spill::Spill;
use windrow_kernels::TimeUnit;
pub(super) use write::Appender;

use super::clock::Period;
use crate::labels::{LabelIndex, LabelTable};
use crate::sync::lock;

/// Where samples come from. Those of one series and time are read in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    /// A file's number, and a place in it.
    Input(usize, usize),
    /// A unit, and whether they are part of the output.
    Unit(usize, bool),
}

#[derive(Clone)]
struct Block {
    origin: Origin,
    unit: TimeUnit,
    extent: spill::Extent,
    /// How many samples and runs it holds.
    samples: usize,
    runs: usize,
    /// The least and the greatest series in it.
    series: (u32, u32),
    /// The time of its last sample, rounded down.
    last_ms: i64,
}

pub(super) struct Store {
    bucket_ms: i64,
    content: Mutex<Content>,
}

#[derive(Default)]
struct Content {
    labels: LabelIndex,
    /// The series that have been sorted by their labels so far.
    sorted: Vec<u32>,
    /// The finest of any samples.
    unit: TimeUnit,
    buckets: BTreeMap<i64, Vec<Block>>,
}

impl Store {
    pub(super) fn new(bucket_ms: i64) -> Self {
        Self { bucket_ms, content: Mutex::default() }
    }

    /// The store's numbers for the series in `rows` of `labels`.
    pub(super) fn number(&self, labels: &LabelTable, rows: impl Iterator<Item = usize>) -> Vec<u32> {
        let known = &mut lock(&self.content).labels;
        rows.map(|row| known.intern(labels.row(row).iter())).collect()
    }

    /// Has series read in `unit` or a finer one, even if no sample in it is stored.
    pub(super) fn refine(&self, unit: TimeUnit) {
        let finest = &mut lock(&self.content).unit;
        *finest = unit.max(*finest);
    }

    /// Drops the blocks that end before the time that their origin is `needed_from`, or before `now`
    /// if that is earlier.
    pub(super) fn evict(&self, now: i64, needed_from: impl Fn(Origin) -> i64) {
        let buckets = &mut lock(&self.content).buckets;
        let emptied = buckets.extract_if(..now.div_euclid(self.bucket_ms), |&bucket, blocks| {
            blocks.retain(|block| Period::slot(bucket, self.bucket_ms).last >= needed_from(block.origin));
            blocks.is_empty()
        });
        emptied.for_each(drop);
    }
}
