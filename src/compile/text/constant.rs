//! MetricsQL's operators between two written numbers or strings, which are applied before the query runs
//! and have rules of their own for NaN.

use crate::plan::{Operator, SetOperator};

pub(super) fn calculate(operator: Operator, returns_bool: bool, left: f64, right: f64) -> f64 {
    let holds = match operator {
        // Here NaN equals itself.
        Operator::Equal | Operator::NotEqual if left.is_nan() && right.is_nan() => {
            operator == Operator::Equal
        }
        Operator::Power if left.is_nan() => return f64::NAN,
        _ if operator.is_comparison() => operator.apply(left, right) == 1.0,
        _ => return operator.apply(left, right),
    };
    match (returns_bool, holds) {
        (true, _) => f64::from(holds),
        (false, true) => left,
        (false, false) => f64::NAN,
    }
}

/// A comparison of bytes. It gives 1 if it holds, and otherwise NaN, or with `bool` 0.
pub(super) fn compare_strings(operator: Operator, returns_bool: bool, left: &str, right: &str) -> f64 {
    let sign = f64::from(left.cmp(right) as i8);
    let holds = operator.apply(sign, 0.0);
    if holds == 1.0 || returns_bool { holds } else { f64::NAN }
}

pub(super) fn choose(operator: SetOperator, left: f64, right: f64) -> f64 {
    match operator {
        SetOperator::Or | SetOperator::Default if left.is_nan() => right,
        SetOperator::Or | SetOperator::Default => left,
        SetOperator::And | SetOperator::If if !right.is_nan() => left,
        SetOperator::IfNot if right.is_nan() => left,
        SetOperator::And | SetOperator::If | SetOperator::IfNot | SetOperator::Unless => f64::NAN,
    }
}
