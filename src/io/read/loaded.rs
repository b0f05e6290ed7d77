//! What a reader returns.

use std::ops::RangeInclusive;

use crate::error::Result;
use crate::series::SeriesSet;

/// What a [`Reader`](super::Reader) read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The series of all files.
    pub series: SeriesSet,
    /// What the user should know about how they were read.
    pub notes: Vec<String>,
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
    /// Its length and CRC-32, if it was read to an outlet.
    #[cfg_attr(not(feature = "backfill"), allow(dead_code))]
    pub(crate) checksum: String,
}

impl Loaded {
    pub(super) fn merge(parts: Vec<Self>, mut notes: Vec<String>) -> Result<Self> {
        let sets: Vec<_> =
            parts.iter().map(|part| part.series.clone()).filter(|set| !set.is_empty()).collect();
        let (mut files, mut span_ms, mut is_partial) = (Vec::new(), None, false);
        for part in parts {
            notes.extend(part.notes);
            files.extend(part.files);
            span_ms = joined(span_ms, part.span_ms);
            is_partial |= part.is_partial;
        }
        Ok(Self { series: SeriesSet::merge(&sets)?, notes, files, span_ms, is_partial })
    }
}

/// The least range that holds them all.
pub(super) fn hull<T: Copy + Ord>(
    ranges: impl IntoIterator<Item = RangeInclusive<T>>,
) -> Option<RangeInclusive<T>> {
    ranges.into_iter().reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
}

pub(super) fn joined(
    a: Option<RangeInclusive<i64>>,
    b: Option<RangeInclusive<i64>>,
) -> Option<RangeInclusive<i64>> {
    hull(a.into_iter().chain(b))
}
