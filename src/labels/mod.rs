//! Labels, stored as one dictionary-encoded column per name.

mod dictionary;
mod escapes;
mod grouping;
mod index;
mod matcher;
mod pattern;
mod re2;
mod table;

use std::fmt;

use windrow_kernels::Dialect;

pub(crate) use escapes::read_go_escape;
pub use grouping::Grouping;
pub(crate) use grouping::{Groups, Members};
pub(crate) use index::LabelIndex;
pub(crate) use matcher::format_selector;
pub use matcher::{MatchOperator, Matcher};
pub(crate) use pattern::{Pattern, PatternBudget};
pub(crate) use table::{Column, LabelTable};

/// The label that holds a metric's name.
pub const METRIC_NAME: &str = "__name__";

/// The labels in which Prometheus keeps a metric's type and unit.
pub(crate) const TYPE_AND_UNIT: [&str; 2] = ["__type__", "__unit__"];

/// Whether a function or operator that drops the metric name drops this label.
pub(crate) fn goes_with_name(dialect: Dialect, label: &str) -> bool {
    label == METRIC_NAME || dialect == Dialect::PromQl && TYPE_AND_UNIT.contains(&label)
}

/// The labels of one series. A label whose value is empty does not exist.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    table: &'a LabelTable,
    row: usize,
}

impl<'a> Labels<'a> {
    /// The value of a label, or `""`.
    pub fn get(&self, name: &str) -> &'a str {
        self.table.column(name).map_or("", |column| column.value(self.row))
    }

    /// The names and values, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a str)> + Clone + use<'a> {
        let row = self.row;
        let present = self.table.columns().iter().filter(move |column| column.codes[row] != 0);
        present.map(move |column| (&*column.name, column.value(row)))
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
