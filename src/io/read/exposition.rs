//! Text with a sample a line: OpenMetrics, Prometheus's own, and `promtool tsdb dump`.

use hashbrown::HashMap;
use windrow_kernels::STALE_MARKER;

use super::cells::{Count, EpochUnit, SECONDS_AS_MILLISECONDS};
use super::file::Reading;
use super::sink::Sink;
use super::text::{lines, quoted};
use crate::error::Result;
use crate::labels::METRIC_NAME;
use crate::limits::MAX_LINE_BYTES;
use crate::series::{SeriesId, SeriesSet};

const PROGRESS_BYTES: usize = 1 << 22;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flavour {
    OpenMetrics,
    /// It has no `# EOF`, but its times can only be seconds.
    UnfinishedOpenMetrics,
    Prometheus,
    Dump,
}

pub(super) fn flavour_of(text: &str) -> Option<Flavour> {
    let is_metadata =
        |line: &str| line.starts_with("# TYPE ") || line.starts_with("# HELP ") || line == "# EOF";
    let mut comments = lines(text).map(|(_, line)| line).take_while(|line| line.starts_with('#'));
    let has_metadata = comments.any(is_metadata);
    let first = lines(text).map(|(_, line)| line).find(|line| !line.starts_with('#')).unwrap_or_default();
    let (series, rest) = split_series(first).unwrap_or_default();
    let mut fields = rest.split_ascii_whitespace();
    let has_value = fields.next().is_some_and(|value| value.starts_with('{') || value.parse::<f64>().is_ok());
    let time = fields.next().and_then(count_of);
    let has_name = series.split('{').next().is_some_and(|name| name.trim_end().chars().all(is_name_char));
    let is_sample = has_name && has_value && (series.ends_with('}') || time.is_some());
    if !has_metadata && !is_sample {
        return None;
    }
    let tail = &text.as_bytes()[text.len().saturating_sub(PROGRESS_BYTES)..];
    let has_end =
        memchr::memmem::rfind_iter(tail, "# EOF").any(|at| at == 0 || matches!(tail[at - 1], b'\n' | b'\r'));
    Some(if has_end {
        Flavour::OpenMetrics
    } else if !has_metadata && series.starts_with('{') && !starts_with_quoted_name(series) {
        Flavour::Dump
    } else if time.is_some_and(|time| SECONDS_AS_MILLISECONDS.contains(&time.whole) || time.has_fraction()) {
        Flavour::UnfinishedOpenMetrics
    } else {
        Flavour::Prometheus
    })
}

/// `{"my.metric", …}`, which a dump never has.
fn starts_with_quoted_name(series: &str) -> bool {
    let after_name = series.strip_prefix("{\"").and_then(|rest| rest.split_once('"'));
    after_name.is_some_and(|(_, rest)| rest.starts_with([',', '}']))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | ':' | '.')
}

/// Splits a line after its name and labels.
fn split_series(line: &str) -> Option<(&str, &str)> {
    let name_end = line.find(['{', ' ', '\t']).unwrap_or(line.len());
    let after_name = line[name_end..].trim_start();
    // A brace after a space may also open a native histogram.
    if !after_name.starts_with('{') || after_name.starts_with("{count:") {
        return Some(line.split_at(name_end));
    }
    let (mut is_quoted, mut is_escaped) = (false, false);
    let end = line.bytes().position(|byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == b'}' && !is_quoted
    })?;
    Some(line.split_at(end + 1))
}

/// The labels of `name`, `name{…}` or `{…}`.
pub(super) fn parse_series(text: &str) -> Result<Vec<(String, String)>, String> {
    let (name, braces) = text.split_at(text.find('{').unwrap_or(text.len()));
    let name = name.trim_end();
    if !name.chars().all(is_name_char) {
        return Err(format!("{} is not a metric's name", quoted(name)));
    }
    let mut labels = match braces {
        "" => Vec::new(),
        _ => crate::compile::parse_labels(braces).map_err(|error| error.to_string())?,
    };
    labels.extend((!name.is_empty()).then(|| (METRIC_NAME.to_owned(), name.to_owned())));
    Ok(labels)
}

fn count_of(text: &str) -> Option<Count> {
    Count::parse(text).or_else(|| Count::from_float(text.parse().ok()?))
}

struct Parser<'a> {
    sink: Sink,
    unit: EpochUnit,
    is_nan_a_marker: bool,
    /// Series by their text. Most lines repeat the last one's.
    known: HashMap<&'a str, SeriesId>,
    last: Option<(&'a str, SeriesId)>,
    /// The whole digits of the last two times, to notice a file that was cut within one.
    time_digits: [usize; 2],
    markers: usize,
    histograms: usize,
}

