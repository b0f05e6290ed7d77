//! Taking samples, and moving the watermark.

use windrow_kernels::mixed::MixedBuffer;

use super::Runtime;
use super::series::{Slot, retain_live};
use crate::error::Result;
use crate::plan::Refresh;
use crate::series::{Duplicates, SeriesSet, conflict_error};
use crate::sync::lock;

/// Where one series of a batch goes.
enum Destination {
    Known(usize),
    New(Box<Slot>),
    /// No scan selects it.
    Nowhere,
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
            self.series.settle(&workers, |_| i64::MIN)?;
        }
        let closed = self.clock.closed_ticks();
        let chunk = workers.chunk_len(batch.len(), batch.sample_count() + 256 * batch.len());
        let checked = workers.map((0..batch.len()).step_by(chunk).collect(), |first| {
            let index = &self.series.labels;
            let labels = batch.label_table();
            // Batches tend to list their series in one order, so the slot after the last is tried first.
            let is_same = index.table().comparer(labels);
            let mut likely = 0;
            let destinations = (first..batch.len().min(first + chunk)).map(|series| {
                let slot = Some(likely).filter(|&slot| is_same(slot, series));
                let slot = slot.or_else(|| index.find(labels.row(series).iter()).map(|slot| slot as usize));
                likely = slot.map_or(likely, |slot| slot + 1);
                self.check(batch, series, slot)
            });
            destinations.collect::<Result<Vec<_>>>()
        })?;

        let mut late = SeriesSet::builder(batch.unit());
        let mut arrivals = Vec::new();
        for (series, destination) in checked.into_iter().flatten().enumerate() {
            let labels = batch.label_table().row(series);
            let slot = match destination {
                Destination::Known(slot) => slot,
                Destination::New(slot) => self.series.insert(labels, *slot),
                Destination::Nowhere => continue,
            };
            let first = batch.first_timestamp(series);
            let known = &mut self.series.slots[slot];
            let uses_starts = self.executor.uses_starts;
            let is_mixed = known.mixed.is_some() || batch.is_mixed(series, uses_starts);
            if first <= closed {
                let id = late.sorted_series(labels.iter());
                batch.mixed_runs(series).try_for_each(|run| late.extend_mixed(id, run.until(closed)))?;
            }
            if is_mixed {
                for run in batch.mixed_runs(series).map(|run| run.between(closed, i64::MAX)) {
                    known.add_mixed(if uses_starts { run } else { run.without_starts() });
                }
                continue;
            }
            if first > closed
                && known.raw.timestamps.last() < Some(&first)
                && !batch.facts(series).has_duplicates()
            {
                known.held = Some(series as u32);
                self.series.held.get_or_insert_with(|| batch.clone());
                continue;
            }
            arrivals.push((slot, series));
        }
        arrivals.sort_unstable();
        let mut slots = &mut self.series.slots[..];
        let mut taken = 0;
        let tasks = arrivals.chunks(chunk).map(|arrivals| {
            let first = taken;
            let end = arrivals[arrivals.len() - 1].0 + 1;
            taken = end;
            (slots.split_off_mut(..end - first).unwrap_or_default(), first, arrivals)
        });
        workers.for_each(tasks.collect(), |(slots, first, arrivals)| {
            arrivals.iter().try_for_each(|&(slot, series)| {
                batch.runs(series).try_for_each(|run| slots[slot - first].add(&run.between(closed, i64::MAX)))
            })
        })?;
        let late = late.build()?;
        self.late_samples += late.sample_count() as u64;
        Ok(late)
    }

    /// Refuses samples that conflict with each other, or with those held in the series' `slot`.
    fn check(&self, batch: &SeriesSet, series: usize, slot: Option<usize>) -> Result<Destination> {
        let labels = batch.label_table().row(series);
        let destination = match slot {
            Some(slot) => Destination::Known(slot),
            None => self.series.slot_for(labels).map(Box::new).map_or(Destination::Nowhere, Destination::New),
        };
        let slot = match &destination {
            Destination::Known(slot) => &self.series.slots[*slot],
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
                .settle_mixed(open.samples(unit)?, &mut MixedBuffer::new())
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
        self.series.settle(&workers, |slot| match slot.retention_ms {
            Some(0) => clock.closed_ticks().saturating_add(1),
            retention => clock.ticks(clock.horizon(retention)),
        })?;
        self.forget_ended_series();
        Ok(())
    }

    /// Renumbering is linear in the series, so it waits until a quarter of them have ended.
    fn forget_ended_series(&mut self) {
        let mut live: Vec<bool> =
            self.series.slots.iter().map(|slot| !slot.timestamps().is_empty()).collect();
        for chain in self.chains.values().map(lock) {
            live.iter_mut().enumerate().for_each(|(slot, live)| *live |= chain.holds(slot));
        }
        if live.iter().filter(|&&live| !live).count() > live.len() / 4 {
            self.series.compact(&live);
            self.chains.values().for_each(|chain| retain_live(&mut lock(chain).by_slot, &live));
        }
    }
}
