//! One pass: giving every batch of some series to the steps that read them. The [parent module](super) has an
//! example.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use windrow_kernels::{Class, Dialect};

use super::batch::Batch;
use super::comparison::Comparison;
use super::kernel::Kernel;
use super::listing::Lister;
use super::outputs::Outputs;
use super::range::RawRange;
use super::reader::{Output, Reader};
use super::rollups::{Rollups, is_idle};
use super::scan::{Scanner, scan};
use super::segments::{Finishers, Segments};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::results::Results;
use crate::plan::lower::{Origin, Pass, Step};
use crate::series::Matrix;

/// Runs `pass`, and returns the outputs of its steps and of the aggregations folded into them, each with the
/// position of its step. If other series `will_follow`, those aggregations keep their states.
pub(in crate::exec) fn read(
    context: Context<'_>,
    scanner: &dyn Scanner,
    pass: &Pass,
    steps: &[Step],
    results: &Results<'_>,
    will_follow: bool,
) -> Result<Vec<(usize, Output)>> {
    let mut readers = Readers::new(context, pass, steps, results)?;
    let started = Instant::now();
    let mut read_batch = |mut batch: Batch<'_>| {
        batch.is_only &= !will_follow;
        readers.read(context, &batch)
    };
    if let Origin::Scan(node) = pass.origin {
        scan(context, scanner, node, pass, &mut read_batch)?;
        context.report.add_time(context.plan.nodes[node].id, started.elapsed().saturating_sub(readers.time));
    } else if let Some(matrix) = subquery_of(pass, results).filter(|matrix| !matrix.is_empty()) {
        read_batch(Batch::of_points(matrix))?;
    }

    let time_each = readers.time / pass.steps.len() as u32;
    let outputs = readers.finish(context)?;
    for &step in &pass.steps {
        context.report.add_time(context.plan.nodes[steps[step].node].id, time_each);
    }
    Ok(outputs)
}

/// The inner result that `pass` reads, if it reads a subquery.
fn subquery_of<'a>(pass: &Pass, results: &'a Results<'_>) -> Option<&'a Matrix> {
    match pass.origin {
        Origin::Subquery(step) => Some(results.get(step).as_ref()),
        Origin::Scan(_) | Origin::Nothing => None,
    }
}

/// All readers of a pass.
pub(in crate::exec) struct Readers {
    readers: Vec<Box<dyn Reader>>,
    /// The time spent in the readers, as opposed to the scan.
    time: Duration,
}

impl Readers {
    pub(in crate::exec) fn new(
        context: Context<'_>,
        pass: &Pass,
        steps: &[Step],
        results: &Results<'_>,
    ) -> Result<Self> {
        let readers = readers(context, pass, steps, results, subquery_of(pass, results))?;
        Ok(Self { readers, time: Duration::ZERO })
    }

    /// Gives `batch` to each reader, and returns how many of its samples were read.
    pub(in crate::exec) fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<usize> {
        let started = Instant::now();
        let mut samples = 0;
        for reader in &mut self.readers {
            reader.read(context, batch)?;
            samples = batch.take_samples_read().max(samples);
        }
        self.time += started.elapsed();
        Ok(samples)
    }

    /// The output of each step whose result is needed.
    pub(in crate::exec) fn finish(self, context: Context<'_>) -> Result<Vec<(usize, Output)>> {
        let mut outputs = Vec::new();
        for reader in self.readers {
            outputs.extend(reader.finish(context)?);
        }
        Ok(outputs)
    }
}

/// Chooses a reader for each step of `pass`. Rollups share one where they can, so that a series is loaded
/// once for all of them.
fn readers(
    context: Context<'_>,
    pass: &Pass,
    steps: &[Step],
    results: &Results<'_>,
    subquery: Option<&Matrix>,
) -> Result<Vec<Box<dyn Reader>>> {
    let mut readers: Vec<Box<dyn Reader>> = Vec::new();
    // In MetricsQL a series exists, even if it is all holes, when a rollup can see a sample of it.
    // So only rollups that see the same times read the same series.
    let mut kernels_by_time_range = BTreeMap::<_, Vec<Kernel>>::new();
    let mut finishers = Finishers::default();
    let mut finishing_steps = Vec::new();
    for &position in &pass.steps {
        let step = &steps[position];
        let parameters: Vec<&Matrix> = step.inputs.iter().map(|&input| results.get(input).as_ref()).collect();
        let Some(rollup) = step.rollup(context.plan) else {
            finishers.push(context, step, &parameters)?;
            finishing_steps.push(position);
            continue;
        };
        let new_kernel =
            || Kernel::new(context, position, step, rollup.clone(), &parameters, subquery.map(Matrix::grid));
        let kernel = new_kernel()?;
        if step.lists {
            readers.push(Box::new(Lister::new(new_kernel()?)));
        }
        if context.doubts.is_some() && !kernel.rollup.reads_only_its_window() {
            readers.push(Box::new(Comparison::new(new_kernel()?)));
        }
        if kernel.rollup.signature().class() == Class::MultiOutput {
            readers.push(Box::new(Outputs::new(kernel)));
        } else if kernel.settings.op.raw {
            readers.push(Box::new(RawRange::new(kernel)));
        } else if is_idle(context, &kernel) {
            readers.push(Box::new(Rollups::new(context, vec![kernel], steps, results)?));
        } else {
            let times = (kernel.dialect == Dialect::MetricsQl).then(|| kernel.rollup.reach().into_inner());
            kernels_by_time_range.entry(times).or_default().push(kernel);
        }
    }
    for kernels in kernels_by_time_range.into_values() {
        readers.push(Box::new(Rollups::new(context, kernels, steps, results)?));
    }
    if !finishing_steps.is_empty() {
        readers.push(Box::new(Segments::new(context, finishers, finishing_steps)));
    }
    Ok(readers)
}
