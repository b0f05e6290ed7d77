//! What a pipeline asks of each fused task.

use windrow_kernels::Scratch;

use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::resources::RowBuffers;
use crate::labels::LabelTable;
use crate::series::Span;

/// The labels of a batch's series, after the operators so far.
pub(super) struct LabelState {
    pub(super) labels: LabelTable,
    /// Whether two rows may have the same labels.
    pub(super) may_repeat: bool,
}

impl LabelState {
    /// Removes the labels whose names are `dropped`.
    pub(super) fn remove(&mut self, dropped: impl Fn(&str) -> bool) {
        self.may_repeat |= self.labels.remove(dropped);
    }
}

/// How the rows that leave an operator come from the rows that enter it.
#[derive(Default)]
pub(super) struct RowMatches {
    /// For each leaving row, the entering row that it comes from. `None` if they are the same rows.
    pub(super) sources: Option<Vec<u32>>,
    /// What each leaving row is matched with on the other side, if the operator has one.
    pub(super) partners: Vec<Option<u32>>,
}

/// A fused task, which works on one series at a time.
pub(super) trait FusedOperator: Send + Sync {
    /// Changes the labels of a batch to those of its results.
    fn map_labels(&mut self, context: Context<'_>, state: &mut LabelState) -> Result<RowMatches>;

    /// Whether it can leave series out, which would hide that their labels repeat.
    fn drops_series(&self) -> bool {
        false
    }

    /// Where the result of a series with this `span` may have points.
    fn span(&self, span: Span, _partner: Option<u32>) -> Span {
        span
    }

    /// Replaces the current row with its result.
    fn apply(&self, rows: &mut RowBuffers, partner: Option<u32>, scratch: &mut Scratch) -> Result<()>;
}
