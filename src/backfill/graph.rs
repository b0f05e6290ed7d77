//! Which rules read which.

use std::collections::{BTreeMap, BTreeSet};

use super::rules::Rule;
use crate::error::RuleError;
use crate::labels::{METRIC_NAME, Matcher};
use crate::plan::{Aggregation, Op, Plan, Transform};

/// Finds the rules whose output a selector may match.
pub(super) struct Recorders<'a> {
    rules: &'a [Rule],
    /// Its query `i` is the expression of rule `i`.
    plan: &'a Plan,
    by_name: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Recorders<'a> {
    pub(super) fn new(rules: &'a [Rule], plan: &'a Plan) -> Self {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (number, rule) in rules.iter().enumerate() {
            by_name.entry(rule.definition.record.as_str()).or_default().push(number);
        }
        Self { rules, plan, by_name }
    }

    pub(super) fn of(&self, matchers: &[Matcher]) -> Vec<usize> {
        let candidates = match Matcher::metric_of(matchers) {
            Some(name) => self.by_name.get(name).cloned().unwrap_or_default(),
            None => (0..self.rules.len()).collect(),
        };
        let may_pass = |rule: usize, matcher: &Matcher| match self.rules[rule].label(matcher.label()) {
            Some(value) => matcher.matches(value),
            None => matcher.matches("") || self.may_have(rule, matcher.label()),
        };
        // The name rules out most, and costs least.
        let (names, others): (Vec<_>, Vec<_>) = matchers.iter().partition(|m| m.label() == METRIC_NAME);
        let is_read = |&rule: &usize| names.iter().chain(&others).all(|matcher| may_pass(rule, matcher));
        candidates.into_iter().filter(is_read).collect()
    }

    /// Whether a series of a rule's expression may have a label.
    fn may_have(&self, rule: usize, label: &str) -> bool {
        let mut origins = BTreeSet::from([self.plan.roots[rule]]);
        while let Some(node) = origins.pop_last() {
            let op = &self.plan.nodes[node].op;
            let adds_it = match op {
                Op::Scan { .. } => true,
                Op::Relabel { label: added, .. } => added == label,
                Op::Absent { labels, .. } => labels.iter().any(|(name, _)| name == label),
                Op::Histogram(histogram) => histogram.label.as_deref() == Some(label),
                Op::Aggregate(aggregate) => {
                    let added = aggregate.label.as_deref().and_then(|added| added.split('=').next());
                    [added, aggregate.label.as_deref()].contains(&Some(label))
                        || (aggregate.function == Aggregation::Histogram && label == "le")
                }
                Op::Call(call) => {
                    call.texts.iter().any(|text| text == label)
                        || (matches!(call.function, Transform::Buckets(_)) && label == "le")
                }
                Op::Binary(binary) => {
                    !binary.matching.prefix.is_empty() && label.starts_with(&binary.matching.prefix)
                }
                Op::Rollup(rollup) => {
                    let signature = self.plan.nodes[node].dialect.signature(rollup.function);
                    rollup.label.as_deref().or(signature.and_then(|known| known.output_label()))
                        == Some(label)
                }
                _ => false,
            };
            if adds_it {
                return true;
            }
            let drops_it = match op {
                Op::Aggregate(aggregate) => {
                    aggregate.function.reducer().is_some() && !aggregate.grouping.keeps(label)
                }
                _ => matches!(op, Op::Absent { .. } | Op::ToScalar { .. }),
            };
            origins.extend(op.inputs().into_iter().filter(|_| !drops_it));
        }
        false
    }

    /// An error for each cycle that shares no rule with an earlier one.
    pub(super) fn cycles(&self) -> Vec<RuleError> {
        let reads = self.plan.roots.iter().map(|&root| {
            let scans = self.plan.nodes_below(root).into_iter().map(|node| self.plan.matchers(node));
            scans.filter(|matchers| !matchers.is_empty()).flat_map(|matchers| self.of(matchers)).collect()
        });
        let mut unfollowed: Vec<Vec<usize>> = reads.collect();
        let (mut errors, mut is_on_path) = (Vec::new(), vec![false; self.rules.len()]);
        for first in 0..self.rules.len() {
            let mut path = vec![first];
            while let Some(&rule) = path.last() {
                is_on_path[rule] = true;
                match unfollowed[rule].pop() {
                    Some(read) if is_on_path[read] => {
                        let cycle = &path[path.iter().position(|&on| on == read).unwrap_or(0)..];
                        cycle.iter().for_each(|&member| unfollowed[member].retain(|to| !cycle.contains(to)));
                        errors.push(self.refuse_cycle(cycle));
                    }
                    Some(read) => path.push(read),
                    None => is_on_path[path.pop().unwrap_or(rule)] = false,
                }
            }
        }
        errors
    }

    fn refuse_cycle(&self, cycle: &[usize]) -> RuleError {
        let names = cycle.iter().chain(&cycle[..1]).map(|&rule| &self.rules[rule].definition.record);
        let names: Vec<_> = names.map(|name| name.escape_debug().to_string()).collect();
        self.rules[cycle[0]].refuse(format_args!("it reads itself, in the cycle {}", names.join(" -> ")))
    }
}
