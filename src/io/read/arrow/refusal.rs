//! Refusing a cell of an array, or a file that a decoder fails on.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, Message, Result};
use crate::printable::is_unprintable;

/// Why an array is refused.
pub(super) struct ArrayRefusal {
    /// The row in the array, if one cell is to blame.
    pub(super) row: Option<usize>,
    pub(super) reason: Message,
}

impl ArrayRefusal {
    pub(super) fn of_row(row: usize, reason: impl Into<Message>) -> Self {
        Self { row: Some(row), reason: reason.into() }
    }

    pub(super) fn of_array(reason: impl Into<Message>) -> Self {
        Self { row: None, reason: reason.into() }
    }

    /// For the values of a dictionary or a map, whose rows are not the table's.
    pub(super) fn without_row(self) -> Self {
        Self::of_array(self.reason)
    }
}

/// Runs a decoder on the `file` of this name. Some damage makes the decoder panic, which is a refusal like
/// any other.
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
