//! The series that the runtime knows, and their raw samples.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample, MixedSamples};
use windrow_kernels::{Dialect, Facts, Samples, TimeUnit};

use crate::error::Result;
use crate::exec::Workers;
use crate::labels::{LabelIndex, Labels, Matcher};
use crate::plan::{NodeIndex, Op, Plan};
use crate::series::{SampleCopy, SeriesSet};

/// The work of evicting from one series, counted in samples of a rollup.
const EVICTION_WORK_PER_SERIES: usize = 32;

/// Expired samples are dropped once they are more than a series' length divided by this. A mixed series
/// must be rebuilt to drop any, so it waits longer.
const EVICTION_DIVISOR: usize = 8;
const MIXED_EVICTION_DIVISOR: usize = 4;

/// A series' position in the [`SeriesStore`], in its table of labels, and in every chain. Ids change when the
/// store is [compacted](SeriesStore::compact).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SlotId(u32);

impl SlotId {
    /// The slot whose labels are in this row of the store's table.
    #[inline]
    pub(super) fn of_row(row: u32) -> Self {
        Self(row)
    }

    #[inline]
    pub(super) fn row(self) -> u32 {
        self.0
    }

    #[inline]
    pub(super) fn position(self) -> usize {
        self.0 as usize
    }
}

/// A scan of the plan.
#[derive(Debug)]
pub(super) struct RuntimeScan {
    pub(super) node: NodeIndex,
    matchers: Vec<Matcher>,
    is_promql: bool,
    /// How long its raw samples are kept: zero if only views read them, `None` for ever.
    pub(super) retention_ms: Option<i64>,
}

/// All series of a runtime, each in a *slot*.
#[derive(Debug)]
pub(super) struct SeriesStore {
    pub(super) scans: Vec<RuntimeScan>,
    pub(super) labels: LabelIndex,
    pub(super) slots: Vec<SeriesSlot>,
    /// The last batch, until the next push or advance. Most of its samples then go straight into
    /// panes, so copying them first would double the work.
    pub(super) held: Option<SeriesSet>,
}

impl Index<SlotId> for SeriesStore {
    type Output = SeriesSlot;

    fn index(&self, slot: SlotId) -> &SeriesSlot {
        &self.slots[slot.position()]
    }
}

impl IndexMut<SlotId> for SeriesStore {
    fn index_mut(&mut self, slot: SlotId) -> &mut SeriesSlot {
        &mut self.slots[slot.position()]
    }
}

/// One series, with its raw samples.
#[derive(Debug, Default)]
pub(super) struct SeriesSlot {
    /// The scan nodes that select it.
    pub(super) scans: Box<[NodeIndex]>,
    pub(super) retention_ms: Option<i64>,
    pub(super) is_read_by_promql: bool,
    /// In time order.
    pub(super) raw: SampleCopy,
    pub(super) facts: Facts,
    /// Takes the place of `raw` from the series' first histogram or start time on. It is never held.
    pub(super) mixed: Option<Box<MixedBuffer>>,
    /// Its series in the held batch, whose samples are all open and follow `raw`.
    pub(super) held: Option<u32>,
}

impl SeriesSlot {
    #[inline]
    pub(super) fn samples(&self, unit: TimeUnit) -> Result<Samples<'_>> {
        Ok(Samples::with_facts(&self.raw.timestamps, &self.raw.values, unit, self.facts)?)
    }

    /// Its samples of both types.
    pub(super) fn mixed_samples(&self, unit: TimeUnit) -> Result<MixedSamples<'_>> {
        match &self.mixed {
            Some(mixed) => Ok(mixed.samples(unit)?),
            None => self.samples(unit).map(MixedSamples::new),
        }
    }

    /// The times of its samples, except those in the held batch.
    pub(super) fn timestamps(&self) -> &[i64] {
        match &self.mixed {
            Some(mixed) => mixed.timestamps(),
            None => &self.raw.timestamps,
        }
    }

    /// [`add`](Self::add) for samples that may be histograms or have start times.
    pub(super) fn add_mixed(&mut self, run: MixedSamples<'_>) {
        let mixed = self.mixed.get_or_insert_default();
        let SampleCopy { timestamps, values } = std::mem::take(&mut self.raw);
        for (time, value) in timestamps.into_iter().zip(values) {
            mixed.push(MixedSample::new(time, Value::Float(value)));
        }
        mixed.extend(run);
        mixed.sort();
    }

    /// Adds samples of any age. Those at one time stay in order of arrival.
    pub(super) fn add(&mut self, run: &Samples<'_>) -> Result<()> {
        let follows = run.timestamps().first().is_none_or(|first| self.raw.timestamps.last() < Some(first));
        self.raw.extend(run);
        if follows {
            self.facts = self.facts.joined(run.facts(), false);
        } else {
            self.raw.sort();
            self.facts = self.raw.samples(run.unit())?.facts();
        }
        Ok(())
    }

    /// Drops the samples before `time`, once they are enough to be worth moving the rest.
    fn evict(&mut self, time: i64) {
        if let Some(mixed) = &mut self.mixed
            && mixed.timestamps().partition_point(|&timestamp| timestamp < time)
                > mixed.len() / MIXED_EVICTION_DIVISOR
        {
            let all = std::mem::take(&mut **mixed);
            for sample in all.iter().filter(|sample| sample.time >= time) {
                mixed.push(sample);
            }
        }
        let old = self.raw.timestamps.partition_point(|&timestamp| timestamp < time);
        let len = self.raw.timestamps.len();
        if old == len {
            self.raw.clear();
            self.facts = Facts::default();
        } else if old > len / EVICTION_DIVISOR {
            self.raw.timestamps.drain(..old);
            self.raw.values.drain(..old);
        }
    }
}

