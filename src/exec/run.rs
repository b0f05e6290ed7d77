//! The run loop: from a plan to the matrices of its queries.
//!
//! [Lowering](crate::plan::lower) turns the plan into a *schedule*. A schedule has *tasks*, each a node on a
//! grid, and a list of *actions* that compute them, ordered so that every input is ready before it is needed.
//! An [`Execution`] performs one action after another. All parallel work happens within an action.
//!
//! A task's result is a matrix. The schedule knows how many *uses* it has, and [`Results`] holds it until the
//! last use has taken it, so memory follows what is still needed. A task without uses makes no matrix.
//!
//! ```text
//! sum(rate(m[5m]) * 60) / max(avg_over_time(m[5m]))
//!
//!    action    what it does                               results held afterwards
//! 1  Compute   the scalar 60                              60
//! 2  Read      one scan of m, and for each series:        sum, max
//!                rate ─▶ * 60 ─▶ added to the sum
//!                avg_over_time ─▶ added to the max
//! 3  Compute   sum / max, which takes both                the quotient, which is the answer
//! ```
//!
//! Action 2 is a *pass*, which [`read`](mod@super::read) explains. The aggregations are *folded* into it:
//! they take the series as they are evaluated, so the rates of all series need not be held at once. The
//! `* 60` on the way is *fused*: it too is applied series by series.
//!
//! A fused task never sees two series together, so it cannot merge or refuse two that end up with equal
//! labels, as PromQL must. It fails instead, and [`evaluate`] starts again, once, with a schedule that fuses
//! nothing. That schedule still folds an aggregation such as `sum` that stands directly above its rollup.
//!
//! Three other actions serve special cases:
//!
//! | Action | When | What it does |
//! |---|---|---|
//! | `EachPoint` | The per-point mode needs an instant query for each point | Runs the task once per point |
//! | `At` | MetricsQL's `@` has a computed time | Runs its input at that time |
//! | `Stored` results | The caller keeps results of the node | Takes them, and runs the node for the rest |
//! | `Stored` states | The caller keeps summaries of the node's segments | Reads the function from those |
//!
//! To run a node, the first three call [`evaluate`] again, so runs nest.

use std::sync::Arc;
use std::time::Instant;

use windrow_kernels::{Dialect, Grid};

use super::answer::Answer;
use super::context::Context;
use super::ops;
use super::read::{self, Coverage, FinishTasks, PassReaders, RollupListing, TaskOutput};
use super::results::Results;
use super::shared_subquery::shared_subquery;
use super::sources::RunSources;
use super::stitch::Stitcher;
use crate::error::{Error, Result};
use crate::plan::lower::{Action, Folding, Lowering, Pass, Schedule, StoredKind, Task, TaskId};
use crate::plan::reach::QueryGrid;
use crate::plan::{NodeIndex, Op, Plan};
use crate::series::{Matrix, Presence};

/// Lowers `nodes` on `grid`, performs the schedule, and returns a matrix for each node.
///
/// The node `ignore_stored` is computed even if its results are stored. That is how a nested run fills a gap
/// in those results without asking for them again.
pub(super) fn evaluate(
    context: Context<'_>,
    sources: RunSources<'_>,
    nodes: &[NodeIndex],
    grid: Grid,
    ignore_stored: Option<NodeIndex>,
) -> Result<Vec<Matrix>> {
    let fused = lower(context, sources, nodes, grid, ignore_stored, Folding::Fused)?;
    let mut execution = Execution::new(context, sources, &fused);
    for action in &fused.actions {
        match execution.perform(action) {
            Ok(()) => {}
            Err(error) if may_be_due_to_fusion(&error, context.plan, &fused, action) => {
                // Gives back the memory of the results so far.
                drop(execution);
                let unfused = lower(context, sources, nodes, grid, ignore_stored, Folding::Unfused)?;
                return Execution::new(context, sources, &unfused).perform_all();
            }
            Err(error) => return Err(error),
        }
    }
    execution.into_results()
}

/// The schedule for [`evaluate`], which leaves out the nodes below what the caller has stored.
fn lower(
    context: Context<'_>,
    sources: RunSources<'_>,
    nodes: &[NodeIndex],
    grid: Grid,
    ignore_stored: Option<NodeIndex>,
    folding: Folding,
) -> Result<Schedule> {
    let lowering = Lowering::new(context.plan, context.query).with_folding(folding);
    let Some(stored) = sources.stored else {
        return lowering.lower(nodes, grid);
    };
    let lookup = |node, takes_results| {
        let may_use_results = takes_results && ignore_stored != Some(node);
        stored.stored(node, may_use_results)
    };
    lowering.with_stored(&lookup).lower(nodes, grid)
}

