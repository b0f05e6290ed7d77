//! Making a partial, and finishing one. Both go through the same schedule, and do different actions of it.

use windrow_kernels::{Dialect, Grid, TimeUnit};

use super::state::{OTHER_TASKS, Partial, PartialOutput, PartialOutputs, TaskKey, refused};
use crate::error::{Error, Result};
use crate::exec::answer::Answer;
use crate::exec::context::Context;
use crate::exec::executor::Executor;
use crate::exec::read::{Coverage, TaskOutput};
use crate::exec::run::{Execution, conclude};
use crate::exec::sources::RunSources;
use crate::plan::lower::{Action, Folding, Lowering, Pass, PassInput, Schedule, Task, TaskId};
use crate::plan::reach::QueryGrid;
use crate::plan::{Finish, Op, Plan};
use crate::series::SeriesSet;
use crate::storage::Source;

/// Makes the outputs of one pass.
pub(super) type ReadPass<'a> =
    &'a mut dyn FnMut(Context<'_>, &Execution<'_>, &Schedule, &Pass) -> Result<PartialOutputs>;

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
        self.make_partial(plan, source, grid, &mut |context, execution, schedule, pass| {
            to_partial_outputs(context, schedule, execution.read(context, pass, Coverage::OneShard)?)
        })
    }

    /// The partial whose outputs `read` makes of each pass that scans.
    pub(super) fn make_partial(
        &self,
        plan: &Plan,
        source: &dyn Source,
        grid: Grid,
        read: ReadPass<'_>,
    ) -> Result<Partial> {
        self.with_context(plan, grid, |context| {
            let schedule = lower(plan, context.query)?;
            let mut execution = Execution::new(context, RunSources::new(&source), &schedule);
            let mut outputs = PartialOutputs::new();
            for action in &schedule.actions {
                if let Some(pass) = scanning_pass(action) {
                    outputs.extend(read(context, &execution, &schedule, pass)?);
                } else if let Action::Compute(id) | Action::EachPoint(id) = *action
                    && schedule.tasks[id].pass_depth == 0
                {
                    // The parameters of rollups are among the tasks that no pass precedes.
                    execution.perform(action)?;
                }
            }
            Ok(Partial {
                plan: plan.to_json(),
                query: context.query,
                outputs,
                findings: context.report.take(),
            })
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
        let Partial { plan: their_plan, query, mut outputs, findings } = partial;
        if their_plan != plan.to_json() {
            return Err(refused("it belongs to another plan"));
        }
        let no_series = SeriesSet::builder(TimeUnit::Milliseconds).build()?;
        self.clone().mode(query.mode).with_context(plan, query.grid, |context| {
            context.report.add(findings);
            let schedule = lower(plan, query)?;
            let mut execution = Execution::new(context, RunSources::new(&no_series), &schedule);
            for action in &schedule.actions {
                let Some(pass) = scanning_pass(action) else {
                    execution.perform(action)?;
                    continue;
                };
                let mut of_pass = Vec::new();
                for id in needed_tasks(&schedule, pass) {
                    of_pass.push((id, take_output(plan, &schedule.tasks[id], &mut outputs)?));
                }
                let memory = context.memory.new_account();
                execution.finish_pass(Context { memory: &memory, ..context }, pass, of_pass)?;
            }
            conclude(context, execution.into_results()?, &plan.roots)
        })
    }
}

/// The schedule of the query, if all its scans can be done first.
pub(super) fn lower(plan: &Plan, query: QueryGrid) -> Result<Schedule> {
    let schedule =
        Lowering::new(plan, query).with_folding(Folding::Distributed).lower(&plan.roots, query.grid)?;
    let unsupported = |what: &str| Err(Error::Unsupported(format!("in a partial run, {what}")));
    if plan.has_other_types() {
        return unsupported("a query that is a range or a string");
    }
    let reads_samples =
        |node| plan.nodes_below(node).into_iter().any(|below| plan.nodes[below].op.gives_samples());
    for action in &schedule.actions {
        if let Action::EachPoint(id) | Action::At(id) = *action
            && reads_samples(schedule.tasks[id].node)
        {
            return unsupported("a query that is run anew for each point, or at a computed time");
        }
        let Some(pass) = scanning_pass(action) else { continue };
        for &id in &pass.tasks {
            let task = &schedule.tasks[id];
            if task.needs_listing {
                return unsupported("an operator that sees empty series in the per-point mode");
            }
            if task.pass_depth > 1 {
                return unsupported("a rollup whose parameter depends on series");
            }
            if matches!(plan.nodes[task.node].op, Op::Finish(Finish { grouping: Some(_), .. })) {
                return unsupported("a quantile that pools the samples of several series");
            }
        }
    }
    Ok(schedule)
}

/// The pass of `action`, if it reads raw samples.
pub(super) fn scanning_pass(action: &Action) -> Option<&Pass> {
    match action {
        Action::Read(pass @ Pass { input: PassInput::Scan(_), .. }) => Some(pass),
        _ => None,
    }
}

/// The tasks of a pass whose results the rest of the plan takes.
fn needed_tasks(schedule: &Schedule, pass: &Pass) -> Vec<TaskId> {
    let mut needed = Vec::new();
    for &id in &pass.tasks {
        let task = &schedule.tasks[id];
        if task.uses > 0 {
            needed.push(id);
        }
        needed.extend(task.folds.iter().map(|path| path.aggregation));
    }
    needed
}

pub(super) fn task_key(plan: &Plan, task: &Task) -> TaskKey {
    TaskKey::new(plan.nodes[task.node].id, task.grid)
}

/// What a partial keeps of the `outputs` of a pass.
pub(super) fn to_partial_outputs(
    context: Context<'_>,
    schedule: &Schedule,
    outputs: Vec<(TaskId, TaskOutput)>,
) -> Result<PartialOutputs> {
    let mut kept = PartialOutputs::new();
    for (id, output) in outputs {
        let task = &schedule.tasks[id];
        let output = match output {
            // These rows were kept only to see whether two of them collide.
            TaskOutput::Rows { .. } if task.uses == 0 => {
                output.finish(context, task)?;
                continue;
            }
            TaskOutput::Rows { mut rows, .. } => {
                if context.plan.nodes[task.node].dialect == Dialect::PromQl {
                    rows.remove_empty_rows();
                }
                PartialOutput::Rows(Box::new(rows))
            }
            TaskOutput::Fold(fold) => PartialOutput::Totals(Box::new(fold.into_totals()?)),
            TaskOutput::Totals(totals) => PartialOutput::Totals(totals),
            TaskOutput::Listing(_) => continue,
        };
        kept.insert(task_key(context.plan, task), output);
    }
    Ok(kept)
}

fn take_output(plan: &Plan, task: &Task, outputs: &mut PartialOutputs) -> Result<TaskOutput> {
    let node = &plan.nodes[task.node];
    match (&node.op, outputs.remove(&task_key(plan, task))) {
        // Looking for equal labels also finds a series that lay on two nodes.
        (Op::Rollup(_) | Op::Finish(_), Some(PartialOutput::Rows(rows))) => {
            Ok(TaskOutput::Rows { rows: *rows, may_collide: true })
        }
        (Op::Aggregate(aggregate), Some(PartialOutput::Totals(totals)))
            if aggregate.function.reducer() == Some(totals.reducer) && node.dialect == totals.dialect =>
        {
            Ok(TaskOutput::Totals(totals))
        }
        _ => Err(refused(OTHER_TASKS)),
    }
}
