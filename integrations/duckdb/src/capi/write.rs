//! Copying results from Arrow to DuckDB's vectors.

use std::ffi::c_char;
use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::{ArrowError, DataType};
use libduckdb_sys::*;
use windrow::limits::DEFAULT_MEMORY_BUDGET;
use windrow::{Error, Result};

use super::connection::expect;

/// What a point takes: a timestamp, a value and a string.
const ITEM_BYTES: usize = 32;

pub(crate) fn arrow_error(error: ArrowError) -> Error {
    Error::Source(Box::new(error))
}

/// Fills the list that is the result of one row.
pub(crate) struct ListWriter<'a> {
    vector: duckdb_vector,
    item_type: &'a DataType,
}

impl ListWriter<'_> {
    /// Adds `items` to the end of the list.
    pub(crate) fn append(&mut self, items: &dyn Array) -> Result<()> {
        expect(items.data_type() == self.item_type, "items of another type")?;
        // SAFETY: the vector is a list of this type.
        unsafe { append_items(self.vector, items) }.map(drop)
    }
}

/// Sets a `row` of `vector` to the items that `fill` appends.
///
/// # Safety
///
/// `vector` is a result that has this row, and is a list of `item_type`.
pub(super) unsafe fn write_list(
    vector: duckdb_vector,
    row: usize,
    item_type: &DataType,
    fill: impl FnOnce(&mut ListWriter<'_>) -> Result<()>,
) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe {
        let offset = duckdb_list_vector_get_size(vector);
        fill(&mut ListWriter { vector, item_type })?;
        let length = duckdb_list_vector_get_size(vector) - offset;
        cells::<duckdb_list_entry>(vector, row).write(duckdb_list_entry { offset, length });
    }
    Ok(())
}

/// Copies `array` to the rows of `vector` from `first` on.
///
/// # Safety
///
/// `vector` is a result that has those rows, and its type is `LogicalType::of` that of the array.
pub(super) unsafe fn write(vector: duckdb_vector, first: usize, array: &dyn Array) -> Result<()> {
    if array.is_empty() {
        return Ok(());
    }
    // SAFETY: each arm writes the cells as what they are, and no more than the array has.
    unsafe {
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            duckdb_vector_ensure_validity_writable(vector);
            let words = duckdb_vector_get_validity(vector);
            let mask = std::slice::from_raw_parts_mut(words, (first + array.len()).div_ceil(64));
            for (start, end) in (!nulls.inner()).set_slices() {
                clear_bits(mask, first + start..first + end);
            }
        }
        match array.data_type() {
            DataType::Utf8 if array.null_count() == array.len() => {}
            DataType::Utf8 => {
                for (row, text) in (first..).zip(array.as_string::<i32>()) {
                    let Some(text) = text else { continue };
                    let start = text.as_ptr().cast::<c_char>();
                    duckdb_vector_assign_string_element_len(vector, row as idx_t, start, text.len() as idx_t);
                }
            }
            DataType::Struct(_) => {
                // DuckDB wants the fields of a null struct to be null too, which flattening makes them.
                for (field, column) in (0..).zip(array.as_struct().flatten().1) {
                    write(duckdb_struct_vector_get_child(vector, field), first, &column)?;
                }
            }
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                write_lists(vector, first, lists.offsets(), lists.values())?;
            }
            DataType::Map(..) => {
                write_lists(vector, first, array.as_map().offsets(), array.as_map().entries())?
            }
            other => {
                let width = other.primitive_width().ok_or_else(|| Error::Unsupported(other.to_string()))?;
                let data = array.to_data();
                let bytes = &data.buffers()[0][data.offset() * width..][..array.len() * width];
                cells::<u8>(vector, first * width).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
        }
    }
    Ok(())
}

fn clear_bits(words: &mut [u64], mut bits: Range<usize>) {
    while !bits.is_empty() {
        let shift = bits.start % 64;
        let count = bits.len().min(64 - shift);
        words[bits.start / 64] &= !(u64::MAX >> (64 - count) << shift);
        bits.start += count;
    }
}

/// # Safety
///
/// As for [`write()`], of an array with these `offsets` into its `items`.
unsafe fn write_lists(vector: duckdb_vector, first: usize, offsets: &[i32], items: &dyn Array) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe {
        let start = append_items(vector, items)? as u64;
        for (row, pair) in (first..).zip(offsets.windows(2)) {
            let entry =
                duckdb_list_entry { offset: start + pair[0] as u64, length: (pair[1] - pair[0]) as u64 };
            cells::<duckdb_list_entry>(vector, row).write(entry);
        }
    }
    Ok(())
}

/// Adds to the items of all lists in `vector`, and returns where the new ones start.
///
/// # Safety
///
/// `vector` is a result, and is a list of the type of `items`.
unsafe fn append_items(vector: duckdb_vector, items: &dyn Array) -> Result<usize> {
    // SAFETY: the room is reserved before the child is fetched and written.
    unsafe {
        let start = duckdb_list_vector_get_size(vector) as usize;
        let end = start + items.len();
        // DuckDB's memory limit does not see the vectors of a result.
        if end > DEFAULT_MEMORY_BUDGET / ITEM_BYTES {
            return Err(Error::Memory { needed: end * ITEM_BYTES, budget: DEFAULT_MEMORY_BUDGET });
        }
        expect(duckdb_list_vector_reserve(vector, end as idx_t) == DuckDBSuccess, "room for the result")?;
        expect(duckdb_list_vector_set_size(vector, end as idx_t) == DuckDBSuccess, "the size of the result")?;
        write(duckdb_list_vector_get_child(vector), start, items)?;
        Ok(start)
    }
}

/// # Safety
///
/// `vector` stores values of `T`, and has more than `first` of them.
unsafe fn cells<T>(vector: duckdb_vector, first: usize) -> *mut T {
    // SAFETY: as the caller promises.
    unsafe { duckdb_vector_get_data(vector).cast::<T>().add(first) }
}
