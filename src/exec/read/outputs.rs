//! A rollup that gives several series for one.

use std::ops::ControlFlow;

use windrow_kernels::histogram::Note;
use windrow_kernels::{PointsBuffer, Samples};

use super::batch::{Batch, Cursor};
use super::kernel::Kernel;
use super::reader::{Output, Reader};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::resources::Worker;
use crate::series::{Matrix, Row, SampleCopy};

pub(super) struct Outputs {
    kernel: Kernel,
    rows: Matrix,
}

/// One of the series that the rollup gives.
struct OutputSeries {
    /// The row of the batch that it comes from.
    origin: u32,
    /// The value of the label that tells it from the other outputs.
    label: Option<String>,
    points: PointsBuffer,
}

impl Outputs {
    pub(super) fn new(kernel: Kernel) -> Self {
        Self { rows: Matrix::empty(kernel.grid), kernel }
    }

    fn evaluate(
        &self,
        context: Context<'_>,
        batch: &Batch<'_>,
        rows: &[u32],
        worker: &mut Worker,
    ) -> Result<Vec<OutputSeries>> {
        let kernel = &self.kernel;
        let mut cursor = batch.cursor(context, kernel.dialect, kernel.grid.points(), &mut worker.copies);
        let mut outputs = Vec::new();
        let mut copy = SampleCopy::default();
        for &origin in rows {
            let mut reserved = Ok(());
            let samples = floats(context, &mut cursor, origin, &mut copy)?;
            let listed = kernel.rollup.list_outputs(samples, &mut worker.scratch, |label, points| {
                reserved = context.memory.reserve(1, Matrix::bytes_per_row(kernel.grid));
                outputs.push(OutputSeries {
                    origin,
                    label: label.map(str::to_owned),
                    points: points.iter().collect(),
                });
                if reserved.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            reserved?;
            listed?;
        }
        Ok(outputs)
    }
}

/// These rollups are MetricsQL's, which has no native histograms.
fn floats<'a>(
    context: Context<'_>,
    cursor: &'a mut Cursor<'_>,
    row: u32,
    copy: &'a mut SampleCopy,
) -> Result<Samples<'a>> {
    let samples = cursor.mixed(row)?;
    if let Some(floats) = samples.as_floats() {
        return Ok(floats);
    }
    context.report.note(Note::HistogramsIgnored);
    copy.clear();
    for (time, value) in samples.iter().filter_map(|sample| Some((sample.time, sample.value.float()?))) {
        copy.push(time, value);
    }
    copy.samples(samples.unit())
}

impl Reader for Outputs {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        self.kernel.set_unit(context, batch.unit)?;
        let workers = context.workers;
        let rows = batch.rows_seen(&self.kernel.rollup.reach())?;
        let chunk = workers
            .chunk_len(rows.len(), rows.len().saturating_mul(batch.samples_each() + self.rows.points()));
        let outputs = workers.map(rows.chunks(chunk).collect(), |rows| {
            workers.pool().with_worker(|worker| self.evaluate(context, batch, rows, worker))
        })?;
        let outputs: Vec<OutputSeries> = outputs.into_iter().flatten().collect();

        let origins: Vec<u32> = outputs.iter().map(|output| output.origin).collect();
        let mut labels = batch.labels.take(&origins, |name| self.kernel.keeps(name));
        let name = self.kernel.settings.op.label.as_deref().or(self.kernel.rollup.signature().output_label());
        if let Some(name) = name
            && outputs.iter().any(|output| output.label.is_some())
        {
            labels.set(name, outputs.iter().map(|output| output.label.as_deref().unwrap_or_default()));
        }
        for (mut out, output) in context.append_rows(&mut self.rows, labels)?.zip(&outputs) {
            out.copy_from(Row::whole(output.points.as_points()));
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: Context<'_>) -> Result<Vec<(usize, Output)>> {
        Ok(vec![(self.kernel.step, Output::Rows { rows: self.rows, may_collide: false })])
    }
}
