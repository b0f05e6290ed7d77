//! A rollup of a series' own points.

use windrow_kernels::{Grid, Scratch};

use super::operator::{FusedOperator, LabelState, RowMatches};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::read::kernel::Kernel;
use crate::exec::resources::RowBuffers;
use crate::series::Span;

pub(super) struct Subquery {
    pub(super) kernel: Kernel,
    /// The grid of the inner points that the subquery reads.
    pub(super) inner: Grid,
}

impl FusedOperator for Subquery {
    fn map_labels(&mut self, _: Context<'_>, state: &mut LabelState) -> Result<RowMatches> {
        state.remove(|name| !self.kernel.keeps(name));
        Ok(RowMatches::default())
    }

    fn span(&self, span: Span, _: Option<u32>) -> Span {
        Span::of(self.kernel.rollup.span(span.times(self.inner)))
    }

    fn apply(&self, rows: &mut RowBuffers, _: Option<u32>, scratch: &mut Scratch) -> Result<()> {
        rows.roll_up(&self.kernel.rollup, self.inner, self.span(rows.current().span(), None), scratch)
    }
}
