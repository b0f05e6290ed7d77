//! Bringing the stages up to what the next chunks need, and forgetting what they do not.
//!
//! Chunks are written in time order. Before each [round](super::run) of them, [`StageRunner::prepare`] drops
//! the stored samples that nothing will read again. It then takes each stage in turn from where it stopped to
//! the end of its demand, and stores the results for later stages and for the output. So no slice is
//! evaluated twice, and the store keeps only the past of a rule that is still to be read.
//!
//! [`program`](super::program) and [`demand`](super::demand) define the words. With the example of `program`,
//! where `c` reads the last hour of `a`, and one chunk to a round:
//!
//! ```text
//! round          stage 0 (a, b) evaluates        stage 1 (c) evaluates    still needed of a
//! 12:00–14:00    the warm-up, and 12:00–14:00    12:00–14:00              from about 11:00
//! 14:00–16:00    14:00–16:00                     14:00–16:00              from about 13:00
//! ```
//!
//! A rule that fails on its series does not end the backfill. If it has no result in a whole slice, the
//! producers that read those times inherit its [`SliceFailure`], and all others go on.

use std::collections::{BTreeMap, BTreeSet};

use super::alerts::AlertTracker;
use super::budget::ParallelBudget;
use super::demand::Demand;
use super::evaluate::{Evaluated, SliceEvaluator, StageSlice};
use super::ids::{ProducerId, RuleId, StageId};
use super::manifest::Tally;
use super::program::{Extents, Strategy};
use super::record::{BoundarySeries, FailedEvaluations, Outcome};
use super::source::SliceSource;
use super::store::SampleOrigin;
use crate::error::Result;
use crate::id_vec::IdVec;
use crate::io::spill::Spill;
use crate::period::Period;
use crate::plan::reach::instant_grid;
use crate::series::Matrix;

/// A whole slice in which a producer has no result, so that its readers have none either.
#[derive(Clone)]
struct SliceFailure {
    times: Period,
    /// The rule that failed first. The failure of a hoisted expression is that of the rules that read it.
    rule: Option<RuleId>,
    reason: String,
}

/// How far a stage has got.
#[derive(Default)]
struct StageState {
    /// Where its samples go on disk. Each stage has its own file, whose samples then expire together.
    spill: Spill,
    /// The last time that has been evaluated.
    done_until: Option<i64>,
}

/// What a producer carries from one slice to the next.
struct ProducerState<'a> {
    /// From its latest slice with an evaluation that succeeded. It tells which series end at the next slice.
    boundary: Option<BoundarySeries>,
    /// The slices without a result that may still be read.
    failures: Vec<SliceFailure>,
    /// The active alerts, if it is an alerting rule.
    tracker: Option<AlertTracker<'a>>,
}

/// Evaluates the stages of a program, forward in time.
pub(super) struct StageRunner<'a> {
    pub(super) evaluator: SliceEvaluator<'a>,
    extents: &'a Extents,
    stages: IdVec<StageId, StageState>,
    producers: IdVec<ProducerId, ProducerState<'a>>,
    /// The counts for the manifest, by the number of the chunk and the rule.
    tallies: BTreeMap<(i64, RuleId), Tally>,
}

impl<'a> StageRunner<'a> {
    pub(super) fn new(evaluator: SliceEvaluator<'a>, extents: &'a Extents) -> Self {
        let SliceEvaluator { program, rules, .. } = evaluator;
        let stages = program.stages.map(|_| StageState::default());
        let producers = program.producers.map(|producer| ProducerState {
            boundary: None,
            failures: Vec::new(),
            tracker: producer.rule.and_then(|rule| AlertTracker::of(&rules[rule])),
        });
        Self { evaluator, extents, stages, producers, tallies: BTreeMap::new() }
    }

    /// Evaluates the `demand` of the chunks that begin at `now`, which follow those of any earlier call.
    /// Tells `on_done` the [work](super::program::Stage::work) of the slices as they are finished.
    pub(super) fn prepare(&mut self, now: i64, demand: &Demand, mut on_done: impl FnMut(f64)) -> Result<()> {
        let program = self.evaluator.program;
        self.evict(now, demand);
        for (id, stage) in program.stages.entries() {
            let Some(demanded) = demand.stages[id] else { continue };
            let next = self.stages[id].done_until.map_or(i64::MIN, |done| done.saturating_add(1));
            let Some(left) = Period::new(demanded.first.max(next), demanded.last) else { continue };
            let mut slice = program.slice_at(stage, self.extents, left.first);
            let mut slices = vec![slice];
            while slice.last < left.last {
                slice = program.slice_at(stage, self.extents, slice.last + 1);
                slices.push(slice);
            }
            for side_by_side in slices.chunks(ParallelBudget::of(self.evaluator.executor).workers) {
                self.run(id, side_by_side)?;
                on_done(side_by_side.iter().map(|&slice| stage.work(self.extents, slice)).sum());
            }
            self.stages[id].done_until = Some(left.last);
        }
        Ok(())
    }

