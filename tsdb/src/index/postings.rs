//! Finding the series that pass some matchers, from the list of series that each label pair has.
//!
//! A matcher that a series without the label would fail *adds* the lists of the values that pass it. Any
//! other *removes* the lists of the values that fail. So `{job="api", code!~"2.."}` is the list of
//! `job="api"`, less those of `code="200"`, `code="204"` and so on.

use std::fmt;

use super::entry::SeriesId;
use crate::bytes::{CUT_SHORT, Fields, text_of};
use crate::error::{Damage, Result, ensure};
use crate::file::FileBytes;

/// One pair in this many is remembered, so that a search reads few of them.
const PAIRS_PER_MARK: usize = 64;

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

/// One row of the table of label pairs.
struct Pair<'a> {
    name: &'a [u8],
    value: &'a [u8],
    /// The offset in the file of its *postings*, the list of the series that have this pair.
    postings: u64,
}

impl<'a> Pair<'a> {
    #[inline(always)]
    fn read(fields: &mut Fields<'a>) -> Result<Self, Damage> {
        ensure(fields.u8()? == 2, "a label pair does not have two parts")?;
        Ok(Self {
            name: fields.counted_bytes()?,
            value: fields.counted_bytes()?,
            postings: fields.unsigned()?,
        })
    }
}

/// The table of label pairs, once it has been verified.
#[derive(Debug)]
pub(super) struct Pairs {
    offset: usize,
    /// The offset of one row in every `PAIRS_PER_MARK`, for a binary search.
    marks: Vec<usize>,
    end: usize,
}

impl Pairs {
    pub(super) fn new(file: &[u8], offset: usize) -> Result<Self, Damage> {
        let mut fields = Fields::at(file, offset).frame()?;
        let mut marks = Vec::new();
        for nth in 0..fields.u32()? as usize {
            if nth % PAIRS_PER_MARK == 0 {
                marks.push(fields.offset_in(file));
            }
            Pair::read(&mut fields)?;
        }
        Ok(Self { offset, marks, end: fields.offset_in(file) })
    }

    /// The pairs of the label `name` whose values start with `prefix`.
    fn pairs_with<'a>(&self, file: &'a [u8], name: &str, prefix: &[u8]) -> impl Iterator<Item = Pair<'a>> {
        let is_before = move |pair: &Pair<'_>| (pair.name, pair.value) < (name.as_bytes(), prefix);
        let table = &file[..self.end];
        let marks_before = self.marks.partition_point(|&mark| {
            Pair::read(&mut Fields::at(table, mark)).is_ok_and(|pair| is_before(&pair))
        });
        let mut fields =
            Fields::at(table, self.marks.get(marks_before.saturating_sub(1)).copied().unwrap_or(self.end));
        // Every row was read once before, so only the end of the table fails.
        let pairs = std::iter::from_fn(move || Pair::read(&mut fields).ok());
        pairs
            .skip_while(is_before)
            .take_while(move |pair| pair.name == name.as_bytes() && pair.value.starts_with(prefix))
    }

    pub(super) fn values_of<'a>(&self, file: &'a FileBytes, name: &str) -> Result<Vec<&'a str>> {
        let values = self.pairs_with(file, name, b"").map(|pair| text_of(pair.value));
        values.collect::<Result<_, _>>().map_err(file.damaged_at(self.offset))
    }

    pub(super) fn select(&self, file: &FileBytes, matchers: &[Matcher<'_>]) -> Result<Vec<SeriesId>> {
        let mut matchers = matchers.to_vec();
        // Those that add come first, and of them the cheap ones, which may leave nothing for the others.
        let has_prefix =
            |matcher: &Matcher<'_>| matcher.candidates.iter().any(|one| matches!(one, Candidate::Prefix(_)));
        matchers.sort_by_key(|matcher| (matcher.passes_empty(), has_prefix(matcher)));
        let mut selected = match matchers.first() {
            Some(first) if !first.passes_empty() => self.series_unlike_empty(file, &matchers.remove(0))?,
            // The pair with an empty name lists all series.
            _ => series_in(file, self.pairs_with(file, "", b"").take(1).map(|pair| pair.postings).collect())?,
        };
        for matcher in &matchers {
            if selected.is_empty() {
                break;
            }
            let adds = !matcher.passes_empty();
            let listed = self.series_unlike_empty(file, matcher)?;
            let mut rest = &listed[..];
            selected.retain(|series| {
                rest = &rest[rest.iter().take_while(|&other| other < series).count()..];
                (rest.first() == Some(series)) == adds
            });
        }
        Ok(selected)
    }

    /// The series whose value `matcher` judges otherwise than the empty string: those to add, or to remove.
    fn series_unlike_empty(&self, file: &FileBytes, matcher: &Matcher<'_>) -> Result<Vec<SeriesId>> {
        let passes_empty = matcher.passes_empty();
        let mut lists = Vec::new();
        for candidate in matcher.candidates.iter().filter(|_| !matcher.name.is_empty()) {
            let (prefix, most) = match *candidate {
                Candidate::Value(value) => (value, 1),
                Candidate::Prefix(prefix) => (prefix, usize::MAX),
            };
            for pair in self.pairs_with(file, matcher.name, prefix).take(most) {
                if (matcher.test)(text_of(pair.value).map_err(file.damaged_at(self.offset))?) != passes_empty
                {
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
            let mut list = Fields::at(file, offset).frame()?;
            let count = list.u32()? as usize;
            let ids = list.rest.as_chunks().0.get(..count).ok_or(CUT_SHORT)?;
            series.extend(ids.iter().map(|&id| SeriesId(u32::from_be_bytes(id))));
            // Only lists that overlap can hold more than the file, and they could exhaust memory.
            ensure(series.len() <= file.len() / 4, "the lists of one label overlap")
        };
        read().map_err(file.damaged_at(offset))?;
    }
    series.sort();
    series.dedup();
    Ok(series)
}
