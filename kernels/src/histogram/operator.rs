//! PromQL's operators at one point, where an operand is a histogram.

use super::calculator::Calculator;
use super::note::Note;
use super::trim::KeptSide;
use super::value::{Histogram, ResetHint, Value};
use crate::pointwise::Operator::{self, *};

/// Why an operator gives no point for these operands, whatever their counts.
pub fn why_dropped(operator: Operator, left: Value<'_>, right: Value<'_>) -> Option<Note> {
    use ResetHint::{No, Yes};
    match (left, operator, right) {
        (Value::Histogram(left), Add | Subtract, Value::Histogram(right)) => {
            if left.is_custom() != right.is_custom() {
                return Some(Note::ExponentialAndCustom);
            }
            matches!((left.hint, right.hint), (Yes, No) | (No, Yes)).then_some(Note::HintCollision)
        }
        (Value::Histogram(_), Equal | NotEqual, Value::Histogram(_))
        | (Value::Histogram(_), Multiply | Divide | TrimUpper | TrimLower, Value::Float(_))
        | (Value::Float(_), Multiply, Value::Histogram(_)) => None,
        (Value::Float(_), _, Value::Float(_)) if !operator.is_trim() => None,
        _ => Some(Note::InvalidOperands),
    }
}

impl Calculator {
    /// The result for two operands, of which at least one is a histogram. A comparison that `filters`
    /// gives the left one or nothing, and otherwise 0 or 1.
    pub fn apply<'a>(
        &'a mut self,
        operator: Operator,
        filters: bool,
        left: Value<'a>,
        right: Value<'a>,
    ) -> Option<Value<'a>> {
        if let Some(note) = why_dropped(operator, left, right) {
            return self.notes.refuse(note);
        }
        match (left, right) {
            (Value::Histogram(a), Value::Histogram(b)) if operator.is_comparison() => {
                let holds = (a == b) == (operator == Equal);
                return if filters { holds.then_some(left) } else { Some(Value::Float(f64::from(holds))) };
            }
            (Value::Histogram(left), Value::Histogram(right)) => {
                self.load(left);
                if operator == Add {
                    self.add(right)?;
                } else {
                    self.subtract(right)?;
                    self.set_hint(ResetHint::Gauge);
                }
                self.compact();
            }
            (Value::Histogram(histogram), Value::Float(number))
            | (Value::Float(number), Value::Histogram(histogram)) => {
                self.load_with_number(operator, histogram, number)
            }
            (Value::Float(_), Value::Float(_)) => return None,
        }
        Some(Value::Histogram(self.current()))
    }

    /// PromQL's unary minus.
    pub fn negate(&mut self, histogram: Histogram<'_>) -> Histogram<'_> {
        self.load(histogram);
        self.multiply(-1.0);
        self.current()
    }

    fn load_with_number(&mut self, operator: Operator, histogram: Histogram<'_>, number: f64) {
        match operator {
            TrimUpper => self.load_trimmed(histogram, KeptSide::UpTo(number)),
            TrimLower => self.load_trimmed(histogram, KeptSide::Above(number)),
            _ => {
                self.load(histogram);
                if operator == Divide {
                    self.divide(number);
                } else {
                    self.multiply(number);
                }
                self.compact();
            }
        }
    }
}
