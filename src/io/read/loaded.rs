//! What a reader returns.

use std::ops::RangeInclusive;

use super::json::ApiHistogramSeries;
use crate::error::Message;
use crate::series::SeriesSet;

/// What a [`Reader`](super::Reader) read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The series of all files.
    pub series: SeriesSet,
    /// What the user should know about how they were read.
    pub notes: Vec<String>,
    /// The notes as [`Message`]s, which tell the settings that they name.
    pub messages: Vec<Message>,
    /// How each file was read.
    pub files: Vec<FileReport>,
    /// The times of the first and the last sample, skipped ones included.
    pub span_ms: Option<RangeInclusive<i64>>,
    /// Whether samples were skipped because they are not needed.
    pub is_partial: bool,
}

/// How one file was read. The texts are for people, and their wording may change.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FileReport {
    /// The file's path.
    pub name: String,
    /// Its format, compression and encoding.
    pub format: String,
    /// The name and the role of each column, if it is a table.
    pub columns: Vec<(String, String)>,
}

/// All that reading gives beside the samples, which go to a sink. The fields are those of [`Loaded`].
#[derive(Default)]
pub(crate) struct ReadReport {
    pub(crate) notes: Vec<Message>,
    pub(crate) files: Vec<FileReport>,
    pub(crate) span_ms: Option<RangeInclusive<i64>>,
    pub(crate) is_partial: bool,
    pub(super) held_back: Vec<HeldBack>,
}

/// The histograms in a file of the API's replies, which go to the sink only once all files are read.
pub(super) struct HeldBack {
    pub(super) file_number: usize,
    pub(super) file_name: String,
    pub(super) series: Vec<ApiHistogramSeries>,
}

impl ReadReport {
    /// Adds the report on files that come `later` in the input.
    pub(super) fn append(&mut self, later: Self) {
        self.notes.extend(later.notes);
        self.files.extend(later.files);
        self.span_ms = joined_spans(self.span_ms.take(), later.span_ms);
        self.is_partial |= later.is_partial;
        self.held_back.extend(later.held_back);
    }
}

impl Loaded {
    pub(in crate::io) fn new(series: SeriesSet, report: ReadReport) -> Self {
        Self {
            series,
            notes: report.notes.iter().map(Message::to_string).collect(),
            messages: report.notes,
            files: report.files,
            span_ms: report.span_ms,
            is_partial: report.is_partial,
        }
    }
}

/// The least range that holds all `ranges`.
pub(super) fn hull<T: Copy + Ord>(
    ranges: impl IntoIterator<Item = RangeInclusive<T>>,
) -> Option<RangeInclusive<T>> {
    ranges.into_iter().reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
}

/// The least range that holds both. `None` stands for an empty span.
pub(crate) fn joined_spans(
    a: Option<RangeInclusive<i64>>,
    b: Option<RangeInclusive<i64>>,
) -> Option<RangeInclusive<i64>> {
    hull(a.into_iter().chain(b))
}
