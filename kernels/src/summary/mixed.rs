//! The summary of a series that has histograms or start times.

use super::kind::SummaryFormula;
use super::neighbours::NeighbourSummary;
use super::{Summary, SummaryKind, SummaryState};
use crate::error::{Error, Result};
use crate::function::Function;
use crate::histogram::{Calculator, HistogramSum, Note, Value};
use crate::mixed::MixedSamples;
use crate::pane::{PaneState, Span};
use crate::words::{WordReader, WordWriter};

/// A [`Summary`] for a series with histograms or start times. It holds a few histograms, however many it was
/// given. It is not a stable API.
#[derive(Clone, Debug)]
pub struct MixedSummary {
    has_floats: bool,
    has_histograms: bool,
    /// The floats alone, for the kinds that do not compare neighbours.
    floats: Summary,
    /// The histograms alone, for sums.
    total: HistogramSum,
    /// The state of the kinds that compare neighbours, once there is a sample.
    neighbours: Option<NeighbourSummary>,
}

impl MixedSummary {
    /// Converts a summary of `floats`. Its last sample is at `last_time`, which a later sample's start time
    /// is compared with.
    pub fn of_floats(floats: &Summary, last_time: i64) -> Self {
        let has_floats = !floats.is_empty();
        let neighbours = match floats.0 {
            SummaryState::Edges(ref edges) if has_floats => Some(NeighbourSummary::of_edges(edges)),
            SummaryState::Changes(Some(changes)) => Some(NeighbourSummary::of_changes(changes, last_time)),
            _ => None,
        };
        let floats = if neighbours.is_some() { floats.empty() } else { floats.clone() };
        Self { has_floats, has_histograms: false, floats, total: HistogramSum::default(), neighbours }
    }

    /// The summary of no samples, of the same kind.
    pub fn empty(&self) -> Self {
        Self::of_floats(&self.floats.empty(), 0)
    }

    /// Adds samples that follow all those added so far. Markers are left out.
    pub fn add(&mut self, samples: MixedSamples<'_>) {
        let calculator = &mut Calculator::default();
        for (position, sample) in samples.iter().enumerate().filter(|(_, sample)| !sample.is_marker()) {
            match (self.floats.kind(), sample.value) {
                (kind @ (SummaryKind::Edges | SummaryKind::Changes), _) => {
                    self.append(calculator, &NeighbourSummary::of(sample), kind);
                }
                (SummaryKind::Sum, Value::Histogram(histogram)) => self.total.add(calculator, histogram),
                (_, Value::Histogram(_)) => {}
                (_, Value::Float(_)) => self.floats.add(samples.all.slice(position..position + 1)),
            }
            self.has_floats |= sample.value.float().is_some();
            self.has_histograms |= sample.value.float().is_none();
        }
    }

    /// Adds a summary whose samples follow all those added so far.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSummary`] if `later` is of another kind, and [`Error::UnitMismatch`] if both are lines
    /// and their units of time differ.
    pub fn merge(&mut self, later: &Self) -> Result<()> {
        let calculator = &mut Calculator::default();
        self.floats.merge(&later.floats)?;
        self.total.merge(calculator, &later.total);
        if let Some(later) = &later.neighbours {
            self.append(calculator, later, self.floats.kind());
        }
        self.has_floats |= later.has_floats;
        self.has_histograms |= later.has_histograms;
        Ok(())
    }

    fn append(&mut self, calculator: &mut Calculator, later: &NeighbourSummary, kind: SummaryKind) {
        match &mut self.neighbours {
            Some(earlier) => earlier.append(calculator, later, kind),
            None => self.neighbours = Some(later.clone()),
        }
    }

    /// The result of `function`, as [`Summary::read`] gives it for floats. Any notes on the result are added
    /// to those of the `calculator`.
    ///
    /// # Errors
    ///
    /// As for [`Summary::read`].
    pub fn read<'a>(
        &'a self,
        calculator: &'a mut Calculator,
        function: Function,
        parameters: &[f64],
        window: Span,
        time: i64,
    ) -> Result<Option<Value<'a>>> {
        // This also refuses a function or parameters that do not fit.
        let of_floats = self.floats.read(function, parameters, window, time)?.map(Value::Float);
        let has_both_types = self.has_floats && self.has_histograms;
        Ok(match (SummaryFormula::of(function), &self.neighbours) {
            (_, Some(neighbours)) => neighbours.read(calculator, function, window, has_both_types),
            (Some(SummaryFormula::Sum(_)), _) if has_both_types => {
                calculator.notes.refuse(Note::FloatsAndHistograms)
            }
            (Some(SummaryFormula::Sum(_)), _) if self.has_histograms => {
                let loaded = self.total.load(calculator, function == Function::AvgOverTime);
                loaded.map(|()| Value::Histogram(calculator.current()))
            }
            _ => {
                calculator.notes.add_if(has_both_types, Note::HistogramsIgnored);
                of_floats
            }
        })
    }

    /// The summary's content, for storage. Every later release reads it back.
    pub fn to_words(&self) -> Vec<u64> {
        let mut out = WordWriter::default();
        out.fields([self.has_floats.into(), self.has_histograms.into(), self.neighbours.is_some().into(), 0]);
        let floats = self.floats.to_words();
        out.word(floats.len() as u64);
        out.words.extend(floats);
        self.total.encode(&mut out);
        if let Some(neighbours) = &self.neighbours {
            neighbours.encode(&mut out);
        }
        out.words
    }

    /// The summary of that `kind` which gave these [words](Self::to_words).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSummary`] if the words do not have the form of a summary of that `kind`.
    pub fn from_words(kind: SummaryKind, words: &[u64]) -> Result<Self> {
        let reader = &mut WordReader::new(words);
        let [has_floats, has_histograms, has_neighbours, _] = reader.fields()?.map(|field| field != 0);
        let floats = Summary::from_words(kind, reader.counted_words()?)?;
        let total = HistogramSum::decode(reader)?;
        let neighbours = if has_neighbours { Some(NeighbourSummary::decode(reader)?) } else { None };
        let summary = Self { has_floats, has_histograms, floats, total, neighbours };
        if reader.is_done() { Ok(summary) } else { Err(Error::InvalidSummary) }
    }
}
