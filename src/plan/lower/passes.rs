//! Putting steps in order, and gathering those that read the same series.

use std::ops::RangeInclusive;

use windrow_kernels::Dialect;

use super::schedule::{Action, Link, Method, Origin, Pass, Step};
use crate::error::Result;
use crate::labels::{Grouping, TYPE_AND_UNIT};
use crate::plan::reach::{Query, Timing, finish_times};
use crate::plan::{Aggregate, Kind, Op, Plan};

/// `order` has every step after its inputs.
pub(super) fn actions(
    plan: &Plan,
    query: Query,
    steps: &[Step],
    mut order: Vec<usize>,
) -> Result<Vec<Action>> {
    // Steps of one stage and origin do not wait for each other. They go before the others of their stage.
    let place = |step: usize| (steps[step].stage, steps[step].origin().is_none(), steps[step].origin());
    order.sort_by_key(|&step| place(step));
    let mut actions = Vec::new();
    for together in order.chunk_by(|&a, &b| steps[a].origin().is_some() && place(a) == place(b)) {
        let step = together[0];
        match steps[step].method {
            Method::Read(origin) => {
                actions.extend(passes(plan, query, steps, origin, together)?.into_iter().map(Action::Read));
            }
            Method::Compute => actions.push(Action::Compute(step)),
            Method::Folded => {}
            Method::Stored(stored) => actions.push(Action::Stored(step, stored)),
            Method::EachPoint => actions.push(Action::EachPoint(step)),
            Method::At => actions.push(Action::At(step)),
        }
    }
    Ok(actions)
}

/// One pass for each stretch of time that `readers` need. `m - m offset 1y` must not ask for the year
/// between.
fn passes(plan: &Plan, query: Query, steps: &[Step], origin: Origin, readers: &[usize]) -> Result<Vec<Pass>> {
    let mut passes = Vec::new();
    for &reader in readers {
        let times_ms = times_read(plan, query, &steps[reader])?;
        passes.push(Pass { origin, steps: vec![reader], times_ms, labels: None });
    }
    passes.sort_by_key(|pass| *pass.times_ms.start());
    passes.dedup_by(|later, joined| {
        let is_near = are_near(&joined.times_ms, &later.times_ms);
        if is_near {
            joined.times_ms = *joined.times_ms.start()..=*joined.times_ms.end().max(later.times_ms.end());
            joined.steps.append(&mut later.steps);
        }
        is_near
    });
    for pass in &mut passes {
        pass.labels = labels_read(plan, steps, &pass.steps);
    }
    Ok(passes)
}

/// Whether the gap between two stretches of time is no longer than both together.
pub(crate) fn are_near(a: &RangeInclusive<i64>, b: &RangeInclusive<i64>) -> bool {
    let len = |times: &RangeInclusive<i64>| times.end().saturating_sub(*times.start());
    let gap = a.start().max(b.start()).saturating_sub(*a.end().min(b.end()));
    gap <= len(a).saturating_add(len(b))
}

fn times_read(plan: &Plan, query: Query, step: &Step) -> Result<RangeInclusive<i64>> {
    let node = &plan.nodes[step.node];
    match (step.rollup(plan), &node.op) {
        (Some(rollup), _) => Timing::new(query, &rollup.selection, node.dialect, step.grid)?.times(&rollup),
        (None, Op::Finish(finish)) => finish_times(&plan.nodes, finish, step.grid),
        (None, _) => Ok(step.grid.start()..=step.grid.end()),
    }
}

/// The labels that `readers` group by, if all their series go into such groups and nowhere else.
fn labels_read(plan: &Plan, steps: &[Step], readers: &[usize]) -> Option<Vec<String>> {
    let mut labels = Vec::new();
    for reader in readers.iter().map(|&reader| &steps[reader]) {
        let dialect = plan.nodes[reader.node].dialect;
        if reader.uses > 0 || plan.may_collide(&reader.rollup(plan)?, dialect) {
            return None;
        }
        // They tell whether series of one name may collide after all.
        if dialect == Dialect::PromQl {
            labels.extend(TYPE_AND_UNIT.map(str::to_owned));
        }
        let has_one_name = plan.scan_of(reader.node).and_then(|scan| plan.metric_of(scan)).is_some();
        for chain in &reader.folds {
            // At most the name is dropped on the way, so series stay distinct whatever their other labels.
            let ignores_labels = |link: &Link| match &plan.nodes[steps[link.step].node].op {
                Op::Binary(binary) => {
                    [binary.left, binary.right].iter().any(|&side| plan.kinds[side] == Kind::Scalar)
                }
                op => matches!(op, Op::Map { .. } | Op::Rollup(_)),
            };
            match &plan.nodes[steps[chain.aggregation].node].op {
                Op::Aggregate(Aggregate { function, grouping: Grouping::By(names), .. })
                    if function.reducer().is_some()
                        && chain.links.iter().all(|link| has_one_name && ignores_labels(link)) =>
                {
                    labels.extend_from_slice(names);
                }
                _ => return None,
            }
        }
    }
    Some(labels)
}
