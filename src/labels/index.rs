//! Numbering label sets that come from anywhere.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::LabelTable;

/// A table in which each label set occurs once, and can be found by its strings.
#[derive(Clone, Debug, Default)]
pub(crate) struct LabelIndex {
    table: LabelTable,
    /// Each row's hash and number.
    rows: HashTable<(u64, u32)>,
    hasher: DefaultHashBuilder,
}

impl LabelIndex {
    pub(crate) fn table(&self) -> &LabelTable {
        &self.table
    }

    pub(crate) fn into_table(self) -> LabelTable {
        self.table
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    /// The row of `labels`, which are sorted by name and have no empty value.
    pub(crate) fn find<'a>(&self, labels: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> Option<u32> {
        self.find_hashed(self.hash(labels.clone()), labels)
    }

    /// [`find`](Self::find), adding a row if there is none.
    pub(crate) fn intern<'a>(&mut self, labels: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> u32 {
        let hash = self.hash(labels.clone());
        self.find_hashed(hash, labels.clone()).unwrap_or_else(|| {
            let row = self.table.len() as u32;
            self.table.push(labels);
            self.rows.insert_unique(hash, (hash, row), |&(hash, _)| hash);
            row
        })
    }

    fn hash<'a>(&self, labels: impl Iterator<Item = (&'a str, &'a str)>) -> u64 {
        labels.fold(0, |hash: u64, label| hash.wrapping_add(self.hasher.hash_one(label)))
    }

    fn find_hashed<'a>(
        &self,
        hash: u64,
        labels: impl Iterator<Item = (&'a str, &'a str)> + Clone,
    ) -> Option<u32> {
        let is_same = |row: u32| {
            let mut stored = self.table.row(row as usize).iter();
            labels.clone().all(|label| stored.next() == Some(label)) && stored.next().is_none()
        };
        self.rows.find(hash, |&(known, row)| known == hash && is_same(row)).map(|&(_, row)| row)
    }
}
