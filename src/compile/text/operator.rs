//! Binary operators.

use super::constant;
use super::term::{Form, Term};
use super::translator::Translator;
use crate::compile::syntax::Infix;
use crate::error::Result;
use crate::labels::Grouping;
use crate::plan::{Binary, Clock, Float, Kind, Matching, Op, Operator};

impl Translator<'_> {
    pub(super) fn combine(
        &mut self,
        infix: Infix,
        returns_bool: bool,
        matching: Matching,
        left: Term,
        right: Term,
    ) -> Result<Form> {
        let span = left.span.start..right.span.end;
        let are_numbers = [left.is_number(), right.is_number()];
        if returns_bool && !matches!(infix, Infix::Values(operator) if operator.is_comparison()) {
            return Err(self.query.error(&span, "`bool` applies only to comparisons"));
        }
        if !self.is_promql()
            && let (Infix::Values(operator), Form::Text(left), Form::Text(right)) =
                (infix, &left.form, &right.form)
            && operator.is_comparison()
        {
            let holds = operator.apply(f64::from(left.cmp(right) as i8), 0.0);
            return self
                .number(&span, if holds == 1.0 || returns_bool { holds } else { f64::NAN })
                .map(Form::Number);
        }
        if let Infix::Values(operator @ (Operator::Equal | Operator::NotEqual)) = infix
            && [&left, &right].iter().any(|side| matches!(side.form, Form::Union(_)))
        {
            return self.compare_with_union(operator == Operator::Equal, left, right, &span);
        }
        if !self.is_promql()
            && let (Some(left), Some(right)) = (self.written_number(&left), self.written_number(&right))
        {
            let value = match infix {
                Infix::Values(operator) => constant::calculate(operator, returns_bool, left, right),
                Infix::Set(operator) => constant::choose(operator, left, right),
            };
            return Ok(Form::Number(self.number(&span, value)?));
        }
        let op = match infix {
            Infix::Set(operator) => {
                Op::Set { operator, left: self.vector(left)?, right: self.vector(right)?, matching }
            }
            Infix::Values(operator) if !self.is_promql() && matching != Matching::default() => {
                let binary = Binary {
                    returns_bool,
                    ..Binary::new(operator, self.vector(left)?, self.vector(right)?, matching)
                };
                Op::Binary(if binary.matching.names_labels() {
                    binary
                } else {
                    self.oriented(binary, are_numbers)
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
        Ok(Form::result(self.add(&span, op)?, are_numbers == [true; 2]))
    }

    fn simplified(&self, mut binary: Binary) -> Op {
        let is_scalar = |node: usize| self.builder.kinds[node] == Kind::Scalar;
        let names_no_label = matches!(&binary.matching.key, Some(Grouping::By(names) | Grouping::Without(names)) if names.is_empty());
        if names_no_label && (is_scalar(binary.left) || is_scalar(binary.right)) {
            binary.matching.key = None;
        }
        let is_plain = !binary.operator.is_comparison()
            && !binary.operator.is_trim()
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
            std::mem::swap(&mut binary.matching.fill_left, &mut binary.matching.fill_right);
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
