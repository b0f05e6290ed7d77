//! Making series of pieces that are sorted by key.

use std::iter::Peekable;

use windrow_kernels::TimeUnit;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::{MixedBuffer, MixedSample, MixedSamples};

use super::content::{Content, SentPane, damaged, read};
use super::key::{labels_of, pass_of};
use crate::error::{Error, Result};
use crate::series::copy::SampleCopy;
use crate::series::rows::{sort_mixed_rows, sort_rows};
use crate::series::set::SeriesSet;

/// A batch ends with the series that brings its pieces to this size, so that it stays in the cache.
const BATCH_BYTES: usize = 1 << 20;

/// Some samples of one series, or the states of their panes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The key to sort by. All pieces of a series have the same one.
    pub key: Vec<u8>,
    /// The samples or the states.
    pub content: Vec<u8>,
}

/// Whole series, a few at a time, from the pieces that [`cut_into_pieces`](super::cut_into_pieces) made of
/// samples in `unit`. The pieces must be sorted by key. Samples at one time are ordered by their values.
pub fn join_pieces<'a>(
    pieces: impl Iterator<Item = Result<Piece>> + 'a,
    unit: TimeUnit,
) -> impl Iterator<Item = Result<SeriesSet>> + 'a {
    let mut batches = JoinedBatches::new(pieces, unit);
    let mut next = move || match batches.next_of_pass(0)? {
        Some(batch) if batch.summarised.is_empty() => Ok(Some(batch.samples)),
        Some(_) => Err(damaged()),
        None => batches.expect_end().map(|()| None),
    };
    std::iter::from_fn(move || next().transpose())
}

/// Some whole series.
pub(crate) struct JoinedBatch {
    /// The series that came as samples only.
    pub(crate) samples: SeriesSet,
    /// The series that came, at least in part, as summaries of panes.
    pub(crate) summarised: Vec<JoinedSeries>,
}

/// Cuts sorted pieces into batches.
pub(crate) struct JoinedBatches<I: Iterator> {
    pieces: Peekable<I>,
    unit: TimeUnit,
    last_key: Vec<u8>,
}

impl<I: Iterator<Item = Result<Piece>>> JoinedBatches<I> {
    pub(crate) fn new(pieces: I, unit: TimeUnit) -> Self {
        Self { pieces: pieces.peekable(), unit, last_key: Vec::new() }
    }

    /// The next piece, if its key is `wanted`.
    fn next_piece(&mut self, wanted: impl Fn(&[u8]) -> bool) -> Result<Option<Piece>> {
        self.pieces.next_if(|piece| piece.as_ref().map_or(true, |piece| wanted(&piece.key))).transpose()
    }

    /// The next batch, until the pieces of this `pass` have ended.
    pub(crate) fn next_of_pass(&mut self, pass: u32) -> Result<Option<JoinedBatch>> {
        let mut builder = SeriesSet::builder(self.unit);
        let mut summarised = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(Piece { key, content }) = self.next_piece(|key| pass_of(key) == Some(pass))?
        {
            if key <= self.last_key {
                return Err(out_of_order());
            }
            let mut contents = vec![content];
            while let Some(piece) = self.next_piece(|next| next == key)? {
                contents.push(piece.content);
            }
            bytes += key.len() + contents.iter().map(Vec::len).sum::<usize>();
            let series = JoinedSeries::new(&key, &contents)?;
            self.last_key = key;
            if !series.panes.is_empty() {
                summarised.push(series);
                continue;
            }
            let id = builder.series(series.labels())?;
            match &series.mixed {
                Some(_) => builder.extend_mixed(id, series.samples(self.unit)?)?,
                None => {
                    let rows = 0..series.floats.values.len();
                    let columns = builder.columns(series.floats.timestamps, series.floats.values)?;
                    builder.share(id, columns, rows)?;
                }
            }
        }
        if bytes == 0 {
            return Ok(None);
        }
        Ok(Some(JoinedBatch { samples: builder.build()?, summarised }))
    }

    /// Fails if any piece is left.
    pub(crate) fn expect_end(&mut self) -> Result<()> {
        match self.pieces.next() {
            None => Ok(()),
            Some(Ok(_)) => Err(out_of_order()),
            Some(Err(error)) => Err(error),
        }
    }
}

fn out_of_order() -> Error {
    Error::input("pieces of series", "they are not sorted by their keys, or belong to another query")
}

/// All pieces of one series, decoded.
pub(crate) struct JoinedSeries {
    labels: Vec<(String, String)>,
    /// Its samples, unless they are `mixed`.
    floats: SampleCopy,
    mixed: Option<MixedBuffer>,
    /// In time order.
    pub(crate) panes: Vec<SentPane>,
}

impl JoinedSeries {
    fn new(key: &[u8], contents: &[Vec<u8>]) -> Result<Self> {
        let mut runs = Vec::new();
        let mut buffers = Vec::new();
        let mut panes = Vec::new();
        for content in contents {
            match read(content)? {
                Content::Floats { timestamps, values } => runs.push((timestamps, values)),
                Content::Mixed(buffer) => buffers.push(buffer),
                Content::Panes(states) => panes.extend(states),
            }
        }
        panes.sort_by_key(|pane| pane.first);
        runs.sort_by_key(|(timestamps, _)| timestamps.first().copied().map(i64::from_le_bytes));

        let len = runs.iter().map(|(timestamps, _)| timestamps.len()).sum();
        let mut floats = SampleCopy { timestamps: Vec::with_capacity(len), values: Vec::with_capacity(len) };
        for (timestamps, values) in runs {
            floats.timestamps.extend(timestamps.iter().copied().map(i64::from_le_bytes));
            floats.values.extend(values.iter().copied().map(f64::from_le_bytes));
        }
        sort_rows(&mut floats.timestamps, &mut floats.values);

        let mixed = (!buffers.is_empty()).then(|| {
            let floats = floats.timestamps.iter().zip(&floats.values);
            let floats = floats.map(|(&time, &value)| MixedSample::new(time, Value::Float(value)));
            sort_mixed_rows(floats.chain(buffers.iter().flat_map(|buffer| buffer.iter())).collect())
        });
        Ok(Self { labels: labels_of(key)?, floats, mixed, panes })
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn samples(&self, unit: TimeUnit) -> Result<MixedSamples<'_>> {
        match &self.mixed {
            Some(mixed) => Ok(mixed.samples(unit)?),
            None => self.floats.samples(unit).map(MixedSamples::new),
        }
    }

    /// The first and the last time of its samples and its panes.
    pub(crate) fn lifetime(&self) -> (i64, i64) {
        let timestamps = self.mixed.as_ref().map_or(&self.floats.timestamps[..], MixedBuffer::timestamps);
        let of_samples = timestamps.first().copied().zip(timestamps.last().copied());
        let all = self.panes.iter().map(|pane| (pane.first, pane.last)).chain(of_samples);
        all.reduce(|(earliest, latest), (first, last)| (earliest.min(first), latest.max(last)))
            .unwrap_or_default()
    }
}
