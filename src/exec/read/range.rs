//! A range selector or a subquery as a whole instant query, which gives the samples in its window.

use windrow_kernels::TimeUnit;

use super::batch::Batch;
use super::kernel::Kernel;
use super::reader::{PassReader, TaskOutput};
use crate::error::Result;
use crate::exec::context::Context;
use crate::plan::lower::TaskId;
use crate::series::{Matrix, NonGridResult, SeriesSet, SeriesSetBuilder, mixed_at};

pub(super) struct RawRangeReader {
    kernel: Kernel,
    /// Made for the unit of the first batch.
    series: Option<SeriesSetBuilder>,
}

impl RawRangeReader {
    pub(super) fn new(kernel: Kernel) -> Self {
        Self { kernel, series: None }
    }
}

impl PassReader for RawRangeReader {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        self.kernel.set_unit(context, batch.unit)?;
        let window = self.kernel.rollup.reach();
        let series = self.series.get_or_insert_with(|| SeriesSet::builder(batch.unit));
        context.workers.pool().with_worker(|worker| {
            let mut cursor = batch.cursor(context, self.kernel.dialect, 0, &mut worker.copies);
            for &row in &batch.rows {
                let id = series.sorted_series(batch.labels.row(row as usize).iter());
                let samples = mixed_at(&cursor.mixed(row)?, &window);
                for sample in samples.iter().filter(|sample| !sample.is_marker()) {
                    // A time and a value, and the row of a histogram.
                    let numbers =
                        sample.value.histogram().map_or(0, |histogram| histogram.layout().row_len());
                    context.memory.reserve(2 + numbers, size_of::<f64>())?;
                    series.push_sample(id, sample)?;
                }
            }
            Ok(())
        })
    }

    fn finish(self: Box<Self>, _: Context<'_>) -> Result<Vec<(TaskId, TaskOutput)>> {
        let series = self.series.unwrap_or_else(|| SeriesSet::builder(TimeUnit::default())).build()?;
        let rows = Matrix::of_other_type(self.kernel.grid, NonGridResult::Range(series));
        Ok(vec![(self.kernel.task, TaskOutput::Rows { rows, may_collide: false })])
    }
}
