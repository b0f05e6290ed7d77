//! *Outlets*: the way of a rollup's series into one aggregation, through any [fused](super::fused) steps.

use std::sync::Arc;

use windrow_kernels::Grid;

use super::batch::Batch;
use super::evaluator::{Evaluator, write_row};
use super::fused::{Pipeline, Route};
use super::kernel::Kernel;
use super::reader::Output;
use crate::error::{Error, Result};
use crate::exec::accumulate::add_row;
use crate::exec::context::Context;
use crate::exec::fold::{Fold, Series};
use crate::exec::ops::{self, Collector, StepContext};
use crate::exec::resources::Worker;
use crate::exec::results::Results;
use crate::plan::Op;
use crate::plan::lower::{Chain, Step};
use crate::series::Matrix;

/// One aggregation that is folded into a rollup, with the fused steps that lead to it.
pub(super) struct Outlet {
    /// The step of the aggregation, with its node and grid.
    step: usize,
    node: usize,
    grid: Grid,
    pipeline: Pipeline,
    /// The labels that the current batch's series have after the pipeline. `None` if they go into a fold as
    /// they are.
    route: Option<Route>,
    sink: Sink,
}

/// The aggregation at the end of an outlet.
enum Sink {
    /// One with a state per group and point, such as `sum`.
    Fold(Box<Fold>),
    /// One that takes a matrix of series at a time, such as `topk` or `quantile`.
    Collector(Box<dyn Collector>),
}

impl Outlet {
    /// `rollup` is the step whose series go through `chain`.
    pub(super) fn new(
        context: Context<'_>,
        rollup: usize,
        chain: &Chain,
        steps: &[Step],
        results: &Results<'_>,
    ) -> Result<Self> {
        let Step { node: position, grid, ref inputs, .. } = steps[chain.aggregation];
        let node = &context.plan.nodes[position];
        let sink = match (Fold::new(&node.op, node.dialect, grid), &node.op) {
            (Some(fold), _) => Sink::Fold(Box::new(fold)),
            (None, Op::Aggregate(aggregate)) => {
                let parameter = inputs.get(1).map(|&input| results.get(input).as_ref());
                Sink::Collector(ops::collector(
                    StepContext::new(context, position, grid),
                    aggregate,
                    parameter,
                )?)
            }
            (None, _) => return Err(Error::plan(node.id, "it is no aggregation")),
        };
        let pipeline = Pipeline::new(context, rollup, &chain.links, steps, results)?;
        Ok(Self { step: chain.aggregation, node: position, grid, pipeline, route: None, sink })
    }

    /// Whether it can take each series as soon as it is evaluated.
    pub(super) fn is_fold(&self) -> bool {
        matches!(self.sink, Sink::Fold(_))
    }

    /// Prepares for the series at `rows` of a new batch.
    pub(super) fn route(
        &mut self,
        context: Context<'_>,
        batch: &Batch<'_>,
        rows: &[u32],
        kernel: &Kernel,
    ) -> Result<()> {
        if !(self.pipeline.is_empty() && self.is_fold()) {
            self.route = Some(self.pipeline.route(context, batch, rows, kernel)?);
        }
        Ok(())
    }

