//! Text with a sample a line: OpenMetrics, Prometheus's own, and the dumps of promtool and mimirtool.

use std::cell::LazyCell;

use hashbrown::HashMap;
use windrow_kernels::STALE_MARKER;

use super::cells::{EpochNumber, EpochUnit, SECONDS_AS_MILLISECONDS};
use super::fragment::FragmentBuilder;
use super::reading::{FileReading, OpenTable};
use super::text::{lines, quoted};
use crate::error::{Message, Result, Setting};
use crate::labels::label_set::{self, Escapes, Malformed, is_name_char};
use crate::limits::MAX_LINE_BYTES;
use crate::series::SeriesId;

/// Progress is reported after this many bytes.
const PROGRESS_BYTES: usize = 1 << 22;

/// `# EOF` is searched for in this many bytes at the end of the text.
const TAIL_BYTES: usize = 1 << 22;

/// A timestamp of this century has at least this many digits before its point.
const LEAST_TIME_DIGITS: usize = 10;

/// What mimirtool puts after a staleness marker. promtool prints a marker as it does any NaN.
const MARKER_COMMENT: &str = " # StaleNaN";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flavour {
    OpenMetrics,
    /// It has no `# EOF`, but its times can only be seconds.
    UnfinishedOpenMetrics,
    Prometheus,
    Dump,
}

/// `None` if `text` is in none of these formats.
pub(super) fn flavour_of(text: &str) -> Option<Flavour> {
    let has_metadata = has_metadata(text);
    let (series, rest) = first_sample(text);
    let mut fields = rest.split_ascii_whitespace();
    let has_value = fields.next().is_some_and(|value| value.starts_with('{') || value.parse::<f64>().is_ok());
    let time = fields.next().and_then(parse_epoch_number);
    let has_name = series.split('{').next().is_some_and(|name| name.trim_end().chars().all(is_name_char));
    // A row of a table, such as `2024-01-31 12:00 5`, starts with a date.
    let has_name = has_name && (series.ends_with('}') || !series.contains(['-', '/']));
    let is_sample = has_name && has_value && (series.ends_with('}') || time.is_some());
    if !has_metadata && !is_sample {
        return None;
    }
    let tail = &text.as_bytes()[text.len().saturating_sub(TAIL_BYTES)..];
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

fn has_metadata(text: &str) -> bool {
    let mut comments = lines(text).map(|(_, line)| line).take_while(|line| line.starts_with('#'));
    comments.any(|line| line.starts_with("# TYPE ") || line.starts_with("# HELP ") || line == "# EOF")
}

/// The series of the first line that is no comment, and the rest of that line.
fn first_sample(text: &str) -> (&str, &str) {
    let first = lines(text).map(|(_, line)| line).find(|line| !line.starts_with('#'));
    first.and_then(split_series).unwrap_or_default()
}

/// Whether OpenMetrics comes from `promtool tsdb dump-openmetrics`, which writes no metadata, and times
/// with three decimals.
fn is_dumped(text: &str) -> bool {
    let (_, after_series) = first_sample(text);
    let time = after_series.split_ascii_whitespace().nth(1);
    !has_metadata(text) && time.and_then(|time| time.split_once('.')).is_some_and(|(_, ms)| ms.len() == 3)
}

/// `{"my.metric", …}`, which a dump never has.
fn starts_with_quoted_name(series: &str) -> bool {
    let after_name = series.strip_prefix("{\"").and_then(|rest| rest.split_once('"'));
    after_name.is_some_and(|(_, rest)| rest.starts_with([',', '}']))
}

/// Splits a line after its name and labels.
fn split_series(line: &str) -> Option<(&str, &str)> {
    let name_end = line.find(['{', ' ', '\t']).unwrap_or(line.len());
    let after_name = line[name_end..].trim_start();
    // A brace after a space may also open a native histogram.
    if !after_name.starts_with('{') || after_name.starts_with("{count:") {
        return Some(line.split_at(name_end));
    }
    let mut is_quoted = false;
    let mut is_escaped = false;
    let end = line.bytes().position(|byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == b'}' && !is_quoted
    })?;
    Some(line.split_at(end + 1))
}

fn parse_epoch_number(text: &str) -> Option<EpochNumber> {
    EpochNumber::parse(text).or_else(|| EpochNumber::from_float(text.parse().ok()?))
}

/// The samples that have not been written yet.
struct ExpositionTable {
    fragment: FragmentBuilder,
    escapes: Escapes,
    /// Series by their text.
    known: HashMap<Box<str>, SeriesId>,
}

impl ExpositionTable {
    fn new(escapes: Escapes) -> Self {
        Self { fragment: FragmentBuilder::new(0), escapes, known: HashMap::new() }
    }
}

impl OpenTable for ExpositionTable {
    fn close(self: Box<Self>, reading: &mut FileReading<'_>) -> Result<()> {
        let series = self.fragment.write_last(reading)?;
        reading.note_unlikely_epochs(&series, SECONDS_AS_MILLISECONDS);
        Ok(())
    }
}

struct ExpositionParser<'a> {
    table: ExpositionTable,
    unit: EpochUnit,
    is_nan_a_marker: &'a dyn Fn() -> bool,
    /// The series of the last line, which most lines repeat.
    last: Option<(&'a str, SeriesId)>,
    /// How many digits the last time and the time before it have before their points. Fewer in the last show
    /// a file that was cut within a timestamp.
    last_time_digits: usize,
    previous_time_digits: usize,
    /// The NaNs that have no comment to say what they are.
    nans: usize,
    histograms: usize,
}

