//! Bringing the stages up to what the next chunks need, and forgetting what they do not.
//!
//! Chunks are written in time order. Before each [wave](super::run) of them, [`Stages::prepare`] drops the
//! stored samples that nothing will read again. It then takes each stage in turn from where it stopped to the
//! end of its demand, and stores the results for later stages and for the output. So no piece is evaluated
//! twice, and the store keeps only the past of a rule that is still to be read.
//!
//! [`program`](super::program) defines the words. With its example, where `c` reads the last hour of `a`, and
//! one chunk to a wave:
//!
//! ```text
//! wave           stage 0 (a, b) evaluates        stage 1 (c) evaluates    still needed of a
//! 12:00–14:00    the warm-up, and 12:00–14:00    12:00–14:00              from about 11:00
//! 14:00–16:00    14:00–16:00                     14:00–16:00              from about 13:00
//! ```
//!
//! A rule that fails on its series does not end the backfill. If it has no result in a whole piece, the units
//! that read those times inherit its [`Failure`], and all others go on.

use std::collections::{BTreeMap, BTreeSet};

use super::alerts::Tracker;
use super::budget::Budget;
use super::evaluate::{Evaluated, Evaluator, Piece};
use super::manifest::Tally;
use super::program::{Demand, Extents, Method};
use super::record::{Edges, Failures, Outcome};
use super::source::PieceSource;
use super::store::Origin;
use crate::error::Result;
use crate::io::spill::Spill;
use crate::period::Period;
use crate::plan::reach::instant_grid;
use crate::series::Matrix;

/// A whole piece in which a unit has no result, so that its readers have none either.
#[derive(Clone)]
struct Failure {
    times: Period,
    /// The rule that failed first. A lifted unit's failure is that of the rules that read it.
    rule: Option<usize>,
    reason: String,
}

/// How far each stage has got, and what the units carry from one piece to the next.
pub(super) struct Stages<'a> {
    pub(super) evaluator: Evaluator<'a>,
    extents: &'a Extents,
    /// Where each stage's samples go on disk. They are apart so that a file holds samples that expire
    /// together.
    spills: Vec<Spill>,
    /// For each stage, the last time that has been evaluated.
    done: Vec<Option<i64>>,
    /// For each unit, the edges of its latest piece with an evaluation that succeeded. They tell which series
    /// end at the next piece.
    latest: Vec<Option<Edges>>,
    /// For each unit, the pieces without a result that may still be read.
    failures: Vec<Vec<Failure>>,
    /// The active alerts of each alerting rule.
    trackers: BTreeMap<usize, Tracker<'a>>,
    /// The counts for the manifest, by the number of the chunk and the rule.
    tallies: BTreeMap<(i64, usize), Tally>,
}

impl<'a> Stages<'a> {
    pub(super) fn new(evaluator: Evaluator<'a>, extents: &'a Extents) -> Self {
        let stages = &evaluator.program.stages;
        let units = &evaluator.program.units;
        Self {
            spills: stages.iter().map(|_| Spill::default()).collect(),
            done: vec![None; stages.len()],
            latest: units.iter().map(|_| None).collect(),
            trackers: (0..)
                .zip(evaluator.rules)
                .filter_map(|(unit, rule)| Some((unit, Tracker::of(rule)?)))
                .collect(),
            failures: vec![Vec::new(); units.len()],
            tallies: BTreeMap::new(),
            evaluator,
            extents,
        }
    }

    /// Evaluates the `demand` of the chunks that begin at `now`, which follow those of any earlier call.
    /// Tells `on_done` the milliseconds of units that each step has covered.
    pub(super) fn prepare(&mut self, now: i64, demand: &Demand, mut on_done: impl FnMut(f64)) -> Result<()> {
        let program = self.evaluator.program;
        self.evict(now, demand);
        for (number, (stage, demanded)) in program.stages.iter().zip(&demand.stages).enumerate() {
            let next = self.done[number].map_or(i64::MIN, |done| done.saturating_add(1));
            let Some(left) = demanded.and_then(|times| Period::new(times.first.max(next), times.last)) else {
                continue;
            };
            let piece_at = |time| program.piece_at(stage, self.extents, time);
            let pieces = std::iter::successors(Some(piece_at(left.first)), |piece| {
                (piece.last < left.last).then(|| piece_at(piece.last + 1))
            });
            for pieces in pieces.collect::<Vec<_>>().chunks(Budget::of(self.evaluator.executor).tasks) {
                self.run(number, pieces)?;
                on_done(pieces.iter().map(|&piece| program.work(stage, self.extents, piece)).sum());
            }
            self.done[number] = Some(left.last);
        }
        Ok(())
    }

