//! Reading the arguments that DuckDB passes, a few thousand rows at a time.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::TimeUnit as ArrowUnit;
use libduckdb_sys::*;
use windrow::host::Constant;
use windrow::{Error, Result, TimeUnit};

use super::types::*;

const DAY_MS: i64 = 86_400_000;

/// One column of some rows, in DuckDB's memory. The C API gives every vector flat, with a cell for each row.
pub(crate) struct Vector<'a> {
    pub(super) raw: duckdb_vector,
    pub(super) kind: LogicalType,
    len: usize,
    nulls: Option<NullBuffer>,
    borrowed: PhantomData<&'a ()>,
}

impl<'a> Vector<'a> {
    /// # Safety
    ///
    /// `raw` is flat, has `len` rows, and stays unchanged for `'a`.
    pub(super) unsafe fn new(raw: duckdb_vector, len: usize) -> Self {
        // SAFETY: a mask, if there is one, has a bit for each row.
        let (kind, mask) = unsafe {
            let words = duckdb_vector_get_validity(raw);
            let mask =
                (!words.is_null() && len > 0).then(|| std::slice::from_raw_parts(words, len.div_ceil(64)));
            (LogicalType(duckdb_vector_get_column_type(raw)), mask)
        };
        let nulls =
            mask.map(|words| NullBuffer::new(BooleanBuffer::new(Buffer::from_slice_ref(words), 0, len)));
        Self { raw, kind, len, nulls: nulls.filter(|nulls| nulls.null_count() > 0), borrowed: PhantomData }
    }

    /// # Safety
    ///
    /// `chunk` is the input of a function, and stays unchanged for `'a`.
    pub(super) unsafe fn all_of(chunk: duckdb_data_chunk) -> Vec<Self> {
        // SAFETY: as the caller promises.
        unsafe {
            let len = duckdb_data_chunk_get_size(chunk) as usize;
            let columns = 0..duckdb_data_chunk_get_column_count(chunk);
            columns.map(|column| Self::new(duckdb_data_chunk_get_vector(chunk, column), len)).collect()
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// `None` if no row is null.
    pub(crate) fn nulls(&self) -> Option<&NullBuffer> {
        self.nulls.as_ref()
    }

    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// The cells. Those of null rows hold anything.
    ///
    /// # Safety
    ///
    /// `T` is how DuckDB stores the vector's type.
    pub(super) unsafe fn cells<T>(&self) -> &'a [T] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: as the caller promises.
        unsafe { std::slice::from_raw_parts(duckdb_vector_get_data(self.raw).cast(), self.len) }
    }

    /// The values of an argument that was declared as `DOUBLE`.
    pub(crate) fn floats(&self) -> Result<&'a [f64]> {
        match self.kind.id() {
            // SAFETY: the type has been checked.
            DOUBLE => Ok(unsafe { self.cells() }),
            _ => Err(Error::Argument("the value must be a number".to_owned())),
        }
    }

    /// The timestamps, in place unless they are coarser than milliseconds. Integers count milliseconds.
    pub(crate) fn timestamps(&self) -> Result<(Cow<'a, [i64]>, TimeUnit)> {
        let scaled = |ms_each: i64| {
            let count = |row| self.integer(row).unwrap_or_default() as i64;
            (0..self.len).map(|row| count(row).saturating_mul(ms_each)).collect()
        };
        // SAFETY: this is called only for the types that have 64 bits.
        let in_place = || Cow::Borrowed(unsafe { self.cells::<i64>() });
        Ok(match (self.kind.id(), timestamp_unit(self.kind.id())) {
            (BIGINT, _) | (_, Some(ArrowUnit::Millisecond)) => (in_place(), TimeUnit::Milliseconds),
            (_, Some(ArrowUnit::Microsecond)) => (in_place(), TimeUnit::Microseconds),
            (_, Some(ArrowUnit::Nanosecond)) => (in_place(), TimeUnit::Nanoseconds),
            (_, Some(ArrowUnit::Second)) => (scaled(1_000), TimeUnit::Milliseconds),
            (DATE, _) => (scaled(DAY_MS), TimeUnit::Milliseconds),
            (INTEGER | SQLNULL, _) => (scaled(1), TimeUnit::Milliseconds),
            _ => {
                let reason = "the timestamp must be a TIMESTAMP of any kind, a DATE, or BIGINT milliseconds";
                return Err(Error::Argument(reason.to_owned()));
            }
        })
    }

    /// For a list or a map: where the items of each row lie, and the items of all rows. A null row has none.
    pub(crate) fn lists(&self) -> Option<(Vec<Range<usize>>, Vector<'a>)> {
        if self.kind.id() == SQLNULL {
            // SAFETY: no row of it is read.
            return Some((vec![0..0; self.len], unsafe { Self::new(self.raw, 0) }));
        }
        if !matches!(self.kind.id(), LIST | MAP) {
            return None;
        }
        // SAFETY: both types are stored as entries that point into a child vector.
        let (entries, items) = unsafe {
            let len = duckdb_list_vector_get_size(self.raw) as usize;
            (self.cells::<duckdb_list_entry>(), Self::new(duckdb_list_vector_get_child(self.raw), len))
        };
        let range = |row: usize| {
            let entry = entries[row];
            if self.is_null(row) {
                0..0
            } else {
                entry.offset as usize..(entry.offset + entry.length) as usize
            }
        };
        Some(((0..self.len).map(range).collect(), items))
    }

