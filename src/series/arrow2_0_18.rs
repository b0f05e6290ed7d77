//! Series from and to arrow2 0.18, without copying samples.
//!
//! The layouts are those of the `arrow_60` module. arrow2 is archived and has an open advisory
//! (RUSTSEC-2025-0038), which is why this module is behind a feature that is off by default.
//!
//! ```
//! use arrow2::array::{Float64Array, Int64Array, Utf8Array};
//! use arrow2::{chunk::Chunk, datatypes::{Field, Schema}};
//!
//! let arrays = vec![
//!     Utf8Array::<i32>::from_slice(["up", "up"]).boxed(),
//!     Int64Array::from_slice([0, 15_000]).boxed(),
//!     Float64Array::from_slice([1.0, 0.0]).boxed(),
//! ];
//! let names = ["__name__", "timestamp", "value"].into_iter().zip(&arrays);
//! let fields = names.map(|(name, array)| Field::new(name, array.data_type().clone(), true));
//! let schema = Schema::from(fields.collect::<Vec<_>>());
//! let set = windrow::arrow2_0_18::series_set(&schema, [&Chunk::new(arrays)])?;
//! assert_eq!(set.sample_count(), 2);
//! # Ok::<(), windrow::Error>(())
//! ```

use std::ops::Range;

use arrow2::array::{
    Array, DictionaryArray, DictionaryKey, FixedSizeListArray, Float64Array, Int32Array, Int64Array,
    Utf8Array,
};
use arrow2::bitmap::utils::SlicesIterator;
use arrow2::buffer::Buffer;
use arrow2::chunk::Chunk;
use arrow2::datatypes::{self, DataType, Field, Schema};
use arrow2::types::Offset;
use windrow_kernels::TimeUnit;

use super::label_runs::{LabelColumn, key_run_end};
use super::table::{TIMESTAMP, VALUE, add_rows};
use super::{Matrix, SeriesSet};
use crate::error::{Error, Result};

/// The series in `chunks`, which have a row per sample and the columns of `schema`.
///
/// # Errors
///
/// [`Error::Input`] if the column `timestamp` or `value` is missing, a column has the wrong type, or a chunk
/// does not match `schema`. Also as for [`SeriesSetBuilder::build`](crate::SeriesSetBuilder::build).
pub fn series_set<'a>(
    schema: &Schema,
    chunks: impl IntoIterator<Item = &'a Chunk<Box<dyn Array>>>,
) -> Result<SeriesSet> {
    let refused = |name: &str, expected: &str| {
        Error::input(format_args!("column {name:?}"), format_args!("expected {expected}"))
    };
    let unit = match schema.fields.iter().find(|field| field.name == TIMESTAMP).map(Field::data_type) {
        Some(DataType::Int64 | DataType::Timestamp(datatypes::TimeUnit::Millisecond, _)) => {
            TimeUnit::Milliseconds
        }
        Some(DataType::Timestamp(datatypes::TimeUnit::Microsecond, _)) => TimeUnit::Microseconds,
        Some(DataType::Timestamp(datatypes::TimeUnit::Nanosecond, _)) => TimeUnit::Nanoseconds,
        _ => return Err(refused(TIMESTAMP, "timestamps in milliseconds or finer")),
    };
    let mut builder = SeriesSet::builder(unit);
    for chunk in chunks {
        if !schema.fields.iter().map(Field::data_type).eq(chunk.iter().map(|array| array.data_type())) {
            return Err(Error::input("chunk", "its columns are not those of the schema"));
        }
        let named = || schema.fields.iter().map(|field| field.name.as_str()).zip(chunk.iter());
        let column =
            |wanted: &str| named().find(|&(name, _)| name == wanted).map(|(_, array)| array.as_any());
        let timestamps: &Int64Array = column(TIMESTAMP)
            .and_then(|any| any.downcast_ref())
            .ok_or_else(|| refused(TIMESTAMP, "timestamps"))?;
        let values: &Float64Array =
            column(VALUE).and_then(|any| any.downcast_ref()).ok_or_else(|| refused(VALUE, "Float64"))?;
        let columns = builder
            .columns(OwnedBuffer(timestamps.values().clone()), OwnedBuffer(values.values().clone()))?;
        let mut labels = Vec::new();
        for (name, array) in named().filter(|&(name, _)| name != TIMESTAMP && name != VALUE) {
            let column = label_column(array.as_ref()).ok_or_else(|| refused(name, "strings, as a label"))?;
            labels.push((name, column));
        }
        let validities = timestamps.validity().into_iter().chain(values.validity());
        match validities.cloned().reduce(|one, other| &one & &other) {
            Some(valid) => {
                let valid_rows = SlicesIterator::new(&valid).map(|(start, len)| start..start + len);
                add_rows(&mut builder, labels, columns, valid_rows)?;
            }
            None => add_rows(&mut builder, labels, columns, std::iter::once(0..chunk.len()))?,
        }
    }
    builder.build()
}

