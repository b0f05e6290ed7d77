//! Finding the entries of each series among the listings of all shards.

use super::chunk::Chunk;
use super::listing::{Listing, ListingEntry};
use crate::error::{Error, Result};
use crate::labels::{LabelTable, Matcher};
use crate::limits;

pub(super) struct JoinedListings<'a> {
    /// The keys of the entries that pass the matchers so far.
    pub(super) keys: Vec<EntryKey>,
    /// A row for each entry that was listed.
    pub(super) labels: LabelTable,
    /// Whether series are known by their ids, and not by their labels.
    pub(super) has_ids: bool,
    /// The entries of each listing.
    entries: Vec<EntriesOfListing>,
    /// The chunks of each listing.
    pub(super) chunks: Vec<Vec<Chunk<'a>>>,
}

struct EntriesOfListing {
    /// The row of the first entry in the labels of all listings.
    first_row: u32,
    entries: Vec<ListingEntry>,
}

/// Refers to an entry. The keys are filtered and sorted, while the entries stay where they are.
#[derive(Clone, Copy)]
pub(super) struct EntryKey {
    pub(super) id: u64,
    pub(super) listing: u32,
    /// Its row in the labels of all listings.
    pub(super) row: u32,
}

impl<'a> JoinedListings<'a> {
    pub(super) fn new(listings: Vec<Listing<'a>>) -> Result<Self> {
        // Each entry has a chunk, so this bounds the rows too.
        let chunk_count = listings.iter().map(|listing| listing.chunks.len()).sum();
        limits::check("chunks in one scan", chunk_count, u32::MAX as usize)?;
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
            let entries = listing.entries.iter().enumerate();
            joined.keys.extend(entries.map(|(nth, entry)| EntryKey {
                id: entry.id,
                listing: number,
                row: first_row + nth as u32,
            }));
            joined.labels.append(listing.labels.finish());
            joined.entries.push(EntriesOfListing { first_row, entries: listing.entries });
            joined.chunks.push(listing.chunks);
        }
        Ok(joined)
    }

    #[inline]
    pub(super) fn entry(&self, key: EntryKey) -> &ListingEntry {
        let EntriesOfListing { first_row, entries } = &self.entries[key.listing as usize];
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
            let labels = |key: &EntryKey| self.labels.row(key.row as usize).iter();
            self.keys.sort_by(|a, b| labels(a).cmp(labels(b)));
        }
    }

    /// The entries of each series, once they are sorted.
    pub(super) fn series(&self) -> impl Iterator<Item = &[EntryKey]> {
        self.keys.chunk_by(
            |a, b| if self.has_ids { a.id == b.id } else { self.labels.rows_are_equal(a.row, b.row) },
        )
    }

    /// Fails unless two entries of one series agree on its labels.
    #[inline]
    pub(super) fn check_labels(&self, first: EntryKey, other: EntryKey) -> Result<()> {
        if self.labels.rows_are_equal(first.row, other.row) {
            return Ok(());
        }
        let [one, other] = [first, other].map(|key| self.labels.row(key.row as usize));
        Err(Error::input("storage", format_args!("the id {} is both {one} and {other}", first.id)))
    }
}
