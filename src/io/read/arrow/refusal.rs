//! Refusing a cell of an array, or a file that a decoder fails on.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Message, Result};
use crate::io::read::reading::Reading;
use crate::printable::is_unprintable;

/// The row of a refused cell in its array, if one is to blame, and the reason.
pub(super) type Refusal = (Option<usize>, Message);

/// Runs a decoder. Some damage makes one panic, which is a refusal like any other.
pub(super) fn decoded<T, E: std::fmt::Display>(
    reading: &Reading<'_>,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    const DAMAGED: &str = "the file is cut short, damaged or uses an unsupported feature";
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(Ok(decoded)) => Ok(decoded),
        Ok(Err(error)) => {
            Err(reading.refuse(format!("{DAMAGED}: {}", error.to_string().replace(is_unprintable, " "))))
        }
        Err(_) => Err(reading.refuse(DAMAGED)),
    }
}
