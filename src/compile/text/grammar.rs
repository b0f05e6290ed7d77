//! Expressions: precedence, signs, and what an operand starts with.

use super::lexer::Token;
use super::operator::{POWER, PRODUCT};
use super::parser::Parser;
use super::term::{Form, Term};
use super::unsupported::is_lacking;
use crate::error::Result;
use crate::error::Span;
use crate::plan::{Aggregation, Binary, Clock, Float, Kind, Matching, Math, Op, Operator};

impl Parser<'_> {
    pub(super) fn whole_query(mut self) -> Result<usize> {
        let term = self.expression(0)?;
        if *self.peek() != Token::End {
            return Err(self.unexpected("an operator or the end of the query"));
        }
        self.node(term)
    }

    /// An expression whose operators bind at least as tightly as `least`.
    pub(super) fn expression(&mut self, least: u8) -> Result<Term> {
        self.nested(|parser| parser.signed(least).and_then(|first| parser.operators_after(first, least)))
    }

    fn operators_after(&mut self, mut left: Term, least: u8) -> Result<Term> {
        while let Some((infix, precedence)) = self.infix().filter(|&(_, precedence)| precedence >= least) {
            let modifiers = self.operator_modifiers()?;
            let right = self.expression(if precedence == POWER { POWER } else { precedence + 1 })?;
            left =
                self.combine(infix, modifiers, left, right).and_then(|term| self.keep_metric_names(term))?;
        }
        Ok(left)
    }

    /// An operand, with its sign, within an expression whose operators bind as tightly as `least`.
    fn signed(&mut self, least: u8) -> Result<Term> {
        let start = self.here();
        let negates = self.eat("-");
        if !negates && !self.eat("+") {
            let is_function = matches!(*self.peek(), Token::Word(word) if self.is_ahead(1, "(") && self.aggregation_named(word).is_none());
            let takes_keyword = is_function || self.is_ahead(0, "(");
            let primary = self.primary()?;
            let primary = if takes_keyword { self.keep_metric_names(primary)? } else { primary };
            return self.postfixes(primary);
        }
        // To MetricsQL a minus is `0 -`, so `-a * b` is `0 - (a * b)`.
        let operand =
            self.expression(if negates && !self.is_promql() { least.max(PRODUCT) } else { POWER })?;
        self.with_sign(operand, negates, &start)
    }

    fn with_sign(&mut self, operand: Term, negates: bool, start: &Span) -> Result<Term> {
        let is_number = operand.is_number();
        let (input, span) = (self.node(operand)?, self.since(start));
        let op = match self.constant(input) {
            _ if !negates => return Ok(Term::result(input, is_number, span)),
            Some(number) if !self.is_promql() => Op::Number(Float(0.0 - number)),
            Some(number) => Op::Number(Float(-number)),
            None if self.is_promql() => {
                Op::Map { function: Math::Negate, input, parameters: Vec::new(), keep_name: false }
            }
            None => Op::Binary(Binary::new(
                Operator::Subtract,
                self.number(&span, 0.0)?,
                input,
                Matching::default(),
            )),
        };
        Ok(Term::result(self.add(&span, op)?, is_number, span))
    }

    fn primary(&mut self) -> Result<Term> {
        let start = self.here();
        let (is_call, is_grouped) =
            (self.is_ahead(1, "("), self.is_ahead(1, "by") || self.is_ahead(1, "without"));
        let form = match *self.peek() {
            Token::Symbol("(") => self.parenthesised(),
            Token::Symbol("{") => self.selector(),
            Token::Word(word) if is_call && word.eq_ignore_ascii_case("with") => {
                Err(self.error(&start, "WITH templates are not supported"))
            }
            Token::Word(word) => match self.aggregation_named(word) {
                Some(function) if is_call || is_grouped => self.aggregate(function),
                _ if is_call
                    || (is_grouped && is_lacking(self.builder.dialect, &word.to_ascii_lowercase())) =>
                {
                    self.call(word)
                }
                _ if word.eq_ignore_ascii_case("inf") || word.eq_ignore_ascii_case("nan") => self.literal(),
                _ => self.selector(),
            },
            Token::Number(_) | Token::Duration(..) | Token::Text(_) => self.literal(),
            _ => Err(self.unexpected("an expression")),
        };
        form.map(|form| Term { form, span: self.since(&start) })
    }

    fn aggregation_named(&self, word: &str) -> Option<Aggregation> {
        Aggregation::from_name(&word.to_ascii_lowercase())
            .filter(|function| !self.is_promql() || !function.is_metricsql_only())
    }

    fn literal(&mut self) -> Result<Form> {
        let span = self.here();
        let value = match self.advance() {
            Token::Text(text) => return Ok(Form::Text(text)),
            Token::Duration(ms, steps) => return self.duration_in_seconds(&span, ms, steps).map(Form::Node),
            Token::Number(number) => number,
            Token::Word(word) if word.eq_ignore_ascii_case("inf") => f64::INFINITY,
            _ => f64::NAN,
        };
        self.number(&span, value).map(Form::Number)
    }

    fn duration_in_seconds(&mut self, span: &Span, ms: f64, steps: f64) -> Result<usize> {
        if steps == 0.0 {
            return self.number(span, ms / 1e3);
        }
        let (steps, step) = (self.number(span, steps)?, self.add(span, Op::Clock(Clock::Step))?);
        let stepped =
            self.add(span, Op::Binary(Binary::new(Operator::Multiply, steps, step, Matching::default())))?;
        let fixed = self.number(span, ms / 1e3)?;
        self.add(span, Op::Binary(Binary::new(Operator::Add, stepped, fixed, Matching::default())))
    }

    pub(super) fn number(&mut self, span: &Span, value: f64) -> Result<usize> {
        self.add(span, Op::Number(Float(value)))
    }

    fn parenthesised(&mut self) -> Result<Form> {
        self.expect("(")?;
        let mut inner = self.expression(0)?;
        if !self.is_promql() && self.eat(",") {
            if !matches!(inner.form, Form::Text(_)) {
                return Err(self.error(&inner.span, "a union of series is not supported"));
            }
            let terms = std::iter::once(inner).chain(self.list(")", |parser| parser.expression(0))?);
            return terms.map(|term| self.text(term)).collect::<Result<_>>().map(Form::Texts);
        }
        self.expect(")")?;
        if let Form::Selected(selected) = &mut inner.form {
            // To MetricsQL, a bare selector in parentheses is still one.
            selected.is_closed =
                self.is_promql() || selected.selection != Default::default() || selected.has_brackets;
        }
        Ok(inner.form)
    }

    /// MetricsQL's `keep_metric_names`, if it follows this function or operator.
    fn keep_metric_names(&mut self, term: Term) -> Result<Term> {
        if self.is_promql() || !self.eat("keep_metric_names") {
            return Ok(term);
        }
        let span = term.span.clone();
        let node = self.node(term)?;
        let mut op = self.builder.nodes[node].op.clone();
        match &mut op {
            _ if self.builder.kinds[node] == Kind::Scalar => {}
            Op::Rollup(crate::plan::Rollup { keep_name, .. })
            | Op::Binary(Binary { keep_name, .. })
            | Op::Map { keep_name, .. } => {
                *keep_name = true;
            }
            Op::Absent { .. } | Op::Relabel { .. } | Op::Sort { .. } => {}
            _ => return Err(self.error(&span, "keep_metric_names is not supported here")),
        }
        Ok(Term { form: Form::Node(self.add(&span, op)?), span })
    }
}
