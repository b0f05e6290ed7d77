//! What an operator knows beside its inputs.

use windrow_kernels::{Dialect, Grid, PointsMut};

use crate::error::Result;
use crate::exec::context::Context;
use crate::series::Matrix;

/// The run's context, with the dialect and the grid of the step that is computed.
#[derive(Clone, Copy)]
pub(super) struct StepContext<'a> {
    pub(super) context: Context<'a>,
    pub(super) dialect: Dialect,
    pub(super) grid: Grid,
}

impl StepContext<'_> {
    pub(super) fn is_promql(&self) -> bool {
        self.dialect == Dialect::PromQl
    }

    /// Copies `rows` of `input`, and lets `adjust` change each, given its position in `rows`.
    pub(super) fn take_rows(
        self,
        input: &Matrix,
        rows: &[u32],
        adjust: impl Fn(usize, &mut PointsMut<'_>) + Sync,
    ) -> Result<Matrix> {
        self.context.map_rows(input.labels.take(rows, |_| true), self.grid, |nth, mut out| {
            out.copy_from(input.row(rows[nth] as usize))?;
            adjust(nth, &mut out);
            Ok(())
        })
    }
}
