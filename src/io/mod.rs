//! Reading series from files, Prometheus's blocks and running servers, and writing samples and results.
//!
//! | To | Use |
//! |---|---|
//! | Query input of any size | [`Reader::open`], which gives a [`Dataset`] |
//! | Load input into memory | [`Reader::read`] |
//! | Write results, or samples that are in memory | [`Writer`], or [`TsdbWriter`] for blocks |
//! | Copy samples from any input to any output | [`Converter`] |

mod convert;
mod dataset;
mod formula;
mod order;
#[cfg(feature = "remote-read")]
pub(crate) mod protocol;
pub(crate) mod read;
pub(crate) mod scan;
pub(crate) mod spill;
mod tsdb_samples;
pub(crate) mod write;

pub use convert::{Converted, Converter};
pub use dataset::Dataset;
pub use read::{DateOrder, DecimalMark, EpochUnit, FileReport, Loaded, Reader};
pub use write::{Format, TsdbWriter, Writer, plot, write_file};
