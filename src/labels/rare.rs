//! The labels of a table that have no column.

use super::dictionary::Dictionary;

/// A table has columns for this many names, in the order in which it meets them. A whole Prometheus has
/// hundreds of names, of which each series has a few, and a column takes memory for every series.
pub(super) const MAX_COLUMNS: usize = 32;

/// A name and its value, as codes of [`RareLabels::texts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RareLabel {
    name: u32,
    value: u32,
}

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
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.labels[start..end]
    }

    #[inline]
    pub(super) fn name(&self, label: RareLabel) -> &str {
        self.texts.value(label.name)
    }

    #[inline]
    pub(super) fn text(&self, label: RareLabel) -> (&str, &str) {
        (self.name(label), self.texts.value(label.value))
    }

    /// Sets the labels of a row that comes after all those so far. Their names are sorted and distinct.
    pub(super) fn push_row(&mut self, row: usize, labels: &[(&str, &str)]) {
        self.ends.resize(row, self.labels.len());
        for &(name, value) in labels {
            self.labels.push(RareLabel { name: self.texts.intern(name), value: self.texts.intern(value) });
        }
        self.ends.push(self.labels.len());
    }

    /// The name of every label of every row.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|&label| self.name(label))
    }
}
