//! The working memory of the kernels.

use super::mixed::MixedScratch;
use super::pack::Pack;
use crate::asof::Search;
use crate::edge::ResetTable;
use crate::evaluation::FormulaBuffers;
use crate::filter::SampleBuffer;
use crate::points::PointsBuffer;
use crate::prefetch::PrefetchTarget;
use crate::samples::Samples;

/// Working memory that evaluations reuse. Keep one per thread.
///
/// It grows to the needs of the largest series and grid that it has served, and holds no state
/// that affects a result.
#[derive(Debug, Default)]
pub struct Scratch {
    pub(crate) series: SeriesScratch,
    pub(crate) tile: TileScratch,
    pub(super) pack: Box<Pack>,
    /// One series' results, on their way to an accumulator or a callback.
    pub(super) row: PointsBuffer,
    /// Like `row`, for the results in a span of the grid, which may have any length.
    pub(super) span: PointsBuffer,
    /// Made for the first series that has histograms or start times.
    pub(super) mixed: Option<Box<MixedScratch>>,
}

impl Scratch {
    /// Empty working memory, of about 10 KB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the series that will be evaluated after the next one. The next evaluation then loads it into the
    /// cache as it computes. This only affects speed.
    #[inline]
    pub fn prefetch(&mut self, following: &Samples<'_>) {
        self.tile.next_series = PrefetchTarget::of(following);
    }

    /// The row, with room for this many `points`. Its content is undefined.
    #[inline]
    pub(super) fn take_row(&mut self, points: usize) -> PointsBuffer {
        let row = std::mem::take(&mut self.row);
        if row.as_points().len() == points { row } else { PointsBuffer::new(points) }
    }
}

/// The working memory for what is prepared once per series.
#[derive(Debug, Default)]
pub(crate) struct SeriesScratch {
    pub(super) filtered: SampleBuffer,
    pub(super) corrected: Vec<f64>,
}

/// The working memory for one tile of the grid.
#[derive(Debug, Default)]
pub(crate) struct TileScratch {
    pub(super) filtered: SampleBuffer,
    pub(crate) search: Search,
    pub(super) next_series: PrefetchTarget,
    pub(super) resets: ResetTable,
    pub(super) buffers: FormulaBuffers,
}