    /// What each rule gave in a chunk that has been prepared.
    pub(super) fn take_tallies(&mut self, chunk: Period) -> Vec<Tally> {
        let rules = self.evaluator.rules;
        let chunk_number = self.chunk_number(chunk.first);
        let mut tallies = Vec::new();
        for (id, rule) in rules.entries() {
            let mut tally = self.tallies.remove(&(chunk_number, id)).unwrap_or_default();
            if let Some(failure) = self.first_failure(id.into(), chunk) {
                let reason = match failure.rule {
                    Some(cause) if cause != id => format!(
                        "it depends on {:?}, which failed: {}",
                        rules[cause].definition.record, failure.reason
                    ),
                    _ => failure.reason.clone(),
                };
                let evaluations = rule.cadence().grid(chunk).map_or(0, |grid| grid.points());
                tally.add_failures(evaluations, Some(reason));
            }
            tallies.push(tally);
        }
        tallies
    }

    /// The number of the chunk that holds `time`, counted from the epoch.
    fn chunk_number(&self, time: i64) -> i64 {
        time.div_euclid(self.evaluator.program.chunk_ms)
    }

    /// Evaluates a stage at `times`, which has a period for each slice.
    fn run(&mut self, id: StageId, times: &[Period]) -> Result<()> {
        let stage = &self.evaluator.program.stages[id];
        let slices: Vec<StageSlice> = times.iter().map(|&times| self.begin_slice(id, times)).collect();
        if let Strategy::Cycle { .. } = stage.strategy {
            for slice in &slices {
                self.run_cycle(id, slice)?;
            }
            return Ok(());
        }
        let outcomes = self.evaluator.run(stage, &self.stages[id].spill, &slices)?;
        for (slice, outcomes) in slices.iter().zip(outcomes) {
            for (&(producer, times), outcome) in slice.producers.iter().zip(outcomes) {
                self.record_outcome(id, producer, times, outcome)?;
            }
        }
        Ok(())
    }

    /// Evaluates and stores one point after another, as a server does. At one time, the rules go in the order
    /// of their files.
    fn run_cycle(&mut self, stage: StageId, slice: &StageSlice) -> Result<()> {
        let SliceEvaluator { program, stores, executor, .. } = self.evaluator;
        let budget = executor.memory_budget;
        let source = SliceSource::new(stores, program, &slice.producers, budget);
        // The last time of each producer, by the time of its next evaluation.
        let mut queue = BTreeMap::<(i64, ProducerId), i64>::new();
        let next_evaluation = |producer: ProducerId, times: Period| {
            let next = program.producers[producer].cadence.trim(times)?.first;
            Some(((next, producer), times.last))
        };
        queue
            .extend(slice.producers.iter().filter_map(|&(producer, times)| next_evaluation(producer, times)));
        while let Some(((time, producer), last)) = queue.pop_first() {
            let members = program.stages[stage].producers.iter().copied();
            let without_result: BTreeSet<_> =
                members.filter(|&member| self.producers[member].boundary.is_none()).collect();
            let visible = source.as_of(producer, time, &without_result);
            let mut failures = FailedEvaluations::default();
            let matrix = match self.evaluator.evaluate_instant(&visible, producer, time, budget)? {
                Ok(matrix) => matrix,
                Err(reason) => {
                    failures.add(0, time, &reason);
                    Matrix::empty(instant_grid(time)?)
                }
            };
            let spill = &self.stages[stage].spill;
            let evaluated =
                self.evaluator.store_unless_alert(producer, spill, slice.is_output, matrix, failures)?;
            self.record_outcome(stage, producer, Period::at(time), Ok(evaluated))?;
            if time < last {
                queue.extend(next_evaluation(producer, Period { first: time + 1, last }));
            }
        }
        Ok(())
    }

    /// Finds the producers of a stage that have an evaluation at `times`, and can run there. Those that read
    /// a failed slice inherit its failure.
    fn begin_slice(&mut self, stage: StageId, times: Period) -> StageSlice {
        let program = self.evaluator.program;
        let stage = &program.stages[stage];
        let mut producers = Vec::new();
        for &producer in &stage.producers {
            let Some(own_times) = self.extents.evaluated_within(producer, times) else { continue };
            if program.producers[producer].cadence.grid(own_times).is_none() {
                continue;
            }
            let chunks = own_times.cut(program.chunk_ms);
            let inherited: Vec<_> =
                chunks.filter_map(|chunk| self.inherited_failure(producer, chunk)).collect();
            // A long slice still serves its other chunks.
            if inherited.is_empty() || matches!(stage.strategy, Strategy::LongRollup { .. }) {
                producers.push((producer, own_times));
            }
            self.producers[producer].failures.extend(inherited);
        }
        StageSlice { producers, is_output: times.first >= self.extents.output.first }
    }

