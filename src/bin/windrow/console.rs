//! Writing to standard output and standard error.

use std::fmt::Display;
use std::io::Write;

use windrow::{Error, Result};

/// Writes to standard error, and does not mind if that is closed.
pub fn tell(kind: &str, message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{kind}: {message}");
}

/// Writes to standard output.
pub fn print(text: impl Display) -> Result<()> {
    write!(std::io::stdout(), "{text}")
        .map_err(|cause| Error::Io { place: "standard output".to_owned(), cause })
}
