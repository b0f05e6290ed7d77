//! The steps that go through series one by one: rollups, with the aggregations that are folded into
//! them, and functions of segments.
//!
//! In a `pass`, a `scan` cuts its series into batches, and each `reader` takes every `batch`.

mod batch;
mod comparison;
mod evaluator;
mod finisher;
mod floats;
mod fused;
mod kernel;
mod listing;
mod long_series;
mod outlet;
mod outputs;
mod pass;
mod range;
mod reader;
mod rollups;
mod scan;
mod seen;
mod segments;
mod source;

pub(super) use batch::Batch;
pub(super) use kernel::Kernel;
pub(super) use pass::{Readers, read};
pub(super) use reader::{Listing, Output};
pub(super) use scan::scan;
pub(crate) use scan::{Scanned, Scanner};
pub(crate) use segments::Finishers;
