//! The run loop: from a plan to the matrices of its queries.
//!
//! [Lowering](crate::plan::lower) turns the plan into a *schedule*. That has *steps*, each a node on a grid,
//! and a list of *actions* that compute them, in an order in which every input is ready before it is needed.
//! The loop performs one action after another. All parallel work happens within an action.
//!
//! A step's result is a matrix. The schedule knows how many *uses* it has, and [`Results`] holds it until the
//! last of those has taken it, so memory follows what is still needed.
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
//! they take the series as those are evaluated, so the rates of all series need not be held at once. The
//! `* 60` on the way is *fused*: it too is applied series by series.
//!
//! A fused step never sees two series together, so it cannot settle what PromQL does with two that end up
//! with equal labels. It fails instead, and [`evaluate`] starts again, once, with a schedule that fuses
//! nothing.
//!
//! Three other actions serve special cases:
//!
//! | Action | When | What it does |
//! |---|---|---|
//! | `EachPoint` | The per-point mode needs an instant query for each point | Runs the step once per point |
//! | `At` | MetricsQL's `@` has a computed time | Runs its input at that time |
//! | `Stored` | The caller keeps results or states for the node | Takes those, and computes what is missing |
//!
//! To run a node, each of them calls [`evaluate`] again, so runs nest.

use std::sync::Arc;
use std::time::Instant;

use windrow_kernels::{Dialect, Grid};

use super::answer::Answer;
use super::context::Context;
use super::inputs::Inputs;
use super::ops;
use super::read::{self, Finishers, Listing, Output, Readers};
use super::results::Results;
use super::shared_subquery::shared_subquery;
use super::stitch::Stitcher;
use crate::error::{Error, Result};
use crate::plan::Op;
use crate::plan::lower::{Action, Folding, Lowering, Pass, Schedule, Step, Stored};
use crate::plan::reach::Query;
use crate::series::{Matrix, Presence};

/// Lowers `nodes` on `grid`, performs the schedule, and returns a matrix for each node.
///
/// The node `to_compute` is computed even if its results are stored. That is how a nested run fills a gap in
/// those results without asking for them again.
pub(super) fn evaluate(
    context: Context<'_>,
    inputs: Inputs<'_>,
    nodes: &[usize],
    grid: Grid,
    to_compute: Option<usize>,
) -> Result<Vec<Matrix>> {
    let lower = |folding| {
        let lowering = Lowering::new(context.plan, context.query).with_folding(folding);
        match inputs.stored {
            Some(steps) => {
                let stored = |node, is_instant| steps.stored(node, is_instant && to_compute != Some(node));
                lowering.with_stored(&stored).lower(nodes, grid)
            }
            None => lowering.lower(nodes, grid),
        }
    };
    let mut schedule = lower(Folding::Fused)?;
    loop {
        let mut run = Run::new(context, inputs, &schedule);
        let failure = schedule.actions.iter().find_map(|action| Some((action, run.perform(action).err()?)));
        match failure {
            None => return run.into_results(),
            // Fused steps fail on labels that only might conflict.
            Some((Action::Read(pass), Error::DuplicateSeries { .. } | Error::Matching { .. }))
                if schedule.is_fused(context.plan, pass) => {}
            Some((_, error)) => return Err(error),
        }
        drop(run);
        schedule = lower(Folding::Direct)?;
    }
}

/// Makes an answer of the `results` of the nodes `roots`. It drops series without points, and refuses a
/// MetricsQL result in which labels repeat: that dialect allows repeats only below the root.
pub(crate) fn conclude(context: Context<'_>, mut results: Vec<Matrix>, roots: &[usize]) -> Result<Answer> {
    for (matrix, &root) in results.iter_mut().zip(roots) {
        matrix.remove_empty_rows();
        if context.plan.nodes[root].dialect == Dialect::MetricsQl {
            ops::expect_distinct_labels(context, matrix)?;
        }
    }
    Ok(Answer { results, findings: context.report.take() })
}

