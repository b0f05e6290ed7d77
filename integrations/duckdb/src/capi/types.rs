//! DuckDB's types.

use arrow_schema::{DataType, TimeUnit};
use libduckdb_sys::*;
use windrow::{Error, Result};

use super::guard::c_string;

pub(super) const BOOLEAN: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN;
pub(super) const TINYINT: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_TINYINT;
pub(super) const SMALLINT: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_SMALLINT;
pub(super) const INTEGER: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_INTEGER;
pub(super) const BIGINT: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_BIGINT;
pub(super) const HUGEINT: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT;
pub(super) const UTINYINT: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_UTINYINT;
pub(super) const USMALLINT: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_USMALLINT;
pub(super) const UINTEGER: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_UINTEGER;
pub(super) const UBIGINT: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_UBIGINT;
pub(super) const FLOAT: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_FLOAT;
pub(super) const DOUBLE: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE;
pub(super) const DECIMAL: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_DECIMAL;
pub(super) const DATE: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_DATE;
pub(super) const INTERVAL: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_INTERVAL;
pub(super) const VARCHAR: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR;
pub(super) const ENUM: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_ENUM;
pub(super) const LIST: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_LIST;
pub(super) const MAP: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_MAP;
pub(super) const STRUCT: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_STRUCT;
pub(super) const SQLNULL: duckdb_type = DUCKDB_TYPE_DUCKDB_TYPE_SQLNULL;

/// A type, which is freed when it is dropped.
pub(crate) struct LogicalType(pub(super) duckdb_logical_type);

impl LogicalType {
    fn plain(id: duckdb_type) -> Self {
        // SAFETY: any id may be asked for.
        Self(unsafe { duckdb_create_logical_type(id) })
    }

    /// For a parameter that takes an argument of any type as it is.
    pub(crate) fn any() -> Self {
        Self::plain(DUCKDB_TYPE_DUCKDB_TYPE_ANY)
    }

    pub(crate) fn double() -> Self {
        Self::plain(DOUBLE)
    }

    /// A list of items of this type.
    pub(crate) fn list(&self) -> Self {
        // SAFETY: DuckDB copies the items' type.
        Self(unsafe { duckdb_create_list_type(self.0) })
    }

    /// The type of a result that is written from Arrow arrays of `data_type`.
    pub(crate) fn of(data_type: &DataType) -> Result<Self> {
        let unknown = || Error::Unsupported(format!("a result of the type {data_type}"));
        Ok(match data_type {
            DataType::Int32 => Self::plain(INTEGER),
            DataType::UInt32 => Self::plain(UINTEGER),
            DataType::Float64 => Self::double(),
            DataType::Utf8 => Self::plain(VARCHAR),
            DataType::Timestamp(TimeUnit::Microsecond, None) => {
                Self::plain(DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP)
            }
            DataType::List(item) => Self::of(item.data_type())?.list(),
            DataType::Map(entry, _) => {
                let DataType::Struct(fields) = entry.data_type() else { return Err(unknown()) };
                let [key, value] = &fields[..] else { return Err(unknown()) };
                let key = Self::of(key.data_type())?;
                let value = Self::of(value.data_type())?;
                // SAFETY: DuckDB copies both types.
                Self(unsafe { duckdb_create_map_type(key.0, value.0) })
            }
            DataType::Struct(fields) => {
                let types =
                    fields.iter().map(|field| Self::of(field.data_type())).collect::<Result<Vec<_>>>()?;
                let names: Vec<_> = fields.iter().map(|field| c_string(field.name())).collect();
                let mut raw_types: Vec<_> = types.iter().map(|member| member.0).collect();
                let mut raw_names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
                let count = fields.len() as idx_t;
                // SAFETY: both arrays have `count` items, which outlive the call, and DuckDB copies them.
                Self(unsafe {
                    duckdb_create_struct_type(raw_types.as_mut_ptr(), raw_names.as_mut_ptr(), count)
                })
            }
            _ => return Err(unknown()),
        })
    }

    pub(super) fn id(&self) -> duckdb_type {
        // SAFETY: the type is alive.
        unsafe { duckdb_get_type_id(self.0) }
    }

    /// The type in which the values are stored: for decimals and enums, one of the integers.
    pub(super) fn storage(&self) -> duckdb_type {
        match self.id() {
            // SAFETY: it is a decimal.
            DECIMAL => unsafe { duckdb_decimal_internal_type(self.0) },
            // SAFETY: it is an enum.
            ENUM => unsafe { duckdb_enum_internal_type(self.0) },
            id => id,
        }
    }

    /// How many bytes a value takes in a vector, for the types that constants can have.
    pub(super) fn width(&self) -> Option<usize> {
        match self.storage() {
            BOOLEAN | TINYINT | UTINYINT => Some(1),
            SMALLINT | USMALLINT => Some(2),
            INTEGER | UINTEGER | FLOAT | DATE => Some(4),
            BIGINT | UBIGINT | DOUBLE => Some(8),
            HUGEINT | INTERVAL | VARCHAR => Some(16),
            id => timestamp_unit(id).map(|_| 8),
        }
    }
}

/// What the values of a type count, if it is one of the timestamps.
pub(super) fn timestamp_unit(id: duckdb_type) -> Option<TimeUnit> {
    match id {
        DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_S => Some(TimeUnit::Second),
        DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_MS => Some(TimeUnit::Millisecond),
        DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP | DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ => {
            Some(TimeUnit::Microsecond)
        }
        DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_NS | DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ_NS => {
            Some(TimeUnit::Nanosecond)
        }
        _ => None,
    }
}

impl Drop for LogicalType {
    fn drop(&mut self) {
        // SAFETY: it is ours, and is not used again.
        unsafe { duckdb_destroy_logical_type(&mut self.0) }
    }
}
