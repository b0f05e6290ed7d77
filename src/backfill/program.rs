//! Rules as stages, and the times of each stage that some output needs.
//!
//! A server evaluates every rule at one time before it goes on to the next time. A backfill gains its speed
//! by evaluating a rule over a whole chunk at once, so the rules that it reads must be done first.
//!
//! A *unit* is an expression whose points are stored: a rule, or a part of one that was [lifted](super::lift)
//! out of it. Its *cadence* is the times at which it is evaluated. Its *level* is above that of every unit it
//! reads, outside its own cycle. A *stage* is units of one level, cadence and [`Method`], which are evaluated
//! together and so share their scans.
//!
//! ```text
//! Three rules, evaluated every minute, to be written from 12:00 on in chunks of 2 hours:
//!
//!   a = sum(rate(requests[5m]))
//!   b = sum(rate(errors[5m]))
//!   c = avg_over_time(a[1h])
//!
//! stage 0   a   level 0   from about 11:00, since c at 12:00 reads the hour before
//!           b   level 0   from 12:00
//! stage 1   c   level 1   from 12:00
//! ```
//!
//! The times at which a unit is evaluated in the whole backfill are its *extent*. The part before the start,
//! here an hour of `a`, is its *warm-up*, which is stored but not written. A stage evaluates one *piece* of
//! time at once, usually a chunk. The *demand* of some output is the pieces and the input that it needs. It
//! is found by going through the stages backwards, from readers to what they read.
//!
//! This module only plans. [`stages`](super::stages) carries the example on, and evaluates it.

use std::collections::BTreeMap;

use windrow_kernels::Dialect;

use super::clock::Cadence;
use super::graph::{Recorders, cycles};
use super::lift::{LONG_CHUNKS, Lifter};
use super::rules::Rule;
use crate::error::Result;
use crate::period::Period;
use crate::plan::Plan;
use crate::plan::reach::{InstantReach, instant_scans};

/// An expression that is evaluated and stored. The first ones are the rules; the others are lifted.
pub(super) struct Unit {
    pub(super) root: usize,
    pub(super) cadence: Cadence,
    pub(super) reads: Vec<Read>,
    pub(super) method: Method,
    /// Whether an evaluation depends on all earlier ones, as those of an alerting rule and of a cycle do.
    /// Such a rule has no warm-up, and every run evaluates it from the start.
    pub(super) has_state: bool,
    /// Whether it has state, or is needed to evaluate a unit that has. Every run evaluates all its times in
    /// order.
    pub(super) feeds_state: bool,
    /// One more than that of any unit it reads, outside its cycle.
    level: usize,
}

/// One scan in a unit's expression.
pub(super) struct Read {
    pub(super) scan: usize,
    /// The times that the scan reads, given the time of an evaluation.
    pub(super) reach: InstantReach,
    /// The units whose output the scan may match.
    pub(super) units: Vec<usize>,
}

/// How a unit is evaluated.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Method {
    /// A chunk at a time.
    Chunks,
    /// A point at a time. The unit looks ahead at other rules, and must see them only up to each point.
    Points,
    /// It reads itself, directly or through other rules, of which `first` is the first. Each evaluation is
    /// stored before the next one begins.
    Cycle { first: usize },
    /// A long rollup of `scan`: this many chunks at a time, a few series at a time.
    Spans { scan: usize, chunks: i64 },
}

/// Units that are evaluated together, sharing scans and subexpressions.
pub(super) struct Stage {
    pub(super) units: Vec<usize>,
    /// The cadence of all its units. In a cycle, where each has its own, it is that of the first.
    pub(super) cadence: Cadence,
    pub(super) method: Method,
}

/// The rules of a backfill, ready to evaluate. A unit is named by its position in `units`.
pub(super) struct Program {
    pub(super) plan: Plan,
    pub(super) units: Vec<Unit>,
    /// Each stage comes after those that it reads.
    pub(super) stages: Vec<Stage>,
    /// The lifted unit that a scan reads. Other scans read the input and the rules.
    pub(super) lifted_by_scan: BTreeMap<usize, usize>,
    pub(super) chunk_ms: i64,
    rule_count: usize,
}

/// The times at which each unit is evaluated in the whole backfill, whichever shard does it.
pub(super) struct Extents {
    pub(super) output: Period,
    pub(super) units: Vec<Option<Period>>,
    /// The times that are written or read of each unit. They may begin before its extent, if the input stands
    /// in for its warm-up or if it has state.
    pub(super) read: Vec<Option<Period>>,
}

/// What must be evaluated and read to write some stretch of the output.
pub(super) struct Demand {
    /// For each stage, the times to evaluate, widened to whole pieces.
    pub(super) stages: Vec<Option<Period>>,
    /// For each unit, the times that are written, read or evaluated.
    pub(super) units: Vec<Option<Period>>,
    /// The times to read of each scan that may match the input.
    pub(super) scans: BTreeMap<usize, Period>,
}

impl Demand {
    pub(super) fn input(&self) -> Option<Period> {
        self.scans.values().copied().reduce(Period::hull)
    }
}

