//! The key of a series: the number of its pass in four bytes, and then the names and values of its labels.
//!
//! UTF-8 has no byte 255, so each byte of a text can be raised by one, and a zero can end it. Keys then
//! compare as their labels do.

use super::content::{damaged, write_samples};
use crate::error::Result;
use crate::labels::Labels;
use crate::series::set::SeriesSet;

/// Takes the key and the content of a piece.
pub type SendPiece<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<()>;

/// Sends all samples of `set` as pieces. [`join_pieces`](super::join_pieces) makes series of them again.
///
/// # Errors
///
/// If `send` fails.
pub fn cut_into_pieces(set: &SeriesSet, send: SendPiece<'_>) -> Result<()> {
    for series in 0..set.len() {
        let key = series_key(0, set.label_table().row(series));
        for run in set.mixed_runs(series) {
            write_samples(run, &mut |content| send(&key, content))?;
        }
    }
    Ok(())
}

pub(crate) fn series_key(pass: u32, labels: Labels<'_>) -> Vec<u8> {
    let mut key = pass.to_be_bytes().to_vec();
    for text in labels.iter().flat_map(|(name, value)| [name, value]) {
        key.extend(text.bytes().map(|byte| byte + 1));
        key.push(0);
    }
    key
}

pub(super) fn pass_of(key: &[u8]) -> Option<u32> {
    key.first_chunk().copied().map(u32::from_be_bytes)
}

pub(super) fn labels_of(key: &[u8]) -> Result<Vec<(String, String)>> {
    let text = |raised: &[u8]| {
        String::from_utf8(raised.strip_suffix(&[0])?.iter().map(|byte| byte - 1).collect()).ok()
    };
    let mut texts =
        key.get(size_of::<u32>()..).ok_or_else(damaged)?.split_inclusive(|&byte| byte == 0).map(text);
    let mut labels = Vec::new();
    while let Some(name) = texts.next() {
        labels.push(name.zip(texts.next().flatten()).ok_or_else(damaged)?);
    }
    Ok(labels)
}
