//! A safe face on DuckDB's C API.
//!
//! DuckDB calls in through the `extern "C"` functions of `aggregate`, `scalar` and `table`. Each runs its
//! work in [`guard`], so that errors and panics become SQL errors. Values come in as a [`Vector`], and go out
//! as Arrow arrays.

mod aggregate;
mod connection;
mod guard;
mod scalar;
mod table;
mod to_arrow;
mod types;
mod value;
mod vector;
mod write;

pub(crate) use aggregate::Aggregate;
pub(crate) use connection::{Connection, load};
pub(crate) use scalar::ListFunction;
pub(crate) use table::{Arguments, Session, TableFunction};
pub(crate) use types::LogicalType;
pub(crate) use vector::Vector;
pub(crate) use write::{ListWriter, arrow_error};
