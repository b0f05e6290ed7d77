//! Rules as stages, and the times at which each is evaluated.
//!
//! A server evaluates every rule at one time before it goes on to the next time. A backfill gains its speed
//! by evaluating a rule over a whole chunk at once, so the rules that it reads must be done first.
//!
//! A *producer* is an expression whose points are stored: a rule, or a part of one that was
//! [hoisted](super::hoist) out of it. Its *cadence* is the times at which it is evaluated. Its *level* is
//! above that of every producer it reads, outside its own cycle. A *stage* is the producers of one level,
//! cadence and [`Strategy`], which are evaluated together and so share their scans.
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
//! The times at which a producer is evaluated in the whole backfill are its *extent*. The part before the
//! start, here an hour of `a`, is its *warm-up*, which is stored but not written.
//!
//! This module only plans. [`demand`](super::demand) finds what a part of the output needs, and
//! [`stages`](super::stages) carries the example on and evaluates it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use windrow_kernels::Dialect;

use super::cadence::Cadence;
use super::dependencies::Dependencies;
use super::graph::{cycles, mark_reachable};
use super::hoist::{HoistingRewriter, LONG_CHUNKS};
use super::ids::{ProducerId, RuleId, StageId};
use super::rules::Rules;
use crate::error::Result;
use crate::id_vec::{IdVec, TypedId};
use crate::period::Period;
use crate::plan::reach::{InstantReach, instant_scans};
use crate::plan::{NodeIndex, Plan};

/// An expression that is evaluated and stored.
pub(super) struct Producer {
    /// `None` for a hoisted expression.
    pub(super) rule: Option<RuleId>,
    /// The node of the expression in the program's plan.
    pub(super) root: NodeIndex,
    pub(super) cadence: Cadence,
    pub(super) reads: Vec<ScanRead>,
    pub(super) strategy: Strategy,
    /// Whether an evaluation depends on all earlier ones, as those of an alerting rule and of a cycle do.
    /// Such a rule has no warm-up, and every run evaluates it from the start.
    pub(super) has_state: bool,
    /// Whether it has state, or is needed to evaluate a producer that has. Every run evaluates all its times
    /// in order.
    pub(super) feeds_state: bool,
    /// One more than the level of any producer that it reads, outside its cycle.
    level: usize,
}

/// One scan in a producer's expression.
pub(super) struct ScanRead {
    pub(super) scan: NodeIndex,
    /// The times that the scan reads, given the time of an evaluation.
    pub(super) reach: InstantReach,
    /// The producers whose output the scan may match.
    pub(super) producers: Vec<ProducerId>,
}

/// How a producer is evaluated.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strategy {
    /// A chunk at a time.
    ByChunk,
    /// A point at a time. The producer looks ahead at other rules, and must see them only up to each point.
    ByPoint,
    /// It reads itself, directly or through other rules, of which `first` is the first. Each evaluation is
    /// stored before the next one begins.
    Cycle { first: RuleId },
    /// A rollup of `scan` with a long window: this many chunks at a time, a few series at a time.
    LongRollup { scan: NodeIndex, chunks: i64 },
}

/// Producers that are evaluated together, sharing scans and subexpressions.
pub(super) struct Stage {
    pub(super) producers: Vec<ProducerId>,
    /// The cadence of all its producers. In a cycle, where each has its own, it is that of the first.
    pub(super) cadence: Cadence,
    pub(super) strategy: Strategy,
}

/// What the producers of one stage have in common. Stages are evaluated in the order of their keys.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StageKey {
    level: usize,
    cadence: Cadence,
    strategy: Strategy,
    /// A shard or a resumed run should not evaluate every rule for the sake of one's long warm-up.
    has_long_warm_up: bool,
}

/// The rules of a backfill, ready to evaluate.
pub(super) struct Program {
    pub(super) plan: Plan,
    /// The rules, and then the hoisted expressions.
    pub(super) producers: IdVec<ProducerId, Producer>,
    /// Each stage comes after those that it reads.
    pub(super) stages: IdVec<StageId, Stage>,
    /// The hoisted expression that a scan reads. Other scans read the input and the rules.
    pub(super) hoisted_by_scan: BTreeMap<NodeIndex, ProducerId>,
    pub(super) chunk_ms: i64,
}

/// The times at which each producer is evaluated in the whole backfill, whichever shard does it.
pub(super) struct Extents {
    pub(super) output: Period,
    pub(super) evaluated: IdVec<ProducerId, Option<Period>>,
    /// The times that are written or read of each producer. They may begin before it is evaluated, if the
    /// input replaces its warm-up or if it has state.
    pub(super) read: IdVec<ProducerId, Option<Period>>,
}

