//! The tasks that go through series one by one. Those with one origin and near times share a pass.

mod batch;
mod folds;
mod kernel;
mod outputs;
mod rollups;
mod scan;
mod segments;

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

pub(super) use folds::Folds;
pub(super) use kernel::{finish_as_rollup, subquery_grid};
pub(crate) use segments::Finisher;
use windrow_kernels::{Class, Dialect, TimeUnit};

use self::batch::Batch;
use self::kernel::Kernel;
use super::Context;
use super::run::Results;
use super::schedule::{Origin, Task};
use crate::error::{Result, TIME_OVERFLOW};
use crate::series::Matrix;

/// Some tasks that take every batch of a pass.
trait Reader {
    /// `is_only` says that there is no other batch.
    fn read(&mut self, context: &Context<'_>, batch: &Batch<'_>, is_only: bool) -> Result<()>;

    /// The result of each task that has a use left.
    fn finish(self: Box<Self>, context: &Context<'_>) -> Result<Vec<(usize, Matrix)>>;
}

/// The results of the tasks of `step`, and of the aggregations that are folded into them.
pub(super) fn read(
    context: &Context<'_>,
    origin: Origin,
    step: &[usize],
    tasks: &[Task],
    folds: &Folds,
    results: &Results,
) -> Result<Vec<(usize, Matrix)>> {
    let subquery = if let Origin::Subquery(task) = origin { Some(&**results.get(task)) } else { None };
    let parameters =
        |task: usize| tasks[task].inputs.iter().map(|&input| &**results.get(input)).collect::<Vec<_>>();
    let (mut kernels, mut finishers) = (Vec::new(), Vec::new());
    for &task in step {
        match tasks[task].rollup(context.plan) {
            Some(rollup) => {
                kernels.push(Kernel::new(context, task, &tasks[task], rollup, &parameters(task), subquery)?)
            }
            None => finishers
                .push((task, Finisher::new(context, tasks[task].node, tasks[task].grid, &parameters(task))?)),
        }
    }
    let reaches =
        kernels.iter().map(Kernel::reach_ms).chain(finishers.iter().map(|(_, finisher)| finisher.reach_ms()));
    let (mut done, mut reading) = (Vec::new(), Duration::ZERO);
    for times_ms in stretches(reaches.collect()) {
        let kernels = kernels.extract_if(.., |kernel| times_ms.contains(kernel.reach_ms().start()));
        let finishers =
            finishers.extract_if(.., |(_, finisher)| times_ms.contains(finisher.reach_ms().start()));
        let mut readers = readers(context, kernels.collect(), finishers.collect(), tasks, folds);
        let (started, read_before) = (Instant::now(), reading);
        let mut read_batch = |batch: &Batch<'_>, is_only: bool| {
            let started = Instant::now();
            readers
                .iter_mut()
                .try_for_each(|reader| reader.read(context, batch, is_only))
                .map(|()| reading += started.elapsed())
        };
        if let Origin::Scan(scan) = origin {
            scan::scan(context, scan, times_ms, &mut read_batch)?;
            context.record_time(scan, started.elapsed().saturating_sub(reading - read_before));
        } else if let Some(matrix) = subquery.filter(|matrix| !matrix.is_empty()) {
            read_batch(&Batch::of_points(matrix), true)?;
        }
        let finishing = Instant::now();
        readers
            .into_iter()
            .try_for_each(|reader| reader.finish(context).map(|results| done.extend(results)))?;
        reading += finishing.elapsed();
    }
    step.iter().for_each(|&task| context.record_time(tasks[task].node, reading / step.len() as u32));
    Ok(done)
}

fn readers(
    context: &Context<'_>,
    kernels: Vec<Kernel>,
    finishers: Vec<(usize, Finisher)>,
    tasks: &[Task],
    folds: &Folds,
) -> Vec<Box<dyn Reader>> {
    let mut readers: Vec<Box<dyn Reader>> = Vec::new();
    // In MetricsQL a series exists, even if it is all holes, when a rollup can see a sample of it.
    // So only rollups that see the same times read the same series.
    let mut companies = std::collections::BTreeMap::<_, Vec<Kernel>>::new();
    for kernel in kernels {
        if kernel.signature().class() == Class::MultiOutput {
            readers.push(Box::new(outputs::Outputs::new(kernel)));
        } else {
            let company = (kernel.dialect == Dialect::MetricsQl).then(|| kernel.reach_ms().into_inner());
            companies.entry(company).or_default().push(kernel);
        }
    }
    readers.extend(
        companies
            .into_values()
            .map(|kernels| Box::new(rollups::Rollups::new(context, kernels, tasks, folds)) as _),
    );
    if !finishers.is_empty() {
        readers.push(Box::new(segments::Segments::new(context, finishers)));
    }
    readers
}

/// Joins the `reaches` that are worth one pass. `m - m offset 1y` must not ask for the year between.
fn stretches(mut reaches: Vec<RangeInclusive<i64>>) -> Vec<RangeInclusive<i64>> {
    reaches.sort_by_key(|reach| *reach.start());
    let len = |times: &RangeInclusive<i64>| times.end().saturating_sub(*times.start());
    reaches.dedup_by(|later, joined| {
        let is_near = later.start().saturating_sub(*joined.end()) <= len(joined).saturating_add(len(later));
        if is_near {
            *joined = *joined.start()..=*joined.end().max(later.end());
        }
        is_near
    });
    reaches
}

fn to_ticks(ms: i64, unit: TimeUnit) -> Result<i64> {
    ms.checked_mul(unit.per_millisecond()).ok_or(TIME_OVERFLOW)
}

fn in_ticks(times_ms: &RangeInclusive<i64>, unit: TimeUnit) -> RangeInclusive<i64> {
    times_ms.start().saturating_mul(unit.per_millisecond())
        ..=times_ms.end().saturating_mul(unit.per_millisecond())
}
