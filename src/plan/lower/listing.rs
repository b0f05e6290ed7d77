//! Which steps of MetricsQL's per-point mode must say where their series are *listed*.
//!
//! An instant query lists a series that has a recent sample, even if it gives no value. Some operators tell
//! such a series from none: `rate(m[1m]) default 0` gives 0 for it. Knowing that at each point costs another
//! pass over the timestamps, so it is found only below those operators.

use windrow_kernels::Dialect;

use crate::plan::{Kind, Op, Plan, SetOperator, Transform};

/// Whether the node at `position` needs to know where the series of its `nth` input are listed. `lists` says
/// whether it must tell that of its own.
pub(super) fn needs_listing(plan: &Plan, position: usize, nth: usize, input: usize, lists: bool) -> bool {
    let is_metricsql = |node: usize| plan.nodes[node].dialect == Dialect::MetricsQl;
    if plan.kinds[input] != Kind::Vector || !is_metricsql(position) || !is_metricsql(input) {
        return false;
    }
    match &plan.nodes[position].op {
        // Arithmetic removes empty series first.
        Op::Binary(binary) if !binary.operator.is_comparison() => false,
        Op::Binary(binary) => match (plan.kinds[binary.left], plan.kinds[binary.right]) {
            (Kind::Vector, Kind::Vector) => true,
            (Kind::Scalar, _) => lists || binary.reads_holes(),
            _ => lists,
        },
        // A lone series without labels on the right of the last three matches all others.
        Op::Set { operator, .. } => match operator {
            SetOperator::And => false,
            SetOperator::Or | SetOperator::Unless => lists,
            SetOperator::If => nth == 1,
            SetOperator::IfNot => lists || nth == 1,
            SetOperator::Default => true,
        },
        Op::Aggregate(aggregate) => lists && plan.keeps_empty_groups(aggregate),
        Op::Histogram(_) => true,
        Op::Absent { .. } => false,
        op => Transform::of(op).is_some_and(|transform| lists || transform.row().sees_empty_series),
    }
}