    /// What each rule gave in a chunk that has been prepared.
    pub(super) fn take_tallies(&mut self, chunk: Period) -> Vec<Tally> {
        let rules = self.evaluator.rules;
        let slot = chunk.first.div_euclid(self.evaluator.program.chunk_ms);
        let tally = |rule: usize| {
            let mut tally = self.tallies.remove(&(slot, rule)).unwrap_or_default();
            if let Some(failure) = self.failure_of(rule, chunk) {
                let reason = match failure.rule.filter(|&first| first != rule) {
                    Some(first) => format!(
                        "it depends on {:?}, which failed: {}",
                        rules[first].definition.record, failure.reason
                    ),
                    None => failure.reason.clone(),
                };
                let evaluations = rules[rule].cadence().grid(chunk).map_or(0, |grid| grid.points());
                tally.add_failures(evaluations, Some(reason));
            }
            tally
        };
        (0..rules.len()).map(tally).collect()
    }

    /// Evaluates the stage with this `number` at `times`, which has a period for each piece.
    fn run(&mut self, number: usize, times: &[Period]) -> Result<()> {
        let stage = &self.evaluator.program.stages[number];
        let pieces: Vec<Piece> = times.iter().map(|&times| self.piece(number, times)).collect();
        if let Method::Cycle { .. } = stage.method {
            return pieces.iter().try_for_each(|piece| self.run_cycle(number, piece));
        }
        let outcomes = self.evaluator.run(stage, &self.spills[number], &pieces)?;
        for (piece, outcomes) in pieces.iter().zip(outcomes) {
            for (&(unit, times), outcome) in piece.units.iter().zip(outcomes) {
                self.conclude(number, unit, times, outcome)?;
            }
        }
        Ok(())
    }

    /// Evaluates and stores one point after another, as a server does. At one time, the rules go in the order
    /// of their files.
    fn run_cycle(&mut self, stage: usize, piece: &Piece) -> Result<()> {
        let Evaluator { program, stores, executor, .. } = self.evaluator;
        let budget = executor.memory_budget;
        let source = PieceSource::new(stores, program, &piece.units, budget);
        let due_at = |unit: usize, times: Option<Period>| {
            Some((program.units[unit].cadence.trim(times?)?.first, unit))
        };
        let lasts: BTreeMap<usize, i64> =
            piece.units.iter().map(|&(unit, times)| (unit, times.last)).collect();
        let mut due: BTreeSet<_> =
            piece.units.iter().filter_map(|&(unit, times)| due_at(unit, Some(times))).collect();
        while let Some((time, unit)) = due.pop_first() {
            let members = program.stages[stage].units.iter().copied();
            let waiting = members.filter(|&member| self.latest[member].is_none()).collect();
            let mut failures = Failures::default();
            let matrix =
                match self.evaluator.instant(&source.as_of(unit, time, &waiting), unit, time, budget)? {
                    Ok(matrix) => matrix,
                    Err(reason) => {
                        failures.add(0, time, &reason);
                        Matrix::empty(instant_grid(time)?)
                    }
                };
            let evaluated =
                self.evaluator.settle(unit, &self.spills[stage], piece.is_output, matrix, failures)?;
            self.conclude(stage, unit, Period::at(time), Ok(evaluated))?;
            due.extend(due_at(unit, time.checked_add(1).and_then(|next| Period::new(next, lasts[&unit]))));
        }
        Ok(())
    }

