//! The sink that keeps fragments in memory for as long as they fit the budget, and else on disk.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::catalog::CatalogBuilder;
use super::spilled::{SpillWriter, SpilledSeries};
use super::streamed::{InputFragment, StreamedSeries};
use crate::error::Result;
use crate::io::order::Order;
use crate::io::read::collect::CollectingSink;
use crate::io::read::options::Options;
use crate::io::read::sink::{DeferredFragment, Fragment, FragmentSink};
use crate::io::scan::ScanFilter;
use crate::limits::DEFAULT_SPILL_BYTES;
use crate::series::SeriesSet;
use crate::sync::lock;

/// The most memory that a byte of a fragment takes while it is parsed and copied.
const FRAGMENT_EXPANSION: usize = 8;

/// Sorted Parquet is loaded until there are this many bytes of it. Every scan would decode it again.
const MOST_LOADED_PARQUET_BYTES: usize = 64 << 20;

/// A smaller file is never streamed, since it would stay mapped for little gain.
const LEAST_STREAMED_FILE_BYTES: usize = 4 << 20;

/// The limits of a thread's share of the budget.
const LEAST_FRAGMENT_BYTES: usize = 4 << 10;
const MOST_FRAGMENT_BYTES: usize = 64 << 20;

/// A file counts as at most this large, so that damaged metadata cannot make the sum overflow.
const MOST_COUNTED_FILE_BYTES: u64 = 1 << 48;

/// Where the samples of files ended up.
pub(super) enum Gathered {
    Memory(SeriesSet),
    Streamed(StreamedSeries),
    Spilled(SpilledSeries),
}

pub(super) struct GatheringSink {
    wanted: ScanFilter,
    budget: usize,
    most_series_bytes: usize,
    /// How many files may be read at the same time.
    files_at_once: usize,
    /// The bytes of all fragments so far. Once they pass the budget, nothing is held.
    bytes: AtomicUsize,
    /// What the samples of all Parquet files so far take.
    parquet_bytes: AtomicU64,
    held: CollectingSink,
    deferred: Mutex<Vec<DeferredFragment>>,
    spill: SpillWriter,
}

impl GatheringSink {
    pub(super) fn new(options: &Options, file_count: usize) -> Self {
        let budget = options.spill_bytes.unwrap_or(DEFAULT_SPILL_BYTES);
        let most_series_bytes = options.memory_budget();
        Self {
            wanted: options.wanted(),
            budget,
            most_series_bytes,
            files_at_once: file_count.clamp(1, rayon::current_num_threads()),
            bytes: AtomicUsize::new(0),
            parquet_bytes: AtomicU64::new(0),
            held: CollectingSink::default(),
            deferred: Mutex::default(),
            spill: SpillWriter::new(share_of_thread(budget), CatalogBuilder::new(most_series_bytes)),
        }
    }

    /// Counts `fragment`, and says whether it may stay in memory.
    fn has_room_for(&self, fragment: &Fragment) -> bool {
        self.bytes.fetch_add(fragment.bytes, Ordering::Relaxed) + fragment.bytes <= self.budget
    }

    fn spill_all_held(&self) -> Result<()> {
        for (position, series) in self.held.take_all() {
            self.spill.write(position, &series, &self.wanted)?;
        }
        Ok(())
    }

    fn spill(&self, fragment: &Fragment) -> Result<()> {
        self.spill.write(fragment.position, &fragment.series, &self.wanted)?;
        self.spill_all_held()
    }

    /// All samples, with their series in `order`.
    pub(super) fn finish(self, order: Order) -> Result<Gathered> {
        let mut fragments: Vec<InputFragment> =
            std::mem::take(&mut *lock(&self.deferred)).into_iter().map(InputFragment::Deferred).collect();
        let streamed = |fragments| {
            StreamedSeries::new(fragments, &self.wanted, CatalogBuilder::new(self.most_series_bytes), order)
        };
        if self.bytes.load(Ordering::Relaxed) > self.budget {
            self.spill_all_held()?;
            streamed(fragments)?.copy_to(&self.wanted, |position, series| {
                self.spill.write(position, &series, &self.wanted)
            })?;
            return self.spill.finish(order).map(Gathered::Spilled);
        }
        if fragments.is_empty() {
            return order.arrange(self.held.finish()?).map(Gathered::Memory);
        }
        fragments.extend(
            self.held.take_all().into_iter().map(|(position, series)| InputFragment::Held(position, series)),
        );
        streamed(fragments).map(Gathered::Streamed)
    }
}

/// How large a fragment one thread may work on.
fn share_of_thread(budget: usize) -> usize {
    (budget / rayon::current_num_threads() / FRAGMENT_EXPANSION)
        .clamp(LEAST_FRAGMENT_BYTES, MOST_FRAGMENT_BYTES)
}

impl FragmentSink for GatheringSink {
    /// A file that fits is not cut, since a series that is cut must be joined again by every query.
    fn fragment_bytes(&self, file_bytes: u64) -> usize {
        let room = self.budget.saturating_sub(self.bytes.load(Ordering::Relaxed)) / self.files_at_once;
        if file_bytes <= room as u64 { usize::MAX } else { share_of_thread(self.budget) }
    }

    fn keeps_fragments(&self) -> bool {
        false
    }

    fn write(&self, fragment: Fragment) -> Result<()> {
        if self.has_room_for(&fragment) { self.held.write(fragment) } else { self.spill(&fragment) }
    }

    fn write_last(&self, fragment: Fragment) -> Result<SeriesSet> {
        let file = fragment.position.file;
        if !self.has_room_for(&fragment) {
            self.spill(&fragment)?;
            return Ok(fragment.series);
        }
        // Merging the fragments of a file would lose their order among its deferred fragments.
        let has_deferred = lock(&self.deferred).iter().any(|deferred| deferred.position.file == file);
        if has_deferred {
            self.held.write(fragment)?;
            return self.held.fragments_of(file);
        }
        self.held.write_last(fragment)
    }

    fn defers(&self, file_bytes: u64) -> bool {
        let earlier =
            self.parquet_bytes.fetch_add(file_bytes.min(MOST_COUNTED_FILE_BYTES), Ordering::Relaxed);
        file_bytes > LEAST_STREAMED_FILE_BYTES.min(self.budget) as u64
            && earlier.saturating_add(file_bytes) > MOST_LOADED_PARQUET_BYTES.min(self.budget) as u64
    }

    fn write_deferred(&self, fragment: DeferredFragment) {
        lock(&self.deferred).push(fragment);
    }
}
