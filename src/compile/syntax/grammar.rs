//! Expressions: precedence, signs, and what an operand starts with.

use windrow_kernels::Dialect;

use super::lexer::Token;
use super::operator::{POWER, PRODUCT};
use super::parser::Parser;
use super::query_text::QueryText;
use super::tree::{Expression, Id, Tree};
use super::unsupported::is_lacking;
use crate::error::Result;

/// The tree of a whole query.
pub(crate) fn parse(query: QueryText<'_>, dialect: Dialect) -> Result<Tree> {
    let mut parser = Parser::new(query, dialect)?;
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
            let binary = self.push(Expression::Binary { infix, modifiers, left, right }, &self.span_of(left));
            left = self.keep_metric_names(binary);
        }
        Ok(left)
    }

    /// An operand, with its sign, within an expression whose operators bind as tightly as `least`.
    fn signed(&mut self, least: u8) -> Result<Id> {
        let start = self.here();
        let negates = self.eat("-");
        if !negates && !self.eat("+") {
            let is_function = matches!(*self.peek(), Token::Word(word) if self.is_ahead(1, "(") && self.aggregation_named(word).is_none());
            let takes_keyword = is_function || self.is_ahead(0, "(");
            let primary = self.primary()?;
            let primary = if takes_keyword { self.keep_metric_names(primary) } else { primary };
            return self.postfixes(primary);
        }
        // To MetricsQL a minus is `0 -`, so `-a * b` is `0 - (a * b)`.
        let operand =
            self.expression(if negates && !self.is_promql() { least.max(PRODUCT) } else { POWER })?;
        Ok(self.push(Expression::Signed { negates, operand }, &start))
    }

    fn primary(&mut self) -> Result<Id> {
        let start = self.here();
        let is_call = self.is_ahead(1, "(");
        let is_grouped = self.is_ahead(1, "by") || self.is_ahead(1, "without");
        let expression = match *self.peek() {
            Token::Symbol("(") => self.parenthesised(),
            Token::Symbol("{") => self.selector(),
            Token::Word(word) if is_call && word.eq_ignore_ascii_case("with") => {
                Err(self.query.error(&start, "WITH templates are not supported"))
            }
            Token::Word(word) => match self.aggregation_named(word) {
                Some(function) if is_call || is_grouped => self.aggregate(function),
                _ if is_call || (is_grouped && is_lacking(self.dialect, &word.to_ascii_lowercase())) => {
                    self.call(word)
                }
                _ if word.eq_ignore_ascii_case("inf") || word.eq_ignore_ascii_case("nan") => {
                    Ok(self.literal())
                }
                _ => self.selector(),
            },
            Token::Number(_) | Token::Duration(..) | Token::Text(_) => Ok(self.literal()),
            _ => Err(self.unexpected("an expression")),
        };
        expression.map(|expression| self.push(expression, &start))
    }

    fn literal(&mut self) -> Expression {
        match self.advance() {
            Token::Text(text) => Expression::Text(text),
            Token::Duration(ms, steps) => Expression::Duration { ms, steps },
            Token::Number(number) => Expression::Number(number),
            Token::Word(word) if word.eq_ignore_ascii_case("inf") => Expression::Number(f64::INFINITY),
            _ => Expression::Number(f64::NAN),
        }
    }

    fn parenthesised(&mut self) -> Result<Expression> {
        self.expect("(")?;
        let first = self.expression(0)?;
        if !self.is_promql() && self.eat(",") {
            let others = self.list(")", |parser| parser.expression(0))?;
            return Ok(Expression::List([vec![first], others].concat()));
        }
        self.expect(")")?;
        Ok(Expression::Parenthesised(first))
    }

    /// MetricsQL's `keep_metric_names`, if it follows this function or operator.
    fn keep_metric_names(&mut self, operand: Id) -> Id {
        if self.is_promql() || !self.eat("keep_metric_names") {
            return operand;
        }
        self.push(Expression::KeepNames(operand), &self.span_of(operand))
    }
}
