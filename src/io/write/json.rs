//! The body of a reply of Prometheus's query API.

use std::io::{Result, Write};

use serde::Serializer as _;
use windrow_kernels::histogram::{Bucket, Histogram};
use windrow_kernels::pointwise::format_plain;

use super::encoder::Encoder;
use super::rows::OutputRow;
use crate::time::format_seconds;

pub(super) struct JsonReply<'a> {
    out: &'a mut dyn Write,
    has_series: bool,
}

impl<'a> JsonReply<'a> {
    pub(super) fn begin(out: &'a mut dyn Write) -> Result<Self> {
        out.write_all(br#"{"status":"success","data":{"resultType":"matrix","result":["#)?;
        Ok(Self { out, has_series: false })
    }
}

impl Encoder for JsonReply<'_> {
    fn write(&mut self, rows: &[OutputRow<'_>]) -> Result<()> {
        for row in rows {
            if self.has_series {
                self.out.write_all(b",")?;
            }
            self.has_series = true;
            write_series(row, self.out)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.out.write_all(b"]}}\n")
    }
}

fn write_series(row: &OutputRow<'_>, out: &mut dyn Write) -> Result<()> {
    open_series(row, out)?;
    if !row.has_histograms() || row.live_floats().next().is_some() {
        out.write_all(br#","values":"#)?;
        write_list(row.live_floats(), out, |(time, value), out| write_float(time, value, out))?;
    }
    if row.has_histograms() {
        out.write_all(br#","histograms":"#)?;
        let histograms = row.samples().filter_map(|sample| Some((sample.time, sample.value.histogram()?)));
        write_list(histograms, out, |(time, histogram), out| write_histogram(time, histogram, out))?;
    }
    out.write_all(b"}")
}

/// Most times are whole seconds and most values need no exponent, and such samples are written without
/// allocating.
fn write_float(time: i64, value: f64, out: &mut dyn Write) -> Result<()> {
    let mut digits = zmij::Buffer::new();
    let number = digits.format(value);
    if time % 1_000 != 0 || !value.is_finite() || number.contains('e') {
        return write!(out, r#"[{},"{}"]"#, format_seconds(time), format_plain(value));
    }
    let mut seconds = itoa::Buffer::new();
    let parts =
        ["[", seconds.format(time / 1_000), ",\"", number.strip_suffix(".0").unwrap_or(number), "\"]"];
    for part in parts {
        out.write_all(part.as_bytes())?;
    }
    Ok(())
}

fn write_histogram(time: i64, histogram: Histogram<'_>, out: &mut dyn Write) -> Result<()> {
    let [count, sum] = [histogram.count(), histogram.sum()].map(format_plain);
    write!(out, r#"[{},{{"count":"{count}","sum":"{sum}""#, format_seconds(time))?;
    if histogram.buckets().next().is_some() {
        out.write_all(br#","buckets":"#)?;
        write_list(histogram.buckets(), out, |bucket, out| {
            let [lower, upper, count] = [bucket.lower, bucket.upper, bucket.count].map(format_plain);
            write!(out, r#"[{},"{lower}","{upper}","{count}"]"#, boundary_rule(&bucket))
        })?;
    }
    out.write_all(b"}]")
}

/// The API's number for which bounds belong to a bucket.
fn boundary_rule(bucket: &Bucket) -> u8 {
    match (bucket.includes_lower, bucket.includes_upper) {
        (false, true) => 0,
        (true, false) => 1,
        (false, false) => 2,
        (true, true) => 3,
    }
}

/// The reply to an instant query that is a string.
pub(super) fn write_string(time: i64, text: &str, out: &mut dyn Write) -> Result<()> {
    write!(
        out,
        r#"{{"status":"success","data":{{"resultType":"string","result":[{},"#,
        format_seconds(time)
    )?;
    serde_json::to_writer(&mut *out, text)?;
    out.write_all(b"]}}\n")
}

/// Writes a series up to the end of its labels.
pub(super) fn open_series(row: &OutputRow<'_>, out: &mut dyn Write) -> Result<()> {
    out.write_all(br#"{"metric":"#)?;
    Ok(serde_json::Serializer::new(out).collect_map(row.labels.iter().copied())?)
}

pub(super) fn write_list<T>(
    items: impl Iterator<Item = T>,
    out: &mut dyn Write,
    write_item: impl Fn(T, &mut dyn Write) -> Result<()>,
) -> Result<()> {
    out.write_all(b"[")?;
    for (nth, item) in items.enumerate() {
        if nth > 0 {
            out.write_all(b",")?;
        }
        write_item(item, out)?;
    }
    out.write_all(b"]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_is_written_as_its_plain_form() {
        let mut bits = 1_u64;
        for nth in 0..20_000_i64 {
            bits = bits.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let value =
                [f64::from_bits(bits), (bits >> 40) as f64, bits as i32 as f64 / 7e3, -0.0][nth as usize % 4];
            let time = (nth - 100) * 500;
            let mut text = Vec::new();
            write_float(time, value, &mut text).unwrap();
            let text = String::from_utf8(text).unwrap();
            let (start, number) = text.trim_end_matches("\"]").split_once(",\"").unwrap();
            assert_eq!(start, format!("[{}", format_seconds(time)));
            // Where two last digits are equally near, either may be written.
            assert_eq!(
                (number.len(), format_plain(number.parse().unwrap())),
                (format_plain(value).len(), format_plain(value))
            );
        }
    }
}
