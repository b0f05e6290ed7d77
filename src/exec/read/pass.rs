//! One pass: giving every batch of some series to the steps that read them.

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

/// The outputs of the steps of `pass`, and of the aggregations that are folded into them.
/// If other series `will_follow`, those aggregations keep their states.
pub(in crate::exec) fn read(
    context: Context<'_>,
    scanner: &dyn Scanner,
    pass: &Pass,
    steps: &[Step],
    results: &Results<'_>,
    will_follow: bool,
) -> Result<Vec<(usize, Output)>> {
    let subquery = match pass.origin {
        Origin::Subquery(step) => Some(results.get(step).as_ref()),
        Origin::Scan(_) | Origin::Nothing => None,
    };
    let mut readers = readers(context, pass, steps, results, subquery)?;
    let started = Instant::now();
    let mut reading = Duration::ZERO;
    // Gives the number of samples that were read.
    let mut read_batch = |mut batch: Batch<'_>| {
        let started = Instant::now();
        batch.is_only &= !will_follow;
        let mut samples = 0;
        for reader in &mut readers {
            reader.read(context, &batch)?;
            samples = batch.take_samples_read().max(samples);
        }
        reading += started.elapsed();
        Ok(samples)
    };
    if let Origin::Scan(node) = pass.origin {
        scan(context, scanner, node, pass, &mut read_batch)?;
        context.report.add_time(context.plan.nodes[node].id, started.elapsed().saturating_sub(reading));
    } else if let Some(matrix) = subquery.filter(|matrix| !matrix.is_empty()) {
        read_batch(Batch::of_points(matrix))?;
    }

    let mut outputs = Vec::new();
    for reader in readers {
        outputs.extend(reader.finish(context)?);
    }
    for &step in &pass.steps {
        context.report.add_time(context.plan.nodes[steps[step].node].id, reading / pass.steps.len() as u32);
    }
    Ok(outputs)
}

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
