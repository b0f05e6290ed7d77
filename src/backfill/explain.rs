//! What a backfill would evaluate and read, before it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

use super::budget::Budget;
use super::compile::Compiled;
use super::graph::Recorders;
use super::input::Owners;
use super::program::{Method, Program};
use super::rules::Rule;
use super::settings::Backfill;
use crate::error::Result;
use crate::labels::Matcher;
use crate::period::Period;
use crate::plan::Plan;
use crate::time::{format_duration, format_time};

/// Stands in for the range. It lies so far ahead that a time near it follows from the range, and any other
/// from an `@`.
const ANY_RANGE: Period = Period { first: 1 << 60, last: 1 << 61 };
const NEAR: u64 = 1 << 58;

/// The order in which a backfill evaluates its rules, and the selectors and times that it reads of its input.
///
/// It is shown as text by [`Display`](fmt::Display).
#[derive(Debug)]
pub struct Explanation {
    plan: Plan,
    steps: Vec<Step>,
    /// Each selector, from when and until when.
    reads: BTreeSet<(String, Edge, Edge)>,
}

#[derive(Debug)]
struct Step {
    rule: Rule,
    reads: BTreeSet<String>,
    is_in_cycle: bool,
}

/// Where the times of a selector begin or end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    /// So many milliseconds after the start or the end of the range.
    Start(i64),
    End(i64),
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
        let Compiled { rules, plan, .. } = self.compile(None)?;
        let chunk_ms = self.chunk_ms.unwrap_or(Budget::of(&self.executor).chunk_ms());
        let program = Program::new(&rules, &plan, self.compiler.dialect, chunk_ms)?;
        let read_rules = Recorders::new(&rules, &plan).reads();
        let in_order =
            program.stages.iter().flat_map(|stage| &stage.units).filter(|&&unit| program.is_rule(unit));
        let steps = in_order.map(|&unit| Step {
            rule: rules[unit].clone(),
            reads: read_rules[unit].iter().map(|&read| rules[read].definition.record.clone()).collect(),
            is_in_cycle: matches!(program.units[unit].method, Method::Cycle { .. }),
        });

        let owners = Owners::new(&rules);
        let mut times = BTreeMap::<_, Period>::new();
        for (scan, read) in program.demand(&program.extents(ANY_RANGE, |_| false), ANY_RANGE).scans {
            let matchers = program.plan.matchers(scan);
            // From the start on, the series that rules own come from those.
            let last = if owners.own_all(matchers) { ANY_RANGE.first } else { i64::MAX };
            let Some(read) = Period::new(read.first, read.last.min(last)) else { continue };
            let key = (Matcher::format_all(matchers), matches!(Edge::of(read.last), Edge::Time(_)));
            times.entry(key).and_modify(|known| *known = known.hull(read)).or_insert(read);
        }
        let reads = times
            .into_iter()
            .map(|((selector, _), read)| (selector, Edge::of(read.first), Edge::of(read.last)));
        Ok(Explanation { steps: steps.collect(), reads: reads.collect(), plan })
    }
}

impl Explanation {
    /// The plan whose queries are the rules' expressions, in the order of the files.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// An object with the keys of [`Plan::explain_json`], and with `rules` and `reads`.
    pub fn to_json(&self) -> String {
        let rules = self.steps.iter().map(|Step { rule, reads, is_in_cycle }| {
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
        let reads = self.reads.iter().map(|(selector, first, last)| {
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
        for (nth, Step { rule, reads, is_in_cycle }) in (1..).zip(&self.steps) {
            let kind = if rule.is_alert() { "alert " } else { "" };
            let [name, group] = [&rule.definition.record, &rule.group].map(|text| text.escape_debug());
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
        self.reads
            .iter()
            .try_for_each(|(selector, first, last)| writeln!(f, "  {selector} from {first} to {last}"))
    }
}

impl Edge {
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

impl fmt::Display for Edge {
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
