//! Series from and to arrow-rs 60, without copying samples.
//!
//! ```
//! use std::sync::Arc;
//! use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray, TimestampMillisecondArray};
//!
//! let batch = RecordBatch::try_from_iter([
//!     ("__name__", Arc::new(StringArray::from(vec!["up", "up"])) as ArrayRef),
//!     ("timestamp", Arc::new(TimestampMillisecondArray::from(vec![0, 15_000]))),
//!     ("value", Arc::new(Float64Array::from(vec![1.0, 0.0]))),
//! ])?;
//! assert_eq!(windrow::arrow_60::series_set([&batch])?.sample_count(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{
    Array, ArrayRef, DictionaryArray, FixedSizeListArray, Float64Array, Int32Array, RecordBatch, StringArray,
};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType, Field};
use windrow_kernels::TimeUnit;

use super::arrow_labels::label_column;
use super::table::{TIMESTAMP, VALUE, add_rows};
use super::{Matrix, SeriesSet};
use crate::error::{Error, Result};

/// The series in `batches`, which have a row per sample.
///
/// `timestamp` is a timestamp column in milliseconds or finer, or `Int64` milliseconds; `value` is
/// `Float64`; every other column is a label, as strings or a dictionary of them. A row with a null
/// timestamp or value is no sample. A series may span batches.
pub fn series_set<'a>(batches: impl IntoIterator<Item = &'a RecordBatch>) -> Result<SeriesSet> {
    let mut builder = None;
    for batch in batches {
        let column = |name| {
            batch
                .column_by_name(name)
                .ok_or_else(|| Error::input(format_args!("column {name:?}"), "it is missing"))
        };
        let (timestamps, values) = (column(TIMESTAMP)?, column(VALUE)?);
        let unit = match timestamps.data_type() {
            DataType::Int64 | DataType::Timestamp(arrow_schema::TimeUnit::Millisecond, _) => {
                TimeUnit::Milliseconds
            }
            DataType::Timestamp(arrow_schema::TimeUnit::Microsecond, _) => TimeUnit::Microseconds,
            DataType::Timestamp(arrow_schema::TimeUnit::Nanosecond, _) => TimeUnit::Nanoseconds,
            _ => return Err(wrong_type(TIMESTAMP, timestamps, "timestamps in milliseconds or finer")),
        };
        let (first_unit, builder) = builder.get_or_insert_with(|| (unit, SeriesSet::builder(unit)));
        if unit != *first_unit {
            return Err(wrong_type(TIMESTAMP, timestamps, "the unit of the first batch"));
        }
        let floats =
            values.as_primitive_opt::<Float64Type>().ok_or_else(|| wrong_type(VALUE, values, "Float64"))?;
        let data = timestamps.to_data();
        let ticks = ScalarBuffer::<i64>::new(data.buffers()[0].clone(), data.offset(), data.len());
        let columns = builder.columns(ticks, floats.values().clone())?;

        let named =
            batch.schema_ref().fields().iter().map(|field| field.name().as_str()).zip(batch.columns());
        let labels = named.filter(|&(name, _)| name != TIMESTAMP && name != VALUE).map(|(name, array)| {
            Ok((name, label_column(array).ok_or_else(|| wrong_type(name, array, "strings, as a label"))?))
        });
        let labels = labels.collect::<Result<_>>()?;
        match NullBuffer::union(timestamps.nulls(), values.nulls()) {
            Some(nulls) => {
                add_rows(builder, labels, columns, nulls.valid_slices().map(|(start, end)| start..end))?
            }
            None => add_rows(builder, labels, columns, std::iter::once(0..batch.num_rows()))?,
        }
    }
    builder.map_or_else(|| SeriesSet::builder(TimeUnit::default()), |(_, builder)| builder).build()
}

/// A row per series: a dictionary column per label, and `value`, a fixed-size list with an item
/// per grid point that is null where there is no point. The values are not copied, unless series
/// are short-lived, were dropped or were sorted. A label named
/// `value` gets the column `label:value`.
pub fn record_batch(matrix: Matrix) -> Result<RecordBatch> {
    matrix.expect_room_for_all_points()?;
    let convert = |matrix: Matrix| -> Result<RecordBatch, ArrowError> {
        let mut columns = Vec::new();
        for label in matrix.label_keys() {
            let array = DictionaryArray::<Int32Type>::try_new(
                Int32Array::from(label.keys),
                Arc::new(StringArray::from(label.values)),
            )?;
            columns.push((label.name.to_owned(), Arc::new(array) as ArrayRef, true));
        }
        let (points, nulls) = (matrix.points() as i32, matrix.validity_bits().collect());
        let values = Arc::new(Float64Array::try_new(matrix.into_values().into(), Some(nulls))?);
        let lists = FixedSizeListArray::try_new(
            Arc::new(Field::new_list_field(DataType::Float64, true)),
            points,
            values,
            None,
        )?;
        columns.push((VALUE.to_owned(), Arc::new(lists), false));
        RecordBatch::try_from_iter_with_nullable(columns)
    };
    convert(matrix).map_err(|error| Error::input("result", error))
}

fn wrong_type(name: &str, array: &ArrayRef, expected: &str) -> Error {
    Error::input(
        format_args!("column {name:?}"),
        format_args!("expected {expected}, found {}", array.data_type()),
    )
}
