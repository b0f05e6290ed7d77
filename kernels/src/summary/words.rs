//! A summary as 64-bit words. Saved state holds these, so the format never changes.

use super::states::{ChangeCounts, EdgeSummary, Extremes, LineOrigin, TimedValue};
use super::{Summary, SummaryKind, SummaryState};
use crate::error::{Error, Result};
use crate::simd::Scalar;
use crate::time::TimeUnit;

const UNITS: [TimeUnit; 3] = [TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds];

impl Summary {
    /// The summary's content, for storage. Every later release reads it back.
    pub fn to_words(&self) -> Vec<u64> {
        match &self.0 {
            SummaryState::Edges(edges) => {
                let mut words = vec![edges.count];
                words.extend(float_words(&edges.dropped));
                words.extend([edges.first, edges.second_last, edges.last].map(sample_words).as_flattened());
                words
            }
            SummaryState::Sum(state) => float_words(state).collect(),
            SummaryState::Extremes(Some(Extremes { least, greatest })) => {
                [sample_words(*least), sample_words(*greatest)].concat()
            }
            SummaryState::Variance(state) => float_words(state).collect(),
            SummaryState::Changes(Some(counts)) => {
                [counts.changes, counts.resets, counts.first, counts.last].map(f64::to_bits).to_vec()
            }
            SummaryState::Line(Some(origin), state) => {
                let mut words = vec![origin.time as u64, origin.unit.per_millisecond() as u64];
                words.extend(float_words(state));
                words
            }
            SummaryState::Values(values) => values.iter().map(|value| value.to_bits()).collect(),
            SummaryState::Extremes(None) | SummaryState::Changes(None) | SummaryState::Line(None, _) => {
                Vec::new()
            }
        }
    }

    /// The summary of that `kind` which gave these [words](Self::to_words).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSummary`] if the words do not have the form of a summary of that `kind`. They carry no
    /// checksum, so a changed number goes unnoticed.
    pub fn from_words(kind: SummaryKind, words: &[u64]) -> Result<Self> {
        Ok(Self(match (kind, words) {
            (SummaryKind::Extremes | SummaryKind::Changes | SummaryKind::Line, []) => {
                return Ok(Self::new(kind));
            }
            (SummaryKind::Edges, &[count, dropped, error, ref samples @ ..]) => {
                let [first, second_last, last] = read_samples(samples)?;
                let dropped = read_floats(&[dropped, error])?;
                SummaryState::Edges(EdgeSummary { count, dropped, first, second_last, last })
            }
            (SummaryKind::Sum, _) => SummaryState::Sum(read_floats(words)?),
            (SummaryKind::Extremes, _) => {
                let [least, greatest] = read_samples(words)?;
                SummaryState::Extremes(Some(Extremes { least, greatest }))
            }
            (SummaryKind::Variance, _) => SummaryState::Variance(read_floats(words)?),
            (SummaryKind::Changes, _) => {
                let [changes, resets, first, last] = read_floats(words)?.map(|field| field.0);
                SummaryState::Changes(Some(ChangeCounts { changes, resets, first, last }))
            }
            (SummaryKind::Line, &[time, per_millisecond, ref state @ ..]) => {
                let unit = UNITS.into_iter().find(|unit| unit.per_millisecond() as u64 == per_millisecond);
                let origin = LineOrigin { time: time as i64, unit: unit.ok_or(Error::InvalidSummary)? };
                SummaryState::Line(Some(origin), read_floats(state)?)
            }
            (SummaryKind::Values, _) => {
                SummaryState::Values(words.iter().map(|&word| f64::from_bits(word)).collect())
            }
            _ => return Err(Error::InvalidSummary),
        }))
    }
}

fn float_words(floats: &[Scalar]) -> impl Iterator<Item = u64> {
    floats.iter().map(|float| float.0.to_bits())
}

fn sample_words(sample: TimedValue) -> [u64; 2] {
    [sample.time as u64, sample.value.to_bits()]
}

/// Reads `words` as exactly `N` floats.
fn read_floats<const N: usize>(words: &[u64]) -> Result<[Scalar; N]> {
    let words: [u64; N] = words.try_into().map_err(|_| Error::InvalidSummary)?;
    Ok(words.map(|word| Scalar(f64::from_bits(word))))
}

/// Reads `words` as exactly `N` samples.
fn read_samples<const N: usize>(words: &[u64]) -> Result<[TimedValue; N]> {
    let (pairs, []) = words.as_chunks() else { return Err(Error::InvalidSummary) };
    let pairs: [[u64; 2]; N] = pairs.try_into().map_err(|_| Error::InvalidSummary)?;
    Ok(pairs.map(|[time, value]| TimedValue { time: time as i64, value: f64::from_bits(value) }))
}