/// Whether `action` might succeed without fusion. Fused tasks fail on labels that only might conflict.
fn may_be_due_to_fusion(error: &Error, plan: &Plan, schedule: &Schedule, action: &Action) -> bool {
    let is_about_labels = matches!(error, Error::DuplicateSeries { .. } | Error::Matching { .. });
    is_about_labels && matches!(action, Action::Read(pass) if schedule.may_fail_on_equal_labels(plan, pass))
}

/// Makes an answer of the `results` of the nodes `roots`. It drops series without points, and refuses a
/// MetricsQL result in which labels repeat: that dialect allows repeats only below the root.
pub(crate) fn conclude(
    context: Context<'_>,
    mut results: Vec<Matrix>,
    roots: &[NodeIndex],
) -> Result<Answer> {
    for (matrix, &root) in results.iter_mut().zip(roots) {
        matrix.remove_empty_rows();
        if context.plan.nodes[root].dialect == Dialect::MetricsQl {
            ops::expect_distinct_labels(context, matrix)?;
        }
    }
    Ok(Answer { results, findings: context.report.take() })
}

/// A schedule that is being performed, with the results that its remaining actions need.
pub(super) struct Execution<'a> {
    context: Context<'a>,
    sources: RunSources<'a>,
    schedule: &'a Schedule,
    results: Results<'a>,
}

impl<'a> Execution<'a> {
    pub(super) fn new(context: Context<'a>, sources: RunSources<'a>, schedule: &'a Schedule) -> Self {
        Self { context, sources, schedule, results: Results::new(schedule) }
    }

    /// Performs every action in turn, and returns the results of the roots.
    fn perform_all(mut self) -> Result<Vec<Matrix>> {
        for action in &self.schedule.actions {
            self.perform(action)?;
        }
        self.into_results()
    }

    /// Performs the next action of the schedule, and keeps the results of its tasks.
    ///
    /// Each action has its own memory account, so what it reserved is given back when it ends. Its results
    /// move to accounts of their own.
    pub(super) fn perform(&mut self, action: &Action) -> Result<()> {
        let sources = self.sources;
        match *action {
            Action::Read(ref pass) => {
                let memory = self.context.memory.new_account();
                let context = Context { memory: &memory, ..self.context };
                let outputs = self.read(context, pass, Coverage::AllSeries)?;
                self.finish_pass(context, pass, outputs)
            }
            Action::Compute(id) => self.perform_task(id, |context, task, operands| {
                ops::compute(context, task.node, task.grid, task.needs_listing, operands)
            }),
            Action::EachPoint(id) => {
                self.perform_task(id, |context, task, _| each_point(context, sources, task))
            }
            Action::At(id) => {
                // The only operand of this task is the time. The expression is run once that is known.
                self.perform_task(id, |context, task, operands| at(context, sources, task, &operands[0]))
            }
            Action::Stored(id, kind) => self.perform_task(id, |context, task, parameters| match kind {
                StoredKind::Results => stored_results(context, sources, task),
                StoredKind::States => finish_stored_states(context, sources, task, &parameters),
            }),
        }
    }

    /// The first half of a pass: goes through its series, and returns the output of each task.
    pub(super) fn read(
        &self,
        context: Context<'_>,
        pass: &Pass,
        coverage: Coverage,
    ) -> Result<Vec<(TaskId, TaskOutput)>> {
        context.workers.check()?;
        read::read(context, self.sources.scanner, pass, &self.schedule.tasks, &self.results, coverage)
    }

    /// The readers of a pass, for a caller that gives them the series itself.
    pub(super) fn readers(&self, context: Context<'_>, pass: &Pass) -> Result<PassReaders> {
        PassReaders::new(context, pass, &self.schedule.tasks, &self.results)
    }

    /// The second half of a pass: `outputs` become the results of their tasks, and the results that the pass
    /// needed are released. If a query is sharded, each shard does the first half, and the process
    /// that merges their outputs does the second.
    pub(super) fn finish_pass(
        &mut self,
        context: Context<'_>,
        pass: &Pass,
        outputs: Vec<(TaskId, TaskOutput)>,
    ) -> Result<()> {
        let tasks = &self.schedule.tasks;
        let mut finished = Vec::new();
        let mut listings = Vec::new();
        for (id, output) in outputs {
            match output {
                TaskOutput::Listing(listing) => listings.push((id, listing)),
                _ => finished.push((id, output.finish(context, &tasks[id])?)),
            }
        }
        for (rollup, listing) in listings {
            for (id, result) in &mut finished {
                attach_listing(context.plan, &tasks[*id], result, rollup, &listing);
            }
        }
        for dependency in pass.tasks.iter().flat_map(|&id| tasks[id].dependencies()) {
            context.recycle(self.results.take(dependency, context.memory));
        }
        for (id, result) in finished {
            self.results.put(&tasks[id], result, self.context.memory.new_account());
        }
        Ok(())
    }

