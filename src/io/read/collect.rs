//! The sink that loads: it keeps every fragment, and merges them into one set.

use std::sync::Mutex;

use super::sink::{Fragment, FragmentSink, InputPosition};
use crate::error::Result;
use crate::series::SeriesSet;
use crate::sync::lock;

/// Collects the input in memory. Merging shares the columns of the fragments, and so of a mapped Arrow file.
#[derive(Default)]
pub(crate) struct CollectingSink {
    /// The fragments of the tables that have not ended yet.
    fragments: Mutex<Vec<(InputPosition, SeriesSet)>>,
    /// The tables that have ended and are not empty, each with the position of its last fragment.
    tables: Mutex<Vec<(InputPosition, SeriesSet)>>,
}

impl CollectingSink {
    /// The series of all tables.
    pub(crate) fn finish(self) -> Result<SeriesSet> {
        merge_in_order(self.take_all())
    }

    /// The fragments of a file whose table has not ended, as one set. They stay where they are.
    pub(crate) fn fragments_of(&self, file: usize) -> Result<SeriesSet> {
        let fragments =
            lock(&self.fragments).iter().filter(|(position, _)| position.file == file).cloned().collect();
        merge_in_order(fragments)
    }

    /// Gives up all that it holds so far.
    pub(crate) fn take_all(&self) -> Vec<(InputPosition, SeriesSet)> {
        let mut all = std::mem::take(&mut *lock(&self.tables));
        all.append(&mut lock(&self.fragments));
        all
    }
}

impl FragmentSink for CollectingSink {
    /// Cutting saves no memory here, and a series that is cut must be joined again by every query.
    fn fragment_bytes(&self, _file_bytes: u64) -> usize {
        usize::MAX
    }

    fn keeps_fragments(&self) -> bool {
        true
    }

    fn write(&self, fragment: Fragment) -> Result<()> {
        lock(&self.fragments).push((fragment.position, fragment.series));
        Ok(())
    }

    fn write_last(&self, fragment: Fragment) -> Result<SeriesSet> {
        let Fragment { position, series, .. } = fragment;
        let mut fragments: Vec<_> =
            lock(&self.fragments).extract_if(.., |(other, _)| other.file == position.file).collect();
        fragments.push((position, series));
        let table = merge_in_order(fragments)?;
        if !table.is_empty() {
            lock(&self.tables).push((position, table.clone()));
        }
        Ok(table)
    }
}

/// Merges by position, so that the order of series and of duplicates does not depend on the threads.
fn merge_in_order(mut sets: Vec<(InputPosition, SeriesSet)>) -> Result<SeriesSet> {
    sets.sort_by_key(|&(position, _)| position);
    let sets: Vec<SeriesSet> = sets.into_iter().map(|(_, set)| set).collect();
    SeriesSet::merge(&sets)
}
