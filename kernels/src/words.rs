//! Histograms as 64-bit words. Saved state and partial results hold these, so the format never changes.
//!
//! A layout that equals the previous layout takes only one word.

use crate::error::{Error, Result};
use crate::histogram::{Histogram, Layout, ResetHint, Sign, Value};

/// The tags that say whether a value is a float or a histogram.
const FLOAT: u16 = 0;
const HISTOGRAM: u16 = 1;

/// The reset hints, each at the position that is stored for it.
const HINTS: [ResetHint; 4] = [ResetHint::Unknown, ResetHint::Yes, ResetHint::No, ResetHint::Gauge];

/// Appends numbers, layouts and values to a list of words.
#[derive(Default)]
pub(crate) struct WordWriter {
    pub(crate) words: Vec<u64>,
    last_layout: Option<Layout>,
}

impl WordWriter {
    pub(crate) fn word(&mut self, word: u64) {
        self.words.push(word);
    }

    /// Four small numbers in one word, the first lowest.
    pub(crate) fn fields(&mut self, fields: [u16; 4]) {
        let mut word = 0;
        for field in fields.into_iter().rev() {
            word = word << 16 | u64::from(field);
        }
        self.word(word);
    }

    pub(crate) fn floats(&mut self, floats: &[f64]) {
        self.words.extend_from_slice(bytemuck::cast_slice(floats));
    }

    pub(crate) fn layout(&mut self, layout: &Layout) {
        let is_new = self.last_layout.as_ref() != Some(layout);
        self.word(is_new.into());
        if !is_new {
            return;
        }
        self.word(i64::from(layout.schema()) as u64);
        self.floats(&[layout.zero_threshold()]);
        self.word(layout.custom_values().len() as u64);
        self.floats(layout.custom_values());
        for sign in Sign::BOTH {
            self.word(layout.spans(sign).count() as u64);
            for (offset, length) in layout.spans(sign) {
                self.word(u64::from(offset as u32) << 32 | u64::from(length));
            }
        }
        self.last_layout = Some(layout.clone());
    }

    pub(crate) fn value(&mut self, value: Value<'_>) {
        match value {
            Value::Float(number) => {
                self.fields([FLOAT, 0, 0, 0]);
                self.floats(&[number]);
            }
            Value::Histogram(histogram) => {
                self.fields([HISTOGRAM, histogram.hint as u16, histogram.is_compact.into(), 0]);
                self.layout(histogram.layout);
                self.floats(histogram.row);
            }
        }
    }
}

/// Reads what a [`WordWriter`] wrote. Anything else is [`Error::InvalidSummary`].
pub(crate) struct WordReader<'a> {
    words: &'a [u64],
    last_layout: Option<Layout>,
}

impl<'a> WordReader<'a> {
    pub(crate) fn new(words: &'a [u64]) -> Self {
        Self { words, last_layout: None }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.words.is_empty()
    }

    pub(crate) fn words(&mut self, count: usize) -> Result<&'a [u64]> {
        self.words.split_off(..count).ok_or(Error::InvalidSummary)
    }

    /// Reads a count, and then that many words.
    pub(crate) fn counted_words(&mut self) -> Result<&'a [u64]> {
        let count = self.word()?;
        self.words(usize::try_from(count).unwrap_or(usize::MAX))
    }

    pub(crate) fn word(&mut self) -> Result<u64> {
        Ok(self.words(1)?[0])
    }

    /// Reads the number of a point, on a grid of this many `points`.
    pub(crate) fn point(&mut self, points: usize) -> Result<usize> {
        match usize::try_from(self.word()?) {
            Ok(point) if point < points => Ok(point),
            _ => Err(Error::InvalidSummary),
        }
    }

    pub(crate) fn fields(&mut self) -> Result<[u16; 4]> {
        let word = self.word()?;
        Ok([0, 16, 32, 48].map(|shift| (word >> shift) as u16))
    }

    pub(crate) fn floats(&mut self, count: usize) -> Result<&'a [f64]> {
        self.words(count).map(bytemuck::cast_slice)
    }

    pub(crate) fn layout(&mut self) -> Result<Layout> {
        let is_new = self.word()? != 0;
        if is_new {
            let schema = self.word()? as i32;
            let zero_threshold = self.floats(1)?[0];
            let custom_values = bytemuck::cast_slice(self.counted_words()?);
            let positive = self.bucket_spans()?;
            let negative = self.bucket_spans()?;
            self.last_layout =
                Layout::unlimited(schema, zero_threshold, custom_values, [&positive, &negative]).ok();
        }
        self.last_layout.clone().ok_or(Error::InvalidSummary)
    }

    /// Reads the offset and the length of each bucket span of one sign.
    fn bucket_spans(&mut self) -> Result<Vec<(i32, u32)>> {
        Ok(self.counted_words()?.iter().map(|&word| ((word >> 32) as i32, word as u32)).collect())
    }

    /// Reads the next value, and passes it to `take`.
    pub(crate) fn value<T>(&mut self, take: impl FnOnce(Value<'_>) -> T) -> Result<T> {
        match self.fields()? {
            [FLOAT, ..] => Ok(take(Value::Float(self.floats(1)?[0]))),
            [HISTOGRAM, hint, is_compact, _] => {
                let hint = *HINTS.get(usize::from(hint)).ok_or(Error::InvalidSummary)?;
                let layout = &self.layout()?;
                let row = self.floats(layout.row_len())?;
                Ok(take(Value::Histogram(Histogram { layout, row, hint, is_compact: is_compact != 0 })))
            }
            _ => Err(Error::InvalidSummary),
        }
    }
}
