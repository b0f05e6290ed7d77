//! Single-output rollups over the same series, and the aggregations folded into them.
//!
//! A lone rollup whose only use is one accumulator hands each series on directly. Otherwise series are
//! evaluated a *wave* at a time: as many as give about [`WAVE_POINTS`] results. Each rollup writes a matrix
//! for the wave, and its aggregations read that before the next wave begins. Only a rollup whose whole result
//! is needed keeps its waves.

use std::ops::Range;
use std::sync::Arc;

use windrow_kernels::mixed::HistogramPoints;
use windrow_kernels::{Dialect, Function, Mode};

use super::batch::Batch;
use super::evaluator::{Evaluator, write_row};
use super::kernel::Kernel;
use super::outlet::Outlet;
use super::reader::{Output, Reader};
use super::seen::SeenSeries;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::histograms::HistogramRows;
use crate::exec::results::Results;
use crate::labels::Column;
use crate::plan::lower::Step;
use crate::series::{Matrix, Span};

/// A wave has about this many points, so that it stays in the last-level cache.
const WAVE_POINTS: usize = 1 << 20;

/// Rollups of one dialect that see the same series.
pub(super) struct Rollups {
    kernels: Vec<Kernel>,
    /// Where the results of each kernel go.
    uses: Vec<Uses>,
}

/// Where the results of one rollup go.
struct Uses {
    /// One for each aggregation that is folded into the rollup.
    outlets: Vec<Outlet>,
    /// The rollup's results so far, if the whole matrix is needed.
    kept: Option<Matrix>,
    /// Whether dropping the metric name can give two series the same labels.
    may_collide: bool,
    /// The labels of the series with points so far, where they may collide and are not kept.
    seen: SeenSeries,
}

impl Rollups {
    pub(super) fn new(
        context: Context<'_>,
        mut kernels: Vec<Kernel>,
        steps: &[Step],
        results: &Results<'_>,
    ) -> Result<Self> {
        // Neighbours with equal windows share their search.
        kernels.sort_by_key(|kernel| kernel.settings.timing.windows_key());
        let uses =
            kernels.iter().map(|kernel| Uses::new(context, kernel, steps, results)).collect::<Result<_>>()?;
        Ok(Self { kernels, uses })
    }
}

/// Whether a rollup gives no points whatever the series. It must not share a reader with one that does.
pub(super) fn is_idle(context: Context<'_>, kernel: &Kernel) -> bool {
    kernel.settings.op.function == Function::StartTimestamp && !context.uses_starts
}

impl Reader for Rollups {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        if self.kernels.iter().all(|kernel| is_idle(context, kernel)) {
            return Ok(());
        }
        for kernel in &mut self.kernels {
            kernel.set_unit(context, batch.unit)?;
        }
        let rows = match self.kernels[0].dialect {
            Dialect::MetricsQl => &batch.rows_seen(&self.kernels[0].rollup.reach())?,
            _ => &batch.rows,
        };
        for (kernel, uses) in self.kernels.iter().zip(&mut self.uses) {
            uses.note_types(context, batch, kernel);
            for outlet in &mut uses.outlets {
                outlet.route(context, batch, rows, kernel)?;
            }
        }
        let evaluators: Vec<_> =
            self.kernels.iter().map(|kernel| Evaluator::new(context, batch, kernel)).collect();
        if let [Uses { outlets, kept: None, may_collide: false, .. }] = &mut self.uses[..]
            && let [outlet] = &mut outlets[..]
            && outlet.is_fold()
        {
            return outlet.evaluate(context, batch, rows, &evaluators[0]);
        }

        let spans: Vec<Vec<Span>> = evaluators
            .iter()
            .map(|evaluator| rows.iter().map(|&row| evaluator.span(row)).collect())
            .collect();
        let waves = Waves { context, batch, rows, evaluators: &evaluators, spans: &spans };
        let mut first = 0;
        while first < rows.len() {
            let wave = first..waves.end_of_wave(first, &self.uses);
            // The wave only has to fit. Whoever keeps a matrix counts it from then on.
            let matrices =
                waves.evaluate(Context { memory: &context.memory.another(), ..context }, wave.clone())?;
            for (uses, matrix) in self.uses.iter_mut().zip(matrices) {
                uses.add_wave(context, matrix, first)?;
            }
            first = wave.end;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, context: Context<'_>) -> Result<Vec<(usize, Output)>> {
        let mut outputs = Vec::new();
        for (kernel, Uses { outlets, kept, may_collide, .. }) in self.kernels.iter().zip(self.uses) {
            for outlet in outlets {
                outputs.push(outlet.finish(context)?);
            }
            outputs.extend(kept.map(|rows| (kernel.step, Output::Rows { rows, may_collide })));
        }
        Ok(outputs)
    }
}

/// The series of one batch, to be evaluated in waves.
struct Waves<'a> {
    context: Context<'a>,
    batch: &'a Batch<'a>,
    rows: &'a [u32],
    evaluators: &'a [Evaluator<'a>],
    /// For each evaluator, the span of each of `rows`.
    spans: &'a [Vec<Span>],
}

