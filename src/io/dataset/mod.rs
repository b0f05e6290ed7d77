//! Input of any size, as a source for the executor.
//!
//! | The input | Where its samples are while a query runs |
//! |---|---|
//! | Only blocks | In the blocks. The executor decodes them series by series |
//! | Parquet that is sorted by series | In the files, from which `streamed` decodes a batch at a time |
//! | Anything else that fits the budget | In memory |
//! | Anything else | In a temporary file that `spilled` has sorted by series |
//!
//! `gather` is the sink that chooses among the last three while the files are read. The series come in the
//! same order in each, so the budget changes no bit of an answer.

mod catalog;
mod gather;
mod open;
mod samples;
mod spilled;
mod streamed;

pub use open::Dataset;
