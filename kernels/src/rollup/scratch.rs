//! The working memory of the kernels.

use crate::asof::Search;
use crate::edge::{DropBuffers, Resets};
use crate::holistic::SlidingOrder;
use crate::pane::PaneBuffers;
use crate::samples::SampleBuffer;

/// Working memory that evaluations reuse. Keep one per thread.
///
/// It grows to the needs of the largest series and grid that it has served, and holds no state
/// that affects a result.
#[derive(Debug, Default)]
pub struct Scratch {
    pub(crate) series: SeriesScratch,
    pub(crate) piece: PieceScratch,
}

impl Scratch {
    /// Allocates nothing until it is used.
    pub fn new() -> Self {
        Self::default()
    }
}

/// For what is prepared once per series.
#[derive(Debug, Default)]
pub(crate) struct SeriesScratch {
    pub(super) filtered: SampleBuffer,
    pub(super) corrected: Vec<f64>,
}

/// For one piece of the grid.
#[derive(Debug, Default)]
pub(crate) struct PieceScratch {
    pub(super) filtered: SampleBuffer,
    pub(crate) search: Search,
    pub(super) resets: Resets,
    pub(super) buffers: Buffers,
}

/// For the formulas.
#[derive(Debug, Default)]
pub(crate) struct Buffers {
    pub(crate) drops: DropBuffers,
    pub(crate) panes: PaneBuffers,
    pub(crate) order: SlidingOrder,
    /// A number per sample, derived or copied.
    pub(crate) column: Vec<f64>,
    pub(crate) counts: Vec<u32>,
}
