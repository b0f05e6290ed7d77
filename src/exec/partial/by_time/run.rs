//! The three steps of a run over shards by time, and which plans can run so.

use windrow_kernels::{Dialect, Function, Grid, Mode, TimeUnit};

use super::edges::{Edges, Side, needed_stretches};
use super::panes::Panes;
use super::receive::Receiver;
use super::send::Sender;
use super::shards::TimeShards;
use crate::error::{Error, Result};
use crate::exec::answer::Answer;
use crate::exec::context::Context;
use crate::exec::executor::Executor;
use crate::exec::partial::run::{lower, parts_of, scanning_pass};
use crate::exec::partial::state::{OTHER_STEPS, Part, Partial, refused};
use crate::exec::read::{Batch, scan};
use crate::plan::Plan;
use crate::plan::lower::{Origin, Pass, Schedule, Step};
use crate::plan::reach::Query;
use crate::series::{JoinedBatches, Piece, SendPiece, SeriesSet};
use crate::storage::Source;

/// How the series of a query may be divided among nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Division {
    /// One node must see them all.
    None,
    /// Each node must have whole series.
    BySeries,
    /// Nodes may have whole series, or stretches of time.
    BySeriesOrTime,
}

impl Division {
    /// What a range query of `plan` on `grid` allows.
    ///
    /// # Errors
    ///
    /// If a run on this grid would be refused for its size, or for a time that overflows.
    pub fn of(plan: &Plan, grid: Grid) -> Result<Self> {
        let schedule = match lower(plan, Query { grid, mode: Mode::Range }) {
            Err(Error::Unsupported(_)) => return Ok(Self::None),
            lowered => lowered?,
        };
        let mut steps = schedule.actions.iter().filter_map(scanning_pass).flat_map(|pass| &pass.steps);
        let by_time = steps.all(|&step| divides_by_time(plan, &schedule.steps[step]));
        Ok(if by_time { Self::BySeriesOrTime } else { Self::BySeries })
    }
}

/// Whether each point of a step depends only on the samples near it.
fn divides_by_time(plan: &Plan, step: &Step) -> bool {
    let Some(rollup) = step.rollup(plan) else { return false };
    // MetricsQL sizes its windows by the scrape interval, which it estimates from the whole series.
    plan.nodes[step.node].dialect == Dialect::PromQl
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
) -> Result<Vec<Edges<'a>>> {
    let divides = |&step: &usize| divides_by_time(context.plan, &schedule.steps[step]);
    if context.query.mode != Mode::Range || !pass.steps.iter().all(divides) {
        return Err(Error::Unsupported(
            "in a run over shards by time, a rollup that needs whole series".to_owned(),
        ));
    }
    pass.steps.iter().map(|&step| Edges::new(context, schedule, step, shards)).collect()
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
        let mut passes = 0..;
        self.make_partial(plan, source, grid, &mut |context, run, schedule, pass| {
            let Origin::Scan(node) = pass.origin else { return Err(refused(OTHER_STEPS)) };
            let steps = edges_of(context, schedule, pass, shards)?;
            let sender = Sender {
                pass: passes.next().unwrap_or_default(),
                stretches: needed_stretches(&steps, shards),
                panes: Panes::of_pass(context, &steps, unit)?,
            };
            let mut readers = run.readers(context, pass)?;
            scan(context, &source, node, pass, &mut |mut batch| {
                batch.is_only = false;
                let samples = readers.read(context, &batch)?;
                sender.send(context, &batch, send).map(|()| samples)
            })?;
            let mut parts = parts_of(context, schedule, readers.finish(context)?)?;
            for edges in &steps {
                edges.keep(context, schedule, Side::Interior, &mut parts)?;
            }
            Ok(parts)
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
        let mut passes = 0..;
        let no_series = SeriesSet::builder(unit).build()?;
        let partial = self.make_partial(plan, &no_series, grid, &mut |context, run, schedule, pass| {
            let number = passes.next().unwrap_or_default();
            let steps = edges_of(context, schedule, pass, shards)?;
            let mut readers = run.readers(context, pass)?;
            let mut receivers = Vec::new();
            for panes in Panes::of_pass(context, &steps, unit)? {
                receivers.push(Receiver::new(context, schedule, panes)?);
            }
            while let Some(batch) = batches.next_of_pass(number)? {
                context.workers.check()?;
                if !batch.samples.is_empty() {
                    let rows = batch.samples.label_table().all_rows();
                    readers
                        .read(context, &Batch::of_set(&batch.samples, rows, i64::MIN..=i64::MAX, false))?;
                }
                if !batch.summarised.is_empty() && receivers.is_empty() {
                    return Err(refused(OTHER_STEPS));
                }
                for receiver in &mut receivers {
                    receiver.add(context, &batch.summarised, unit)?;
                }
            }

            let mut parts = parts_of(context, schedule, readers.finish(context)?)?;
            for edges in &steps {
                edges.keep(context, schedule, Side::Edge, &mut parts)?;
            }
            for receiver in receivers {
                for (key, part) in parts_of(context, schedule, receiver.into_outputs())? {
                    parts.get_mut(&key).ok_or_else(|| refused(OTHER_STEPS))?.merge(part)?;
                }
            }
            Ok(parts)
        })?;
        batches.expect_end().map(|()| partial)
    }

    /// [`finish`](Self::finish) for the merged partials of all shards and of all their edges.
    ///
    /// # Errors
    ///
    /// As for [`finish`](Self::finish).
    pub fn finish_shards(&self, plan: &Plan, mut partial: Partial) -> Result<Answer> {
        for part in partial.parts.values_mut() {
            if let Part::Rows(rows) = part {
                rows.merge_equal_labels()?;
            }
        }
        self.finish(plan, partial)
    }
}