impl Waves<'_> {
    /// The end of the wave that begins at `first`. Results that are kept anyway do not count towards its
    /// size.
    fn end_of_wave(&self, first: usize, uses: &[Uses]) -> usize {
        let passing: Vec<&Vec<Span>> = self
            .spans
            .iter()
            .zip(uses)
            .filter(|(_, uses)| uses.kept.is_none())
            .map(|(spans, _)| spans)
            .collect();
        let least_end = first + self.context.workers.threads();
        let mut points = 0;
        let end = (first..self.rows.len()).find(|&nth| {
            points += passing
                .iter()
                .map(|spans| self.evaluators[0].weight(self.rows[nth], spans[nth]) + 1)
                .sum::<usize>();
            points > WAVE_POINTS && nth >= least_end
        });
        end.unwrap_or(self.rows.len())
    }

    /// A matrix for each evaluator, with the results of the series at these positions in `rows`.
    fn evaluate(&self, context: Context<'_>, wave: Range<usize>) -> Result<Vec<Matrix>> {
        let Self { batch, evaluators, .. } = *self;
        let rows = &self.rows[wave.clone()];
        let mut matrices = Vec::new();
        for (Evaluator { kernel, .. }, spans) in evaluators.iter().zip(self.spans) {
            let labels = batch.labels.take(rows, |name| kernel.keeps(name));
            matrices.push(context.matrix(labels, kernel.grid, &spans[wave.clone()])?);
        }
        let points_each: usize = matrices.iter().map(Matrix::points_each).sum();
        let chunk = context.workers.chunk_len(
            rows.len(),
            rows.len().saturating_mul(evaluators[0].work_each().max(batch.samples_each() + points_each)),
        );
        let mut outputs: Vec<_> = matrices.iter_mut().map(Matrix::all_rows_mut).collect();
        let tasks = rows
            .chunks(chunk)
            .map(|rows| (rows, outputs.iter_mut().map(|out| out.split_off(chunk)).collect::<Vec<_>>()));
        let found: Vec<HistogramRows> = evaluators.iter().map(|_| HistogramRows::default()).collect();
        context.workers.for_each(tasks.enumerate().collect(), |(task, (rows, mut outputs))| {
            let mut histograms = vec![HistogramPoints::new(); evaluators.len()];
            context.workers.pool().with_worker(|worker| {
                let mut cursor =
                    batch.cursor(context, evaluators[0].kernel.dialect, points_each, &mut worker.copies);
                for (nth, &row) in rows.iter().enumerate() {
                    let next = rows.get(nth + 1).copied().unwrap_or(row);
                    let outputs = outputs.iter_mut().filter_map(Iterator::next);
                    write_row(
                        evaluators,
                        [row, next],
                        outputs,
                        &mut histograms,
                        &mut cursor,
                        &mut worker.scratch,
                    )?;
                    if batch.is_mixed(context, row) {
                        for (found, histograms) in found.iter().zip(&histograms) {
                            found.add(context.memory, task * chunk + nth, histograms)?;
                        }
                    }
                }
                Ok(())
            })
        })?;
        for (found, matrix) in found.iter().zip(&mut matrices) {
            found.give_to(matrix);
        }
        Ok(matrices)
    }
}

impl Uses {
    fn new(context: Context<'_>, kernel: &Kernel, steps: &[Step], results: &Results<'_>) -> Result<Self> {
        let step = &steps[kernel.step];
        let may_collide = context.plan.may_collide(&kernel.settings.op, kernel.dialect);
        // Only the whole result tells whether equal labels meet at one point.
        let is_compared = may_collide && context.query.mode == Mode::PerPoint;
        let outlets = step.folds.iter().map(|chain| Outlet::new(context, kernel.step, chain, steps, results));
        Ok(Self {
            outlets: outlets.collect::<Result<_>>()?,
            kept: (is_compared || step.uses > 0).then(|| Matrix::empty(kernel.grid)),
            may_collide,
            seen: SeenSeries::default(),
        })
    }

    /// Series of one name can still collide, if only their type or unit tells them apart.
    fn note_types(&mut self, context: Context<'_>, batch: &Batch<'_>, kernel: &Kernel) {
        let may_differ = |column: &Column| {
            let code = |&row: &u32| column.codes[row as usize];
            !kernel.keeps(&column.name)
                && (!batch.is_only || batch.rows.iter().any(|row| code(row) != code(&batch.rows[0])))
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

    /// Takes the results of the batch's series from number `first` on.
    fn add_wave(&mut self, context: Context<'_>, wave: Matrix, first: usize) -> Result<()> {
        if self.may_collide && self.kept.is_none() {
            let with_points = (0..wave.len()).filter(|&row| wave.mixed_row(row).any());
            if let Some(labels) =
                with_points.map(|row| wave.labels.row(row)).find(|&labels| !self.seen.insert(labels))
            {
                return Err(Error::DuplicateSeries { labels: labels.to_string() });
            }
        }
        let wave = Arc::new(wave);
        for outlet in &mut self.outlets {
            outlet.add_wave(context, &wave, first)?;
        }
        match &mut self.kept {
            Some(kept) if kept.is_empty() => {
                *kept = context.own(wave)?;
                context.memory.hold(kept.bytes());
            }
            Some(kept) => {
                context.memory.reserve(1, wave.bytes())?;
                kept.append(&wave);
                context.recycle(wave);
            }
            None => context.recycle(wave),
        }
        Ok(())
    }
}
