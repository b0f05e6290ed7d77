//! The stores and the blocks, as the source of one piece.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::input::BlockInput;
use super::program::Program;
use super::selection::Selected;
use super::store::{Origin, Store};
use crate::error::Result;
use crate::exec::{Scanned, Scanner};
use crate::io::scan::SAMPLE_BYTES;
use crate::period::Period;
use crate::series::SeriesSet;
use crate::storage::{Batches, ScanRequest};
use crate::sync::lock;

/// Batches of about this many samples reuse their memory, and stay in the last-level cache.
const SMALL_BATCH: usize = 1 << 19;

/// But every batch reads the blocks' directories, so there should be no more batches than this.
const FEW_BATCHES: usize = 64;

/// A scan that is asked for this often is evaluated point by point, so it is kept if it fits.
const MANY_REQUESTS: usize = 4;

/// How many samples of a source may be in memory, given the bytes for its whole evaluation.
fn affordable_samples(budget: usize) -> usize {
    budget / 8 / SAMPLE_BYTES
}

pub(super) fn batch_size(selected: &Selected<'_>, budget: usize) -> usize {
    (selected.size() / FEW_BATCHES).max(SMALL_BATCH).min(affordable_samples(budget))
}

/// All the places where a backfill's samples lie.
pub(super) struct Stores<'a> {
    /// The rules' output, and the input other than blocks.
    pub(super) shared: &'a Store,
    pub(super) blocks: Option<BlockInput<'a>>,
    /// The points of each lifted unit.
    pub(super) lifted: BTreeMap<usize, Store>,
}

impl<'a> Stores<'a> {
    pub(super) fn new(
        program: &Program,
        shared: &'a Store,
        blocks: Option<BlockInput<'a>>,
        budget: usize,
    ) -> Self {
        let units = program.lifted_by_scan.values();
        let budget_each = budget / 2 / units.len().max(1);
        Self {
            shared,
            blocks,
            lifted: units.map(|&unit| (unit, Store::new(program.chunk_ms, budget_each))).collect(),
        }
    }

    pub(super) fn of(&self, unit: usize) -> &Store {
        self.lifted.get(&unit).unwrap_or(self.shared)
    }
}

/// Gives each request the same samples, whatever was asked before and whatever else the stores hold.
pub(super) struct PieceSource<'a> {
    stores: &'a Stores<'a>,
    program: &'a Program,
    times: BTreeMap<usize, Period>,
    budget: usize,
    /// By scan: how often it was asked for, and all its samples if they are kept.
    seen: Mutex<BTreeMap<usize, (usize, Option<SeriesSet>)>>,
}

impl<'a> PieceSource<'a> {
    /// The source for evaluating `units`, each at its times.
    pub(super) fn new(
        stores: &'a Stores<'a>,
        program: &'a Program,
        units: &[(usize, Period)],
        budget: usize,
    ) -> Self {
        let mut times = BTreeMap::<usize, Period>::new();
        for &(unit, evaluated) in units {
            for read in &program.units[unit].reads {
                let seen = read.reach.of(evaluated);
                times.entry(read.scan).and_modify(|known| *known = known.hull(seen)).or_insert(seen);
            }
        }
        Self { stores, program, times, budget, seen: Mutex::default() }
    }

    /// What `unit` sees when it is evaluated at `time`. The `waiting` rules of its cycle have had no result
    /// yet.
    pub(super) fn as_of<'s>(&'s self, unit: usize, time: i64, waiting: &'s BTreeSet<usize>) -> AsOf<'s> {
        AsOf { source: self, unit, time, waiting }
    }

