//! Copying a vector to Arrow, from which the library reads tables.
//!
//! DuckDB's own conversion needs a connection, which a running function does not have.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, Float64Array, ListArray, NullArray, PrimitiveArray,
    StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, TimeUnit};
use libduckdb_sys::*;
use windrow::{Error, Result};

use super::types::*;
use super::vector::{Vector, text_of};
use super::write::arrow_error;

impl Vector<'_> {
    /// A copy of the fields of a struct, with their names. `None` if it is no struct. Decimals become floats
    /// in the fields that are named as `numbers`, and else exact text, since a float could merge two labels.
    pub(crate) fn fields(&self, numbers: &[&str]) -> Option<Result<Vec<(String, ArrayRef)>>> {
        let rows: Vec<usize> = (0..self.len()).collect();
        (self.kind.id() == STRUCT).then(|| {
            self.copy_fields(&rows, &|name| numbers.iter().any(|number| name.eq_ignore_ascii_case(number)))
        })
    }

    fn copy_fields(
        &self,
        rows: &[usize],
        is_number: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<(String, ArrayRef)>> {
        // SAFETY: it is a struct, whose children have as many rows as it has.
        let fields = (0..unsafe { duckdb_struct_type_child_count(self.kind.0) }).map(|field| unsafe {
            let name = DuckDbString::from_ptr(duckdb_struct_type_child_name(self.kind.0, field));
            let child = Vector::new(duckdb_struct_vector_get_child(self.raw, field), self.len());
            (name.to_string_lossy().into_owned(), child)
        });
        fields.map(|(name, child)| Ok((name.clone(), child.copy(&name, rows, is_number(&name))?))).collect()
    }

    /// A copy of some `rows` of the column called `name`. Enums become strings.
    fn copy(&self, name: &str, rows: &[usize], is_number: bool) -> Result<ArrayRef> {
        let nulls =
            self.nulls().map(|nulls| rows.iter().map(|&row| nulls.is_valid(row)).collect::<NullBuffer>());
        let id = self.kind.id();
        // SAFETY: each arm reads the cells as what they are.
        Ok(unsafe {
            match (id, timestamp_unit(id)) {
                (_, Some(TimeUnit::Second)) => self.primitive::<TimestampSecondType>(rows, nulls),
                (_, Some(TimeUnit::Millisecond)) => self.primitive::<TimestampMillisecondType>(rows, nulls),
                (_, Some(TimeUnit::Microsecond)) => self.primitive::<TimestampMicrosecondType>(rows, nulls),
                (_, Some(TimeUnit::Nanosecond)) => self.primitive::<TimestampNanosecondType>(rows, nulls),
                (DATE, _) => self.primitive::<Date32Type>(rows, nulls),
                (TINYINT, _) => self.primitive::<Int8Type>(rows, nulls),
                (SMALLINT, _) => self.primitive::<Int16Type>(rows, nulls),
                (INTEGER, _) => self.primitive::<Int32Type>(rows, nulls),
                (BIGINT, _) => self.primitive::<Int64Type>(rows, nulls),
                (UTINYINT, _) => self.primitive::<UInt8Type>(rows, nulls),
                (USMALLINT, _) => self.primitive::<UInt16Type>(rows, nulls),
                (UINTEGER, _) => self.primitive::<UInt32Type>(rows, nulls),
                (UBIGINT, _) => self.primitive::<UInt64Type>(rows, nulls),
                (FLOAT, _) => self.primitive::<Float32Type>(rows, nulls),
                (DOUBLE, _) => self.primitive::<Float64Type>(rows, nulls),
                (DECIMAL | HUGEINT, _) if !is_number => {
                    let texts: Vec<_> = (0..self.len()).map(|row| self.digits(row)).collect();
                    self.strings(name, rows, |row| texts[row].as_deref())?
                }
                (DECIMAL | HUGEINT, _) => {
                    let floats = rows.iter().map(|&row| self.decimal(row).unwrap_or_default());
                    Arc::new(Float64Array::new(floats.collect(), nulls))
                }
                (BOOLEAN, _) => Arc::new(BooleanArray::new(
                    rows.iter().map(|&row| self.cells::<u8>()[row] != 0).collect(),
                    nulls,
                )),
                (VARCHAR, _) => {
                    let cells = self.cells::<duckdb_string_t>();
                    self.strings(name, rows, |row| text_of(&cells[row]))?
                }
                (ENUM, _) => {
                    let spell = |row: &usize| {
                        let index = self.integer(*row).filter(|_| !self.is_null(*row))? as idx_t;
                        DuckDbString::from_nullable_ptr(duckdb_enum_dictionary_value(self.kind.0, index))
                    };
                    let texts: Vec<_> = (0..self.len()).map(|row| spell(&row)).collect();
                    self.strings(name, rows, |row| texts[row].as_ref()?.to_str().ok())?
                }
                (SQLNULL, _) => Arc::new(NullArray::new(rows.len())),
                (STRUCT, _) => {
                    let (fields, columns): (Vec<_>, _) =
                        (self.copy_fields(rows, &|_| is_number)?.into_iter())
                            .map(|(name, array)| (Field::new(name, array.data_type().clone(), true), array))
                            .unzip();
                    Arc::new(StructArray::try_new(fields.into(), columns, nulls).map_err(arrow_error)?)
                }
                _ => self.copy_lists(name, rows, nulls, is_number)?,
            }
        })
    }

    /// A map becomes a list of its entries.
    fn copy_lists(
        &self,
        name: &str,
        rows: &[usize],
        nulls: Option<NullBuffer>,
        is_number: bool,
    ) -> Result<ArrayRef> {
        let unknown =
            || Error::Argument(format!("column {name:?} has a type that is not read; cast it to VARCHAR"));
        let (ranges, items) = self.lists().ok_or_else(unknown)?;
        let offsets = OffsetBuffer::try_from_lengths(rows.iter().map(|&row| ranges[row].len()));
        let offsets = offsets.map_err(|_| too_large(name))?;
        let items = items.copy(
            name,
            &rows.iter().flat_map(|&row| ranges[row].clone()).collect::<Vec<_>>(),
            is_number,
        )?;
        let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        Ok(Arc::new(ListArray::try_new(item, offsets, items, nulls).map_err(arrow_error)?))
    }

    /// # Safety
    ///
    /// `T` is how DuckDB stores the vector's type.
    unsafe fn primitive<T: ArrowPrimitiveType>(&self, rows: &[usize], nulls: Option<NullBuffer>) -> ArrayRef {
        // SAFETY: as the caller promises.
        let cells = unsafe { self.cells::<T::Native>() };
        Arc::new(PrimitiveArray::<T>::new(rows.iter().map(|&row| cells[row]).collect(), nulls))
    }

    /// `text` is asked only for rows that are not null.
    fn strings<'t>(
        &self,
        name: &str,
        rows: &[usize],
        text: impl Fn(usize) -> Option<&'t str>,
    ) -> Result<ArrayRef> {
        let mut strings = StringBuilder::with_capacity(rows.len(), 0);
        for &row in rows {
            if self.is_null(row) {
                strings.append_null();
                continue;
            }
            let text = text(row).ok_or_else(|| Error::Argument(format!("column {name:?} is not UTF-8")))?;
            if strings.values_slice().len() + text.len() > i32::MAX as usize {
                return Err(too_large(name));
            }
            strings.append_value(text);
        }
        Ok(Arc::new(strings.finish()))
    }
}

fn too_large(name: &str) -> Error {
    Error::Argument(format!("the cells of column {name:?} are too large"))
}
