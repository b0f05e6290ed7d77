//! Arrow data in.

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use windrow::SeriesSet;

use crate::pointer::{create, exclusive, free};
use crate::status::{Result, WindrowStatus};

/// Validated series, for any number of runs.
pub struct WindrowSeries(pub(crate) SeriesSet);

/// Reads a stream of record batches to its end. They have a row per sample, in any order.
///
/// `timestamp` is a timestamp column in milliseconds or finer, or int64 milliseconds; `value` is
/// float64; every other column is a label, as strings or a dictionary of them. A row with a null
/// timestamp or value is no sample. A row that is itself null is refused.
///
/// Native histograms go in a struct column `histogram`, which docs/histograms.md describes, and start
/// times in a column `start_timestamp` of the same type as `timestamp`.
///
/// The stream is released, even on failure. Samples that are in order are not copied, so a batch may
/// stay unreleased until `windrow_series_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_series_from_stream(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut *mut WindrowSeries,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers both pointers. Arrow's structs may be moved.
    unsafe {
        let stream = take("stream", stream, FFI_ArrowArrayStream::empty());
        create(out, || {
            let stream = stream?;
            if stream.release().is_none() || stream.get_schema().is_none() || stream.get_next().is_none() {
                return Err(WindrowStatus::Argument.because("`stream` is released or lacks a callback"));
            }
            // Arrow's reader of record batches would silently read a null row as its columns have it.
            let batches = ArrayStreamReader::try_new(stream)?.map(|rows| batch("`stream`", &rows?));
            series(&batches.collect::<Result<Vec<_>>>()?)
        })
    }
}

/// The same for one record batch, which is a struct array. Both structs are moved, even on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_series_from_array(
    array: *mut FFI_ArrowArray,
    schema: *mut FFI_ArrowSchema,
    out: *mut *mut WindrowSeries,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers the three pointers, and says that the schema is the array's.
    unsafe {
        let array = take("array", array, FFI_ArrowArray::empty());
        let schema = take("schema", schema, FFI_ArrowSchema::empty());
        create(out, || {
            let array = array?;
            let schema = schema?;
            if array.is_released() || schema.release().is_none() {
                return Err(WindrowStatus::Argument.because("`array` or `schema` is released"));
            }
            let rows = from_ffi(array, &schema)?;
            rows.validate()?;
            series(&[batch("`array`", &make_array(rows))?])
        })
    }
}

/// Frees series, and releases the batches that they hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_series_free(series: *mut WindrowSeries) {
    // SAFETY: the crate's contract covers the handle.
    unsafe { free(series) }
}

/// Moves an Arrow struct out of the caller's memory, for which the crate's contract must hold.
unsafe fn take<T>(name: &str, pointer: *mut T, released: T) -> Result<T> {
    // SAFETY: the same contract.
    Ok(std::mem::replace(unsafe { exclusive(name, pointer) }?, released))
}

fn batch(argument: &str, rows: &ArrayRef) -> Result<RecordBatch> {
    match rows.as_struct_opt() {
        Some(rows) if rows.null_count() == 0 => {
            rows.to_data().validate()?;
            Ok(rows.into())
        }
        _ => {
            Err(WindrowStatus::Input
                .because(format!("{argument} must hold a struct array without null rows")))
        }
    }
}

fn series(batches: &[RecordBatch]) -> Result<WindrowSeries> {
    // Importing checks no content, and safe code relies on offsets, keys and UTF-8.
    for column in batches.iter().flat_map(RecordBatch::columns) {
        column.to_data().validate_full()?;
    }
    Ok(WindrowSeries(windrow::arrow_60::series_set(batches)?))
}
