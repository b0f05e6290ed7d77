//! What a format is given to read one file: the settings, the way to the sink, and a place for its notes.

use std::any::Any;
use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_buffer::Buffer;

use super::json::ApiHistogramSeries;
use super::loaded::{FileReport, HeldBack, ReadReport, hull, joined_spans};
use super::mapping::{FileContent, Pager};
use super::options::Options;
use super::paths::{InputFile, Location};
use super::progress::ReadProgress;
use super::sink::{DeferredFragment, Fragment, FragmentSink, InputPosition};
use super::text::line_at;
use crate::error::{Error, Message, Result, Setting};
use crate::series::SeriesSet;
use crate::sync::lock;
use crate::time::format_time;

/// A file that unpacks to more than this gains nothing from an open table.
const MOST_OPEN_BYTES: usize = 16 << 20;

/// A time from here on lies beyond the year 5000, and so most likely has the wrong unit.
const FAR_FUTURE_MS: i64 = 100_000_000_000_000;

/// A table that a format has left open at the end of a small file, so that the next file can add to it.
///
/// A folder of scrapes has the same series in every file. Numbering them anew for each would take several
/// times as long as reading the samples.
pub(super) trait OpenTable: Any {
    /// Writes the table as the last fragment of the file that `reading` is about, and reviews it.
    fn close(self: Box<Self>, reading: &mut FileReading<'_>) -> Result<()>;
}

/// One file that is being read. It knows no format.
pub(super) struct FileReading<'a> {
    pub(super) options: &'a Options,
    pub(super) file: &'a InputFile,
    /// The file's number among all that are read.
    number: usize,
    sink: &'a dyn FragmentSink,
    /// The sink's [`fragment_bytes`](FragmentSink::fragment_bytes), which text formats consult at every line.
    pub(super) fragment_bytes: usize,
    /// Gives back the pages that a format has passed. It does nothing if the sink may still point into them.
    pub(super) pager: Pager,
    progress: &'a ReadProgress,
    /// How many of the file's bytes have been reported as read.
    counted: AtomicU64,
    /// From the outside in, such as gzip, UTF-16, CSV.
    formats: Vec<String>,
    notes: Vec<Message>,
    /// The name and the role of each column, if the file is a table.
    pub(super) columns: Vec<(String, String)>,
    /// The times of the samples that were not needed.
    skipped_ms: Mutex<Option<RangeInclusive<i64>>>,
    /// The times of the samples that went to the sink.
    written_ms: Mutex<Option<RangeInclusive<i64>>>,
    held_back: Vec<HeldBack>,
    /// Whether it is one of several small files that are read one after another.
    pub(super) is_in_group: bool,
    /// The table that the file before left open, until the format takes it up.
    pub(super) inherited: Mutex<Option<Box<dyn OpenTable + Send>>>,
    /// The table that this file leaves open.
    pub(super) left_open: Mutex<Option<Box<dyn OpenTable + Send>>>,
    /// Whether this file has added samples to `left_open`, which may also hold samples of other files.
    has_open_samples: Option<bool>,
    /// How many bytes the open table was made from, those of this file included.
    pub(super) open_bytes: usize,
}

impl<'a> FileReading<'a> {
    pub(super) fn new(
        options: &'a Options,
        file: &'a InputFile,
        number: usize,
        sink: &'a dyn FragmentSink,
        progress: &'a ReadProgress,
    ) -> Self {
        Self {
            options,
            file,
            number,
            sink,
            fragment_bytes: sink.fragment_bytes(u64::MAX),
            pager: Pager::default(),
            progress,
            counted: AtomicU64::new(0),
            formats: Vec::new(),
            notes: Vec::new(),
            columns: Vec::new(),
            skipped_ms: Mutex::new(None),
            written_ms: Mutex::new(None),
            held_back: Vec::new(),
            is_in_group: false,
            inherited: Mutex::new(None),
            left_open: Mutex::new(None),
            has_open_samples: None,
            open_bytes: 0,
        }
    }

    /// Makes `content` the bytes that are being read: the file's own, or what they unpack to.
    pub(super) fn use_content(&mut self, content: FileContent) -> Buffer {
        if !self.sink.keeps_fragments() {
            self.pager = content.pager;
        }
        content.bytes
    }

