//! Which rules read which.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::replace;

use super::rules::{Effect, Rule};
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
        Self { rules, plan, by_name: Rule::by_metric(rules) }
    }

    pub(super) fn of(&self, matchers: &[Matcher]) -> Vec<usize> {
        let candidates = match Matcher::metric_of(matchers) {
            Some(name) => self.by_name.get(name).cloned().unwrap_or_default(),
            None => (0..self.rules.len()).collect(),
        };
        let may_pass = |rule: usize, matcher: &Matcher| match self.rules[rule].effect_on(matcher.label()) {
            Effect::OneOf(values) => values.iter().any(|value| matcher.matches(value)),
            Effect::Any => true,
            Effect::None => matcher.matches("") || self.may_have(rule, matcher.label()),
        };
        // The name rules out most, and costs least.
        let (names, others): (Vec<_>, Vec<_>) = matchers.iter().partition(|m| m.label() == METRIC_NAME);
        let is_read = |&rule: &usize| names.iter().chain(&others).all(|matcher| may_pass(rule, matcher));
        candidates.into_iter().filter(is_read).collect()
    }

    /// The selectors of a rule.
    pub(super) fn selectors_of(&self, rule: usize) -> impl Iterator<Item = &'a [Matcher]> {
        let plan = self.plan;
        let below = plan.nodes_below(plan.roots[rule]).into_iter();
        below.filter(|&node| plan.nodes[node].op.gives_samples()).map(|node| plan.matchers(node))
    }

    /// For each rule, the rules that it reads.
    pub(super) fn reads(&self) -> Vec<BTreeSet<usize>> {
        let of_rule = |rule| self.selectors_of(rule).flat_map(|matchers| self.of(matchers)).collect();
        (0..self.rules.len()).map(of_rule).collect()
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
}

/// For each rule that reads itself, directly or through others, the first of the rules that it shares a cycle
/// with.
///
/// This is Kosaraju's search for strongly connected components. A depth-first search orders the rules by when
/// it has finished with them. In the reverse of that order, the readers that lead to a rule, and belong to no
/// earlier component, are its component.
pub(super) fn cycles(reads: &[BTreeSet<usize>]) -> Vec<Option<usize>> {
    let mut readers = vec![Vec::new(); reads.len()];
    let mut is_seen = vec![false; reads.len()];
    let mut finished = Vec::new();
    for first in 0..reads.len() {
        let mut path =
            Vec::from_iter((!replace(&mut is_seen[first], true)).then(|| (first, reads[first].iter())));
        while let Some((rule, unfollowed)) = path.last_mut() {
            if let Some(&read) = unfollowed.next() {
                readers[read].push(*rule);
                path.extend((!replace(&mut is_seen[read], true)).then(|| (read, reads[read].iter())));
            } else {
                finished.push(*rule);
                path.pop();
            }
        }
    }

    let mut cycles = vec![None; reads.len()];
    let mut is_placed = vec![false; reads.len()];
    for rule in finished.into_iter().rev() {
        let mut component = Vec::new();
        let mut pending = vec![rule];
        while let Some(member) = pending.pop() {
            if !replace(&mut is_placed[member], true) {
                component.push(member);
                pending.extend(&readers[member]);
            }
        }
        if component.len() > 1 || reads[rule].contains(&rule) {
            let first = component.iter().copied().min();
            for member in component {
                cycles[member] = first;
            }
        }
    }
    cycles
}
