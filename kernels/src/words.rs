//! Histograms as 64-bit words. Saved state and partial results hold these, so they never change.
//!
//! A layout that equals the one before it takes one word.

use crate::error::{Error, Result};
use crate::histogram::{Histogram, Layout, ResetHint, Sign, Value};

/// The tags that say whether a value is a float or a histogram.
const FLOAT: u16 = 0;
const HISTOGRAM: u16 = 1;

const HINTS: [ResetHint; 4] = [ResetHint::Unknown, ResetHint::Yes, ResetHint::No, ResetHint::Gauge];

#[derive(Default)]
pub(crate) struct Encoder {
    pub(crate) words: Vec<u64>,
    last_layout: Option<Layout>,
}

impl Encoder {
    pub(crate) fn word(&mut self, word: u64) {
        self.words.push(word);
    }

    /// Four small numbers in one word, the first lowest.
    pub(crate) fn fields(&mut self, fields: [u16; 4]) {
        self.word(fields.into_iter().rev().fold(0, |word, field| word << 16 | u64::from(field)));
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

/// Reads what an [`Encoder`] wrote. Anything else is [`Error::InvalidSummary`].
pub(crate) struct Decoder<'a> {
    words: &'a [u64],
    last_layout: Option<Layout>,
}

impl<'a> Decoder<'a> {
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

    pub(crate) fn fields(&mut self) -> Result<[u16; 4]> {
        let word = self.word()?;
        Ok([0, 16, 32, 48].map(|shift| (word >> shift) as u16))
    }

    pub(crate) fn floats(&mut self, count: usize) -> Result<&'a [f64]> {
        self.words(count).map(bytemuck::cast_slice)
    }

    pub(crate) fn layout(&mut self) -> Result<Layout> {
        if self.word()? != 0 {
            let schema = self.word()? as i32;
            let zero_threshold = self.floats(1)?[0];
            let custom_values = bytemuck::cast_slice(self.counted_words()?);
            let mut spans = || -> Result<Vec<_>> {
                Ok(self.counted_words()?.iter().map(|&span| ((span >> 32) as i32, span as u32)).collect())
            };
            let positive = spans()?;
            let negative = spans()?;
            self.last_layout =
                Layout::unlimited(schema, zero_threshold, custom_values, [&positive, &negative]).ok();
        }
        self.last_layout.clone().ok_or(Error::InvalidSummary)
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
