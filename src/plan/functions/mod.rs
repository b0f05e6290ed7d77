//! The tables of transforms and aggregations. The table of rollups is in `windrow-kernels`.
//!
//! A row says what a function is called, which dialects have it, what it takes and how it behaves.
//! The compiler of query text, validation and the executor read the rows, and name a function only
//! to choose its formula. Each table is an exhaustive `match`, so a function without a row does
//! not compile.

mod aggregation;
mod columns;
mod families;
#[cfg(test)]
mod manual;
mod row;
mod transform;

pub use aggregation::Aggregation;
pub(crate) use aggregation::Keeps;
pub(crate) use columns::Argument;
pub(crate) use families::{BucketFunction, Generator, LabelFunction, ListFunction};
pub(crate) use transform::{Clock, HistogramFunction, Transform};