    /// The failure of `reader` at `times`, if a producer has failed at times that it then reads.
    fn inherited_failure(&self, reader: ProducerId, times: Period) -> Option<SliceFailure> {
        let program = self.evaluator.program;
        let evaluated = program.producers[reader].cadence.trim(times)?;
        for (input, needed) in program.needs(reader, evaluated) {
            // Within a cycle, a failure would be handed round for ever.
            if !program.are_in_one_cycle(reader, input)
                && let Some(needed) = program.producers[input].cadence.trim(needed)
                && let Some(failure) = self.first_failure(input, needed)
            {
                return Some(SliceFailure { times, ..failure.clone() });
            }
        }
        None
    }

    /// The earliest failure of a producer that overlaps `times`.
    fn first_failure(&self, producer: ProducerId, times: Period) -> Option<&SliceFailure> {
        let failures = self.producers[producer].failures.iter();
        let overlapping = failures.filter(|failure| failure.times.overlap(times).is_some());
        overlapping.min_by_key(|failure| (failure.times.first, failure.times.last))
    }

    /// Records what came of a producer in a slice: its failure, or a rule's counts, alerts and ended series.
    fn record_outcome(
        &mut self,
        stage: StageId,
        producer: ProducerId,
        times: Period,
        outcome: Outcome<Evaluated>,
    ) -> Result<()> {
        let SliceEvaluator { program, executor, .. } = self.evaluator;
        let rule = program.producers[producer].rule;
        let evaluated = match outcome {
            Ok(evaluated) => evaluated,
            Err(reason) => {
                self.producers[producer].failures.push(SliceFailure { times, rule, reason });
                return Ok(());
            }
        };
        let Some(rule) = rule else { return Ok(()) };
        // Failures in the warm-up count with the first chunk.
        let start = self.extents.output.first;
        let chunk_number = self.chunk_number(times.first.max(start));
        let tally = self.tallies.entry((chunk_number, rule)).or_default();
        let stored = match evaluated {
            Evaluated::Stored(stored) => stored,
            Evaluated::Condition(result, mut failures) => {
                let Some(tracker) = &mut self.producers[producer].tracker else { return Ok(()) };
                let (series, firings) = tracker.advance(&result, &mut failures, executor.memory_budget)?;
                for firing in firings {
                    tally.add_firing(firing);
                }
                self.evaluator.store(producer, &self.stages[stage].spill, true, &series, failures)?
            }
        };
        tally.add_failures(stored.failures.points.len(), stored.failures.first);
        if times.first >= start {
            tally.series = tally.series.max(stored.series);
            tally.points += stored.points;
        }
        if let Some(boundary) = stored.boundary {
            self.end_missing_series(stage, producer, &boundary)?;
            self.producers[producer].boundary = Some(boundary);
        }
        Ok(())
    }

    /// Stores a staleness marker for each series of a rule that ended between its previous slice and `next`.
    fn end_missing_series(&self, stage: StageId, producer: ProducerId, next: &BoundarySeries) -> Result<()> {
        let SliceEvaluator { program, stores, .. } = self.evaluator;
        let Some(previous) = &self.producers[producer].boundary else { return Ok(()) };
        let skips_no_times = program.producers[producer].feeds_state;
        if !skips_no_times && !previous.is_just_before(next) {
            return Ok(());
        }
        // A series that ends with the warm-up was never written.
        let origin = self.evaluator.origin(producer, previous.grid.end() >= self.extents.output.first);
        stores.shared.end_series(&previous.ended_by(next), next.first_time, &self.stages[stage].spill, origin)
    }

    /// Drops the samples, failures and counts that the chunks from `now` on do not need.
    fn evict(&mut self, now: i64, demand: &Demand) {
        let stores = self.evaluator.stores;
        let start_of = |times: Option<Period>| times.map_or(i64::MIN, |times| times.first);
        let input_from = start_of(demand.input());
        let needed_from = demand.producers.map(|&times| start_of(times));
        for store in stores.hoisted.values().chain([stores.shared]) {
            store.evict(now, |origin| match origin {
                SampleOrigin::Input { .. } | SampleOrigin::Handover(_) => input_from,
                SampleOrigin::Producer { producer, .. } => needed_from[producer],
            });
        }
        for (producer, &from) in needed_from.entries() {
            self.producers[producer].failures.retain(|failure| failure.times.last >= from);
        }
        let first_chunk = self.chunk_number(now);
        self.tallies.retain(|&(chunk, _), _| chunk >= first_chunk);
    }
}
