//! The times of results, as DuckDB's `TIMESTAMP` in UTC.

use std::sync::Arc;

use arrow_array::{ArrayRef, TimestampMicrosecondArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, TimeUnit};
use windrow::{Error, Grid, Result};

pub(crate) const TIMESTAMP_TYPE: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// The times of some `points` of a grid in milliseconds.
pub(crate) fn timestamp_array(grid: Grid, points: &[usize], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    if grid.start().checked_mul(1_000).and(grid.end().checked_mul(1_000)).is_none() {
        return Err(Error::Argument("the start or the end is beyond what a TIMESTAMP holds".to_owned()));
    }
    let times = points.iter().map(|&point| grid.time(point).unwrap_or_default() * 1_000);
    Ok(Arc::new(TimestampMicrosecondArray::new(times.collect(), nulls)))
}
