//! Which samples of a series are histograms, and where their rows are.

use crate::error::{Error, Result, expect_len};
use crate::histogram::{Histogram, Layout, ResetHint};
use crate::samples::{Samples, is_stale_marker};

/// What validation found of one sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DirectoryEntry {
    /// Where its row starts among the numbers.
    offset: usize,
    /// The position of its layout among the directory's layouts, or `u32::MAX` for a float.
    pub(crate) layout: u32,
    pub(crate) hint: ResetHint,
    is_compact: bool,
    /// Whether this histogram was reset since the sample before it, markers apart. False unless both are
    /// histograms.
    pub(crate) is_reset: bool,
}

impl DirectoryEntry {
    pub(crate) const FLOAT: Self =
        Self { offset: 0, layout: u32::MAX, hint: ResetHint::Unknown, is_compact: false, is_reset: false };

    #[inline]
    pub(crate) fn is_float(self) -> bool {
        self.layout == Self::FLOAT.layout
    }

    #[inline]
    pub(super) fn histogram<'a>(self, layouts: &'a [Layout], numbers: &'a [f64]) -> Option<Histogram<'a>> {
        let layout = layouts.get(self.layout as usize)?;
        let row = &numbers[self.offset..][..layout.row_len()];
        Some(Histogram { layout, row, hint: self.hint, is_compact: self.is_compact })
    }
}

/// What validation found in the histograms of a series. It holds for any query, and takes 16 bytes a
/// sample. See the [module's example](super).
#[derive(Clone, Debug, Default)]
pub struct Directory {
    pub(super) layouts: Vec<Layout>,
    pub(super) entries: Vec<DirectoryEntry>,
    /// How many numbers its rows have.
    pub(super) numbers: usize,
    layout_bytes: usize,
}

impl Directory {
    /// Validates the histograms among `samples`, whose rows follow each other in `numbers`.
    ///
    /// `keys` has an item for each sample: for a histogram, the position of its layout and its hint. The
    /// value of such a sample is not read, unless it is a staleness marker.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidHistogram`] if a key or a row is wrong, and [`Error::Length`] if there are too few
    /// or too many keys or numbers.
    pub fn new(
        samples: Samples<'_>,
        layouts: Vec<Layout>,
        keys: impl IntoIterator<Item = Option<(u32, ResetHint)>>,
        numbers: &[f64],
    ) -> Result<Self> {
        let keys: Vec<_> = keys.into_iter().collect();
        expect_len("keys, one per sample", samples.len(), keys.len())?;
        let mut entries = Vec::with_capacity(keys.len());
        let mut offset = 0;
        let mut previous = None;
        for (key, &value) in keys.into_iter().zip(samples.values) {
            let mut entry = DirectoryEntry::FLOAT;
            let mut current = None;
            if let Some((key, hint)) = key {
                let layout = layouts
                    .get(key as usize)
                    .ok_or(Error::InvalidHistogram { reason: "it has no layout" })?;
                let row = numbers.get(offset..offset + layout.row_len()).unwrap_or_default();
                let histogram = Histogram::new(layout, row, hint)?;
                current = Some(histogram);
                let is_reset = previous.is_some_and(|previous| histogram.is_reset_after(previous));
                entry = DirectoryEntry { offset, layout: key, hint, is_compact: false, is_reset };
                offset += row.len();
            }
            if is_stale_marker(value) {
                entries.push(DirectoryEntry::FLOAT);
            } else {
                entries.push(entry);
                previous = current;
            }
        }
        expect_len("numbers of histograms", offset, numbers.len())?;
        let layout_bytes = layouts.iter().map(Layout::bytes).sum();
        Ok(Self { layouts, entries, numbers: offset, layout_bytes })
    }

    /// Adds a histogram, and its row to `numbers`.
    #[inline]
    pub(super) fn push(&mut self, numbers: &mut Vec<f64>, histogram: Histogram<'_>, is_reset: bool) {
        if self.layouts.last() != Some(histogram.layout) {
            self.layouts.push(histogram.layout.clone());
            self.layout_bytes += histogram.layout.bytes();
        }
        let Histogram { hint, is_compact, .. } = histogram;
        let layout = self.layouts.len() as u32 - 1;
        self.entries.push(DirectoryEntry { offset: numbers.len(), layout, hint, is_compact, is_reset });
        numbers.extend_from_slice(histogram.row);
        self.numbers = numbers.len();
    }

    /// Removes the last entry, with its row and its layout unless the entry before shares them. All entries
    /// must be histograms.
    pub(super) fn pop(&mut self, numbers: &mut Vec<f64>) {
        let Some(removed) = self.entries.pop() else { return };
        let previous = self.entries.last();
        if previous.is_none_or(|previous| previous.offset != removed.offset) {
            numbers.truncate(removed.offset);
            self.numbers = numbers.len();
        }
        if previous.is_none_or(|previous| previous.layout != removed.layout) {
            self.layout_bytes -= self.layouts.pop().map_or(0, |layout| layout.bytes());
        }
    }

    pub(super) fn clear(&mut self) {
        self.layouts.clear();
        self.entries.clear();
        self.numbers = 0;
        self.layout_bytes = 0;
    }

    /// About how much memory it and its numbers take.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.layout_bytes + size_of_val(&self.entries[..]) + self.numbers * size_of::<f64>()
    }
}
