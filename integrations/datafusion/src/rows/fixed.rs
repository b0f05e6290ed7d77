//! Keeping the rows in which a label has one value, at the cost of finding its runs.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{cast, filter_record_batch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::changes::run_starts;
use super::keys::plain_values;

/// A label that a matcher gives one value, which is not empty. Once the other rows are gone, the label tells
/// no series apart, so the rows need not be ordered by it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FixedLabel {
    pub(crate) index: usize,
    pub(crate) value: String,
}

impl FixedLabel {
    pub(super) fn filter(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let column = batch.column(self.index);
        let starts = UInt32Array::from(run_starts(&[Arc::clone(column)], batch.num_rows())?);
        let values = cast(&plain_values(column, &starts)?, &DataType::LargeUtf8)?;
        let passes = || values.as_string::<i64>().iter().map(|value| value == Some(&self.value));
        if passes().all(|passes| passes) {
            return Ok(batch);
        }
        let mut kept = BooleanBufferBuilder::new(batch.num_rows());
        let ends = starts.values().iter().skip(1).map(|&start| start as usize).chain([batch.num_rows()]);
        for (end, passes) in ends.zip(passes()) {
            kept.append_n(end - kept.len(), passes);
        }
        Ok(filter_record_batch(&batch, &BooleanArray::new(kept.finish(), None))?)
    }
}
