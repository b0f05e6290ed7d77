//! Making a partial, and finishing one. Both go through the same schedule, and do different actions of it.

use windrow_kernels::{Dialect, Grid, TimeUnit};

use super::state::{OTHER_STEPS, Part, Partial, Parts, StepKey, refused};
use crate::error::{Error, Result};
use crate::exec::answer::Answer;
use crate::exec::context::Context;
use crate::exec::executor::Executor;
use crate::exec::inputs::Inputs;
use crate::exec::read::Output;
use crate::exec::run::{Run, conclude};
use crate::plan::lower::{Action, Folding, Lowering, Origin, Pass, Schedule, Step};
use crate::plan::reach::Query;
use crate::plan::{Finish, Op, Plan};
use crate::series::SeriesSet;
use crate::storage::Source;

/// Makes the parts of one pass.
pub(super) type ReadPass<'a> = &'a mut dyn FnMut(Context<'_>, &Run<'_>, &Schedule, &Pass) -> Result<Parts>;

impl Executor {
    /// Runs the part of `plan` that reads series, on those of one node. See [`Partial`].
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run). A plan that cannot be cut in two is [`Error::Unsupported`], whatever
    /// the series; run it on a source that has them all. That is so if a rollup's parameter depends on
    /// series, if a quantile pools samples across series, or if in per-point mode a node that reads
    /// series has to be run anew for each point.
    pub fn run_partial(&self, plan: &Plan, source: &dyn Source, grid: Grid) -> Result<Partial> {
        self.make_partial(plan, source, grid, &mut |context, run, schedule, pass| {
            parts_of(context, schedule, run.read(context, pass, true)?)
        })
    }

    /// The partial whose parts `read` makes of each pass that scans.
    pub(super) fn make_partial(
        &self,
        plan: &Plan,
        source: &dyn Source,
        grid: Grid,
        read: ReadPass<'_>,
    ) -> Result<Partial> {
        self.with_context(plan, grid, |context| {
            let schedule = lower(plan, context.query)?;
            let mut run = Run::new(context, Inputs::new(&source), &schedule);
            let mut parts = Parts::new();
            for action in &schedule.actions {
                match (action, scanning_pass(action)) {
                    (_, Some(pass)) => parts.extend(read(context, &run, &schedule, pass)?),
                    // The parameters of rollups are among the steps that no pass precedes.
                    (&(Action::Compute(step) | Action::EachPoint(step)), _)
                        if schedule.steps[step].stage == 0 =>
                    {
                        run.perform(action)?;
                    }
                    _ => {}
                }
            }
            Ok(Partial { plan: plan.to_json(), query: context.query, parts, findings: context.report.take() })
        })
    }

    /// Runs the rest of `plan` on the [merged](Partial::merge) partials of all nodes, with their grid and
    /// mode. The answer has their warnings, and the sum of their statistics.
    ///
    /// # Errors
    ///
    /// If the partial is of another plan, a query fails on its series, a limit is passed, or the run is
    /// stopped.
    pub fn finish(&self, plan: &Plan, partial: Partial) -> Result<Answer> {
        let Partial { plan: their_plan, query, mut parts, findings } = partial;
        if their_plan != plan.to_json() {
            return Err(refused("it belongs to another plan"));
        }
        let no_series = SeriesSet::builder(TimeUnit::Milliseconds).build()?;
        self.clone().mode(query.mode).with_context(plan, query.grid, |context| {
            context.report.add(findings);
            let schedule = lower(plan, query)?;
            let mut run = Run::new(context, Inputs::new(&no_series), &schedule);
            for action in &schedule.actions {
                let Some(pass) = scanning_pass(action) else {
                    run.perform(action)?;
                    continue;
                };
                let outputs = needed_steps(&schedule, pass)
                    .map(|step| Ok((step, take_output(plan, &schedule.steps[step], &mut parts)?)));
                let memory = context.memory.another();
                run.take_outputs(
                    Context { memory: &memory, ..context },
                    pass,
                    outputs.collect::<Result<_>>()?,
                )?;
            }
            conclude(context, run.into_results()?, &plan.roots)
        })
    }
}

