//! The log of a data directory, which holds what is not in a block yet.
//!
//! `wal/` has every sample as it arrived, and `wbl/` those that arrived out of order. `files` finds their
//! segments, `pages` joins the fragments in a segment to records, `records` reads the entries of a record,
//! and `replay` decides which samples count. `chunks_head/` only caches the same samples, and is not read.

mod files;
mod head;
mod pages;
mod records;
mod replay;

pub(crate) use files::LogFiles;
pub use pages::MAX_RECORD_BYTES;
pub use replay::{Log, PassedOver, Replayed};
