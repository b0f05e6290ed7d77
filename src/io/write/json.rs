//! The body of Prometheus's `/api/v1/query_range`, and VictoriaMetrics's export format.

use std::io::{Result, Write};

use serde::Serializer as _;
use windrow_kernels::is_stale_marker;
use windrow_kernels::pointwise::format_plain;

use super::rows::Row;
use crate::time::format_seconds;

/// VictoriaMetrics skips a longer line, unless its `-import.maxLineLen` is raised.
const MAX_IMPORTED_LINE_BYTES: usize = 10 << 20;

/// The longest value, the longest timestamp, and a comma for each.
const MAX_SAMPLE_BYTES: usize = 24 + 20 + 2;

pub(super) fn write_reply(rows: &[Row<'_>], out: &mut dyn Write) -> Result<()> {
    out.write_all(br#"{"status":"success","data":{"resultType":"matrix","result":"#)?;
    write_list(rows.iter(), out, |row, out| {
        open_series(row, out)?;
        write_list(row.live_samples(), out, |(time, value), out| {
            write!(out, r#"[{},"{}"]"#, format_seconds(time), format_plain(value))
        })?;
        out.write_all(b"}")
    })?;
    out.write_all(b"}}\n")
}

/// `infinity` is the spelling of that, with a minus and without. A long series takes several lines.
pub(super) fn write_lines(rows: &[Row<'_>], infinity: [&str; 2], out: &mut dyn Write) -> Result<()> {
    let mut opening = Vec::new();
    let mut line = Vec::new();
    for row in rows {
        opening.clear();
        open_series(row, &mut opening)?;
        // One sample's worth is left for the line's keys and brackets.
        let room = MAX_IMPORTED_LINE_BYTES.saturating_sub(opening.len()) / MAX_SAMPLE_BYTES;
        let mut samples = row.samples().peekable();
        while samples.peek().is_some() {
            line.clear();
            line.extend(samples.by_ref().take(room.max(2) - 1));
            out.write_all(&opening)?;
            write_samples(&line, infinity, out)?;
        }
    }
    Ok(())
}

fn write_samples(samples: &[(i64, f64)], infinity: [&str; 2], out: &mut dyn Write) -> Result<()> {
    write_list(samples.iter(), out, |&(_, value), out| match value {
        f64::INFINITY => out.write_all(infinity[1].as_bytes()),
        f64::NEG_INFINITY => out.write_all(infinity[0].as_bytes()),
        _ if is_stale_marker(value) => out.write_all(b"null"),
        _ if value.is_nan() => out.write_all(br#""NaN""#),
        _ => Ok(serde_json::to_writer(out, &value)?),
    })?;
    out.write_all(br#","timestamps":"#)?;
    write_list(samples.iter(), out, |(time, _), out| write!(out, "{time}"))?;
    out.write_all(b"}\n")
}

/// Writes a series up to its list of values.
fn open_series(row: &Row<'_>, out: &mut dyn Write) -> Result<()> {
    out.write_all(br#"{"metric":"#)?;
    serde_json::Serializer::new(&mut *out).collect_map(row.labels.iter().copied())?;
    out.write_all(br#","values":"#)
}

fn write_list<T>(
    items: impl Iterator<Item = T>,
    out: &mut dyn Write,
    write_item: impl Fn(T, &mut dyn Write) -> Result<()>,
) -> Result<()> {
    out.write_all(b"[")?;
    for (nth, item) in items.enumerate() {
        out.write_all(if nth == 0 { b"" } else { b"," })?;
        write_item(item, out)?;
    }
    out.write_all(b"]")
}