/// The schedule of the query, if all its scans can be done first.
pub(super) fn lower(plan: &Plan, query: Query) -> Result<Schedule> {
    let schedule =
        Lowering::new(plan, query).with_folding(Folding::Distributed).lower(&plan.roots, query.grid)?;
    let unsupported = |what: &str| Err(Error::Unsupported(format!("in a partial run, {what}")));
    if plan.has_other_types() {
        return unsupported("a query that is a range or a string");
    }
    for action in &schedule.actions {
        if let Action::EachPoint(step) | Action::At(step) = *action
            && plan
                .nodes_below(schedule.steps[step].node)
                .into_iter()
                .any(|node| plan.nodes[node].op.gives_samples())
        {
            return unsupported("a query that is run anew for each point, or at a computed time");
        }
        for step in
            scanning_pass(action).into_iter().flat_map(|pass| &pass.steps).map(|&step| &schedule.steps[step])
        {
            if step.lists {
                return unsupported("an operator that sees empty series in the per-point mode");
            }
            if step.stage > 1 {
                return unsupported("a rollup whose parameter depends on series");
            }
            if matches!(plan.nodes[step.node].op, Op::Finish(Finish { grouping: Some(_), .. })) {
                return unsupported("a quantile that pools the samples of several series");
            }
        }
    }
    Ok(schedule)
}

pub(super) fn scanning_pass(action: &Action) -> Option<&Pass> {
    match action {
        Action::Read(pass @ Pass { origin: Origin::Scan(_), .. }) => Some(pass),
        _ => None,
    }
}

/// The steps of a pass whose results the rest of the plan takes.
fn needed_steps(schedule: &Schedule, pass: &Pass) -> impl Iterator<Item = usize> {
    pass.steps.iter().flat_map(|&position| {
        let step = &schedule.steps[position];
        (step.uses > 0)
            .then_some(position)
            .into_iter()
            .chain(step.folds.iter().map(|chain| chain.aggregation))
    })
}

pub(super) fn key(plan: &Plan, step: &Step) -> StepKey {
    StepKey::new(plan.nodes[step.node].id, step.grid)
}

/// What a partial keeps of the `outputs` of a pass.
pub(super) fn parts_of(
    context: Context<'_>,
    schedule: &Schedule,
    outputs: Vec<(usize, Output)>,
) -> Result<Parts> {
    let mut parts = Parts::new();
    for (position, output) in outputs {
        let step = &schedule.steps[position];
        let part = match output {
            // These rows were kept only to see whether two of them collide.
            Output::Rows { .. } if step.uses == 0 => {
                output.finish(context, step)?;
                continue;
            }
            Output::Rows { mut rows, .. } => {
                if context.plan.nodes[step.node].dialect == Dialect::PromQl {
                    rows.remove_empty_rows();
                }
                Part::Rows(Box::new(rows))
            }
            Output::Fold(fold) => Part::Totals(Box::new(fold.into_totals()?)),
            Output::Totals(totals) => Part::Totals(totals),
            Output::Listing(_) => continue,
        };
        parts.insert(key(context.plan, step), part);
    }
    Ok(parts)
}

fn take_output(plan: &Plan, step: &Step, parts: &mut Parts) -> Result<Output> {
    let node = &plan.nodes[step.node];
    match (&node.op, parts.remove(&key(plan, step))) {
        // Looking for equal labels also finds a series that lay on two nodes.
        (Op::Rollup(_) | Op::Finish(_), Some(Part::Rows(rows))) => {
            Ok(Output::Rows { rows: *rows, may_collide: true })
        }
        (Op::Aggregate(aggregate), Some(Part::Totals(totals)))
            if aggregate.function.reducer() == Some(totals.reducer) && node.dialect == totals.dialect =>
        {
            Ok(Output::Totals(totals))
        }
        _ => Err(refused(OTHER_STEPS)),
    }
}
