//! Durations in brackets and offsets, and the times of `@`.

use super::operator::Precedence;
use super::parser::Parser;
use super::token::Token;
use super::tree::{Expression, Infix};
use crate::error::{Result, TextSpan};
use crate::plan::{At, Duration, Float, Operator, Seconds, truncate};

/// Operators in one duration expression. It keeps their tree shallow enough for a plan file.
const MAX_OPERATORS: usize = 24;

/// Up to this many seconds, a literal is rounded to nanoseconds before it is cut to milliseconds.
const MAX_SECONDS_WITH_NANOSECONDS: f64 = 1e6;

/// How many operators a duration expression has so far.
#[derive(Default)]
struct OperatorCount {
    count: usize,
}

impl OperatorCount {
    /// `left operator right`, unless that is one operator too many.
    fn join(&mut self, operator: Operator, left: Seconds, right: Seconds) -> Result<Seconds> {
        self.count += 1;
        crate::limits::check("operators in a duration", self.count, MAX_OPERATORS)?;
        Ok(Seconds::Binary(operator, Box::new(left), Box::new(right)))
    }

    fn negate(&mut self, operand: Seconds) -> Result<Seconds> {
        match operand {
            Seconds::Number(Float(seconds)) => Ok(Seconds::Number(Float(-seconds))),
            _ => self.join(Operator::Subtract, Seconds::Number(Float(0.0)), operand),
        }
    }
}

impl Parser<'_> {
    /// A window or a subquery's step.
    pub(super) fn duration(&mut self) -> Result<Duration> {
        if !self.is_promql() {
            return self.metricsql_duration();
        }
        let start = self.here();
        let seconds = self.seconds(Precedence::Lowest, &mut OperatorCount::default())?;
        self.fold_constant(seconds, &start)
    }

    /// Without parentheses an offset is one signed term; an operator after it is the query's.
    pub(super) fn offset(&mut self) -> Result<Duration> {
        if !self.is_promql() {
            return self.metricsql_duration();
        }
        let start = self.here();
        let operators = &mut OperatorCount::default();
        let negates = self.sign();
        let term = self.seconds_term(operators)?;
        let seconds = if negates { operators.negate(term)? } else { term };
        self.fold_constant(seconds, &start)
    }

    pub(super) fn at(&mut self) -> Result<At> {
        for (name, at) in [("start", At::Start), ("end", At::End)] {
            if self.eat(name) {
                self.expect("(")?;
                self.expect(")")?;
                return Ok(at);
            }
        }
        let start = self.here();
        let sign = if self.sign() { -1.0 } else { 1.0 };
        let ms = match *self.peek() {
            Token::Number(seconds) if self.is_promql() => (seconds * 1e3).round(),
            Token::Number(seconds) => seconds * 1e3,
            Token::Duration { ms, steps: 0.0 } => ms,
            _ => return Err(self.unexpected("a time, `start()` or `end()`")),
        };
        self.advance();
        self.query.locate(&self.since(&start), truncate(sign * ms)).map(At::Time)
    }

    /// Reads a sign, and says whether it was a minus.
    fn sign(&mut self) -> bool {
        !self.eat("+") && self.eat("-")
    }

    fn metricsql_duration(&mut self) -> Result<Duration> {
        let start = self.here();
        let negates = self.sign();
        let sign = if negates { -1.0 } else { 1.0 };
        let length_of = |expression: &Expression| match *expression {
            Expression::Number(seconds) => Some((seconds * 1e3, 0.0)),
            Expression::Duration { ms, steps } => Some((ms, steps)),
            _ => None,
        };
        let (ms, steps) = match self.peek() {
            Token::Number(_) | Token::Duration { .. } | Token::Interval => {
                length_of(&self.literal()).unwrap_or_default()
            }
            _ if !negates => self.template_as("a duration", |parser, id| length_of(parser.unwrapped(id)))?,
            _ => return Err(self.unexpected("a duration")),
        };
        let plus_ms = self.query.locate(&self.since(&start), truncate(sign * ms))?;
        Ok(if steps == 0.0 {
            Duration::Fixed(plus_ms)
        } else {
            Duration::Steps { steps: Float(sign * steps), plus_ms }
        })
    }

    /// Computes now what does not depend on the grid.
    fn fold_constant(&self, seconds: Seconds, start: &TextSpan) -> Result<Duration> {
        let ms = match seconds {
            // Prometheus rounds a literal to nanoseconds first, so 1.001 is not 1000 ms.
            Seconds::Number(Float(seconds)) if seconds.abs() < MAX_SECONDS_WITH_NANOSECONDS => {
                truncate((seconds * 1e9).round() / 1e6)
            }
            Seconds::Number(Float(seconds)) => truncate((seconds * 1e3).round()),
            _ if seconds.is_constant() => Duration::Seconds(seconds).resolve(0, 0),
            _ => return Ok(Duration::Seconds(seconds)),
        };
        self.query.locate(&self.since(start), ms).map(Duration::Fixed)
    }

    /// A PromQL duration expression whose operators bind at least as tightly as `min_precedence`.
    fn seconds(&mut self, min_precedence: Precedence, operators: &mut OperatorCount) -> Result<Seconds> {
        self.nested(|parser| {
            let mut left = match parser.peek() {
                Token::Symbol("+" | "-") => {
                    let negates = parser.sign();
                    let operand = parser.seconds(Precedence::Power, operators)?;
                    if negates { operators.negate(operand)? } else { operand }
                }
                _ => parser.seconds_term(operators)?,
            };
            while let Some((Infix::Values(operator), precedence)) = parser.infix() {
                let is_arithmetic = precedence >= Precedence::Sum && operator != Operator::Atan2;
                if precedence < min_precedence || !is_arithmetic {
                    break;
                }
                parser.advance();
                let right = parser.seconds(precedence.of_right_operand(), operators)?;
                left = operators.join(operator, left, right)?;
            }
            Ok(left)
        })
    }

    /// A literal, a call, or a duration expression in parentheses.
    fn seconds_term(&mut self, operators: &mut OperatorCount) -> Result<Seconds> {
        let literal = match *self.peek() {
            Token::Number(seconds) => Some(seconds),
            Token::Duration { ms, .. } => Some(ms / 1e3),
            _ => None,
        };
        if let Some(seconds) = literal {
            self.advance();
            return Ok(Seconds::Number(Float(seconds)));
        }
        let term = if self.eat("(") {
            self.seconds(Precedence::Lowest, operators)?
        } else if self.eat("step") {
            self.expect("(")?;
            Seconds::Step
        } else if self.eat("range") {
            self.expect("(")?;
            Seconds::Range
        } else if self.eat("min_of") {
            self.seconds_call(Operator::MinOf, operators)?
        } else if self.eat("max_of") {
            self.seconds_call(Operator::MaxOf, operators)?
        } else {
            return Err(self.unexpected("a duration"));
        };
        self.expect(")")?;
        Ok(term)
    }

    /// What follows `min_of` or `max_of`, up to the closing parenthesis.
    fn seconds_call(&mut self, operator: Operator, operators: &mut OperatorCount) -> Result<Seconds> {
        self.expect("(")?;
        let left = self.seconds(Precedence::Lowest, operators)?;
        self.expect(",")?;
        let right = self.seconds(Precedence::Lowest, operators)?;
        operators.join(operator, left, right)
    }
}
