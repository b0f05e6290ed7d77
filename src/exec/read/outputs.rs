//! A rollup that gives several series for one.

use std::ops::ControlFlow;

use windrow_kernels::PointsBuffer;

use super::Reader;
use super::batch::Batch;
use super::kernel::Kernel;
use crate::error::Result;
use crate::exec::Context;
use crate::series::Matrix;

pub(super) struct Outputs {
    kernel: Kernel,
    rows: Matrix,
}

/// The row that an output comes from, its label's value, and its points.
type Output = (u32, Option<String>, PointsBuffer);

impl Outputs {
    pub(super) fn new(kernel: Kernel) -> Self {
        Self { rows: Matrix::empty(kernel.grid), kernel }
    }

    fn evaluate(&self, context: &Context<'_>, batch: &Batch<'_>, rows: &[u32]) -> Result<Vec<Output>> {
        let (kernel, mut outputs, mut reserved) = (&self.kernel, Vec::new(), Ok(()));
        let evaluated = context.pool().with_worker(|worker| {
            rows.iter().try_for_each(|&row| {
                let samples =
                    batch.samples(context, row, kernel.dialect, kernel.grid.points(), &mut worker.copies)?;
                Ok(kernel.rollup.list_outputs(samples, &mut worker.scratch, |label, points| {
                    reserved = context.reserve(1, Matrix::bytes_per_row(kernel.grid));
                    outputs.push((row, label.map(str::to_owned), points.iter().collect()));
                    if reserved.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                })?)
            })
        });
        reserved.and(evaluated).map(|()| outputs)
    }
}

impl Reader for Outputs {
    fn read(&mut self, context: &Context<'_>, batch: &Batch<'_>, _: bool) -> Result<()> {
        self.kernel.set_unit(context, batch.unit)?;
        let chunk =
            context.chunk_len(batch.rows.len(), batch.sample_count + batch.rows.len() * self.rows.points());
        let seen = batch.rows_seen(&self.kernel.rollup.reach());
        let outputs =
            context.map(seen.chunks(chunk).collect(), |rows| self.evaluate(context, batch, rows))?;
        let outputs: Vec<Output> = outputs.into_iter().flatten().collect();
        let origins: Vec<u32> = outputs.iter().map(|output| output.0).collect();
        let mut labels = batch.labels.take(&origins, |name| self.kernel.keeps(name));
        let name = self.kernel.op.label.as_deref().or(self.kernel.signature().output_label());
        if let Some(name) = name.filter(|_| outputs.iter().any(|output| output.1.is_some())) {
            labels.set(name, outputs.iter().map(|output| output.1.as_deref().unwrap_or_default()));
        }
        let rows = context.append_rows(&mut self.rows, labels)?;
        rows.zip(&outputs).try_for_each(|(mut out, output)| Ok(out.copy_from(output.2.as_points())?))
    }

    fn finish(self: Box<Self>, _: &Context<'_>) -> Result<Vec<(usize, Matrix)>> {
        Ok(vec![(self.kernel.task, self.rows)])
    }
}
