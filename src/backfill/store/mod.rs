//! Series that are read by labels and time, and that go to disk beyond a share of the budget.
//!
//! Time is cut into buckets, and a bucket holds blocks. A block is some runs, each of one series, and
//! after them its *directory*: a word per run with its series and its number of words. A run is timestamps
//! and then values, except in a *mixed* block, whose runs have histograms or start times in the kernels'
//! encoding. A selection finds its series in the directories of its own times, so series that live at other
//! times cost it nothing.

mod blocks;
mod labels;
mod read;
mod settle;
mod write;

pub(super) use blocks::{Origin, Store};
pub(super) use read::StoredSelection;
pub(super) use write::Appender;
