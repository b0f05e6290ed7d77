//! Evaluating chunks in waves, and delivering each.

use super::delivery::{Delivery, histogram_note};
use super::state::Run;
use crate::backfill::budget::Budget;
use crate::backfill::evaluate::Evaluator;
use crate::backfill::manifest::Chunk;
use crate::backfill::program::Extents;
use crate::backfill::stages::Stages;
use crate::error::Result;
use crate::period::Period;
use crate::sync::lock;

impl Run<'_> {
    pub(super) fn write(&mut self, extents: &Extents, chunks: &[Period]) -> Result<()> {
        let Self { backfill, rules, program, stores, .. } = *self;
        let evaluator =
            Evaluator { rules, program, stores, executor: &backfill.executor, warnings: Default::default() };
        let (mut stages, budget) = (Stages::new(evaluator, extents), Budget::of(&backfill.executor));
        let Some(all) = chunks.iter().copied().reduce(Period::hull) else { return Ok(()) };
        // Writing a rule's samples is taken to cost what evaluating it does.
        let writing = |times: Period| times.last.abs_diff(times.first) as f64 * rules.len() as f64;
        let demanded = program.stages.iter().zip(program.demand(extents, all).stages);
        let evaluating: f64 =
            demanded.filter_map(|(stage, times)| Some(program.work(stage, extents, times?))).sum();
        let (total, mut done) = (evaluating + writing(all), 0.0);
        let mut advance = |work: f64| {
            done += work;
            (backfill.observer)((done / total.max(1.0)).min(1.0));
        };
        advance(0.0);
        let mut delivery = Delivery::new(backfill, &self.manifest);
        let mut has_histograms = false;
        let neighbours = chunks.chunk_by(|earlier, later| earlier.last + 1 == later.first);
        for wave in neighbours.flat_map(|neighbours| neighbours.chunks(budget.tasks)) {
            let times = wave[0].hull(wave[wave.len() - 1]);
            stages.prepare(times, &mut advance)?;
            let files = budget.each(wave, |&chunk, bytes| self.output.write(&stores.shared, chunk, bytes));
            for (&chunk, written) in wave.iter().zip(files) {
                let (written, series) = written?;
                has_histograms |= series.has_mixed_series();
                let known = self.manifest.chunks.get(&chunk.first).cloned();
                let (sent, unsent) = known.map(|known| (known.sent, known.unsent)).unwrap_or_default();
                let rules = stages.take_tallies(chunk);
                let finished = Chunk { start_ms: chunk.first, written, rules, sent, unsent };
                delivery.deliver(finished, &self.output.path(chunk), &series, &mut self.manifest)?;
            }
            advance(writing(times));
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
}
