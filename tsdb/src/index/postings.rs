//! Finding the series that pass some matchers, from the list of series that each label pair has.
//!
//! A matcher that a series without the label would fail *adds* the lists of the values that pass it. Any
//! other *removes* the lists of the values that fail. So `{job="api", code!~"2.."}` is the list of
//! `job="api"`, less those of `code="200"`, `code="204"` and so on.

use std::fmt;

use super::entry::SeriesId;
use crate::bytes::{CUT_SHORT, FieldReader, text_of};
use crate::error::{Damage, Result, ensure};
use crate::file::FileBytes;

/// The offset of one row in this many is kept in memory, so that a search reads few rows.
const SPARSE_INDEX_STRIDE: usize = 64;

/// A condition on one label. A series that lacks the label has the empty value.
#[derive(Clone, Copy)]
pub struct Matcher<'a> {
    /// The label's name.
    pub name: &'a str,
    /// Whether a value passes.
    pub test: &'a dyn Fn(&str) -> bool,
    /// The values for which `test` may give another answer than for the empty string. Only these are looked
    /// up, so a narrow list is faster. An empty [prefix](Candidate::Prefix) is always right.
    pub candidates: &'a [Candidate<'a>],
}

/// Some values of a label.
#[derive(Clone, Copy, Debug)]
pub enum Candidate<'a> {
    /// Exactly this value.
    Value(&'a [u8]),
    /// The values that start with these bytes. An empty prefix stands for all values.
    Prefix(&'a [u8]),
}

impl Matcher<'_> {
    fn passes_empty(&self) -> bool {
        (self.test)("")
    }
}

impl fmt::Debug for Matcher<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Matcher").field(&self.name).finish_non_exhaustive()
    }
}

/// One row of the postings table: a label pair, and where its postings are.
struct PostingsRow<'a> {
    name: &'a [u8],
    value: &'a [u8],
    /// The offset in the file of its *postings*, the list of the series that have this pair.
    postings: u64,
}

impl<'a> PostingsRow<'a> {
    #[inline(always)]
    fn read(fields: &mut FieldReader<'a>) -> Result<Self, Damage> {
        ensure(fields.u8()? == 2, "a label pair does not have two parts")?;
        Ok(Self { name: fields.counted_bytes()?, value: fields.counted_bytes()?, postings: fields.varint()? })
    }
}

/// The postings table, once it has been verified.
#[derive(Debug)]
pub(super) struct PostingsTable {
    /// Where the table starts in the file.
    offset: usize,
    /// The offset of one row in every `SPARSE_INDEX_STRIDE`, for a binary search.
    sparse_index: Vec<usize>,
    /// Where its last row ends.
    end: usize,
}

impl PostingsTable {
    pub(super) fn new(file: &[u8], offset: usize) -> Result<Self, Damage> {
        let mut fields = FieldReader::at(file, offset).frame()?;
        let mut sparse_index = Vec::new();
        for nth in 0..fields.u32()? as usize {
            if nth % SPARSE_INDEX_STRIDE == 0 {
                sparse_index.push(fields.offset_in(file));
            }
            PostingsRow::read(&mut fields)?;
        }
        Ok(Self { offset, sparse_index, end: fields.offset_in(file) })
    }

