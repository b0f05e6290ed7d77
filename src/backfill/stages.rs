//! Bringing the stages up to what the next chunks need, and forgetting what they do not.

use std::collections::BTreeMap;

use windrow_kernels::{STALE_MARKER, TimeUnit};

use super::budget::Budget;
use super::evaluate::{Evaluator, Piece};
use super::manifest::Tally;
use super::program::{Demand, Extents, Method};
use super::record::Outcome;
use super::record::Stored;
use super::store::Origin;
use crate::error::Result;
use crate::io::spill::Spill;
use crate::period::Period;

/// A whole piece in which a unit has no result, so that its readers have none either.
#[derive(Clone)]
struct Failure {
    times: Period,
    /// The rule that failed first. A lifted unit's failure is that of the rules that read it.
    rule: Option<usize>,
    reason: String,
}

pub(super) struct Stages<'a> {
    pub(super) evaluator: Evaluator<'a>,
    extents: &'a Extents,
    /// For each stage, so that files hold samples that expire together.
    spills: Vec<Spill>,
    /// For each stage, the last time that has been evaluated.
    done: Vec<Option<i64>>,
    /// For each unit, its latest piece with an evaluation, and its failures in time order.
    latest: Vec<Stored>,
    failures: Vec<Vec<Failure>>,
    /// By chunk and rule.
    tallies: BTreeMap<(i64, usize), Tally>,
}

impl<'a> Stages<'a> {
    pub(super) fn new(evaluator: Evaluator<'a>, extents: &'a Extents) -> Self {
        let (stages, units) = (&evaluator.program.stages, &evaluator.program.units);
        Self {
            spills: stages.iter().map(|_| Spill::default()).collect(),
            done: vec![None; stages.len()],
            latest: units.iter().map(|_| Stored::default()).collect(),
            failures: vec![Vec::new(); units.len()],
            tallies: BTreeMap::new(),
            evaluator,
            extents,
        }
    }

    /// Evaluates what is needed to write `times`, which follow those of any earlier call. Tells
    /// `on_done` the milliseconds of units that each step has covered.
    pub(super) fn prepare(&mut self, times: Period, mut on_done: impl FnMut(f64)) -> Result<()> {
        let program = self.evaluator.program;
        let demand = program.demand(self.extents, times);
        self.evict(times.first, &demand);
        for (number, (stage, demanded)) in program.stages.iter().zip(demand.stages).enumerate() {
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
        let (rules, slot) = (self.evaluator.rules, chunk.first.div_euclid(self.evaluator.program.chunk_ms));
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

    fn run(&mut self, number: usize, times: &[Period]) -> Result<()> {
        let stage = &self.evaluator.program.stages[number];
        let pieces: Vec<Piece> = times.iter().map(|&times| self.piece(number, times)).collect();
        let outcomes = self.evaluator.run(stage, &self.spills[number], &pieces)?;
        for (piece, outcomes) in pieces.iter().zip(outcomes) {
            for (&(unit, times), outcome) in piece.units.iter().zip(outcomes) {
                self.conclude(number, unit, times, outcome)?;
            }
        }
        Ok(())
    }

    /// The units of a stage that have an evaluation at `times`, and can run there.
    fn piece(&mut self, number: usize, times: Period) -> Piece {
        let program = self.evaluator.program;
        let (stage, mut units) = (&program.stages[number], Vec::new());
        for &unit in &stage.units {
            let own = self.extents.units[unit].and_then(|extent| extent.overlap(times));
            let Some(own) = own.filter(|&own| stage.cadence.grid(own).is_some()) else { continue };
            let inherited: Vec<Failure> = (own.cut(program.chunk_ms))
                .filter_map(|times| {
                    let failure =
                        program.needs(unit, stage.cadence.trim(times)?).find_map(|(read, times)| {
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

    /// Takes note of a piece, and stores the markers at its first time, which follow from the last.
    fn conclude(&mut self, stage: usize, unit: usize, times: Period, outcome: Outcome<Stored>) -> Result<()> {
        let (program, start) = (self.evaluator.program, self.extents.output.first);
        let rule = program.is_rule(unit).then_some(unit);
        let stored = match outcome {
            Ok(stored) if rule.is_some() => stored,
            other => {
                self.failures[unit].extend(other.err().map(|reason| Failure { times, rule, reason }));
                return Ok(());
            }
        };
        if let Some((time, ended)) = self.latest[unit].ended_by(&stored) {
            // A series that ends with the warm-up was never written.
            let origin = Origin::Unit(unit, self.latest[unit].grid.is_some_and(|grid| grid.end() >= start));
            let mut appender =
                self.evaluator.stores.shared.appender(&self.spills[stage], origin, TimeUnit::Milliseconds);
            ended.into_iter().try_for_each(|series| appender.push(series, &[time], &[STALE_MARKER]))?;
            appender.flush()?;
        }
        // Failures in the warm-up count with the first chunk.
        let tally =
            self.tallies.entry((times.first.max(start).div_euclid(program.chunk_ms), unit)).or_default();
        tally.add_failures(stored.failures.points.len(), stored.failures.first.clone());
        if times.first >= start {
            (tally.series, tally.points) = (stored.series, stored.points);
        }
        self.latest[unit] = stored;
        Ok(())
    }

    fn evict(&mut self, now: i64, demand: &Demand) {
        let (program, stores) = (self.evaluator.program, self.evaluator.stores);
        let first = |times: Option<Period>| times.map_or(i64::MIN, |times| times.first);
        let mut needed_from = vec![i64::MIN; program.units.len()];
        for (stage, &times) in program.stages.iter().zip(&demand.stages) {
            stage.units.iter().for_each(|&unit| needed_from[unit] = first(times));
        }
        for store in stores.lifted.values().chain([&stores.shared]) {
            store.evict(now, |origin| match origin {
                Origin::Input(..) => first(demand.input),
                Origin::Unit(unit, _) => needed_from[unit],
            });
        }
        for (failures, from) in self.failures.iter_mut().zip(needed_from) {
            failures.retain(|failure| failure.times.last >= from);
        }
        self.tallies = self.tallies.split_off(&(now.div_euclid(program.chunk_ms), 0));
    }
}
