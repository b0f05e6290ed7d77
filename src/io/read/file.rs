//! Reading one file: finding its format, and keeping track of what to tell about it.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_buffer::Buffer;
use windrow_kernels::TimeUnit;

use super::loaded::joined;
use super::paths::InputFile;
use super::{FileReport, Loaded, Observer, Reader, arrow, bytes, csv, exposition, json, text};
use crate::error::{Error, Result};
use crate::series::SeriesSet;
use crate::time::format_time;

/// How much of all files has been read.
pub(super) struct Progress {
    done: AtomicU64,
    total: u64,
    observer: Option<Observer>,
}

impl Progress {
    pub(super) fn new(total: u64, observer: Option<Observer>) -> Self {
        Self { done: AtomicU64::new(0), total, observer }
    }
}

/// One file that is being read.
pub(super) struct Reading<'a> {
    pub(super) options: &'a Reader,
    pub(super) file: &'a InputFile,
    progress: &'a Progress,
    counted: AtomicU64,
    /// From the outside in, such as gzip, UTF-16, CSV.
    formats: Vec<String>,
    notes: Vec<String>,
    pub(super) columns: Vec<(String, String)>,
    /// The times of the samples that were not needed.
    pub(super) skipped_ms: Option<RangeInclusive<i64>>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(options: &'a Reader, file: &'a InputFile, progress: &'a Progress) -> Self {
        let (counted, formats, notes, columns, skipped_ms) = Default::default();
        Self { options, file, progress, counted, formats, notes, columns, skipped_ms }
    }

    pub(super) fn read(mut self) -> Result<Loaded> {
        let series = self.series()?;
        self.advance(1, 1);
        self.formats.reverse();
        let report = FileReport {
            name: self.file.name.clone(),
            format: self.formats.join(", "),
            columns: self.columns,
        };
        let (is_partial, span_ms) = (self.skipped_ms.is_some(), joined(series.span_ms(), self.skipped_ms));
        Ok(Loaded { series, notes: self.notes, files: vec![report], span_ms, is_partial })
    }

    fn series(&mut self) -> Result<SeriesSet> {
        let mut content =
            bytes::open(self.file.path.as_deref()).map_err(|cause| Error::io(&self.file.name, cause))?;
        if let Some((compression, unpacked)) = bytes::unpack(&content) {
            content = self.unwrapped(compression, unpacked)?;
        }
        if let Some(what) = bytes::foreign_format(&content) {
            return Err(self.refuse(format_args!("this is {what}")));
        }
        let series = match arrow::reader_of(&content) {
            Some(read) => read(self, &content)?,
            None => self.text(content)?,
        };
        if series.is_empty() && self.skipped_ms.is_none() {
            self.note("it has no samples");
        }
        Ok(series)
    }

    fn text(&mut self, mut content: Buffer) -> Result<SeriesSet> {
        if let Some(decoded) = text::from_utf16(&content) {
            content = self.unwrapped("UTF-16", decoded)?;
        }
        let text = str::from_utf8(&content).map_err(|error| {
            if content.iter().take(1 << 10).any(|&byte| byte == 0) {
                return self.refuse("this is neither text, Arrow nor Parquet");
            }
            self.refuse_at(&content, error.valid_up_to(), "the text is not UTF-8; save it as UTF-8 or UTF-16")
        })?;
        let text = text.trim_start_matches('\u{feff}');
        if text.trim_start().is_empty() {
            self.found("empty");
            SeriesSet::builder(TimeUnit::default()).build()
        } else if json::is_json(text) {
            json::read(self, text)
        } else if let Some(flavour) = exposition::flavour_of(text) {
            exposition::read(self, text, flavour)
        } else {
            csv::read(self, text)
        }
    }

    fn unwrapped(&mut self, wrapping: &str, content: std::io::Result<Buffer>) -> Result<Buffer> {
        self.found(wrapping);
        content.map_err(|cause| self.refuse(format_args!("reading {wrapping} failed: {cause}")))
    }

    /// Records the format.
    pub(super) fn found(&mut self, format: impl Display) {
        self.formats.push(format.to_string());
    }

    pub(super) fn note(&mut self, note: impl Display) {
        self.notes.push(format!("{}: {note}", self.file.name));
    }

    pub(super) fn note_histograms(&mut self, count: usize) {
        if count > 0 {
            self.note(format_args!("skipped {count} native histogram samples, which are not supported"));
        }
    }

    /// Notes times that were numbers and came out at `unlikely_ms`, or thousands of years ahead.
    pub(super) fn doubt_epochs(&mut self, series: &SeriesSet, unlikely_ms: std::ops::Range<i64>) {
        let is_unlikely = |start: &i64| unlikely_ms.contains(start) || *start >= 100_000_000_000_000;
        let start = series.span_ms().map(|span| *span.start()).filter(is_unlikely);
        if let Some(start) = start.filter(|_| self.options.epoch_unit.is_none()) {
            self.note(format_args!(
                "the times start at {}; if not, --time-unit says what they count",
                format_time(start)
            ));
        }
    }

    pub(super) fn refuse(&self, reason: impl Display) -> Error {
        Error::input(&self.file.name, reason)
    }

    pub(super) fn refuse_line(&self, line: usize, reason: impl Display) -> Error {
        Error::input(format_args!("{}, line {line}", self.file.name), reason)
    }

    /// Refuses the line of `text` that holds `offset`.
    pub(super) fn refuse_at(&self, text: &[u8], offset: usize, reason: impl Display) -> Error {
        self.refuse_line(text::line_at(text, offset), reason)
    }

    /// Reports that a further `part` of the file's `whole` has been read.
    pub(super) fn advance(&self, part: usize, whole: usize) {
        let Some(Observer(observer)) = &self.progress.observer else { return };
        let share = (self.file.size as f64 * part as f64 / whole.max(1) as f64) as u64;
        let new = share.min(self.file.size.saturating_sub(self.counted.fetch_add(share, Ordering::Relaxed)));
        observer(
            (self.progress.done.fetch_add(new, Ordering::Relaxed) + new) as f64 / self.progress.total as f64,
        );
    }
}
