//! Evaluating chunks in waves, and delivering each.

use std::collections::BTreeMap;

use super::delivery::{Delivery, histogram_note};
use super::state::Run;
use crate::backfill::budget::Budget;
use crate::backfill::evaluate::Evaluator;
use crate::backfill::input::Servers;
use crate::backfill::manifest::Chunk;
use crate::backfill::program::{Demand, Extents};
use crate::backfill::source::Stores;
use crate::backfill::stages::Stages;
use crate::error::Result;
use crate::period::Period;
use crate::sync::lock;
use crate::time::format_time;

/// What the waves read.
pub(super) struct Work<'a> {
    pub(super) stores: &'a Stores<'a>,
    pub(super) extents: &'a Extents,
    pub(super) servers: Option<Servers<'a>>,
    /// The times at which the whole run reads each scan.
    pub(super) scans: BTreeMap<usize, Period>,
}

/// Neighbouring chunks that are evaluated side by side.
struct Wave {
    chunks: Vec<Period>,
    times: Period,
    /// Whether its chunks are pending. If not, the wave is evaluated only to bring the rules with state up to
    /// the next one.
    is_written: bool,
}

impl Run<'_> {
    fn waves(&self, range: Period, pending: &[Period]) -> Vec<Wave> {
        let Some(evaluated) = self.evaluated(range, pending) else { return Vec::new() };
        let has_state = self.program.units.iter().any(|unit| unit.has_state);
        let is_pending =
            |chunk: &Period| pending.binary_search_by_key(&chunk.first, |other| other.first).is_ok();
        let chunks: Vec<Period> = evaluated.cut(self.output.chunk_ms).collect();
        let alike = chunks.chunk_by(|earlier, later| is_pending(earlier) == is_pending(later));
        let waves =
            alike.flat_map(|alike| alike.chunks(Budget::of(&self.backfill.executor).tasks)).map(|chunks| {
                Wave {
                    chunks: chunks.to_vec(),
                    times: chunks[0].hull(chunks[chunks.len() - 1]),
                    is_written: is_pending(&chunks[0]),
                }
            });
        waves.filter(|wave| wave.is_written || has_state).collect()
    }

    /// Finds what the run reads of the servers, and fetches what its first wave needs.
    pub(super) fn fetch_first(&mut self, work: &mut Work<'_>, pending: &[Period]) -> Result<()> {
        let range = work.extents.output;
        let Some(evaluated) = self.evaluated(range, pending) else { return Ok(()) };
        work.scans = self.program.demand(work.extents, evaluated).scans;
        let first_wave = self.waves(range, pending)[0].times;
        self.fetch(work, &self.program.demand(work.extents, first_wave))
    }

    fn fetch(&mut self, work: &mut Work<'_>, demand: &Demand) -> Result<()> {
        if let Some((servers, times)) = work.servers.as_mut().zip(demand.input()) {
            servers.fetch(times, &work.scans)?.into_iter().for_each(|note| self.note(note));
        }
        Ok(())
    }

    pub(super) fn write(&mut self, work: &mut Work<'_>, pending: &[Period]) -> Result<()> {
        let Self { backfill, rules, program, .. } = *self;
        let Work { stores, extents, .. } = *work;
        let Some(evaluated) = self.evaluated(extents.output, pending) else { return Ok(()) };
        if evaluated.first < pending[0].first {
            self.note(format!(
                "alerting rules and rules that read themselves depend on all their earlier evaluations, so those are repeated from {}",
                format_time(evaluated.first)
            ));
        }
        // Writing a rule's samples is taken to cost what evaluating it does.
        let writing = |times: Period| times.last.abs_diff(times.first) as f64 * rules.len() as f64;
        let demanded = program.stages.iter().zip(program.demand(extents, evaluated).stages);
        let evaluating: f64 =
            demanded.filter_map(|(stage, times)| Some(program.work(stage, extents, times?))).sum();
        let total = evaluating + writing(evaluated);
        let mut done = 0.0;
        let mut advance = |work: f64| {
            done += work;
            (backfill.observer)((done / total.max(1.0)).min(1.0));
        };
        advance(0.0);

        let evaluator =
            Evaluator { rules, program, stores, executor: &backfill.executor, warnings: Default::default() };
        let mut stages = Stages::new(evaluator, extents);
        let mut delivery = Delivery::new(backfill, &self.manifest);
        let mut has_histograms = false;
        let stages_with_state = program.stages_with_state();
        for wave in self.waves(extents.output, pending) {
            let mut demand = program.demand(extents, wave.times);
            self.fetch(work, &demand)?;
            for (times, &has_state) in demand.stages.iter_mut().zip(&stages_with_state) {
                *times = times.filter(|_| wave.is_written || has_state);
            }
            stages.prepare(wave.times.first, &demand, &mut advance)?;
            if wave.is_written {
                has_histograms |= self.write_wave(&wave.chunks, &mut stages, &mut delivery)?;
            }
            advance(writing(wave.times));
        }
        advance(total);
        if let Some(note) = histogram_note(backfill).filter(|_| has_histograms) {
            self.note(note);
        }
        std::mem::take(&mut *lock(&stages.evaluator.warnings))
            .into_iter()
            .for_each(|warning| self.note(warning));
        Ok(())
    }

    /// Writes and delivers chunks that have been prepared, and tells whether any has histograms.
    fn write_wave(
        &mut self,
        chunks: &[Period],
        stages: &mut Stages<'_>,
        delivery: &mut Delivery<'_>,
    ) -> Result<bool> {
        let store = stages.evaluator.stores.shared;
        let budget = Budget::of(&self.backfill.executor);
        let files = budget.each(chunks, |&chunk, bytes| self.output.write(store, chunk, bytes));
        let mut has_histograms = false;
        for (&chunk, written) in chunks.iter().zip(files) {
            let (written, series) = written?;
            has_histograms |= series.has_mixed_series();
            let known = self.manifest.chunks.get(&chunk.first).cloned();
            let (sent, unsent) = known.map(|known| (known.sent, known.unsent)).unwrap_or_default();
            let finished =
                Chunk { start_ms: chunk.first, written, rules: stages.take_tallies(chunk), sent, unsent };
            delivery.deliver(finished, &self.output.path(chunk), &series, &mut self.manifest)?;
        }
        Ok(has_histograms)
    }
}
