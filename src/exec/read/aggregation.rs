//! Executing a fold path: a rollup's series go through any [fused](super::fused) tasks into an aggregation.

use std::sync::Arc;

use windrow_kernels::Grid;

use super::batch::Batch;
use super::evaluator::{RollupEvaluator, write_row};
use super::fused::{Pipeline, ResultMap};
use super::kernel::Kernel;
use super::reader::TaskOutput;
use crate::error::{Error, Result};
use crate::exec::accumulate::add_row;
use crate::exec::context::Context;
use crate::exec::fold::{Fold, FoldInput};
use crate::exec::ops::{self, Collector, TaskContext};
use crate::exec::resources::Worker;
use crate::exec::results::Results;
use crate::plan::lower::{ByTask, FoldPath, Task, TaskId};
use crate::plan::{NodeIndex, Op};
use crate::series::Matrix;

/// One aggregation that is folded into a rollup, with the fused tasks that lead to it.
pub(super) struct FoldedAggregation {
    /// The task of the aggregation, with its node and grid.
    task: TaskId,
    node: NodeIndex,
    grid: Grid,
    pipeline: Pipeline,
    /// What the pipeline makes of the current batch's series. `None` if they go into a fold as they are.
    result_map: Option<ResultMap>,
    aggregator: Aggregator,
}

/// What computes the aggregation itself.
enum Aggregator {
    /// For an aggregation with a state per group and point, such as `sum`.
    Fold(Box<Fold>),
    /// For an aggregation that takes a matrix of series at a time, such as `topk` or `quantile`.
    Collector(Box<dyn Collector>),
}

impl FoldedAggregation {
    /// `rollup` is the task whose series go through `path`.
    pub(super) fn new(
        context: Context<'_>,
        rollup: TaskId,
        path: &FoldPath,
        tasks: &ByTask<Task>,
        results: &Results<'_>,
    ) -> Result<Self> {
        let Task { node: position, grid, ref inputs, .. } = tasks[path.aggregation];
        let node = &context.plan.nodes[position];
        let aggregator = match (Fold::new(&node.op, node.dialect, grid), &node.op) {
            (Some(fold), _) => Aggregator::Fold(Box::new(fold)),
            (None, Op::Aggregate(aggregate)) => {
                let parameter = inputs.get(1).map(|&input| results.get(input).as_ref());
                let task = TaskContext::new(context, position, grid);
                Aggregator::Collector(ops::collector(task, aggregate, parameter)?)
            }
            (None, _) => return Err(Error::plan(node.id, "it is no aggregation")),
        };
        let pipeline = Pipeline::new(context, rollup, &path.fused, tasks, results)?;
        Ok(Self { task: path.aggregation, node: position, grid, pipeline, result_map: None, aggregator })
    }

    /// Whether it can take each series as soon as it is evaluated.
    pub(super) fn is_fold(&self) -> bool {
        matches!(self.aggregator, Aggregator::Fold(_))
    }

    /// Prepares for the series at `rows` of a new batch.
    pub(super) fn begin_batch(
        &mut self,
        context: Context<'_>,
        batch: &Batch<'_>,
        rows: &[u32],
        kernel: &Kernel,
    ) -> Result<()> {
        if !self.pipeline.is_empty() || !self.is_fold() {
            self.result_map = Some(self.pipeline.map_labels(context, batch, rows, kernel)?);
        }
        Ok(())
    }

