//! The content of a piece: a byte for its kind, and then samples or the states of panes.

use serde::{Deserialize, Serialize};
use windrow_kernels::mixed::{MixedBuffer, MixedSamples};

use crate::error::{Error, Result};

/// Timestamps and then values, in eight bytes each, little-endian.
const FLOATS: u8 = 0;
/// The words of samples with histograms or start times, in the same form.
const MIXED: u8 = 1;
/// One [`SentPane`] after another, in postcard's encoding.
const PANES: u8 = 2;

/// Hosts sort and spill in batches of some thousand rows, so a row must stay small.
const PIECE_SAMPLES: usize = 128;

/// The state of one pane of one series.
#[derive(Serialize, Deserialize)]
pub(crate) struct SentPane {
    /// Which rollup of the pass it is for.
    pub(crate) task: usize,
    /// The times of its first and last sample.
    pub(crate) first: i64,
    pub(crate) last: i64,
    pub(crate) words: Vec<u64>,
}

pub(super) enum Content<'a> {
    Floats { timestamps: &'a [[u8; 8]], values: &'a [[u8; 8]] },
    Mixed(Box<MixedBuffer>),
    Panes(Vec<SentPane>),
}

/// Gives `send` the content of as many pieces as `samples` need.
pub(crate) fn write_samples(
    samples: MixedSamples<'_>,
    send: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut content = Vec::new();
    if !samples.has_starts()
        && let Some(floats) = samples.as_floats()
    {
        for (timestamps, values) in
            floats.timestamps().chunks(PIECE_SAMPLES).zip(floats.values().chunks(PIECE_SAMPLES))
        {
            content.resize(1 + size_of_val(timestamps) + size_of_val(values), FLOATS);
            let (first, second) = content[1..].as_chunks_mut().0.split_at_mut(timestamps.len());
            for ((time_bytes, value_bytes), (time, value)) in
                first.iter_mut().zip(second).zip(timestamps.iter().zip(values))
            {
                *time_bytes = time.to_le_bytes();
                *value_bytes = value.to_le_bytes();
            }
            send(&content)?;
        }
        return Ok(());
    }
    let mut rest = samples;
    while let Some(&last) = rest.timestamps().iter().take(PIECE_SAMPLES).next_back() {
        content.clear();
        content.push(MIXED);
        content.extend(rest.until(last).to_words().into_iter().flat_map(u64::to_le_bytes));
        send(&content)?;
        rest = rest.between(last, i64::MAX);
    }
    Ok(())
}

/// The content that holds `panes`, or `None` as soon as it takes `limit` bytes.
pub(crate) fn write_panes(
    panes: impl Iterator<Item = Result<SentPane>>,
    limit: usize,
) -> Result<Option<Vec<u8>>> {
    let mut content = vec![PANES];
    for pane in panes {
        content = postcard::to_extend(&pane?, content).map_err(|_| damaged())?;
        if content.len() >= limit {
            return Ok(None);
        }
    }
    Ok(Some(content))
}

pub(super) fn read(content: &[u8]) -> Result<Content<'_>> {
    let (&kind, mut rest) = content.split_first().ok_or_else(damaged)?;
    match (kind, rest.as_chunks()) {
        (FLOATS, (words, [])) if words.len() % 2 == 0 => {
            let (timestamps, values) = words.split_at(words.len() / 2);
            Ok(Content::Floats { timestamps, values })
        }
        (MIXED, (words, [])) => {
            let words: Vec<u64> = words.iter().copied().map(u64::from_le_bytes).collect();
            Ok(Content::Mixed(Box::new(MixedBuffer::from_words(&words).map_err(|_| damaged())?)))
        }
        (PANES, _) => {
            let mut panes = Vec::new();
            while !rest.is_empty() {
                let pane: SentPane;
                (pane, rest) = postcard::take_from_bytes(rest).map_err(|_| damaged())?;
                if pane.first > pane.last {
                    return Err(damaged());
                }
                panes.push(pane);
            }
            Ok(Content::Panes(panes))
        }
        _ => Err(damaged()),
    }
}

pub(super) fn damaged() -> Error {
    Error::input("piece of a series", "it is damaged, or another release made it")
}
