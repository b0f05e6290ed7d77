//! The stores and the blocks, as the source of one slice.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::ids::ProducerId;
use super::input::BlockInput;
use super::program::Program;
use super::selection::ScanSelection;
use super::store::{SampleOrigin, Store};
use crate::error::Result;
use crate::exec::{Scanned, Scanner};
use crate::io::scan::SAMPLE_BYTES;
use crate::period::Period;
use crate::plan::NodeIndex;
use crate::series::SeriesSet;
use crate::storage::{Batches, ScanRequest};
use crate::sync::lock;

/// Batches of about this many samples reuse their memory, and stay in the last-level cache.
const SMALL_BATCH: usize = 1 << 19;

/// Every batch reads the directories of the store's pages, so there should be no more batches than this.
const FEW_BATCHES: usize = 64;

/// A scan that is asked for this often is evaluated point by point, so it is cached if it fits.
const MANY_REQUESTS: usize = 4;

/// The samples of a source may take one part in this many of the bytes for its whole evaluation.
const BUDGET_PARTS: usize = 8;

/// How many samples of a source may be in memory, given the bytes for its whole evaluation.
fn affordable_samples(budget: usize) -> usize {
    budget / BUDGET_PARTS / SAMPLE_BYTES
}

/// How many samples a batch of `selection` should have.
pub(super) fn batch_size(selection: &ScanSelection<'_>, budget: usize) -> usize {
    (selection.size() / FEW_BATCHES).max(SMALL_BATCH).min(affordable_samples(budget))
}

/// All the places where a backfill's samples lie.
pub(super) struct Stores<'a> {
    /// The rules' output, and the input other than blocks.
    pub(super) shared: &'a Store,
    blocks: Option<BlockInput<'a>>,
    /// The points of each hoisted expression.
    pub(super) hoisted: BTreeMap<ProducerId, Store>,
}

impl<'a> Stores<'a> {
    pub(super) fn new(
        program: &Program,
        shared: &'a Store,
        blocks: Option<BlockInput<'a>>,
        budget: usize,
    ) -> Self {
        let producers = program.hoisted_by_scan.values();
        let budget_each = budget / 2 / producers.len().max(1);
        let hoisted = producers.map(|&id| (id, Store::new(program.chunk_ms, budget_each))).collect();
        Self { shared, blocks, hoisted }
    }

    /// The store that takes the points of a producer.
    pub(super) fn of(&self, producer: ProducerId) -> &Store {
        self.hoisted.get(&producer).unwrap_or(self.shared)
    }
}

/// Gives each request the same samples, whatever was asked before and whatever else the stores hold.
pub(super) struct SliceSource<'a> {
    stores: &'a Stores<'a>,
    program: &'a Program,
    /// The times that the slice's producers read of each scan.
    times_by_scan: BTreeMap<NodeIndex, Period>,
    budget: usize,
    cache: Mutex<BTreeMap<NodeIndex, CachedScan>>,
}

#[derive(Default)]
struct CachedScan {
    /// How often the scan has been asked for.
    requests: usize,
    /// All its samples in the slice, once it has been asked for often and if they fit.
    samples: Option<SeriesSet>,
}

impl<'a> SliceSource<'a> {
    /// The source for evaluating `producers`, each at its times.
    pub(super) fn new(
        stores: &'a Stores<'a>,
        program: &'a Program,
        producers: &[(ProducerId, Period)],
        budget: usize,
    ) -> Self {
        let mut times_by_scan = BTreeMap::new();
        for &(producer, evaluated) in producers {
            for read in &program.producers[producer].reads {
                read.reach.times_read(evaluated).add_at(read.scan, &mut times_by_scan);
            }
        }
        Self { stores, program, times_by_scan, budget, cache: Mutex::default() }
    }

