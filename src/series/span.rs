//! The range of a grid in which a series may have points.

use std::ops::{Range, RangeInclusive};

use windrow_kernels::Grid;

/// The points in a validity word.
pub(crate) const WORD: usize = u64::BITS as usize;

/// The points whose `bits` are set in the validity word of this number.
pub(crate) fn points_in(word: usize, bits: u64) -> impl Iterator<Item = usize> {
    // Each has the lowest bit of the one before cleared.
    let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(move |rest| word * WORD + rest.trailing_zeros() as usize)
}

/// Points of a grid, from a multiple of [`WORD`] on. So the validity words of two rows always line up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// The least span that holds these `points`.
    #[inline]
    pub(crate) fn of(points: Range<usize>) -> Self {
        if points.is_empty() {
            return Self::default();
        }
        Self { start: (points.start / WORD * WORD) as u32, end: points.end as u32 }
    }

    #[inline]
    pub(crate) fn start(self) -> usize {
        self.start as usize
    }

    #[inline]
    pub(crate) fn points(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the time of its first point on `grid` to that of its last. It is empty if the span is.
    #[inline]
    pub(crate) fn times(self, grid: Grid) -> RangeInclusive<i64> {
        let first = self.points().next().and_then(|point| grid.time(point));
        let last = self.points().next_back().and_then(|point| grid.time(point));
        first.unwrap_or(i64::MAX)..=last.unwrap_or(i64::MIN)
    }

    /// The numbers of its validity words.
    #[inline]
    pub(crate) fn words(self) -> Range<usize> {
        self.start() / WORD..(self.end as usize).div_ceil(WORD)
    }

    /// Its points in the word of this number.
    #[inline]
    pub(crate) fn in_word(self, word: usize) -> Self {
        self.intersection(Self::of(word * WORD..(word + 1) * WORD))
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn intersection(self, other: Self) -> Self {
        Self::of(self.start().max(other.start())..self.end.min(other.end) as usize)
    }

    /// The least span that holds both.
    #[inline]
    pub(crate) fn hull(self, other: Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self };
        }
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// The least span that holds all of `spans`.
    pub(crate) fn around(spans: impl IntoIterator<Item = Self>) -> Self {
        spans.into_iter().fold(Self::default(), Self::hull)
    }
}
