//! Binary operators and their modifiers.

use super::parser::Parser;
use super::token::Token;
use super::tree::{Fill, Infix, OperatorModifiers};
use crate::error::Result;
use crate::labels::Grouping;
use crate::plan::{Matching, Operator, SetOperator, Side};

/// How tightly an operator binds, from the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    /// Below every operator: that of a whole expression.
    Lowest,
    Default,
    If,
    Or,
    And,
    Comparison,
    Sum,
    /// `*`, `/`, `%` and `atan2`.
    Product,
    /// `^`, the only operator that binds tighter than a sign, and to the right.
    Power,
}

impl Precedence {
    /// The least precedence of the operators within the right operand of an operator that has this one.
    pub(super) const fn of_right_operand(self) -> Self {
        match self {
            Self::Lowest => Self::Default,
            Self::Default => Self::If,
            Self::If => Self::Or,
            Self::Or => Self::And,
            Self::And => Self::Comparison,
            Self::Comparison => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product | Self::Power => Self::Power,
        }
    }
}

/// Whether `word` is `group_left` or `group_right`.
pub(super) fn is_group_modifier(word: &str) -> bool {
    word.eq_ignore_ascii_case("group_left") || word.eq_ignore_ascii_case("group_right")
}

/// The message for `group_left` or `group_right` where the grammar has no place for it.
pub(super) fn misplaced_group_modifier(word: &str) -> String {
    format!("{word} must follow on (…) or ignoring (…) directly")
}

impl Parser<'_> {
    /// The next token as an operator, with its precedence.
    pub(super) fn infix(&self) -> Option<(Infix, Precedence)> {
        let (Token::Symbol(name) | Token::Word(name)) = self.peek() else {
            return None;
        };
        let name = name.to_ascii_lowercase();
        if let Some(operator) = SetOperator::from_name(&name) {
            let precedence = match operator {
                SetOperator::And | SetOperator::Unless => Precedence::And,
                SetOperator::Or => Precedence::Or,
                _ if self.is_promql() => return None,
                SetOperator::If | SetOperator::IfNot => Precedence::If,
                SetOperator::Default => Precedence::Default,
            };
            return Some((Infix::Set(operator), precedence));
        }
        let operator = Operator::from_name(&name)?;
        let precedence = match operator {
            Operator::Power => Precedence::Power,
            Operator::Multiply | Operator::Divide | Operator::Modulo | Operator::Atan2 => Precedence::Product,
            Operator::Add | Operator::Subtract => Precedence::Sum,
            _ if operator.is_comparison() || (operator.is_trim() && self.is_promql()) => {
                Precedence::Comparison
            }
            _ => return None,
        };
        Some((Infix::Values(operator), precedence))
    }

    /// Reads the operator and what follows it.
    pub(super) fn operator_modifiers(&mut self) -> Result<Box<OperatorModifiers>> {
        self.advance();
        let mut modifiers = Box::<OperatorModifiers>::default();
        modifiers.returns_bool = self.eat("bool");
        let matching = &mut modifiers.matching;
        if self.is_ahead(1, "(") {
            matching.key = self.grouping(["on", "ignoring"])?;
        }
        for (keyword, side) in [("group_left", Side::Left), ("group_right", Side::Right)] {
            if matching.key.is_some() && matching.many.is_none() && self.eat(keyword) {
                matching.many = Some(side);
                self.included_labels(matching)?;
            }
        }
        while let Some(keyword) = ["fill", "fill_left", "fill_right"]
            .into_iter()
            .find(|keyword| self.is_ahead(0, keyword) && self.is_ahead(1, "("))
        {
            self.advance();
            self.advance();
            let value = self.expression(Precedence::Power)?;
            self.expect(")")?;
            modifiers.fills.push(Fill {
                value,
                left: keyword != "fill_right",
                right: keyword != "fill_left",
            });
        }
        Ok(modifiers)
    }

    /// One of two keywords, which keep and drop labels, with its list.
    pub(super) fn grouping(&mut self, [keeps, drops]: [&str; 2]) -> Result<Option<Grouping>> {
        if self.eat(keeps) {
            return Ok(Some(Grouping::by(self.label_names()?)));
        }
        if self.eat(drops) {
            return Ok(Some(Grouping::without(self.label_names()?)));
        }
        Ok(None)
    }

    /// Refuses `a + group_left b` in words that name the mistake. `first_token` starts the right operand,
    /// which has just been read.
    ///
    /// Without `on` or `ignoring` before it the keyword is a metric's name, so it is wrong only if another
    /// operand follows.
    pub(super) fn refuse_bare_group_modifier(&self, first_token: usize) -> Result<()> {
        let operand_follows = matches!(self.peek(), Token::Word(_))
            && self.infix().is_none()
            && !self.is_ahead(0, "keep_metric_names");
        match self.tokens[first_token].token {
            Token::Word(word)
                if is_group_modifier(word) && self.next == first_token + 1 && operand_follows =>
            {
                Err(self.query.error(&self.place_of(first_token), misplaced_group_modifier(word)))
            }
            _ => Ok(()),
        }
    }

    /// What follows `group_left` or `group_right`.
    fn included_labels(&mut self, matching: &mut Matching) -> Result<()> {
        if !self.is_ahead(0, "(") {
            return Ok(());
        }
        matching.include_all = !self.is_promql() && self.is_ahead(1, "*");
        if matching.include_all {
            self.expect("(")?;
            self.expect("*")?;
            self.expect(")")?;
        } else {
            matching.include = self.label_names()?;
        }
        // Before anything but a string, `prefix` is a metric's name.
        let is_string = match *self.peek_ahead(1) {
            Token::Word(word) => self.templates.may_be_template(word),
            Token::Text(_) => true,
            _ => false,
        };
        if !self.is_promql() && is_string && self.eat("prefix") {
            matching.prefix = self.string()?;
        }
        Ok(())
    }
}
