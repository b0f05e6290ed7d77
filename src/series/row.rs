//! The points of one series, stored only for its [`Span`]. Points are numbered on the whole grid.

use std::ops::Range;

use windrow_kernels::{Grid, Points, PointsMut, Samples, TimeUnit, validity_words};

use super::copy::SampleCopy;
use super::span::{Span, WORD};
use crate::error::Result;

const FITS: &str = "a row has the validity words of its span";

/// A row to read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Row<'a> {
    span: Span,
    values: &'a [f64],
    validity: &'a [u64],
}

impl<'a> Row<'a> {
    /// The row whose `span` starts where `values` and `validity` do.
    #[inline]
    pub(super) fn new(span: Span, values: &'a [f64], validity: &'a [u64]) -> Self {
        Self { span, values: &values[..span.len()], validity: &validity[..span.words().len()] }
    }

    /// Points that cover a whole grid.
    pub(crate) fn whole(points: Points<'a>) -> Self {
        Self::new(Span::of(0..points.len()), points.values(), points.validity())
    }

    #[inline]
    pub(crate) fn span(self) -> Span {
        self.span
    }

    /// The points of its span.
    #[inline]
    pub(crate) fn points(self) -> Points<'a> {
        Points::new(self.values, self.validity).expect(FITS)
    }

    /// The values of its span.
    #[inline]
    pub(crate) fn values(self) -> &'a [f64] {
        self.values
    }

    #[inline]
    pub(crate) fn get(self, point: usize) -> Option<f64> {
        let slot = point.checked_sub(self.span.start())?;
        let value = *self.values.get(slot)?;
        (self.validity[slot / WORD] >> (slot % WORD) & 1 == 1).then_some(value)
    }

    #[inline]
    pub(crate) fn any(self) -> bool {
        self.points().any()
    }

    /// The points that have a value.
    pub(crate) fn present(self) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let start = self.span.start();
        self.points().present().map(move |(slot, value)| (start + slot, value))
    }

    /// The validity word of this number. No bit is set outside the span.
    #[inline]
    pub(crate) fn word(self, word: usize) -> u64 {
        let nth = word.wrapping_sub(self.span.words().start);
        let Some(bits) = self.validity.get(nth) else {
            return 0;
        };
        let points_in_word = (self.values.len() - nth * WORD).min(WORD);
        bits & (u64::MAX >> (WORD - points_in_word))
    }

    /// Writes these `points` to `values`, with NaN for a hole, which is how MetricsQL's formulas take them.
    pub(crate) fn to_nans(self, points: Range<usize>, values: &mut Vec<f64>) {
        values.clear();
        values.extend(points.map(|point| self.get(point).unwrap_or(f64::NAN)));
    }

    /// Its points as the samples of a subquery on `grid`, written to `copy`.
    pub(crate) fn to_samples(self, grid: Grid, copy: &mut SampleCopy) -> Result<Samples<'_>> {
        copy.clear();
        for (word, values) in self.span.words().zip(self.values.chunks(WORD)) {
            // Points mostly come in long runs, each of which is copied at once.
            let mut left = self.word(word);
            while left != 0 {
                let first = left.trailing_zeros() as usize;
                let len = (left >> first).trailing_ones() as usize;
                let mut next_time = grid.start() + (word * WORD + first) as i64 * grid.step();
                copy.timestamps.extend((0..len).map(|_| {
                    let time = next_time;
                    next_time = time.wrapping_add(grid.step());
                    time
                }));
                copy.values.extend_from_slice(&values[first..first + len]);
                // The carry clears the lowest run of set bits.
                left &= left.wrapping_add(1 << first);
            }
        }
        copy.samples(TimeUnit::Milliseconds)
    }

    /// Its part that lies within `span`.
    #[inline]
    pub(crate) fn within(self, span: Span) -> Self {
        let span = self.span.intersection(span);
        let skipped = span.start().saturating_sub(self.span.start());
        Self::new(span, &self.values[skipped..], &self.validity[skipped / WORD..])
    }

    /// Exactly the points of `span`. If it has fewer, they are copied to `buffer`.
    #[inline]
    pub(crate) fn on(self, span: Span, buffer: &'a mut RowBuffer) -> Points<'a> {
        let part = self.within(span);
        if part.span == span {
            return part.points();
        }
        buffer.reset(span).copy_from(part);
        buffer.row().points()
    }
}

