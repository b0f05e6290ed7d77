//! Reading series from files, and writing results.

mod read;
mod write;

pub use read::{Loaded, Reader};
pub use write::{Format, write};
