//! The brackets and modifiers that follow an expression.

use windrow_kernels::Modifier;

use super::parser::Parser;
use super::token::Token;
use super::tree::{Brackets, Expression, ExpressionId, Postfix};
use crate::error::Result;

impl Parser<'_> {
    /// `operand` with the brackets and modifiers that follow it.
    pub(super) fn postfixes(&mut self, mut operand: ExpressionId) -> Result<ExpressionId> {
        loop {
            let keyword = self.here();
            let expression = if self.is_ahead(0, "[") {
                Expression::Brackets(operand, self.brackets()?)
            } else if let Some(postfix) = self.postfix()? {
                Expression::Postfix { operand, postfix, keyword }
            } else {
                return Ok(operand);
            };
            operand = self.push(expression, &self.span_of(operand));
        }
    }

    fn brackets(&mut self) -> Result<Brackets> {
        let start = self.here();
        self.advance();
        // VictoriaMetrics chooses a better window than Grafana's interval.
        if *self.peek() == Token::Interval {
            self.advance();
        }
        let omits_window = !self.is_promql() && (self.is_ahead(0, ":") || self.is_ahead(0, "]"));
        let window = if omits_window { None } else { Some(self.duration()?) };
        let is_subquery = self.eat(":");
        let step = if is_subquery && !self.is_ahead(0, "]") { Some(self.duration()?) } else { None };
        self.expect("]")?;
        Ok(Brackets { window, is_subquery, step, span: self.since(&start) })
    }

    fn postfix(&mut self) -> Result<Option<Postfix>> {
        if self.eat("offset") {
            return Ok(Some(Postfix::Offset(self.offset()?)));
        }
        if self.eat("@") {
            let is_number = matches!(
                self.peek(),
                Token::Number(_) | Token::Duration { steps: 0.0, .. } | Token::Symbol("+" | "-")
            );
            if !self.is_promql() && !is_number {
                return self.nested(Self::primary).map(|time| Some(Postfix::AtExpression(time)));
            }
            return Ok(Some(Postfix::At(self.at()?)));
        }
        for &modifier in Modifier::ALL {
            if self.is_promql() && self.eat(modifier.name()) {
                return Ok(Some(Postfix::Extended(modifier)));
            }
        }
        Ok(None)
    }
}
