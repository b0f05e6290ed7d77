//! One row of a table of labels.

use std::fmt;

use super::{LabelTable, format_selector};

/// The labels of one series. A label whose value is empty does not exist.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    table: &'a LabelTable,
    row: usize,
}

impl LabelTable {
    pub(crate) fn row(&self, row: usize) -> Labels<'_> {
        Labels { table: self, row }
    }
}

impl<'a> Labels<'a> {
    /// The value of a label, or `""`.
    pub fn get(&self, name: &str) -> &'a str {
        self.table.value(self.row, name)
    }

    /// The names and values, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a str)> + Clone + use<'a> {
        self.table.labels(self.row)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.iter().next().is_none()
    }

    /// A copy, as stored formats hold it.
    pub(crate) fn to_pairs(self) -> Vec<(String, String)> {
        self.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

/// As PromQL writes a selector: `up{job="api"}`.
impl fmt::Display for Labels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format_selector(self.iter().map(|(name, value)| (name, "=", value))))
    }
}

impl fmt::Debug for Labels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
