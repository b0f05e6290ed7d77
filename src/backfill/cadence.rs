//! The times at which a rule is evaluated.

use windrow_kernels::Grid;

use crate::period::Period;

/// The times `k·step + phase`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cadence {
    pub(super) step: i64,
    /// Less than the step, and not negative.
    pub(super) phase: i64,
}

impl Cadence {
    /// Narrows `period` to the cadence's first and last time in it, if there are any.
    pub(super) fn trim(self, period: Period) -> Option<Period> {
        self.grid(period).map(|grid| Period { first: grid.start(), last: grid.end() })
    }

    /// Its times within `period`, if there are any.
    pub(super) fn grid(self, period: Period) -> Option<Grid> {
        let step = i128::from(self.step);
        let phase = i128::from(self.phase);
        let first = i128::from(period.first) + (phase - i128::from(period.first)).rem_euclid(step);
        let last = i128::from(period.last) - (i128::from(period.last) - phase).rem_euclid(step);
        Grid::new(first.try_into().ok()?, last.try_into().ok()?, self.step).ok()
    }
}
