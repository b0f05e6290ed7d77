//! A set of points of a grid.

use super::mixed_row::MixedRow;
use super::span::{Span, WORD};

/// Validity words without values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Presence {
    span: Span,
    words: Vec<u64>,
}

impl Presence {
    /// The points of `span` that `word` gives for each word's number.
    pub(crate) fn from_fn(span: Span, word: impl FnMut(usize) -> u64) -> Self {
        Self { span, words: span.words().map(word).collect() }
    }

    /// The points at which any of `rows` has a value.
    pub(crate) fn of<'a>(rows: impl Iterator<Item = MixedRow<'a>> + Clone) -> Self {
        let mut presence = Self::from_fn(Span::around(rows.clone().map(MixedRow::span)), |_| 0);
        for row in rows {
            presence.add(row.span(), |word| row.word(word), |_| 0);
        }
        presence
    }

    /// These ascending `points`.
    pub(crate) fn of_points(points: &[usize]) -> Self {
        let extent = points.first().zip(points.last()).map_or(0..0, |(&first, &last)| first..last + 1);
        let mut presence = Self::from_fn(Span::of(extent), |_| 0);
        for point in points {
            presence.words[(point - presence.span.start()) / WORD] |= 1 << (point % WORD);
        }
        presence
    }

    /// The points of all `sets`.
    pub(crate) fn union<'a>(sets: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut union = Self::from_fn(Span::around(sets.clone().map(Self::span)), |_| 0);
        for set in sets {
            union.add(set.span(), |word| set.word(word), |_| 0);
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

    /// Adds the points that `word` gives in `span`, which lies within its own. Returns whether it had one
    /// of them already, among those that are `checked`.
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
