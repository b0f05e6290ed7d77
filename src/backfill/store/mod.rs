//! Series on disk, to be read by labels and time.
//!
//! Time is cut into buckets, and a bucket holds blocks. A block is some runs, each of one series, and
//! after them a word per run with its series and its number of words. A run is timestamps and then values,
//! except in a *mixed* block, whose runs have histograms or start times in the kernels' encoding.
//! Memory holds only the labels and the places of the blocks.

mod blocks;
mod read;
mod settle;
mod write;

pub(super) use blocks::{Origin, Store};
pub(super) use read::Selected;
pub(super) use write::Appender;