pub(super) fn read(reading: &mut FileReading<'_>, text: &str, flavour: Flavour) -> Result<()> {
    let is_open_metrics = matches!(flavour, Flavour::OpenMetrics | Flavour::UnfinishedOpenMetrics);
    let is_dump = flavour == Flavour::Dump || is_open_metrics && is_dumped(text);
    let (format, unit) = match (is_open_metrics, is_dump) {
        (true, false) => ("OpenMetrics", EpochUnit::Seconds),
        (true, true) => ("promtool dump in OpenMetrics", EpochUnit::Seconds),
        (false, false) => ("Prometheus text", EpochUnit::Milliseconds),
        (false, true) => ("promtool dump", EpochUnit::Milliseconds),
    };
    reading.record_format(format);
    let pager = reading.pager.clone();
    let may_hide_markers = is_dump && !reading.options.keep_nan;
    // The search takes a pass over the file, so it waits for the first NaN.
    let is_nan_a_marker =
        LazyCell::new(|| may_hide_markers && !pager.contains(text.as_bytes(), MARKER_COMMENT));
    let escapes = if is_dump { Escapes::Go } else { Escapes::Exposition };
    let may_stay_open = reading.may_stay_open(text.len());
    let resumed = if may_stay_open {
        reading.resume(text.len(), |table: &ExpositionTable| table.escapes == escapes)
    } else {
        None
    };
    let mut parser = ExpositionParser {
        table: resumed.unwrap_or_else(|| ExpositionTable::new(escapes)),
        unit: reading.options.epoch_unit.unwrap_or(unit),
        is_nan_a_marker: &|| *is_nan_a_marker,
        last: None,
        last_time_digits: 0,
        previous_time_digits: 0,
        nans: 0,
        histograms: 0,
    };
    parser.read_lines(reading, text)?;

    if flavour == Flavour::UnfinishedOpenMetrics && reading.options.epoch_unit.is_none() {
        reading
            .note("read the times as seconds, as in OpenMetrics; it has no `# EOF`, so it may be cut short");
    }
    let nans = parser.nans;
    if nans > 0 && *is_nan_a_marker {
        let note = format!("read {nans} NaN values as staleness markers, which a dump prints as NaN; ");
        reading.note(Message::naming(note, Setting::KeepNan).and(" keeps them"));
    } else if nans > 0 && is_open_metrics && !is_dump && !has_metadata(text) && !reading.options.keep_nan {
        reading.note(format!(
            "read {nans} NaN values as values; in a database's dump they may be staleness markers"
        ));
    }
    if parser.histograms > 0 {
        let count = parser.histograms;
        reading.note(format!(
            "skipped {count} native histogram samples, which are read only from JSON, Arrow and Parquet"
        ));
    }
    if !may_stay_open {
        return Box::new(parser.table).close(reading);
    }
    let has_samples = parser.last_time_digits > 0;
    reading.leave_open(parser.table, has_samples);
    Ok(())
}

/// Says what is wrong with the labels of a line.
fn describe(malformed: Malformed<'_>) -> String {
    match malformed {
        Malformed::MetricName(name) => format!("{} is not a metric's name", quoted(name)),
        Malformed::Unexpected { expected, rest } => format!("expected {expected}, found {}", quoted(rest)),
        Malformed::OpenString => "a string has no end".to_owned(),
        Malformed::NotUtf8 => "a string is not valid UTF-8".to_owned(),
    }
}

impl<'a> ExpositionParser<'a> {
    fn read_lines(&mut self, reading: &FileReading<'_>, text: &'a str) -> Result<()> {
        let mut reported = 0;
        for (offset, line) in lines(text).filter(|(_, line)| !line.starts_with('#')) {
            if self.table.fragment.cut_if_full(reading, text, offset)? {
                self.table.known = HashMap::new();
                self.last = None;
            }
            self.read_line(line).map_err(|reason| reading.refuse_at(text.as_bytes(), offset, reason))?;
            if offset - reported > PROGRESS_BYTES {
                reading.advance(offset - reported, text.len())?;
                reported = offset;
            }
        }
        let is_last_time_short = self.previous_time_digits >= LEAST_TIME_DIGITS
            && self.last_time_digits < self.previous_time_digits;
        if is_last_time_short && text.ends_with(|c: char| c.is_ascii_digit()) {
            return Err(reading.refuse_at(text.as_bytes(), text.len(), "the file ends within a timestamp"));
        }
        Ok(())
    }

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
        if value.is_nan() {
            let is_commented = rest.ends_with(MARKER_COMMENT);
            self.nans += usize::from(!is_commented);
            if is_commented || (self.is_nan_a_marker)() {
                value = STALE_MARKER;
            }
        }
        self.previous_time_digits = self.last_time_digits;
        self.last_time_digits = time.find('.').unwrap_or(time.len());
        let time = parse_epoch_number(time).ok_or_else(|| format!("{} is not a timestamp", quoted(time)))?;
        self.table.fragment.push(series, time.instant(self.unit)?, value)
    }

    /// The line's series, and the rest of it.
    fn series_of(&mut self, line: &'a str) -> Result<(SeriesId, &'a str), String> {
        if let Some((text, series)) = self.last
            && let Some(rest) = line.strip_prefix(text).and_then(|rest| rest.strip_prefix(' '))
            && !rest.trim_start().starts_with('{')
        {
            return Ok((series, rest));
        }
        let (text, rest) = split_series(line).ok_or("the labels have no closing brace")?;
        let series = match self.table.known.get(text) {
            Some(&series) => series,
            None => {
                let labels = label_set::parse(text, self.table.escapes).map_err(describe)?;
                let series =
                    self.table.fragment.series(labels.iter().map(|(name, value)| (&**name, &**value)))?;
                *self.table.known.entry(text.into()).or_insert(series)
            }
        };
        self.last = Some((text, series));
        Ok((series, rest))
    }
}
