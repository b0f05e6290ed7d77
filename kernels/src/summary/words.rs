//! A summary as 64-bit words. Saved state holds these, so a layout never changes.

use super::{Changes, Edges, State, Summary, SummaryKind, Timed};
use crate::error::{Error, Result};
use crate::simd::Scalar;
use crate::time::TimeUnit;

const UNITS: [TimeUnit; 3] = [TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds];

impl Summary {
    /// The summary's content, for storage. Every later release reads it back.
    pub fn to_words(&self) -> Vec<u64> {
        let floats = |state: &[Scalar]| state.iter().map(|field| field.0.to_bits()).collect::<Vec<_>>();
        let timed = |samples: &[Timed]| {
            samples.iter().flat_map(|sample| [sample.time as u64, sample.value.to_bits()]).collect::<Vec<_>>()
        };
        match &self.0 {
            State::Edges(edges) => [
                vec![edges.count],
                floats(&edges.dropped),
                timed(&[edges.first, edges.second_last, edges.last]),
            ]
            .concat(),
            State::Sum(state) => floats(state),
            State::Extremes(extremes) => timed(extremes.as_slice().as_flattened()),
            State::Variance(state) => floats(state),
            State::Changes(counts) => counts
                .iter()
                .flat_map(|counts| [counts.changes, counts.resets, counts.first, counts.last])
                .map(f64::to_bits)
                .collect(),
            State::Line(Some((origin, unit)), state) => {
                [vec![*origin as u64, unit.per_millisecond() as u64], floats(state)].concat()
            }
            State::Line(None, _) => Vec::new(),
            State::Values(values) => values.iter().map(|value| value.to_bits()).collect(),
        }
    }

    /// The summary of that `kind` which gave these [words](Self::to_words).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSummary`] if the words do not have the form of a summary of that `kind`. They carry no
    /// checksum, so a changed number goes unnoticed.
    pub fn from_words(kind: SummaryKind, words: &[u64]) -> Result<Self> {
        let timed = |time: u64, value: u64| Timed { time: time as i64, value: f64::from_bits(value) };
        Ok(Self(match (kind, words) {
            (SummaryKind::Extremes | SummaryKind::Changes | SummaryKind::Line, []) => {
                return Ok(Self::new(kind));
            }
            (SummaryKind::Edges, &[count, dropped, error, t1, v1, t2, v2, t3, v3]) => {
                let first = timed(t1, v1);
                let second_last = timed(t2, v2);
                let last = timed(t3, v3);
                State::Edges(Edges { count, dropped: floats(&[dropped, error])?, first, second_last, last })
            }
            (SummaryKind::Sum, _) => State::Sum(floats(words)?),
            (SummaryKind::Extremes, &[t1, v1, t2, v2]) => {
                State::Extremes(Some([timed(t1, v1), timed(t2, v2)]))
            }
            (SummaryKind::Variance, _) => State::Variance(floats(words)?),
            (SummaryKind::Changes, _) => {
                let [changes, resets, first, last] = floats(words)?.map(|field| field.0);
                State::Changes(Some(Changes { changes, resets, first, last }))
            }
            (SummaryKind::Line, &[origin, per_millisecond, ref state @ ..]) => {
                let unit = UNITS.into_iter().find(|unit| unit.per_millisecond() as u64 == per_millisecond);
                State::Line(Some((origin as i64, unit.ok_or(Error::InvalidSummary)?)), floats(state)?)
            }
            (SummaryKind::Values, _) => {
                State::Values(words.iter().map(|&word| f64::from_bits(word)).collect())
            }
            _ => return Err(Error::InvalidSummary),
        }))
    }
}

fn floats<const N: usize>(words: &[u64]) -> Result<[Scalar; N]> {
    let words: [u64; N] = words.try_into().map_err(|_| Error::InvalidSummary)?;
    Ok(words.map(|word| Scalar(f64::from_bits(word))))
}
