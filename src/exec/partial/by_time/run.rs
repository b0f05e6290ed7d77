//! The three phases of a run over shards by time, and which plans can run so.

use windrow_kernels::{Dialect, Function, Grid, Mode, TimeUnit};

use super::edges::{EdgePoints, PointKind, needed_periods};
use super::panes::EdgePanes;
use super::receive::PaneReceiver;
use super::send::{PassId, PieceSender};
use super::shards::TimeShards;
use crate::error::{Error, Result};
use crate::exec::answer::Answer;
use crate::exec::context::Context;
use crate::exec::executor::Executor;
use crate::exec::partial::run::{lower, scanning_pass, to_partial_outputs};
use crate::exec::partial::state::{OTHER_TASKS, Partial, PartialOutput, refused};
use crate::exec::read::{Batch, scan};
use crate::plan::Plan;
use crate::plan::lower::{Pass, PassInput, Schedule, Task, TaskId};
use crate::plan::reach::QueryGrid;
use crate::series::{JoinedBatches, Piece, SendPiece, SeriesSet};
use crate::storage::Source;

/// How the series of a query may be divided among nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Division {
    /// One node must see them all.
    None,
    /// Each node must have whole series.
    BySeries,
    /// Nodes may have whole series, or periods of time.
    BySeriesOrTime,
}

impl Division {
    /// What a range query of `plan` on `grid` allows.
    ///
    /// # Errors
    ///
    /// If a run on this grid would be refused for its size, or for a time that overflows.
    pub fn of(plan: &Plan, grid: Grid) -> Result<Self> {
        let schedule = match lower(plan, QueryGrid { grid, mode: Mode::Range }) {
            Err(Error::Unsupported(_)) => return Ok(Self::None),
            lowered => lowered?,
        };
        let mut tasks = schedule.actions.iter().filter_map(scanning_pass).flat_map(|pass| &pass.tasks);
        let by_time = tasks.all(|&id| divides_by_time(plan, &schedule.tasks[id]));
        Ok(if by_time { Self::BySeriesOrTime } else { Self::BySeries })
    }
}

/// Whether each point of a task depends only on the samples near it.
fn divides_by_time(plan: &Plan, task: &Task) -> bool {
    let Some(rollup) = task.rollup(plan) else { return false };
    // MetricsQL sizes its windows by the scrape interval, which it estimates from the whole series.
    plan.nodes[task.node].dialect == Dialect::PromQl
        && rollup.selection.at.is_none()
        && rollup.function != Function::AbsentOverTime
        // Rows are joined by their labels, which would hide that two series have the same.
        && (rollup.is_instant(Dialect::PromQl) || !plan.may_collide(&rollup, Dialect::PromQl))
}

fn edges_of<'a>(
    context: Context<'_>,
    schedule: &'a Schedule,
    pass: &Pass,
    shards: &TimeShards,
) -> Result<Vec<EdgePoints<'a>>> {
    let divides = |&id: &TaskId| divides_by_time(context.plan, &schedule.tasks[id]);
    if context.query.mode != Mode::Range || !pass.tasks.iter().all(divides) {
        return Err(Error::Unsupported(
            "in a run over shards by time, a rollup that needs whole series".to_owned(),
        ));
    }
    pass.tasks.iter().map(|&id| EdgePoints::new(context, &schedule.tasks[id], shards)).collect()
}

#[doc(hidden)]
impl Executor {
    /// The partial of the interior points of one of the `shards`, whose samples are in `unit`. What the edge
    /// points need goes to `send`.
    ///
    /// # Errors
    ///
    /// As for [`run_partial`](Self::run_partial). The plan's [`Division`] must allow shards by time.
    pub fn run_shard(
        &self,
        plan: &Plan,
        source: &dyn Source,
        grid: Grid,
        (shards, unit): (&TimeShards, TimeUnit),
        send: SendPiece<'_>,
    ) -> Result<Partial> {
        let mut next_pass = PassId::default();
        self.make_partial(plan, source, grid, &mut |context, execution, schedule, pass| {
            let PassInput::Scan(node) = pass.input else { return Err(refused(OTHER_TASKS)) };
            let tasks = edges_of(context, schedule, pass, shards)?;
            let sender = PieceSender {
                pass: next_pass.take(),
                periods: needed_periods(&tasks, shards),
                panes: EdgePanes::of_pass(context, &tasks, unit)?,
            };
            let mut readers = execution.readers(context, pass)?;
            scan(context, &source, node, pass, &mut |mut batch| {
                batch.holds_all_series = false;
                let samples = readers.read(context, &batch)?;
                sender.send(context, &batch, send)?;
                Ok(samples)
            })?;
            let mut outputs = to_partial_outputs(context, schedule, readers.finish(context)?)?;
            for edges in &tasks {
                edges.retain(context, schedule, PointKind::Interior, &mut outputs)?;
            }
            Ok(outputs)
        })
    }

    /// The partial of the edge points of some series, from all their `pieces` in the order of the keys.
    ///
    /// # Errors
    ///
    /// As for [`run_shard`](Self::run_shard), or if the pieces are damaged or out of order.
    pub fn run_edges(
        &self,
        plan: &Plan,
        pieces: &mut dyn Iterator<Item = Result<Piece>>,
        grid: Grid,
        (shards, unit): (&TimeShards, TimeUnit),
    ) -> Result<Partial> {
        let mut batches = JoinedBatches::new(pieces, unit);
        let mut next_pass = PassId::default();
        let no_series = SeriesSet::builder(unit).build()?;
        let partial =
            self.make_partial(plan, &no_series, grid, &mut |context, execution, schedule, pass| {
                let pass_id = next_pass.take();
                let tasks = edges_of(context, schedule, pass, shards)?;
                let mut readers = execution.readers(context, pass)?;
                let mut receivers = Vec::new();
                for panes in EdgePanes::of_pass(context, &tasks, unit)? {
                    receivers.push(PaneReceiver::new(context, schedule, panes)?);
                }
                while let Some(batch) = batches.next_of_pass(pass_id.number())? {
                    context.workers.check()?;
                    if !batch.samples.is_empty() {
                        let rows = batch.samples.label_table().all_rows();
                        let samples = Batch::of_set(&batch.samples, rows, i64::MIN..=i64::MAX, false);
                        readers.read(context, &samples)?;
                    }
                    if !batch.summarised.is_empty() && receivers.is_empty() {
                        return Err(refused(OTHER_TASKS));
                    }
                    for receiver in &mut receivers {
                        receiver.add(context, &batch.summarised, unit)?;
                    }
                }

                let mut outputs = to_partial_outputs(context, schedule, readers.finish(context)?)?;
                for edges in &tasks {
                    edges.retain(context, schedule, PointKind::Edge, &mut outputs)?;
                }
                for receiver in receivers {
                    for (key, output) in to_partial_outputs(context, schedule, receiver.into_outputs())? {
                        outputs.get_mut(&key).ok_or_else(|| refused(OTHER_TASKS))?.merge(output)?;
                    }
                }
                Ok(outputs)
            })?;
        batches.expect_end()?;
        Ok(partial)
    }

    /// [`finish`](Self::finish) for the merged partials of all shards and of all their edges.
    ///
    /// # Errors
    ///
    /// As for [`finish`](Self::finish).
    pub fn finish_shards(&self, plan: &Plan, mut partial: Partial) -> Result<Answer> {
        for output in partial.outputs.values_mut() {
            if let PartialOutput::Rows(rows) = output {
                rows.merge_equal_labels()?;
            }
        }
        self.finish(plan, partial)
    }
}