/// A row per series: a dictionary column per label, and `value`, a fixed-size list with an item
/// per grid point. The values are not copied. A label named `value` gets the column `label:value`.
///
/// # Errors
///
/// - [`Error::Unsupported`] if the result has native histograms, or is a range selector or a string.
/// - [`Error::Memory`] if a value for every series and point would take more than both the result itself and
///   the [default budget](crate::limits::DEFAULT_MEMORY_BUDGET).
/// - [`Error::Input`] if arrow2 refuses the arrays.
pub fn chunk(matrix: Matrix) -> Result<(Schema, Chunk<Box<dyn Array>>)> {
    if matrix.has_histograms() {
        return Err(Error::Unsupported("a result with native histograms in arrow2".to_owned()));
    }
    matrix.check_room_for_all_points()?;
    let convert = |matrix: Matrix| -> arrow2::error::Result<_> {
        let mut columns = Vec::new();
        for label in matrix.label_keys() {
            let array = DictionaryArray::try_from_keys(
                Int32Array::from(label.keys),
                Utf8Array::<i32>::from_slice(label.values).boxed(),
            )?;
            columns.push((label.name.to_owned(), array.boxed()));
        }
        let list = FixedSizeListArray::default_datatype(DataType::Float64, matrix.points());
        let validity = matrix.validity_bits().collect();
        let values = Float64Array::try_new(DataType::Float64, matrix.into_values().into(), Some(validity))?;
        columns.push((VALUE.to_owned(), FixedSizeListArray::try_new(list, values.boxed(), None)?.boxed()));
        let (fields, arrays): (Vec<_>, _) = columns
            .into_iter()
            .map(|(name, array)| (Field::new(name, array.data_type().clone(), true), array))
            .unzip();
        Ok((Schema::from(fields), Chunk::try_new(arrays)?))
    };
    convert(matrix).map_err(|error| Error::input("result", error))
}

/// Lets a series set own one of arrow2's buffers, which are no `AsRef`.
struct OwnedBuffer<T>(Buffer<T>);

impl<T> AsRef<[T]> for OwnedBuffer<T> {
    fn as_ref(&self) -> &[T] {
        &self.0
    }
}

fn label_column(array: &dyn Array) -> Option<Box<dyn LabelColumn + '_>> {
    fn strings<O: Offset>(array: &dyn Array) -> Option<Box<dyn LabelColumn + '_>> {
        Some(Box::new(array.as_any().downcast_ref::<Utf8Array<O>>()?))
    }
    fn encoded<K: DictionaryKey>(array: &dyn Array) -> Option<Box<dyn LabelColumn + '_>> {
        let array = array.as_any().downcast_ref::<DictionaryArray<K>>()?;
        Some(Box::new(DictionaryColumn { array, values: label_column(array.values().as_ref())? }))
    }
    let signed = [encoded::<i8>, encoded::<i16>, encoded::<i32>, encoded::<i64>];
    let others =
        [encoded::<u8>, encoded::<u16>, encoded::<u32>, encoded::<u64>, strings::<i32>, strings::<i64>];
    signed.iter().chain(&others).find_map(|downcast| downcast(array))
}

impl<O: Offset> LabelColumn for &Utf8Array<O> {
    fn value(&self, row: usize) -> &str {
        self.get(row).unwrap_or_default()
    }
}

struct DictionaryColumn<'a, K: DictionaryKey> {
    array: &'a DictionaryArray<K>,
    values: Box<dyn LabelColumn + 'a>,
}

impl<K: DictionaryKey> LabelColumn for DictionaryColumn<'_, K> {
    fn value(&self, row: usize) -> &str {
        if self.array.is_null(row) { "" } else { self.values.value(self.array.key_value(row)) }
    }

    fn run_end(&self, rows: Range<usize>) -> usize {
        let keys = self.array.keys();
        match keys.validity() {
            None => key_run_end(keys.values(), rows),
            Some(_) => rows.clone().find(|&row| keys.get(row) != keys.get(rows.start)).unwrap_or(rows.end),
        }
    }
}