    /// The units of a stage that have an evaluation at `times`, and can run there.
    fn piece(&mut self, number: usize, times: Period) -> Piece {
        let program = self.evaluator.program;
        let stage = &program.stages[number];
        let mut units = Vec::new();
        for &unit in &stage.units {
            let own = self.extents.units[unit].and_then(|extent| extent.overlap(times));
            let cadence = program.units[unit].cadence;
            let Some(own) = own.filter(|&own| cadence.grid(own).is_some()) else { continue };
            let inherited: Vec<Failure> = (own.cut(program.chunk_ms))
                .filter_map(|times| {
                    // Within a cycle, a failure would be handed round for ever.
                    let failure = (program.needs(unit, cadence.trim(times)?))
                        .filter(|&(read, _)| !program.are_in_one_cycle(unit, read))
                        .find_map(|(read, times)| {
                            self.failure_of(read, program.units[read].cadence.trim(times)?)
                        })?;
                    Some(Failure { times, ..failure.clone() })
                })
                .collect();
            // A long piece still serves its other chunks.
            if inherited.is_empty() || matches!(stage.method, Method::Spans { .. }) {
                units.push((unit, own));
            }
            self.failures[unit].extend(inherited);
        }
        Piece { units, is_output: times.first >= self.extents.output.first }
    }

    fn failure_of(&self, unit: usize, times: Period) -> Option<&Failure> {
        let overlapping = self.failures[unit].iter().filter(|failure| failure.times.overlap(times).is_some());
        overlapping.min_by_key(|failure| (failure.times.first, failure.times.last))
    }

    /// Records what came of a unit in a piece: its failure or its counts, and for an alerting rule its
    /// alerts. It also stores a staleness marker for each series that ended between the previous piece and
    /// this one.
    fn conclude(
        &mut self,
        stage: usize,
        unit: usize,
        times: Period,
        outcome: Outcome<Evaluated>,
    ) -> Result<()> {
        let Evaluator { program, stores, executor, .. } = self.evaluator;
        let spill = &self.spills[stage];
        let start = self.extents.output.first;
        let rule = program.is_rule(unit).then_some(unit);
        let evaluated = match outcome {
            Ok(evaluated) if rule.is_some() => evaluated,
            other => {
                self.failures[unit].extend(other.err().map(|reason| Failure { times, rule, reason }));
                return Ok(());
            }
        };
        // Failures in the warm-up count with the first chunk.
        let tally =
            self.tallies.entry((times.first.max(start).div_euclid(program.chunk_ms), unit)).or_default();
        let stored = match (evaluated, self.trackers.get_mut(&unit)) {
            (Evaluated::Condition(result, mut failures), Some(tracker)) => {
                let (series, firings) = tracker.advance(&result, &mut failures, executor.memory_budget)?;
                firings.into_iter().for_each(|firing| tally.add_firing(firing));
                self.evaluator.store(unit, spill, true, &series, failures)?
            }
            (Evaluated::Stored(stored), _) => stored,
            (Evaluated::Condition(..), None) => return Ok(()),
        };
        tally.add_failures(stored.failures.points.len(), stored.failures.first);
        if times.first >= start {
            tally.series = tally.series.max(stored.series);
            tally.points += stored.points;
        }
        let Some(edges) = stored.edges else { return Ok(()) };
        let has_no_gap = program.units[unit].feeds_state;
        if let Some(latest) =
            self.latest[unit].as_ref().filter(|latest| has_no_gap || latest.is_just_before(&edges))
        {
            // A series that ends with the warm-up was never written.
            let origin = self.evaluator.origin(unit, latest.grid.end() >= start);
            stores.shared.end_series(&latest.ended_by(&edges), edges.first_time, spill, origin)?;
        }
        self.latest[unit] = Some(edges);
        Ok(())
    }

    /// Drops the samples, failures and counts that the chunks from `now` on do not need.
    fn evict(&mut self, now: i64, demand: &Demand) {
        let Evaluator { program, stores, .. } = self.evaluator;
        let first = |times: Option<Period>| times.map_or(i64::MIN, |times| times.first);
        let input_from = first(demand.input());
        let needed_from: Vec<i64> = demand.units.iter().copied().map(first).collect();
        for store in stores.lifted.values().chain([stores.shared]) {
            store.evict(now, |origin| match origin {
                Origin::Input(..) | Origin::Handover(_) => input_from,
                Origin::Unit(unit, _) => needed_from[unit],
            });
        }
        for (failures, from) in self.failures.iter_mut().zip(needed_from) {
            failures.retain(|failure| failure.times.last >= from);
        }
        self.tallies = self.tallies.split_off(&(now.div_euclid(program.chunk_ms), 0));
    }
}
