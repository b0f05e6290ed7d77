//! The series that the runtime knows, and their raw samples.

use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample, MixedSamples};
use windrow_kernels::{Dialect, Facts, Samples, TimeUnit};

use crate::error::Result;
use crate::exec::Workers;
use crate::labels::{LabelIndex, Labels, Matcher};
use crate::plan::{Op, Plan};
use crate::series::{SampleCopy, SeriesSet};

/// A scan of the plan.
#[derive(Debug)]
pub(super) struct Wanted {
    pub(super) node: usize,
    matchers: Vec<Matcher>,
    is_promql: bool,
    /// How long its raw samples are kept: zero if only views read them, `None` for ever.
    pub(super) retention_ms: Option<i64>,
}

/// A *slot* is a series' position here and in every chain.
#[derive(Debug)]
pub(super) struct SeriesStore {
    pub(super) scans: Vec<Wanted>,
    pub(super) labels: LabelIndex,
    pub(super) slots: Vec<Slot>,
    /// The last batch, until the next push or advance. Most of its samples then go straight into
    /// panes, so copying them first would double the work.
    pub(super) held: Option<SeriesSet>,
}

#[derive(Debug, Default)]
pub(super) struct Slot {
    /// The scan nodes that select it.
    pub(super) scans: Box<[usize]>,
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

impl Slot {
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

    /// The times of its samples, but for those that are held.
    pub(super) fn timestamps(&self) -> &[i64] {
        self.mixed.as_ref().map_or(&self.raw.timestamps, |mixed| mixed.timestamps())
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
            && mixed.timestamps().partition_point(|&timestamp| timestamp < time) > mixed.len() / 4
        {
            let all = std::mem::take(&mut **mixed);
            all.iter().filter(|sample| sample.time >= time).for_each(|sample| mixed.push(sample));
        }
        let old = self.raw.timestamps.partition_point(|&timestamp| timestamp < time);
        let len = self.raw.timestamps.len();
        if old == len {
            self.raw.clear();
            self.facts = Facts::default();
        } else if old > len / 8 {
            self.raw.timestamps.drain(..old);
            self.raw.values.drain(..old);
        }
    }
}

impl SeriesStore {
    pub(super) fn new(plan: &Plan) -> Self {
        let reach: std::collections::HashMap<_, _> = plan.query_time_scans().collect();
        let scans =
            plan.needed_nodes().filter(|&node| matches!(plan.nodes[node].op, Op::Scan { .. })).map(|node| {
                Wanted {
                    node,
                    matchers: plan.matchers(node).to_vec(),
                    is_promql: plan.nodes[node].dialect == Dialect::PromQl,
                    // A query that only looks ahead still reads samples that are closed.
                    retention_ms: reach.get(&node).map_or(Some(0), |reach| reach.ms().map(|ms| ms.max(1))),
                }
            });
        Self { scans: scans.collect(), labels: LabelIndex::default(), slots: Vec::new(), held: None }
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
    pub(super) fn held_runs(&self, slot: &Slot) -> impl Iterator<Item = Samples<'_>> + use<'_> {
        self.held.as_ref().zip(slot.held).into_iter().flat_map(|(batch, series)| batch.runs(series as usize))
    }

    /// Lets go of the held batch, and of each slot's samples before the tick that it is `kept_from`.
    pub(super) fn settle(
        &mut self,
        workers: &Workers,
        kept_from: impl Fn(&Slot) -> i64 + Sync,
    ) -> Result<()> {
        let held = self.held.take();
        let chunk = workers.chunk_len(self.len(), 32 * self.len());
        workers.for_each(self.slots.chunks_mut(chunk).collect(), |slots| {
            slots.iter_mut().try_for_each(|slot| {
                let from = kept_from(slot);
                slot.evict(from);
                let Some((batch, series)) = held.as_ref().zip(slot.held.take()) else { return Ok(()) };
                if batch.last_timestamp(series as usize) < from {
                    return Ok(());
                }
                let kept = |run: &Samples<'_>| run.timestamps().partition_point(|&time| time < from);
                batch.runs(series as usize).try_for_each(|run| slot.add(&run.split_at(kept(&run)).1))
            })
        })
    }

    /// An empty slot for a series, or `None` if no scan selects it.
    pub(super) fn slot_for(&self, labels: Labels<'_>) -> Option<Slot> {
        let selects =
            |scan: &&Wanted| scan.matchers.iter().all(|matcher| matcher.matches(labels.get(matcher.label())));
        let scans: Vec<&Wanted> = self.scans.iter().filter(selects).collect();
        (!scans.is_empty()).then(|| Slot {
            scans: scans.iter().map(|scan| scan.node).collect(),
            retention_ms: scans.iter().try_fold(0, |longest, scan| Some(scan.retention_ms?.max(longest))),
            is_read_by_promql: scans.iter().any(|scan| scan.is_promql),
            ..Slot::default()
        })
    }

    /// Adds a series that is not here yet.
    pub(super) fn insert(&mut self, labels: Labels<'_>, slot: Slot) -> usize {
        self.slots.push(slot);
        self.labels.intern(labels.iter()) as usize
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

pub(super) fn retain_live<T>(by_slot: &mut Vec<T>, live: &[bool]) {
    let mut live = live.iter();
    by_slot.retain(|_| live.next() == Some(&true));
}
