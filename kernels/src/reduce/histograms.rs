//! The histograms of an accumulator's series.

use super::histogram_sums::HistogramSums;
use super::{Accumulator, Reducer};
use crate::error::{Error, Result};
use crate::histogram::{Calculator, HistogramSum, Note, Notes};
use crate::mixed::HistogramPoints;
use crate::points::{Points, WORD};
use crate::words::{WordReader, WordWriter};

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
        if series.is_empty() {
            return Ok(Notes::default());
        }
        match self.reducer {
            Reducer::Sum | Reducer::Avg => {
                let sums = self.histogram_sums();
                for (point, histogram) in series.iter() {
                    let (sum, calculator) = sums.at(point);
                    sum.add(calculator, histogram);
                }
            }
            Reducer::Count | Reducer::Group => {
                // Each histogram counts as a float, whose value does not matter.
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
        let Some(sums) = &self.histograms else { return Ok(Notes::default()) };
        let mut calculator = Calculator::new(self.backend);
        for (point, sum) in sums.iter() {
            let has_floats = self.present[point / WORD] >> (point % WORD) & 1 == 1;
            if has_floats {
                calculator.notes.add(Note::FloatsAndHistograms);
            } else if sum.load(&mut calculator, self.reducer == Reducer::Avg).is_some() {
                calculator.compact();
                out.push(point, calculator.current())?;
            }
        }
        Ok(calculator.notes)
    }

    /// About how much memory its histograms take, beyond [`BYTES_PER_POINT`](Self::BYTES_PER_POINT).
    #[doc(hidden)]
    #[inline]
    pub fn histogram_bytes(&self) -> usize {
        self.histograms.as_ref().map_or(0, |sums| sums.bytes())
    }

    /// Frees the memory of its histograms, which it forgets.
    #[doc(hidden)]
    pub fn drop_histograms(&mut self) {
        self.histograms = None;
    }

    /// The state of its histograms, which [`to_words`](Self::to_words) leaves out. It is empty if there are
    /// none.
    #[doc(hidden)]
    pub fn to_histogram_words(&self) -> Vec<u64> {
        let mut out = WordWriter::default();
        for (point, sum) in self.histograms.iter().flat_map(|sums| sums.iter()) {
            out.word(point as u64);
            sum.encode(&mut out);
        }
        out.words
    }

    /// Adds the [`to_histogram_words`](Self::to_histogram_words) of an accumulator with the same settings.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSummary`] if the words are damaged, or name a point beyond the grid. The histograms
    /// before the damage have then been added.
    #[doc(hidden)]
    pub fn add_histogram_words(&mut self, words: &[u64]) -> Result<()> {
        let mut reader = WordReader::new(words);
        while !reader.is_done() {
            let point = reader.point(self.points)?;
            let (sum, calculator) = self.histogram_sums().at(point);
            sum.merge(calculator, &HistogramSum::decode(&mut reader)?);
        }
        Ok(())
    }

    /// Adds the histograms that `other` has at the points that are `wanted`.
    pub(super) fn merge_histograms(&mut self, other: &Self, wanted: impl Fn(usize) -> bool) {
        let all = other.histograms.iter().flat_map(|sums| sums.iter());
        for (point, theirs) in all.filter(|&(point, _)| wanted(point)) {
            let (sum, calculator) = self.histogram_sums().at(point);
            sum.merge(calculator, theirs);
        }
    }

    fn histogram_sums(&mut self) -> &mut HistogramSums {
        self.histograms.get_or_insert_with(|| HistogramSums::new(self.points, self.backend))
    }
}
