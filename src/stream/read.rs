//! The runtime's data as the executor reads it. Whatever is not wholly there is an error.

use std::ops::RangeInclusive;

use windrow_kernels::Grid;
use windrow_kernels::pane::{Pane, window_panes};

use super::cache::Cache;
use super::chain::{Chain, without_duplicates};
use super::{Reason, Runtime, Unavailable};
use crate::error::Result;
use crate::exec::{Answer, Context, Executor, Finisher, State, Views};
use crate::plan::{Op, Refresh, StateKind};
use crate::series::{Batches, Matrix, SampleCopy, ScanRequest, SeriesSet, Source};
use crate::sync::lock;

/// Raw series are copied out this many samples at a time.
const BATCH_SAMPLES: usize = 1 << 20;

/// With its slots in the order to read them in, unless that is the order of their arrival.
pub(super) struct Reader<'a>(pub(super) &'a Runtime, pub(super) Option<&'a [u32]>);

/// One segment of a finish node on a grid.
struct Windows<'a> {
    /// `None` if it is built from raw samples.
    chain: Option<&'a Chain>,
    ends: Grid,
    window_ms: i64,
}

impl Reader<'_> {
    pub(super) fn answer(&self, executor: &Executor, roots: &[usize], grid: Grid) -> Result<Answer> {
        let mut context = Context::new(executor, &self.0.plan, self, grid);
        context.views = Some(self);
        context.answer(roots)
    }

    fn raw_horizon(&self, scan: usize) -> i64 {
        let wanted = self.0.series.scans.iter().find(|wanted| wanted.node == scan);
        self.0.clock.horizon(wanted.and_then(|wanted| wanted.retention_ms))
    }

    fn check_raw(&self, scan: usize, times_ms: &RangeInclusive<i64>) -> Result<(), Unavailable> {
        let (clock, first, last) = (&self.0.clock, *times_ms.start(), *times_ms.end());
        let (time_ms, reason) = match () {
            () if Some(last) > clock.closed => (last, Reason::NotClosed),
            () if first < clock.start => (first, Reason::NeverBuilt),
            () if first < self.raw_horizon(scan) => (first, Reason::Evicted),
            () => return Ok(()),
        };
        Err(Unavailable { node: self.0.plan.nodes[scan].id, pane_ms: None, time_ms, reason })
    }

    /// The chain that a segment node reads, if any.
    fn chain_of(&self, segment: usize) -> Option<usize> {
        self.0.plan.nodes[segment].op.inputs().into_iter().find(|input| self.0.chains.contains_key(input))
    }

    fn slots_of(&self, scan: usize) -> impl Iterator<Item = u32> + use<'_> {
        let slots = &self.0.series.slots;
        let ordered = (0..slots.len()).map(|nth| self.1.map_or(nth as u32, |order| order[nth]));
        ordered.filter(move |&slot| slots[slot as usize].scans.contains(&scan))
    }

    fn finish(
        &self,
        context: &Context<'_>,
        node: usize,
        grid: Grid,
        parameters: &[&Matrix],
    ) -> Result<Matrix> {
        let Runtime { plan, clock, series, chains, .. } = self.0;
        let (mut finisher, scan) =
            (Finisher::new(context, node, grid, parameters)?, plan.scan_of(node).unwrap_or(node));
        let needed: Vec<Option<usize>> =
            finisher.segments.iter().map(|&(segment, ..)| self.chain_of(segment)).collect();
        // Chains are locked in the order of their nodes, and refreshed first if they wait for a read.
        let mut locked = std::collections::BTreeMap::new();
        for (&position, chain) in chains.iter().filter(|&(&position, _)| needed.contains(&Some(position))) {
            let chain = locked.entry(position).or_insert_with(|| lock(chain));
            if chain.refresh == Refresh::OnFirstRead && chain.built_until < clock.closed_ticks() {
                chain.skip_to(self.raw_horizon(scan), clock);
                chain.update(&context.without_stops(), series, clock, true)?;
            }
        }
        let mut segments = Vec::new();
        for (&(_, window_ms, offset_ms), chain) in finisher.segments.iter().zip(needed) {
            let (first, last) =
                (grid.start() - offset_ms, grid.times().next_back().unwrap_or(grid.start()) - offset_ms);
            let (chain, ends) =
                (chain.map(|position| &*locked[&position]), Grid::new(first, last, grid.step())?);
            chain.map_or_else(
                || self.check_raw(scan, &(first - window_ms..=last)),
                |chain| chain.check(ends, window_ms, clock),
            )?;
            segments.push(Windows { chain, ends, window_ms });
        }

        let (slots, kind): (Vec<u32>, _) = (self.slots_of(scan).collect(), finisher.kind);
        finisher.add_each(context, series.labels.table(), &slots, clock.unit(), |slot, states| {
            segments
                .iter()
                .zip(states)
                .try_for_each(|(segment, states)| self.states(kind, segment, slot as usize, states))
        })?;
        finisher.finish(context)
    }

    fn states(
        &self,
        kind: StateKind,
        windows: &Windows<'_>,
        slot: usize,
        out: &mut Vec<Pane<State>>,
    ) -> Result<()> {
        let (&Windows { chain, ends, window_ms }, clock) = (windows, &self.0.clock);
        if let Some(chain) = chain {
            return chain.windows(slot, ends, window_ms, out);
        }
        let (mut settled, raw) = (SampleCopy::default(), self.0.series.slots[slot].samples(clock.unit())?);
        let samples = without_duplicates(raw, self.0.executor.duplicates, &mut settled)?;
        let ends = Grid::new(clock.ticks(ends.start()), clock.ticks(ends.end()), clock.ticks(ends.step()))?;
        out.clear();
        Ok(window_panes(&State::new(kind)?, samples, ends, clock.ticks(window_ms), |_, pane| out.push(pane))?)
    }
}

