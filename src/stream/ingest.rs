//! Taking samples, and moving the watermark.

use std::ops::Range;

use windrow_kernels::mixed::MixedBuffer;

use super::Runtime;
use super::series::{SeriesSlot, SlotId, retain_live};
use crate::error::Result;
use crate::exec::Workers;
use crate::plan::Refresh;
use crate::series::{Duplicates, SeriesSet, conflict_error};
use crate::sync::lock;

/// The work of finding the slot of one series, counted in samples of a rollup.
const WORK_PER_SERIES: usize = 256;

/// Ended series are forgotten once they are more than the number of all series divided by this.
const COMPACTION_DIVISOR: usize = 4;

/// Where one series of a batch goes.
enum Destination {
    Known(SlotId),
    New(Box<SeriesSlot>),
    /// No scan selects it.
    Nowhere,
}

/// A series of a batch whose samples must be copied into its slot at once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    slot: SlotId,
    series: usize,
}

impl Runtime {
    /// Takes a batch, whose series and samples may be in any order, and returns the samples that
    /// came too late. Series that the plan does not read are ignored.
    ///
    /// If the batch is refused, nothing has changed. Otherwise its memory may stay in use until the
    /// next push or advance.
    ///
    /// # Errors
    ///
    /// [`Error::Kernel`](crate::Error::Kernel) if the batch is not in the runtime's unit.
    /// [`Error::ConflictingSamples`](crate::Error::ConflictingSamples) if a series that PromQL reads would
    /// have two values at a time that is not closed, and the executor refuses duplicates.
    pub fn push(&mut self, batch: &SeriesSet) -> Result<SeriesSet> {
        if batch.unit() != self.clock.unit() && !batch.is_empty() {
            return Err(windrow_kernels::Error::UnitMismatch.into());
        }
        // Once checked, a batch goes in whole: a cancellation must not stop it halfway.
        let workers = self.executor.workers.without_stops();
        if self.series.held.is_some() {
            self.series.flush_and_evict(&workers, |_| i64::MIN)?;
        }
        let closed = self.clock.closed_ticks();
        let work = batch.sample_count() + WORK_PER_SERIES * batch.len();
        let morsel_len = workers.morsel_len(batch.len(), work);
        let by_morsel = workers.map((0..batch.len()).step_by(morsel_len).collect(), |first| {
            self.destinations(batch, first..batch.len().min(first + morsel_len))
        })?;

        let mut late = SeriesSet::builder(batch.unit());
        let mut arrivals = Vec::new();
        for (series, destination) in by_morsel.into_iter().flatten().enumerate() {
            let labels = batch.label_table().row(series);
            let slot = match destination {
                Destination::Known(slot) => slot,
                Destination::New(slot) => self.series.insert(labels, *slot),
                Destination::Nowhere => continue,
            };
            let first = batch.first_timestamp(series);
            let known = &mut self.series[slot];
            let uses_starts = self.executor.uses_starts;
            let is_mixed = known.mixed.is_some() || batch.is_mixed(series, uses_starts);
            if first <= closed {
                let id = late.sorted_series(labels.iter());
                for run in batch.mixed_runs(series) {
                    late.extend_mixed(id, run.until(closed))?;
                }
            }
            if is_mixed {
                for run in batch.mixed_runs(series).map(|run| run.between(closed, i64::MAX)) {
                    known.add_mixed(if uses_starts { run } else { run.without_starts() });
                }
                continue;
            }
            // The usual case: the samples simply continue the series, and can stay in the batch for now.
            let continues = first > closed && known.raw.timestamps.last() < Some(&first);
            if continues && !batch.facts(series).has_duplicates() {
                known.held = Some(series as u32);
                self.series.held.get_or_insert_with(|| batch.clone());
                continue;
            }
            arrivals.push(Arrival { slot, series });
        }
        self.copy_arrivals(&workers, batch, arrivals, morsel_len)?;
        let late = late.build()?;
        self.late_samples += late.sample_count() as u64;
        Ok(late)
    }

    /// Copies the open samples of `arrivals` from `batch` into their slots, on all threads.
    fn copy_arrivals(
        &mut self,
        workers: &Workers,
        batch: &SeriesSet,
        mut arrivals: Vec<Arrival>,
        morsel_len: usize,
    ) -> Result<()> {
        let closed = self.clock.closed_ticks();
        // Sorted by slot, each morsel needs a range of the slots that no other needs.
        arrivals.sort_unstable();
        let mut remaining = &mut self.series.slots[..];
        let mut first_slot = 0;
        let mut morsels = Vec::new();
        for arrivals in arrivals.chunks(morsel_len) {
            let end = arrivals[arrivals.len() - 1].slot.position() + 1;
            let slots = remaining.split_off_mut(..end - first_slot).unwrap_or_default();
            morsels.push((slots, first_slot, arrivals));
            first_slot = end;
        }
        workers.for_each(morsels, |(slots, first_slot, arrivals)| {
            for &Arrival { slot, series } in arrivals {
                for run in batch.runs(series) {
                    slots[slot.position() - first_slot].add(&run.between(closed, i64::MAX))?;
                }
            }
            Ok(())
        })
    }

