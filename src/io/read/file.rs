//! Reading one file: finding its format, and keeping track of what to tell about it.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_buffer::Buffer;
use windrow_kernels::TimeUnit;

use super::bytes::{Content, Opened};
use super::loaded::joined;
use super::mapping::Pager;
use super::partition::Partition;
use super::paths::InputFile;
use super::{FileReport, Loaded, Observer, Reader, arrow, bytes, csv, exposition, json, text};
use crate::error::{Error, Result};
use crate::limits::DEFAULT_MEMORY_BUDGET;
use crate::series::SeriesSet;
use crate::sync::lock;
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

/// Takes series piece by piece, so that no file is ever in memory as a whole.
#[derive(Clone, Copy)]
pub(crate) struct Outlet<'a> {
    /// About how much text, or how much of columns, makes a piece.
    pub(crate) piece_bytes: usize,
    /// Gets a file's number, a place in the file and a piece, from any thread.
    pub(crate) take: &'a (dyn Fn(usize, usize, SeriesSet) -> Result<()> + Sync),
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
    /// With the file's number.
    outlet: Option<(Outlet<'a>, usize)>,
    /// The times of the samples that went to the outlet.
    passed_ms: Mutex<Option<RangeInclusive<i64>>>,
    /// Does nothing if there is no outlet, since the samples may then stay in the file.
    pub(super) pager: Pager,
    checksum: String,
}

impl<'a> Reading<'a> {
    pub(super) fn new(
        options: &'a Reader,
        file: &'a InputFile,
        progress: &'a Progress,
        outlet: Option<(Outlet<'a>, usize)>,
    ) -> Self {
        let (counted, formats, notes, columns, skipped_ms, passed_ms, pager, checksum) = Default::default();
        Self {
            options,
            file,
            progress,
            counted,
            formats,
            notes,
            columns,
            skipped_ms,
            outlet,
            passed_ms,
            pager,
            checksum,
        }
    }

    pub(super) fn read(mut self) -> Result<Loaded> {
        let series = self.series()?;
        let series = self.pass_on(usize::MAX, series)?;
        let span_ms = joined(series.span_ms(), lock(&self.passed_ms).take());
        if span_ms.is_none() && self.skipped_ms.is_none() {
            self.note("it has no samples");
        }
        self.advance(1, 1);
        self.formats.reverse();
        let report = FileReport {
            name: self.file.name.clone(),
            format: self.formats.join(", "),
            columns: self.columns,
            checksum: self.checksum,
        };
        let (is_partial, span_ms) = (self.skipped_ms.is_some(), joined(span_ms, self.skipped_ms));
        Ok(Loaded { series, notes: self.notes, files: vec![report], span_ms, is_partial })
    }

    fn series(&mut self) -> Result<SeriesSet> {
        let opened = bytes::open(self.file.path.as_deref(), self.options.copies_files);
        let (mut content, may_be_packed) = match opened.map_err(|cause| Error::io(&self.file.name, cause))? {
            Opened::Stored(content) => (self.adopt(content), true),
            Opened::Unpacked((compression, content)) => (self.unwrapped(compression, content)?, false),
        };
        if self.outlet.is_some() {
            let mut hasher = crc32fast::Hasher::new();
            self.file
                .partition
                .iter()
                .for_each(|Partition { name, value }| hasher.update(format!("{name}={value}/").as_bytes()));
            self.pager.strides(&content).for_each(|stride| hasher.update(stride));
            self.checksum = format!("{}:{:08x}", content.len(), hasher.finalize());
        }
        let unpacked = may_be_packed.then(|| bytes::unpack(&content, self.pager.reader(&content))).flatten();
        if let Some((compression, unpacked)) = unpacked {
            content = self.unwrapped(compression, unpacked)?;
        }
        if let Some(what) = bytes::foreign_format(&content) {
            return Err(self.refuse(format_args!("this is {what}")));
        }
        match arrow::reader_of(&content) {
            Some(read) => read(self, &content),
            None => self.text(content),
        }
    }

    fn adopt(&mut self, (bytes, pager): Content) -> Buffer {
        self.pager = self.outlet.map(|_| pager).unwrap_or_default();
        bytes
    }

    /// The size from which a format should [`pass_on`](Self::pass_on) what it has read.
    pub(super) fn piece_bytes(&self) -> Option<usize> {
        self.outlet.map(|(outlet, _)| outlet.piece_bytes)
    }

    /// Gives the outlet what was read at `place`. Returns it if there is none, and else nothing.
    pub(super) fn pass_on(&self, place: usize, series: SeriesSet) -> Result<SeriesSet> {
        let Some((outlet, file)) = self.outlet else { return Ok(series) };
        {
            let mut passed_ms = lock(&self.passed_ms);
            *passed_ms = joined(passed_ms.take(), series.span_ms());
        }
        (outlet.take)(file, place, series).and_then(|()| SeriesSet::merge(&[]))
    }

    fn text(&mut self, mut content: Buffer) -> Result<SeriesSet> {
        if let Some(decoded) = text::from_utf16(&content, &self.pager) {
            content = self.unwrapped("UTF-16", decoded)?;
        }
        let text = self.pager.text(&content).map_err(|offset| {
            if content.iter().take(1 << 10).any(|&byte| byte == 0) {
                return self.refuse("this is neither text, Arrow nor Parquet");
            }
            self.refuse_at(&content, offset, "the text is not UTF-8; save it as UTF-8 or UTF-16")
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

    fn unwrapped(&mut self, wrapping: &str, content: std::io::Result<Content>) -> Result<Buffer> {
        self.found(wrapping);
        let content =
            content.map_err(|cause| self.refuse(format_args!("reading {wrapping} failed: {cause}")))?;
        Ok(self.adopt(content))
    }

    /// Fails unless this many bytes of decoded columns may be held at once.
    pub(super) fn expect_room(&self, needed: u64) -> Result<()> {
        let (needed, budget) = (
            needed.try_into().unwrap_or(usize::MAX),
            self.options.memory_budget.unwrap_or(DEFAULT_MEMORY_BUDGET),
        );
        if needed <= budget {
            return Ok(());
        }
        Err(self.refuse(format_args!(
            "it decodes to {needed} bytes, and the limit is {budget}; --input-memory raises that"
        )))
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
