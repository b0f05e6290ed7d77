//! Blocks and data directories, which are read in place.

use super::owners::Owners;
use super::sink::StoreSink;
use crate::error::{Error, Result};
use crate::io::read::blocks::{Blocks, IndexSelection};
use crate::io::read::sink::FragmentSink;
use crate::io::scan::{SAMPLE_BYTES, Scan, ScanFilter};
use crate::labels::{LabelTable, METRIC_NAME, Matcher};
use crate::period::Period;
use crate::series::SeriesSet;

pub(in crate::backfill) struct BlockInput<'a> {
    blocks: Blocks,
    /// Tells the series that rules own, which are read from the store and not here.
    owners: &'a Owners<'a>,
}

/// Some series of the blocks, in the order of their labels.
pub(in crate::backfill) struct BlockSelection<'a>(Scan<'a>);

impl<'a> BlockInput<'a> {
    /// Writes the `warm_up` of owned series to `sink`, as the file with this number.
    pub(super) fn new(
        blocks: Blocks,
        file: usize,
        warm_up: Option<Period>,
        sink: &StoreSink<'a>,
    ) -> Result<Self> {
        let owners = &sink.wanted.owners;
        let names = blocks.label_values(METRIC_NAME)?;
        let mut selectors = Vec::new();
        for name in owners.names().filter(|name| names.contains(name)) {
            let selector = vec![Matcher::metric(name)];
            if owners.own_all(&selector) {
                sink.found_recorded(name);
            }
            selectors.push(selector);
        }
        sink.begin_database(file, blocks.identity());
        if let Some(times) = warm_up {
            blocks.copy_to(sink, file, ScanFilter { selectors, times_ms: times.first..=times.last })?;
        }
        Ok(Self { blocks, owners })
    }

    pub(in crate::backfill) fn select(
        &self,
        matchers: &[Matcher],
        times: Period,
    ) -> Result<BlockSelection<'_>> {
        let selectors = Vec::from_iter((!self.owners.own_all(matchers)).then(|| matchers.to_vec()));
        let wanted = ScanFilter { selectors, times_ms: times.first..=times.last };
        let mut scan = IndexSelection::scan(&self.blocks, wanted).map_err(wrap_damage)?;
        scan.rows.retain(|&row| !self.owners.own(scan.series.labels().row(row as usize)));
        Ok(BlockSelection(scan))
    }
}

impl BlockSelection<'_> {
    /// A table of labels, and the rows of its series in order.
    pub(in crate::backfill) fn labels(&self) -> (&LabelTable, &[u32]) {
        (self.0.series.labels(), &self.0.rows)
    }

    /// How many floats take the room of the samples of the series in `row`.
    pub(in crate::backfill) fn samples_of(&self, row: u32) -> usize {
        self.0.series.bytes_of(row) / SAMPLE_BYTES
    }

    pub(in crate::backfill) fn load(&self, rows: &[u32]) -> Result<SeriesSet> {
        self.0.series.load(rows, &self.0.wanted).map_err(wrap_damage)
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
