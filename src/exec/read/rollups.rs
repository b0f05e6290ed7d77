//! Single-output rollups over the same series, and the aggregations folded into them.
//!
//! A lone rollup whose only use is one accumulator hands each series on directly. Otherwise series are
//! evaluated a [round](super::rounds) at a time. Each rollup writes a matrix for the round, and its
//! aggregations read that matrix before the next round begins. Only a rollup whose whole result is needed
//! keeps its rounds.

use std::sync::Arc;

use windrow_kernels::{Dialect, Function, Mode};

use super::aggregation::FoldedAggregation;
use super::batch::Batch;
use super::evaluator::RollupEvaluator;
use super::kernel::Kernel;
use super::reader::{PassReader, TaskOutput};
use super::rounds::Rounds;
use super::seen::SeenSeries;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::results::Results;
use crate::labels::Column;
use crate::plan::lower::{ByTask, Task, TaskId};
use crate::series::Matrix;

/// Rollups of one dialect that see the same series.
pub(super) struct RollupReader {
    kernels: Vec<Kernel>,
    /// Where the results of each kernel go.
    consumers: Vec<Consumers>,
}

/// Where the results of one rollup go.
struct Consumers {
    /// One for each aggregation that is folded into the rollup.
    aggregations: Vec<FoldedAggregation>,
    /// The rollup's results so far, if the whole matrix is needed.
    kept: Option<Matrix>,
    /// Whether dropping the metric name can give two series the same labels.
    may_collide: bool,
    /// The labels of the series with points so far, where they may collide and are not kept.
    seen: SeenSeries,
}

impl RollupReader {
    pub(super) fn new(
        context: Context<'_>,
        mut kernels: Vec<Kernel>,
        tasks: &ByTask<Task>,
        results: &Results<'_>,
    ) -> Result<Self> {
        // Neighbours with equal windows share their search.
        kernels.sort_by_key(|kernel| kernel.settings.timing.windows_key());
        let consumers = kernels
            .iter()
            .map(|kernel| Consumers::new(context, kernel, tasks, results))
            .collect::<Result<_>>()?;
        Ok(Self { kernels, consumers })
    }
}

/// Whether a rollup gives no points whatever the series. It must not share a reader with other rollups.
pub(super) fn gives_no_points(context: Context<'_>, kernel: &Kernel) -> bool {
    kernel.settings.op.function == Function::StartTimestamp && !context.uses_starts
}

impl PassReader for RollupReader {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        if self.kernels.iter().all(|kernel| gives_no_points(context, kernel)) {
            return Ok(());
        }
        for kernel in &mut self.kernels {
            kernel.set_unit(context, batch.unit)?;
        }
        let rows = match self.kernels[0].dialect {
            Dialect::MetricsQl => &batch.rows_seen(&self.kernels[0].rollup.reach())?,
            _ => &batch.rows,
        };
        for (kernel, consumers) in self.kernels.iter().zip(&mut self.consumers) {
            consumers.check_type_and_unit(context, batch, kernel);
            for aggregation in &mut consumers.aggregations {
                aggregation.begin_batch(context, batch, rows, kernel)?;
            }
        }
        let evaluators: Vec<_> =
            self.kernels.iter().map(|kernel| RollupEvaluator::new(context, batch, kernel)).collect();
        if let [Consumers { aggregations, kept: None, may_collide: false, .. }] = &mut self.consumers[..]
            && let [aggregation] = &mut aggregations[..]
            && aggregation.is_fold()
        {
            return aggregation.evaluate(context, batch, rows, &evaluators[0]);
        }

        let rounds = Rounds::new(context, batch, rows, &evaluators);
        let mut first = 0;
        while first < rows.len() {
            let round = rounds.starting_at(first, |rollup| self.consumers[rollup].kept.is_some());
            // The round only has to fit. Whoever keeps a matrix counts it from then on.
            let matrices = rounds
                .evaluate(Context { memory: &context.memory.new_account(), ..context }, round.clone())?;
            for (consumers, matrix) in self.consumers.iter_mut().zip(matrices) {
                consumers.add_round(context, matrix, first)?;
            }
            first = round.end;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, context: Context<'_>) -> Result<Vec<(TaskId, TaskOutput)>> {
        let mut outputs = Vec::new();
        for (kernel, Consumers { aggregations, kept, may_collide, .. }) in
            self.kernels.iter().zip(self.consumers)
        {
            for aggregation in aggregations {
                outputs.push(aggregation.finish(context)?);
            }
            if let Some(rows) = kept {
                outputs.push((kernel.task, TaskOutput::Rows { rows, may_collide }));
            }
        }
        Ok(outputs)
    }
}

impl Consumers {
    fn new(
        context: Context<'_>,
        kernel: &Kernel,
        tasks: &ByTask<Task>,
        results: &Results<'_>,
    ) -> Result<Self> {
        let task = &tasks[kernel.task];
        let may_collide = context.plan.may_collide(&kernel.settings.op, kernel.dialect);
        // Only the whole result tells whether equal labels meet at one point.
        let is_compared = may_collide && context.query.mode == Mode::PerPoint;
        let aggregations =
            task.folds.iter().map(|path| FoldedAggregation::new(context, kernel.task, path, tasks, results));
        Ok(Self {
            aggregations: aggregations.collect::<Result<_>>()?,
            kept: (is_compared || task.uses > 0).then(|| Matrix::empty(kernel.grid)),
            may_collide,
            seen: SeenSeries::default(),
        })
    }

    /// Series of one name can still collide, if only their type or unit tells them apart.
    fn check_type_and_unit(&mut self, context: Context<'_>, batch: &Batch<'_>, kernel: &Kernel) {
        let may_differ = |column: &Column| {
            let code = |&row: &u32| column.codes[row as usize];
            !kernel.keeps(&column.name)
                && (!batch.holds_all_series || batch.rows.iter().any(|row| code(row) != code(&batch.rows[0])))
        };
        if self.may_collide
            || !batch.has_all_labels()
            || !batch.labels.type_and_unit().any(|column| may_differ(&column))
        {
            return;
        }
        self.may_collide = true;
        // Only the whole result tells whether equal labels meet at one point.
        if context.query.mode == Mode::PerPoint || kernel.settings.op.is_instant(kernel.dialect) {
            self.kept.get_or_insert_with(|| Matrix::empty(kernel.grid));
        }
    }

    /// Takes the results of one round of the batch's series, which starts at number `first`.
    fn add_round(&mut self, context: Context<'_>, round: Matrix, first: usize) -> Result<()> {
        if self.may_collide && self.kept.is_none() {
            for row in (0..round.len()).filter(|&row| round.mixed_row(row).any()) {
                let labels = round.labels.row(row);
                if !self.seen.insert(labels) {
                    return Err(Error::DuplicateSeries { labels: labels.to_string() });
                }
            }
        }
        let round = Arc::new(round);
        for aggregation in &mut self.aggregations {
            aggregation.add_round(context, &round, first)?;
        }
        match &mut self.kept {
            Some(kept) if kept.is_empty() => {
                *kept = context.own(round)?;
                context.memory.hold(kept.bytes());
            }
            Some(kept) => {
                context.memory.reserve(1, round.bytes())?;
                kept.append(&round);
                context.recycle(round);
            }
            None => context.recycle(round),
        }
        Ok(())
    }
}
