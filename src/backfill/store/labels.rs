//! The labels of a store's series, within a limit of memory.
//!
//! Series are numbered as they arrive, and their labels are kept in the *open page*. A page that is full is
//! written to disk, and an empty one is opened. A series that arrives again after that gets a second number,
//! so whoever reads several pages joins the numbers that have the same labels.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::error::{Error, Result};
use crate::io::scan::SERIES_BYTES;
use crate::io::spill::{Spill, SpillAddress};
use crate::labels::{LabelIndex, LabelTable, Labels, Matcher};
use crate::limits;

/// Series on disk are read together if their numbers are this near, and no more than so many at once.
const MOST_SKIPPED_SERIES: u32 = 32;
const MOST_SERIES_AT_ONCE: usize = 1 << 10;

/// Ends each name and value on disk. It never occurs in UTF-8.
const END_OF_TEXT: u8 = 0xff;

const WORD_BYTES: usize = size_of::<u64>();

#[derive(Default)]
pub(super) struct LabelStore {
    open: LabelIndex,
    /// The number of the open page's first series.
    first_open: u32,
    open_bytes: usize,
    most_open_bytes: usize,
    /// By selector: how many rows of the open page have been tested, and the numbers of those that match.
    matches: HashMap<String, (usize, Arc<Vec<u32>>)>,
    pages: Arc<Vec<Page>>,
    spill: Spill,
}

/// A page on disk: the position of the word at which each series' labels begin and the last ends, and then
/// those labels.
#[derive(Clone)]
struct Page {
    series: Range<u32>,
    extent: SpillAddress,
}

/// The series that may match a selector: those of the open page that do, and all on disk.
pub(super) struct Candidates {
    first_open: u32,
    matching: Arc<Vec<u32>>,
}

impl Candidates {
    pub(super) fn has_any(&self, least: u32, greatest: u32) -> bool {
        let next = self.matching.get(self.matching.partition_point(|&series| series < least));
        least < self.first_open || next.is_some_and(|&series| series <= greatest)
    }
}

/// What is needed to read the labels of some series without holding the store's lock.
pub(super) struct Lookup<'a> {
    on_disk: &'a [u32],
    pages: Arc<Vec<Page>>,
    in_memory: &'a [u32],
    /// A row for each of those.
    table: LabelTable,
}

impl LabelStore {
    pub(super) fn new(most_open_bytes: usize) -> Self {
        Self { most_open_bytes, ..Self::default() }
    }

    pub(super) fn number(&mut self, labels: Labels<'_>) -> Result<u32> {
        if self.open_bytes > self.most_open_bytes {
            self.close_page()?;
        }
        let known = self.open.len();
        let row = self.open.intern(labels.iter());
        if self.open.len() > known {
            limits::check("series in one backfill", self.first_open as usize + known + 1, u32::MAX as usize)?;
            self.open_bytes += bytes_of(labels);
        }
        Ok(self.first_open + row)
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
        words.extend(text.as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes)));

        let series = self.first_open..self.first_open + table.len() as u32;
        let extent = self.spill.append(&words)?;
        self.first_open = series.end;
        Arc::make_mut(&mut self.pages).push(Page { series, extent });
        self.open = LabelIndex::default();
        self.open_bytes = 0;
        self.matches.clear();
        Ok(())
    }

    /// A series of the open page is tested against a selector only once.
    pub(super) fn candidates(&mut self, matchers: &[Matcher]) -> Candidates {
        let (tested, matching) = self.matches.entry(Matcher::format_all(matchers)).or_default();
        if *tested < self.open.len() {
            let untested: Vec<u32> = (*tested as u32..self.open.len() as u32).collect();
            let passed = Matcher::rows_passing(matchers, &self.open.table().take(&untested, |_| true));
            let numbers = passed.into_iter().map(|nth| self.first_open + untested[nth as usize]);
            Arc::make_mut(matching).extend(numbers);
            *tested = self.open.len();
        }
        Candidates { first_open: self.first_open, matching: Arc::clone(matching) }
    }

    /// `series` must be ascending.
    pub(super) fn look_up<'a>(&self, series: &'a [u32]) -> Lookup<'a> {
        let (on_disk, in_memory) = series.split_at(series.partition_point(|&one| one < self.first_open));
        let rows: Vec<u32> = in_memory.iter().map(|one| one - self.first_open).collect();
        let table = self.open.table().take(&rows, |_| true);
        Lookup { on_disk, pages: Arc::clone(&self.pages), in_memory, table }
    }
}

impl Lookup<'_> {
    /// The distinct labels of the candidates that pass `matchers`, and each such series with its row among
    /// them.
    pub(super) fn finish(self, matchers: &[Matcher], budget: usize) -> Result<(LabelTable, Vec<(u32, u32)>)> {
        if self.on_disk.is_empty() {
            return Ok((self.table, self.in_memory.iter().copied().zip(0..).collect()));
        }
        let mut distinct = LabelIndex::default();
        let mut rows = Vec::new();
        let mut needed = 0;
        let mut add = |table: &LabelTable, series: &[u32]| {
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
fn read(pages: &[Page], series: &[u32]) -> Result<LabelTable> {
    let page_of = |series: u32| pages.partition_point(|page| page.series.end <= series);
    let mut table = LabelTable::default();
    let mut buffers = [Vec::new(), Vec::new()];
    for near in series.chunk_by(|&a, &b| b - a <= MOST_SKIPPED_SERIES && page_of(a) == page_of(b)) {
        let [for_starts, for_words] = &mut buffers;
        let page = &pages[page_of(near[0])];
        let [first, last] = [near[0], near[near.len() - 1]].map(|one| (one - page.series.start) as usize);
        let starts = page.extent.read(first..last + 2, for_starts)?;
        let words = page.extent.read(starts[0] as usize..starts[starts.len() - 1] as usize, for_words)?;
        for nth in near.iter().map(|one| (one - near[0]) as usize) {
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
