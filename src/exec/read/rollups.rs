//! Single-output rollups over the same series, and the aggregations folded into them.

use windrow_kernels::{Dialect, Mode, PointsMut, Rollup, Samples, Scratch};

use super::batch::Batch;
use super::kernel::Kernel;
use super::{Folds, Reader};
use crate::error::{Error, Result};
use crate::exec::context::MOST_TASK_WORK;
use crate::exec::fold::{Fold, SHORT_WORK, Series};
use crate::exec::schedule::Task;
use crate::exec::{Context, ops};
use crate::labels::{Column, LabelIndex, LabelTable, METRIC_NAME, Matcher};
use crate::series::{Matrix, RowsMut};

/// When several folds share a rollup, its results pass through a buffer of about this many points,
/// which stays in the last-level cache.
const WAVE_POINTS: usize = 1 << 20;

/// How many series ahead to ask for memory: a short series is done before the next has arrived.
fn prefetch_distance(work_each: usize) -> usize {
    if work_each < SHORT_WORK { 16 } else { 1 }
}

pub(super) struct Rollups(Vec<Unit>);

/// One rollup, and where its results go.
struct Unit {
    kernel: Kernel,
    folds: Vec<(usize, Fold)>,
    /// All results so far if a task needs them whole; else those of one wave.
    rows: Matrix,
    is_kept: bool,
    /// Whether dropping the metric name can give two series the same labels.
    may_collide: bool,
    /// The labels of the series with points so far, where they may collide and are not kept.
    seen: LabelIndex,
}

impl Rollups {
    pub(super) fn new(
        context: &Context<'_>,
        mut kernels: Vec<Kernel>,
        tasks: &[Task],
        folds: &Folds,
    ) -> Self {
        // Neighbours with equal windows share their search.
        kernels.sort_by_key(|kernel| (kernel.grid.start(), kernel.grid.step(), kernel.times));
        let units = kernels.into_iter().map(|kernel| {
            let has_one_name = Matcher::metric_of(context.plan.matchers(kernel.op.input)).is_some();
            let may_collide =
                kernel.dialect == Dialect::PromQl && !has_one_name && !kernel.keeps(METRIC_NAME);
            // Only the whole result tells whether equal labels meet at one point.
            let is_compared = may_collide && context.mode == Mode::PerPoint;
            Unit {
                folds: folds
                    .of(kernel.task)
                    .iter()
                    .filter_map(|&task| Some((task, Fold::of(context.plan, &tasks[task])?)))
                    .collect(),
                rows: Matrix::empty(kernel.grid),
                is_kept: is_compared || tasks[kernel.task].uses > folds.of(kernel.task).len(),
                may_collide,
                seen: LabelIndex::default(),
                kernel,
            }
        });
        Self(units.collect())
    }

    /// Evaluates `rows` into each unit's matrix, and feeds the folds from there.
    fn read_wave(&mut self, context: &Context<'_>, batch: &Batch<'_>, rows: &[u32]) -> Result<()> {
        let (dialect, points) =
            (self.0[0].kernel.dialect, self.0.iter().map(|unit| unit.kernel.grid.points()).sum::<usize>());
        let chunk = context
            .chunk_len(rows.len(), rows.len().saturating_mul(batch.sample_count / batch.rows.len() + points));
        let mut outputs = Vec::new();
        for Unit { kernel, rows: matrix, is_kept, .. } in &mut self.0 {
            let out = match is_kept {
                true => context.append_rows(matrix, batch.labels.take(rows, |name| kernel.keeps(name)))?,
                false if matrix.len() >= rows.len() => matrix.rows_mut(0..rows.len()),
                false => {
                    context.append_rows(matrix, LabelTable::blank(rows.len() - matrix.len()))?;
                    matrix.all_rows_mut()
                }
            };
            outputs.push((&kernel.rollup, out));
        }
        let mut split_off = || {
            outputs
                .iter_mut()
                .map(|(rollup, out)| (*rollup, out.split_off(chunk)))
                .collect::<Vec<(&Rollup, RowsMut<'_>)>>()
        };
        context.for_each(
            rows.chunks(chunk).map(|rows| (rows, split_off())).collect(),
            |(rows, mut outputs)| {
                context.pool().with_worker(|worker| {
                    rows.iter().enumerate().try_for_each(|(nth, &row)| {
                        let next = rows.get(nth + 1).and_then(|&next| batch.first_run(next));
                        next.iter().for_each(|next| worker.scratch.prefetch(next));
                        let samples = batch.samples(context, row, dialect, points, &mut worker.copies)?;
                        let mut outputs =
                            outputs.iter_mut().filter_map(|(rollup, out)| Some((*rollup, out.next()?)));
                        if is_long(context, &samples, points) {
                            return outputs.try_for_each(|(rollup, out)| {
                                evaluate_in_parts(context, rollup, samples, out, &mut worker.scratch)
                            });
                        }
                        Ok(Rollup::evaluate_together(samples, outputs, &mut worker.scratch)?)
                    })
                })
            },
        )?;
        self.0.iter_mut().try_for_each(|unit| unit.fold_wave(context, batch, rows))
    }
}

impl Unit {
    /// Series of one name can still collide, if only their type or unit tells them apart.
    fn note_types(&mut self, context: &Context<'_>, batch: &Batch<'_>, is_only: bool) {
        let kernel = &self.kernel;
        let may_differ = |column: &Column| {
            let code = |&row: &u32| column.codes[row as usize];
            !kernel.keeps(&column.name)
                && (!is_only || batch.rows.iter().any(|row| code(row) != code(&batch.rows[0])))
        };
        if self.may_collide || !batch.labels.type_and_unit().any(may_differ) {
            return;
        }
        self.may_collide = true;
        // Only the whole result tells whether equal labels meet at one point.
        if !self.is_kept && (context.mode == Mode::PerPoint || kernel.op.is_instant(kernel.dialect)) {
            self.is_kept = true;
            self.rows = Matrix::empty(kernel.grid);
        }
    }

