//! What an operator knows beside its inputs.

use windrow_kernels::{Dialect, Grid};

use crate::error::Result;
use crate::exec::context::Context;
use crate::series::{Matrix, RowMut};

/// The run's context, with the dialect and the grid of the step that is computed.
#[derive(Clone, Copy)]
pub(in crate::exec) struct StepContext<'a> {
    pub(in crate::exec) context: Context<'a>,
    pub(in crate::exec) dialect: Dialect,
    pub(in crate::exec) grid: Grid,
}

impl<'a> StepContext<'a> {
    /// For the node at `position`, on `grid`.
    pub(in crate::exec) fn new(context: Context<'a>, position: usize, grid: Grid) -> Self {
        Self { context, dialect: context.plan.nodes[position].dialect, grid }
    }

    pub(in crate::exec) fn is_promql(&self) -> bool {
        self.dialect == Dialect::PromQl
    }

    /// Copies `rows` of `input`, and lets `adjust` change each, given its position in `rows`.
    pub(super) fn take_rows(
        self,
        input: &Matrix,
        rows: &[u32],
        adjust: impl Fn(usize, &mut RowMut<'_>) + Sync,
    ) -> Result<Matrix> {
        let source = |nth: usize| input.row(rows[nth] as usize);
        self.context.map_rows(
            input.labels.take(rows, |_| true),
            self.grid,
            |nth| source(nth).span(),
            |nth, mut out| {
                out.copy_from(source(nth));
                adjust(nth, &mut out);
                Ok(())
            },
        )
    }
}