    /// The checked destination of each of these `series` of `batch`.
    fn destinations(&self, batch: &SeriesSet, series: Range<usize>) -> Result<Vec<Destination>> {
        let labels = batch.label_table();
        // Batches tend to list their series in one order, so the slot after the last is tried first.
        let is_same = self.series.labels.table().comparer(labels);
        let mut likely = SlotId::of_row(0);
        let mut destinations = Vec::new();
        for series in series {
            let slot = if is_same(likely.position(), series) {
                Some(likely)
            } else {
                self.series.find(labels.row(series))
            };
            if let Some(slot) = slot {
                likely = SlotId::of_row(slot.row() + 1);
            }
            destinations.push(self.checked_destination(batch, series, slot)?);
        }
        Ok(destinations)
    }

    /// Where a series goes, given its `slot` if it has one. Refuses samples that conflict with each other, or
    /// with the samples in that slot.
    fn checked_destination(
        &self,
        batch: &SeriesSet,
        series: usize,
        slot: Option<SlotId>,
    ) -> Result<Destination> {
        let labels = batch.label_table().row(series);
        let destination = match slot {
            Some(slot) => Destination::Known(slot),
            None => match self.series.new_slot(labels) {
                Some(slot) => Destination::New(Box::new(slot)),
                None => Destination::Nowhere,
            },
        };
        let slot = match &destination {
            Destination::Known(slot) => &self.series[*slot],
            Destination::New(slot) => slot,
            Destination::Nowhere => return Ok(destination),
        };
        let closed = self.clock.closed_ticks();
        let unit = batch.unit();
        let may_conflict = slot.timestamps().last() >= Some(&batch.first_timestamp(series))
            || batch.facts(series).has_duplicates()
            || batch.mixed(series).is_some_and(|samples| samples.has_duplicates());
        if may_conflict && slot.is_read_by_promql && self.executor.duplicates == Duplicates::Refuse {
            let mut open = MixedBuffer::new();
            for run in std::iter::once(slot.mixed_samples(unit)?).chain(batch.mixed_runs(series)) {
                open.extend(run.between(closed, i64::MAX));
            }
            open.sort();
            Duplicates::Refuse
                .deduplicate_mixed(open.samples(unit)?, &mut MixedBuffer::new())
                .map_err(|time| conflict_error(labels, time, unit))?;
        }
        Ok(destination)
    }

    /// Moves the watermark forwards, which closes panes. A watermark that is not later does nothing.
    ///
    /// Every time that this call closes can be evaluated until the next call. What only earlier
    /// evaluations would read is evicted, and so are series that have nothing left.
    ///
    /// # Errors
    ///
    /// [`Error::Kernel`](crate::Error::Kernel) if the closed time overflows in the runtime's unit.
    pub fn advance(&mut self, watermark_ms: i64) -> Result<()> {
        let closed = watermark_ms.saturating_sub(self.clock.lateness);
        if closed < self.clock.start || Some(closed) <= self.clock.closed {
            return Ok(());
        }
        closed.checked_mul(self.clock.ticks_per_ms).ok_or(crate::error::TIME_OVERFLOW)?;
        if let Some(previous) = self.clock.closed.replace(closed) {
            self.clock.oldest_evaluation = previous.saturating_sub(self.plan.lookahead_ms());
        }
        let clock = self.clock;
        let workers = self.executor.workers.without_stops();
        for mut chain in self.chains.values().map(lock) {
            let builds = chain.refresh == Refresh::AtIngestion;
            chain.update(&workers, self.executor.duplicates, &self.series, &clock, builds)?;
        }
        for (&node, cache) in &self.caches {
            lock(cache).evict(clock.horizon(self.plan.nodes[node].retention_ms));
        }
        self.series.flush_and_evict(&workers, |slot| match slot.retention_ms {
            Some(0) => clock.closed_ticks().saturating_add(1),
            retention => clock.ticks(clock.horizon(retention)),
        })?;
        self.forget_ended_series();
        Ok(())
    }

    /// Renumbering is linear in the series, so it waits until enough of them have ended.
    fn forget_ended_series(&mut self) {
        let mut live: Vec<bool> =
            self.series.slots.iter().map(|slot| !slot.timestamps().is_empty()).collect();
        for chain in self.chains.values().map(lock) {
            for (live, panes) in live.iter_mut().zip(&chain.by_slot) {
                *live |= panes.len() > 0;
            }
        }
        let ended = live.iter().filter(|&&live| !live).count();
        if ended > live.len() / COMPACTION_DIVISOR {
            self.series.compact(&live);
            for chain in self.chains.values() {
                retain_live(&mut lock(chain).by_slot, &live);
            }
        }
    }
}
