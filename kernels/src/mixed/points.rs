//! The results of one series that are histograms.

use std::ops::Range;

use super::directory::Directory;
use crate::error::{Error, Result};
use crate::histogram::{Histogram, Value};
use crate::points::WORD;
use crate::words::{WordReader, WordWriter};

/// A histogram at some points of a grid. The floats of the same series are [`Points`](crate::Points).
#[derive(Clone, Debug, Default)]
pub struct HistogramPoints {
    /// The points that have a histogram, ascending.
    points: Vec<u32>,
    directory: Directory,
    numbers: Vec<f64>,
    limit: Option<usize>,
}

impl HistogramPoints {
    /// An empty result, without a limit on its memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes whatever adds to it fail with [`Error::OverLimit`] if it would then hold more than this many
    /// `bytes`.
    #[doc(hidden)]
    pub fn set_limit(&mut self, bytes: usize) {
        self.limit = Some(bytes);
    }

    /// The number of histograms.
    #[inline]
    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// Whether there is no histogram.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.points.is_empty()
    }

    /// About how much memory its histograms take.
    #[inline]
    pub fn bytes(&self) -> usize {
        size_of_val(&self.points[..]) + self.directory.bytes()
    }

    /// Removes every histogram, and keeps the memory and the limit.
    pub fn clear(&mut self) {
        self.points.clear();
        self.directory.clear();
        self.numbers.clear();
    }

    /// The histogram at a point, if it has one.
    pub fn get(&self, point: usize) -> Option<Histogram<'_>> {
        let point = u32::try_from(point).ok()?;
        let nth = self.points.binary_search(&point).ok()?;
        self.nth(nth)
    }

    /// Each point that has a histogram, with that histogram, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (usize, Histogram<'_>)> {
        self.within(0..usize::MAX)
    }

    /// Like [`iter`](Self::iter), for only these `points`.
    #[inline]
    pub fn within(&self, points: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, Histogram<'_>)> {
        self.positions_of(points).filter_map(|nth| Some((self.points[nth] as usize, self.nth(nth)?)))
    }

    /// The range from the first point that has a histogram to the one after the last.
    #[doc(hidden)]
    pub fn extent(&self) -> Range<usize> {
        match (self.points.first(), self.points.last()) {
            (Some(&first), Some(&last)) => first as usize..last as usize + 1,
            _ => 0..0,
        }
    }

    /// A bit for each of the 64 points from `64 · word` on, set where the point has a histogram.
    #[doc(hidden)]
    pub fn word(&self, word: usize) -> u64 {
        let points = &self.points[self.positions_of(word * WORD..(word + 1) * WORD)];
        points.iter().fold(0, |bits, &point| bits | 1 << (point as usize % WORD))
    }

    /// Adds a histogram after all others.
    ///
    /// # Errors
    ///
    /// [`Error::Unsorted`] unless `point` is later than all earlier points, and [`Error::TooManyPoints`] if
    /// it does not fit in 32 bits. [`Error::OverLimit`] if the histograms, with this one added, would exceed
    /// the [limit](Self::set_limit). After an error, nothing has been added.
    #[inline]
    pub fn push(&mut self, point: usize, histogram: Histogram<'_>) -> Result<()> {
        self.push_point(point)?;
        self.directory.push(&mut self.numbers, histogram, false);
        self.expect_room(0).inspect_err(|_| self.pop())
    }

    /// Adds the last histogram again, without copying its row.
    pub(crate) fn repeat(&mut self, point: usize) -> Result<()> {
        let Some(&last) = self.directory.entries.last() else { return Ok(()) };
        self.push_point(point)?;
        self.directory.entries.push(last);
        self.expect_room(0).inspect_err(|_| self.pop())
    }

    /// Takes back the histogram that was added last.
    #[cold]
    fn pop(&mut self) {
        self.points.pop();
        self.directory.pop(&mut self.numbers);
    }

    /// Fails unless this many `more` bytes of working memory are within the limit.
    #[inline]
    pub(crate) fn expect_room(&self, more: usize) -> Result<()> {
        let needed = self.bytes().saturating_add(more);
        if self.limit.is_none_or(|limit| needed <= limit) { Ok(()) } else { Err(Error::OverLimit { needed }) }
    }

    /// The histograms as numbers, to store or to send. Every later release reads them back.
    #[doc(hidden)]
    pub fn to_words(&self) -> Vec<u64> {
        let mut out = WordWriter::default();
        for (point, histogram) in self.iter() {
            out.word(point as u64);
            out.value(Value::Histogram(histogram));
        }
        out.words
    }

    /// The histograms that gave these [words](Self::to_words), on a grid of this many `points`.
    #[doc(hidden)]
    pub fn from_words(words: &[u64], points: usize) -> Result<Self> {
        let mut result = Self::new();
        let mut reader = WordReader::new(words);
        while !reader.is_done() {
            let point = reader.point(points)?;
            let pushed = reader.value(|value| result.push(point, value.histogram()?).ok())?;
            pushed.ok_or(Error::InvalidSummary)?;
        }
        Ok(result)
    }

    #[inline]
    fn push_point(&mut self, point: usize) -> Result<()> {
        let point = u32::try_from(point).map_err(|_| Error::TooManyPoints { found: point })?;
        if self.points.last() >= Some(&point) {
            return Err(Error::Unsorted { index: self.len() });
        }
        self.points.push(point);
        Ok(())
    }

    #[inline]
    fn positions_of(&self, points: Range<usize>) -> Range<usize> {
        let rank = |point: usize| self.points.partition_point(|&own| (own as usize) < point);
        rank(points.start)..rank(points.end.max(points.start))
    }

    #[inline]
    fn nth(&self, nth: usize) -> Option<Histogram<'_>> {
        self.directory.entries[nth].histogram(&self.directory.layouts, &self.numbers)
    }
}