    /// Evaluates the series that were routed, and adds each to a [fold](Self::is_fold) while it is in the
    /// cache.
    pub(super) fn evaluate(
        &mut self,
        context: Context<'_>,
        batch: &Batch<'_>,
        rows: &[u32],
        evaluator: &Evaluator<'_>,
    ) -> Result<()> {
        let Self { sink: Sink::Fold(fold), pipeline, route, .. } = self else {
            return Err(Error::plan(None, "only an accumulator takes series one by one"));
        };
        let kernel = evaluator.kernel;
        let work_each = evaluator.work_each();
        let Some(route) = route else {
            let span = &|member: u32| evaluator.span(rows[member as usize]);
            let series =
                Series { labels: batch.labels, rows, keeps: &|name| kernel.keeps(name), span, work_each };
            return fold.add(context, &series, batch.is_only, &|block, accumulator, worker| {
                evaluator.fold(block, rows, accumulator, worker)
            });
        };
        let row_of = |result: u32| rows[route.sources[result as usize] as usize];
        let span = &|result| pipeline.span(route, result as usize, evaluator.span(row_of(result)));
        let series = Series {
            labels: &route.labels,
            rows: &route.labels.all_rows(),
            keeps: &|_| true,
            span,
            work_each,
        };
        fold.add(context, &series, batch.is_only, &|block, accumulator, worker| {
            let onward = block.with_next(1);
            evaluator.load_places(onward.iter().map(|&result| row_of(result)));
            let Worker { scratch, copies, rows: buffers, .. } = worker;
            buffers.prepare(context.memory, context.backend);
            let mut cursor = batch.cursor(context, kernel.dialect, kernel.grid.points(), copies);
            for (nth, &result) in block.members().iter().enumerate() {
                let row = row_of(result);
                let next = onward.get(nth + 1).map_or(row, |&next| row_of(next));
                let out = buffers.reset(evaluator.span(row));
                let floats = std::iter::once(out.floats);
                let histograms = std::slice::from_mut(out.histograms);
                write_row(
                    std::slice::from_ref(evaluator),
                    [row, next],
                    floats,
                    histograms,
                    &mut cursor,
                    scratch,
                )?;
                pipeline.apply(route, result as usize, buffers, scratch)?;
                add_row(context, accumulator, buffers.current())?;
            }
            context.report.note(buffers.notes());
            Ok(())
        })
    }

    /// Takes the rollup's results for the routed series from number `first` on.
    pub(super) fn add_wave(&mut self, context: Context<'_>, wave: &Arc<Matrix>, first: usize) -> Result<()> {
        let step = StepContext::new(context, self.node, self.grid);
        let memory = context.memory.another();
        let rows = match self.route.as_ref().filter(|_| !self.pipeline.is_empty()) {
            Some(route) => {
                Arc::new(self.through_pipeline(Context { memory: &memory, ..context }, route, wave, first)?)
            }
            None => Arc::clone(wave),
        };
        match &mut self.sink {
            Sink::Fold(fold) => fold.add_matrix(context, &rows, false)?,
            Sink::Collector(collector) => {
                if collector.keeps_rows() {
                    context.memory.hold(rows.bytes());
                }
                collector.add(step, &rows)?;
            }
        }
        context.recycle(rows);
        Ok(())
    }

    /// The series of `wave` after the fused steps. `first` is the number of its first series in the batch.
    fn through_pipeline(
        &self,
        context: Context<'_>,
        route: &Route,
        wave: &Matrix,
        first: usize,
    ) -> Result<Matrix> {
        let results = route.results_of(first..first + wave.len());
        let labels =
            route.labels.take(&results.clone().map(|result| result as u32).collect::<Vec<_>>(), |_| true);
        let source = |nth: usize| wave.mixed_row(route.sources[results.start + nth] as usize - first);
        let pipeline = &self.pipeline;
        let span = |nth| pipeline.span(route, results.start + nth, source(nth).span());
        context.map_mixed_rows(labels, self.grid, span, |nth, mut out| {
            context.workers.pool().with_worker(|Worker { scratch, rows, .. }| {
                rows.prepare(context.memory, context.backend);
                rows.reset(source(nth).span()).copy_from(source(nth))?;
                pipeline.apply(route, results.start + nth, rows, scratch)?;
                context.report.note(rows.notes());
                out.copy_from(rows.current())
            })
        })
    }

    /// The step of the aggregation, and its output.
    pub(super) fn finish(self, context: Context<'_>) -> Result<(usize, Output)> {
        let output = match self.sink {
            Sink::Fold(fold) => Output::Fold(fold),
            Sink::Collector(collector) => {
                let mut rows = collector.finish(StepContext::new(context, self.node, self.grid))?;
                ops::drop_absent_series(context.plan, self.node, &mut rows);
                Output::Rows { rows, may_collide: false }
            }
        };
        Ok((self.step, output))
    }
}
