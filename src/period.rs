//! Periods of time.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use windrow_kernels::TimeUnit;

/// Milliseconds from `first` to `last`, both included. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Period {
    pub(crate) first: i64,
    pub(crate) last: i64,
}

impl Period {
    pub(crate) const ALL: Self = Self { first: i64::MIN, last: i64::MAX };

    pub(crate) fn new(first: i64, last: i64) -> Option<Self> {
        (first <= last).then_some(Self { first, last })
    }

    pub(crate) const fn at(time: i64) -> Self {
        Self { first: time, last: time }
    }

    /// The least period that holds both.
    pub(crate) fn hull(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    /// The least period that holds all of `periods`, if there are any.
    pub(crate) fn around(periods: impl IntoIterator<Item = Self>) -> Option<Self> {
        periods.into_iter().reduce(Self::hull)
    }

    pub(crate) fn to_range(self) -> RangeInclusive<i64> {
        self.first..=self.last
    }

    /// Its times in another unit. They saturate.
    pub(crate) fn ticks(self, unit: TimeUnit) -> RangeInclusive<i64> {
        let per_ms = unit.per_millisecond();
        self.first.saturating_mul(per_ms)..=self.last.saturating_mul(per_ms)
    }

    /// The milliseconds from its first time to its last.
    pub(crate) fn duration_ms(self) -> u64 {
        self.last.abs_diff(self.first)
    }

    pub(crate) fn overlap(self, other: Self) -> Option<Self> {
        Self::new(self.first.max(other.first), self.last.min(other.last))
    }

    /// The period of all sums of a time in `self` and a time in `other`.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self { first: self.first.saturating_add(other.first), last: self.last.saturating_add(other.last) }
    }

    pub(crate) fn starting_earlier(self, ms: i64) -> Self {
        Self { first: self.first.saturating_sub(ms), ..self }
    }

    /// Makes `period` hold `self` too.
    pub(crate) fn add_to(self, period: &mut Option<Self>) {
        *period = Some(period.map_or(self, |period| period.hull(self)));
    }

    /// Makes the period at `key` in `periods` hold `self` too, and inserts `self` if the key is new.
    pub(crate) fn add_at<K: Ord>(self, key: K, periods: &mut BTreeMap<K, Self>) {
        let known = periods.entry(key).or_insert(self);
        *known = known.hull(self);
    }

    /// The numbers of the [slots](Self::slot) of this `width` that it meets.
    pub(crate) fn slots(self, width: i64) -> RangeInclusive<i64> {
        self.first.div_euclid(width)..=self.last.div_euclid(width)
    }

    /// Cuts it at the multiples of `width`.
    pub(crate) fn cut(self, width: i64) -> impl Iterator<Item = Self> {
        self.slots(width).filter_map(move |slot| self.overlap(Self::slot(slot, width)))
    }

    /// The period from `slot · width` to just before the next multiple of `width`.
    pub(crate) fn slot(slot: i64, width: i64) -> Self {
        let time = |offset: i64| {
            (i128::from(slot) * i128::from(width) + i128::from(offset))
                .clamp(i64::MIN.into(), i64::MAX.into())
        };
        Self { first: time(0) as i64, last: time(width - 1) as i64 }
    }
}
