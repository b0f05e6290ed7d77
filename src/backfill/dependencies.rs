//! Which rules read which.

use std::collections::{BTreeMap, BTreeSet};

use super::ids::RuleId;
use super::rules::{Effect, Rule, Rules};
use crate::id_vec::{IdVec, TypedId};
use crate::labels::{METRIC_NAME, Matcher};
use crate::plan::{Aggregation, NodeIndex, Op, Plan, Transform};

/// Finds the rules whose output a selector may match.
pub(super) struct Dependencies<'a> {
    rules: &'a Rules,
    /// Its query `i` is the expression of rule `i`.
    plan: &'a Plan,
    by_name: BTreeMap<&'a str, Vec<RuleId>>,
}

impl<'a> Dependencies<'a> {
    pub(super) fn new(rules: &'a Rules, plan: &'a Plan) -> Self {
        Self { rules, plan, by_name: Rule::by_metric(rules) }
    }

    /// The rules that may record a series which passes all `matchers`.
    pub(super) fn rules_matching(&self, matchers: &[Matcher]) -> Vec<RuleId> {
        let mut candidates = match Matcher::metric_of(matchers) {
            Some(name) => self.by_name.get(name).cloned().unwrap_or_default(),
            None => self.rules.ids().collect(),
        };
        // The name rules out most, and costs least.
        let (on_name, on_labels): (Vec<_>, Vec<_>) =
            matchers.iter().partition(|matcher| matcher.label() == METRIC_NAME);
        candidates
            .retain(|&rule| on_name.iter().chain(&on_labels).all(|matcher| self.may_pass(rule, matcher)));
        candidates
    }

    /// The selectors in a rule's expression.
    pub(super) fn selectors_of(&self, rule: RuleId) -> impl Iterator<Item = &'a [Matcher]> {
        let plan = self.plan;
        let below = plan.nodes_below(plan.roots[rule.position()]).into_iter();
        below.filter(|&node| plan.nodes[node].op.gives_samples()).map(|node| plan.matchers(node))
    }

    /// For each rule, the rules that it reads.
    pub(super) fn reads(&self) -> IdVec<RuleId, BTreeSet<RuleId>> {
        let read_by =
            |rule| self.selectors_of(rule).flat_map(|matchers| self.rules_matching(matchers)).collect();
        self.rules.ids().map(read_by).collect()
    }

    /// Whether a series that a rule records may pass `matcher`.
    fn may_pass(&self, rule: RuleId, matcher: &Matcher) -> bool {
        match self.rules[rule].effect_on(matcher.label()) {
            Effect::OneOf(values) => values.iter().any(|value| matcher.matches(value)),
            Effect::Any => true,
            Effect::None => matcher.matches("") || self.may_have(rule, matcher.label()),
        }
    }

    /// Whether a series of a rule's expression may have a label.
    fn may_have(&self, rule: RuleId, label: &str) -> bool {
        let mut pending = BTreeSet::from([self.plan.roots[rule.position()]]);
        while let Some(node) = pending.pop_last() {
            if self.may_add(node, label) {
                return true;
            }
            let op = &self.plan.nodes[node].op;
            if !drops(op, label) {
                pending.extend(op.inputs());
            }
        }
        false
    }

    /// Whether a node may give its series a label that its inputs lack.
    fn may_add(&self, node: NodeIndex, label: &str) -> bool {
        let node = &self.plan.nodes[node];
        match &node.op {
            Op::Scan { .. } => true,
            Op::Relabel { label: added, .. } => added == label,
            Op::Absent { labels, .. } => labels.iter().any(|(name, _)| name == label),
            Op::Histogram(histogram) => histogram.label.as_deref() == Some(label),
            Op::Aggregate(aggregate) => {
                // The argument is a name, or `name=value`.
                let names_it =
                    |argument: &str| argument == label || argument.split('=').next() == Some(label);
                aggregate.label.as_deref().is_some_and(names_it)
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
                let signature = node.dialect.signature(rollup.function);
                let default_label = signature.and_then(|signature| signature.output_label());
                rollup.label.as_deref().or(default_label) == Some(label)
            }
            _ => false,
        }
    }
}

/// Whether an operation never passes on this label of its inputs.
fn drops(op: &Op, label: &str) -> bool {
    match op {
        Op::Aggregate(aggregate) => {
            aggregate.function.reducer().is_some() && !aggregate.grouping.keeps(label)
        }
        Op::Absent { .. } | Op::ToScalar { .. } => true,
        _ => false,
    }
}
