//! Binary operators.

use super::constant;
use super::term::{Form, Term};
use super::translator::QueryTranslator;
use crate::compile::syntax::Infix;
use crate::error::Result;
use crate::labels::Grouping;
use crate::plan::{Binary, Clock, Float, Matching, NodeIndex, NodeKind, Op, Operator};

/// Which sides of an operator are nothing but written numbers.
#[derive(Clone, Copy)]
struct WrittenNumbers {
    left: bool,
    right: bool,
}

impl QueryTranslator<'_> {
    pub(super) fn binary(
        &mut self,
        infix: Infix,
        returns_bool: bool,
        matching: Matching,
        left: Term,
        right: Term,
    ) -> Result<Form> {
        let span = left.span.start..right.span.end;
        if returns_bool && !matches!(infix, Infix::Values(operator) if operator.is_comparison()) {
            return Err(self.query.error(&span, "`bool` applies only to comparisons"));
        }
        if let Some(value) = self.value_of_literals(infix, returns_bool, &left, &right) {
            return self.number(&span, value).map(Form::Number);
        }
        let has_union = matches!(left.form, Form::Union(_)) || matches!(right.form, Form::Union(_));
        if has_union && let Infix::Values(operator @ (Operator::Equal | Operator::NotEqual)) = infix {
            return self.compare_with_union(operator, left, right, &span);
        }
        let numbers = WrittenNumbers { left: left.is_number(), right: right.is_number() };
        let op = match infix {
            Infix::Set(operator) => {
                Op::Set { operator, left: self.vector(left)?, right: self.vector(right)?, matching }
            }
            // In MetricsQL a scalar may have modifiers too, which make it a vector.
            Infix::Values(operator) if !self.is_promql() && matching != Matching::default() => {
                let left = self.vector(left)?;
                let right = self.vector(right)?;
                let mut binary = Binary { returns_bool, ..Binary::new(operator, left, right, matching) };
                if !binary.matching.names_labels() {
                    self.orient(&mut binary, numbers);
                }
                Op::Binary(binary)
            }
            Infix::Values(operator) => {
                let left = self.node(left)?;
                let right = self.node(right)?;
                let mut binary = Binary { returns_bool, ..Binary::new(operator, left, right, matching) };
                self.orient(&mut binary, numbers);
                self.simplified(binary)
            }
        };
        Ok(Form::result(self.add(&span, op)?, numbers.left && numbers.right))
    }

    /// The result that MetricsQL computes before the query runs: of comparing two strings, or of any
    /// operator between two written numbers.
    fn value_of_literals(&self, infix: Infix, returns_bool: bool, left: &Term, right: &Term) -> Option<f64> {
        if self.is_promql() {
            return None;
        }
        if let (Infix::Values(operator), Form::Text(left), Form::Text(right)) =
            (infix, &left.form, &right.form)
            && operator.is_comparison()
        {
            return Some(constant::compare_strings(operator, returns_bool, left, right));
        }
        let left = self.written_number(left)?;
        let right = self.written_number(right)?;
        Some(match infix {
            Infix::Values(operator) => constant::calculate(operator, returns_bool, left, right),
            Infix::Set(operator) => constant::choose(operator, left, right),
        })
    }

    /// Drops an empty `on ()` or `ignoring ()` beside a scalar, and folds arithmetic on two constants.
    fn simplified(&self, mut binary: Binary) -> Op {
        let is_scalar = |node: NodeIndex| self.builder.kinds[node] == NodeKind::Scalar;
        let names_no_label = match &binary.matching.key {
            Some(Grouping::By(names) | Grouping::Without(names)) => names.is_empty(),
            None => false,
        };
        if names_no_label && (is_scalar(binary.left) || is_scalar(binary.right)) {
            binary.matching.key = None;
        }
        let is_plain = !binary.operator.is_comparison()
            && !binary.operator.is_trim()
            && !binary.returns_bool
            && binary.matching == Matching::default();
        // To MetricsQL a NaN is a hole, which has rules of its own.
        let foldable =
            |node: NodeIndex| self.constant(node).filter(|number| self.is_promql() || !number.is_nan());
        if is_plain && let (Some(left), Some(right)) = (foldable(binary.left), foldable(binary.right)) {
            return Op::Number(Float(binary.operator.apply(left, right)));
        }
        Op::Binary(binary)
    }

    /// MetricsQL reads `2 < m` and `time() < m` from the right, and so keeps the series' values.
    fn orient(&self, binary: &mut Binary, numbers: WrittenNumbers) {
        let left_is_time = matches!(self.builder.nodes[binary.left].op, Op::Clock(Clock::Time));
        let series_are_right = (numbers.left || left_is_time) && !numbers.right;
        if self.is_promql() || !binary.operator.is_comparison() || !series_are_right {
            return;
        }
        std::mem::swap(&mut binary.left, &mut binary.right);
        std::mem::swap(&mut binary.matching.fill_left, &mut binary.matching.fill_right);
        binary.operator = match binary.operator {
            Operator::Less => Operator::Greater,
            Operator::Greater => Operator::Less,
            Operator::LessOrEqual => Operator::GreaterOrEqual,
            Operator::GreaterOrEqual => Operator::LessOrEqual,
            symmetric => symmetric,
        };
    }
}
