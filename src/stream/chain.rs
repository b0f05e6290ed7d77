//! One view's tumbling panes, for every series.

use windrow_kernels::mixed::{MixedBuffer, MixedSamples};
use windrow_kernels::pane::Pane;
use windrow_kernels::summary::SummaryKind;
use windrow_kernels::{Grid, Samples};

use super::clock::StreamClock;
use super::panes::{PANES_PER_COARSE, SeriesPanes};
use super::series::{SeriesSlot, SeriesStore, SlotId};
use crate::error::{Error, Reason, Result, Unavailable};
use crate::exec::{MergeableState, Workers};
use crate::plan::{NodeIndex, Op, Plan, Refresh, StateKind};
use crate::series::{Duplicates, SampleCopy};
use crate::time::align_up;

/// The work of an update for each series and for each held sample, counted in samples of a rollup.
const WORK_PER_SERIES: usize = 256;
const WORK_PER_SAMPLE: usize = 4;

/// A sliding merge copies each pane and merges it twice. That pays from this many windows on, if each is at
/// least this many steps long.
const MIN_SLIDING_WINDOWS: usize = 4;
const MIN_SLIDING_STEPS: i64 = 6;

/// Coarse panes are kept if the retention is at least as long as this many of them.
const MIN_COARSE_PANES: i64 = 4;

#[derive(Debug)]
pub(super) struct PaneChain {
    node_id: usize,
    pub(super) scan: NodeIndex,
    pub(super) kind: StateKind,
    pub(super) refresh: Refresh,
    width_ms: i64,
    retention_ms: Option<i64>,
    empty: MergeableState,
    /// The panes hold every sample from `complete_from_ms` up to tick `built_until`.
    pub(super) complete_from_ms: i64,
    pub(super) built_until: i64,
    pub(super) by_slot: Vec<SeriesPanes>,
}

