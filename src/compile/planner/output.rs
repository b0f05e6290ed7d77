//! What a planner node gives.
//!
//! The planner spells one rollup as a shift, a range, a state, a merge and a readout. They become
//! nodes of ours only at the readout, when the function is known.

use windrow_kernels::Function;

use crate::error::{Error, Result};
use crate::labels::Grouping;
use crate::plan::{NodeIndex, Selection, StateKind};

#[derive(Clone)]
pub(super) enum NodeOutput {
    /// Samples or panes at all times, perhaps shifted.
    Timeline(SampleSource),
    /// The samples or panes of one window.
    Window(SampleSource),
    /// The state of one or more windows.
    State(Vec<SampleSource>, SummarySpec),
    /// The state of a vector's values.
    StateOfValues(NodeIndex, SummarySpec),
    /// A vector node.
    Values(NodeIndex),
}

/// A node whose samples or panes are read, and at which times.
#[derive(Clone)]
pub(super) struct SampleSource {
    /// A scan, panes, or a subquery's vector.
    pub(super) input: NodeIndex,
    pub(super) selection: Selection,
    /// Set if the rows are panes. Panes at query time have a scan as their input.
    pub(super) summary: Option<SummarySpec>,
}

/// What a state answers, and for which series together.
#[derive(Clone, PartialEq)]
pub(super) struct SummarySpec {
    /// `None` for a counter, whose readout names the function.
    pub(super) function: Option<Function>,
    pub(super) state: StateKind,
    pub(super) grouping: Option<Grouping>,
    /// Set for a sketch of distinct or heavy items.
    pub(super) counted: Option<CountedItems>,
}

/// What a sketch of distinct or heavy items counts.
#[derive(Clone, PartialEq)]
pub(super) struct CountedItems {
    /// The planner's name for the sketch.
    pub(super) sketch: String,
    /// The labels that make an item. `None` if the items are values.
    pub(super) item: Option<Grouping>,
    /// What each sample adds, unless that is its value.
    pub(super) weight: Option<f64>,
}

impl NodeOutput {
    pub(super) fn vector(&self) -> Result<NodeIndex> {
        match *self {
            Self::Values(vector) => Ok(vector),
            _ => Err(Error::plan(None, "expected finished values, found samples or state")),
        }
    }
}
