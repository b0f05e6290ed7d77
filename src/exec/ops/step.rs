//! What an operator knows beside its inputs.

use windrow_kernels::histogram::Note;
use windrow_kernels::{Dialect, Grid};

use crate::error::Result;
use crate::exec::context::Context;
use crate::series::Matrix;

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

    /// Says so if an `input` of which only the floats count has histograms.
    pub(super) fn ignore_histograms(self, input: &Matrix) {
        if input.has_histograms() {
            self.context.report.note(Note::HistogramsIgnored);
        }
    }

    /// Copies `rows` of `input`. Given a position in `rows` and the number of a word, `mask` tells which points.
    pub(super) fn take_rows(
        self,
        input: &Matrix,
        rows: &[u32],
        mask: impl Fn(usize, usize) -> u64 + Sync,
    ) -> Result<Matrix> {
        let source = |nth: usize| input.mixed_row(rows[nth] as usize);
        self.context.map_mixed_rows(
            input.labels.take(rows, |_| true),
            self.grid,
            |nth| source(nth).span(),
            |nth, mut out| out.copy_where(source(nth), |word| mask(nth, word)),
        )
    }
}
