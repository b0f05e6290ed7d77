//! Durations in brackets and offsets, and the times of `@`.

use super::operator::POWER;
use super::parser::Parser;
use super::token::Token;
use super::tree::{Expression, Infix};
use crate::error::{Result, Span};
use crate::plan::{At, Duration, Float, Operator, Seconds, truncate};

/// Operators in one duration expression. It keeps their tree shallow enough for a plan file.
const MAX_OPERATORS: usize = 24;

impl Parser<'_> {
    /// A window or a subquery's step.
    pub(super) fn duration(&mut self) -> Result<Duration> {
        if !self.is_promql() {
            return self.metricsql_duration();
        }
        let start = self.here();
        let seconds = self.seconds(0, &mut 0)?;
        self.settle(seconds, &start)
    }

    /// Without parentheses an offset is one signed term; an operator after it is the query's.
    pub(super) fn offset(&mut self) -> Result<Duration> {
        if !self.is_promql() {
            return self.metricsql_duration();
        }
        let start = self.here();
        let operators = &mut 0;
        let negates = self.sign();
        let term = self.seconds_term(operators)?;
        let seconds = if negates { self.negated(term, operators)? } else { term };
        self.settle(seconds, &start)
    }

    pub(super) fn at(&mut self) -> Result<At> {
        for (name, at) in [("start", At::Start), ("end", At::End)] {
            if self.eat(name) {
                return self.expect("(").and_then(|()| self.expect(")")).map(|()| at);
            }
        }
        let start = self.here();
        let sign = if self.sign() { -1.0 } else { 1.0 };
        let ms = match *self.peek() {
            Token::Number(seconds) if self.is_promql() => (seconds * 1e3).round(),
            Token::Number(seconds) => seconds * 1e3,
            Token::Duration(ms, 0.0) => ms,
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
        let sign = if self.sign() { -1.0 } else { 1.0 };
        let length_of = |expression: &Expression| match *expression {
            Expression::Number(seconds) => Some((seconds * 1e3, 0.0)),
            Expression::Duration { ms, steps } => Some((ms, steps)),
            _ => None,
        };
        let (ms, steps) = match self.peek() {
            Token::Number(_) | Token::Duration(..) | Token::Interval => {
                length_of(&self.literal()).unwrap_or_default()
            }
            _ if sign > 0.0 => {
                self.template_as("a duration", |parser, id| length_of(parser.unwrapped(id)))?
            }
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
    fn settle(&self, seconds: Seconds, start: &Span) -> Result<Duration> {
        let ms = match seconds {
            // Prometheus rounds a literal to nanoseconds first, so 1.001 is not 1000 ms.
            Seconds::Number(Float(seconds)) if seconds.abs() < 1e6 => truncate((seconds * 1e9).round() / 1e6),
            Seconds::Number(Float(seconds)) => truncate((seconds * 1e3).round()),
            _ if seconds.is_constant() => Duration::Seconds(seconds).resolve(0, 0),
            _ => return Ok(Duration::Seconds(seconds)),
        };
        self.query.locate(&self.since(start), ms).map(Duration::Fixed)
    }

    fn seconds(&mut self, least: u8, operators: &mut usize) -> Result<Seconds> {
        self.nested(|parser| {
            let mut left = match parser.peek() {
                Token::Symbol("+" | "-") => {
                    let negates = parser.sign();
                    let operand = parser.seconds(POWER, operators)?;
                    if negates { parser.negated(operand, operators)? } else { operand }
                }
                _ => parser.seconds_term(operators)?,
            };
            while let Some((Infix::Values(operator), precedence)) = parser.infix() {
                if precedence < least
                    || operator.is_comparison()
                    || operator.is_trim()
                    || operator == Operator::Atan2
                {
                    break;
                }
                parser.advance();
                let right =
                    parser.seconds(if precedence == POWER { POWER } else { precedence + 1 }, operators)?;
                left = parser.joined(operator, left, right, operators)?;
            }
            Ok(left)
        })
    }

    fn seconds_term(&mut self, operators: &mut usize) -> Result<Seconds> {
        let literal = match *self.peek() {
            Token::Number(seconds) => Some(seconds),
            Token::Duration(ms, _) => Some(ms / 1e3),
            _ => None,
        };
        if let Some(seconds) = literal {
            self.advance();
            return Ok(Seconds::Number(Float(seconds)));
        }
        let Some(opening) =
            ["(", "step", "range", "min_of", "max_of"].into_iter().find(|opening| self.eat(opening))
        else {
            return Err(self.unexpected("a duration"));
        };
        if opening != "(" {
            self.expect("(")?;
        }
        let term = match (opening, Operator::from_name(opening)) {
            ("step", _) => Seconds::Step,
            ("range", _) => Seconds::Range,
            (_, None) => self.seconds(0, operators)?,
            (_, Some(operator)) => {
                let left = self.seconds(0, operators)?;
                self.expect(",")?;
                let right = self.seconds(0, operators)?;
                self.joined(operator, left, right, operators)?
            }
        };
        self.expect(")").map(|()| term)
    }

    fn negated(&self, operand: Seconds, operators: &mut usize) -> Result<Seconds> {
        match operand {
            Seconds::Number(Float(seconds)) => Ok(Seconds::Number(Float(-seconds))),
            _ => self.joined(Operator::Subtract, Seconds::Number(Float(0.0)), operand, operators),
        }
    }

    fn joined(
        &self,
        operator: Operator,
        left: Seconds,
        right: Seconds,
        operators: &mut usize,
    ) -> Result<Seconds> {
        *operators += 1;
        crate::limits::check("operators in a duration", *operators, MAX_OPERATORS)?;
        Ok(Seconds::Binary(operator, Box::new(left), Box::new(right)))
    }
}
