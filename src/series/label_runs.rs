//! Finding the runs of rows in which no label changes.

use std::ops::Range;

/// A column of label values, however it is encoded.
pub(crate) trait LabelColumn: Sync {
    /// Empty for a null.
    fn value(&self, row: usize) -> &str;

    /// If it is a dictionary: a key for each of `rows` that tells its value, and the number of keys.
    #[cfg(feature = "io")]
    fn keys(&self, _rows: &[u32]) -> Option<(Vec<u32>, usize)> {
        None
    }

    /// The end of a prefix of `rows`, not empty, in which every row has the same value.
    fn run_end(&self, rows: Range<usize>) -> usize {
        text_run_end(self, rows)
    }
}

/// [`LabelColumn::run_end`], by comparing the value of each row.
pub(super) fn text_run_end(column: &(impl LabelColumn + ?Sized), rows: Range<usize>) -> usize {
    let first = column.value(rows.start);
    (rows.start + 1..rows.end).find(|&row| column.value(row) != first).unwrap_or(rows.end)
}

/// [`LabelColumn::run_end`] for dictionary keys without nulls. Groups of rows compare as vectors, so
/// there is no branch within a group.
pub(super) fn key_run_end<K: Copy + PartialEq>(keys: &[K], rows: Range<usize>) -> usize {
    const ROWS_AT_ONCE: usize = 32;
    let first = keys[rows.start];
    let keys = &keys[rows.clone()];
    let is_uniform = |group: &&[K; ROWS_AT_ONCE]| group.iter().fold(true, |same, &key| same & (key == first));
    let (groups, _) = keys.as_chunks::<ROWS_AT_ONCE>();
    let uniform = groups.iter().take_while(is_uniform).count() * ROWS_AT_ONCE;
    rows.start + uniform + keys[uniform..].iter().take_while(|&&key| key == first).count()
}

/// Cuts the `valid` ranges of rows wherever one of `columns` changes.
pub(crate) fn runs<C>(
    columns: &[C],
    run_end: impl Fn(&C, Range<usize>) -> usize,
    mut valid: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    // Where each column next changes. A column is searched again only once that row is reached.
    let mut run_ends = vec![0; columns.len()];
    let mut rest = 0..0;
    std::iter::from_fn(move || {
        while rest.is_empty() {
            rest = valid.next()?;
        }
        for (end, column) in run_ends.iter_mut().zip(columns).filter(|(end, _)| **end <= rest.start) {
            *end = run_end(column, rest.clone());
        }
        let until = run_ends.iter().copied().fold(rest.end, usize::min);
        let run = rest.start..until;
        rest.start = until;
        Some(run)
    })
}