impl Program {
    /// Query `i` of `plan` is the expression of rule `i`.
    pub(super) fn new(rules: &[Rule], plan: &Plan, dialect: Dialect, chunk_ms: i64) -> Result<Self> {
        let recorders = Recorders::new(rules, plan);
        let cycles = cycles(&recorders.reads());
        let reads_a_cycle =
            |scan| recorders.of(plan.matchers(scan)).into_iter().any(|rule| cycles[rule].is_some());
        let mut lifter = Lifter::new(plan, dialect, chunk_ms, reads_a_cycle);
        let unit = |root, cadence, method| Unit {
            root,
            cadence,
            reads: Vec::new(),
            method,
            has_state: false,
            feeds_state: false,
            level: 0,
        };
        let mut units = Vec::new();
        for ((rule, &root), &cycle) in rules.iter().zip(&plan.roots).zip(&cycles) {
            let looks_ahead = instant_scans(plan, root)?
                .into_iter()
                .any(|(scan, reach)| reach.looks_ahead() && !recorders.of(plan.matchers(scan)).is_empty());
            let root = lifter.rule(root, (!looks_ahead).then(|| rule.cadence()))?;
            let method = match cycle {
                Some(first) => Method::Cycle { first },
                None if looks_ahead => Method::Points,
                None => Method::Chunks,
            };
            units.push(Unit {
                has_state: rule.is_alert() || cycle.is_some(),
                ..unit(root, rule.cadence(), method)
            });
        }
        let (plan, lifted) = lifter.finish()?;
        let lifted_by_scan: BTreeMap<_, _> =
            lifted.iter().map(|lifted| lifted.scan).zip(rules.len()..).collect();
        units.extend(lifted.iter().map(|lifted| {
            let spans = plan.scan_of(lifted.root).zip(lifted.window_ms);
            let spans =
                spans.map(|(scan, window)| Method::Spans { scan, chunks: (window - 1) / chunk_ms + 1 });
            unit(lifted.root, lifted.cadence, spans.unwrap_or(Method::Chunks))
        }));
        for unit in &mut units {
            let read = |(scan, reach)| {
                let lifted = lifted_by_scan.get(&scan).map(|&unit| vec![unit]);
                Read { scan, reach, units: lifted.unwrap_or_else(|| recorders.of(plan.matchers(scan))) }
            };
            unit.reads = instant_scans(&plan, unit.root)?.into_iter().map(read).collect();
        }
        set_levels(&mut units);
        mark_what_feeds_state(&mut units);
        let mut program =
            Self { plan, units, stages: Vec::new(), lifted_by_scan, chunk_ms, rule_count: rules.len() };
        program.stages = program.group();
        Ok(program)
    }

    pub(super) fn is_rule(&self, unit: usize) -> bool {
        unit < self.rule_count
    }

    pub(super) fn are_in_one_cycle(&self, one: usize, other: usize) -> bool {
        self.units[one].shares_cycle_with(&self.units[other])
    }

    /// For each stage, whether it has a unit with state or is needed to evaluate one.
    pub(super) fn stages_with_state(&self) -> Vec<bool> {
        let mut is_needed: Vec<bool> = self.units.iter().map(|unit| unit.has_state).collect();
        let mut stages = vec![false; self.stages.len()];
        for (stage, has_state) in self.stages.iter().zip(&mut stages).rev() {
            *has_state = stage.units.iter().any(|&unit| is_needed[unit]);
            for read in stage.units.iter().filter(|_| *has_state).flat_map(|&unit| &self.units[unit].reads) {
                for &unit in &read.units {
                    is_needed[unit] = true;
                }
            }
        }
        stages
    }

    /// Gathers the units into stages, in the order of their levels.
    fn group(&self) -> Vec<Stage> {
        let extents = self.extents(Period::at(0), |_| false);
        let mut stages = BTreeMap::<_, Vec<_>>::new();
        for (number, unit) in self.units.iter().enumerate() {
            // A shard or a resumed run should not evaluate every rule for the sake of one's long warm-up.
            let is_read_long = extents.units[number]
                .is_some_and(|extent| extent.first < self.chunk_ms.saturating_mul(-LONG_CHUNKS));
            let cadence = match unit.method {
                Method::Cycle { first } => self.units[first].cadence,
                _ => unit.cadence,
            };
            stages.entry((unit.level, cadence, unit.method, is_read_long)).or_default().push(number);
        }
        stages.into_iter().map(|((_, cadence, method, _), units)| Stage { units, cadence, method }).collect()
    }