    /// Computes one task: gives `work` the results of its inputs, and keeps the matrix that `work` returns.
    fn perform_task(
        &mut self,
        id: TaskId,
        work: impl FnOnce(Context<'_>, &Task, Vec<Arc<Matrix>>) -> Result<Matrix>,
    ) -> Result<()> {
        self.context.workers.check()?;
        let started = Instant::now();
        let task = &self.schedule.tasks[id];
        let memory = self.context.memory.new_account();
        let operands = task.inputs.iter().map(|&input| self.results.take(input, &memory)).collect();
        let result = work(Context { memory: &memory, ..self.context }, task, operands)?;
        self.results.put(task, result, self.context.memory.new_account());
        self.context.report.add_time(self.context.plan.nodes[task.node].id, started.elapsed());
        Ok(())
    }

    /// The results of the roots, once every action is done.
    pub(super) fn into_results(mut self) -> Result<Vec<Matrix>> {
        let context = self.context;
        self.schedule.roots.iter().map(|&root| context.own(self.results.take(root, context.memory))).collect()
    }
}

/// Gives the `result` of `task` the `listing` of the task `rollup`, if it needs one and is that rollup or an
/// aggregation directly above it. The [parent module](super) says what a listing is.
fn attach_listing(plan: &Plan, task: &Task, result: &mut Matrix, rollup: TaskId, listing: &RollupListing) {
    if !task.needs_listing {
        return;
    }
    if task.id == rollup {
        result.set_listing(listing.listed.iter().cloned());
    } else if let Op::Aggregate(aggregate) = &plan.nodes[task.node].op
        && task.inputs[0] == rollup
        && plan.keeps_empty_groups(aggregate)
    {
        ops::list_groups(result, &aggregate.grouping, &listing.labels, &listing.listed);
    }
}

/// The result of `node` from a nested run. It is computed even if its results are stored.
fn compute_node(
    context: Context<'_>,
    sources: RunSources<'_>,
    node: NodeIndex,
    grid: Grid,
) -> Result<Matrix> {
    Ok(evaluate(context, sources, &[node], grid, Some(node))?.remove(0))
}

/// The result of `task` as an instant query at each point. Points that a [shared
/// subquery](mod@super::shared_subquery) can answer together are left to it, and each of the others is a
/// nested run.
fn each_point(context: Context<'_>, sources: RunSources<'_>, task: &Task) -> Result<Matrix> {
    let shared =
        shared_subquery(context, task, |context, node, grid| compute_node(context, sources, node, grid))?;
    let (mut result, answered) = shared.unwrap_or((Matrix::empty(task.grid), Presence::default()));
    let stitcher = if task.needs_listing { Stitcher::with_listing() } else { Stitcher::default() };
    let remaining = stitcher.each_point(context, task.node, task.grid, |point, time| {
        if answered.has(point) {
            return Ok(None);
        }
        let query = QueryGrid::instant(time)?;
        let memory = context.memory.new_account();
        compute_node(Context { query, memory: &memory, ..context }, sources, task.node, query.grid).map(Some)
    })?;
    if result.is_empty() {
        return Ok(remaining);
    }
    result.append(&remaining);
    Ok(result)
}

/// MetricsQL's `@`: an instant query at the first value of `time`, copied to every point.
fn at(context: Context<'_>, sources: RunSources<'_>, task: &Task, time: &Matrix) -> Result<Matrix> {
    let Some((_, seconds)) = time.row(0).present().next() else {
        return Err(Error::Value("the time of `@` has no value".to_owned()));
    };
    let time_ms = crate::plan::truncate(seconds * 1e3)?;
    let expression = context.plan.nodes[task.node].op.inputs()[0];
    let instant = compute_node(context, sources, expression, Grid::new(time_ms, time_ms, task.grid.step())?)?;
    let mut result = context.dense_matrix(instant.labels.clone(), task.grid)?;
    for (mut out, row) in result.all_rows_mut().zip(instant.rows()) {
        out.fill_with(|_| row.get(0));
    }
    Ok(result)
}

/// The results that the caller keeps for `task`. A nested run computes any that are missing.
fn stored_results(context: Context<'_>, sources: RunSources<'_>, task: &Task) -> Result<Matrix> {
    let compute = |grid| compute_node(context, sources, task.node, grid);
    match sources.stored {
        Some(stored) => stored.results(context, task.node, task.grid, &compute),
        None => compute(task.grid),
    }
}

/// The result of a function of segments, read from the states that the caller keeps and not from samples.
fn finish_stored_states(
    context: Context<'_>,
    sources: RunSources<'_>,
    task: &Task,
    parameters: &[Arc<Matrix>],
) -> Result<Matrix> {
    let parameters: Vec<&Matrix> = parameters.iter().map(Arc::as_ref).collect();
    let mut finish_tasks = FinishTasks::default();
    finish_tasks.push(context, task, &parameters)?;
    if let Some(stored) = sources.stored {
        stored.add_states(context, task.node, &mut finish_tasks)?;
    }
    let (_, output) = finish_tasks.into_outputs(context)?.remove(0);
    output.finish(context, task)
}
