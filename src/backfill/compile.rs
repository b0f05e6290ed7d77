//! From rule files to the rules that a run evaluates, and their plan.

use windrow_kernels::Dialect;

use super::graph::Recorders;
use super::manifest::Job;
use super::rules::{ALERT_NAME, ALERTS, ALERTS_FOR_STATE, Reading, Rule, Rules};
use super::settings::Backfill;
use crate::error::{Error, Result, RuleError};
use crate::io::Format;
use crate::labels::{METRIC_NAME, Matcher};
use crate::plan::Plan;
use crate::plan::reach::instant_scans;

const BEGUN_OTHERWISE: &str = "the folder was begun by a release that read rule files as Prometheus does, so it is \
    finished that way: without vmalert's exported_ labels, environment variables and alignment";

pub(super) struct Compiled {
    pub(super) rules: Vec<Rule>,
    /// Its query `i` is the expression of rule `i`.
    pub(super) plan: Plan,
    pub(super) notes: Vec<String>,
}

impl Compiled {
    fn is_of(&self, job: &Job) -> bool {
        self.rules.iter().map(|rule| &rule.definition).eq(&job.rules)
    }
}

impl Backfill {
    /// Checks the settings and compiles the rule files. If a job has been `begun`, the rules are read as they
    /// were then.
    pub(super) fn compile(&self, begun: Option<&Job>) -> Result<Compiled> {
        self.check_settings()?;
        let is_vmalert = self.compiler.dialect == Dialect::MetricsQl;
        let compiled = self.compile_as(is_vmalert);
        if let Some(job) =
            begun.filter(|job| is_vmalert && !compiled.as_ref().is_ok_and(|now| now.is_of(job)))
            && job.settings.get("dialect").is_some_and(|name| name == Dialect::MetricsQl.name())
            && let Ok(mut as_then) = self.compile_as(false)
            && as_then.is_of(job)
        {
            as_then.notes.push(BEGUN_OTHERWISE.to_owned());
            return Ok(as_then);
        }
        compiled
    }

    fn check_settings(&self) -> Result<()> {
        let checks = [
            (self.interval_ms <= 0, "the interval must be more than zero"),
            (self.chunk_ms.is_some_and(|ms| ms <= 0), "the chunk length must be more than zero"),
            (self.shard.0 >= self.shard.1, "the shard must be less than the number of shards"),
            (self.format == Format::Table, "it cannot write a table; choose another format"),
        ];
        let wrong = checks.into_iter().find(|&(is_wrong, _)| is_wrong);
        wrong.map_or(Ok(()), |(_, reason)| Err(Error::input("backfill", reason)))
    }

    fn compile_as(&self, is_vmalert: bool) -> Result<Compiled> {
        let Self { interval_ms, phase_ms, has_alerts, .. } = *self;
        let mut read = Rules::default();
        for (name, yaml) in &self.files {
            let variables = self.variables.as_ref().filter(|_| is_vmalert);
            read.read(name, yaml, variables, Reading { interval_ms, phase_ms, is_vmalert, has_alerts });
        }
        let Rules { mut rules, mut errors, notes } = read;
        let mut plan = self.plan_of(&mut rules, &mut errors)?;
        if let Some((pattern, whole)) = self.only.as_deref().zip(plan.as_ref()) {
            rules = needed_for(pattern, has_alerts, &rules, whole, &mut errors)?;
            if rules.is_empty() && errors.is_empty() {
                let kind = if has_alerts { "rule" } else { "recording rule" };
                return Err(Error::input(
                    "backfill",
                    format_args!("no {kind}'s whole name matches {pattern:?}"),
                ));
            }
            plan = self.plan_of(&mut rules, &mut errors)?;
        }
        if let Some(plan) = &plan {
            for (rule, &root) in rules.iter().zip(&plan.roots) {
                errors.extend(instant_scans(plan, root).err().map(|error| rule.refuse(error)));
            }
        }
        match plan {
            _ if !errors.is_empty() => Err(Error::Rules(errors)),
            Some(plan) => Ok(Compiled { rules, plan, notes }),
            None if has_alerts => Err(Error::input("backfill", "the rule files have no rule")),
            None => Err(Error::input("backfill", "the rule files have no recording rule")),
        }
    }

    /// The plan of those `rules` that compile, if any does. The others are moved to `errors`.
    fn plan_of(&self, rules: &mut Vec<Rule>, errors: &mut Vec<RuleError>) -> Result<Option<Plan>> {
        let mut builder = self.compiler.clone();
        rules.retain(|rule| {
            builder.query(&rule.definition.expr).map_err(|error| errors.push(rule.refuse(error))).is_ok()
        });
        (!rules.is_empty()).then(|| builder.build()).transpose()
    }
}

/// The rules whose name matches `pattern`, and those that they read, which are not written. Of the `errors`
/// of single rules, only those stay whose rule is named or may be read.
fn needed_for(
    pattern: &str,
    has_alerts: bool,
    rules: &[Rule],
    plan: &Plan,
    errors: &mut Vec<RuleError>,
) -> Result<Vec<Rule>> {
    let pattern = Matcher::regex(METRIC_NAME, pattern)?;
    let is_named = |rule: usize| pattern.matches(&rules[rule].definition.record);
    let recorders = Recorders::new(rules, plan);
    let reads = recorders.reads();
    let mut is_needed = vec![false; rules.len()];
    let mut pending: Vec<usize> = (0..rules.len()).filter(|&rule| is_named(rule)).collect();
    while let Some(rule) = pending.pop() {
        if !std::mem::replace(&mut is_needed[rule], true) {
            pending.extend(&reads[rule]);
        }
    }
    let needed = || (0..rules.len()).filter(|&rule| is_needed[rule]);

    let may_be_read = |name: &str| {
        needed().flat_map(|rule| recorders.selectors_of(rule)).any(|matchers| {
            let admits = |label: &str, value: &str| {
                matchers.iter().all(|matcher| matcher.label() != label || matcher.matches(value))
            };
            let reads_alerts = admits(METRIC_NAME, ALERTS) || admits(METRIC_NAME, ALERTS_FOR_STATE);
            admits(METRIC_NAME, name) || has_alerts && reads_alerts && admits(ALERT_NAME, name)
        })
    };
    errors.retain(|error| match (&error.group, &error.record) {
        (_, Some(name)) => pattern.matches(name) || may_be_read(name),
        (Some(group), None) => {
            needed().any(|rule| rules[rule].file == error.file && rules[rule].group == *group)
        }
        (None, None) => true,
    });
    let with_mark = needed().map(|number| {
        let mut rule = rules[number].clone();
        rule.definition.is_unwritten = !is_named(number);
        rule
    });
    Ok(with_mark.collect())
}
