//! One view's tumbling panes, for every series.

use windrow_kernels::mixed::{MixedBuffer, MixedSamples};
use windrow_kernels::pane::Pane;
use windrow_kernels::summary::SummaryKind;
use windrow_kernels::{Grid, Samples};

use super::clock::Clock;
use super::panes::Panes;
use super::series::{SeriesStore, Slot};
use crate::error::{Error, Reason, Result, Unavailable};
use crate::exec::{State, Workers};
use crate::plan::{Op, Plan, Refresh, StateKind};
use crate::series::{Duplicates, SampleCopy};
use crate::time::align_up;

#[derive(Debug)]
pub(super) struct Chain {
    id: usize,
    pub(super) scan: usize,
    pub(super) kind: StateKind,
    pub(super) refresh: Refresh,
    width_ms: i64,
    retention_ms: Option<i64>,
    empty: State,
    /// The panes hold every sample from `complete_from_ms` up to tick `built_until`.
    pub(super) complete_from_ms: i64,
    pub(super) built_until: i64,
    pub(super) by_slot: Vec<Panes>,
}

impl Chain {
    pub(super) fn new(plan: &Plan, position: usize, start_ms: i64) -> Result<Self> {
        let node = &plan.nodes[position];
        let (&Op::Panes { input: scan, state: kind, width_ms }, Some(refresh)) = (&node.op, node.refresh)
        else {
            return Err(Error::plan(node.id, "it is not a pane chain"));
        };
        let id = node.id;
        let retention_ms = node.retention_ms;
        let empty = State::new(kind)?;
        Ok(Self {
            id,
            scan,
            kind,
            refresh,
            width_ms,
            retention_ms,
            empty,
            complete_from_ms: start_ms,
            built_until: i64::MIN,
            by_slot: Vec::new(),
        })
    }

    pub(super) fn pane_count(&self) -> usize {
        self.by_slot.iter().map(|panes| panes.len()).sum()
    }

    pub(super) fn holds(&self, slot: usize) -> bool {
        self.by_slot.get(slot).is_some_and(|panes| panes.len() > 0)
    }

    /// Adds the closed samples that it does not hold yet, and evicts expired panes.
    pub(super) fn update(
        &mut self,
        workers: &Workers,
        duplicates: Duplicates,
        series: &SeriesStore,
        clock: &Clock,
        builds: bool,
    ) -> Result<()> {
        let after = self.built_until;
        let until = if builds { clock.closed_ticks() } else { self.built_until };
        let width = clock.ticks(self.width_ms);
        let newest_expired = clock.horizon(self.retention_ms).div_euclid(self.width_ms);
        let has_blocks = self.has_blocks();
        self.by_slot.resize_with(series.len(), Panes::default);
        let chunk = workers.chunk_len(
            series.len(),
            256 * series.len() + series.held.as_ref().map_or(0, |batch| 4 * batch.sample_count()),
        );
        let chunks = self.by_slot.chunks_mut(chunk).zip(series.slots.chunks(chunk)).collect();
        workers.for_each(chunks, |(by_slot, slots): (&mut [Panes], &[Slot])| {
            let mut settled = SampleCopy::default();
            for (nth, (panes, slot)) in by_slot.iter_mut().zip(slots).enumerate() {
                if !slot.scans.contains(&self.scan) {
                    continue;
                }
                if let Some(following) = slots.get(nth + 1).and_then(|next| series.held_runs(next).next()) {
                    following.prefetch();
                }
                panes.evict(newest_expired);
                if let Some(mixed) = &slot.mixed {
                    let fresh = mixed.samples(clock.unit())?.between(after, until);
                    let settled = &mut MixedBuffer::new();
                    panes.add_mixed(
                        &self.empty,
                        mixed_without_duplicates(fresh, duplicates, settled)?,
                        width,
                    )?;
                } else {
                    let fresh = slot.samples(clock.unit())?.between(after, until);
                    panes.add(&self.empty, without_duplicates(fresh, duplicates, &mut settled)?, width)?;
                }
                series
                    .held_runs(slot)
                    .try_for_each(|run| panes.add(&self.empty, run.between(after, until), width))?;
                if has_blocks {
                    panes.merge_blocks(&self.empty, until.div_euclid(width))?;
                }
            }
            Ok(())
        })?;
        self.built_until = until;
        Ok(())
    }