/// A schedule that is being performed, with the results that its remaining actions need.
pub(super) struct Run<'a> {
    context: Context<'a>,
    inputs: Inputs<'a>,
    schedule: &'a Schedule,
    results: Results<'a>,
}

impl<'a> Run<'a> {
    pub(super) fn new(context: Context<'a>, inputs: Inputs<'a>, schedule: &'a Schedule) -> Self {
        Self { context, inputs, schedule, results: Results::new(schedule.steps.len()) }
    }

    /// Does the next action of the schedule, and keeps the results of its steps.
    ///
    /// Each action has its own memory account, so what it reserved is given back when it ends.
    pub(super) fn perform(&mut self, action: &Action) -> Result<()> {
        let inputs = self.inputs;
        match *action {
            Action::Read(ref pass) => {
                let memory = self.context.memory.another();
                let context = Context { memory: &memory, ..self.context };
                let outputs = self.read(context, pass, false)?;
                self.take_outputs(context, pass, outputs)
            }
            Action::Compute(step) => self.compute(step, |context, step, operands| {
                ops::compute(context, step.node, step.grid, step.lists, operands)
            }),
            Action::EachPoint(step) => {
                self.compute(step, |context, step, _| each_point(context, inputs, step))
            }
            Action::At(step) => self.compute(step, |context, step, time| at(context, inputs, step, &time[0])),
            Action::Stored(step, stored) => self.compute(step, |context, step, parameters| match stored {
                Stored::Results => stored_results(context, inputs, step),
                Stored::States => finish_stored_states(context, inputs, step, &parameters),
            }),
        }
    }

    /// Goes through the series of a pass, and returns each step's position with its output.
    ///
    /// If other series `will_follow`, as in a partial run, aggregations keep their states so that they can be
    /// merged.
    pub(super) fn read(
        &self,
        context: Context<'_>,
        pass: &Pass,
        will_follow: bool,
    ) -> Result<Vec<(usize, Output)>> {
        context.workers.check()?;
        read::read(context, self.inputs.scanner, pass, &self.schedule.steps, &self.results, will_follow)
    }

    /// The readers of a pass, for a caller that gives them the series itself.
    pub(super) fn readers(&self, context: Context<'_>, pass: &Pass) -> Result<Readers> {
        Readers::new(context, pass, &self.schedule.steps, &self.results)
    }

    /// Ends a pass: `outputs` become the results of their steps, and the pass's inputs are released.
    ///
    /// A [`Listing`] is no result of its own. It is attached to the result of its rollup, and to those of the
    /// aggregations directly above that need it.
    pub(super) fn take_outputs(
        &mut self,
        context: Context<'_>,
        pass: &Pass,
        outputs: Vec<(usize, Output)>,
    ) -> Result<()> {
        let steps = &self.schedule.steps;
        let mut finished = Vec::new();
        let mut listings = Vec::new();
        for (step, output) in outputs {
            match output {
                Output::Listing(listing) => listings.push((step, listing)),
                _ => finished.push((step, output.finish(context, &steps[step])?)),
            }
        }
        for (rollup, Listing { labels, listed }) in listings {
            for (step, matrix) in finished.iter_mut().filter(|(step, _)| steps[*step].lists) {
                if *step == rollup {
                    matrix.set_listing(listed.iter().cloned());
                } else if let Op::Aggregate(aggregate) = &context.plan.nodes[steps[*step].node].op
                    && steps[*step].inputs[0] == rollup
                    && context.plan.keeps_empty_groups(aggregate)
                {
                    ops::list_groups(matrix, &aggregate.grouping, &labels, &listed);
                }
            }
        }
        for input in pass.steps.iter().flat_map(|&step| steps[step].needs()) {
            context.recycle(self.results.take(input, context.memory));
        }
        for (step, matrix) in finished {
            self.results.put(step, matrix, steps[step].uses, self.context.memory.another());
        }
        Ok(())
    }

