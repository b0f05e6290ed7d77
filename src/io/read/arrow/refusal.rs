//! Refusing a cell of an array, or a file that a decoder fails on.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, Message, Result};
use crate::printable::is_unprintable;

/// The row of a refused cell in its array, if one is to blame, and the reason.
pub(super) type Refusal = (Option<usize>, Message);

/// Runs a decoder on the `file` of this name. Some damage makes one panic, which is a refusal like any other.
pub(super) fn decoded<T, E: std::fmt::Display>(
    file: &str,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    const DAMAGED: &str = "the file is cut short, damaged or uses an unsupported feature";
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(Ok(decoded)) => Ok(decoded),
        Ok(Err(error)) => {
            Err(Error::input(file, format!("{DAMAGED}: {}", error.to_string().replace(is_unprintable, " "))))
        }
        Err(_) => Err(Error::input(file, DAMAGED)),
    }
}
