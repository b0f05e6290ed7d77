//! Which MetricsQL subqueries may share their inner points among the instant queries of the per-point mode.

use windrow_kernels::{Dialect, Function};

use super::folds::has_one_output;
use crate::plan::{
    Aggregation, BucketFunction, Clock, Duration, LabelFunction, Math, NodeIndex, NodeKind, Op, Operator,
    Plan, Rollup, SetOperator, Transform,
};

/// Whether `node` is a subquery whose inner values at one time follow from rollups at that time alone.
///
/// That is not enough by itself. A run also checks the series, and falls back to a point's own query wherever
/// sharing could change the answer.
pub(crate) fn may_share_inner_points(plan: &Plan, node: NodeIndex) -> bool {
    let Op::Rollup(subquery) = &plan.nodes[node].op else { return false };
    let is_local = |node: NodeIndex| {
        plan.nodes[node].dialect == Dialect::MetricsQl && reads_only_its_time(plan, &plan.nodes[node].op)
    };
    plan.nodes[node].dialect == Dialect::MetricsQl
        && plan.kinds[subquery.input] == NodeKind::Vector
        && is_plain(plan, subquery)
        && plan.nodes_below(subquery.input).into_iter().all(is_local)
}

fn is_plain(plan: &Plan, rollup: &Rollup) -> bool {
    let selection = &rollup.selection;
    let mut durations = selection.window.iter().chain(&selection.step).chain([&selection.offset]);
    selection.at.is_none()
        && !durations.any(|duration| matches!(duration, Duration::Seconds(_)))
        && plan.are_constants(&rollup.parameters)
        && has_one_output(Dialect::MetricsQl, rollup.function)
        && rollup.function != Function::AbsentOverTime
}

/// Whether the values of `op` at one time follow from its inputs' values at that time.
fn reads_only_its_time(plan: &Plan, op: &Op) -> bool {
    match op {
        Op::Scan { .. } | Op::Stored { .. } | Op::Number(_) | Op::Clock(Clock::Time | Clock::Step) => true,
        Op::Relabel { .. } | Op::ToVector { .. } | Op::Absent { .. } => true,
        Op::Rollup(rollup) => plan.kinds[rollup.input] == NodeKind::Samples && is_plain(plan, rollup),
        Op::Map { function, .. } => *function != Math::Sgn,
        Op::Call(call) => match call.function {
            Transform::Labels(LabelFunction::Match | LabelFunction::Mismatch | LabelFunction::Equal) => true,
            Transform::Labels(function) => function.only_rewrites(),
            function => function == Transform::Buckets(BucketFunction::Quantile),
        },
        // A variance asks how many series a group has in the whole query.
        Op::Aggregate(aggregate) => {
            use Aggregation::*;
            let function = aggregate.function;
            aggregate.limit == 0
                && matches!(
                    function,
                    Sum | Avg | Min | Max | Count | Group | Sum2 | Geomean | Quantile | Median
                )
        }
        Op::Binary(binary) => {
            let fills = binary.matching.fill_left.or(binary.matching.fill_right).is_some();
            let has_no_hole = plan.constant(binary.right).is_some_and(|number| !number.is_nan());
            let is_power_of_hole = binary.operator == Operator::Power && !has_no_hole;
            !fills
                && !is_power_of_hole
                && (!binary.reads_holes() || plan.kinds[binary.right] == NodeKind::Scalar)
        }
        Op::Set { operator, .. } => {
            matches!(operator, SetOperator::And | SetOperator::Or | SetOperator::Unless)
        }
        _ => false,
    }
}
