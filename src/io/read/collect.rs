//! The sink that loads: it keeps every piece, and merges them into one set.

use std::sync::Mutex;

use super::sink::{Piece, Place, Sink};
use crate::error::Result;
use crate::series::SeriesSet;
use crate::sync::lock;

/// Collects the input in memory. Merging shares the columns of the pieces, and so of a mapped Arrow file.
#[derive(Default)]
pub(crate) struct Collector {
    /// The pieces of the tables that have not ended yet.
    pieces: Mutex<Vec<(Place, SeriesSet)>>,
    /// The tables that have ended and are not empty, each with the place of its last piece.
    tables: Mutex<Vec<(Place, SeriesSet)>>,
}

impl Collector {
    /// The series of all tables.
    pub(crate) fn finish(self) -> Result<SeriesSet> {
        merge_in_order(self.take_all())
    }

    /// The pieces of a file whose table has not ended, as one set. They stay where they are.
    pub(crate) fn pieces_of(&self, file: usize) -> Result<SeriesSet> {
        let pieces = lock(&self.pieces).iter().filter(|(place, _)| place.file == file).cloned().collect();
        merge_in_order(pieces)
    }

    /// Gives up all that it holds so far.
    pub(crate) fn take_all(&self) -> Vec<(Place, SeriesSet)> {
        let mut all = std::mem::take(&mut *lock(&self.tables));
        all.append(&mut lock(&self.pieces));
        all
    }
}

impl Sink for Collector {
    /// Cutting saves no memory here, and a series that is cut must be joined again by every query.
    fn piece_bytes(&self, _: u64) -> usize {
        usize::MAX
    }

    fn keeps_pieces(&self) -> bool {
        true
    }

    fn write(&self, piece: Piece) -> Result<()> {
        lock(&self.pieces).push((piece.place, piece.series));
        Ok(())
    }

    fn write_last(&self, Piece { place, series, .. }: Piece) -> Result<SeriesSet> {
        let mut pieces: Vec<_> =
            lock(&self.pieces).extract_if(.., |(other, _)| other.file == place.file).collect();
        pieces.push((place, series));
        let table = merge_in_order(pieces)?;
        if !table.is_empty() {
            lock(&self.tables).push((place, table.clone()));
        }
        Ok(table)
    }
}

/// Merges by place, so that the order of series and of duplicates does not depend on the threads.
fn merge_in_order(mut sets: Vec<(Place, SeriesSet)>) -> Result<SeriesSet> {
    sets.sort_by_key(|&(place, _)| place);
    let sets: Vec<SeriesSet> = sets.into_iter().map(|(_, set)| set).collect();
    SeriesSet::merge(&sets)
}
