//! The labels of a store's series, within a limit of memory.
//!
//! Series get ascending ids as they arrive, and their labels are kept in the *open page*. A page that is full
//! is written to disk, and an empty one is opened. A series that arrives again after that gets a second id,
//! so whoever reads several pages joins the ids that have the same labels.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use hashbrown::HashMap;

use crate::error::{Error, Result};
use crate::io::scan::SERIES_BYTES;
use crate::io::spill::{Spill, SpillAddress};
use crate::labels::{LabelIndex, LabelTable, Labels, Matcher};
use crate::limits;

/// Series on disk are read together if their ids are this near.
const MOST_SKIPPED_SERIES: u32 = 32;

/// The labels of no more series than this are read from disk before they are matched.
const MOST_SERIES_AT_ONCE: usize = 1 << 10;

/// Ends each name and value on disk. It never occurs in UTF-8.
const END_OF_TEXT: u8 = 0xff;

const WORD_BYTES: usize = size_of::<u64>();

/// A series in one store.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::backfill) struct StoredSeriesId {
    /// How many ids the store had given before it.
    pub(super) number: u32,
}

/// Whether any of the ascending `ids` lies within `range`.
pub(super) fn has_id_within(ids: &[StoredSeriesId], range: &RangeInclusive<StoredSeriesId>) -> bool {
    let next = ids.get(ids.partition_point(|id| id < range.start()));
    next.is_some_and(|id| id <= range.end())
}

#[derive(Default)]
pub(super) struct LabelStore {
    open: LabelIndex,
    /// The number of the open page's first series.
    first_open: u32,
    open_bytes: usize,
    most_open_bytes: usize,
    /// By the text of a selector.
    matches: HashMap<String, OpenPageMatches>,
    closed: Arc<Vec<LabelPage>>,
    spill: Spill,
}

/// The series of the open page that match one selector.
#[derive(Default)]
struct OpenPageMatches {
    /// How many rows of the page have been tested.
    tested: usize,
    matching: Arc<Vec<StoredSeriesId>>,
}

/// A page on disk: the position of the word at which each series' labels begin and the last ends, and then
/// those labels.
#[derive(Clone)]
struct LabelPage {
    /// The numbers of its series.
    series: Range<u32>,
    address: SpillAddress,
}

/// The series that may match a selector: those of the open page that do, and all on disk.
pub(super) struct Candidates {
    first_open: u32,
    matching: Arc<Vec<StoredSeriesId>>,
}

impl Candidates {
    pub(super) fn has_any(&self, ids: &RangeInclusive<StoredSeriesId>) -> bool {
        ids.start().number < self.first_open || has_id_within(&self.matching, ids)
    }
}

/// What is needed to read the labels of some series without holding the store's lock.
pub(super) struct LabelLookup<'a> {
    on_disk: &'a [StoredSeriesId],
    pages: Arc<Vec<LabelPage>>,
    in_memory: &'a [StoredSeriesId],
    /// A row for each series that is `in_memory`.
    table: LabelTable,
}

impl LabelStore {
    pub(super) fn new(most_open_bytes: usize) -> Self {
        Self { most_open_bytes, ..Self::default() }
    }

    /// The id that the open page has for a series, which is added if it is not there.
    pub(super) fn intern(&mut self, labels: Labels<'_>) -> Result<StoredSeriesId> {
        if self.open_bytes > self.most_open_bytes {
            self.close_page()?;
        }
        let known = self.open.len();
        let row = self.open.intern(labels.iter());
        if self.open.len() > known {
            limits::check("series in one backfill", self.first_open as usize + known + 1, u32::MAX as usize)?;
            self.open_bytes += bytes_of(labels);
        }
        Ok(StoredSeriesId { number: self.first_open + row })
    }

    fn close_page(&mut self) -> Result<()> {
        let table = self.open.table();
        let mut words = vec![0; table.len() + 1];
        let mut text = Vec::new();
        for row in 0..table.len() {
            words[row] = (words.len() + text.len() / WORD_BYTES) as u64;
            for part in table.row(row).iter().flat_map(<[&str; 2]>::from) {
                text.extend(part.as_bytes());
                text.push(END_OF_TEXT);
            }
            text.resize(text.len().next_multiple_of(WORD_BYTES), END_OF_TEXT);
        }
        words[table.len()] = (words.len() + text.len() / WORD_BYTES) as u64;
        let (text_words, _) = text.as_chunks();
        words.extend(text_words.iter().map(|&bytes| u64::from_ne_bytes(bytes)));

        let series = self.first_open..self.first_open + table.len() as u32;
        let address = self.spill.append(&words)?;
        self.first_open = series.end;
        Arc::make_mut(&mut self.closed).push(LabelPage { series, address });
        self.open = LabelIndex::default();
        self.open_bytes = 0;
        self.matches.clear();
        Ok(())
    }

