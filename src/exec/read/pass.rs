//! One pass: giving every batch of some series to the tasks that read them. The [parent module](super) has an
//! example.
//!
//! A pass has three phases:
//!
//! 1. [`PassReaders::new`] chooses a reader for each task. Earlier actions have computed the parameters of
//!    the rollups, and the other operands of fused operators.
//! 2. [`PassReaders::read`] gives a batch to each reader. It is called once for each batch.
//! 3. [`PassReaders::finish`] collects the outputs of the tasks.
//!
//! | Reader | Serves | Example |
//! |---|---|---|
//! | [`RollupReader`] | Ordinary rollups. A [`Kernel`] is one of those, ready to evaluate | `rate(m[5m])` |
//! | [`MultiOutputReader`] | A rollup that makes several series of each | `rollup(m[5m])` |
//! | [`RawRangeReader`] | An instant query whose result is the samples themselves | `m[5m]` |
//! | [`SegmentReader`] | Functions that merge the summaries of segments | Two windows in a workload |
//! | [`ListingReader`] | A rollup's listing, in the per-point mode | `rate(m) default 0` |
//! | [`ComparisonReader`] | Checking a subquery that points share | `max_over_time(rate(m)[1h:])` |

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use windrow_kernels::{Class, Dialect};

use super::batch::Batch;
use super::comparison::ComparisonReader;
use super::kernel::Kernel;
use super::listing::ListingReader;
use super::multi_output::MultiOutputReader;
use super::range::RawRangeReader;
use super::reader::{PassReader, TaskOutput};
use super::rollups::{RollupReader, gives_no_points};
use super::scan::{Scanner, scan};
use super::segments::{FinishTasks, SegmentReader};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::results::Results;
use crate::plan::lower::{ByTask, Pass, PassInput, Task, TaskId};
use crate::series::Matrix;

/// Which of a query's series a pass goes through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::exec) enum Coverage {
    AllSeries,
    /// The series of one shard. Aggregations keep their states, so that other shards can be merged in.
    OneShard,
}

/// Runs `pass`, and returns the outputs of its tasks and of the aggregations folded into them.
pub(in crate::exec) fn read(
    context: Context<'_>,
    scanner: &dyn Scanner,
    pass: &Pass,
    tasks: &ByTask<Task>,
    results: &Results<'_>,
    coverage: Coverage,
) -> Result<Vec<(TaskId, TaskOutput)>> {
    let mut readers = PassReaders::new(context, pass, tasks, results)?;
    let started = Instant::now();
    let mut read_batch = |mut batch: Batch<'_>| {
        if coverage == Coverage::OneShard {
            // Other shards have more.
            batch.holds_all_series = false;
        }
        readers.read(context, &batch)
    };
    match pass.input {
        PassInput::Scan(node) => {
            scan(context, scanner, node, pass, &mut read_batch)?;
            let scan_time = started.elapsed().saturating_sub(readers.time);
            context.report.add_time(context.plan.nodes[node].id, scan_time);
        }
        PassInput::Subquery(inner) => {
            let inner_result = results.get(inner);
            if !inner_result.is_empty() {
                read_batch(Batch::of_points(inner_result))?;
            }
        }
        PassInput::Empty => {}
    }

    // The tasks work on each series together, so their time is split evenly.
    let time_each = readers.time / pass.tasks.len() as u32;
    let outputs = readers.finish(context)?;
    for &id in &pass.tasks {
        context.report.add_time(context.plan.nodes[tasks[id].node].id, time_each);
    }
    Ok(outputs)
}

/// All readers of a pass.
pub(in crate::exec) struct PassReaders {
    readers: Vec<Box<dyn PassReader>>,
    /// The time spent in the readers, as opposed to the scan.
    time: Duration,
}

impl PassReaders {
    /// Chooses a reader for each task of `pass`. Rollups share a reader where they can, so that a series is
    /// loaded once for all of them.
    pub(in crate::exec) fn new(
        context: Context<'_>,
        pass: &Pass,
        tasks: &ByTask<Task>,
        results: &Results<'_>,
    ) -> Result<Self> {
        let subquery_grid = match pass.input {
            PassInput::Subquery(inner) => Some(results.get(inner).grid()),
            PassInput::Scan(_) | PassInput::Empty => None,
        };
        let mut readers: Vec<Box<dyn PassReader>> = Vec::new();
        let mut kernels_by_time_range = BTreeMap::<_, Vec<Kernel>>::new();
        let mut finish_tasks = FinishTasks::default();
        for &id in &pass.tasks {
            let task = &tasks[id];
            let parameters: Vec<&Matrix> =
                task.inputs.iter().map(|&input| results.get(input).as_ref()).collect();
            let Some(rollup) = task.rollup(context.plan) else {
                // The only other tasks that read series are functions of segments.
                finish_tasks.push(context, task, &parameters)?;
                continue;
            };
            let new_kernel = || Kernel::new(context, task, rollup.clone(), &parameters, subquery_grid);
            let kernel = new_kernel()?;

            // MetricsQL's per-point mode may need extra readers, beside the one that computes the task.
            if task.needs_listing {
                readers.push(Box::new(ListingReader::new(new_kernel()?)));
            }
            // Only a shared subquery collects points that must fall back to a query of their own.
            let is_in_shared_subquery = context.fallbacks.is_some();
            if is_in_shared_subquery && !kernel.rollup.reads_only_its_window() {
                readers.push(Box::new(ComparisonReader::new(new_kernel()?)));
            }

            if kernel.rollup.signature().class() == Class::MultiOutput {
                readers.push(Box::new(MultiOutputReader::new(kernel)));
            } else if kernel.settings.op.raw {
                readers.push(Box::new(RawRangeReader::new(kernel)));
            } else if gives_no_points(context, &kernel) {
                readers.push(Box::new(RollupReader::new(context, vec![kernel], tasks, results)?));
            } else {
                // In MetricsQL a series exists, even if it is all holes, when a rollup can see a sample of
                // it. So there, only rollups that see the same times read the same series.
                let time_range = match kernel.dialect {
                    Dialect::MetricsQl => Some(kernel.rollup.reach().into_inner()),
                    _ => None,
                };
                kernels_by_time_range.entry(time_range).or_default().push(kernel);
            }
        }
        for kernels in kernels_by_time_range.into_values() {
            readers.push(Box::new(RollupReader::new(context, kernels, tasks, results)?));
        }
        if !finish_tasks.is_empty() {
            readers.push(Box::new(SegmentReader::new(context, finish_tasks)));
        }
        Ok(Self { readers, time: Duration::ZERO })
    }

    /// Gives `batch` to each reader, and returns the samples for the statistics. The readers go through the
    /// same samples, so that is the most that any of them read.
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

    /// The output of each task whose result is needed.
    pub(in crate::exec) fn finish(self, context: Context<'_>) -> Result<Vec<(TaskId, TaskOutput)>> {
        let mut outputs = Vec::new();
        for reader in self.readers {
            outputs.extend(reader.finish(context)?);
        }
        Ok(outputs)
    }
}