impl Views for Reader<'_> {
    fn serves(&self, node: usize, is_refreshing: bool) -> bool {
        let reads_panes = matches!(&self.0.plan.nodes[node].op, Op::Finish(finish) if finish.segments.iter().any(|&segment| self.chain_of(segment).is_some()));
        reads_panes || (!is_refreshing && self.0.caches.contains_key(&node))
    }

    fn read(
        &self,
        context: &Context<'_>,
        node: usize,
        grid: Grid,
        parameters: &[&Matrix],
        is_refreshing: bool,
    ) -> Result<Matrix> {
        match self.0.caches.get(&node).filter(|_| !is_refreshing) {
            Some(cache) => Cache::read(cache, context, node, grid),
            None => self.finish(context, node, grid, parameters),
        }
    }
}

impl Source for Reader<'_> {
    fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        self.check_raw(request.node, &request.times_ms)?;
        let Runtime { clock, series, .. } = self.0;
        let (after, until) =
            (clock.ticks(*request.times_ms.start()).saturating_sub(1), clock.ticks(*request.times_ms.end()));
        let mut slots = self.slots_of(request.node).peekable();
        let mut next_batch = move || -> Result<Option<SeriesSet>> {
            let (mut batch, mut copied) = (SeriesSet::builder(clock.unit()), 0);
            if slots.peek().is_none() {
                return Ok(None);
            }
            while let Some(slot) = slots.next_if(|_| copied < BATCH_SAMPLES) {
                let samples = series.slots[slot as usize].samples(clock.unit())?.between(after, until);
                let id = batch.sorted_series(series.labels.table().row(slot as usize).iter());
                batch.extend(id, samples.timestamps(), samples.values())?;
                copied += samples.len();
            }
            batch.build().map(Some)
        };
        Ok(Box::new(std::iter::from_fn(move || next_batch().transpose())))
    }
}