    fn fold_wave(&mut self, context: &Context<'_>, batch: &Batch<'_>, rows: &[u32]) -> Result<()> {
        let (kernel, matrix) = (&self.kernel, &self.rows);
        let first = if self.is_kept { matrix.len() - rows.len() } else { 0 };
        if self.may_collide && !self.is_kept {
            for (_, &row) in rows.iter().enumerate().filter(|&(member, _)| matrix.row(member).any()) {
                let (labels, known) = (batch.labels.row(row as usize), self.seen.len());
                let seen = self.seen.intern(labels.iter().filter(|(name, _)| kernel.keeps(name))) as usize;
                if seen < known {
                    return Err(Error::DuplicateSeries { labels: self.seen.table().row(seen).to_string() });
                }
            }
        }
        self.folds.iter_mut().try_for_each(|(_, fold)| {
            let series = Series {
                labels: batch.labels,
                rows,
                keeps: &|name| kernel.keeps(name),
                work_each: matrix.points(),
            };
            fold.add(context, &series, false, &|members, accumulator, _| {
                members
                    .iter()
                    .try_for_each(|&member| Ok(accumulator.add(matrix.row(first + member as usize))?))
            })
        })
    }

    /// With a single fold as its only use, each series is added while it is still in the cache.
    fn fold_directly(
        &mut self,
        context: &Context<'_>,
        batch: &Batch<'_>,
        rows: &[u32],
        is_only: bool,
    ) -> Result<()> {
        let (kernel, points) = (&self.kernel, self.kernel.grid.points());
        let work_each = batch.sample_count / batch.rows.len() + points;
        let distance = prefetch_distance(work_each);
        let series = Series { labels: batch.labels, rows, keeps: &|name| kernel.keeps(name), work_each };
        self.folds[0].1.add(context, &series, is_only, &|members, accumulator, worker| {
            let mut fold = kernel.rollup.fold(accumulator, &mut worker.scratch);
            for (nth, &member) in members.iter().enumerate() {
                let ahead =
                    members.get(nth + distance).and_then(|&ahead| batch.first_run(rows[ahead as usize]));
                ahead.iter().for_each(|ahead| fold.prefetch(ahead));
                let samples = batch.samples(
                    context,
                    rows[member as usize],
                    kernel.dialect,
                    points,
                    &mut worker.copies,
                )?;
                if is_long(context, &samples, points) {
                    fold.add_with(|rollup, out, scratch| {
                        evaluate_in_parts(context, rollup, samples, out, scratch)
                    })?;
                } else {
                    fold.add(samples)?;
                }
            }
            Ok(fold.finish()?)
        })
    }
}

impl Reader for Rollups {
    fn read(&mut self, context: &Context<'_>, batch: &Batch<'_>, is_only: bool) -> Result<()> {
        for unit in &mut self.0 {
            unit.kernel.set_unit(context, batch.unit)?;
            unit.note_types(context, batch, is_only);
        }
        let seen = (self.0[0].kernel.dialect == Dialect::MetricsQl)
            .then(|| batch.rows_seen(&self.0[0].kernel.rollup.reach()));
        let rows = seen.as_deref().unwrap_or(&batch.rows);
        if let [unit @ Unit { is_kept: false, may_collide: false, .. }] = &mut self.0[..]
            && unit.folds.len() == 1
        {
            return unit.fold_directly(context, batch, rows, is_only);
        }
        let staged_points: usize =
            self.0.iter().filter(|unit| !unit.is_kept).map(|unit| unit.kernel.grid.points()).sum();
        let wave = WAVE_POINTS.checked_div(staged_points).unwrap_or(rows.len()).max(context.threads());
        rows.chunks(wave).try_for_each(|rows| self.read_wave(context, batch, rows))
    }

    fn finish(self: Box<Self>, context: &Context<'_>) -> Result<Vec<(usize, Matrix)>> {
        let mut results = Vec::new();
        for Unit { kernel, folds, mut rows, is_kept, may_collide, .. } in self.0 {
            for (task, fold) in folds {
                results.push((task, fold.finish(context)?));
            }
            if !is_kept {
                context.executor.recycle(rows);
                continue;
            }
            if kernel.dialect == Dialect::PromQl {
                rows.remove_empty_rows();
            }
            match may_collide {
                true if kernel.op.is_instant(kernel.dialect) => ops::merge_equal_labels(&mut rows)?,
                true => ops::expect_distinct_labels(context, &mut rows)?,
                false => {}
            }
            results.push((kernel.task, rows));
        }
        Ok(results)
    }
}

/// Whether one series is worth sharing between threads.
#[inline]
fn is_long(context: &Context<'_>, samples: &Samples<'_>, points: usize) -> bool {
    samples.len() + points > MOST_TASK_WORK && context.threads() > 1
}

fn evaluate_in_parts(
    context: &Context<'_>,
    rollup: &Rollup,
    samples: Samples<'_>,
    out: PointsMut<'_>,
    scratch: &mut Scratch,
) -> Result<()> {
    context.for_each(rollup.split(samples, out, scratch)?, |part| {
        Ok(context.pool().with_worker(|worker| part.evaluate(&mut worker.scratch))?)
    })
}
