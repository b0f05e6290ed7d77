//! One fused step.

use windrow_kernels::Scratch;

use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::resources::Rows;
use crate::labels::LabelTable;
use crate::series::Span;

/// The series of a batch, as far as they have been routed.
pub(super) struct Routing {
    pub(super) labels: LabelTable,
    /// Whether two rows may have the same labels.
    pub(super) may_repeat: bool,
}

impl Routing {
    /// Removes the labels whose names are `dropped`.
    pub(super) fn remove(&mut self, dropped: impl Fn(&str) -> bool) {
        self.may_repeat |= self.labels.remove(dropped);
    }
}

/// How the rows that leave a stage come from those that enter it.
#[derive(Default)]
pub(super) struct Matches {
    /// The entering row of each, in order, unless they are the same rows.
    pub(super) sources: Option<Vec<u32>>,
    /// What each is matched with on the other side, if the stage has one.
    pub(super) partners: Vec<Option<u32>>,
}

pub(super) trait Stage: Send + Sync {
    /// Changes the labels of a batch to those of its results.
    fn route(&mut self, context: Context<'_>, routing: &mut Routing) -> Result<Matches>;

    /// Whether it can leave series out, which would hide that their labels repeat.
    fn drops_series(&self) -> bool {
        false
    }

    /// Where the result of a series with this `span` may have points.
    fn span(&self, span: Span, _partner: Option<u32>) -> Span {
        span
    }

    /// Replaces the current row with its result.
    fn apply(&self, rows: &mut Rows, partner: Option<u32>, scratch: &mut Scratch) -> Result<()>;
}
