//! VictoriaMetrics's export format, extended by native histograms and start times.

use std::io::{Result, Write};

use windrow_kernels::histogram::{Histogram, ResetHint, Value};
use windrow_kernels::is_stale_marker;
use windrow_kernels::mixed::MixedSample;

use super::encoder::Encoder;
use super::json::{open_series, write_list};
use super::rows::OutputRow;
use crate::series::NativeHistogram;

/// VictoriaMetrics skips a longer line, unless its `-import.maxLineLen` is raised.
const MAX_IMPORTED_LINE_BYTES: usize = 10 << 20;

/// The longest value, the longest timestamp, and a comma for each.
const MAX_SAMPLE_BYTES: usize = 24 + 20 + 2;

/// How infinity is spelled, for which JSON has no word.
#[derive(Clone, Copy, Debug)]
pub(super) struct Infinity {
    negative: &'static str,
    positive: &'static str,
}

impl Infinity {
    /// As VictoriaMetrics exports it.
    pub(super) const QUOTED: Self = Self { negative: r#""-Infinity""#, positive: r#""Infinity""# };

    /// As a JSON number. VictoriaMetrics 1.79 drops a line that holds a string.
    pub(super) const NUMERIC: Self = Self { negative: "-1e999", positive: "1e999" };
}

pub(super) struct JsonLines<'a> {
    pub(super) infinity: Infinity,
    pub(super) out: &'a mut dyn Write,
}

impl Encoder for JsonLines<'_> {
    fn write(&mut self, rows: &[OutputRow<'_>]) -> Result<()> {
        write_lines(rows, self.infinity, self.out)
    }
}

/// A long series takes several lines.
fn write_lines(rows: &[OutputRow<'_>], infinity: Infinity, out: &mut dyn Write) -> Result<()> {
    let mut opening = Vec::new();
    let mut line = Vec::new();
    for row in rows {
        opening.clear();
        open_series(row, &mut opening)?;
        // One sample's worth is left for the line's keys and brackets.
        let room = (MAX_IMPORTED_LINE_BYTES.saturating_sub(opening.len()) / MAX_SAMPLE_BYTES).max(2) - 1;
        let mut samples = row.samples().peekable();
        while samples.peek().is_some() {
            line.clear();
            let mut taken = 0;
            while taken < room
                && let Some(sample) = samples.next()
            {
                taken += weight(&sample);
                line.push(sample);
            }
            out.write_all(&opening)?;
            write_samples(&line, infinity, out)?;
        }
    }
    Ok(())
}

/// How many floats take as much room in a line, at most.
fn weight(sample: &MixedSample<'_>) -> usize {
    // The names of a histogram's fields take the room of this many floats.
    const FIELD_NAMES: usize = 6;
    let numbers =
        |histogram: Histogram<'_>| histogram.layout().row_len() + histogram.layout().custom_values().len();
    sample.value.histogram().map_or(1, |histogram| FIELD_NAMES + numbers(histogram))
        + usize::from(sample.start != 0)
}

fn write_samples(samples: &[MixedSample<'_>], infinity: Infinity, out: &mut dyn Write) -> Result<()> {
    out.write_all(br#","values":"#)?;
    write_list(samples.iter(), out, |sample, out| match sample.value {
        Value::Float(value) if is_stale_marker(value) => out.write_all(b"null"),
        Value::Float(value) => write_number(value, infinity, out),
        Value::Histogram(histogram) => write_histogram(&histogram.into(), infinity, out),
    })?;
    out.write_all(br#","timestamps":"#)?;
    write_list(samples.iter(), out, |sample, out| write!(out, "{}", sample.time))?;
    if samples.iter().any(|sample| sample.start != 0) {
        out.write_all(br#","start_timestamps":"#)?;
        write_list(samples.iter(), out, |sample, out| write!(out, "{}", sample.start))?;
    }
    out.write_all(b"}\n")
}

fn write_number(number: f64, infinity: Infinity, out: &mut dyn Write) -> Result<()> {
    match number {
        f64::INFINITY => out.write_all(infinity.positive.as_bytes()),
        f64::NEG_INFINITY => out.write_all(infinity.negative.as_bytes()),
        _ if number.is_nan() => out.write_all(br#""NaN""#),
        _ => Ok(serde_json::to_writer(out, &number)?),
    }
}

/// Empty lists and an unknown hint are left out.
fn write_histogram(histogram: &NativeHistogram, infinity: Infinity, out: &mut dyn Write) -> Result<()> {
    write!(out, r#"{{"schema":{}"#, histogram.schema)?;
    for (name, number) in [
        ("count", histogram.count),
        ("sum", histogram.sum),
        ("zero_threshold", histogram.zero_threshold),
        ("zero_count", histogram.zero_count),
    ] {
        write!(out, r#","{name}":"#)?;
        write_number(number, infinity, out)?;
    }
    let spans =
        [("positive_spans", &histogram.positive_spans), ("negative_spans", &histogram.negative_spans)];
    for (name, spans) in spans.into_iter().filter(|(_, spans)| !spans.is_empty()) {
        write!(out, r#","{name}":"#)?;
        serde_json::to_writer(&mut *out, spans)?;
    }
    let lists = [
        ("positive_counts", &histogram.positive_counts),
        ("negative_counts", &histogram.negative_counts),
        ("custom_values", &histogram.custom_values),
    ];
    for (name, numbers) in lists.into_iter().filter(|(_, numbers)| !numbers.is_empty()) {
        write!(out, r#","{name}":"#)?;
        write_list(numbers.iter(), out, |&number, out| write_number(number, infinity, out))?;
    }
    if histogram.reset_hint != ResetHint::Unknown {
        write!(out, r#","reset_hint":"{}""#, histogram.reset_hint.name())?;
    }
    out.write_all(b"}")
}
