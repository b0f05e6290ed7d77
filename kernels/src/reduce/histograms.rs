//! The histograms of an accumulator's series.

use super::totals::Totals;
use super::{Accumulator, Reducer};
use crate::error::{Error, Result};
use crate::histogram::{Calculator, Note, Notes, Total};
use crate::mixed::HistogramPoints;
use crate::points::{Points, WORD};
use crate::words::{Decoder, Encoder};

impl Accumulator {
    /// Adds the histograms of one series, whose floats are [added](Self::add) as usual.
    ///
    /// `sum` and `avg` add them up, `count` and `group` count them, and the others leave them out with a
    /// note.
    ///
    /// # Errors
    ///
    /// [`Error::WrongSpan`] if a histogram lies at a point beyond the grid.
    pub fn add_histograms(&mut self, series: &HistogramPoints) -> Result<Notes> {
        let extent = series.extent();
        if extent.end > self.points {
            return Err(Error::WrongSpan { first: extent.start, len: extent.len() });
        }
        match self.reducer {
            _ if series.is_empty() => {}
            Reducer::Sum | Reducer::Avg => {
                let totals = self.totals();
                for (point, histogram) in series.iter() {
                    let (total, calculator) = totals.at(point);
                    total.add(calculator, histogram);
                }
            }
            Reducer::Count | Reducer::Group => {
                for word in extent.start / WORD..extent.end.div_ceil(WORD) {
                    let values = &[0.0; WORD][..WORD.min(self.points - word * WORD)];
                    self.add_span(word * WORD, Points { values, validity: &[series.word(word)] })?;
                }
            }
            _ => return Ok(Note::HistogramsIgnored.into()),
        }
        Ok(Notes::default())
    }

    /// Replaces `out` with the sums or means of the histograms. A point where some series have floats and
    /// others histograms has no result, neither here nor in [`finish`](Self::finish).
    ///
    /// # Errors
    ///
    /// [`Error::OverLimit`] if the results exceed the [limit](HistogramPoints::set_limit) of `out`.
    pub fn finish_histograms(&self, out: &mut HistogramPoints) -> Result<Notes> {
        out.clear();
        let Some(totals) = &self.histograms else { return Ok(Notes::default()) };
        let mut calculator = Calculator::new(self.backend);
        for (point, total) in totals.iter() {
            if self.present[point / WORD] >> (point % WORD) & 1 == 1 {
                calculator.notes.add(Note::FloatsAndHistograms);
            } else if total.load(&mut calculator, self.reducer == Reducer::Avg).is_some() {
                calculator.compact();
                out.push(point, calculator.held())?;
            }
        }
        Ok(calculator.notes)
    }

    /// About how much memory its histograms take, beyond [`BYTES_PER_POINT`](Self::BYTES_PER_POINT).
    #[inline]
    pub fn histogram_bytes(&self) -> usize {
        self.histograms.as_ref().map_or(0, |totals| totals.bytes())
    }

    /// Frees the memory of its histograms, which it forgets.
    #[doc(hidden)]
    pub fn drop_histograms(&mut self) {
        self.histograms = None;
    }

    /// The state of its histograms, which [`to_words`](Self::to_words) leaves out. It is empty if there are
    /// none.
    pub fn to_histogram_words(&self) -> Vec<u64> {
        let mut out = Encoder::default();
        for (point, total) in self.histograms.iter().flat_map(|totals| totals.iter()) {
            out.word(point as u64);
            total.encode(&mut out);
        }
        out.words
    }

    /// Adds the [`to_histogram_words`](Self::to_histogram_words) of an accumulator with the same settings.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSummary`] if the words are damaged, or name a point beyond the grid. The histograms
    /// before the damage have then been added.
    pub fn add_histogram_words(&mut self, words: &[u64]) -> Result<()> {
        let mut words = Decoder::new(words);
        while !words.is_done() {
            let point = usize::try_from(words.word()?).ok().filter(|&point| point < self.points);
            let (total, calculator) = self.totals().at(point.ok_or(Error::InvalidSummary)?);
            total.merge(calculator, &Total::decode(&mut words)?);
        }
        Ok(())
    }

    /// Adds the histograms that `other` has at the points that are `wanted`.
    pub(super) fn merge_histograms(&mut self, other: &Self, wanted: impl Fn(usize) -> bool) {
        let all = other.histograms.iter().flat_map(|totals| totals.iter());
        for (point, theirs) in all.filter(|&(point, _)| wanted(point)) {
            let (total, calculator) = self.totals().at(point);
            total.merge(calculator, theirs);
        }
    }

    fn totals(&mut self) -> &mut Totals {
        self.histograms.get_or_insert_with(|| Totals::new(self.points, self.backend))
    }
}
