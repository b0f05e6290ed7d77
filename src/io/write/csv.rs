//! CSV with a row per sample: the labels, `timestamp` and `value`.

use std::io::{Result, Write};

use super::encoder::{Encoder, Outline};
use super::rows::OutputRow;
use crate::io::formula::guarded;
use crate::time::format_seconds;

pub(super) struct Csv<'a> {
    label_names: Vec<&'a str>,
    out: &'a mut dyn Write,
}

impl<'a> Csv<'a> {
    pub(super) fn begin(outline: &Outline<'a>, out: &'a mut dyn Write) -> Result<Self> {
        let header: String = outline.columns.iter().map(|column| cell(&column.header)).collect();
        writeln!(out, "{header}timestamp,value")?;
        Ok(Self { label_names: outline.columns.iter().map(|column| column.name).collect(), out })
    }
}

impl Encoder for Csv<'_> {
    fn write(&mut self, rows: &[OutputRow<'_>]) -> Result<()> {
        for row in rows {
            let labels: String = self
                .label_names
                .iter()
                .map(|name| cell(&guarded(row.label(name).unwrap_or_default())))
                .collect();
            for (ms, value) in row.live_floats() {
                // Every cell of a column has one shape, since pandas takes the format from the first.
                match jiff::Timestamp::from_millisecond(ms) {
                    Ok(time) => write!(self.out, "{labels}{time:.3},")?,
                    Err(_) => write!(self.out, "{labels}{},", format_seconds(ms))?,
                }
                // With a point in every number, no tool takes the column for integers.
                writeln!(self.out, "{value:?}")?;
            }
        }
        Ok(())
    }
}

/// A cell and its comma. Quotes also keep spaces, byte-order marks and other separators as text.
fn cell(text: &str) -> String {
    if text.contains([',', '"', '\n', '\r', ';', '\t', '|', '\u{feff}']) || text.trim() != text {
        format!("\"{}\",", text.replace('"', "\"\""))
    } else {
        format!("{text},")
    }
}
