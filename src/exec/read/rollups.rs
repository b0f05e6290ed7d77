//! Single-output rollups over the same series, and the aggregations folded into them.
//!
//! A rollup whose only use is one aggregation adds each series to it directly. Otherwise series are
//! evaluated a *wave* at a time into each rollup's matrix, and the aggregations read them from there.

use windrow_kernels::reduce::Accumulator;
use windrow_kernels::{Dialect, Mode, Rollup};

use super::batch::Batch;
use super::kernel::Kernel;
use super::long_series::{evaluate_in_parts, evaluate_in_tiles, is_long};
use super::reader::{Output, Reader};
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::fold::{Fold, SHORT_WORK, Series};
use crate::exec::resources::Worker;
use crate::labels::{Column, LabelIndex, LabelTable};
use crate::plan::lower::Step;
use crate::series::{Matrix, RowsMut};

/// A wave has about this many points, so that it stays in the last-level cache.
const WAVE_POINTS: usize = 1 << 20;

/// How many series ahead to ask for memory: a short series is done before the next has arrived.
fn prefetch_distance(work_each: usize) -> usize {
    if work_each < SHORT_WORK { 16 } else { 1 }
}

/// Rollups of one dialect that see the same series.
pub(super) struct Rollups(Vec<RollupStep>);

/// One rollup, and where its results go.
struct RollupStep {
    kernel: Kernel,
    /// Each with its step.
    folds: Vec<(usize, Fold)>,
    /// All results so far if they are kept; else those of one wave.
    rows: Matrix,
    is_kept: bool,
    /// Whether dropping the metric name can give two series the same labels.
    may_collide: bool,
    /// The labels of the series with points so far, where they may collide and are not kept.
    seen: LabelIndex,
}

impl Rollups {
    pub(super) fn new(context: Context<'_>, mut kernels: Vec<Kernel>, steps: &[Step]) -> Self {
        // Neighbours with equal windows share their search.
        kernels.sort_by_key(|kernel| kernel.settings.timing.windows_key());
        Self(kernels.into_iter().map(|kernel| RollupStep::new(context, kernel, steps)).collect())
    }

    fn read_wave(&mut self, context: Context<'_>, batch: &Batch<'_>, rows: &[u32]) -> Result<()> {
        let workers = context.workers;
        let dialect = self.0[0].kernel.dialect;
        let points: usize = self.0.iter().map(|step| step.kernel.grid.points()).sum();
        let chunk = workers.chunk_len(rows.len(), rows.len().saturating_mul(batch.samples_each() + points));
        let mut outputs = Vec::new();
        for step in &mut self.0 {
            outputs.push(step.rows_of_wave(context, batch, rows)?);
        }
        let tasks = rows.chunks(chunk).map(|rows| {
            let outputs: Vec<_> =
                outputs.iter_mut().map(|(rollup, out)| (*rollup, out.split_off(chunk))).collect();
            (rows, outputs)
        });
        workers.for_each(tasks.collect(), |(rows, mut outputs)| {
            workers
                .pool()
                .with_worker(|worker| write_rows(context, batch, rows, dialect, &mut outputs, worker))
        })?;
        self.0.iter_mut().try_for_each(|step| step.fold_wave(context, batch, rows))
    }
}

