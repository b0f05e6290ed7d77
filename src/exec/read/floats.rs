//! Going through the floats of a batch's series on all threads, for MetricsQL, which has no native
//! histograms.

use windrow_kernels::histogram::Note;
use windrow_kernels::{Samples, Scratch};

use super::batch::{Batch, BatchCursor};
use super::kernel::Kernel;
use crate::error::Result;
use crate::exec::context::Context;
use crate::series::SampleCopy;

impl Batch<'_> {
    /// What `work` makes of each of `rows` and its floats, in order.
    pub(super) fn map_floats<T: Send>(
        &self,
        context: Context<'_>,
        kernel: &Kernel,
        rows: &[u32],
        work: impl Fn(u32, Samples<'_>, &mut Scratch) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let workers = context.workers;
        let points = kernel.grid.points();
        let work_each = self.samples_each() + points;
        let morsel_len = workers.morsel_len(rows.len(), rows.len().saturating_mul(work_each));
        let by_morsel = workers.map(rows.chunks(morsel_len).collect(), |rows| {
            workers.pool().with_worker(|worker| {
                let mut cursor = self.cursor(context, kernel.dialect, points, &mut worker.copies);
                let mut copy = SampleCopy::default();
                let results = rows.iter().map(|&row| {
                    work(row, floats(context, &mut cursor, row, &mut copy)?, &mut worker.scratch)
                });
                results.collect::<Result<Vec<T>>>()
            })
        })?;
        Ok(by_morsel.into_iter().flatten().collect())
    }
}

fn floats<'a>(
    context: Context<'_>,
    cursor: &'a mut BatchCursor<'_>,
    row: u32,
    copy: &'a mut SampleCopy,
) -> Result<Samples<'a>> {
    let samples = cursor.mixed(row)?;
    if let Some(floats) = samples.as_floats() {
        return Ok(floats);
    }
    context.report.note(Note::HistogramsIgnored);
    copy.clear();
    for sample in samples.iter() {
        if let Some(value) = sample.value.float() {
            copy.push(sample.time, value);
        }
    }
    copy.samples(samples.unit())
}
