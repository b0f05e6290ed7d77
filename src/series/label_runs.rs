//! Finding the runs of rows in which no label changes.

use std::ops::Range;

/// A column of label values, however it is encoded.
pub(crate) trait LabelColumn: Sync {
    /// Empty for a null.
    fn value(&self, row: usize) -> &str;

    /// If it is a dictionary: a number for each of `rows` that tells its value, and a bound on those.
    #[cfg(feature = "io")]
    fn keys(&self, _rows: &[u32]) -> Option<(Vec<u32>, usize)> {
        None
    }

    /// The end of a stretch of `rows`, at least one, that all have the first one's value.
    fn run_end(&self, rows: Range<usize>) -> usize {
        text_run_end(self, rows)
    }
}

/// [`LabelColumn::run_end`], by comparing the value of each row.
pub(super) fn text_run_end(column: &(impl LabelColumn + ?Sized), rows: Range<usize>) -> usize {
    let first = column.value(rows.start);
    (rows.start + 1..rows.end).find(|&row| column.value(row) != first).unwrap_or(rows.end)
}

/// [`LabelColumn::run_end`] for dictionary keys without nulls. Whole blocks compare as vectors.
pub(super) fn key_run_end<K: Copy + PartialEq>(keys: &[K], rows: Range<usize>) -> usize {
    const BLOCK: usize = 32;
    let first = keys[rows.start];
    let keys = &keys[rows.clone()];
    let is_uniform = |block: &&[K; BLOCK]| block.iter().fold(true, |same, &key| same & (key == first));
    let uniform = keys.as_chunks::<BLOCK>().0.iter().take_while(is_uniform).count() * BLOCK;
    rows.start + uniform + keys[uniform..].iter().take_while(|&&key| key == first).count()
}

/// Cuts the `valid` stretches of rows wherever one of `columns` changes.
pub(crate) fn runs<C>(
    columns: &[C],
    run_end: impl Fn(&C, Range<usize>) -> usize,
    mut valid: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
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
        Some(std::mem::replace(&mut rest.start, until)..until)
    })
}
