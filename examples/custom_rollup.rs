//! A rollup of your own: the longest time that a series went without a sample.
//!
//! It takes a state that can be merged ([`PaneState`]), and a way to read the result ([`PaneRollup`]). The
//! search, the panes and the sliding merge are the library's, so the cost does not grow with the window.
//!
//! This needs only the kernels: `windrow-kernels = { path = "../windrow/kernels" }`. A program that already
//! depends on `windrow` has the same crate as `windrow::kernels`.

use windrow_kernels::pane::{PaneRollup, PaneState, Span, roll_up};
use windrow_kernels::{Grid, PointsBuffer, Result, Samples, TimeUnit};

/// A pane keeps its first and last time, for the gap between two panes.
#[derive(Clone, Copy, Default)]
struct LongestGap {
    ends: Option<(i64, i64)>,
    longest: i64,
}

impl LongestGap {
    fn then(self, later: Self) -> Self {
        match (self.ends, later.ends) {
            (Some((first, last)), Some((next, end))) => {
                Self { ends: Some((first, end)), longest: self.longest.max(next - last).max(later.longest) }
            }
            (None, _) => later,
            (_, None) => self,
        }
    }
}

impl PaneState for LongestGap {
    /// The state of no samples. `self` is there for states that have settings.
    fn empty(&self) -> Self {
        Self::default()
    }

    /// `run` has the `timestamps()` and `values()` of some later samples. It has no staleness markers, but
    /// may have other NaNs.
    fn add(&mut self, run: Samples<'_>) {
        let samples = run.timestamps().iter().map(|&time| Self { ends: Some((time, time)), longest: 0 });
        *self = samples.fold(*self, Self::then);
    }

    /// Panes are merged in time order, but grouped in any way, so this must be associative.
    fn merge(&mut self, later: &Self) -> Result<()> {
        *self = self.then(*later);
        Ok(())
    }
}

impl PaneRollup for LongestGap {
    /// A window without samples gets no point, and does not come here.
    fn finish(&self, window: Span) -> Option<f64> {
        Some(window.unit.seconds(self.longest))
    }
}

fn main() -> Result<()> {
    // A scrape every 15 s, and an outage from 90 s to 165 s.
    let timestamps: Vec<i64> = (0..24).filter(|nth| !(7..11).contains(nth)).map(|nth| nth * 15_000).collect();
    let values = vec![1.0; timestamps.len()];
    let samples = Samples::new(&timestamps, &values, TimeUnit::Milliseconds)?;

    let grid = Grid::new(60_000, 360_000, 60_000)?;
    let mut gaps = PointsBuffer::new(grid.points());
    let window_ms = 180_000;
    // The first argument only makes empty states.
    roll_up(&LongestGap::default(), samples, grid, window_ms, gaps.as_points_mut())?;
    for (time, gap) in grid.times().zip(gaps.to_vec()) {
        println!("{:>3} s: {gap:?}", time / 1_000);
    }
    // Only the windows that hold the samples on both sides of the outage see it.
    assert_eq!(gaps.to_vec(), [15.0, 15.0, 75.0, 75.0, 15.0, 15.0].map(Some));
    Ok(())
}
