//! Finding the entries of each series among the listings of all shards.

use super::chunk::Chunk;
use super::listing::{Entry, Listing};
use crate::error::{Error, Result};
use crate::labels::{LabelTable, Matcher};
use crate::limits;

pub(super) struct Joined<'a> {
    /// The keys of the entries that pass the matchers so far.
    pub(super) keys: Vec<Key>,
    /// A row for each entry that was listed.
    pub(super) labels: LabelTable,
    /// Whether series are known by their ids, and not by their labels.
    pub(super) has_ids: bool,
    /// For each listing: its first row in `labels`, and its entries.
    entries: Vec<(u32, Vec<Entry>)>,
    /// The chunks of each listing.
    pub(super) chunks: Vec<Vec<Chunk<'a>>>,
}

/// Stands for an entry while they are sorted.
#[derive(Clone, Copy)]
pub(super) struct Key {
    pub(super) id: u64,
    pub(super) listing: u32,
    /// In the labels of all listings.
    pub(super) row: u32,
}

impl<'a> Joined<'a> {
    pub(super) fn new(listings: Vec<Listing<'a>>) -> Result<Self> {
        // Each entry has a chunk, so this bounds the rows too.
        limits::check(
            "chunks in one scan",
            listings.iter().map(|listing| listing.chunks.len()).sum(),
            u32::MAX as usize,
        )?;
        let entry_count: usize = listings.iter().map(|listing| listing.entries.len()).sum();
        let entries_with_id: usize = listings.iter().map(|listing| listing.entries_with_id).sum();
        let has_ids = entries_with_id > 0;
        if has_ids && entries_with_id < entry_count {
            return Err(Error::input("storage", "it lists some series with an id, and some without"));
        }
        let keys = Vec::with_capacity(entry_count);
        let mut joined =
            Self { keys, labels: LabelTable::default(), has_ids, entries: Vec::new(), chunks: Vec::new() };
        for (number, listing) in (0..).zip(listings) {
            let first_row = joined.labels.len() as u32;
            let keys = listing.entries.iter().enumerate();
            joined.keys.extend(keys.map(|(nth, entry)| Key {
                id: entry.id,
                listing: number,
                row: first_row + nth as u32,
            }));
            joined.labels.append(listing.labels.finish());
            joined.entries.push((first_row, listing.entries));
            joined.chunks.push(listing.chunks);
        }
        Ok(joined)
    }

    #[inline]
    pub(super) fn entry(&self, key: Key) -> &Entry {
        let (first_row, entries) = &self.entries[key.listing as usize];
        &entries[(key.row - first_row) as usize]
    }

    /// Keeps the entries that pass `matcher`.
    pub(super) fn retain(&mut self, matcher: &Matcher) {
        let mut rows: Vec<u32> = self.keys.iter().map(|key| key.row).collect();
        matcher.retain(&self.labels, &mut rows);
        let mut passing = rows.into_iter().peekable();
        self.keys.retain(|key| passing.next_if_eq(&key.row).is_some());
    }

    /// Orders the entries by series. The sort is stable, and merges sorted shards in linear time.
    pub(super) fn sort(&mut self) {
        if self.has_ids {
            self.keys.sort_by_key(|key| key.id);
        } else {
            let labels = |key: &Key| self.labels.row(key.row as usize).iter();
            self.keys.sort_by(|a, b| labels(a).cmp(labels(b)));
        }
    }

    /// The entries of each series, once they are sorted.
    pub(super) fn series(&self) -> impl Iterator<Item = &[Key]> {
        self.keys.chunk_by(
            |a, b| if self.has_ids { a.id == b.id } else { self.labels.rows_are_equal(a.row, b.row) },
        )
    }

    /// Fails unless two entries of one series agree on its labels.
    #[inline]
    pub(super) fn check_labels(&self, first: Key, other: Key) -> Result<()> {
        if self.labels.rows_are_equal(first.row, other.row) {
            return Ok(());
        }
        let [one, other] = [first, other].map(|key| self.labels.row(key.row as usize));
        Err(Error::input("storage", format_args!("the id {} is both {one} and {other}", first.id)))
    }
}