impl SeriesStore {
    pub(super) fn new(plan: &Plan) -> Self {
        let query_time_reach: HashMap<_, _> = plan.query_time_scans().collect();
        let mut scans = Vec::new();
        for node in plan.needed_nodes().filter(|&node| matches!(plan.nodes[node].op, Op::Scan { .. })) {
            let retention_ms = match query_time_reach.get(&node) {
                // A query that only looks ahead still reads samples that are closed.
                Some(reach) => reach.ms().map(|ms| ms.max(1)),
                None => Some(0),
            };
            let is_promql = plan.nodes[node].dialect == Dialect::PromQl;
            scans.push(RuntimeScan { node, matchers: plan.matchers(node).to_vec(), is_promql, retention_ms });
        }
        Self { scans, labels: LabelIndex::default(), slots: Vec::new(), held: None }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn sample_count(&self) -> usize {
        let held = |slot| self.held_runs(slot).map(|run| run.len()).sum::<usize>();
        self.slots.iter().map(|slot| slot.timestamps().len() + held(slot)).sum()
    }

    /// The samples of a slot that follow its `raw` ones.
    #[inline]
    pub(super) fn held_runs(&self, slot: &SeriesSlot) -> impl Iterator<Item = Samples<'_>> + use<'_> {
        self.held.as_ref().zip(slot.held).into_iter().flat_map(|(batch, series)| batch.runs(series as usize))
    }

    /// Moves the samples of the held batch into their slots, and evicts each slot's samples before the tick
    /// that it is `kept_from`.
    pub(super) fn flush_and_evict(
        &mut self,
        workers: &Workers,
        kept_from: impl Fn(&SeriesSlot) -> i64 + Sync,
    ) -> Result<()> {
        let held = self.held.take();
        let morsel_len = workers.morsel_len(self.len(), EVICTION_WORK_PER_SERIES * self.len());
        workers.for_each(self.slots.chunks_mut(morsel_len).collect(), |slots| {
            for slot in slots {
                let from = kept_from(slot);
                slot.evict(from);
                let Some((batch, series)) = held.as_ref().zip(slot.held.take()) else { continue };
                if batch.last_timestamp(series as usize) < from {
                    continue;
                }
                for run in batch.runs(series as usize) {
                    let (_, kept) = run.split_at(run.timestamps().partition_point(|&time| time < from));
                    slot.add(&kept)?;
                }
            }
            Ok(())
        })
    }

    /// An empty slot for a series, or `None` if no scan selects it.
    pub(super) fn new_slot(&self, labels: Labels<'_>) -> Option<SeriesSlot> {
        let selects = |scan: &&RuntimeScan| {
            scan.matchers.iter().all(|matcher| matcher.matches(labels.get(matcher.label())))
        };
        let scans: Vec<&RuntimeScan> = self.scans.iter().filter(selects).collect();
        if scans.is_empty() {
            return None;
        }
        Some(SeriesSlot {
            scans: scans.iter().map(|scan| scan.node).collect(),
            retention_ms: scans.iter().try_fold(0, |longest, scan| Some(scan.retention_ms?.max(longest))),
            is_read_by_promql: scans.iter().any(|scan| scan.is_promql),
            ..SeriesSlot::default()
        })
    }

    /// Adds a series that is not here yet.
    pub(super) fn insert(&mut self, labels: Labels<'_>, slot: SeriesSlot) -> SlotId {
        self.slots.push(slot);
        SlotId(self.labels.intern(labels.iter()))
    }

    /// The slot of the series that has these labels.
    #[inline]
    pub(super) fn find(&self, labels: Labels<'_>) -> Option<SlotId> {
        self.labels.find(labels.iter()).map(SlotId)
    }

    /// Keeps the slots that are `live`, in their order, with dictionaries of only their labels.
    pub(super) fn compact(&mut self, live: &[bool]) {
        let old = std::mem::take(&mut self.labels);
        for row in (0..live.len()).filter(|&row| live[row]) {
            self.labels.intern(old.table().row(row).iter());
        }
        retain_live(&mut self.slots, live);
    }
}

/// Keeps the entries of the slots that are `live`.
pub(super) fn retain_live<T>(by_slot: &mut Vec<T>, live: &[bool]) {
    let mut live = live.iter();
    by_slot.retain(|_| live.next() == Some(&true));
}
