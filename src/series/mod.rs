//! Series in columns: the input of a query, and its result.

#[cfg(feature = "arrow2")]
pub mod arrow2_0_18;
#[cfg(feature = "arrow_60")]
pub mod arrow_60;
#[cfg(any(feature = "arrow_60", feature = "io"))]
pub(crate) mod arrow_labels;
mod builder;
mod combine;
mod copy;
mod duplicates;
#[cfg(any(feature = "arrow_60", feature = "arrow2", feature = "io"))]
pub(crate) mod label_runs;
mod matrix;
mod set;
#[cfg(any(feature = "arrow_60", feature = "arrow2"))]
mod table;

pub use builder::{ColumnsId, SeriesId, SeriesSetBuilder};
pub(crate) use copy::{SampleCopy, samples_at};
pub use duplicates::Duplicates;
pub(crate) use duplicates::conflict_error;
pub(crate) use matrix::RowsMut;
pub use matrix::{Matrix, MatrixBuilder};
pub use set::SeriesSet;
pub(crate) use set::SetReader;
