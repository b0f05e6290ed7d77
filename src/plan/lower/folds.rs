//! Finding the aggregations that can take a rollup's series as they are produced.
//!
//! The steps between the two are *fused* if each maps one series to one, and nothing else uses its
//! result. In `sum(rate(m[5m]) * 60 > 1)`, each series then goes through both operators and into the
//! sum while it is in the cache, and no matrix is made.

use std::collections::BTreeMap;

use windrow_kernels::{Class, Dialect, Function};

use super::schedule::{Chain, Link, Method, Origin, Step};
use crate::plan::{Call, Kind, Math, Op, Operator, Plan, SetOperator, Side, Transform};

/// Which aggregations are moved into passes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folding {
    /// All that can be, with the steps below them. A run may find that two of their series could have
    /// the same labels, which only whole results can settle. It then starts again with `Direct`.
    Fused,
    /// Only aggregations that have an accumulator and are directly above a rollup.
    Direct,
    /// Like `Direct`, for series that lie on several machines. None of those can see whether two series
    /// collide, so a rollup whose series may is not folded.
    Distributed,
}

/// Sets the stage of each step, and moves aggregations into passes. `order` has every step after its inputs.
pub(super) fn fold_aggregations(plan: &Plan, steps: &mut [Step], order: &[usize], folding: Folding) {
    let mut readers = BTreeMap::<Origin, usize>::new();
    for origin in steps.iter().filter_map(Step::origin) {
        *readers.entry(origin).or_default() += 1;
    }
    for &position in order {
        let below = steps[position].needs().map(|input| steps[input].stage).max().unwrap_or(0);
        steps[position].stage = below + usize::from(steps[position].origin().is_some());
        if let Some((rollup, chain)) = longest_chain(plan, steps, position, folding, &readers) {
            fold(steps, rollup, chain);
        }
    }
}

/// The deepest rollup whose series the step `aggregation` can take, and their way to it.
fn longest_chain(
    plan: &Plan,
    steps: &[Step],
    aggregation: usize,
    folding: Folding,
    readers: &BTreeMap<Origin, usize>,
) -> Option<(usize, Chain)> {
    let Op::Aggregate(aggregate) = &plan.nodes[steps[aggregation].node].op else {
        return None;
    };
    let takes_series = match folding {
        Folding::Fused => !aggregate.function.row().needs_whole_input,
        Folding::Direct | Folding::Distributed => aggregate.function.reducer().is_some(),
    };
    if steps[aggregation].method != Method::Compute || !takes_series || aggregate.limit > 0 {
        return None;
    }
    let mut links = Vec::new();
    let mut side_inputs = steps[aggregation].inputs[1..].to_vec();
    let mut position = steps[aggregation].inputs[0];
    // The rollup, and how many of the links and the side inputs lie above it.
    let mut deepest = None;
    loop {
        let step = &steps[position];
        // A rollup can wait for its side inputs only if that holds up nothing else, and splits no scan.
        let can_wait = step.uses == 1
            && step.folds.is_empty()
            && step.origin().is_some_and(|origin| readers[&origin] == 1);
        if can_feed(plan, step, folding)
            && (can_wait || side_inputs.iter().all(|&side| steps[side].stage < step.stage))
        {
            deepest = Some((position, links.len(), side_inputs.len()));
        }
        // Only matrices say where their series are listed.
        let reads_listing = step.lists || step.inputs.iter().any(|&input| steps[input].lists);
        let is_free = folding == Folding::Fused && step.uses == 1 && step.folds.is_empty() && !reads_listing;
        let Some((input, operand)) = flowing_input(plan, step).filter(|_| is_free) else { break };
        let link = Link { step: position, operand };
        side_inputs.extend(link.other_inputs(step));
        links.push(link);
        position = input;
    }
    let (rollup, link_count, side_count) = deepest?;
    links.truncate(link_count);
    links.reverse();
    side_inputs.truncate(side_count);
    Some((rollup, Chain { links, aggregation, side_inputs }))
}

fn fold(steps: &mut [Step], rollup: usize, chain: Chain) {
    let after_sides = chain.side_inputs.iter().map(|&side| steps[side].stage + 1);
    let stage = after_sides.fold(steps[rollup].stage, usize::max);
    for position in chain.links.iter().map(|link| link.step).chain([chain.aggregation]) {
        steps[position].method = Method::Folded;
        steps[position].stage = stage;
    }
    steps[rollup].stage = stage;
    steps[rollup].uses -= 1;
    steps[rollup].folds.push(chain);
}

fn can_feed(plan: &Plan, step: &Step, folding: Folding) -> bool {
    let dialect = plan.nodes[step.node].dialect;
    let Some(rollup) = step.origin().and_then(|_| step.rollup(plan)) else {
        return false;
    };
    // Series that `timestamp` gives equal labels are compared point by point, so all are needed.
    let may_merge = matches!(rollup.function, Function::Timestamp | Function::StartTimestamp)
        && plan.metric_of(rollup.input).is_none();
    let must_meet = may_merge || (folding == Folding::Distributed && plan.may_collide(&rollup, dialect));
    !must_meet && has_one_output(dialect, rollup.function)
}

pub(super) fn has_one_output(dialect: Dialect, function: Function) -> bool {
    dialect.signature(function).is_some_and(|signature| signature.class() != Class::MultiOutput)
}

/// The step whose series `step` can take one by one, and which of its inputs that is, unless it is its
/// subquery. A series without points must give none, since a fused step cannot tell it from no series.
fn flowing_input(plan: &Plan, step: &Step) -> Option<(usize, Option<usize>)> {
    let node = &plan.nodes[step.node];
    let is_promql = node.dialect == Dialect::PromQl;
    let operand = match (step.method, &node.op) {
        (Method::Read(Origin::Subquery(inner)), Op::Rollup(rollup)) => {
            let maps_series =
                has_one_output(node.dialect, rollup.function) && rollup.function != Function::AbsentOverTime;
            return maps_series.then_some((inner, None));
        }
        (Method::Compute, Op::Map { function, .. }) if is_promql || *function != Math::Sgn => 0,
        (Method::Compute, Op::Relabel { .. }) => 0,
        (Method::Compute, Op::Call(Call { function: Transform::Labels(function), .. }))
            if function.only_rewrites() =>
        {
            0
        }
        (Method::Compute, Op::Histogram(histogram)) if histogram.function.is_native_only() => 0,
        (Method::Compute, Op::Set { operator, .. })
            if !matches!(operator, SetOperator::Or | SetOperator::Default) =>
        {
            0
        }
        (Method::Compute, Op::Binary(binary)) => {
            let matching = &binary.matching;
            match (plan.kinds[binary.left], plan.kinds[binary.right]) {
                // To MetricsQL, `1 ^ x` is 1 at a hole of `x`, but only if `x` has a value somewhere.
                (Kind::Vector, Kind::Scalar) if is_promql || binary.operator != Operator::Power => 0,
                (Kind::Vector, Kind::Scalar) if plan.constant(binary.right).is_some_and(|x| !x.is_nan()) => 0,
                (Kind::Scalar, Kind::Vector) if is_promql || !binary.reads_holes() => 1,
                (Kind::Vector, Kind::Vector)
                    if is_promql && matching.fill_left.or(matching.fill_right).is_none() =>
                {
                    usize::from(matching.many == Some(Side::Right))
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    Some((step.inputs[operand], Some(operand)))
}
