//! Series are handled in *lots*: a few at a time.

use std::collections::VecDeque;

use super::series::Series;

/// A lot ends with the series that brings it to this many rows.
#[derive(Clone, Copy)]
pub(crate) enum LotSize {
    /// Its samples fill half a core's cache, where they stay from being validated until they are rolled up.
    ForThisThread = 1 << 15,
    /// Waking another thread costs as much as a few thousand rows.
    ForAnotherThread = 1 << 17,
}

/// Takes a lot for this thread from the front of `series`.
pub(crate) fn take_lot(series: &mut VecDeque<Series>) -> Vec<Series> {
    let mut lot = Vec::new();
    let mut rows = 0;
    while rows <= LotSize::ForThisThread as usize
        && let Some(next) = series.pop_front()
    {
        rows += next.row_count();
        lot.push(next);
    }
    lot
}
