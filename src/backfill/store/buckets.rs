//! A store's pages by their bucket of time, and which of them stay in memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use windrow_kernels::TimeUnit;

use super::labels::{LabelStore, StoredSeriesId};
use super::page::{PageLocation, SampleOrigin, SamplePage};
use crate::error::Result;
use crate::io::spill::Spill;
use crate::labels::LabelTable;
use crate::period::Period;
use crate::sync::lock;

/// The labels in memory take one part in this many of a store's budget.
const PARTS_FOR_LABELS: usize = 8;

/// The sample pages in memory take one part in this many, but no more than [`MOST_HELD_BYTES`].
const PARTS_FOR_SAMPLES: usize = 16;
const MOST_HELD_BYTES: usize = 64 << 20;

pub(in crate::backfill) struct Store {
    pub(super) bucket_ms: i64,
    pub(super) content: Mutex<StoreContent>,
}

pub(super) struct StoreContent {
    pub(super) labels: LabelStore,
    /// The finest time unit of any samples.
    pub(super) unit: TimeUnit,
    /// The pages of each bucket, by the bucket's number from the epoch.
    pub(super) buckets: BTreeMap<i64, Vec<SamplePage>>,
    /// How many more bytes of pages may stay in memory.
    free_bytes: usize,
}

impl Store {
    pub(in crate::backfill) fn new(bucket_ms: i64, budget: usize) -> Self {
        let content = StoreContent {
            labels: LabelStore::new(budget / PARTS_FOR_LABELS),
            unit: TimeUnit::default(),
            buckets: BTreeMap::new(),
            free_bytes: (budget / PARTS_FOR_SAMPLES).min(MOST_HELD_BYTES),
        };
        Self { bucket_ms, content: Mutex::new(content) }
    }

    /// Ids for the series in `rows` of `labels`. A later call may give a series another id.
    pub(in crate::backfill) fn series_ids(
        &self,
        labels: &LabelTable,
        rows: impl Iterator<Item = usize>,
    ) -> Result<Vec<StoredSeriesId>> {
        let known = &mut lock(&self.content).labels;
        rows.map(|row| known.intern(labels.row(row))).collect()
    }

    /// Makes the store give its series in `unit` or a finer one, even if no sample in that unit is stored.
    pub(super) fn refine(&self, unit: TimeUnit) {
        let finest = &mut lock(&self.content).unit;
        *finest = unit.max(*finest);
    }

    /// Keeps the `words` of a page in memory if there is room, and else in `spill`.
    pub(super) fn keep(&self, words: &[u64], spill: &Spill) -> Result<PageLocation> {
        if self.try_reserve(size_of_val(words)) {
            Ok(PageLocation::Memory(words.into()))
        } else {
            spill.append(words).map(PageLocation::Disk)
        }
    }

    fn try_reserve(&self, bytes: usize) -> bool {
        let free_bytes = &mut lock(&self.content).free_bytes;
        let fits = bytes <= *free_bytes;
        if fits {
            *free_bytes -= bytes;
        }
        fits
    }

    /// Drops the pages whose bucket ends before `now`, and before the time that their origin is
    /// `needed_from`.
    pub(in crate::backfill) fn evict(&self, now: i64, needed_from: impl Fn(SampleOrigin) -> i64) {
        let StoreContent { buckets, free_bytes, .. } = &mut *lock(&self.content);
        let mut emptied = Vec::new();
        for (&bucket, pages) in buckets.range_mut(..now.div_euclid(self.bucket_ms)) {
            let last = Period::slot(bucket, self.bucket_ms).last;
            for page in pages.extract_if(.., |page| last < needed_from(page.origin)) {
                if let PageLocation::Memory(words) = page.location {
                    *free_bytes += size_of_val(&*words);
                }
            }
            if pages.is_empty() {
                emptied.push(bucket);
            }
        }
        for bucket in emptied {
            buckets.remove(&bucket);
        }
    }
}
