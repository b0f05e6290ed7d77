//! A set of points of a grid.

use std::ops::Range;

use super::mixed_row::MixedRow;
use super::row::Row;
use super::span::{Span, WORD, points_in};

/// Validity words without values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Presence {
    span: Span,
    words: Vec<u64>,
}

impl Presence {
    /// No points, with room for those of `span`.
    fn empty(span: Span) -> Self {
        Self::from_fn(span, |_| 0)
    }

    /// The points of `span` that `word` gives for each word's number.
    pub(crate) fn from_fn(span: Span, word: impl FnMut(usize) -> u64) -> Self {
        Self { span, words: span.words().map(word).collect() }
    }

    /// The points at which any of `rows` has a value.
    pub(crate) fn of<'a>(rows: impl Iterator<Item = MixedRow<'a>> + Clone) -> Self {
        let mut presence = Self::empty(Span::around(rows.clone().map(MixedRow::span)));
        for row in rows {
            presence.add_words(row.span(), |word| row.word(word));
        }
        presence
    }

    /// The points at which `row` has a value.
    pub(crate) fn of_row(row: Row<'_>) -> Self {
        Self::from_fn(row.span(), |word| row.word(word))
    }

    /// All points of a `range`.
    pub(crate) fn of_range(range: Range<usize>) -> Self {
        let mut presence = Self::empty(Span::of(range.clone()));
        presence.insert(range);
        presence
    }

    /// The points that at least two of `sets` have.
    pub(crate) fn shared_by<'a>(sets: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut seen = Self::empty(Span::around(sets.clone().map(Self::span)));
        let mut shared = seen.clone();
        for set in sets {
            shared.add_words(set.span, |word| set.word(word) & seen.word(word));
            seen.add_words(set.span, |word| set.word(word));
        }
        shared
    }

    /// Adds a `range` of points, which lies within its span.
    pub(crate) fn insert(&mut self, range: Range<usize>) {
        // The bits of a word for the points before `point`.
        let below = |point: usize, word: usize| {
            !u64::MAX.unbounded_shl(point.saturating_sub(word * WORD).min(WORD) as u32)
        };
        self.add_words(Span::of(range.clone()), |word| below(range.end, word) & !below(range.start, word));
    }

    /// Those of its points that `other` has too.
    pub(crate) fn and(&self, other: &Self) -> Self {
        Self::from_fn(self.span.intersection(other.span), |word| self.word(word) & other.word(word))
    }

    /// Those of its points that `other` lacks.
    pub(crate) fn without(&self, other: &Self) -> Self {
        Self::from_fn(self.span, |word| self.word(word) & !other.word(word))
    }

    pub(crate) fn points(&self) -> impl Iterator<Item = usize> {
        self.span.words().flat_map(|word| points_in(word, self.word(word)))
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.words[..])
    }

    /// These ascending `points`.
    pub(crate) fn of_points(points: &[usize]) -> Self {
        let extent = points.first().zip(points.last()).map_or(0..0, |(&first, &last)| first..last + 1);
        let mut presence = Self::empty(Span::of(extent));
        for point in points {
            presence.words[(point - presence.span.start()) / WORD] |= 1 << (point % WORD);
        }
        presence
    }

    /// The points of all `sets`.
    pub(crate) fn union<'a>(sets: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut union = Self::empty(Span::around(sets.clone().map(Self::span)));
        for set in sets {
            union.add_words(set.span(), |word| set.word(word));
        }
        union
    }

    pub(crate) fn span(&self) -> Span {
        self.span
    }

    pub(crate) fn any(&self) -> bool {
        self.words.iter().any(|&word| word != 0)
    }

    pub(crate) fn has(&self, point: usize) -> bool {
        self.word(point / WORD) >> (point % WORD) & 1 == 1
    }

    /// The word of this number.
    #[inline]
    pub(crate) fn word(&self, word: usize) -> u64 {
        self.words.get(word.wrapping_sub(self.span.start() / WORD)).copied().unwrap_or(0)
    }

    /// Adds the points that `word` gives in `span`, which lies within its own.
    #[inline]
    fn add_words(&mut self, span: Span, word: impl Fn(usize) -> u64) {
        self.add(span, word, |_| 0);
    }

    /// Like [`add_words`](Self::add_words), and returns whether it already had one of the added points that
    /// are `checked`.
    pub(crate) fn add(
        &mut self,
        span: Span,
        word: impl Fn(usize) -> u64,
        checked: impl Fn(usize) -> u64,
    ) -> bool {
        let mut repeated = 0;
        for number in span.words() {
            let known = &mut self.words[number - self.span.start() / WORD];
            repeated |= *known & word(number) & checked(number);
            *known |= word(number);
        }
        repeated != 0
    }
}
