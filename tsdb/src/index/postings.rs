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
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Matcher<'a> {
    /// The label `name` must have this `value`.
    Equal { name: &'a str, value: &'a str },
    /// The value of the label `name` must pass this `test`, which is asked about each value in the block.
    Test { name: &'a str, test: &'a dyn Fn(&str) -> bool },
}

impl<'a> Matcher<'a> {
    fn name(&self) -> &'a str {
        let (Self::Equal { name, .. } | Self::Test { name, .. }) = self;
        name
    }

    fn matches(&self, found: &str) -> bool {
        match self {
            Self::Equal { value, .. } => found == *value,
            Self::Test { test, .. } => test(found),
        }
    }
}

impl fmt::Debug for Matcher<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Matcher").field(&self.name()).finish_non_exhaustive()
    }
}

/// One row of the table of label pairs.
struct Pair<'a> {
    name: &'a [u8],
    value: &'a [u8],
    /// Where its list of series is.
    postings: u64,
}

impl<'a> Pair<'a> {
    #[inline]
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
    /// The offsets of some of its rows.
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

    /// The pairs of the label `name`, from the value `least` on.
    fn pairs_from<'a>(&self, file: &'a [u8], name: &str, least: &str) -> impl Iterator<Item = Pair<'a>> {
        let wanted = (name.as_bytes(), least.as_bytes());
        let is_before = move |pair: &Pair<'_>| (pair.name, pair.value) < wanted;
        let table = &file[..self.end];
        let marks_before = self.marks.partition_point(|&mark| {
            Pair::read(&mut Fields::at(table, mark)).is_ok_and(|pair| is_before(&pair))
        });
        let mut fields =
            Fields::at(table, self.marks.get(marks_before.saturating_sub(1)).copied().unwrap_or(self.end));
        // Every row was read once before, so only the end of the table fails.
        let pairs = std::iter::from_fn(move || Pair::read(&mut fields).ok());
        pairs.skip_while(is_before).take_while(move |pair| pair.name == wanted.0)
    }

    pub(super) fn values_of<'a>(&self, file: &'a FileBytes, name: &str) -> Result<Vec<&'a str>> {
        let values = self.pairs_from(file, name, "").map(|pair| text_of(pair.value));
        values.collect::<Result<_, _>>().map_err(file.damaged_at(self.offset))
    }

    pub(super) fn select(&self, file: &FileBytes, matchers: &[Matcher<'_>]) -> Result<Vec<SeriesId>> {
        let mut matchers = matchers.to_vec();
        // Those that add come first, and of them the cheap ones, which may leave nothing for the others.
        matchers.sort_by_key(|matcher| (matcher.matches(""), matches!(matcher, Matcher::Test { .. })));
        let mut selected = match matchers.first() {
            Some(first) if !first.matches("") => self.series_unlike_empty(file, &matchers.remove(0))?,
            // The pair with an empty name lists all series.
            _ => self.series_of(file, self.pairs_from(file, "", "").take(1))?,
        };
        for matcher in &matchers {
            if selected.is_empty() {
                break;
            }
            let adds = !matcher.matches("");
            let listed = self.series_unlike_empty(file, matcher)?;
            let mut rest = &listed[..];
            selected.retain(|series| {
                rest = &rest[rest.iter().take_while(|&other| other < series).count()..];
                (rest.first() == Some(series)) == adds
            });
        }
        Ok(selected)
    }

    /// The series for whose value `matcher` decides otherwise than for the empty one.
    fn series_unlike_empty(&self, file: &FileBytes, matcher: &Matcher<'_>) -> Result<Vec<SeriesId>> {
        let passes_empty = matcher.matches("");
        match *matcher {
            _ if matcher.name().is_empty() => Ok(Vec::new()),
            Matcher::Equal { name, value } if !passes_empty => {
                let pair = self.pairs_from(file, name, value).take(1);
                self.series_of(file, pair.filter(|pair| pair.value == value.as_bytes()))
            }
            _ => {
                // A value that is not UTF-8 is refused when the labels of its series are read.
                let differs =
                    |pair: &Pair<'_>| matcher.matches(&String::from_utf8_lossy(pair.value)) != passes_empty;
                self.series_of(file, self.pairs_from(file, matcher.name(), "").filter(differs))
            }
        }
    }

    /// The union of the lists of `pairs`, ascending.
    fn series_of<'a>(
        &self,
        file: &FileBytes,
        pairs: impl Iterator<Item = Pair<'a>>,
    ) -> Result<Vec<SeriesId>> {
        let mut series = Vec::new();
        for pair in pairs {
            let offset = usize::try_from(pair.postings).unwrap_or(usize::MAX);
            let mut read = || {
                let mut list = Fields::at(file, offset).frame()?;
                let count = list.u32()? as usize;
                let ids = list.rest.as_chunks().0.get(..count).ok_or(CUT_SHORT)?;
                series.extend(ids.iter().map(|&id| SeriesId(u32::from_be_bytes(id))));
                // A series has one value for a label, so this only stops a damaged table from exhausting memory.
                ensure(series.len() <= file.len() / 4, "the lists of one label overlap")
            };
            read().map_err(file.damaged_at(offset))?;
        }
        series.sort();
        series.dedup();
        Ok(series)
    }
}
