//! The working memory of the kernels.

use crate::PointsBuffer;
use crate::asof::Search;
use crate::edge::pack::Pack;
use crate::edge::{DropBuffers, Resets};
use crate::holistic::SlidingOrder;
use crate::pane::PaneBuffers;
use crate::samples::{SampleBuffer, Samples};
use crate::upcoming::Upcoming;

/// Working memory that evaluations reuse. Keep one per thread.
///
/// It grows to the needs of the largest series and grid that it has served, and holds no state
/// that affects a result.
#[derive(Debug, Default)]
pub struct Scratch {
    pub(crate) series: SeriesScratch,
    pub(crate) piece: PieceScratch,
    pub(super) pack: Box<Pack>,
    /// One series' results, on their way to an accumulator.
    pub(super) row: PointsBuffer,
}

impl Scratch {
    /// Allocates nothing until it is used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says which series follows the one that is evaluated next, which then loads it into the
    /// cache as it computes. This only affects speed.
    #[inline]
    pub fn expect(&mut self, following: &Samples<'_>) {
        self.piece.next_series = Upcoming::of(following);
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
    pub(super) next_series: Upcoming,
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
