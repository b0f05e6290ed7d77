//! Reading series from files, and writing results.

mod formula;
mod read;
mod write;

pub use read::{DateOrder, DecimalMark, EpochUnit, FileReport, Loaded, Reader};
#[cfg(feature = "backfill")]
pub(crate) use read::{MANIFEST_NAME, Outlet};
pub use write::{Format, Writer, plot, write_file};
