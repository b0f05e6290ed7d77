//! Writing results.

mod json;
mod table;

use std::io::Write;

use crate::error::{Error, Result};
use crate::series::Matrix;

windrow_kernels::named_enum! {
    /// A way to write results.
    pub enum Format {
        Table = "table", Json = "json",
    }
}

/// Writes the `results` of some queries, each with its text.
pub fn write(format: Format, results: &[(&str, &Matrix)], out: &mut dyn Write) -> Result<()> {
    let written = match format {
        Format::Table => table::write(results, out),
        Format::Json => results.iter().try_for_each(|(_, matrix)| json::write(matrix, out)),
    };
    written.map_err(|cause| Error::io("output", cause))
}
