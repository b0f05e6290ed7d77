//! Series are handled a few at a time, in a *batch of series*. It is unrelated to the table's record batches.

use std::collections::VecDeque;

use super::series::Series;

/// A batch of series ends with the series that brings it to this many rows.
#[derive(Clone, Copy)]
pub(crate) enum SeriesBatchSize {
    /// Its samples fill half a core's cache, where they stay from being validated until they are rolled up.
    ForThisThread = 1 << 15,
    /// Waking another thread costs as much as a few thousand rows.
    ForAnotherThread = 1 << 17,
}

/// Takes a batch of series for this thread from the front of `series`.
pub(crate) fn take_series_batch(series: &mut VecDeque<Series>) -> Vec<Series> {
    let mut series_batch = Vec::new();
    let mut rows = 0;
    while rows <= SeriesBatchSize::ForThisThread as usize
        && let Some(next) = series.pop_front()
    {
        rows += next.row_count();
        series_batch.push(next);
    }
    series_batch
}
