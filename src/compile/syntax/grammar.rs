//! Expressions: precedence, signs, and what an operand starts with.

use windrow_kernels::Dialect;

use super::operator::{POWER, PRODUCT};
use super::parser::Parser;
use super::query_text::QueryText;
use super::token::{Token, unescaped};
use super::tree::{Expression, Id, Infix, Tree};
use crate::error::Result;
use crate::plan::{Aggregation, Operator};

/// The tree of a whole query.
pub(crate) fn parse(query: QueryText<'_>, dialect: Dialect) -> Result<Tree> {
    let mut parser = Parser::new(query, dialect)?;
    if !parser.is_promql() {
        parser.define_built_in_templates()?;
    }
    parser.expression(0)?;
    if *parser.peek() != Token::End {
        return Err(parser.unexpected("an operator or the end of the query"));
    }
    Ok(parser.tree)
}

impl Parser<'_> {
    /// An expression whose operators bind at least as tightly as `least`.
    pub(super) fn expression(&mut self, least: u8) -> Result<Id> {
        self.nested(|parser| parser.signed(least).and_then(|first| parser.operators_after(first, least)))
    }

    fn operators_after(&mut self, mut left: Id, least: u8) -> Result<Id> {
        while let Some((infix, precedence)) = self.infix().filter(|&(_, precedence)| precedence >= least) {
            let modifiers = self.operator_modifiers()?;
            let right = self.expression(if precedence == POWER { POWER } else { precedence + 1 })?;
            let joined = self.joined_strings(infix, left, right).map(Expression::Text);
            let binary = joined.unwrap_or(Expression::Binary { infix, modifiers, left, right });
            let binary = self.push(binary, &self.span_of(left));
            left = self.keep_metric_names(binary);
        }
        Ok(left)
    }

    /// MetricsQL's sum of two strings.
    fn joined_strings(&mut self, infix: Infix, left: Id, right: Id) -> Option<String> {
        let are_strings =
            [left, right].into_iter().all(|id| matches!(self.unwrapped(id), Expression::Text(_)));
        if self.is_promql() || !are_strings || !matches!(infix, Infix::Values(Operator::Add)) {
            return None;
        }
        Some(self.take_text(left)? + &self.take_text(right)?)
    }

    /// An operand, with its sign, within an expression whose operators bind as tightly as `least`.
    fn signed(&mut self, least: u8) -> Result<Id> {
        let start = self.here();
        let negates = self.eat("-");
        if !negates && !self.eat("+") {
            let is_function = matches!(*self.peek(), Token::Word(word) if self.is_ahead(1, "(") && self.aggregation_named(word).is_none());
            let is_parenthesised = self.is_ahead(0, "(");
            let primary = self.primary()?;
            // In `a + (b) keep_metric_names`, the keyword is the operator's, unless `b` is an operation
            // itself.
            let is_operation =
                matches!(self.unwrapped(primary), Expression::Binary { .. } | Expression::Signed { .. });
            let takes_keyword = is_function || is_parenthesised && (is_operation || least == 0);
            let primary = if takes_keyword { self.keep_metric_names(primary) } else { primary };
            return self.postfixes(primary);
        }
        // To MetricsQL a minus is `0 -`, so `-a * b` is `0 - (a * b)`.
        let operand =
            self.expression(if negates && !self.is_promql() { least.max(PRODUCT) } else { POWER })?;
        let signed = self.push(Expression::Signed { negates, operand }, &start);
        Ok(if least == 0 { self.keep_metric_names(signed) } else { signed })
    }

    pub(super) fn primary(&mut self) -> Result<Id> {
        let start = self.here();
        let is_call = self.is_ahead(1, "(");
        let is_grouped = self.is_ahead(1, "by") || self.is_ahead(1, "without");
        let expression = match *self.peek() {
            Token::Symbol("(") => self.parenthesised(),
            Token::Symbol("{") => self.selector(),
            Token::Word(word) if is_call && word.eq_ignore_ascii_case("with") => match self.is_promql() {
                true => Err(self.query.error(
                    &start,
                    "WITH templates are not supported in PromQL, but they are in the metricsql dialect",
                )),
                false => self.with(),
            },
            Token::Word(word)
                if (is_call || (is_grouped && self.aggregation_named(word).is_some()))
                    && let template = self.templates.named(&unescaped(word))
                    && (template.is_some() || self.templates.is_skimming) =>
            {
                self.template_call(template)
            }
            Token::Word(word) => match self.aggregation_named(word) {
                Some(function) if is_call || is_grouped => self.aggregate(function),
                _ if is_call
                    || (is_grouped && Aggregation::from_name(&word.to_ascii_lowercase()).is_some()) =>
                {
                    self.call(word)
                }
                _ if word.eq_ignore_ascii_case("inf") || word.eq_ignore_ascii_case("nan") => {
                    Ok(self.literal())
                }
                _ => self.selector(),
            },
            Token::Number(_) | Token::Scaled(_) | Token::Duration(..) | Token::Interval | Token::Text(_) => {
                Ok(self.literal())
            }
            _ => Err(self.unexpected("an expression")),
        };
        expression.map(|expression| self.push(expression, &start))
    }

    pub(super) fn literal(&mut self) -> Expression {
        match self.advance() {
            Token::Text(text) => Expression::Text(text),
            Token::Duration(ms, steps) => Expression::Duration { ms, steps },
            Token::Interval => Expression::Duration { ms: 0.0, steps: 1.0 },
            Token::Number(number) | Token::Scaled(number) => Expression::Number(number),
            Token::Word(word) if word.eq_ignore_ascii_case("inf") => Expression::Number(f64::INFINITY),
            _ => Expression::Number(f64::NAN),
        }
    }

    fn parenthesised(&mut self) -> Result<Expression> {
        self.expect("(")?;
        if self.is_promql() {
            let inner = self.expression(0)?;
            return self.expect(")").map(|()| Expression::Parenthesised(inner));
        }
        let items = self.list(")", |parser| parser.expression(0))?;
        Ok(if let [only] = items[..] { Expression::Parenthesised(only) } else { Expression::List(items) })
    }

    /// MetricsQL's `keep_metric_names`, if it follows this function or operator.
    fn keep_metric_names(&mut self, operand: Id) -> Id {
        if self.is_promql() || !self.eat("keep_metric_names") {
            return operand;
        }
        self.push(Expression::KeepNames(operand), &self.span_of(operand))
    }
}