/// A row to write. Every way to get one gives it without points, unless it says otherwise.
#[derive(Debug)]
pub(crate) struct RowMut<'a> {
    span: Span,
    values: &'a mut [f64],
    validity: &'a mut [u64],
}

impl<'a> RowMut<'a> {
    /// The row whose `span` starts where `values` and `validity` do.
    #[inline]
    pub(super) fn new(span: Span, values: &'a mut [f64], validity: &'a mut [u64]) -> Self {
        Self { span, values: &mut values[..span.len()], validity: &mut validity[..span.words().len()] }
    }

    #[inline]
    pub(crate) fn span(&self) -> Span {
        self.span
    }

    /// What has been written.
    #[inline]
    pub(crate) fn row(&self) -> Row<'_> {
        Row::new(self.span, self.values, self.validity)
    }

    /// The points of its span.
    #[inline]
    pub(crate) fn into_points(self) -> PointsMut<'a> {
        PointsMut::new(self.values, self.validity).expect(FITS)
    }

    /// The values and the validity words of its span.
    #[inline]
    pub(crate) fn into_slices(self) -> (&'a mut [f64], &'a mut [u64]) {
        (self.values, self.validity)
    }

    /// Its part that lies within `span`.
    #[inline]
    pub(crate) fn within(&mut self, span: Span) -> RowMut<'_> {
        let span = self.span.intersection(span);
        let skipped = span.start().saturating_sub(self.span.start());
        RowMut::new(span, &mut self.values[skipped..], &mut self.validity[skipped / WORD..])
    }

    /// Sets or removes the value at a point. A point outside the span is ignored.
    #[inline]
    pub(crate) fn set(&mut self, point: usize, value: Option<f64>) {
        let slot = point.wrapping_sub(self.span.start());
        self.within(self.span).into_points().set(slot, value);
    }

    /// Sets the points from `first` on. A NaN is a hole.
    pub(crate) fn set_from_nans(&mut self, first: usize, values: &[f64]) {
        for (point, &value) in (first..).zip(values) {
            self.set(point, (!value.is_nan()).then_some(value));
        }
    }

    /// Sets every point of the span from its number.
    #[inline]
    pub(crate) fn fill_with(&mut self, mut value: impl FnMut(usize) -> Option<f64>) {
        let start = self.span.start();
        self.within(self.span).into_points().fill_with(|slot| value(start + slot));
    }

    /// Removes the values whose bit is clear in the `mask` of their word's number.
    #[inline]
    pub(crate) fn retain(&mut self, mask: impl Fn(usize) -> u64) {
        for (word, bits) in self.span.words().zip(&mut *self.validity) {
            *bits &= mask(word);
        }
    }

    /// Copies the points of `source` that lie in its span.
    #[inline]
    pub(crate) fn copy_from(&mut self, source: Row<'_>) {
        let source = source.within(self.span);
        let part = self.within(source.span);
        part.values.copy_from_slice(source.values);
        for (word, bits) in source.span.words().zip(part.validity) {
            *bits = source.word(word);
        }
    }
}

/// Memory for one row after another.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowBuffer {
    span: Span,
    values: Vec<f64>,
    validity: Vec<u64>,
}

impl RowBuffer {
    /// Starts a new row.
    #[inline]
    pub(crate) fn reset(&mut self, span: Span) -> RowMut<'_> {
        self.span = span;
        if self.values.len() < span.len() {
            self.values.resize(span.len(), 0.0);
        }
        self.validity.clear();
        self.validity.resize(validity_words(span.len()), 0);
        self.row_mut()
    }

    #[inline]
    pub(crate) fn row(&self) -> Row<'_> {
        Row::new(self.span, &self.values, &self.validity)
    }

    /// The row with the points that it has.
    #[inline]
    pub(crate) fn row_mut(&mut self) -> RowMut<'_> {
        RowMut::new(self.span, &mut self.values, &mut self.validity)
    }
}
