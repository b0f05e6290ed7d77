//! Interning label sets: giving each distinct set a number, whichever table it comes from.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::{Groups, LabelTable};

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

    /// [`intern`](Self::intern) for each row of `table`, with only the labels whose names are `kept`.
    pub(crate) fn intern_rows(&mut self, table: &LabelTable, kept: impl Fn(&str) -> bool) -> Vec<u32> {
        by_distinct_row(table, kept, |keys, key| self.intern(keys.labels(key)))
    }

    /// [`find`](Self::find) for each row of `table`, with only the labels whose names are `kept`.
    pub(crate) fn find_rows(&self, table: &LabelTable, kept: impl Fn(&str) -> bool) -> Vec<Option<u32>> {
        by_distinct_row(table, kept, |keys, key| self.find(keys.labels(key)))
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

/// Gives `look_up` of each row's `kept` labels. Rows are first grouped by their codes, so only one row of
/// each group is read as strings.
fn by_distinct_row<T: Copy>(
    table: &LabelTable,
    kept: impl Fn(&str) -> bool,
    mut look_up: impl FnMut(&LabelTable, usize) -> T,
) -> Vec<T> {
    let groups = Groups::of(table, &table.all_rows(), &kept);
    let keys = table.take(&groups.first_rows, kept);
    let found: Vec<T> = (0..keys.len()).map(|key| look_up(&keys, key)).collect();
    groups.group_of.iter().map(|&group| found[group as usize]).collect()
}