/// Evaluates each of `rows` into the next row of each output.
fn write_rows(
    context: Context<'_>,
    batch: &Batch<'_>,
    rows: &[u32],
    dialect: Dialect,
    outputs: &mut [(&Rollup, RowsMut<'_>)],
    worker: &mut Worker,
) -> Result<()> {
    let workers = context.workers;
    let points = outputs.iter().map(|(rollup, _)| rollup.grid().points()).sum();
    let uses_tiles = batch.has_long_series() && outputs.iter().all(|(rollup, _)| rollup.has_tiles());
    let mut cursor = batch.cursor(context, dialect, points, &mut worker.copies);
    for (nth, &row) in rows.iter().enumerate() {
        if let Some(next) = rows.get(nth + 1).and_then(|&next| batch.first_run(next)) {
            worker.scratch.prefetch(&next);
        }
        let outputs = outputs.iter_mut().filter_map(|(rollup, out)| Some((*rollup, out.next()?)));
        if uses_tiles && let Some(series) = batch.long_series(row) {
            let mut samples_read = 0;
            for (rollup, out) in outputs {
                samples_read = evaluate_in_tiles(workers, rollup, &series, out)?.max(samples_read);
            }
            batch.count_as_read(samples_read);
            continue;
        }
        let samples = cursor.samples(row)?;
        if is_long(workers, &samples, points) {
            for (rollup, out) in outputs {
                evaluate_in_parts(workers, rollup, samples, out, &mut worker.scratch)?;
            }
        } else {
            Rollup::evaluate_together(samples, outputs, &mut worker.scratch)?;
        }
    }
    Ok(())
}

/// Evaluates each of `members`, which are positions in `rows`, and adds it while it is in the cache.
fn fold_rows(
    context: Context<'_>,
    batch: &Batch<'_>,
    kernel: &Kernel,
    rows: &[u32],
    members: &[u32],
    accumulator: &mut Accumulator,
    worker: &mut Worker,
) -> Result<()> {
    let workers = context.workers;
    let points = kernel.grid.points();
    let distance = prefetch_distance(batch.samples_each() + points);
    if distance > 1 {
        batch.load_places(members.iter().map(|&member| rows[member as usize]));
    }
    let uses_tiles = batch.has_long_series() && kernel.rollup.has_tiles();
    let mut cursor = batch.cursor(context, kernel.dialect, points, &mut worker.copies);
    let mut fold = kernel.rollup.fold(accumulator, &mut worker.scratch);
    for (nth, &member) in members.iter().enumerate() {
        if let Some(ahead) =
            members.get(nth + distance).and_then(|&ahead| batch.first_run(rows[ahead as usize]))
        {
            fold.prefetch(&ahead);
        }
        let row = rows[member as usize];
        if uses_tiles && let Some(series) = batch.long_series(row) {
            fold.add_with(|rollup, out, _| {
                evaluate_in_tiles(workers, rollup, &series, out).map(|samples| batch.count_as_read(samples))
            })?;
            continue;
        }
        let samples = cursor.samples(row)?;
        if is_long(workers, &samples, points) {
            fold.add_with(|rollup, out, scratch| evaluate_in_parts(workers, rollup, samples, out, scratch))?;
        } else {
            fold.add(samples)?;
        }
    }
    Ok(fold.finish()?)
}

impl RollupStep {
    fn new(context: Context<'_>, kernel: Kernel, steps: &[Step]) -> Self {
        let step = &steps[kernel.step];
        let may_collide = context.plan.may_collide(&kernel.settings.op, kernel.dialect);
        // Only the whole result tells whether equal labels meet at one point.
        let is_compared = may_collide && context.query.mode == Mode::PerPoint;
        let folds = step.folds.iter().filter_map(|&fold| {
            let node = &context.plan.nodes[steps[fold].node];
            Some((fold, Fold::new(&node.op, node.dialect, steps[fold].grid)?))
        });
        Self {
            folds: folds.collect(),
            rows: Matrix::empty(kernel.grid),
            is_kept: is_compared || step.uses > 0,
            may_collide,
            seen: LabelIndex::default(),
            kernel,
        }
    }

    /// Series of one name can still collide, if only their type or unit tells them apart.
    fn note_types(&mut self, context: Context<'_>, batch: &Batch<'_>) {
        let kernel = &self.kernel;
        let may_differ = |column: &Column| {
            let code = |&row: &u32| column.codes[row as usize];
            !kernel.keeps(&column.name)
                && (!batch.is_only || batch.rows.iter().any(|row| code(row) != code(&batch.rows[0])))
        };
        if self.may_collide || !batch.has_all_labels() || !batch.labels.type_and_unit().any(may_differ) {
            return;
        }
        self.may_collide = true;
        // Only the whole result tells whether equal labels meet at one point.
        if !self.is_kept
            && (context.query.mode == Mode::PerPoint || kernel.settings.op.is_instant(kernel.dialect))
        {
            self.is_kept = true;
            self.rows = Matrix::empty(kernel.grid);
        }
    }

    /// The rollup, and where to write its results for a wave of `rows`.
    fn rows_of_wave(
        &mut self,
        context: Context<'_>,
        batch: &Batch<'_>,
        rows: &[u32],
    ) -> Result<(&Rollup, RowsMut<'_>)> {
        let kernel = &self.kernel;
        if self.is_kept {
            let labels = batch.labels.take(rows, |name| kernel.keeps(name));
            return Ok((&kernel.rollup, context.append_rows(&mut self.rows, labels)?));
        }
        if self.rows.len() < rows.len() {
            let missing = LabelTable::blank(rows.len() - self.rows.len());
            context.append_rows(&mut self.rows, missing)?;
        }
        Ok((&kernel.rollup, self.rows.rows_mut(0..rows.len())))
    }

    /// Adds the wave that was just written to each aggregation.
    fn fold_wave(&mut self, context: Context<'_>, batch: &Batch<'_>, rows: &[u32]) -> Result<()> {
        if self.may_collide && !self.is_kept {
            self.refuse_collisions(batch, rows)?;
        }
        let Self { kernel, rows: matrix, .. } = self;
        let first = if self.is_kept { matrix.len() - rows.len() } else { 0 };
        let keeps = &|name: &str| kernel.keeps(name);
        let series = Series { labels: batch.labels, rows, keeps, work_each: matrix.points() };
        for (_, fold) in &mut self.folds {
            fold.add(context, &series, false, &|members, accumulator, _| {
                members
                    .iter()
                    .try_for_each(|&member| Ok(accumulator.add(matrix.row(first + member as usize))?))
            })?;
        }
        Ok(())
    }

    fn refuse_collisions(&mut self, batch: &Batch<'_>, rows: &[u32]) -> Result<()> {
        for (member, &row) in rows.iter().enumerate() {
            if !self.rows.row(member).any() {
                continue;
            }
            let known = self.seen.len();
            let labels = batch.labels.row(row as usize).iter().filter(|(name, _)| self.kernel.keeps(name));
            let number = self.seen.intern(labels) as usize;
            if number < known {
                return Err(Error::DuplicateSeries { labels: self.seen.table().row(number).to_string() });
            }
        }
        Ok(())
    }
}

impl Reader for Rollups {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        for step in &mut self.0 {
            step.kernel.set_unit(context, batch.unit)?;
            step.note_types(context, batch);
        }
        let kernel = &self.0[0].kernel;
        let rows = match kernel.dialect {
            Dialect::MetricsQl => &batch.rows_seen(&kernel.rollup.reach())?,
            _ => &batch.rows,
        };
        if let [RollupStep { kernel, folds, is_kept: false, may_collide: false, .. }] = &mut self.0[..]
            && let [(_, fold)] = &mut folds[..]
        {
            let work_each = batch.samples_each() + kernel.grid.points();
            let series = Series { labels: batch.labels, rows, keeps: &|name| kernel.keeps(name), work_each };
            return fold.add(context, &series, batch.is_only, &|members, accumulator, worker| {
                fold_rows(context, batch, kernel, rows, members, accumulator, worker)
            });
        }
        let unkept = self.0.iter().filter(|step| !step.is_kept);
        let points_per_row: usize = unkept.map(|step| step.kernel.grid.points()).sum();
        let wave =
            WAVE_POINTS.checked_div(points_per_row).unwrap_or(rows.len()).max(context.workers.threads());
        rows.chunks(wave).try_for_each(|rows| self.read_wave(context, batch, rows))
    }

    fn finish(self: Box<Self>, context: Context<'_>) -> Result<Vec<(usize, Output)>> {
        let mut outputs = Vec::new();
        for RollupStep { kernel, folds, rows, is_kept, may_collide, .. } in self.0 {
            outputs.extend(folds.into_iter().map(|(step, fold)| (step, Output::Fold(Box::new(fold)))));
            if is_kept {
                outputs.push((kernel.step, Output::Rows { rows, may_collide }));
            } else {
                context.recycle(rows);
            }
        }
        Ok(outputs)
    }
}