    /// Before it is built on a read: what the raw samples no longer hold is lost to it too.
    pub(super) fn skip_to(&mut self, raw_horizon_ms: i64, clock: &Clock) {
        if self.built_until < clock.ticks(raw_horizon_ms) && clock.start < raw_horizon_ms {
            self.by_slot.clear();
            self.complete_from_ms = align_up(raw_horizon_ms, self.width_ms).unwrap_or(i64::MAX);
            self.built_until = clock.ticks(self.complete_from_ms);
        }
    }

    /// Fails unless the windows that end at `ends` are made of whole panes that are all here.
    pub(super) fn check(&self, ends: Grid, window_ms: i64, clock: &Clock) -> Result<(), Unavailable> {
        let first = ends.start().saturating_sub(window_ms);
        let last = ends.times().next_back().unwrap_or(ends.start());
        let (time_ms, reason) = match ends.times().take(2).find(|end| end % self.width_ms != 0) {
            Some(end) => (end, Reason::OffBoundary),
            None if Some(last) > clock.closed => (last, Reason::NotClosed),
            None if first < clock.start => (first, Reason::NeverBuilt),
            None if first
                < clock
                    .horizon(self.retention_ms)
                    .max(self.complete_from_ms)
                    .saturating_sub(self.width_ms - 1) =>
            {
                (first, Reason::Evicted)
            }
            None => return Ok(()),
        };
        Err(Unavailable { node: self.id, pane_ms: Some(self.width_ms), time_ms, reason })
    }

    /// Writes a series' state for each of the [checked](Self::check) windows to `out`.
    pub(super) fn windows(
        &self,
        slot: usize,
        ends: Grid,
        window_ms: i64,
        out: &mut Vec<Pane<State>>,
    ) -> Result<()> {
        out.clear();
        let Some(panes) = self.by_slot.get(slot) else {
            out.resize(ends.points(), Pane::new(&self.empty));
            return Ok(());
        };
        // Counted in panes, which spares each window its divisions.
        let [first_end, step, window] = [ends.start(), ends.step(), window_ms].map(|ms| ms / self.width_ms);
        let newest = (0..ends.points() as i64).map(|point| first_end + point * step);
        let mut windows = newest.map(|newest| newest - window + 1..newest + 1);
        // Sliding copies each pane and merges it twice, which pays only for windows that overlap much.
        if ends.points() < 4 || window_ms / 6 < ends.step() {
            return windows
                .try_for_each(|window| panes.merge(&self.empty, window).map(|merged| out.push(merged)));
        }
        panes.slide(&self.empty, windows, out)
    }

    /// Brings back the blocks of restored `panes`, which are not saved.
    pub(super) fn merge_blocks(&self, panes: &mut Panes, clock: &Clock) -> Result<()> {
        if self.has_blocks() {
            panes.merge_blocks(&self.empty, self.built_until.div_euclid(clock.ticks(self.width_ms)))
        } else {
            Ok(())
        }
    }

    /// Whether panes are also kept merged in blocks. Blocks of values would only double them.
    fn has_blocks(&self) -> bool {
        self.kind != StateKind::Exact(SummaryKind::Values)
            && self.retention_ms.unwrap_or(0) / self.width_ms >= 4 * Panes::BLOCK
    }
}

/// One sample per timestamp. Conflicts were refused when they were pushed.
fn without_duplicates<'a>(
    samples: Samples<'a>,
    policy: Duplicates,
    settled: &'a mut SampleCopy,
) -> Result<Samples<'a>> {
    if !samples.facts().has_duplicates() {
        return Ok(samples);
    }
    lenient(policy).settle(&samples, settled).map_err(duplicate_error)?;
    settled.samples(samples.unit())
}

/// One sample per timestamp, of a series that may have histograms or start times.
pub(super) fn mixed_without_duplicates<'a>(
    samples: MixedSamples<'a>,
    policy: Duplicates,
    settled: &'a mut MixedBuffer,
) -> Result<MixedSamples<'a>> {
    lenient(policy).settle_mixed(samples, settled).map_err(duplicate_error)
}

fn lenient(policy: Duplicates) -> Duplicates {
    if policy == Duplicates::Refuse { Duplicates::First } else { policy }
}

fn duplicate_error(timestamp: i64) -> Error {
    windrow_kernels::Error::DuplicateTimestamp { timestamp }.into()
}