    /// Evaluates the series at `rows` of the batch, and adds each to a [fold](Self::is_fold) while it is in
    /// the cache.
    pub(super) fn evaluate(
        &mut self,
        context: Context<'_>,
        batch: &Batch<'_>,
        rows: &[u32],
        evaluator: &RollupEvaluator<'_>,
    ) -> Result<()> {
        let Self { aggregator: Aggregator::Fold(fold), pipeline, result_map, .. } = self else {
            return Err(Error::plan(None, "only an accumulator takes series one by one"));
        };
        let kernel = evaluator.kernel;
        let work_each = evaluator.work_each();
        let is_only_batch = batch.holds_all_series;
        let Some(result_map) = result_map else {
            let span = &|member: u32| evaluator.span(rows[member as usize]);
            let keeps = &|name: &str| kernel.keeps(name);
            let input = FoldInput { labels: batch.labels, rows, keeps, span, work_each, is_only_batch };
            return fold.add(context, &input, &|block, accumulator, worker| {
                evaluator.fold(block, rows, accumulator, worker)
            });
        };
        // With a pipeline, the fold's members are the pipeline's results.
        let row_of = |result: u32| rows[result_map.sources[result as usize] as usize];
        let span = &|result| pipeline.span(result_map, result as usize, evaluator.span(row_of(result)));
        let input = FoldInput {
            labels: &result_map.labels,
            rows: &result_map.labels.all_rows(),
            keeps: &|_| true,
            span,
            work_each,
            is_only_batch,
        };
        fold.add(context, &input, &|block, accumulator, worker| {
            let onward = block.with_next(1);
            evaluator.prefetch_metadata(onward.iter().map(|&result| row_of(result)));
            let Worker { scratch, copies, rows: buffers, .. } = worker;
            buffers.prepare(context.memory, context.backend);
            let mut cursor = batch.cursor(context, kernel.dialect, kernel.grid.points(), copies);
            for (nth, &result) in block.members().iter().enumerate() {
                let row = row_of(result);
                let next = onward.get(nth + 1).map_or(row, |&next| row_of(next));
                let out = buffers.reset(evaluator.span(row));
                let floats = std::iter::once(out.floats);
                let histograms = std::slice::from_mut(out.histograms);
                let evaluators = std::slice::from_ref(evaluator);
                write_row(evaluators, [row, next], floats, histograms, &mut cursor, scratch)?;
                pipeline.apply(result_map, result as usize, buffers, scratch)?;
                add_row(context, accumulator, buffers.current())?;
            }
            context.report.note(buffers.notes());
            Ok(())
        })
    }

    /// Takes the rollup's results for one round of the batch's series, which starts at number `first`.
    pub(super) fn add_round(
        &mut self,
        context: Context<'_>,
        round: &Arc<Matrix>,
        first: usize,
    ) -> Result<()> {
        let task = TaskContext::new(context, self.node, self.grid);
        let memory = context.memory.new_account();
        let rows = match &self.result_map {
            Some(result_map) if !self.pipeline.is_empty() => {
                let context = Context { memory: &memory, ..context };
                Arc::new(self.through_pipeline(context, result_map, round, first)?)
            }
            _ => Arc::clone(round),
        };
        match &mut self.aggregator {
            Aggregator::Fold(fold) => fold.add_matrix(context, &rows)?,
            Aggregator::Collector(collector) => {
                if collector.keeps_rows() {
                    context.memory.hold(rows.bytes());
                }
                collector.add(task, &rows)?;
            }
        }
        context.recycle(rows);
        Ok(())
    }

    /// The series of `round` after the fused tasks. `first` is the number of its first series in the batch.
    fn through_pipeline(
        &self,
        context: Context<'_>,
        result_map: &ResultMap,
        round: &Matrix,
        first: usize,
    ) -> Result<Matrix> {
        let results = result_map.results_of(first..first + round.len());
        let label_rows: Vec<u32> = results.clone().map(|result| result as u32).collect();
        let labels = result_map.labels.take(&label_rows, |_| true);
        let source = |nth: usize| round.mixed_row(result_map.sources[results.start + nth] as usize - first);
        let pipeline = &self.pipeline;
        let span = |nth| pipeline.span(result_map, results.start + nth, source(nth).span());
        context.map_mixed_rows(labels, self.grid, span, |nth, mut out| {
            context.workers.pool().with_worker(|Worker { scratch, rows, .. }| {
                rows.prepare(context.memory, context.backend);
                rows.reset(source(nth).span()).copy_from(source(nth))?;
                pipeline.apply(result_map, results.start + nth, rows, scratch)?;
                context.report.note(rows.notes());
                out.copy_from(rows.current())
            })
        })
    }

    /// The task of the aggregation, and its output.
    pub(super) fn finish(self, context: Context<'_>) -> Result<(TaskId, TaskOutput)> {
        let output = match self.aggregator {
            Aggregator::Fold(fold) => TaskOutput::Fold(fold),
            Aggregator::Collector(collector) => {
                let mut rows = collector.finish(TaskContext::new(context, self.node, self.grid))?;
                ops::drop_absent_series(context.plan, self.node, &mut rows);
                TaskOutput::Rows { rows, may_collide: false }
            }
        };
        Ok((self.task, output))
    }
}
