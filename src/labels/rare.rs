//! The labels of a table that have no column.

use super::dictionary::Dictionary;

/// A table has columns for this many names, in the order in which it meets them. A whole Prometheus has
/// hundreds of names, of which each series has a few, and a column takes memory for every series.
pub(super) const MOST_COLUMNS: usize = 32;

/// The codes of a name and of its value.
pub(super) type RareLabel = [u32; 2];

/// Labels stored row by row, so that they take memory only where they occur.
#[derive(Clone, Debug, Default)]
pub(super) struct RareLabels {
    /// Names and values alike.
    pub(super) texts: Dictionary,
    /// Where each row ends in `labels`, up to the last row that has one.
    ends: Vec<usize>,
    labels: Vec<RareLabel>,
}

impl RareLabels {
    /// The labels of a row, sorted by name.
    #[inline]
    pub(super) fn row(&self, row: usize) -> &[RareLabel] {
        let Some(&end) = self.ends.get(row) else {
            return &[];
        };
        &self.labels[row.checked_sub(1).map_or(0, |previous| self.ends[previous])..end]
    }

    #[inline]
    pub(super) fn text(&self, [name, value]: RareLabel) -> (&str, &str) {
        (self.texts.value(name), self.texts.value(value))
    }

    /// Sets the labels of a row that comes after all those so far. Their names are sorted and distinct.
    pub(super) fn push_row(&mut self, row: usize, labels: &[(&str, &str)]) {
        self.ends.resize(row, self.labels.len());
        for &(name, value) in labels {
            self.labels.push([self.texts.intern(name), self.texts.intern(value)]);
        }
        self.ends.push(self.labels.len());
    }

    /// The name of every label of every row.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|&[name, _]| self.texts.value(name))
    }
}