    /// Shows the sink the file's `content`, before any fragment.
    pub(super) fn begin_file(&self, content: &[u8]) {
        self.sink.begin_file(self.number, &self.file.partition, &mut self.pager.strides(content));
    }

    /// Tells the sink which database this is, before any fragment.
    #[cfg(feature = "remote-read")]
    pub(super) fn begin_database(&self, identity: String) {
        self.sink.begin_database(self.number, identity);
    }

    /// Sizes the fragments for a file whose samples take about this many `bytes`.
    pub(super) fn size_fragments_for(&mut self, bytes: u64) {
        self.fragment_bytes = self.sink.fragment_bytes(bytes);
    }

    /// Whether a table that is made from this many `bytes` may be left open, or go on with the one that is.
    pub(super) fn may_stay_open(&self, bytes: usize) -> bool {
        self.is_in_group && bytes < self.fragment_bytes.min(MOST_OPEN_BYTES)
    }

    /// The table that the file before left open, if it `fits` this file and has room for its `bytes`.
    pub(super) fn resume<T: OpenTable>(&mut self, bytes: usize, fits: impl FnOnce(&T) -> bool) -> Option<T> {
        let has_room = self.open_bytes.saturating_add(bytes) < self.sink.fragment_bytes(u64::MAX);
        let inherited = lock(&self.inherited)
            .take_if(|table| has_room && (&**table as &dyn Any).downcast_ref().is_some_and(fits));
        let Some(table) = inherited else {
            self.open_bytes = bytes;
            return None;
        };
        self.open_bytes += bytes;
        (table as Box<dyn Any>).downcast().ok().map(|table| *table)
    }

    /// Leaves `table` open for the next file. `has_samples` says whether this file has added any.
    pub(super) fn leave_open(&mut self, table: impl OpenTable + Send, has_samples: bool) {
        *lock(&self.left_open) = Some(Box::new(table));
        self.has_open_samples = Some(has_samples);
    }

    fn fragment(&self, offset: usize, series: SeriesSet) -> Fragment {
        self.add_span(series.span_ms());
        Fragment {
            position: self.position_at(offset),
            bytes: series.bytes_outside(self.pager.mapped()),
            series,
        }
    }

    pub(super) fn position_at(&self, offset: usize) -> InputPosition {
        InputPosition { file: self.number, offset }
    }

    /// Whether the sink would rather get deferred fragments of this file, whose samples take `bytes`.
    pub(super) fn defers(&self, bytes: u64) -> bool {
        self.sink.defers(bytes)
    }

    /// Writes a deferred fragment, whose samples have this span.
    pub(super) fn write_deferred(&self, fragment: DeferredFragment, span_ms: RangeInclusive<i64>) {
        self.add_span(Some(span_ms));
        self.sink.write_deferred(fragment);
    }

    /// Records the span of samples that are left out, because they are not needed.
    pub(super) fn record_skipped(&self, span_ms: Option<RangeInclusive<i64>>) {
        let mut skipped_ms = lock(&self.skipped_ms);
        *skipped_ms = joined_spans(skipped_ms.take(), span_ms);
    }

    /// Writes the fragment that starts at `offset`, which is not the last of its table.
    pub(super) fn write(&self, offset: usize, fragment: SeriesSet) -> Result<()> {
        self.sink.write(self.fragment(offset, fragment))
    }

    /// Writes the last fragment of a table, and returns as much of the table as is still in memory.
    pub(super) fn write_last(&self, offset: usize, fragment: SeriesSet) -> Result<SeriesSet> {
        self.sink.write_last(self.fragment(offset, fragment))
    }

    /// Takes histograms that the reader writes once it has seen all files.
    pub(super) fn hold_back(&mut self, series: Vec<ApiHistogramSeries>) {
        if !series.is_empty() {
            self.add_span(hull(series.iter().flat_map(ApiHistogramSeries::times_ms).map(|time| time..=time)));
            self.held_back.push(HeldBack {
                file_number: self.number,
                file_name: self.file.name.clone(),
                series,
            });
        }
    }

