//! Binary operators and their modifiers.

use super::parser::Parser;
use super::token::{Token, unescaped};
use super::tree::{Fill, Infix, OperatorModifiers};
use crate::error::Result;
use crate::labels::Grouping;
use crate::plan::{Matching, Operator, SetOperator, Side};

/// The precedence of `^`, the only operator that binds tighter than a sign, and to the right.
pub(super) const POWER: u8 = 8;

/// The precedence of `*`, `/`, `%` and `atan2`.
pub(super) const PRODUCT: u8 = 7;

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
            _ if operator.is_comparison() || (operator.is_trim() && self.is_promql()) => 5,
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
            let value = self.expression(POWER)?;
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
        self.eat(drops).then(|| self.label_names().map(Grouping::without)).transpose()
    }

    /// What follows `group_left` or `group_right`.
    fn included_labels(&mut self, matching: &mut Matching) -> Result<()> {
        if !self.is_ahead(0, "(") {
            return Ok(());
        }
        matching.include_all = !self.is_promql() && self.is_ahead(1, "*");
        if matching.include_all {
            ["(", "*", ")"].into_iter().try_for_each(|symbol| self.expect(symbol))?;
        } else {
            matching.include = self.label_names()?;
        }
        // Before anything but a string, the word is a metric's name.
        let is_string = match *self.peek_ahead(1) {
            Token::Word(word) => {
                self.templates.is_skimming || self.templates.named(&unescaped(word)).is_some()
            }
            ref token => matches!(token, Token::Text(_)),
        };
        if !self.is_promql() && is_string && self.eat("prefix") {
            matching.prefix = self.string()?;
        }
        Ok(())
    }
}