pub(super) fn read(reading: &mut Reading<'_>, text: &str, flavour: Flavour) -> Result<SeriesSet> {
    let (format, unit) = match flavour {
        Flavour::OpenMetrics | Flavour::UnfinishedOpenMetrics => ("OpenMetrics", EpochUnit::Seconds),
        Flavour::Prometheus => ("Prometheus text", EpochUnit::Milliseconds),
        Flavour::Dump => ("promtool dump", EpochUnit::Milliseconds),
    };
    reading.found(format);
    let (known, last, time_digits, markers, histograms) = Default::default();
    let unit = reading.options.epoch_unit.unwrap_or(unit);
    let is_nan_a_marker = flavour == Flavour::Dump && !reading.options.keep_nan;
    let mut parser =
        Parser { sink: Sink::new(), unit, is_nan_a_marker, known, last, time_digits, markers, histograms };
    let mut reported = 0;
    for (offset, line) in lines(text).filter(|(_, line)| !line.starts_with('#')) {
        if parser.sink.pass_on_piece(reading, text, offset)? {
            (parser.known, parser.last) = Default::default();
        }
        parser.read_line(line).map_err(|reason| reading.refuse_at(text.as_bytes(), offset, reason))?;
        if offset - reported > PROGRESS_BYTES {
            reading.advance(offset - std::mem::replace(&mut reported, offset), text.len());
        }
    }
    if text.ends_with(|c: char| c.is_ascii_digit())
        && parser.time_digits[0] >= 10.max(parser.time_digits[1] + 1)
    {
        return Err(reading.refuse_at(text.as_bytes(), text.len(), "the file ends within a timestamp"));
    }
    if flavour == Flavour::UnfinishedOpenMetrics && reading.options.epoch_unit.is_none() {
        reading
            .note("read the times as seconds, as in OpenMetrics; it has no `# EOF`, so it may be cut short");
    }
    if parser.markers > 0 {
        reading.note(format_args!(
            "read {} NaN values as staleness markers, which a dump prints as NaN; --keep-nan keeps them",
            parser.markers
        ));
    }
    reading.note_histograms(parser.histograms);
    let series = parser.sink.builder.build()?;
    reading.doubt_epochs(&series, SECONDS_AS_MILLISECONDS);
    Ok(series)
}

impl<'a> Parser<'a> {
    fn read_line(&mut self, line: &'a str) -> Result<(), String> {
        if line.len() > MAX_LINE_BYTES {
            return Err(format!("the line is longer than the limit of {MAX_LINE_BYTES} bytes"));
        }
        let (series, rest) = self.series_of(line)?;
        // An exemplar follows the hash.
        let mut fields = rest.split_ascii_whitespace().take_while(|field| !field.starts_with('#'));
        let value = fields.next().ok_or("expected a value and a timestamp after the series")?;
        if value.starts_with('{') {
            self.histograms += 1;
            return Ok(());
        }
        let mut value: f64 = value.parse().map_err(|_| format!("{} is not a number", quoted(value)))?;
        let time =
            fields.next().ok_or("the sample has no timestamp; a single scrape is not a time series")?;
        if let Some(extra) = fields.next() {
            return Err(format!("unexpected {} after the timestamp", quoted(extra)));
        }
        if value.is_nan() && self.is_nan_a_marker {
            (value, self.markers) = (STALE_MARKER, self.markers + 1);
        }
        self.time_digits = [self.time_digits[1], time.find('.').unwrap_or(time.len())];
        let time = count_of(time).ok_or_else(|| format!("{} is not a timestamp", quoted(time)))?;
        self.sink.push(series, time.instant(self.unit)?, value)
    }

    /// The line's series, and the rest of it.
    fn series_of(&mut self, line: &'a str) -> Result<(SeriesId, &'a str), String> {
        let repeated =
            self.last.and_then(|(text, series)| Some((series, line.strip_prefix(text)?.strip_prefix(' ')?)));
        if let Some(found) = repeated.filter(|(_, rest)| !rest.trim_start().starts_with('{')) {
            return Ok(found);
        }
        let (text, rest) = split_series(line).ok_or("the labels have no closing brace")?;
        let series = match self.known.get(text) {
            Some(&series) => series,
            None => {
                let series = self.sink.series(&parse_series(text)?)?;
                *self.known.entry(text).or_insert(series)
            }
        };
        self.last = Some((text, series));
        Ok((series, rest))
    }
}