impl PaneChain {
    pub(super) fn new(plan: &Plan, position: NodeIndex, start_ms: i64) -> Result<Self> {
        let node = &plan.nodes[position];
        let (&Op::Panes { input: scan, state: kind, width_ms }, Some(refresh)) = (&node.op, node.refresh)
        else {
            return Err(Error::plan(node.id, "it is not a pane chain"));
        };
        let retention_ms = node.retention_ms;
        let empty = MergeableState::new(kind)?;
        Ok(Self {
            node_id: node.id,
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

    /// Evicts expired panes. If it `builds`, it also adds the closed samples that it does not hold yet.
    pub(super) fn update(
        &mut self,
        workers: &Workers,
        duplicates: Duplicates,
        series: &SeriesStore,
        clock: &StreamClock,
        builds: bool,
    ) -> Result<()> {
        let after = self.built_until;
        let until = if builds { clock.closed_ticks() } else { self.built_until };
        let width = clock.ticks(self.width_ms);
        let newest_expired = clock.horizon(self.retention_ms).div_euclid(self.width_ms);
        let has_coarse_panes = self.has_coarse_panes();
        self.by_slot.resize_with(series.len(), SeriesPanes::default);
        let held_samples = series.held.as_ref().map_or(0, |batch| batch.sample_count());
        let work = WORK_PER_SERIES * series.len() + WORK_PER_SAMPLE * held_samples;
        let morsel_len = workers.morsel_len(series.len(), work);
        let morsels = self.by_slot.chunks_mut(morsel_len).zip(series.slots.chunks(morsel_len)).collect();
        workers.for_each(morsels, |(by_slot, slots): (&mut [SeriesPanes], &[SeriesSlot])| {
            let mut deduplicated = SampleCopy::default();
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
                    let deduplicated = &mut MixedBuffer::new();
                    let fresh = mixed_without_duplicates(fresh, duplicates, deduplicated)?;
                    panes.add_mixed(&self.empty, fresh, width)?;
                } else {
                    let fresh = slot.samples(clock.unit())?.between(after, until);
                    panes.add(
                        &self.empty,
                        without_duplicates(fresh, duplicates, &mut deduplicated)?,
                        width,
                    )?;
                }
                for run in series.held_runs(slot) {
                    panes.add(&self.empty, run.between(after, until), width)?;
                }
                if has_coarse_panes {
                    panes.merge_coarse(&self.empty, until.div_euclid(width))?;
                }
            }
            Ok(())
        })?;
        self.built_until = until;
        Ok(())
    }

    /// Starts the chain anew if raw samples that it does not hold yet have been evicted. That can happen to a
    /// chain that is built on first read.
    pub(super) fn skip_to(&mut self, raw_horizon_ms: i64, clock: &StreamClock) {
        if self.built_until < clock.ticks(raw_horizon_ms) && clock.start < raw_horizon_ms {
            self.by_slot.clear();
            self.complete_from_ms = align_up(raw_horizon_ms, self.width_ms).unwrap_or(i64::MAX);
            self.built_until = clock.ticks(self.complete_from_ms);
        }
    }

    /// Fails unless the windows that end at `ends` are made of whole panes that are all here.
    pub(super) fn check(&self, ends: Grid, window_ms: i64, clock: &StreamClock) -> Result<(), Unavailable> {
        let first = ends.start().saturating_sub(window_ms);
        let last = ends.times().next_back().unwrap_or(ends.start());
        // If two neighbouring ends are on boundaries, all are.
        let off_boundary = ends.times().take(2).find(|end| end % self.width_ms != 0);
        let oldest_complete = clock.horizon(self.retention_ms).max(self.complete_from_ms);
        let (time_ms, reason) = match off_boundary {
            Some(end) => (end, Reason::OffBoundary),
            None if Some(last) > clock.closed => (last, Reason::NotClosed),
            None if first < clock.start => (first, Reason::NeverBuilt),
            None if first < oldest_complete.saturating_sub(self.width_ms - 1) => (first, Reason::Evicted),
            None => return Ok(()),
        };
        Err(Unavailable { node: self.node_id, pane_ms: Some(self.width_ms), time_ms, reason })
    }

    /// Writes a series' state for each of the [checked](Self::check) windows to `out`.
    pub(super) fn windows(
        &self,
        slot: SlotId,
        ends: Grid,
        window_ms: i64,
        out: &mut Vec<Pane<MergeableState>>,
    ) -> Result<()> {
        out.clear();
        let Some(panes) = self.by_slot.get(slot.position()) else {
            out.resize(ends.points(), Pane::new(&self.empty));
            return Ok(());
        };
        // Counted in panes, which spares each window its divisions.
        let [first_end, step, window] = [ends.start(), ends.step(), window_ms].map(|ms| ms / self.width_ms);
        let newest = (0..ends.points() as i64).map(|point| first_end + point * step);
        let windows = newest.map(|newest| newest - window + 1..newest + 1);
        if ends.points() >= MIN_SLIDING_WINDOWS && window_ms / MIN_SLIDING_STEPS >= ends.step() {
            return panes.slide(&self.empty, windows, out);
        }
        for window in windows {
            out.push(panes.merge(&self.empty, window)?);
        }
        Ok(())
    }

    /// Rebuilds the coarse panes of restored `panes`, since coarse panes are not saved.
    pub(super) fn merge_coarse(&self, panes: &mut SeriesPanes, clock: &StreamClock) -> Result<()> {
        if self.has_coarse_panes() {
            panes.merge_coarse(&self.empty, self.built_until.div_euclid(clock.ticks(self.width_ms)))
        } else {
            Ok(())
        }
    }

    /// Whether it keeps coarse panes. They would only double the memory of states that hold all values.
    fn has_coarse_panes(&self) -> bool {
        self.kind != StateKind::Exact(SummaryKind::Values)
            && self.retention_ms.unwrap_or(0) / self.width_ms >= MIN_COARSE_PANES * PANES_PER_COARSE
    }
}

/// One sample per timestamp. Conflicts were refused when they were pushed.
fn without_duplicates<'a>(
    samples: Samples<'a>,
    policy: Duplicates,
    deduplicated: &'a mut SampleCopy,
) -> Result<Samples<'a>> {
    if !samples.facts().has_duplicates() {
        return Ok(samples);
    }
    lenient(policy).deduplicate(&samples, deduplicated).map_err(duplicate_error)?;
    deduplicated.samples(samples.unit())
}

/// One sample per timestamp, of a series that may have histograms or start times.
pub(super) fn mixed_without_duplicates<'a>(
    samples: MixedSamples<'a>,
    policy: Duplicates,
    deduplicated: &'a mut MixedBuffer,
) -> Result<MixedSamples<'a>> {
    lenient(policy).deduplicate_mixed(samples, deduplicated).map_err(duplicate_error)
}

fn lenient(policy: Duplicates) -> Duplicates {
    if policy == Duplicates::Refuse { Duplicates::First } else { policy }
}

fn duplicate_error(timestamp: i64) -> Error {
    windrow_kernels::Error::DuplicateTimestamp { timestamp }.into()
}
