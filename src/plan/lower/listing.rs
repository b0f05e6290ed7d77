//! Which tasks of MetricsQL's per-point mode must say where their series are *listed*.
//!
//! An instant query lists a series that has a recent sample, even if it gives no value. Some operators tell
//! such a series from a missing one: `rate(m[1m]) default 0` gives 0 for it. Knowing that at each point costs
//! another pass over the timestamps, so it is found only below those operators.

use windrow_kernels::Dialect;

use crate::plan::{NodeIndex, NodeKind, Op, Plan, SetOperator, Transform};

/// Whether the node at `position` needs to know where the series of its `nth` input, the node `input`, are
/// listed. `needs_listing` says whether its own result needs a listing.
pub(super) fn input_needs_listing(
    plan: &Plan,
    position: NodeIndex,
    nth: usize,
    input: NodeIndex,
    needs_listing: bool,
) -> bool {
    let is_metricsql = |node: NodeIndex| plan.nodes[node].dialect == Dialect::MetricsQl;
    if plan.kinds[input] != NodeKind::Vector || !is_metricsql(position) || !is_metricsql(input) {
        return false;
    }
    match &plan.nodes[position].op {
        // Arithmetic removes empty series first.
        Op::Binary(binary) if !binary.operator.is_comparison() => false,
        Op::Binary(binary) => match (plan.kinds[binary.left], plan.kinds[binary.right]) {
            (NodeKind::Vector, NodeKind::Vector) => true,
            (NodeKind::Scalar, _) => needs_listing || binary.reads_holes(),
            _ => needs_listing,
        },
        // A lone series without labels on the right of the last three matches all others.
        Op::Set { operator, .. } => match operator {
            SetOperator::And => false,
            SetOperator::Or | SetOperator::Unless => needs_listing,
            SetOperator::If => nth == 1,
            SetOperator::IfNot => needs_listing || nth == 1,
            SetOperator::Default => true,
        },
        Op::Aggregate(aggregate) => needs_listing && plan.keeps_empty_groups(aggregate),
        Op::Histogram(_) => true,
        Op::Absent { .. } => false,
        op => Transform::of(op).is_some_and(|transform| needs_listing || transform.row().sees_empty_series),
    }
}
