//! The formats that decode to Arrow arrays.

mod encoded;
mod ipc;
mod labels;
mod numbers;
mod parquet;
mod pruning;
mod table;
mod times;

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_buffer::Buffer;

use super::file::Reading;
use crate::error::Result;
use crate::printable::is_unprintable;
use crate::series::SeriesSet;

type Read = fn(&mut Reading<'_>, &Buffer) -> Result<SeriesSet>;

/// The row of a refused cell in its array, if one is to blame, and the reason.
type Refusal = (Option<usize>, String);

/// What reads `content`, if it is in one of these formats.
pub(super) fn reader_of(content: &[u8]) -> Option<Read> {
    match content {
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] => Some(ipc::read_file),
        [0xff, 0xff, 0xff, 0xff, ..] => Some(ipc::read_stream),
        [b'P', b'A', b'R', b'1', ..] => Some(parquet::read),
        _ => None,
    }
}

/// Runs a decoder. Some damage makes one panic, which is a refusal like any other.
fn decoded<T, E: std::fmt::Display>(
    reading: &Reading<'_>,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    const DAMAGED: &str = "the file is cut short, damaged or uses an unsupported feature";
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(Ok(decoded)) => Ok(decoded),
        Ok(Err(error)) => {
            Err(reading.refuse(format_args!("{DAMAGED}: {}", error.to_string().replace(is_unprintable, " "))))
        }
        Err(_) => Err(reading.refuse(DAMAGED)),
    }
}
