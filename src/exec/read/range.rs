//! A range selector or a subquery as a whole instant query, which gives the samples in its window.

use windrow_kernels::TimeUnit;

use super::batch::Batch;
use super::kernel::Kernel;
use super::reader::{Output, Reader};
use crate::error::Result;
use crate::exec::context::Context;
use crate::series::{Matrix, OtherType, SeriesSet, SeriesSetBuilder, mixed_at};

pub(super) struct RawRange {
    kernel: Kernel,
    /// Made for the unit of the first batch.
    series: Option<SeriesSetBuilder>,
}

impl RawRange {
    pub(super) fn new(kernel: Kernel) -> Self {
        Self { kernel, series: None }
    }
}

impl Reader for RawRange {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        self.kernel.set_unit(context, batch.unit)?;
        let window = self.kernel.rollup.reach();
        let series = self.series.get_or_insert_with(|| SeriesSet::builder(batch.unit));
        context.workers.pool().with_worker(|worker| {
            let mut cursor = batch.cursor(context, self.kernel.dialect, 0, &mut worker.copies);
            for &row in &batch.rows {
                let id = series.sorted_series(batch.labels.row(row as usize).iter());
                for sample in
                    mixed_at(&cursor.mixed(row)?, &window).iter().filter(|sample| !sample.is_marker())
                {
                    let numbers =
                        sample.value.histogram().map_or(0, |histogram| histogram.layout().row_len());
                    context.memory.reserve(2 + numbers, size_of::<f64>())?;
                    series.push_sample(id, sample)?;
                }
            }
            Ok(())
        })
    }

    fn finish(self: Box<Self>, _: Context<'_>) -> Result<Vec<(usize, Output)>> {
        let series = self.series.unwrap_or_else(|| SeriesSet::builder(TimeUnit::default())).build()?;
        let rows = Matrix::of_other_type(self.kernel.grid, OtherType::Range(series));
        Ok(vec![(self.kernel.step, Output::Rows { rows, may_collide: false })])
    }
}
