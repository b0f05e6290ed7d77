//! What a backfill would evaluate and read, before it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

use super::budget::ParallelBudget;
use super::compile::CompiledRules;
use super::dependencies::Dependencies;
use super::input::Owners;
use super::program::Program;
use super::rules::{Rule, Rules};
use super::settings::Backfill;
use crate::error::Result;
use crate::labels::Matcher;
use crate::period::Period;
use crate::plan::Plan;
use crate::time::{format_duration, format_time};

/// A placeholder for the range. It lies so far ahead that a time near it follows from the range, and any
/// other from an `@`.
const ANY_RANGE: Period = Period { first: 1 << 60, last: 1 << 61 };

/// A time within this many milliseconds of a bound of [`ANY_RANGE`] follows from that bound.
const NEAR: u64 = 1 << 58;

/// The order in which a backfill evaluates its rules, and the selectors and times that it reads of its input.
///
/// It is shown as text by [`Display`](fmt::Display).
#[derive(Debug)]
pub struct Explanation {
    plan: Plan,
    rules: Vec<ExplainedRule>,
    reads: BTreeSet<SelectorRead>,
}

/// A selector, and the times at which it reads the input.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct SelectorRead {
    selector: String,
    first: ReadBound,
    last: ReadBound,
}

#[derive(Debug)]
struct ExplainedRule {
    rule: Rule,
    /// The names of the rules that it reads.
    reads: BTreeSet<String>,
    is_in_cycle: bool,
}

/// Where the times of a selector begin or end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ReadBound {
    /// So many milliseconds after the start of the range.
    Start(i64),
    /// So many milliseconds after the end of the range.
    End(i64),
    /// The time of an `@`, whatever the range.
    Time(i64),
}

impl Backfill {
    /// What [`run`](Self::run) would evaluate and read, for any range. The times are the most that it reads:
    /// less is needed if the input has the series of a rule for its warm-up.
    ///
    /// # Errors
    ///
    /// As for [`check`](Self::check).
    pub fn explain(&self) -> Result<Explanation> {
        let CompiledRules { rules, plan, .. } = self.compile(None)?;
        let chunk_ms = self.chunk_ms.unwrap_or(ParallelBudget::of(&self.executor).chunk_ms());
        let program = Program::new(&rules, &plan, self.compiler.dialect, chunk_ms)?;
        Ok(Explanation {
            rules: rules_in_order(&rules, &plan, &program),
            reads: input_reads(&rules, &program),
            plan,
        })
    }
}

/// The rules, in the order of their evaluation.
fn rules_in_order(rules: &Rules, plan: &Plan, program: &Program) -> Vec<ExplainedRule> {
    let reads = Dependencies::new(rules, plan).reads();
    let mut explained = Vec::new();
    for &id in program.stages.iter().flat_map(|stage| &stage.producers) {
        let producer = &program.producers[id];
        if let Some(rule) = producer.rule {
            explained.push(ExplainedRule {
                rule: rules[rule].clone(),
                reads: reads[rule].iter().map(|&read| rules[read].definition.record.clone()).collect(),
                is_in_cycle: producer.is_in_cycle(),
            });
        }
    }
    explained
}

/// What the selectors read of the input. The times of an `@` are kept apart from those that follow the range.
fn input_reads(rules: &Rules, program: &Program) -> BTreeSet<SelectorRead> {
    let owners = Owners::new(rules);
    let extents = program.extents(ANY_RANGE, |_| false);
    let mut times_by_selector = BTreeMap::new();
    for (scan, times) in program.demand(&extents, ANY_RANGE).scans {
        let matchers = program.plan.matchers(scan);
        // From the start on, the series that rules own come from the rules.
        let last = if owners.own_all(matchers) { times.last.min(ANY_RANGE.first) } else { times.last };
        let Some(times) = Period::new(times.first, last) else { continue };
        let is_pinned = matches!(ReadBound::of(times.last), ReadBound::Time(_));
        times.add_at((Matcher::format_all(matchers), is_pinned), &mut times_by_selector);
    }
    let reads = times_by_selector.into_iter().map(|((selector, _), times)| SelectorRead {
        selector,
        first: ReadBound::of(times.first),
        last: ReadBound::of(times.last),
    });
    reads.collect()
}

impl Explanation {
    /// The plan whose queries are the rules' expressions, in the order of the files.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// An object with the keys of [`Plan::explain_json`], and with `rules` and `reads`.
    pub fn to_json(&self) -> String {
        let rules = self.rules.iter().map(|ExplainedRule { rule, reads, is_in_cycle }| {
            json!({
                "name": rule.definition.record,
                "file": rule.file,
                "group": rule.group,
                "interval_ms": rule.definition.interval_ms,
                "alert": rule.is_alert(),
                "written": !rule.definition.is_unwritten,
                "in_cycle": is_in_cycle,
                "reads": reads,
            })
        });
        let reads = self.reads.iter().map(|SelectorRead { selector, first, last }| {
            json!({"selector": selector, "from": first.to_json(), "to": last.to_json()})
        });
        let mut explained: Value = self.plan.explain_json().parse().unwrap_or_default();
        explained["rules"] = rules.collect();
        explained["reads"] = reads.collect();
        format!("{explained}\n")
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "rules, in the order of their evaluation:")?;
        for (nth, ExplainedRule { rule, reads, is_in_cycle }) in (1..).zip(&self.rules) {
            let kind = if rule.is_alert() { "alert " } else { "" };
            let name = rule.definition.record.escape_debug();
            let group = rule.group.escape_debug();
            write!(
                f,
                "{nth:>4}. {kind}{name} ({group}), every {}",
                format_duration(rule.definition.interval_ms)
            )?;
            for (nth, read) in reads.iter().enumerate() {
                write!(f, "{} {}", if nth == 0 { "; reads" } else { "," }, read.escape_debug())?;
            }
            if *is_in_cycle {
                f.write_str("; in a cycle, so point by point")?;
            }
            writeln!(f, "{}", if rule.definition.is_unwritten { "; not written" } else { "" })?;
        }
        writeln!(f, "read of the input:")?;
        for SelectorRead { selector, first, last } in &self.reads {
            writeln!(f, "  {selector} from {first} to {last}")?;
        }
        Ok(())
    }
}

impl ReadBound {
    fn of(time: i64) -> Self {
        if time.abs_diff(ANY_RANGE.first) < NEAR {
            Self::Start(time - ANY_RANGE.first)
        } else if time.abs_diff(ANY_RANGE.last) < NEAR {
            Self::End(time - ANY_RANGE.last)
        } else {
            Self::Time(time)
        }
    }

    fn to_json(self) -> Value {
        match self {
            Self::Start(ms) => json!({"after_start_ms": ms}),
            Self::End(ms) => json!({"after_end_ms": ms}),
            Self::Time(ms) => json!({"time_ms": ms}),
        }
    }
}

impl fmt::Display for ReadBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bound, ms) = match *self {
            Self::Start(ms) => ("start", ms),
            Self::End(ms) => ("end", ms),
            Self::Time(ms) => return f.write_str(&format_time(ms)),
        };
        match ms {
            0 => write!(f, "the {bound}"),
            ..0 => write!(f, "{} before the {bound}", format_duration(-ms)),
            _ => write!(f, "{} after the {bound}", format_duration(ms)),
        }
    }
}