    /// The text in a `row` that is not null, if the type is `VARCHAR`.
    pub(super) fn text(&self, row: usize) -> Option<&'a str> {
        if self.kind.id() != VARCHAR || self.is_null(row) {
            return None;
        }
        // SAFETY: the type has been checked.
        unsafe { text_of(&self.cells::<duckdb_string_t>()[row]) }
    }

    /// The integer in which a `row` is stored, for the types that are.
    pub(super) fn integer(&self, row: usize) -> Option<i128> {
        // SAFETY: each arm reads the cells as what they are.
        unsafe {
            Some(match self.kind.storage() {
                BOOLEAN | UTINYINT => self.cells::<u8>()[row].into(),
                USMALLINT => self.cells::<u16>()[row].into(),
                UINTEGER => self.cells::<u32>()[row].into(),
                UBIGINT => self.cells::<u64>()[row].into(),
                TINYINT => self.cells::<i8>()[row].into(),
                SMALLINT => self.cells::<i16>()[row].into(),
                INTEGER | DATE => self.cells::<i32>()[row].into(),
                HUGEINT => {
                    let duckdb_hugeint { lower, upper } = self.cells::<duckdb_hugeint>()[row];
                    i128::from(upper) << 64 | i128::from(lower)
                }
                id if id == BIGINT || timestamp_unit(id).is_some() => self.cells::<i64>()[row].into(),
                _ => return None,
            })
        }
    }

    /// The decimal or the integer in a `row`, as DuckDB writes it.
    pub(super) fn digits(&self, row: usize) -> Option<String> {
        // SAFETY: DuckDB gives zero for a type that is no decimal.
        let scale = usize::from(unsafe { duckdb_decimal_scale(self.kind.0) });
        let unscaled = self.integer(row)?;
        let mut digits = format!("{:0width$}", unscaled.unsigned_abs(), width = scale + 1);
        if scale > 0 {
            digits.insert(digits.len() - scale, '.');
        }
        Some(if unscaled < 0 { format!("-{digits}") } else { digits })
    }

    /// The float that is nearest to the decimal in a `row`. A division would round twice.
    pub(super) fn decimal(&self, row: usize) -> Option<f64> {
        self.digits(row)?.parse().ok()
    }

    /// The value in a `row`, as an argument of a call.
    pub(crate) fn constant(&self, row: usize) -> Constant {
        if self.is_null(row) {
            return Constant::Null;
        }
        let id = self.kind.id();
        let integer = || i64::try_from(self.integer(row)?).ok();
        let constant = match (id, timestamp_unit(id)) {
            (_, Some(unit)) => integer().and_then(|ticks| time_constant(ticks, unit)),
            (VARCHAR, _) => self.text(row).map(|text| Constant::Text(text.to_owned())),
            (BOOLEAN, _) => integer().map(|truth| Constant::Boolean(truth != 0)),
            (DATE, _) => integer().map(|days| Constant::date(days as i32)),
            (DECIMAL, _) => self.decimal(row).map(Constant::Number),
            // SAFETY: the type has been checked.
            (FLOAT, _) => Some(Constant::Number(unsafe { self.cells::<f32>() }[row].into())),
            (DOUBLE, _) => self.floats().ok().map(|floats| Constant::Number(floats[row])),
            // SAFETY: the type has been checked.
            (INTERVAL, _) => Some(interval_constant(unsafe { self.cells::<duckdb_interval>() }[row])),
            (ENUM, _) => None,
            _ => integer().map(Constant::Integer),
        };
        constant.unwrap_or_else(unusable_constant)
    }

    /// A row up to which all are the same as the row `start`. Equal rows may follow it.
    pub(crate) fn run_end(&self, start: usize) -> usize {
        if self.is_null(start) {
            return (start..self.len).find(|&row| !self.is_null(row)).unwrap_or(self.len);
        }
        let Some(width) = self.kind.width() else { return start + 1 };
        // SAFETY: each cell has this width.
        let bytes: &[u8] =
            unsafe { std::slice::from_raw_parts(duckdb_vector_get_data(self.raw).cast(), self.len * width) };
        // DuckDB repeats a constant for every row, which one comparison of the cells with their neighbours
        // shows.
        let rest = &bytes[start * width..];
        if self.nulls.is_none() && rest[width..] == rest[..rest.len() - width] {
            return self.len;
        }
        let differs = |&row: &usize| self.is_null(row) || bytes[row * width..][..width] != rest[..width];
        (start..self.len).find(differs).unwrap_or(self.len)
    }
}

/// The text of a string, which lies in the cell itself if it has at most twelve bytes.
///
/// # Safety
///
/// The cell is that of a row that is not null.
pub(super) unsafe fn text_of(cell: &duckdb_string_t) -> Option<&str> {
    // SAFETY: the length says which of the union's forms it has.
    let bytes = unsafe {
        let len = cell.value.inlined.length as usize;
        let start = if len <= 12 { cell.value.inlined.inlined.as_ptr() } else { cell.value.pointer.ptr };
        std::slice::from_raw_parts(start.cast(), len)
    };
    str::from_utf8(bytes).ok()
}

/// Finer timestamps, such as `now()`, are rounded down to milliseconds. Infinity is no time.
fn time_constant(ticks: i64, unit: ArrowUnit) -> Option<Constant> {
    let ms = match unit {
        _ if ticks.unsigned_abs() >= i64::MAX as u64 => return None,
        ArrowUnit::Second => ticks.checked_mul(1_000)?,
        ArrowUnit::Millisecond => ticks,
        ArrowUnit::Microsecond => ticks.div_euclid(1_000),
        ArrowUnit::Nanosecond => ticks.div_euclid(1_000_000),
    };
    Some(Constant::TimeMs(ms))
}

fn interval_constant(interval: duckdb_interval) -> Constant {
    Constant::interval(interval.months, interval.days, i128::from(interval.micros) * 1_000)
}

fn unusable_constant() -> Constant {
    Constant::Other("a value of this type or size".to_owned())
}
