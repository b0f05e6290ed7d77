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
    Array, ArrayRef, DictionaryArray, FixedSizeListArray, Float64Array, Int32Array, Int64Array, RecordBatch,
    StringArray,
};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType, Field};
use windrow_kernels::TimeUnit;

use super::arrow_histograms::{
    HISTOGRAM, HistogramColumn, HistogramColumnBuilder, MixedColumns, START_TIMESTAMP, is_histogram_type,
};
use super::arrow_labels::label_column;
use super::table::{TIMESTAMP, VALUE, add_rows, for_each_run};
use super::{Matrix, SeriesSet, SeriesSetBuilder};
use crate::error::{Error, Result};

/// The series in `batches`, which have a row per sample.
///
/// `timestamp` is a timestamp column in milliseconds or finer, or `Int64` milliseconds; `value` is
/// `Float64`; every other column is a label, as strings or a dictionary of them. A row with a null
/// timestamp or value is no sample. A series may span batches.
///
/// There may also be a struct column `histogram`, as `docs/histograms.md` describes it, and a column
/// `start_timestamp` of the same type as `timestamp`. A batch that has such samples is copied.
///
/// # Errors
///
/// [`Error::Input`] if the column `timestamp` or `value` is missing, a column has the wrong type, or the
/// batches differ in their time unit. [`Error::InvalidHistogram`] if a histogram is not valid. Also as for
/// [`SeriesSetBuilder::build`].
pub fn series_set<'a>(batches: impl IntoIterator<Item = &'a RecordBatch>) -> Result<SeriesSet> {
    let mut builder = None;
    for batch in batches {
        let timestamps = column(batch, TIMESTAMP)?;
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
        add_batch(builder, batch, timestamps)?;
    }
    match builder {
        Some((_, builder)) => builder.build(),
        None => SeriesSet::builder(TimeUnit::default()).build(),
    }
}

fn add_batch(builder: &mut SeriesSetBuilder, batch: &RecordBatch, timestamps: &ArrayRef) -> Result<()> {
    let values = column(batch, VALUE)?;
    let floats =
        values.as_primitive_opt::<Float64Type>().ok_or_else(|| wrong_type(VALUE, values, "Float64"))?;
    let mut labels = Vec::new();
    let mut starts = None;
    let mut histograms = None;
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        match field.name().as_str() {
            TIMESTAMP | VALUE => {}
            START_TIMESTAMP if array.data_type() == timestamps.data_type() => starts = Some(ticks(array)),
            HISTOGRAM if is_histogram_type(array.data_type()) => {
                let refused = |reason| Error::input(format_args!("column {HISTOGRAM:?}"), reason);
                histograms = Some(HistogramColumn::of(array).map_err(refused)?);
            }
            name => {
                let column =
                    label_column(array).ok_or_else(|| wrong_type(name, array, "strings, as a label"))?;
                labels.push((name, column));
            }
        }
    }
    let times = ticks(timestamps);
    let all_rows = std::iter::once(0..batch.num_rows());
    let mixed = MixedColumns {
        times: &times,
        starts: starts.as_ref(),
        floats: Some(floats),
        histograms: histograms.as_ref(),
    };
    if mixed.any() {
        return for_each_run(builder, labels, all_rows, |builder, series, rows| {
            mixed.copy(rows, series, builder).map_err(|(row, error)| error.at_place(format!("row {row}")))
        });
    }
    let columns = builder.columns(times.values().clone(), floats.values().clone())?;
    match NullBuffer::union(timestamps.nulls(), values.nulls()) {
        Some(nulls) => {
            add_rows(builder, labels, columns, nulls.valid_slices().map(|(start, end)| start..end))
        }
        None => add_rows(builder, labels, columns, all_rows),
    }
}

fn column<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch.column_by_name(name).ok_or_else(|| Error::input(format_args!("column {name:?}"), "it is missing"))
}

/// The integers of a column of times.
fn ticks(times: &ArrayRef) -> Int64Array {
    let data = times.to_data();
    Int64Array::new(
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()),
        times.nulls().cloned(),
    )
}

/// A row per series: a dictionary column per label, and `value`, a fixed-size list with an item
/// per grid point that is null where there is no point. The values are not copied, unless series
/// are short-lived, were dropped or were sorted. A label named
/// `value` gets the column `label:value`.
///
/// A result with native histograms also has `histogram`, a list of the same size whose items are structs.
/// A label of that name then gets the column `label:histogram`.
///
/// # Errors
///
/// - [`Error::Unsupported`] if the result is a range selector or a string.
/// - [`Error::Memory`] if a value for every series and point would take more than both the result itself and
///   the [default budget](crate::limits::DEFAULT_MEMORY_BUDGET).
/// - [`Error::Input`] if Arrow refuses the arrays.
pub fn record_batch(matrix: Matrix) -> Result<RecordBatch> {
    matrix.check_room_for_all_points()?;
    let convert = |matrix: Matrix| -> Result<RecordBatch, ArrowError> {
        let histograms = if matrix.has_histograms() { Some(histogram_points(&matrix)?) } else { None };
        let mut columns = Vec::new();
        for label in matrix.label_keys() {
            let array = DictionaryArray::<Int32Type>::try_new(
                Int32Array::from(label.keys),
                Arc::new(StringArray::from(label.values)),
            )?;
            let name =
                if label.name == HISTOGRAM && histograms.is_some() { "label:histogram" } else { label.name };
            columns.push((name.to_owned(), Arc::new(array) as ArrayRef, true));
        }
        let points = matrix.points() as i32;
        let nulls = matrix.validity_bits().collect();
        let values: ArrayRef = Arc::new(Float64Array::try_new(matrix.into_values().into(), Some(nulls))?);
        columns.push((VALUE.to_owned(), lists_of(values, points)?, false));
        if let Some(histograms) = histograms {
            columns.push((HISTOGRAM.to_owned(), lists_of(histograms, points)?, false));
        }
        RecordBatch::try_from_iter_with_nullable(columns)
    };
    convert(matrix).map_err(|error| Error::input("result", error))
}

/// Cuts `items` into lists of this `size`.
fn lists_of(items: ArrayRef, size: i32) -> Result<ArrayRef, ArrowError> {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Ok(Arc::new(FixedSizeListArray::try_new(item, size, items, None)?))
}

/// A struct or a null for every point, series after series.
fn histogram_points(matrix: &Matrix) -> Result<ArrayRef, ArrowError> {
    let mut column = HistogramColumnBuilder::default();
    for series in 0..matrix.len() {
        for (point, histogram) in matrix.histograms(series) {
            column.push(series * matrix.points() + point, histogram);
        }
    }
    Ok(Arc::new(column.finish(matrix.len() * matrix.points())?))
}

fn wrong_type(name: &str, array: &ArrayRef, expected: &str) -> Error {
    Error::input(
        format_args!("column {name:?}"),
        format_args!("expected {expected}, found {}", array.data_type()),
    )
}
