//! Which nodes give other points in a range query than in instant queries.

use windrow_kernels::Dialect;

use crate::plan::{At, Clock, Duration, Kind, Node, Op, Plan, Rollup, Transform};

/// For each node, whether its points would differ if each were a query of its own, in a way that
/// the kernels' per-point mode does not cover.
pub(crate) fn depends_on_range(plan: &Plan) -> Vec<bool> {
    // A subquery's nodes see the outer query's bounds, so that dependence passes upwards.
    let mut uses_bounds: Vec<bool> = Vec::with_capacity(plan.nodes.len());
    for node in &plan.nodes {
        uses_bounds.push(names_bounds(node) || node.op.inputs().into_iter().any(|input| uses_bounds[input]));
    }
    let differs = |node: &Node| match node.dialect {
        Dialect::MetricsQl => sees_whole_series(plan, &node.op),
        _ => plan.limits_sorted_series(&node.op),
    };
    plan.nodes.iter().zip(uses_bounds).map(|(node, uses)| uses || differs(node)).collect()
}

/// Whether in MetricsQL a point of `op` depends on its inputs' other points, or on which series exist.
fn sees_whole_series(plan: &Plan, op: &Op) -> bool {
    match op {
        Op::Rollup(rollup) => plan.kinds[rollup.input] == Kind::Vector,
        Op::Binary(binary) => {
            plan.kinds[binary.right] == Kind::Vector
                && (binary.reads_holes() || plan.kinds[binary.left] == Kind::Vector)
        }
        Op::Set { .. } => true,
        Op::Aggregate(aggregate) => aggregate.function.row().depends_on_range,
        Op::Map { .. }
        | Op::Relabel { .. }
        | Op::Histogram(_)
        | Op::Info(_)
        | Op::Absent { .. }
        | Op::Sort { .. }
        | Op::Timestamp { .. }
        | Op::ToScalar { .. }
        | Op::ToVector { .. } => Transform::of(op).is_some_and(|transform| transform.row().depends_on_range),
        Op::Scan { .. }
        | Op::Stored { .. }
        | Op::Number(_)
        | Op::Text(_)
        | Op::Clock(_)
        | Op::Panes { .. }
        | Op::Segment { .. }
        | Op::Finish(_) => false,
    }
}

fn names_bounds(node: &Node) -> bool {
    match &node.op {
        Op::Clock(Clock::Time) => false,
        Op::Clock(Clock::Step) => node.dialect == Dialect::PromQl,
        Op::Clock(Clock::Start | Clock::End | Clock::Range) => true,
        Op::Rollup(Rollup { selection, .. }) => {
            let mut durations = selection.window.iter().chain(&selection.step).chain([&selection.offset]);
            matches!(selection.at, Some(At::Start | At::End))
                || durations.any(|duration| matches!(duration, Duration::Seconds(_)))
        }
        _ => false,
    }
}