    /// All that its units read of a scan.
    pub(super) fn select(&self, scan: usize) -> Result<Selected<'a>> {
        self.select_at(scan, self.times[&scan], |_| i64::MAX)
    }

    /// Counts a request, and gives all of the scan's samples if they are kept.
    fn kept(&self, scan: usize) -> Result<Option<SeriesSet>> {
        let mut seen = lock(&self.seen);
        let (requests, kept) = seen.entry(scan).or_default();
        *requests += 1;
        if *requests != MANY_REQUESTS {
            return Ok(kept.clone());
        }
        let bytes = |set: &SeriesSet| (0..set.len()).map(|series| set.bytes_of(series)).sum::<usize>();
        let held = seen.values().flat_map(|(_, kept)| kept).map(bytes).sum::<usize>() / SAMPLE_BYTES;
        // Blocks are searched on several threads, and this one may take up another scan while it waits for
        // them.
        drop(seen);
        let selected = self.select(scan)?;
        if held + selected.size() > affordable_samples(self.budget) {
            return Ok(None);
        }
        let kept = Some(selected.load(selected.all())?.0);
        lock(&self.seen).entry(scan).or_default().1.clone_from(&kept);
        Ok(kept)
    }

    /// Selects the series of `scan` at `times`. `until` gives the last time at which each origin's samples
    /// are visible.
    fn select_at(&self, scan: usize, times: Period, until: impl Fn(Origin) -> i64) -> Result<Selected<'a>> {
        let Self { stores, program, budget, .. } = *self;
        let matchers = program.plan.matchers(scan);
        let (store, blocks) = match program.lifted_by_scan.get(&scan) {
            Some(&unit) => (stores.of(unit), None),
            None => (stores.shared, stores.blocks.as_ref()),
        };
        let visible = |origin| Period::new(i64::MIN, until(origin));
        let in_blocks = blocks.map(|blocks| blocks.select(matchers, times)).transpose()?;
        Selected::new(store.select(matchers, times, visible, budget)?, in_blocks, budget)
    }

    /// The times of `request` that its units read.
    fn times_of(&self, scan: usize, request: &ScanRequest<'_>) -> Option<Period> {
        let (first, last) = request.times_ms().into_inner();
        Period::new(first, last)?.overlap(self.times[&scan])
    }

    fn batches(&self, scan: usize, times: Period, until: impl Fn(Origin) -> i64) -> Result<Batches<'a>> {
        let selected = self.select_at(scan, times, until)?;
        let batches = selected.batches(batch_size(&selected, self.budget), 0);
        Ok(Box::new(batches.into_iter().map(move |batch| Ok(selected.load(batch)?.0))))
    }
}

impl Scanner for PieceSource<'_> {
    fn scan(&self, scan: usize, request: &ScanRequest<'_>) -> Result<Scanned<'_>> {
        let Some(times) = self.times_of(scan, request) else {
            return Ok(Scanned::OwnBatches(Box::new(std::iter::empty())));
        };
        let Some(kept) = self.kept(scan)? else {
            return self.batches(scan, times, |_| i64::MAX).map(Scanned::OwnBatches);
        };
        let ticks = |ms: i64| ms.saturating_mul(kept.unit().per_millisecond());
        let batch = kept.between(ticks(times.first).saturating_sub(1), ticks(times.last));
        Ok(Scanned::OwnBatches(Box::new(std::iter::once(batch))))
    }
}

/// A source that hides what the rules have not recorded yet when one of them is evaluated.
pub(super) struct AsOf<'a> {
    source: &'a PieceSource<'a>,
    unit: usize,
    time: i64,
    waiting: &'a BTreeSet<usize>,
}

impl Scanner for AsOf<'_> {
    fn scan(&self, scan: usize, request: &ScanRequest<'_>) -> Result<Scanned<'_>> {
        let Self { source, unit, time, waiting } = *self;
        let program = source.program;
        let is_of_rules =
            program.units[unit].reads.iter().any(|read| read.scan == scan && !read.units.is_empty());
        let Some(times) = source.times_of(scan, request).filter(|_| is_of_rules) else {
            return source.scan(scan, request);
        };
        let until = |origin| match origin {
            // A rule that reads itself goes on from the input's series, which end only once it has had a
            // result.
            Origin::Handover(rule) if waiting.contains(&rule) => i64::MIN,
            Origin::Unit(..) => time,
            Origin::Input(..) | Origin::Handover(_) => i64::MAX,
        };
        source.batches(scan, times, until).map(Scanned::OwnBatches)
    }
}
