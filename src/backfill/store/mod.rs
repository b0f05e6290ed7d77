//! Series on disk, to be read by labels and time.
//!
//! Time is cut into buckets, and a bucket holds blocks. A block is some runs, each the timestamps
//! and then the values of one series, and after them a word per run with its series and length.
//! Memory holds only the labels and the places of the blocks.

mod blocks;
mod read;
mod spill;
mod write;

pub(super) use blocks::{Origin, Store};
pub(super) use read::Selected;
pub(super) use spill::Spill;
pub(super) use write::Appender;
