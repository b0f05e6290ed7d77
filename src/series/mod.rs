//! Series in columns: the input of a query, and its result.

#[cfg(feature = "arrow2")]
pub mod arrow2_0_18;
#[cfg(feature = "arrow_60")]
pub mod arrow_60;
#[cfg(any(feature = "arrow_60", feature = "io"))]
pub(crate) mod arrow_histograms;
#[cfg(any(feature = "arrow_60", feature = "io"))]
pub(crate) mod arrow_labels;
mod assemble;
mod builder;
mod cells;
mod combine;
mod copy;
mod duplicates;
mod histogram;
#[cfg(any(feature = "arrow_60", feature = "arrow2", feature = "io"))]
pub(crate) mod label_runs;
mod matrix;
mod mixed_row;
mod pending;
mod pieces;
mod presence;
mod row;
mod rows;
mod set;
mod sharing;
mod span;
#[cfg(any(feature = "arrow_60", feature = "arrow2"))]
mod table;

pub use builder::{ColumnsId, SeriesId, SeriesSetBuilder};
pub(crate) use cells::{MatrixLayout, RowsMut};
pub(crate) use copy::{SampleCopy, mixed_at, samples_at};
pub use duplicates::Duplicates;
pub(crate) use duplicates::conflict_error;
pub use histogram::NativeHistogram;
pub(crate) use matrix::NonGridResult;
pub use matrix::{Matrix, MatrixBuilder};
pub(crate) use mixed_row::{MixedRow, MixedRowMut};
#[cfg(feature = "io")]
pub(crate) use pending::push_scaled;
pub(crate) use pieces::{JoinedBatches, JoinedSeries, SentPane, series_key, write_panes, write_samples};
pub use pieces::{Piece, SendPiece, cut_into_pieces, join_pieces};
pub(crate) use presence::Presence;
pub(crate) use row::{Row, RowBuffer, RowMut};
pub use rows::{are_increasing, sort_mixed_rows, sort_rows};
pub use set::SeriesSet;
pub(crate) use set::SetReader;
pub(crate) use sharing::Sharing;
pub(crate) use span::{Span, WORD, points_in};
