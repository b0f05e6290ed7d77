//! What the Arrow adapters share: cutting a table of samples into series, and back.

use std::ops::Range;

use super::label_runs::{LabelColumn, runs};
use super::{ColumnsId, Matrix, SeriesId, SeriesSetBuilder};
use crate::error::{Error, Result};

pub(super) const TIMESTAMP: &str = "timestamp";
pub(super) const VALUE: &str = "value";

/// Adds the `valid` ranges of rows in `columns` to the series that `labels` say they are of.
pub(super) fn add_rows(
    builder: &mut SeriesSetBuilder,
    labels: Vec<(&str, Box<dyn LabelColumn + '_>)>,
    columns: ColumnsId,
    valid: impl Iterator<Item = Range<usize>>,
) -> Result<()> {
    for_each_run(builder, labels, valid, |builder, series, rows| builder.share(series, columns, rows))
}

/// Cuts the `valid` ranges of rows wherever a label changes, and shows `add` each run with its series.
pub(super) fn for_each_run(
    builder: &mut SeriesSetBuilder,
    mut labels: Vec<(&str, Box<dyn LabelColumn + '_>)>,
    valid: impl Iterator<Item = Range<usize>>,
    add: impl Fn(&mut SeriesSetBuilder, SeriesId, Range<usize>) -> Result<()>,
) -> Result<()> {
    labels.sort_by_key(|&(name, _)| name);
    if let Some([(name, _), _]) = labels.array_windows().find(|[(name, _), (next, _)]| name == next) {
        return Err(Error::input(format_args!("column {name:?}"), "there are two of that name"));
    }
    for rows in runs(&labels, |(_, column), rows| column.run_end(rows), valid) {
        let values = labels.iter().map(|(name, column)| (*name, column.value(rows.start)));
        let series = builder.sorted_series(values.filter(|(_, value)| !value.is_empty()));
        add(builder, series, rows)?;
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
        self.labels.names().into_iter().map(|name| {
            let mut values = Vec::new();
            let mut key_of = hashbrown::HashMap::new();
            let mut keys = Vec::with_capacity(self.len());
            for row in 0..self.len() {
                let value = self.labels.row(row).get(name);
                if value.is_empty() {
                    keys.push(None);
                    continue;
                }
                let key = key_of.entry(value).or_insert_with(|| {
                    values.push(value);
                    values.len() as i32 - 1
                });
                keys.push(Some(*key));
            }
            LabelKeys { name: if name == VALUE { "label:value" } else { name }, values, keys }
        })
    }

    /// Fails unless it is series on a grid, and a value for every series and point can be allocated.
    pub(super) fn check_room_for_all_points(&self) -> Result<()> {
        if self.other_type.is_some() {
            return Err(Error::Unsupported("a table of points from a range selector or a string".to_owned()));
        }
        let needed = self.len().saturating_mul(Self::bytes_per_row(self.grid()));
        let budget = self.bytes().max(crate::limits::DEFAULT_MEMORY_BUDGET);
        if needed <= budget { Ok(()) } else { Err(Error::Memory { needed, budget }) }
    }

    /// The validity of all points, series after series.
    pub(super) fn validity_bits(&self) -> impl Iterator<Item = bool> {
        self.iter().flat_map(|(_, points)| points.iter().map(|point| point.is_some()))
    }
}
