//! Which nodes give other points in a range query than in instant queries.

use windrow_kernels::Dialect;

use crate::plan::{
    Aggregate, Aggregation, At, ByNode, Call, Clock, Duration, Node, NodeKind, Op, Plan, Rollup,
};

/// For each node, whether its points would differ if each were a query of its own, in a way that
/// the per-point mode of the kernels and the operators does not cover.
pub(crate) fn depends_on_range(plan: &Plan) -> ByNode<bool> {
    // A subquery's nodes see the outer query's bounds, so that dependence passes upwards.
    let mut uses_bounds: ByNode<bool> = ByNode::with_capacity(plan.nodes.len());
    for node in plan.nodes.iter() {
        uses_bounds.push(names_bounds(node) || node.op.inputs().into_iter().any(|input| uses_bounds[input]));
    }
    let differs = |node: &Node| match node.dialect {
        Dialect::MetricsQl => needs_own_queries(plan, &node.op),
        _ => plan.limits_sorted_series(&node.op),
    };
    plan.nodes.iter().zip(uses_bounds).map(|(node, uses_bounds)| uses_bounds || differs(node)).collect()
}

/// Whether MetricsQL's per-point mode must run `op` as a query of its own at each point. Other operators know
/// that mode, and treat each point of their matrices as such a query.
fn needs_own_queries(plan: &Plan, op: &Op) -> bool {
    let of_call = |call: &Call| {
        let row = call.function.row();
        row.runs_for_each_point || (row.writes_numbers_in_labels && !plan.are_constants(&call.parameters))
    };
    match op {
        Op::Rollup(rollup) => plan.kinds[rollup.input] == NodeKind::Vector,
        Op::At { .. } => true,
        Op::Call(call) => of_call(call),
        Op::Histogram(histogram) => of_call(&histogram.to_metricsql()),
        Op::Aggregate(Aggregate { function: Aggregation::Quantiles, parameter, .. })
            if !plan.are_constants(parameter.as_slice()) =>
        {
            true
        }
        // These read the order of their series.
        Op::Aggregate(aggregate) => aggregate.function == Aggregation::Any || aggregate.limit > 0,
        _ => false,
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
