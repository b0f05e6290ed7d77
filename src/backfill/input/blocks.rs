//! Blocks and data directories, which are read in place.

use std::ops::Range;

use super::owners::Owners;
use super::sink::StoreSink;
use crate::error::{Error, Result};
use crate::io::read::blocks::{Blocks, IndexSelection};
use crate::io::read::sink::FragmentSink;
use crate::io::scan::{SAMPLE_BYTES, Scan, ScanFilter};
use crate::labels::{Labels, METRIC_NAME, Matcher};
use crate::period::Period;
use crate::series::SeriesSet;

pub(in crate::backfill) struct BlockInput<'a> {
    blocks: Blocks,
    /// Tells the series that rules own, which are read from the store and not here.
    owners: &'a Owners<'a>,
}

/// Some series of the blocks. Their positions are in the order of their labels.
pub(in crate::backfill) struct BlockSelection<'a> {
    scan: Scan<'a>,
}

impl<'a> BlockInput<'a> {
    /// Writes the `warm_up` of owned series to `sink`, as the file with this number.
    pub(super) fn new(
        blocks: Blocks,
        file: usize,
        warm_up: Option<Period>,
        sink: &StoreSink<'a>,
    ) -> Result<Self> {
        let owners = &sink.needs.owners;
        let names = blocks.label_values(METRIC_NAME)?;
        let mut selectors = Vec::new();
        for name in owners.names().filter(|name| names.contains(name)) {
            let selector = vec![Matcher::metric(name)];
            if owners.own_all(&selector) {
                sink.found_owned_metric(name);
            }
            selectors.push(selector);
        }
        sink.begin_database(file, blocks.identity());
        if let Some(times) = warm_up {
            blocks.copy_to(sink, file, ScanFilter { selectors, times_ms: times.to_range() })?;
        }
        Ok(Self { blocks, owners })
    }

    pub(in crate::backfill) fn select(
        &self,
        matchers: &[Matcher],
        times: Period,
    ) -> Result<BlockSelection<'_>> {
        let selectors = if self.owners.own_all(matchers) { Vec::new() } else { vec![matchers.to_vec()] };
        let wanted = ScanFilter { selectors, times_ms: times.to_range() };
        let mut scan = IndexSelection::scan(&self.blocks, wanted).map_err(wrap_damage)?;
        scan.rows.retain(|&row| !self.owners.own(scan.series.labels().row(row as usize)));
        Ok(BlockSelection { scan })
    }
}

impl BlockSelection<'_> {
    /// The labels of the series at `position`, if there is one.
    pub(in crate::backfill) fn labels(&self, position: usize) -> Option<Labels<'_>> {
        let row = *self.scan.rows.get(position)?;
        Some(self.scan.series.labels().row(row as usize))
    }

    /// How many floats would take the room of the samples of the series at `position`.
    pub(in crate::backfill) fn samples_of(&self, position: usize) -> usize {
        self.scan.series.bytes_of(self.scan.rows[position]) / SAMPLE_BYTES
    }

    pub(in crate::backfill) fn load(&self, positions: Range<usize>) -> Result<SeriesSet> {
        self.scan.series.load(&self.scan.rows[positions], &self.scan.wanted).map_err(wrap_damage)
    }
}

/// A damaged block must end the run. Unless it is marked as the source's, it counts as the failure of one
/// rule, and the chunk as finished.
fn wrap_damage(error: Error) -> Error {
    if error.is_fatal() { error } else { Error::Source(Box::new(error)) }
}

/// Undoes [`wrap_damage`]: the error as the blocks gave it.
pub(in crate::backfill) fn unwrap_damage(error: Error) -> Error {
    match error {
        Error::Source(cause) => cause.downcast().map_or_else(Error::Source, |damage| *damage),
        other => other,
    }
}
