//! The runtime's data as the executor reads it. Whatever is not wholly there is an error.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::MutexGuard;

use windrow_kernels::mixed::MixedBuffer;
use windrow_kernels::{Grid, Mode};

use super::Runtime;
use super::cache::ResultCache;
use super::chain::{PaneChain, mixed_without_duplicates};
use super::series::SlotId;
use crate::error::{Reason, Result, Unavailable};
use crate::exec::{Answer, Context, Executor, FinishTasks, RunSources, Scanned, Scanner, StoredTasks};
use crate::plan::lower::StoredKind;
use crate::plan::{NodeIndex, Op, Refresh};
use crate::series::{Matrix, SeriesSet, mixed_at};
use crate::storage::ScanRequest;
use crate::sync::lock;

/// Raw series are copied out this many samples at a time.
const BATCH_SAMPLES: usize = 1 << 20;

impl Runtime {
    /// Answers the query with this number at each point of `grid`, as its own instant query.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`](crate::Error::Unavailable) if the stored data cannot answer a time exactly, and
    /// [`Error::Plan`](crate::Error::Plan) if the plan has no such query. Also as for [`Executor::run`].
    pub fn evaluate(&self, query: usize, grid: Grid) -> Result<Answer> {
        self.evaluate_with(&self.executor, query, grid)
    }

    /// Like [`evaluate`](Self::evaluate), with the threads, budget, deadline and cancellation of another
    /// `executor`.
    ///
    /// # Errors
    ///
    /// As for [`evaluate`](Self::evaluate).
    pub fn evaluate_with(&self, executor: &Executor, query: usize, grid: Grid) -> Result<Answer> {
        let executor = executor.clone().mode(Mode::PerPoint).duplicates(self.executor.duplicates);
        let executor = executor.start_timestamps(self.executor.uses_starts);
        RuntimeSources { runtime: self, order: None }.answer(&executor, &[self.plan.root(query)?], grid)
    }

    /// Answers the query with this number at one time.
    ///
    /// # Errors
    ///
    /// As for [`evaluate`](Self::evaluate).
    pub fn evaluate_at(&self, query: usize, time_ms: i64) -> Result<Answer> {
        self.evaluate(query, Grid::new(time_ms, time_ms, 1)?)
    }
}

/// Gives a run the runtime's raw samples, stored panes and cached results.
pub(super) struct RuntimeSources<'a> {
    pub(super) runtime: &'a Runtime,
    /// The slots in the order to read them in, unless that is the order of their arrival.
    pub(super) order: Option<&'a [SlotId]>,
}

impl RuntimeSources<'_> {
    pub(super) fn answer(&self, executor: &Executor, roots: &[NodeIndex], grid: Grid) -> Result<Answer> {
        executor.run_nodes(&self.runtime.plan, roots, RunSources::new(self).with_stored(self), grid)
    }

    /// The oldest time at which the raw samples of the scan `node` are still kept.
    fn raw_horizon(&self, node: NodeIndex) -> i64 {
        let scan = self.runtime.series.scans.iter().find(|scan| scan.node == node);
        self.runtime.clock.horizon(scan.and_then(|scan| scan.retention_ms))
    }

    fn check_raw(&self, scan: NodeIndex, times_ms: &RangeInclusive<i64>) -> Result<(), Unavailable> {
        let clock = &self.runtime.clock;
        let first = *times_ms.start();
        let last = *times_ms.end();
        let (time_ms, reason) = if Some(last) > clock.closed {
            (last, Reason::NotClosed)
        } else if first < clock.start {
            (first, Reason::NeverBuilt)
        } else if first < self.raw_horizon(scan) {
            (first, Reason::Evicted)
        } else {
            return Ok(());
        };
        Err(Unavailable { node: self.runtime.plan.nodes[scan].id, pane_ms: None, time_ms, reason })
    }

    /// The chain that a segment node reads, if any.
    fn chain_of(&self, segment: NodeIndex) -> Option<NodeIndex> {
        let inputs = self.runtime.plan.nodes[segment].op.inputs();
        inputs.into_iter().find(|input| self.runtime.chains.contains_key(input))
    }

    /// The slots that `scan` selects, in the order to read them in.
    fn slots_of(&self, scan: NodeIndex) -> impl Iterator<Item = SlotId> + use<'_> {
        let series = &self.runtime.series;
        let ordered = (0..series.len()).map(|nth| match self.order {
            Some(order) => order[nth],
            None => SlotId::of_row(nth as u32),
        });
        ordered.filter(move |&slot| series[slot].scans.contains(&scan))
    }

    /// Locks the `needed` chains, in the order of their nodes, and builds those that wait for a read.
    fn lock_chains(
        &self,
        context: Context<'_>,
        needed: &[Option<NodeIndex>],
    ) -> Result<BTreeMap<NodeIndex, MutexGuard<'_, PaneChain>>> {
        let Runtime { clock, series, chains, .. } = self.runtime;
        let mut locked = BTreeMap::new();
        for (&node, chain) in chains.iter().filter(|&(&node, _)| needed.contains(&Some(node))) {
            let mut chain = lock(chain);
            if chain.refresh == Refresh::OnFirstRead && chain.built_until < clock.closed_ticks() {
                let horizon = self.raw_horizon(chain.scan);
                chain.skip_to(horizon, clock);
                chain.update(&context.workers.without_stops(), context.duplicates, series, clock, true)?;
            }
            locked.insert(node, chain);
        }
        Ok(locked)
    }

    /// Copies series out of `slots` until a batch is full.
    fn copy_batch(
        &self,
        slots: impl Iterator<Item = SlotId>,
        times: &RangeInclusive<i64>,
    ) -> Result<SeriesSet> {
        let Runtime { clock, series, .. } = self.runtime;
        let mut batch = SeriesSet::builder(clock.unit());
        let mut copied = 0;
        for slot in slots {
            let samples = mixed_at(&series[slot].mixed_samples(clock.unit())?, times);
            let id = batch.sorted_series(series.labels.table().row(slot.position()).iter());
            batch.extend_mixed(id, samples)?;
            copied += samples.len();
            if copied >= BATCH_SAMPLES {
                break;
            }
        }
        batch.build()
    }
}

