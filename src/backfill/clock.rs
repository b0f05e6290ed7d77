//! Stretches of time, the times at which a rule is evaluated, and chunks.

use std::ops::RangeInclusive;

use windrow_kernels::Grid;

/// Milliseconds from `first` to `last`, both included. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Period {
    pub(super) first: i64,
    pub(super) last: i64,
}

impl Period {
    pub(super) const ALL: Self = Self { first: i64::MIN, last: i64::MAX };

    pub(super) fn new(first: i64, last: i64) -> Option<Self> {
        (first <= last).then_some(Self { first, last })
    }

    pub(super) const fn at(time: i64) -> Self {
        Self { first: time, last: time }
    }

    /// The least period that holds both.
    pub(super) fn hull(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    pub(super) fn overlap(self, other: Self) -> Option<Self> {
        Self::new(self.first.max(other.first), self.last.min(other.last))
    }

    /// Every sum of a time of each.
    pub(super) fn plus(self, other: Self) -> Self {
        Self { first: self.first.saturating_add(other.first), last: self.last.saturating_add(other.last) }
    }

    pub(super) fn starting_earlier(self, ms: i64) -> Self {
        Self { first: self.first.saturating_sub(ms), ..self }
    }

    /// Makes `period` hold `self` too.
    pub(super) fn add_to(self, period: &mut Option<Self>) {
        *period = Some(period.map_or(self, |period| period.hull(self)));
    }

    /// The numbers of the slots of `width` from the epoch that it meets.
    pub(super) fn slots(self, width: i64) -> RangeInclusive<i64> {
        self.first.div_euclid(width)..=self.last.div_euclid(width)
    }

    /// Its parts in each of those slots.
    pub(super) fn cut(self, width: i64) -> impl Iterator<Item = Self> {
        self.slots(width).filter_map(move |slot| self.overlap(Self::slot(slot, width)))
    }

    pub(super) fn slot(slot: i64, width: i64) -> Self {
        let time = |offset: i64| {
            (i128::from(slot) * i128::from(width) + i128::from(offset))
                .clamp(i64::MIN.into(), i64::MAX.into())
        };
        Self { first: time(0) as i64, last: time(width - 1) as i64 }
    }
}

/// The times `k·step + phase`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cadence {
    pub(super) step: i64,
    /// Less than the step, and not negative.
    pub(super) phase: i64,
}

impl Cadence {
    /// From its first time within `period` to its last.
    pub(super) fn trim(self, period: Period) -> Option<Period> {
        self.grid(period).map(|grid| Period { first: grid.start(), last: grid.end() })
    }

    /// Its times within `period`, if there are any.
    pub(super) fn grid(self, period: Period) -> Option<Grid> {
        let (step, phase) = (i128::from(self.step), i128::from(self.phase));
        let first = i128::from(period.first) + (phase - i128::from(period.first)).rem_euclid(step);
        let last = i128::from(period.last) - (i128::from(period.last) - phase).rem_euclid(step);
        Grid::new(first.try_into().ok()?, last.try_into().ok()?, self.step).ok()
    }
}
