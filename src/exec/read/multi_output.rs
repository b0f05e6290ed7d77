//! A rollup that gives several series for one.

use std::ops::ControlFlow;

use windrow_kernels::{PointsBuffer, Samples, Scratch};

use super::batch::Batch;
use super::kernel::Kernel;
use super::reader::{PassReader, TaskOutput};
use crate::error::Result;
use crate::exec::context::Context;
use crate::plan::lower::TaskId;
use crate::series::{Matrix, Row};

pub(super) struct MultiOutputReader {
    kernel: Kernel,
    rows: Matrix,
}

/// One of the series that the rollup gives.
struct OutputSeries {
    /// The row of the batch that it comes from.
    source_row: u32,
    /// The value of the label that tells it from the other outputs.
    label: Option<String>,
    points: PointsBuffer,
}

impl MultiOutputReader {
    pub(super) fn new(kernel: Kernel) -> Self {
        Self { rows: Matrix::empty(kernel.grid), kernel }
    }

    fn evaluate(
        &self,
        context: Context<'_>,
        source_row: u32,
        samples: Samples<'_>,
        scratch: &mut Scratch,
    ) -> Result<Vec<OutputSeries>> {
        let mut outputs = Vec::new();
        let mut reserved = Ok(());
        let listed = self.kernel.rollup.list_outputs(samples, scratch, |label, points| {
            reserved = context.memory.reserve(1, Matrix::bytes_per_row(self.kernel.grid));
            outputs.push(OutputSeries {
                source_row,
                label: label.map(str::to_owned),
                points: points.iter().collect(),
            });
            if reserved.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        reserved?;
        listed?;
        Ok(outputs)
    }
}

impl PassReader for MultiOutputReader {
    fn read(&mut self, context: Context<'_>, batch: &Batch<'_>) -> Result<()> {
        self.kernel.set_unit(context, batch.unit)?;
        let rows = batch.rows_seen(&self.kernel.rollup.reach())?;
        let outputs = batch.map_floats(context, &self.kernel, &rows, |row, samples, scratch| {
            self.evaluate(context, row, samples, scratch)
        })?;
        let outputs: Vec<OutputSeries> = outputs.into_iter().flatten().collect();

        let source_rows: Vec<u32> = outputs.iter().map(|output| output.source_row).collect();
        let mut labels = batch.labels.take(&source_rows, |name| self.kernel.keeps(name));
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

    fn finish(self: Box<Self>, _: Context<'_>) -> Result<Vec<(TaskId, TaskOutput)>> {
        Ok(vec![(self.kernel.task, TaskOutput::Rows { rows: self.rows, may_collide: false })])
    }
}
