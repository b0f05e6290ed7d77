//! Expressions: precedence, signs, and what an operand starts with.

use windrow_kernels::Dialect;

use super::operator::Precedence;
use super::parser::Parser;
use super::query_text::QueryText;
use super::token::{Token, unescaped};
use super::tree::{Expression, ExpressionId, Infix, Tree};
use crate::error::Result;
use crate::plan::{Aggregation, Operator};

/// The tree of a whole query.
pub(crate) fn parse(query: QueryText<'_>, dialect: Dialect) -> Result<Tree> {
    let mut parser = Parser::new(query, dialect)?;
    if !parser.is_promql() {
        parser.define_built_in_templates()?;
    }
    parser.expression(Precedence::Lowest)?;
    if *parser.peek() != Token::End {
        return Err(parser.unexpected("an operator or the end of the query"));
    }
    Ok(parser.tree)
}

impl Parser<'_> {
    /// An expression whose operators bind at least as tightly as `min_precedence`.
    pub(super) fn expression(&mut self, min_precedence: Precedence) -> Result<ExpressionId> {
        self.nested(|parser| {
            let first = parser.signed(min_precedence)?;
            parser.operators_after(first, min_precedence)
        })
    }

    /// Precedence climbing: joins `left` with each operator and right operand that follow.
    fn operators_after(
        &mut self,
        mut left: ExpressionId,
        min_precedence: Precedence,
    ) -> Result<ExpressionId> {
        while let Some((infix, precedence)) = self.infix()
            && precedence >= min_precedence
        {
            let modifiers = self.operator_modifiers()?;
            let first_token = self.next;
            let right = self.expression(precedence.of_right_operand())?;
            self.refuse_bare_group_modifier(first_token)?;
            let binary = match self.joined_strings(infix, left, right) {
                Some(text) => Expression::Text(text),
                None => Expression::Binary { infix, modifiers, left, right },
            };
            let binary = self.push(binary, &self.span_of(left));
            left = self.keep_metric_names(binary);
        }
        Ok(left)
    }

    /// MetricsQL's sum of two strings.
    fn joined_strings(&mut self, infix: Infix, left: ExpressionId, right: ExpressionId) -> Option<String> {
        let are_strings =
            [left, right].into_iter().all(|id| matches!(self.unwrapped(id), Expression::Text(_)));
        if self.is_promql() || !are_strings || !matches!(infix, Infix::Values(Operator::Add)) {
            return None;
        }
        Some(self.take_text(left)? + &self.take_text(right)?)
    }

    /// An operand, with its sign, within an expression whose operators bind as tightly as `min_precedence`.
    fn signed(&mut self, min_precedence: Precedence) -> Result<ExpressionId> {
        let start = self.here();
        let is_outermost = min_precedence == Precedence::Lowest;
        let negates = self.eat("-");
        if !negates && !self.eat("+") {
            return self.unsigned(is_outermost);
        }
        // To MetricsQL a minus is `0 -`, so `-a * b` is `0 - (a * b)`.
        let is_subtraction = negates && !self.is_promql();
        let precedence =
            if is_subtraction { min_precedence.max(Precedence::Product) } else { Precedence::Power };
        let operand = self.expression(precedence)?;
        let signed = self.push(Expression::Signed { negates, operand }, &start);
        Ok(if is_outermost { self.keep_metric_names(signed) } else { signed })
    }

    /// An operand with all that follows it. It `is_outermost` unless an operator or a sign is to its left.
    fn unsigned(&mut self, is_outermost: bool) -> Result<ExpressionId> {
        let is_function = match *self.peek() {
            Token::Word(word) => self.is_ahead(1, "(") && self.aggregation_named(word).is_none(),
            _ => false,
        };
        let is_parenthesised = self.is_ahead(0, "(");
        let mut operand = self.primary()?;
        // In `a + (b) keep_metric_names`, the keyword is the operator's, unless `b` is an operation itself.
        let is_operation =
            matches!(self.unwrapped(operand), Expression::Binary { .. } | Expression::Signed { .. });
        if is_function || (is_parenthesised && (is_operation || is_outermost)) {
            operand = self.keep_metric_names(operand);
        }
        self.postfixes(operand)
    }

    /// An operand without its sign, and without the brackets and modifiers that follow it.
    pub(super) fn primary(&mut self) -> Result<ExpressionId> {
        let start = self.here();
        let expression = match *self.peek() {
            Token::Symbol("(") => self.parenthesised(),
            Token::Symbol("{") => self.selector(),
            Token::Word(word) => self.starting_with_word(word),
            Token::Number(_)
            | Token::Scaled(_)
            | Token::Duration { .. }
            | Token::Interval
            | Token::Text(_) => Ok(self.literal()),
            _ => Err(self.unexpected("an expression")),
        };
        Ok(self.push(expression?, &start))
    }

    /// The `WITH`, call, aggregation, `Inf`, `NaN` or selector whose first token is `word`.
    fn starting_with_word(&mut self, word: &str) -> Result<Expression> {
        let is_call = self.is_ahead(1, "(");
        let is_grouped = self.is_ahead(1, "by") || self.is_ahead(1, "without");
        if is_call && word.eq_ignore_ascii_case("with") {
            return self.with();
        }
        let aggregation = self.aggregation_named(word);
        if is_call || (is_grouped && aggregation.is_some()) {
            return match aggregation {
                _ if self.templates.may_be_template(word) => {
                    self.template_call(self.templates.named(&unescaped(word)))
                }
                Some(function) => self.aggregate(function),
                None => self.call(word),
            };
        }
        // It is an aggregation of the other dialect, which `call` refuses by name.
        if is_grouped && Aggregation::from_name(&word.to_ascii_lowercase()).is_some() {
            return self.call(word);
        }
        if word.eq_ignore_ascii_case("inf") || word.eq_ignore_ascii_case("nan") {
            return Ok(self.literal());
        }
        self.selector()
    }

    pub(super) fn literal(&mut self) -> Expression {
        match self.advance() {
            Token::Text(text) => Expression::Text(text),
            Token::Duration { ms, steps } => Expression::Duration { ms, steps },
            Token::Interval => Expression::Duration { ms: 0.0, steps: 1.0 },
            Token::Number(number) | Token::Scaled(number) => Expression::Number(number),
            Token::Word(word) if word.eq_ignore_ascii_case("inf") => Expression::Number(f64::INFINITY),
            _ => Expression::Number(f64::NAN),
        }
    }

    fn parenthesised(&mut self) -> Result<Expression> {
        self.expect("(")?;
        if self.is_promql() {
            let inner = self.expression(Precedence::Lowest)?;
            self.expect(")")?;
            return Ok(Expression::Parenthesised(inner));
        }
        let items = self.list(")", |parser| parser.expression(Precedence::Lowest))?;
        Ok(if let [only] = items[..] { Expression::Parenthesised(only) } else { Expression::List(items) })
    }

    /// MetricsQL's `keep_metric_names`, if it follows this function or operator.
    fn keep_metric_names(&mut self, operand: ExpressionId) -> ExpressionId {
        if self.is_promql() || !self.eat("keep_metric_names") {
            return operand;
        }
        self.push(Expression::KeepNames(operand), &self.span_of(operand))
    }
}
