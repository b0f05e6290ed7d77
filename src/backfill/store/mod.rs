//! Series that are read by labels and time, and that go to disk beyond a share of the budget.
//!
//! Time is cut into buckets, and a bucket holds *sample pages*; `page` has their layout. A selection finds
//! its series in the directories of the pages of its own times, so series that live at other times cost it
//! nothing. Pages know a series only by its id, and `labels` keeps the labels of the ids.

mod buckets;
mod deduplicate;
mod labels;
mod page;
mod read;
mod write;

pub(super) use buckets::Store;
pub(super) use page::SampleOrigin;
pub(super) use read::{LoadedBatch, StoredSelection};
pub(super) use write::Appender;