    /// The extent of each unit, if the backfill writes the times `output`. A rule that `has_stand_in` gets no
    /// warm-up, since the input has its earlier series.
    pub(super) fn extents(&self, output: Period, has_stand_in: impl Fn(usize) -> bool) -> Extents {
        let mut read: Vec<_> =
            (0..self.units.len()).map(|unit| self.is_rule(unit).then_some(output)).collect();
        let mut units = read.clone();
        let mut order: Vec<usize> = (0..units.len()).collect();
        order.sort_by_key(|&unit| std::cmp::Reverse(self.units[unit].level));
        for unit in order {
            if !(self.units[unit].has_state || self.is_rule(unit) && has_stand_in(unit)) {
                units[unit] = read[unit];
            }
            if let Some(times) = units[unit] {
                self.needs(unit, times).for_each(|(other, times)| times.add_to(&mut read[other]));
            }
        }
        Extents { output, units, read }
    }

    /// The units that `unit` reads to evaluate `times`, and when they must have been evaluated.
    pub(super) fn needs(&self, unit: usize, times: Period) -> impl Iterator<Item = (usize, Period)> {
        self.units[unit].reads.iter().flat_map(move |read| {
            read.units.iter().filter_map(move |&other| {
                let seen = read.reach.of(times);
                if !self.is_rule(other) {
                    return Some((other, seen));
                }
                let is_by_point = matches!(self.units[unit].method, Method::Points | Method::Cycle { .. });
                let last = if is_by_point { times.last } else { seen.last };
                let seen = Period::new(seen.first, seen.last.min(last))?;
                // A marker follows from the evaluation before it.
                Some((other, seen.starting_earlier(self.units[other].cadence.step)))
            })
        })
    }

    /// What must be evaluated and read to write `times`. Later times never need anything earlier.
    pub(super) fn demand(&self, extents: &Extents, times: Period) -> Demand {
        let own =
            |unit: usize| self.is_rule(unit).then(|| times.starting_earlier(self.units[unit].cadence.step));
        let mut units: Vec<_> = (0..self.units.len()).map(own).collect();
        let mut stages = vec![None; self.stages.len()];
        let mut scans = BTreeMap::<usize, Period>::new();
        for (stage, demanded) in self.stages.iter().zip(&mut stages).rev() {
            let wanted = stage.units.iter().filter_map(|&unit| units[unit]?.overlap(extents.units[unit]?));
            let Some(wanted) = wanted.reduce(Period::hull) else { continue };
            let piece_at = |time| self.piece_at(stage, extents, time);
            let pieces = *demanded.insert(piece_at(wanted.first).hull(piece_at(wanted.last)));
            for &unit in &stage.units {
                pieces.add_to(&mut units[unit]);
                let Some(times) = extents.units[unit].and_then(|extent| extent.overlap(pieces)) else {
                    continue;
                };
                self.needs(unit, times).for_each(|(read, times)| times.add_to(&mut units[read]));
                let raw = self.units[unit]
                    .reads
                    .iter()
                    .filter(|read| !self.lifted_by_scan.contains_key(&read.scan));
                for read in raw {
                    let seen = read.reach.of(times);
                    scans.entry(read.scan).and_modify(|known| *known = known.hull(seen)).or_insert(seen);
                }
            }
        }
        Demand { stages, units, scans }
    }

    /// For progress: the milliseconds of all its units that a stage evaluates at `times`.
    pub(super) fn work(&self, stage: &Stage, extents: &Extents, times: Period) -> f64 {
        let evaluated = stage.units.iter().filter_map(|&unit| extents.units[unit]?.overlap(times));
        evaluated.map(|times| times.last.abs_diff(times.first) as f64).sum()
    }

    /// The *piece* that holds `time`: what a stage evaluates at once. Since pieces depend only on the
    /// rules, the range and the chunk length, every run computes the same bits.
    pub(super) fn piece_at(&self, stage: &Stage, extents: &Extents, time: i64) -> Period {
        let width = match stage.method {
            Method::Spans { chunks, .. } => self.chunk_ms.saturating_mul(chunks),
            _ => self.chunk_ms,
        };
        let slot = Period::slot(time.div_euclid(width), width);
        let start = extents.output.first;
        if time < start {
            Period { last: slot.last.min(start - 1), ..slot }
        } else {
            Period { first: slot.first.max(start), ..slot }
        }
    }
}

impl Unit {
    fn shares_cycle_with(&self, other: &Self) -> bool {
        matches!(self.method, Method::Cycle { .. }) && self.method == other.method
    }
}

fn mark_what_feeds_state(units: &mut [Unit]) {
    let mut pending: Vec<usize> = (0..units.len()).filter(|&unit| units[unit].has_state).collect();
    while let Some(unit) = pending.pop() {
        if !std::mem::replace(&mut units[unit].feeds_state, true) {
            pending.extend(units[unit].reads.iter().flat_map(|read| &read.units));
        }
    }
}

/// Raises each unit's level above those that it reads, until none changes. The rules of a cycle have one
/// level.
fn set_levels(units: &mut [Unit]) {
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for unit in 0..units.len() {
            let read = units[unit].reads.iter().flat_map(|read| &read.units);
            let above = |other: &Unit| other.level + usize::from(!other.shares_cycle_with(&units[unit]));
            let level = read.map(|&other| above(&units[other])).max().unwrap_or(0);
            is_settled &= std::mem::replace(&mut units[unit].level, level) == level;
        }
    }
}