impl StoredTasks for RuntimeSources<'_> {
    fn stored(&self, node: NodeIndex, takes_results: bool) -> Option<StoredKind> {
        if takes_results && self.runtime.caches.contains_key(&node) {
            return Some(StoredKind::Results);
        }
        let Op::Finish(finish) = &self.runtime.plan.nodes[node].op else {
            return None;
        };
        finish.segments.iter().any(|&segment| self.chain_of(segment).is_some()).then_some(StoredKind::States)
    }

    fn results(
        &self,
        context: Context<'_>,
        node: NodeIndex,
        grid: Grid,
        compute: &dyn Fn(Grid) -> Result<Matrix>,
    ) -> Result<Matrix> {
        match self.runtime.caches.get(&node) {
            Some(cache) => ResultCache::read(cache, context, node, grid, compute),
            None => compute(grid),
        }
    }

    fn add_states(
        &self,
        context: Context<'_>,
        node: NodeIndex,
        finish_tasks: &mut FinishTasks,
    ) -> Result<()> {
        let Runtime { plan, clock, series, .. } = self.runtime;
        let scan = plan.scan_of(node).unwrap_or(node);
        let needed: Vec<_> =
            finish_tasks.segments().iter().map(|segment| self.chain_of(segment.node)).collect();
        let locked = self.lock_chains(context, &needed)?;
        // A segment without a chain is built from raw samples.
        let chains: Vec<Option<&PaneChain>> =
            needed.iter().map(|node| node.map(|node| &*locked[&node])).collect();
        for (segment, chain) in finish_tasks.segments().iter().zip(&chains) {
            match chain {
                Some(chain) => chain.check(segment.ends, segment.window_ms, clock)?,
                None => {
                    self.check_raw(scan, &(segment.ends.start() - segment.window_ms..=segment.ends.end()))?
                }
            }
        }
        let rows: Vec<u32> = self.slots_of(scan).map(SlotId::row).collect();
        finish_tasks.add(context, series.labels.table(), &rows, clock.unit(), 0, |row, segments, states| {
            let slot = SlotId::of_row(row);
            let mut deduplicated = MixedBuffer::new();
            for ((segment, chain), out) in segments.iter().zip(&chains).zip(states) {
                if let Some(chain) = chain {
                    chain.windows(slot, segment.ends, segment.window_ms, out)?;
                } else {
                    let raw = series[slot].mixed_samples(clock.unit())?;
                    segment
                        .build(mixed_without_duplicates(raw, context.duplicates, &mut deduplicated)?, out)?;
                }
            }
            Ok(())
        })
    }
}

impl Scanner for RuntimeSources<'_> {
    fn scan(&self, node: NodeIndex, request: &ScanRequest<'_>) -> Result<Scanned<'_>> {
        self.check_raw(node, &request.times_ms())?;
        let times = request.times(self.runtime.clock.unit());
        let mut slots = self.slots_of(node).peekable();
        let batches = std::iter::from_fn(move || {
            slots.peek()?;
            Some(self.copy_batch(&mut slots, &times))
        });
        Ok(Scanned::OwnBatches(Box::new(batches)))
    }
}
