//! The stores, as the source of one piece.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::clock::Period;
use super::program::Program;
use super::store::{Origin, Selected, Store};
use crate::error::Result;
use crate::series::{Batches, ScanRequest, SeriesSet, Source};
use crate::sync::lock;

/// Batches of about this many samples reuse their memory, and stay in the last-level cache.
const SMALL_BATCH: usize = 1 << 19;

/// But every batch reads the blocks' directories, so there should be no more batches than this.
const FEW_BATCHES: usize = 64;

/// How many samples of a source may be in memory, given the bytes for its whole evaluation.
fn affordable_samples(budget: usize) -> usize {
    budget / 8 / size_of::<(i64, f64)>()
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

/// Gives each scan the same samples whatever is asked of it and whatever else the stores hold.
pub(super) struct PieceSource<'a> {
    stores: &'a Stores,
    program: &'a Program,
    times: BTreeMap<usize, Period>,
    until: i64,
    budget: usize,
    /// The scans that were asked for. What is evaluated point by point asks again and again, so the
    /// second answer is kept if it fits.
    seen: Mutex<BTreeMap<usize, Option<SeriesSet>>>,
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

    pub(super) fn select(&self, scan: usize) -> Result<Selected> {
        let Self { stores, program, until, .. } = *self;
        let store = program.lifted_by_scan.get(&scan).map_or(&stores.shared, |&unit| stores.of(unit));
        store.select(program.plan.matchers(scan), self.times[&scan], |origin| match origin {
            Origin::Input(..) => Some(Period::ALL),
            Origin::Unit(..) => Some(Period { last: until, ..Period::ALL }),
        })
    }
}

impl Source for PieceSource<'_> {
    fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        let (earlier, kept_samples) = {
            let mut seen = lock(&self.seen);
            let earlier = seen.get(&request.node).cloned();
            seen.entry(request.node).or_default();
            (earlier, seen.values().flatten().map(SeriesSet::sample_count).sum::<usize>())
        };
        if let Some(Some(kept)) = earlier {
            return Ok(Box::new(std::iter::once(Ok(kept))));
        }
        let selected = self.select(request.node)?;
        if earlier.is_some() && kept_samples + selected.sample_count() <= affordable_samples(self.budget) {
            let (set, _) = selected.load(selected.all())?;
            lock(&self.seen).insert(request.node, Some(set.clone()));
            return Ok(Box::new(std::iter::once(Ok(set))));
        }
        let batches = selected.batches(batch_size(&selected, self.budget), 0);
        Ok(Box::new(batches.into_iter().map(move |batch| Ok(selected.load(batch)?.0))))
    }
}
