//! The `Filter` operator: conditions on labels, over any rows, and on the values of finished ones.

use super::expression::{Scope, operands};
use super::file::{Json, Node, unsupported};
use super::rows::{Rows, Stretch};
use super::translator::Translator;
use crate::error::Result;
use crate::labels::{MatchOperator, Matcher, Pattern};
use crate::plan::{Call, Kind, LabelFunction, Matching, Op, Refresh, Scan, SetOperator, Transform};

/// The conditions that `BoolAnd` joins in a `predicate`.
pub(super) fn conditions(predicate: Json<'_>) -> Result<Vec<Json<'_>>> {
    match predicate.variant()? {
        ("BoolAnd", parts) => {
            Ok(parts.items()?.into_iter().map(conditions).collect::<Result<Vec<_>>>()?.concat())
        }
        _ => Ok(vec![predicate]),
    }
}

impl Translator<'_> {
    pub(super) fn filter(&mut self, operator: Json<'_>) -> Result<Rows> {
        let (child, rows) = self.input(operator.only(&["pred", "child"])?.get("child")?)?;
        let mut rows = rows.clone();
        for condition in conditions(operator.get("pred")?)? {
            rows = match self.label_condition(child, condition)? {
                Some(matcher) => self.narrowed(rows, &matcher)?,
                None => Rows::Values(self.filter_values(child, rows.into_vector()?, condition)?),
            };
        }
        Ok(rows)
    }

    /// `None` unless `condition` compares a label of `child`.
    fn label_condition(&mut self, child: &Node, condition: Json<'_>) -> Result<Option<Matcher>> {
        let ("Compare", compare) = condition.variant()? else { return Ok(None) };
        let (operator, left, right) = operands(compare)?;
        let label = left.optional("Column").and_then(|column| child.label(column).ok());
        label.map(|label| self.matcher(label, operator, right)).transpose()
    }

    pub(super) fn matcher(&mut self, label: &str, operator: &str, literal: Json<'_>) -> Result<Matcher> {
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

    /// A label that state still has is one of its series, so the filter can go below it.
    fn narrowed(&mut self, mut rows: Rows, matcher: &Matcher) -> Result<Rows> {
        let inputs = match &mut rows {
            Rows::Timeline(Stretch { input, .. }) | Rows::Window(Stretch { input, .. }) => vec![input],
            Rows::State(windows, _) => windows.iter_mut().map(|window| &mut window.input).collect(),
            Rows::StateOfValues(input, _) | Rows::Values(input) => vec![input],
        };
        for input in inputs {
            *input = self.narrowed_node(*input, matcher)?;
        }
        Ok(rows)
    }

    /// The node that has those series of a scan, of panes or of a vector that pass `matcher`.
    fn narrowed_node(&mut self, node: usize, matcher: &Matcher) -> Result<usize> {
        let known = self.builder.nodes[node].clone();
        match known.op {
            Op::Scan { matchers } => Ok(self.builder.scan(matchers.into_iter().chain([matcher.clone()]))?.0),
            Op::Panes { input, state, width_ms } => {
                let scan = Scan(self.narrowed_node(input, matcher)?);
                let panes = self.builder.panes(
                    scan,
                    state,
                    width_ms,
                    known.refresh.unwrap_or(Refresh::OnFirstRead),
                )?;
                self.builder.retain(panes, known.retention_ms.unwrap_or(0));
                Ok(panes.0)
            }
            _ => {
                let (function, pattern) = match matcher.operator() {
                    MatchOperator::Equal => (LabelFunction::Match, regex::escape(matcher.value())),
                    MatchOperator::NotEqual => (LabelFunction::Mismatch, regex::escape(matcher.value())),
                    MatchOperator::Regex => (LabelFunction::Match, matcher.value().to_owned()),
                    MatchOperator::NotRegex => (LabelFunction::Mismatch, matcher.value().to_owned()),
                };
                let pattern = Pattern::new(&pattern)?;
                self.builder.patterns.count(&pattern)?;
                let call = Call::new(Transform::Labels(function), vec![node]);
                self.builder.add(Op::Call(Call {
                    texts: vec![matcher.label().to_owned()],
                    pattern: Some(pattern),
                    ..call
                }))
            }
        }
    }

    fn filter_values(&mut self, child: &Node, input: usize, condition: Json<'_>) -> Result<usize> {
        let comparison = self.comparison(Scope { child, input: Some(input) }, condition)?;
        let is_scalar = |node: usize| self.builder.kinds[node] == Kind::Scalar;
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
