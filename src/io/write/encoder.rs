//! What the formats for samples have in common: they take series a batch at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::rows::OutputRow;
use crate::io::read::label_header;
use crate::io::scan::Extras;
use crate::labels::METRIC_NAME;

/// One output in one format, which has been begun.
pub(super) trait Encoder {
    fn write(&mut self, rows: &[OutputRow<'_>]) -> io::Result<()>;

    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

/// What a table must know of all its series before it writes the first.
pub(super) struct Outline<'a> {
    pub(super) columns: Vec<OutputColumn<'a>>,
    pub(super) extras: Extras,
}

pub(super) struct OutputColumn<'a> {
    pub(super) name: &'a str,
    pub(super) header: String,
    pub(super) values: BTreeSet<&'a str>,
}

impl<'a> Outline<'a> {
    pub(super) fn of_rows(rows: &[OutputRow<'a>]) -> Self {
        let extras = Extras {
            histograms: rows.iter().any(OutputRow::has_histograms),
            starts: rows.iter().any(OutputRow::has_starts),
        };
        Self::new(rows.iter().flat_map(|row| row.labels.iter().copied()), extras)
    }

    /// `labels` are the labels of all series, end to end.
    pub(super) fn new(labels: impl Iterator<Item = (&'a str, &'a str)>, extras: Extras) -> Self {
        let mut by_name = BTreeMap::<&str, BTreeSet<&str>>::new();
        for (name, value) in labels {
            by_name.entry(name).or_default().insert(value);
        }
        let has_names = by_name.contains_key(METRIC_NAME);
        let column = |(name, values)| OutputColumn {
            name,
            header: label_header(name, has_names).into_owned(),
            values,
        };
        Self { columns: by_name.into_iter().map(column).collect(), extras }
    }
}
