//! CSV with a row per sample: the labels, `timestamp` and `value`.

use std::io::{Result, Write};

use super::rows::{Row, label_columns};
use crate::io::formula::guarded;
use crate::time::format_seconds;

pub(super) fn write(rows: &[Row<'_>], out: &mut dyn Write) -> Result<()> {
    let columns = label_columns(rows);
    let header: String = columns.iter().map(|(_, header)| cell(header)).collect();
    writeln!(out, "{header}timestamp,value")?;
    for row in rows {
        let labels: String =
            columns.iter().map(|(name, _)| cell(&guarded(row.label(name).unwrap_or_default()))).collect();
        for (ms, value) in row.live_floats() {
            // Every cell of a column has one shape, since pandas takes the format from the first.
            match jiff::Timestamp::from_millisecond(ms) {
                Ok(time) => write!(out, "{labels}{time:.3},")?,
                Err(_) => write!(out, "{labels}{},", format_seconds(ms))?,
            }
            // With a point in every number, no tool takes the column for integers.
            writeln!(out, "{value:?}")?;
        }
    }
    Ok(())
}

/// A cell and its comma. Quotes also keep spaces, byte-order marks and other separators as text.
fn cell(text: &str) -> String {
    if text.contains([',', '"', '\n', '\r', ';', '\t', '|', '\u{feff}']) || text.trim() != text {
        format!("\"{}\",", text.replace('"', "\"\""))
    } else {
        format!("{text},")
    }
}
