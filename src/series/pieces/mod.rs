//! Pieces of series as bytes, for a host to shuffle and to sort without knowing what they hold.
//!
//! All pieces of a series have the same *key*, and keys sort as labels do. So sorting by key brings each
//! series together. The bytes are not stored, and only the same release reads them.

mod content;
mod join;
mod key;

pub(crate) use content::{SentPane, write_panes, write_samples};
pub(crate) use join::{JoinedBatches, JoinedSeries};
pub use join::{Piece, join_pieces};
pub(crate) use key::series_key;
pub use key::{SendPiece, cut_into_pieces};
