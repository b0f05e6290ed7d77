//! What PromQL's edge formulas read of a window, wherever its samples are kept.

use super::Coverage;
use crate::simd::Floats;

/// A sample at an end of a window.
#[derive(Clone, Copy)]
pub(crate) enum End {
    First,
    SecondLast,
    Last,
}

/// The ends of one window in each lane of `V`: four windows of raw samples, or the one of a summary.
///
/// A sample that a window does not hold reads as junk, which a formula masks with
/// [`holds_at_least`](Self::holds_at_least). Implementations inline every method, so that a formula loads
/// only what it uses.
pub(crate) trait WindowEnds<V: Floats> {
    /// How many samples the window holds.
    fn count(&self) -> V;

    /// The mask of the windows with at least `samples` samples.
    fn holds_at_least(&self, samples: u32) -> V;

    /// The value of a sample.
    fn value_of(&self, sample: End) -> V;

    /// The time of a sample, in seconds since the epoch.
    fn timestamp_of(&self, sample: End) -> V;

    /// The seconds from the second last sample to the last.
    fn last_gap(&self) -> V;

    /// How much of the window its samples cover.
    fn coverage(&self) -> Coverage<V>;
}
