//! Finding the aggregations that can take a rollup's series as they are produced.

use windrow_kernels::{Class, Function};

use super::schedule::{Method, Step};
use crate::plan::{Op, Plan};

/// Moves each such aggregation into the pass of its rollup.
pub(super) fn fold_aggregations(plan: &Plan, steps: &mut [Step], is_distributed: bool) {
    for position in 0..steps.len() {
        let step = &steps[position];
        let Op::Aggregate(aggregate) = &plan.nodes[step.node].op else {
            continue;
        };
        if step.method != Method::Compute || aggregate.function.reducer().is_none() {
            continue;
        }
        let input = step.inputs[0];
        if can_feed(plan, &steps[input], is_distributed) {
            steps[position].method = Method::Folded;
            steps[input].folds.push(position);
            steps[input].uses -= 1;
        }
    }
}

fn can_feed(plan: &Plan, step: &Step, is_distributed: bool) -> bool {
    let dialect = plan.nodes[step.node].dialect;
    let Some(rollup) = step.origin().and_then(|_| step.rollup(plan)) else {
        return false;
    };
    // Series that `timestamp` gives equal labels are compared point by point, so all are needed.
    let may_merge = rollup.function == Function::Timestamp && plan.metric_of(rollup.input).is_none();
    let must_meet = may_merge || (is_distributed && plan.may_collide(&rollup, dialect));
    !must_meet
        && dialect.signature(rollup.function).is_some_and(|signature| signature.class() != Class::MultiOutput)
}
