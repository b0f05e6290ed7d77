//! The `Filter` operator: conditions on labels, over any rows, and on the values of finished ones.

use super::expression::{ColumnScope, operands};
use super::file::PlannerNode;
use super::json::{JsonField, unsupported};
use super::output::{NodeOutput, SampleSource};
use super::translator::PlannerTranslator;
use crate::error::Result;
use crate::labels::{MatchOperator, Matcher};
use crate::plan::{Call, LabelFunction, Matching, NodeIndex, NodeKind, Op, Refresh, SetOperator, Transform};

/// The conditions that `BoolAnd` joins in a `predicate`.
pub(super) fn conditions(predicate: JsonField<'_>) -> Result<Vec<JsonField<'_>>> {
    match predicate.variant()? {
        ("BoolAnd", parts) => {
            Ok(parts.items()?.into_iter().map(conditions).collect::<Result<Vec<_>>>()?.concat())
        }
        _ => Ok(vec![predicate]),
    }
}

impl PlannerTranslator<'_> {
    pub(super) fn filter(&mut self, operator: JsonField<'_>) -> Result<NodeOutput> {
        let (child, output) = self.input(operator.only(&["pred", "child"])?.get("child")?)?;
        let mut output = output.clone();
        for condition in conditions(operator.get("pred")?)? {
            output = match self.label_condition(child, condition)? {
                Some(matcher) => self.narrowed(output, &matcher)?,
                None => NodeOutput::Values(self.filter_values(child, output.vector()?, condition)?),
            };
        }
        Ok(output)
    }

    /// `None` unless `condition` compares a label of `child`.
    fn label_condition(&mut self, child: &PlannerNode, condition: JsonField<'_>) -> Result<Option<Matcher>> {
        let ("Compare", compare) = condition.variant()? else { return Ok(None) };
        let (operator, left, right) = operands(compare)?;
        let Some(column) = left.optional("Column") else { return Ok(None) };
        let Ok(label) = child.label(column) else { return Ok(None) };
        self.matcher(label, operator, right).map(Some)
    }

    pub(super) fn matcher(&mut self, label: &str, operator: &str, literal: JsonField<'_>) -> Result<Matcher> {
        let value = literal.get("Literal")?.get("Utf8")?.text()?;
        let matcher = match operator {
            "Eq" => Matcher::equal(label, value),
            "Ne" => Matcher::not_equal(label, value),
            "Regex" => Matcher::regex(label, value)?,
            "NotRegex" => Matcher::not_regex(label, value)?,
            _ => return Err(unsupported("label comparison", operator)),
        };
        matcher.count_towards(&mut self.builder.patterns)?;
        Ok(matcher)
    }

    /// Pushes a filter down to the nodes that `output` reads. A label that a state still has is also a label
    /// of the series that it was built from.
    fn narrowed(&mut self, mut output: NodeOutput, matcher: &Matcher) -> Result<NodeOutput> {
        let inputs = match &mut output {
            NodeOutput::Timeline(SampleSource { input, .. })
            | NodeOutput::Window(SampleSource { input, .. }) => vec![input],
            NodeOutput::State(windows, _) => windows.iter_mut().map(|window| &mut window.input).collect(),
            NodeOutput::StateOfValues(input, _) | NodeOutput::Values(input) => vec![input],
        };
        for input in inputs {
            *input = self.narrowed_node(*input, matcher)?;
        }
        Ok(output)
    }

    /// The node that is like `node`, but has only the series that pass `matcher`.
    fn narrowed_node(&mut self, node: NodeIndex, matcher: &Matcher) -> Result<NodeIndex> {
        let known = self.builder.nodes[node].clone();
        match known.op {
            Op::Scan { mut matchers } => {
                matchers.push(matcher.clone());
                self.builder.add(Op::scan(matchers))
            }
            Op::Panes { input, state, width_ms } => {
                let scan = self.narrowed_node(input, matcher)?;
                let refresh = known.refresh.unwrap_or(Refresh::OnFirstRead);
                self.panes(scan, state, width_ms, refresh, known.retention_ms)
            }
            _ => {
                let (function, pattern) = match matcher.operator() {
                    MatchOperator::Equal => (LabelFunction::Match, regex::escape(matcher.value())),
                    MatchOperator::NotEqual => (LabelFunction::Mismatch, regex::escape(matcher.value())),
                    MatchOperator::Regex => (LabelFunction::Match, matcher.value().to_owned()),
                    MatchOperator::NotRegex => (LabelFunction::Mismatch, matcher.value().to_owned()),
                };
                let pattern = self.pattern(&pattern)?;
                let call = Call::new(Transform::Labels(function), vec![node]);
                self.builder.add(Op::Call(Call {
                    texts: vec![matcher.label().to_owned()],
                    pattern: Some(pattern),
                    ..call
                }))
            }
        }
    }

    fn filter_values(
        &mut self,
        child: &PlannerNode,
        input: NodeIndex,
        condition: JsonField<'_>,
    ) -> Result<NodeIndex> {
        let comparison = self.comparison(ColumnScope { child, input: Some(input) }, condition)?;
        let is_scalar = |node: NodeIndex| self.builder.kinds[node] == NodeKind::Scalar;
        let keeps_input =
            comparison.left == input || (is_scalar(comparison.left) && comparison.right == input);
        let passing = self.builder.add(Op::Binary(comparison))?;
        if keeps_input {
            return Ok(passing);
        }
        self.builder.add(Op::Set {
            operator: SetOperator::And,
            left: input,
            right: passing,
            matching: Matching::default(),
        })
    }
}
