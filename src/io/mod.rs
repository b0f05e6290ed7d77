//! Reading series from files, and writing results.

mod formula;
pub(crate) mod read;
pub(crate) mod write;

pub use read::{DateOrder, DecimalMark, EpochUnit, FileReport, Loaded, Reader};
pub use write::{Format, Writer, plot, write_file};
