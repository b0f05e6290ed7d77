//! What the Arrow adapters share: cutting a table of samples into series, and back.

use std::ops::Range;

use super::{ColumnsId, Matrix, SeriesSetBuilder};
use crate::error::{Error, Result};

pub(super) const TIMESTAMP: &str = "timestamp";
pub(super) const VALUE: &str = "value";

/// A column of label values, however it is encoded.
pub(crate) trait LabelColumn: Sync {
    /// Empty for a null.
    fn value(&self, row: usize) -> &str;

    /// The end of a stretch of `rows`, at least one, that all have the first one's value.
    fn run_end(&self, rows: Range<usize>) -> usize {
        let first = self.value(rows.start);
        rows.clone().find(|&row| self.value(row) != first).unwrap_or(rows.end)
    }
}

/// [`LabelColumn::run_end`] for dictionary keys without nulls. Whole blocks compare as vectors.
pub(super) fn key_run_end<K: Copy + PartialEq>(keys: &[K], rows: Range<usize>) -> usize {
    const BLOCK: usize = 32;
    let (first, keys) = (keys[rows.start], &keys[rows.clone()]);
    let is_uniform = |block: &&[K; BLOCK]| block.iter().fold(true, |same, &key| same & (key == first));
    let uniform = keys.as_chunks::<BLOCK>().0.iter().take_while(is_uniform).count() * BLOCK;
    rows.start + uniform + keys[uniform..].iter().take_while(|&&key| key == first).count()
}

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

/// Cuts the `valid` stretches of rows wherever one of `columns` changes.
pub(crate) fn runs<C>(
    columns: &[C],
    run_end: impl Fn(&C, Range<usize>) -> usize,
    mut valid: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let (mut run_ends, mut rest) = (vec![0; columns.len()], 0..0);
    std::iter::from_fn(move || {
        while rest.is_empty() {
            rest = valid.next()?;
        }
        for (end, column) in run_ends.iter_mut().zip(columns).filter(|(end, _)| **end <= rest.start) {
            *end = run_end(column, rest.clone());
        }
        let until = run_ends.iter().copied().fold(rest.end, usize::min);
        Some(std::mem::replace(&mut rest.start, until)..until)
    })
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