impl Extents {
    /// The part of `times` at which a producer is evaluated.
    pub(super) fn evaluated_within(&self, producer: ProducerId, times: Period) -> Option<Period> {
        self.evaluated[producer]?.overlap(times)
    }
}

impl Program {
    /// Query `i` of `rule_plan` is the expression of rule `i`.
    pub(super) fn new(rules: &Rules, rule_plan: &Plan, dialect: Dialect, chunk_ms: i64) -> Result<Self> {
        let dependencies = Dependencies::new(rules, rule_plan);
        let cycles = cycles(&dependencies.reads());
        let rules_read_by = |scan| dependencies.rules_matching(rule_plan.matchers(scan));
        let reads_a_cycle = |scan| rules_read_by(scan).into_iter().any(|rule| cycles[rule].is_some());

        let mut rewriter = HoistingRewriter::new(rule_plan, dialect, chunk_ms, reads_a_cycle);
        let mut producers = IdVec::<ProducerId, Producer>::new();
        for (id, rule) in rules.entries() {
            let root = rule_plan.roots[id.position()];
            let looks_ahead = instant_scans(rule_plan, root)?
                .into_iter()
                .any(|(scan, reach)| reach.looks_ahead() && !rules_read_by(scan).is_empty());
            let hoisting_cadence = if looks_ahead { None } else { Some(rule.cadence()) };
            let root = rewriter.rewrite_rule(root, hoisting_cadence)?;
            let strategy = match cycles[id] {
                Some(first) => Strategy::Cycle { first },
                None if looks_ahead => Strategy::ByPoint,
                None => Strategy::ByChunk,
            };
            producers.push(Producer {
                rule: Some(id),
                has_state: rule.is_alert() || cycles[id].is_some(),
                ..Producer::new(root, rule.cadence(), strategy)
            });
        }

        let (plan, hoisted_expressions) = rewriter.finish()?;
        let mut hoisted_by_scan = BTreeMap::new();
        for hoisted in hoisted_expressions {
            let strategy = match (plan.scan_of(hoisted.root), hoisted.window_ms) {
                (Some(scan), Some(window_ms)) => {
                    Strategy::LongRollup { scan, chunks: (window_ms - 1) / chunk_ms + 1 }
                }
                _ => Strategy::ByChunk,
            };
            let id = producers.push(Producer::new(hoisted.root, hoisted.cadence, strategy));
            hoisted_by_scan.insert(hoisted.scan, id);
        }

        let producers_read_by = |scan| match hoisted_by_scan.get(&scan) {
            Some(&hoisted) => vec![hoisted],
            None => dependencies.rules_matching(plan.matchers(scan)).into_iter().map(Into::into).collect(),
        };
        for producer in producers.iter_mut() {
            for (scan, reach) in instant_scans(&plan, producer.root)? {
                producer.reads.push(ScanRead { scan, reach, producers: producers_read_by(scan) });
            }
        }
        set_levels(&mut producers);
        mark_what_feeds_state(&mut producers);
        let mut program = Self { plan, producers, stages: IdVec::new(), hoisted_by_scan, chunk_ms };
        program.stages = program.group_into_stages();
        Ok(program)
    }

    pub(super) fn is_rule(&self, producer: ProducerId) -> bool {
        self.producers[producer].rule.is_some()
    }

    pub(super) fn are_in_one_cycle(&self, one: ProducerId, other: ProducerId) -> bool {
        self.producers[one].shares_cycle_with(&self.producers[other])
    }

    /// Whether any producer has state.
    pub(super) fn has_state(&self) -> bool {
        self.producers.iter().any(|producer| producer.has_state)
    }

    /// For each stage, whether it has a producer with state or is needed to evaluate one.
    pub(super) fn stages_feeding_state(&self) -> IdVec<StageId, bool> {
        let mut is_needed = self.producers.map(|producer| producer.has_state);
        let mut feeds_state = self.stages.map(|_| false);
        for (id, stage) in self.stages.entries().rev() {
            if stage.producers.iter().any(|&producer| is_needed[producer]) {
                feeds_state[id] = true;
                for input in stage.producers.iter().flat_map(|&producer| self.producers[producer].inputs()) {
                    is_needed[input] = true;
                }
            }
        }
        feeds_state
    }