    /// A series of the open page is tested against a selector only once.
    pub(super) fn candidates(&mut self, matchers: &[Matcher]) -> Candidates {
        let OpenPageMatches { tested, matching } =
            self.matches.entry(Matcher::format_all(matchers)).or_default();
        if *tested < self.open.len() {
            let untested: Vec<u32> = (*tested as u32..self.open.len() as u32).collect();
            let passed = Matcher::rows_passing(matchers, &self.open.table().take(&untested, |_| true));
            let numbers = passed.into_iter().map(|nth| self.first_open + untested[nth as usize]);
            Arc::make_mut(matching).extend(numbers.map(|number| StoredSeriesId { number }));
            *tested = self.open.len();
        }
        Candidates { first_open: self.first_open, matching: Arc::clone(matching) }
    }

    /// `series` must be ascending.
    pub(super) fn look_up<'a>(&self, series: &'a [StoredSeriesId]) -> LabelLookup<'a> {
        let (on_disk, in_memory) = series.split_at(series.partition_point(|id| id.number < self.first_open));
        let rows: Vec<u32> = in_memory.iter().map(|id| id.number - self.first_open).collect();
        let table = self.open.table().take(&rows, |_| true);
        LabelLookup { on_disk, pages: Arc::clone(&self.closed), in_memory, table }
    }
}

impl LabelLookup<'_> {
    /// The distinct labels of the candidates that pass `matchers`, and each such series with its row among
    /// them.
    pub(super) fn finish(
        self,
        matchers: &[Matcher],
        budget: usize,
    ) -> Result<(LabelTable, Vec<(StoredSeriesId, u32)>)> {
        if self.on_disk.is_empty() {
            return Ok((self.table, self.in_memory.iter().copied().zip(0..).collect()));
        }
        let mut distinct = LabelIndex::default();
        let mut rows = Vec::new();
        let mut needed = 0;
        let mut add = |table: &LabelTable, series: &[StoredSeriesId]| {
            for nth in Matcher::rows_passing(matchers, table) {
                let labels = table.row(nth as usize);
                let known = distinct.len();
                rows.push((series[nth as usize], distinct.intern(labels.iter())));
                needed += (distinct.len() - known) * bytes_of(labels);
            }
            if needed > budget { Err(Error::Memory { needed, budget }) } else { Ok(()) }
        };
        for series in self.on_disk.chunks(MOST_SERIES_AT_ONCE) {
            add(&read(&self.pages, series)?, series)?;
        }
        add(&self.table, self.in_memory)?;
        Ok((distinct.into_table(), rows))
    }
}

/// The labels of the ascending `series`.
fn read(pages: &[LabelPage], series: &[StoredSeriesId]) -> Result<LabelTable> {
    let page_of = |id: &StoredSeriesId| pages.partition_point(|page| page.series.end <= id.number);
    let are_near = |id: &StoredSeriesId, next: &StoredSeriesId| {
        next.number - id.number <= MOST_SKIPPED_SERIES && page_of(id) == page_of(next)
    };
    let mut table = LabelTable::default();
    let mut starts_buffer = Vec::new();
    let mut words_buffer = Vec::new();
    for near in series.chunk_by(are_near) {
        let page = &pages[page_of(&near[0])];
        let row_of = |id: StoredSeriesId| (id.number - page.series.start) as usize;
        let first_row = row_of(near[0]);
        let last_row = row_of(near[near.len() - 1]);
        // The start of the row after the last tells where the last ends.
        let starts = page.address.read(first_row..last_row + 2, &mut starts_buffer)?;
        let words =
            page.address.read(starts[0] as usize..starts[starts.len() - 1] as usize, &mut words_buffer)?;
        for &id in near {
            let nth = row_of(id) - first_row;
            let own = &words[(starts[nth] - starts[0]) as usize..(starts[nth + 1] - starts[0]) as usize];
            let mut texts = bytemuck::cast_slice::<_, u8>(own)
                .split(|&byte| byte == END_OF_TEXT)
                .map(|text| str::from_utf8(text).unwrap_or_default());
            // The padding reads as empty values, which are no labels.
            table.push(std::iter::from_fn(|| texts.next().zip(texts.next())));
        }
    }
    Ok(table)
}

/// Most values are shared with other series, so of a series' own text only the longest value counts.
fn bytes_of(labels: Labels<'_>) -> usize {
    SERIES_BYTES + labels.iter().map(|(_, value)| value.len()).max().unwrap_or(0)
}
