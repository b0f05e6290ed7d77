//! A rollup of your own: the longest time that a series went without a sample.
//!
//! Implementing the state is all it takes. The search, the panes and the sliding merge are the
//! library's, so the cost does not grow with the window.

use windrow::kernels::pane::{PaneRollup, PaneState, Span, roll_up};
use windrow::kernels::{Grid, PointsBuffer, Result, Samples, TimeUnit};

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
    fn empty(&self) -> Self {
        Self::default()
    }

    fn add(&mut self, run: Samples<'_>) {
        let samples = run.timestamps().iter().map(|&time| Self { ends: Some((time, time)), longest: 0 });
        *self = samples.fold(*self, Self::then);
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        *self = self.then(*later);
        Ok(())
    }
}

impl PaneRollup for LongestGap {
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
    roll_up(&LongestGap::default(), samples, grid, 180_000, gaps.as_points_mut())?;
    for (time, gap) in grid.times().zip(gaps.to_vec()) {
        println!("{:>3} s: {gap:?}", time / 1_000);
    }
    Ok(())
}