    fn group_into_stages(&self) -> IdVec<StageId, Stage> {
        let extents = self.extents(Period::at(0), |_| false);
        let long_ago = self.chunk_ms.saturating_mul(-LONG_CHUNKS);
        let mut groups = BTreeMap::<StageKey, Vec<ProducerId>>::new();
        for (id, producer) in self.producers.entries() {
            let cadence = match producer.strategy {
                Strategy::Cycle { first } => self.producers[first.into()].cadence,
                _ => producer.cadence,
            };
            let has_long_warm_up = extents.evaluated[id].is_some_and(|extent| extent.first < long_ago);
            let key =
                StageKey { level: producer.level, cadence, strategy: producer.strategy, has_long_warm_up };
            groups.entry(key).or_default().push(id);
        }
        groups
            .into_iter()
            .map(|(StageKey { cadence, strategy, .. }, producers)| Stage { producers, cadence, strategy })
            .collect()
    }

    /// The extent of each producer, if the backfill writes the times `output`. A rule that `has_history` gets
    /// no warm-up, since the input has its earlier series.
    pub(super) fn extents(&self, output: Period, has_history: impl Fn(RuleId) -> bool) -> Extents {
        let mut read = self.producers.map(|producer| producer.rule.is_some().then_some(output));
        let mut evaluated = read.clone();
        let mut readers_first: Vec<ProducerId> = self.producers.ids().collect();
        readers_first.sort_by_key(|&id| Reverse(self.producers[id].level));
        for id in readers_first {
            let producer = &self.producers[id];
            let has_warm_up = !producer.has_state && !producer.rule.is_some_and(&has_history);
            if has_warm_up {
                evaluated[id] = read[id];
            }
            if let Some(times) = evaluated[id] {
                for (input, needed) in self.needs(id, times) {
                    needed.add_to(&mut read[input]);
                }
            }
        }
        Extents { output, evaluated, read }
    }

    /// The producers that `reader` reads to evaluate `times`, and when they must have been evaluated.
    pub(super) fn needs(
        &self,
        reader: ProducerId,
        times: Period,
    ) -> impl Iterator<Item = (ProducerId, Period)> {
        let reader = &self.producers[reader];
        let is_by_point = matches!(reader.strategy, Strategy::ByPoint | Strategy::Cycle { .. });
        reader.reads.iter().flat_map(move |read| {
            read.producers.iter().filter_map(move |&input| {
                let seen = read.reach.times_read(times);
                if !self.is_rule(input) {
                    return Some((input, seen));
                }
                let last = if is_by_point { seen.last.min(times.last) } else { seen.last };
                let seen = Period::new(seen.first, last)?;
                // A marker follows from the evaluation before it.
                Some((input, seen.starting_earlier(self.producers[input].cadence.step)))
            })
        })
    }
}

impl Producer {
    fn new(root: NodeIndex, cadence: Cadence, strategy: Strategy) -> Self {
        Self {
            rule: None,
            root,
            cadence,
            reads: Vec::new(),
            strategy,
            has_state: false,
            feeds_state: false,
            level: 0,
        }
    }

    pub(super) fn is_in_cycle(&self) -> bool {
        matches!(self.strategy, Strategy::Cycle { .. })
    }

    fn shares_cycle_with(&self, other: &Self) -> bool {
        self.is_in_cycle() && self.strategy == other.strategy
    }

    /// The producers that it reads, with repeats.
    fn inputs(&self) -> impl Iterator<Item = ProducerId> {
        self.reads.iter().flat_map(|read| read.producers.iter().copied())
    }
}

fn mark_what_feeds_state(producers: &mut IdVec<ProducerId, Producer>) {
    let with_state = producers.ids().filter(|&id| producers[id].has_state);
    let mut is_marked = producers.map(|_| false);
    for id in mark_reachable(with_state, |id| producers[id].inputs(), &mut is_marked) {
        producers[id].feeds_state = true;
    }
}

/// Raises each producer's level above those that it reads, until none changes.
///
/// The rules of a cycle have no topological order, and share one level. Since reading within a cycle adds
/// nothing to a level, the loop ends.
fn set_levels(producers: &mut IdVec<ProducerId, Producer>) {
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for id in producers.ids() {
            let producer = &producers[id];
            let level_to_read = |input: &Producer| {
                if input.shares_cycle_with(producer) { input.level } else { input.level + 1 }
            };
            let level = producer.inputs().map(|input| level_to_read(&producers[input])).max().unwrap_or(0);
            if level != producer.level {
                producers[id].level = level;
                has_changed = true;
            }
        }
    }
}
