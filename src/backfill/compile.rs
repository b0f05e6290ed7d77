//! From rule files to the rules that a run evaluates, and their plan.

use windrow_kernels::Dialect;

use super::dependencies::Dependencies;
use super::graph::mark_reachable;
use super::ids::RuleId;
use super::manifest::Job;
use super::rules::{ALERT_NAME, ALERTS, ALERTS_FOR_STATE, ParsedRules, Rule, RuleOptions, Rules};
use super::settings::Backfill;
use crate::error::{Error, Result, RuleError};
use crate::io::Format;
use crate::labels::{METRIC_NAME, Matcher};
use crate::plan::Plan;
use crate::plan::reach::instant_scans;

const BEGUN_OTHERWISE: &str = "the folder was begun by a release that read rule files as Prometheus does, \
    so it is finished that way: without vmalert's exported_ labels, environment variables and alignment";

pub(super) struct CompiledRules {
    pub(super) rules: Rules,
    /// Its query `i` is the expression of rule `i`.
    pub(super) plan: Plan,
    pub(super) notes: Vec<String>,
}

impl CompiledRules {
    fn has_rules_of(&self, job: &Job) -> bool {
        self.rules.iter().map(|rule| &rule.definition).eq(&job.rules)
    }
}

impl Backfill {
    /// Checks the settings and compiles the rule files. If a job has been `begun`, the rules are read as they
    /// were then.
    pub(super) fn compile(&self, begun: Option<&Job>) -> Result<CompiledRules> {
        self.check_settings()?;
        let is_vmalert = self.compiler.dialect == Dialect::MetricsQl;
        let compiled = self.compile_as(is_vmalert);
        let Some(job) = begun else { return compiled };
        let has_same_rules = compiled.as_ref().is_ok_and(|now| now.has_rules_of(job));
        let was_metricsql = job.settings.get("dialect").is_some_and(|name| name == Dialect::MetricsQl.name());
        if is_vmalert
            && was_metricsql
            && !has_same_rules
            && let Ok(mut as_prometheus) = self.compile_as(false)
            && as_prometheus.has_rules_of(job)
        {
            as_prometheus.notes.push(BEGUN_OTHERWISE.to_owned());
            return Ok(as_prometheus);
        }
        compiled
    }

    fn check_settings(&self) -> Result<()> {
        let reason = if self.interval_ms <= 0 {
            "the interval must be more than zero"
        } else if self.chunk_ms.is_some_and(|ms| ms <= 0) {
            "the chunk length must be more than zero"
        } else if self.shard_index >= self.shard_count {
            "the shard must be less than the number of shards"
        } else if self.format == Format::Table {
            "it cannot write a table; choose another format"
        } else {
            return Ok(());
        };
        Err(Error::input("backfill", reason))
    }

    fn compile_as(&self, is_vmalert: bool) -> Result<CompiledRules> {
        let Self { interval_ms, phase_ms, has_alerts, .. } = *self;
        let options = RuleOptions { interval_ms, phase_ms, is_vmalert, has_alerts };
        let variables = if is_vmalert { self.variables.as_ref() } else { None };
        let mut parsed = ParsedRules::default();
        for (name, yaml) in &self.files {
            parsed.add_file(name, yaml, variables, options);
        }
        let ParsedRules { rules, mut errors, notes } = parsed;
        let kind = if has_alerts { "rule" } else { "recording rule" };

        let (mut rules, mut plan) = self.plan_of(rules, &mut errors)?;
        if let Some(pattern) = &self.only
            && let Some(whole_plan) = &plan
        {
            let needed = needed_for(pattern, has_alerts, &rules, whole_plan, &mut errors)?;
            if needed.is_empty() && errors.is_empty() {
                let reason = format!("no {kind}'s whole name matches {pattern:?}");
                return Err(Error::input("backfill", reason));
            }
            (rules, plan) = self.plan_of(needed, &mut errors)?;
        }
        if let Some(plan) = &plan {
            for (rule, &root) in rules.iter().zip(&plan.roots) {
                if let Err(error) = instant_scans(plan, root) {
                    errors.push(rule.refuse(error));
                }
            }
        }
        if !errors.is_empty() {
            return Err(Error::Rules(errors));
        }
        let plan = plan.ok_or_else(|| Error::input("backfill", format!("the rule files have no {kind}")))?;
        Ok(CompiledRules { rules, plan, notes })
    }

    /// The `rules` that compile, and their plan if there are any. The others are added to `errors`.
    fn plan_of(&self, rules: Vec<Rule>, errors: &mut Vec<RuleError>) -> Result<(Rules, Option<Plan>)> {
        let mut builder = self.compiler.clone();
        let mut compiled = Rules::new();
        for rule in rules {
            if let Err(error) = builder.query(&rule.definition.expr) {
                errors.push(rule.refuse(error));
            } else {
                compiled.push(rule);
            }
        }
        let plan = if compiled.is_empty() { None } else { Some(builder.build()?) };
        Ok((compiled, plan))
    }
}

/// The rules whose name matches `pattern`, and those that they read, which are not written. Of the `errors`
/// of single rules, only those stay whose rule is named or may be read.
fn needed_for(
    pattern: &str,
    has_alerts: bool,
    rules: &Rules,
    plan: &Plan,
    errors: &mut Vec<RuleError>,
) -> Result<Vec<Rule>> {
    let pattern = Matcher::regex(METRIC_NAME, pattern)?;
    let is_named = |rule: RuleId| pattern.matches(&rules[rule].definition.record);
    let dependencies = Dependencies::new(rules, plan);
    let reads = dependencies.reads();
    let named = rules.ids().filter(|&rule| is_named(rule));
    let mut needed = mark_reachable(named, |rule| reads[rule].iter().copied(), &mut rules.map(|_| false));
    needed.sort_unstable();

    let may_be_read = |name: &str| {
        let mut selectors = needed.iter().flat_map(|&rule| dependencies.selectors_of(rule));
        selectors.any(|matchers| may_select_rule(matchers, name, has_alerts))
    };
    errors.retain(|error| match (&error.group, &error.record) {
        (_, Some(name)) => pattern.matches(name) || may_be_read(name),
        (Some(group), None) => {
            needed.iter().any(|&rule| rules[rule].file == error.file && rules[rule].group == *group)
        }
        (None, None) => true,
    });
    let copies = needed.iter().map(|&id| {
        let mut rule = rules[id].clone();
        rule.definition.is_unwritten = !is_named(id);
        rule
    });
    Ok(copies.collect())
}

/// Whether `matchers` may select the series of a rule of which only the `name` is known.
fn may_select_rule(matchers: &[Matcher], name: &str, has_alerts: bool) -> bool {
    let admits = |label: &str, value: &str| {
        matchers.iter().all(|matcher| matcher.label() != label || matcher.matches(value))
    };
    let selects_alerts = admits(METRIC_NAME, ALERTS) || admits(METRIC_NAME, ALERTS_FOR_STATE);
    admits(METRIC_NAME, name) || (has_alerts && selects_alerts && admits(ALERT_NAME, name))
}