    /// The rows of the label `name` whose values start with `prefix`.
    fn rows_with<'a>(
        &self,
        file: &'a [u8],
        name: &str,
        prefix: &[u8],
    ) -> impl Iterator<Item = PostingsRow<'a>> {
        let is_before = move |pair: &PostingsRow<'_>| (pair.name, pair.value) < (name.as_bytes(), prefix);
        let table = &file[..self.end];
        let indexed_before = self.sparse_index.partition_point(|&row| {
            PostingsRow::read(&mut FieldReader::at(table, row)).is_ok_and(|pair| is_before(&pair))
        });
        let start = self.sparse_index.get(indexed_before.saturating_sub(1)).copied().unwrap_or(self.end);
        let mut fields = FieldReader::at(table, start);
        // Every row was read once before, so only the end of the table fails.
        let pairs = std::iter::from_fn(move || PostingsRow::read(&mut fields).ok());
        pairs
            .skip_while(is_before)
            .take_while(move |pair| pair.name == name.as_bytes() && pair.value.starts_with(prefix))
    }

    pub(super) fn values_of<'a>(&self, file: &'a FileBytes, name: &str) -> Result<Vec<&'a str>> {
        let values = self.rows_with(file, name, b"").map(|pair| text_of(pair.value));
        values.collect::<Result<_, _>>().map_err(file.damaged_at(self.offset))
    }

    pub(super) fn select(&self, file: &FileBytes, matchers: &[Matcher<'_>]) -> Result<Vec<SeriesId>> {
        let mut matchers = matchers.to_vec();
        // The matchers that add come first. Among them the cheap ones do, as they may leave nothing to test.
        let has_prefix = |matcher: &Matcher<'_>| {
            matcher.candidates.iter().any(|candidate| matches!(candidate, Candidate::Prefix(_)))
        };
        matchers.sort_by_key(|matcher| (matcher.passes_empty(), has_prefix(matcher)));
        let mut selected = match matchers.first() {
            Some(first) if !first.passes_empty() => self.series_unlike_empty(file, &matchers.remove(0))?,
            // The pair with an empty name lists all series.
            _ => series_in(file, self.rows_with(file, "", b"").take(1).map(|pair| pair.postings).collect())?,
        };
        for matcher in &matchers {
            if selected.is_empty() {
                break;
            }
            let adds = !matcher.passes_empty();
            let listed = self.series_unlike_empty(file, matcher)?;
            // Both lists ascend, so one pass over each finds the series that are in both.
            let mut rest = &listed[..];
            selected.retain(|series| {
                rest = &rest[rest.iter().take_while(|&other| other < series).count()..];
                let is_listed = rest.first() == Some(series);
                is_listed == adds
            });
        }
        Ok(selected)
    }

    /// The series whose value `matcher` judges otherwise than the empty string: those to add, or to remove.
    fn series_unlike_empty(&self, file: &FileBytes, matcher: &Matcher<'_>) -> Result<Vec<SeriesId>> {
        let passes_empty = matcher.passes_empty();
        // The row with an empty name lists all series, and is no label.
        if matcher.name.is_empty() {
            return Ok(Vec::new());
        }
        let mut lists = Vec::new();
        for candidate in matcher.candidates {
            let (prefix, most) = match *candidate {
                Candidate::Value(value) => (value, 1),
                Candidate::Prefix(prefix) => (prefix, usize::MAX),
            };
            for pair in self.rows_with(file, matcher.name, prefix).take(most) {
                let value = text_of(pair.value).map_err(file.damaged_at(self.offset))?;
                if (matcher.test)(value) != passes_empty {
                    lists.push(pair.postings);
                }
            }
        }
        series_in(file, lists)
    }
}

/// The union of the lists at these offsets, ascending.
fn series_in(file: &FileBytes, mut lists: Vec<u64>) -> Result<Vec<SeriesId>> {
    lists.sort();
    lists.dedup();
    let mut series = Vec::new();
    for offset in lists {
        let offset = usize::try_from(offset).unwrap_or(usize::MAX);
        let mut read = || {
            let mut list = FieldReader::at(file, offset).frame()?;
            let count = list.u32()? as usize;
            let (ids, _) = list.rest.as_chunks();
            let ids = ids.get(..count).ok_or(CUT_SHORT)?;
            series.extend(ids.iter().map(|&id| SeriesId(u32::from_be_bytes(id))));
            // Only lists that overlap can hold more than the file, and they could exhaust memory.
            ensure(series.len() <= file.len() / size_of::<u32>(), "the lists of one label overlap")
        };
        read().map_err(file.damaged_at(offset))?;
    }
    series.sort();
    series.dedup();
    Ok(series)
}
