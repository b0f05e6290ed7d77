//! Running one partition of one stage.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, RecordOutput};
use windrow::host::{Piece, TimeShards};
use windrow::{Answer, Executor, Partial};

use super::messages::Messages;
use super::report::{Seen, merge_reports};
use super::source::Children;
use super::spec::{Spec, Stage};
use super::thread::Link;
use crate::error::{false_declaration, from_windrow, into_windrow};
use crate::meters::Meters;
use crate::query::call::Query;
use crate::query::output::send_answer;

/// A shard sends its pieces in batches of about this size.
const BATCH_BYTES: usize = 1 << 20;

pub(super) struct Run {
    pub(super) query: Arc<Query>,
    pub(super) spec: Spec,
    pub(super) children: Vec<Arc<dyn ExecutionPlan>>,
    pub(super) partition: usize,
    /// That of its output.
    pub(super) schema: SchemaRef,
    pub(super) task: Arc<TaskContext>,
    pub(super) meters: Arc<Meters>,
    pub(super) metrics: ExecutionPlanMetricsSet,
}

impl Run {
    pub(super) fn run(self, link: &Link) -> Result<()> {
        let children = Children {
            query: &self.query,
            spec: &self.spec,
            plans: &self.children,
            partition: self.partition,
            task: &self.task,
            meters: &self.meters,
            link,
            seen: Mutex::default(),
            executed: Mutex::default(),
        };
        // DataFusion runs the partitions side by side, so each stays on its thread.
        let mut executor = Executor::new()
            .sequential()
            .cancellation(link.cancellation.clone())
            .start_timestamps(self.query.call.uses_starts);
        if let Some(pool) = self.meters.pool_bytes() {
            executor = executor.memory_budget(pool.saturating_sub(self.task.memory_pool().reserved()));
        }

        let Query { plan, grid, .. } = &*self.query;
        match &self.spec.stage {
            Stage::Whole => self.send_answer(link, &executor.run(plan, &children, *grid).map_err(from_run)?),
            Stage::Partial { .. } => {
                let partial = executor.run_partial(plan, &children, *grid).map_err(from_run)?;
                self.send_report(
                    link,
                    children.seen.into_inner().unwrap_or_else(PoisonError::into_inner),
                    &partial,
                )
            }
            Stage::Shard(shards) => {
                let partial = self.run_shard(&executor, &children, shards)?;
                self.send_report(
                    link,
                    children.seen.into_inner().unwrap_or_else(PoisonError::into_inner),
                    &partial,
                )
            }
            Stage::Edges(shards) => self.run_edges(&executor, &children, shards),
            Stage::Finish(shards) => {
                self.send_answer(link, &self.finish(&executor, &children, shards.as_ref())?)
            }
        }
    }

    fn run_shard(
        &self,
        executor: &Executor,
        children: &Children<'_>,
        shards: &TimeShards,
    ) -> Result<Partial> {
        let mut pieces = Messages::default();
        let mut send = |key: &[u8], content: &[u8]| {
            pieces.push(key, content);
            if pieces.bytes() < BATCH_BYTES {
                return Ok(());
            }
            pieces.take().and_then(|batch| self.send(children.link, batch)).map_err(into_windrow)
        };
        let partial = executor.run_shard(
            &self.query.plan,
            children,
            self.query.grid,
            (shards, self.spec.unit()),
            &mut send,
        );
        let partial = partial.map_err(from_run)?;
        self.send(children.link, pieces.take()?).map(|()| partial)
    }

    fn run_edges(&self, executor: &Executor, children: &Children<'_>, shards: &TimeShards) -> Result<()> {
        let mut pieces = children.pieces(0)?.peekable();
        let is_report = |piece: &Result<Piece>| piece.as_ref().map_or(true, |piece| piece.key.is_empty());
        while let Some(report) = pieces.next_if(is_report).transpose()? {
            self.send_bytes(children.link, &report.content)?;
        }
        let mut seen = Seen::default();
        if let Some(Ok(first)) = pieces.peek() {
            seen.rank.clone_from(&first.key);
        }
        let pieces = &mut pieces.map(|piece| piece.map_err(into_windrow));
        let partial =
            executor.run_edges(&self.query.plan, pieces, self.query.grid, (shards, self.spec.unit()));
        self.send_report(children.link, seen, &partial.map_err(from_run)?)
    }

    fn finish(
        &self,
        executor: &Executor,
        children: &Children<'_>,
        shards: Option<&TimeShards>,
    ) -> Result<Answer> {
        let reports = children.pieces(0)?.map(|report| Ok(report?.content)).collect::<Result<Vec<_>>>()?;
        let _memory = self.meters.hold(reports.iter().map(Vec::len).sum())?;
        let partial = merge_reports(&reports, shards)?;
        drop(reports);
        let answer = match shards {
            Some(_) => executor.finish_shards(&self.query.plan, partial),
            None => executor.finish(&self.query.plan, partial),
        };
        answer.map_err(from_windrow)
    }

    fn send_answer(&self, link: &Link, answer: &Answer) -> Result<()> {
        for warning in answer.warnings() {
            let metric = MetricBuilder::new(&self.metrics).with_new_label("warning", warning.to_owned());
            metric.counter("warnings", self.partition).add(1);
        }
        let points: usize = answer
            .results()
            .iter()
            .flat_map(|result| result.iter())
            .map(|(_, points)| points.present().count())
            .sum();
        let _memory = self.meters.hold(points * size_of::<f64>())?;
        let batch_size = self.task.session_config().batch_size();
        send_answer(&self.query.call, answer, &self.schema, batch_size, |batch| self.send(link, batch))
    }

    fn send_report(&self, link: &Link, seen: Seen, partial: &Partial) -> Result<()> {
        self.send_bytes(link, &seen.into_report(partial)?)
    }

    fn send_bytes(&self, link: &Link, report: &[u8]) -> Result<()> {
        let mut message = Messages::default();
        message.push(&[], report);
        self.send(link, message.take()?)
    }

    fn send(&self, link: &Link, batch: RecordBatch) -> Result<()> {
        link.block_on(link.send(batch.record_output(&self.meters.baseline)))
    }
}

/// The executor refuses a source that gives a series twice. Rows with different keys can only be one series
/// in two ways.
fn from_run(error: windrow::Error) -> datafusion::error::DataFusionError {
    match error {
        windrow::Error::Input { place, .. } if place == "source" => false_declaration(
            "its order parts the rows of a series, which have two series_ids, or a label both as null and as ''",
        ),
        error => from_windrow(error),
    }
}