    /// Computes the step at `position`: gives `work` the results of its inputs, and keeps what that returns.
    fn compute(
        &mut self,
        position: usize,
        work: impl FnOnce(Context<'_>, &Step, Vec<Arc<Matrix>>) -> Result<Matrix>,
    ) -> Result<()> {
        self.context.workers.check()?;
        let started = Instant::now();
        let step = &self.schedule.steps[position];
        let memory = self.context.memory.another();
        let operands = step.inputs.iter().map(|&input| self.results.take(input, &memory)).collect();
        let matrix = work(Context { memory: &memory, ..self.context }, step, operands)?;
        self.results.put(position, matrix, step.uses, self.context.memory.another());
        self.context.report.add_time(self.context.plan.nodes[step.node].id, started.elapsed());
        Ok(())
    }

    /// The results of the roots, once every action is done.
    pub(super) fn into_results(mut self) -> Result<Vec<Matrix>> {
        let context = self.context;
        self.schedule.roots.iter().map(|&root| context.own(self.results.take(root, context.memory))).collect()
    }
}

/// The result of `node` from a nested run. It is computed even if its results are stored.
fn compute_node(context: Context<'_>, inputs: Inputs<'_>, node: usize, grid: Grid) -> Result<Matrix> {
    Ok(evaluate(context, inputs, &[node], grid, Some(node))?.remove(0))
}

/// The result of `step` as an instant query at each point. Points that a [shared
/// subquery](mod@super::shared_subquery) can answer together are left to it, and each of the others is a
/// nested run.
fn each_point(context: Context<'_>, inputs: Inputs<'_>, step: &Step) -> Result<Matrix> {
    let shared =
        shared_subquery(context, step, |context, node, grid| compute_node(context, inputs, node, grid))?;
    let (mut result, done) = shared.unwrap_or((Matrix::empty(step.grid), Presence::default()));
    let stitcher = if step.lists { Stitcher::with_listing() } else { Stitcher::default() };
    let others = stitcher.each_point(context, step.node, step.grid, |point, time| {
        if done.has(point) {
            return Ok(None);
        }
        let query = Query::instant(time)?;
        let memory = context.memory.another();
        compute_node(Context { query, memory: &memory, ..context }, inputs, step.node, query.grid).map(Some)
    })?;
    if result.is_empty() {
        return Ok(others);
    }
    result.append(&others);
    Ok(result)
}

/// MetricsQL's `@`: an instant query at the first value of `time`, copied to every point.
fn at(context: Context<'_>, inputs: Inputs<'_>, step: &Step, time: &Matrix) -> Result<Matrix> {
    let (_, seconds) = time
        .row(0)
        .present()
        .next()
        .ok_or_else(|| Error::Value("the time of `@` has no value".to_owned()))?;
    let time_ms = crate::plan::truncate(seconds * 1e3)?;
    let input = context.plan.nodes[step.node].op.inputs()[0];
    let instant = compute_node(context, inputs, input, Grid::new(time_ms, time_ms, step.grid.step())?)?;
    let mut result = context.dense_matrix(instant.labels.clone(), step.grid)?;
    for (mut out, row) in result.all_rows_mut().zip(instant.rows()) {
        out.fill_with(|_| row.get(0));
    }
    Ok(result)
}

/// The results that the caller keeps for `step`. A nested run computes any that are missing.
fn stored_results(context: Context<'_>, inputs: Inputs<'_>, step: &Step) -> Result<Matrix> {
    let compute = |grid| compute_node(context, inputs, step.node, grid);
    match inputs.stored {
        Some(stored) => stored.results(context, step.node, step.grid, &compute),
        None => compute(step.grid),
    }
}

/// The result of a function of segments, read from the states that the caller keeps and not from samples.
fn finish_stored_states(
    context: Context<'_>,
    inputs: Inputs<'_>,
    step: &Step,
    parameters: &[Arc<Matrix>],
) -> Result<Matrix> {
    let mut finishers = Finishers::default();
    finishers.push(context, step, &parameters.iter().map(Arc::as_ref).collect::<Vec<_>>())?;
    if let Some(stored) = inputs.stored {
        stored.add_states(context, step.node, &mut finishers)?;
    }
    finishers.into_outputs(context)?.remove(0).finish(context, step)
}