    /// What `reader` sees when it is evaluated at `time`, while some rules of its cycle are still
    /// `without_result`.
    pub(super) fn as_of<'s>(
        &'s self,
        reader: ProducerId,
        time: i64,
        without_result: &'s BTreeSet<ProducerId>,
    ) -> AsOfSource<'s> {
        AsOfSource { source: self, reader, time, without_result }
    }

    /// All that the slice's producers read of a scan.
    pub(super) fn select(&self, scan: NodeIndex) -> Result<ScanSelection<'a>> {
        self.select_at(scan, self.times_by_scan[&scan], |_| i64::MAX)
    }

    /// Counts a request, and gives all of the scan's samples if they are cached.
    fn cached(&self, scan: NodeIndex) -> Result<Option<SeriesSet>> {
        let mut cache = lock(&self.cache);
        let cached = cache.entry(scan).or_default();
        cached.requests += 1;
        if cached.requests != MANY_REQUESTS {
            return Ok(cached.samples.clone());
        }
        let bytes_of = |set: &SeriesSet| (0..set.len()).map(|series| set.bytes_of(series)).sum::<usize>();
        let cached_bytes: usize = cache.values().flat_map(|cached| &cached.samples).map(bytes_of).sum();
        // Blocks are searched on several threads, and this thread may take up another scan while it waits for
        // them. So it must not hold the lock.
        drop(cache);
        let selection = self.select(scan)?;
        if cached_bytes / SAMPLE_BYTES + selection.size() > affordable_samples(self.budget) {
            return Ok(None);
        }
        let samples = selection.load(selection.all())?.series;
        lock(&self.cache).entry(scan).or_default().samples = Some(samples.clone());
        Ok(Some(samples))
    }

    /// Selects the series of `scan` at `times`. The samples of each origin are seen up to `visible_until`.
    fn select_at(
        &self,
        scan: NodeIndex,
        times: Period,
        visible_until: impl Fn(SampleOrigin) -> i64,
    ) -> Result<ScanSelection<'a>> {
        let Self { stores, program, budget, .. } = *self;
        let matchers = program.plan.matchers(scan);
        let (store, blocks) = match program.hoisted_by_scan.get(&scan) {
            Some(&hoisted) => (stores.of(hoisted), None),
            None => (stores.shared, stores.blocks.as_ref()),
        };
        let in_blocks = match blocks {
            Some(blocks) => Some(blocks.select(matchers, times)?),
            None => None,
        };
        let visible = |origin| Period::new(i64::MIN, visible_until(origin));
        ScanSelection::new(store.select(matchers, times, visible, budget)?, in_blocks, budget)
    }

    /// The times of `request` that the slice's producers read.
    fn times_of(&self, scan: NodeIndex, request: &ScanRequest<'_>) -> Option<Period> {
        let (first, last) = request.times_ms().into_inner();
        Period::new(first, last)?.overlap(self.times_by_scan[&scan])
    }

    fn batches(
        &self,
        scan: NodeIndex,
        times: Period,
        visible_until: impl Fn(SampleOrigin) -> i64,
    ) -> Result<Batches<'a>> {
        let selection = self.select_at(scan, times, visible_until)?;
        let batches = selection.batches(batch_size(&selection, self.budget), 0);
        Ok(Box::new(batches.into_iter().map(move |batch| Ok(selection.load(batch)?.series))))
    }
}

impl Scanner for SliceSource<'_> {
    fn scan(&self, scan: NodeIndex, request: &ScanRequest<'_>) -> Result<Scanned<'_>> {
        let Some(times) = self.times_of(scan, request) else {
            return Ok(Scanned::OwnBatches(Box::new(std::iter::empty())));
        };
        let Some(cached) = self.cached(scan)? else {
            return self.batches(scan, times, |_| i64::MAX).map(Scanned::OwnBatches);
        };
        let ticks = times.ticks(cached.unit());
        let batch = cached.between(ticks.start().saturating_sub(1), *ticks.end());
        Ok(Scanned::OwnBatches(Box::new(std::iter::once(batch))))
    }
}

/// A source that hides what the rules have not recorded yet when one of them is evaluated.
pub(super) struct AsOfSource<'a> {
    source: &'a SliceSource<'a>,
    reader: ProducerId,
    time: i64,
    without_result: &'a BTreeSet<ProducerId>,
}

impl Scanner for AsOfSource<'_> {
    fn scan(&self, scan: NodeIndex, request: &ScanRequest<'_>) -> Result<Scanned<'_>> {
        let Self { source, reader, time, without_result } = *self;
        let reads = &source.program.producers[reader].reads;
        let reads_producers = reads.iter().any(|read| read.scan == scan && !read.producers.is_empty());
        let visible_until = |origin| match origin {
            // A rule that reads itself goes on from the input's series, which end only once it has had a
            // result.
            SampleOrigin::Handover(rule) if without_result.contains(&rule.into()) => i64::MIN,
            SampleOrigin::Producer { .. } => time,
            SampleOrigin::Input { .. } | SampleOrigin::Handover(_) => i64::MAX,
        };
        match source.times_of(scan, request) {
            Some(times) if reads_producers => {
                source.batches(scan, times, visible_until).map(Scanned::OwnBatches)
            }
            _ => source.scan(scan, request),
        }
    }
}
