//! The stores, as the source of one piece.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::program::Program;
use super::store::{Origin, Selected, Store};
use crate::error::Result;
use crate::exec::{Scanned, Scanner};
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

const SAMPLE_BYTES: usize = size_of::<(i64, f64)>();

/// How many samples of a source may be in memory, given the bytes for its whole evaluation.
fn affordable_samples(budget: usize) -> usize {
    budget / 8 / SAMPLE_BYTES
}

pub(super) fn batch_size(selected: &Selected, budget: usize) -> usize {
    (selected.sample_count() / FEW_BATCHES).max(SMALL_BATCH).min(affordable_samples(budget))
}

pub(super) struct Stores {
    /// The input and the rules' output.
    pub(super) shared: Store,
    /// The points of each lifted unit.
    pub(super) lifted: BTreeMap<usize, Store>,
}

impl Stores {
    pub(super) fn new(program: &Program) -> Self {
        let store = || Store::new(program.chunk_ms);
        Self {
            shared: store(),
            lifted: program.lifted_by_scan.values().map(|&unit| (unit, store())).collect(),
        }
    }

    pub(super) fn of(&self, unit: usize) -> &Store {
        self.lifted.get(&unit).unwrap_or(&self.shared)
    }
}

/// Gives each request the same samples, whatever was asked before and whatever else the stores hold.
pub(super) struct PieceSource<'a> {
    stores: &'a Stores,
    program: &'a Program,
    times: BTreeMap<usize, Period>,
    until: i64,
    budget: usize,
    /// By scan: how often it was asked for, and all its samples if they are kept.
    seen: Mutex<BTreeMap<usize, (usize, Option<SeriesSet>)>>,
}

impl<'a> PieceSource<'a> {
    /// For `units`, each at its times.
    pub(super) fn new(
        stores: &'a Stores,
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
        Self { stores, program, times, until: i64::MAX, budget, seen: Mutex::default() }
    }

    /// Hides the rules' output after `time`.
    pub(super) fn until(self, time: i64) -> Self {
        Self { until: time, ..self }
    }

    /// All that its units read of a scan.
    pub(super) fn select(&self, scan: usize) -> Result<Selected> {
        self.select_at(scan, self.times[&scan])
    }

    /// Counts a request, and gives all of the scan's samples if they are kept.
    fn kept(&self, scan: usize) -> Result<Option<SeriesSet>> {
        let mut seen = lock(&self.seen);
        let bytes = |set: &SeriesSet| (0..set.len()).map(|series| set.bytes_of(series)).sum::<usize>();
        let held = seen.values().flat_map(|(_, kept)| kept).map(bytes).sum::<usize>() / SAMPLE_BYTES;
        let (requests, kept) = seen.entry(scan).or_default();
        *requests += 1;
        if *requests == MANY_REQUESTS {
            let selected = self.select(scan)?;
            if held + selected.sample_count() <= affordable_samples(self.budget) {
                *kept = Some(selected.load(selected.all())?.0);
            }
        }
        Ok(kept.clone())
    }

    fn select_at(&self, scan: usize, times: Period) -> Result<Selected> {
        let Self { stores, program, until, .. } = *self;
        let store = program.lifted_by_scan.get(&scan).map_or(&stores.shared, |&unit| stores.of(unit));
        store.select(program.plan.matchers(scan), times, |origin| match origin {
            Origin::Input(..) => Some(Period::ALL),
            Origin::Unit(..) => Some(Period { last: until, ..Period::ALL }),
        })
    }

    fn batches(&self, scan: usize, request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        let (first, last) = request.times_ms().into_inner();
        let asked = Period::new(first, last);
        let Some(times) = asked.and_then(|asked| asked.overlap(self.times[&scan])) else {
            return Ok(Box::new(std::iter::empty()));
        };
        if let Some(kept) = self.kept(scan)? {
            let ticks = |ms: i64| ms.saturating_mul(kept.unit().per_millisecond());
            return Ok(Box::new(std::iter::once(
                kept.between(ticks(times.first).saturating_sub(1), ticks(times.last)),
            )));
        }
        let selected = self.select_at(scan, times)?;
        let batches = selected.batches(batch_size(&selected, self.budget), 0);
        Ok(Box::new(batches.into_iter().map(move |batch| Ok(selected.load(batch)?.0))))
    }
}

impl Scanner for PieceSource<'_> {
    fn scan(&self, node: usize, request: &ScanRequest<'_>) -> Result<Scanned<'_>> {
        self.batches(node, request).map(Scanned::OwnBatches)
    }
}
