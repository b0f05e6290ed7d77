//! Evaluating chunks in rounds, and delivering each.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::delivery::{Delivery, histogram_note};
use super::execution::Execution;
use super::schedule::is_among;
use crate::backfill::budget::ParallelBudget;
use crate::backfill::demand::Demand;
use crate::backfill::evaluate::SliceEvaluator;
use crate::backfill::input::Servers;
use crate::backfill::manifest::Chunk;
use crate::backfill::program::Extents;
use crate::backfill::source::Stores;
use crate::backfill::stages::StageRunner;
use crate::error::Result;
use crate::period::Period;
use crate::plan::NodeIndex;
use crate::sync::lock;
use crate::time::format_time;

/// What the rounds read.
pub(super) struct RoundInputs<'a> {
    pub(super) stores: &'a Stores<'a>,
    pub(super) extents: &'a Extents,
    pub(super) servers: Option<Servers<'a>>,
    /// The times at which the whole run reads each scan.
    pub(super) scans: BTreeMap<NodeIndex, Period>,
}

/// Neighbouring chunks that are evaluated side by side.
struct ChunkRound {
    chunks: Vec<Period>,
    times: Period,
    /// Whether its chunks are pending. If not, the round is evaluated only to bring the rules with state up
    /// to the next round.
    is_written: bool,
}

impl Execution<'_> {
    fn rounds(&self, range: Period, pending: &[Period]) -> Vec<ChunkRound> {
        let Some(evaluated) = self.evaluated(range, pending) else { return Vec::new() };
        let has_state = self.program.has_state();
        let workers = ParallelBudget::of(&self.backfill.executor).workers;
        let is_pending = |chunk: &Period| is_among(chunk, pending);
        let all_chunks: Vec<Period> = evaluated.cut(self.writer.chunk_ms).collect();
        let mut rounds = Vec::new();
        for alike in all_chunks.chunk_by(|earlier, later| is_pending(earlier) == is_pending(later)) {
            let is_written = is_pending(&alike[0]);
            if !is_written && !has_state {
                continue;
            }
            for chunks in alike.chunks(workers) {
                let times = chunks[0].hull(chunks[chunks.len() - 1]);
                rounds.push(ChunkRound { chunks: chunks.to_vec(), times, is_written });
            }
        }
        rounds
    }

    /// Finds what the run reads of the servers, and fetches what its first round needs.
    pub(super) fn fetch_first(&mut self, inputs: &mut RoundInputs<'_>, pending: &[Period]) -> Result<()> {
        let range = inputs.extents.output;
        let Some(evaluated) = self.evaluated(range, pending) else { return Ok(()) };
        inputs.scans = self.program.demand(inputs.extents, evaluated).scans;
        let first_round = self.rounds(range, pending)[0].times;
        self.fetch(inputs, &self.program.demand(inputs.extents, first_round))
    }

    fn fetch(&mut self, inputs: &mut RoundInputs<'_>, demand: &Demand) -> Result<()> {
        if let Some(servers) = &mut inputs.servers
            && let Some(times) = demand.input()
        {
            for note in servers.fetch(times, &inputs.scans)? {
                self.note(note);
            }
        }
        Ok(())
    }

    /// Evaluates, writes and delivers the `pending` chunks.
    pub(super) fn run_rounds(&mut self, inputs: &mut RoundInputs<'_>, pending: &[Period]) -> Result<()> {
        let Self { backfill, rules, program, .. } = *self;
        let RoundInputs { stores, extents, .. } = *inputs;
        let Some(evaluated) = self.evaluated(extents.output, pending) else { return Ok(()) };
        if evaluated.first < pending[0].first {
            self.note(format!(
                "alerting rules and rules that read themselves depend on all their earlier evaluations, so \
                 those are repeated from {}",
                format_time(evaluated.first)
            ));
        }
        let total_work = self.evaluating_work(extents, evaluated) + self.writing_work(evaluated);
        let mut done_work = 0.0;
        let mut advance = |work: f64| {
            done_work += work;
            (backfill.observer)((done_work / total_work.max(1.0)).min(1.0));
        };
        advance(0.0);

        let executor = &backfill.executor;
        let evaluator = SliceEvaluator { rules, program, stores, executor, warnings: Mutex::default() };
        let mut runner = StageRunner::new(evaluator, extents);
        let mut delivery = Delivery::new(backfill, &self.manifest);
        let mut has_histograms = false;
        let feeds_state = program.stages_feeding_state();
        for round in self.rounds(extents.output, pending) {
            let mut demand = program.demand(extents, round.times);
            self.fetch(inputs, &demand)?;
            if !round.is_written {
                for stage in program.stages.ids().filter(|&stage| !feeds_state[stage]) {
                    demand.stages[stage] = None;
                }
            }
            runner.prepare(round.times.first, &demand, &mut advance)?;
            if round.is_written {
                has_histograms |= self.write_round(&round.chunks, &mut runner, &mut delivery)?;
            }
            advance(self.writing_work(round.times));
        }
        advance(total_work);
        if has_histograms && let Some(note) = histogram_note(backfill) {
            self.note(note);
        }
        let warnings = std::mem::take(&mut *lock(&runner.evaluator.warnings));
        for warning in warnings {
            self.note(warning);
        }
        Ok(())
    }

    /// For progress: the work of all stages that writing `times` demands.
    fn evaluating_work(&self, extents: &Extents, times: Period) -> f64 {
        let demand = self.program.demand(extents, times);
        let stages = self.program.stages.entries();
        stages.filter_map(|(id, stage)| Some(stage.work(extents, demand.stages[id]?))).sum()
    }

    /// For progress. Writing a rule's samples is taken to cost what evaluating the rule does.
    fn writing_work(&self, times: Period) -> f64 {
        times.duration_ms() as f64 * self.rules.len() as f64
    }

    /// Writes and delivers chunks that have been prepared, and tells whether any has histograms.
    fn write_round(
        &mut self,
        chunks: &[Period],
        runner: &mut StageRunner<'_>,
        delivery: &mut Delivery<'_>,
    ) -> Result<bool> {
        let store = runner.evaluator.stores.shared;
        let budget = ParallelBudget::of(&self.backfill.executor);
        let files = budget.map_at_once(chunks, |&chunk, bytes| self.writer.write(store, chunk, bytes));
        let mut has_histograms = false;
        for (&chunk, file) in chunks.iter().zip(files) {
            let (written, series) = file?;
            has_histograms |= series.has_mixed_series();
            let (sent, unsent) = match self.manifest.chunks.get(&chunk.first) {
                Some(known) => (known.sent.clone(), known.unsent.clone()),
                None => (Vec::new(), Vec::new()),
            };
            let finished =
                Chunk { start_ms: chunk.first, written, rules: runner.take_tallies(chunk), sent, unsent };
            delivery.deliver(finished, &self.writer.path(chunk), &series, &mut self.manifest)?;
        }
        Ok(has_histograms)
    }
}
