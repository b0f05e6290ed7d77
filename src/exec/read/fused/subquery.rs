//! A rollup of a series' own points.

use windrow_kernels::{Grid, Scratch};

use super::stage::{Matches, Routing, Stage};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::read::kernel::Kernel;
use crate::exec::resources::Rows;
use crate::series::Span;

pub(super) struct Subquery {
    pub(super) kernel: Kernel,
    /// The grid of the inner points that the subquery reads.
    pub(super) inner: Grid,
}

impl Stage for Subquery {
    fn route(&mut self, _: Context<'_>, routing: &mut Routing) -> Result<Matches> {
        routing.remove(|name| !self.kernel.keeps(name));
        Ok(Matches::default())
    }

    fn span(&self, span: Span, _: Option<u32>) -> Span {
        Span::of(self.kernel.rollup.span(span.times(self.inner)))
    }

    fn apply(&self, rows: &mut Rows, _: Option<u32>, scratch: &mut Scratch) -> Result<()> {
        rows.roll_up(&self.kernel.rollup, self.inner, self.span(rows.current().span(), None), scratch)
    }
}
