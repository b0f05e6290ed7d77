//! Binary operators and their modifiers.

use super::constant;
use super::lexer::Token;
use super::parser::Parser;
use super::term::Term;
use crate::error::Result;
use crate::labels::Grouping;
use crate::plan::{Binary, Clock, Float, Kind, Matching, Op, Operator, SetOperator, Side};

/// The precedence of `^`, the only operator that binds tighter than a sign, and to the right.
pub(super) const POWER: u8 = 8;

/// The precedence of `*`, `/`, `%` and `atan2`.
pub(super) const PRODUCT: u8 = 7;

#[derive(Clone, Copy)]
pub(super) enum Infix {
    Values(Operator),
    Set(SetOperator),
}

pub(super) struct Modifiers {
    returns_bool: bool,
    matching: Matching,
}

impl Parser<'_> {
    /// The next token as an operator, with its precedence.
    pub(super) fn infix(&self) -> Option<(Infix, u8)> {
        let (Token::Symbol(name) | Token::Word(name)) = self.peek() else {
            return None;
        };
        let name = name.to_ascii_lowercase();
        if let Some(operator) = SetOperator::from_name(&name) {
            let precedence = match operator {
                SetOperator::And | SetOperator::Unless => 4,
                SetOperator::Or => 3,
                _ if self.is_promql() => return None,
                SetOperator::If | SetOperator::IfNot => 2,
                SetOperator::Default => 1,
            };
            return Some((Infix::Set(operator), precedence));
        }
        let operator = Operator::from_name(&name)?;
        let precedence = match operator {
            Operator::Power => POWER,
            Operator::Multiply | Operator::Divide | Operator::Modulo | Operator::Atan2 => PRODUCT,
            Operator::Add | Operator::Subtract => 6,
            _ if operator.is_comparison() => 5,
            _ => return None,
        };
        Some((Infix::Values(operator), precedence))
    }

    /// Reads the operator and what follows it.
    pub(super) fn operator_modifiers(&mut self) -> Result<Modifiers> {
        self.advance();
        let (returns_bool, mut matching) = (self.eat("bool"), Matching::default());
        if self.is_ahead(1, "(") {
            matching.key = self.grouping(["on", "ignoring"])?;
        }
        for (keyword, side) in [("group_left", Side::Left), ("group_right", Side::Right)] {
            if matching.key.is_some() && matching.many.is_none() && self.eat(keyword) {
                matching.many = Some(side);
                if !self.is_promql() && self.is_ahead(0, "(") && self.is_ahead(1, "*") {
                    return Err(self.error(&self.here(), format!("{keyword}(*) is not supported")));
                }
                matching.include = if self.is_ahead(0, "(") { self.label_names()? } else { Vec::new() };
            }
        }
        while let Some(keyword) = ["fill", "fill_left", "fill_right"]
            .into_iter()
            .find(|keyword| self.is_ahead(0, keyword) && self.is_ahead(1, "("))
        {
            self.advance();
            self.advance();
            let term = self.expression(POWER)?;
            let span = term.span.clone();
            let node = self.node(term)?;
            let fill =
                Some(Float(self.constant(node).ok_or_else(|| self.error(&span, "expected a number"))?));
            self.expect(")")?;
            matching.fill_left = if keyword == "fill_right" { matching.fill_left } else { fill };
            matching.fill_right = if keyword == "fill_left" { matching.fill_right } else { fill };
        }
        Ok(Modifiers { returns_bool, matching })
    }

    /// One of two keywords, which keep and drop labels, with its list.
    pub(super) fn grouping(&mut self, [keeps, drops]: [&str; 2]) -> Result<Option<Grouping>> {
        if self.eat(keeps) {
            return Ok(Some(Grouping::by(self.label_names()?)));
        }
        self.eat(drops).then(|| self.label_names().map(Grouping::without)).transpose()
    }

    fn label_names(&mut self) -> Result<Vec<String>> {
        self.expect("(")?;
        self.list(")", Self::label_name)
    }

    pub(super) fn combine(
        &mut self,
        infix: Infix,
        modifiers: Modifiers,
        left: Term,
        right: Term,
    ) -> Result<Term> {
        let span = left.span.start..right.span.end;
        let Modifiers { returns_bool, matching } = modifiers;
        let are_numbers = [left.is_number(), right.is_number()];
        if returns_bool && !matches!(infix, Infix::Values(operator) if operator.is_comparison()) {
            return Err(self.error(&span, "`bool` applies only to comparisons"));
        }
        if !self.is_promql()
            && let (Some(left), Some(right)) = (self.written_number(&left), self.written_number(&right))
        {
            let value = match infix {
                Infix::Values(operator) => constant::calculate(operator, returns_bool, left, right),
                Infix::Set(operator) => constant::choose(operator, left, right),
            };
            return Ok(Term::result(self.number(&span, value)?, true, span));
        }
        let op = match infix {
            Infix::Set(operator) => {
                Op::Set { operator, left: self.vector(left)?, right: self.vector(right)?, matching }
            }
            Infix::Values(operator) if !self.is_promql() && matching != Matching::default() => {
                Op::Binary(Binary {
                    returns_bool,
                    ..Binary::new(operator, self.vector(left)?, self.vector(right)?, matching)
                })
            }
            Infix::Values(operator) => {
                let binary = Binary {
                    returns_bool,
                    ..Binary::new(operator, self.node(left)?, self.node(right)?, matching)
                };
                self.simplified(self.oriented(binary, are_numbers))
            }
        };
        Ok(Term::result(self.add(&span, op)?, are_numbers == [true; 2], span))
    }

    fn simplified(&self, mut binary: Binary) -> Op {
        let is_scalar = |node: usize| self.builder.kinds[node] == Kind::Scalar;
        let names_no_label = matches!(&binary.matching.key, Some(Grouping::By(names) | Grouping::Without(names)) if names.is_empty());
        if names_no_label && (is_scalar(binary.left) || is_scalar(binary.right)) {
            binary.matching.key = None;
        }
        let is_plain = !binary.operator.is_comparison()
            && !binary.returns_bool
            && binary.matching == Matching::default();
        // To MetricsQL a NaN is a hole, which has rules of its own.
        let foldable = |node: usize| {
            self.constant(node).filter(|number| is_plain && (self.is_promql() || !number.is_nan()))
        };
        if let (Some(left), Some(right)) = (foldable(binary.left), foldable(binary.right)) {
            return Op::Number(Float(binary.operator.apply(left, right)));
        }
        Op::Binary(binary)
    }

    /// MetricsQL reads `2 < m` and `time() < m` from the right, and so keeps the series' values.
    fn oriented(&self, mut binary: Binary, [left_is_number, right_is_number]: [bool; 2]) -> Binary {
        let left_is_time = matches!(self.builder.nodes[binary.left].op, Op::Clock(Clock::Time));
        if !self.is_promql()
            && binary.operator.is_comparison()
            && (left_is_number || left_is_time)
            && !right_is_number
        {
            (binary.left, binary.right) = (binary.right, binary.left);
            binary.operator = match binary.operator {
                Operator::Less => Operator::Greater,
                Operator::Greater => Operator::Less,
                Operator::LessOrEqual => Operator::GreaterOrEqual,
                Operator::GreaterOrEqual => Operator::LessOrEqual,
                symmetric => symmetric,
            };
        }
        binary
    }
}
