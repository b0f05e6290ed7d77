//! What the Arrow adapters share: cutting a table of samples into series, and back.

use std::ops::Range;

use super::label_runs::{LabelColumn, runs};
use super::{ColumnsId, Matrix, SeriesSetBuilder};
use crate::error::{Error, Result};

pub(super) const TIMESTAMP: &str = "timestamp";
pub(super) const VALUE: &str = "value";

/// Adds the `valid` stretches of rows in `columns` to the series that `labels` say they are of.
pub(super) fn add_rows(
    builder: &mut SeriesSetBuilder,
    mut labels: Vec<(&str, Box<dyn LabelColumn + '_>)>,
    columns: ColumnsId,
    valid: impl Iterator<Item = Range<usize>>,
) -> Result<()> {
    labels.sort_by_key(|&(name, _)| name);
    if let Some(pair) = labels.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(Error::input(format_args!("column {:?}", pair[0].0), "there are two of that name"));
    }
    for rows in runs(&labels, |(_, column), rows| column.run_end(rows), valid) {
        let values = labels.iter().map(|(name, column)| (*name, column.value(rows.start)));
        let series = builder.sorted_series(values.filter(|(_, value)| !value.is_empty()));
        builder.share(series, columns, rows)?;
    }
    Ok(())
}

/// A result's label column: its name, its dictionary, and a key or none per series.
pub(super) struct LabelKeys<'a> {
    pub(super) name: &'a str,
    pub(super) values: Vec<&'a str>,
    pub(super) keys: Vec<Option<i32>>,
}

impl Matrix {
    /// The label columns, with dictionaries of only the values in use.
    pub(super) fn label_keys(&self) -> impl Iterator<Item = LabelKeys<'_>> {
        self.labels.columns().iter().map(|column| {
            let (mut values, mut key_of) = (Vec::new(), hashbrown::HashMap::new());
            let keys = column.codes.iter().map(|&code| {
                (code != 0).then(|| {
                    *key_of.entry(code).or_insert_with(|| {
                        values.push(column.dictionary.value(code));
                        values.len() as i32 - 1
                    })
                })
            });
            let keys = keys.collect();
            LabelKeys {
                name: if &*column.name == VALUE { "label:value" } else { &column.name },
                values,
                keys,
            }
        })
    }

    /// The validity of all points, series after series.
    pub(super) fn validity_bits(&self) -> impl Iterator<Item = bool> {
        self.iter().flat_map(|(_, points)| points.iter().map(|point| point.is_some()))
    }
}
