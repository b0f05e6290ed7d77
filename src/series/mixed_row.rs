//! The points of one series, of both types.

use windrow_kernels::histogram::{Calculator, Histogram, Value};
use windrow_kernels::mixed::{HistogramPoints, MixedBuffer, MixedSample, MixedSamples};
use windrow_kernels::{Grid, TimeUnit};

use super::row::{Row, RowMut};
use super::span::{Span, WORD};
use crate::error::Result;

/// The floats and the histograms of one series. No point has both a float and a histogram.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MixedRow<'a> {
    pub(crate) floats: Row<'a>,
    /// `None` if the row has no histogram.
    histograms: Option<&'a HistogramPoints>,
}

impl<'a> From<Row<'a>> for MixedRow<'a> {
    #[inline]
    fn from(floats: Row<'a>) -> Self {
        Self { floats, histograms: None }
    }
}

impl<'a> MixedRow<'a> {
    #[inline]
    pub(crate) fn new(floats: Row<'a>, histograms: Option<&'a HistogramPoints>) -> Self {
        Self { floats, histograms: histograms.filter(|histograms| !histograms.is_empty()) }
    }

    #[inline]
    pub(crate) fn histogram_points(self) -> Option<&'a HistogramPoints> {
        self.histograms
    }

    #[inline]
    pub(crate) fn has_histograms(self) -> bool {
        self.histograms.is_some()
    }

    pub(crate) fn histograms(self) -> impl Iterator<Item = (usize, Histogram<'a>)> {
        self.histograms.into_iter().flat_map(HistogramPoints::iter)
    }

    #[inline]
    pub(crate) fn any(self) -> bool {
        self.has_histograms() || self.floats.any()
    }

    #[inline]
    pub(crate) fn span(self) -> Span {
        let span = self.floats.span();
        self.histograms.map_or(span, |histograms| span.hull(Span::of(histograms.extent())))
    }

    /// The validity word of this number.
    #[inline]
    pub(crate) fn word(self, word: usize) -> u64 {
        self.floats.word(word) | self.histogram_word(word)
    }

    #[inline]
    pub(crate) fn histogram_word(self, word: usize) -> u64 {
        self.histograms.map_or(0, |histograms| histograms.word(word))
    }

    #[inline]
    pub(crate) fn get(self, point: usize) -> Option<Value<'a>> {
        self.floats.get(point).map(Value::Float).or_else(|| self.histograms?.get(point).map(Value::Histogram))
    }

    /// The points that have a value, in order.
    pub(crate) fn present(self) -> impl Iterator<Item = (usize, Value<'a>)> {
        let mut floats = self.floats.present().map(|(point, value)| (point, Value::Float(value))).peekable();
        let mut histograms =
            self.histograms().map(|(point, value)| (point, Value::Histogram(value))).peekable();
        std::iter::from_fn(move || {
            let until = histograms.peek().map_or(usize::MAX, |&(point, _)| point);
            floats.next_if(|&(point, _)| point < until).or_else(|| histograms.next())
        })
    }

    /// Its points on `grid` as samples. A hint was about the raw sample before, so it no longer holds.
    pub(crate) fn samples(self, grid: Grid) -> impl Iterator<Item = MixedSample<'a>> {
        self.present()
            .filter_map(move |(point, value)| Some(MixedSample::new(grid.time(point)?, value).detached()))
    }

    /// The row's points on `grid` as [`samples`](Self::samples), written to `copy`.
    pub(crate) fn to_samples(self, grid: Grid, copy: &mut MixedBuffer) -> Result<MixedSamples<'_>> {
        copy.clear();
        for sample in self.samples(grid) {
            copy.push(sample);
        }
        Ok(copy.samples(TimeUnit::Milliseconds)?)
    }
}

/// A row to write, without points. Histograms are added in the order of their points.
pub(crate) struct MixedRowMut<'a> {
    pub(crate) floats: RowMut<'a>,
    pub(crate) histograms: &'a mut HistogramPoints,
    pub(crate) calculator: &'a mut Calculator,
}

impl MixedRowMut<'_> {
    #[inline]
    pub(crate) fn copy_from(&mut self, source: MixedRow<'_>) -> Result<()> {
        self.copy_where(source, |_| u64::MAX)
    }

    /// Copies the points of `source` whose bit is set in the `mask` of their word's number.
    #[inline]
    pub(crate) fn copy_where(&mut self, source: MixedRow<'_>, mask: impl Fn(usize) -> u64) -> Result<()> {
        self.floats.copy_from(source.floats);
        self.floats.retain(&mask);
        let Some(histograms) = source.histograms else { return Ok(()) };
        for word in source.span().words() {
            let kept = mask(word);
            for (point, histogram) in histograms.within(word * WORD..(word + 1) * WORD) {
                if kept >> (point % WORD) & 1 == 1 {
                    self.histograms.push(point, histogram)?;
                }
            }
        }
        Ok(())
    }

    /// Sets a point to what `compute` gives.
    pub(crate) fn set_with<'v>(
        &'v mut self,
        point: usize,
        compute: impl FnOnce(&'v mut Calculator) -> Result<Option<Value<'v>>>,
    ) -> Result<()> {
        match compute(self.calculator)? {
            Some(Value::Histogram(histogram)) => self.histograms.push(point, histogram)?,
            other => self.floats.set(point, other.and_then(Value::float)),
        }
        Ok(())
    }
}