    fn add_span(&self, span_ms: Option<RangeInclusive<i64>>) {
        let mut written_ms = lock(&self.written_ms);
        *written_ms = joined_spans(written_ms.take(), span_ms);
    }

    /// Fails unless the budget allows for decoding this many bytes at once.
    pub(super) fn expect_room_to_decode(&self, bytes: u64) -> Result<()> {
        let needed = usize::try_from(bytes).unwrap_or(usize::MAX);
        let budget = self.options.memory_budget();
        if needed <= budget {
            return Ok(());
        }
        let reason = format!("it decodes to {needed} bytes, and the limit is {budget}; ");
        Err(self.refuse(Message::naming(reason, Setting::InputMemory).and(" raises that")))
    }

    /// Fails if the sink would keep the `bytes` that the whole file decodes to, and they exceed the budget.
    pub(super) fn expect_room_to_keep(&self, bytes: u64) -> Result<()> {
        if self.sink.keeps_fragments() { self.expect_room_to_decode(bytes) } else { Ok(()) }
    }

    /// Reports that a further `part` of the file's `whole` has been read. Fails if the host has cancelled.
    pub(super) fn advance(&self, part: usize, whole: usize) -> Result<()> {
        self.count_progress(part, whole);
        self.options.stop.check()
    }

    fn count_progress(&self, part: usize, whole: usize) {
        let share = (self.file.size as f64 * part as f64 / whole.max(1) as f64) as u64;
        let counted = self.counted.fetch_add(share, Ordering::Relaxed);
        self.progress.advance(share.min(self.file.size.saturating_sub(counted)));
    }

    /// Records a format, a compression or an encoding that the file has.
    pub(super) fn record_format(&mut self, format: impl Display) {
        self.formats.push(format.to_string());
    }

    /// Records something that the user should know about how the file was read.
    pub(super) fn note(&mut self, note: impl Into<Message>) {
        self.notes.push(Message::from(format!("{}: ", self.file.name)).and(note));
    }

    /// Notes times that were numbers and came out at `unlikely_ms`, or thousands of years ahead.
    pub(super) fn note_unlikely_epochs(&mut self, series: &SeriesSet, unlikely_ms: Range<i64>) {
        let Some(start) = series.span_ms().map(|span| *span.start()) else { return };
        let is_unlikely = unlikely_ms.contains(&start) || start >= FAR_FUTURE_MS;
        if is_unlikely && self.options.epoch_unit.is_none() {
            let note = format!("the times start at {}; if not, ", format_time(start));
            self.note(Message::naming(note, Setting::EpochUnit).and(" says what they count"));
        }
    }

    /// Refuses the file as a whole.
    pub(super) fn refuse(&self, reason: impl Into<Message>) -> Error {
        Error::hinted_input(&self.file.name, reason.into())
    }

    /// Refuses the line with this number, counted from 1.
    pub(super) fn refuse_line(&self, line: usize, reason: impl Into<Message>) -> Error {
        Error::hinted_input(self.place_of_line(line), reason.into())
    }

    pub(super) fn place_of_line(&self, line: usize) -> String {
        format!("{}, line {line}", self.file.name)
    }

    /// Refuses the line of `text` that holds `offset`.
    pub(super) fn refuse_at(&self, text: &[u8], offset: usize, reason: impl Into<Message>) -> Error {
        self.refuse_line(line_at(text, offset), reason)
    }

    /// What there is to tell about the file, once it has been read.
    pub(super) fn finish(mut self) -> ReadReport {
        let skipped_ms = lock(&self.skipped_ms).take();
        // A server is asked only for what is needed, so it may well give nothing.
        let is_partial = skipped_ms.is_some() || matches!(self.file.location, Location::Server(_));
        let span_ms = joined_spans(lock(&self.written_ms).take(), skipped_ms);
        let has_samples = self.has_open_samples.unwrap_or(span_ms.is_some());
        if !has_samples && !is_partial {
            self.note("it has no samples");
        }
        self.count_progress(1, 1);
        self.formats.reverse();
        let file = FileReport {
            name: self.file.name.clone(),
            format: self.formats.join(", "),
            columns: self.columns,
        };
        ReadReport { notes: self.notes, files: vec![file], span_ms, is_partial, held_back: self.held_back }
    }
}
