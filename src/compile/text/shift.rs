//! Finding the times at which an expression reads its first selector, which `info` needs to know.

use crate::compile::syntax::{Expression, Postfix};
use crate::plan::{At, Duration};

/// The offset and the `@` of a selector, with those of the subqueries around it up to the first `@`.
#[derive(Clone, Default)]
pub(super) struct Shift {
    pub(super) offsets: Vec<Duration>,
    pub(super) at: Option<At>,
    /// Set once a subquery encloses the `@`. Modifiers further out then change nothing.
    is_final: bool,
}

/// What an expression does to the [`Shift`] of its first operand that has one.
pub(super) enum ShiftEffect {
    /// It is a selector.
    Begins,
    Subquery,
    Offset(Duration),
    At(At),
    Nothing,
}

impl ShiftEffect {
    pub(super) fn of(expression: &Expression) -> Self {
        match expression {
            Expression::Selector(_) => Self::Begins,
            Expression::Brackets(_, brackets) if brackets.is_subquery => Self::Subquery,
            Expression::Postfix { postfix: Postfix::Offset(offset), .. } => Self::Offset(offset.clone()),
            Expression::Postfix { postfix: Postfix::At(at), .. } => Self::At(*at),
            _ => Self::Nothing,
        }
    }

    /// The shift of the expression, given the `inner` shift of its operands.
    pub(super) fn apply(self, inner: Option<Shift>) -> Option<Shift> {
        let Some(mut shift) = inner else {
            return matches!(self, Self::Begins).then(Shift::default);
        };
        if shift.is_final {
            return Some(shift);
        }
        match self {
            Self::Subquery => shift.is_final = shift.at.is_some(),
            Self::Offset(offset) => shift.offsets.push(offset),
            Self::At(at) => shift.at = Some(at),
            Self::Begins | Self::Nothing => {}
        }
        Some(shift)
    }
}
