//! What can be done to one operand: a sign, parentheses and `keep_metric_names`. Also durations as numbers.

use super::term::{Form, Term};
use super::translator::QueryTranslator;
use crate::error::{Result, TextSpan};
use crate::plan::{Binary, Call, Clock, Float, Math, NodeIndex, Op, Operator, Rollup, Selection};

impl QueryTranslator<'_> {
    pub(super) fn signed(&mut self, operand: Term, negates: bool, span: &TextSpan) -> Result<Form> {
        let is_number = operand.is_number();
        let input = self.node(operand)?;
        if !negates {
            return Ok(Form::result(input, is_number));
        }
        let op = match self.constant(input) {
            Some(number) if !self.is_promql() => Op::Number(Float(0.0 - number)),
            Some(number) => Op::Number(Float(-number)),
            None if self.is_promql() => {
                Op::Map { function: Math::Negate, input, parameters: Vec::new(), keep_name: false }
            }
            None => Op::binary(Operator::Subtract, self.number(span, 0.0)?, input),
        };
        Ok(Form::result(self.add(span, op)?, is_number))
    }

    pub(super) fn duration_in_seconds(&mut self, span: &TextSpan, ms: f64, steps: f64) -> Result<NodeIndex> {
        if steps == 0.0 {
            let ms = if self.is_promql() { ms } else { ms.trunc() };
            return self.number(span, ms / 1e3);
        }
        let steps = self.number(span, steps)?;
        let step = self.add(span, Op::Clock(Clock::Step))?;
        let stepped = self.add(span, Op::binary(Operator::Multiply, steps, step))?;
        let fixed = self.number(span, ms / 1e3)?;
        self.add(span, Op::binary(Operator::Add, stepped, fixed))
    }

    pub(super) fn parenthesised(&self, mut inner: Term) -> Form {
        if let Form::RollupInput(selected) = &mut inner.form {
            // To MetricsQL, a bare selector in parentheses is still one.
            selected.is_closed = self.is_promql()
                || selected.selection != Selection::default()
                || selected.has_brackets
                || selected.time.is_some();
        }
        inner.form
    }

    pub(super) fn keep_metric_names(&mut self, term: Term) -> Result<Form> {
        let span = term.span.clone();
        let is_union = matches!(term.form, Form::Union(_));
        let node = self.node(term)?;
        let node = self.keeping_names(node, &span)?;
        Ok(if is_union { Form::Union(node) } else { Form::Node(node) })
    }

    /// The node that is like `node`, but keeps the metric name.
    fn keeping_names(&mut self, node: NodeIndex, span: &TextSpan) -> Result<NodeIndex> {
        let mut op = self.builder.nodes[node].op.clone();
        match &mut op {
            Op::Rollup(Rollup { keep_name, .. })
            | Op::Binary(Binary { keep_name, .. })
            | Op::Call(Call { keep_name, .. })
            | Op::Map { keep_name, .. } => *keep_name = true,
            Op::Set { matching, .. } => matching.by_name = true,
            Op::At { input, .. } => *input = self.keeping_names(*input, span)?,
            Op::Aggregate(_) => {
                return Err(self.query.error(span, "keep_metric_names cannot follow an aggregation"));
            }
            // The others keep the name anyway, or have none.
            _ => {}
        }
        self.add(span, op)
    }
}
