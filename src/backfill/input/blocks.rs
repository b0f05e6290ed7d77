//! Blocks and data directories, which are read in place.

use super::sink::StoreSink;
use crate::error::{Error, Result};
use crate::io::read::blocks::{Blocks, Selection};
use crate::io::read::sink::Sink;
use crate::io::scan::{SAMPLE_BYTES, Scan, Wanted};
use crate::labels::{LabelTable, METRIC_NAME, Matcher};
use crate::period::Period;
use crate::series::SeriesSet;

pub(in crate::backfill) struct BlockInput {
    blocks: Blocks,
    /// The recorded names that they have, whose series are not read here.
    recorded: Vec<String>,
}

/// Some series of the blocks, in the order of their labels.
pub(in crate::backfill) struct BlockSelection<'a>(Scan<'a>);

impl BlockInput {
    /// Writes the `warm_up` of recorded names to `sink`, as the file with this number.
    pub(super) fn new(
        blocks: Blocks,
        file: usize,
        warm_up: Option<Period>,
        sink: &StoreSink<'_>,
    ) -> Result<Self> {
        let names = blocks.label_values(METRIC_NAME)?;
        let recorded = sink.wanted.recorded.iter().filter(|&name| names.contains(name));
        let recorded: Vec<String> = recorded.map(|&name| name.to_owned()).collect();
        for name in &recorded {
            sink.found_recorded(name);
        }
        sink.begin_database(file, blocks.identity());
        if let Some(times) = warm_up {
            let selectors = recorded.iter().map(|name| vec![Matcher::metric(name)]).collect();
            blocks.copy_to(sink, file, Wanted { selectors, times_ms: times.first..=times.last })?;
        }
        Ok(Self { blocks, recorded })
    }

    pub(in crate::backfill) fn select(
        &self,
        matchers: &[Matcher],
        times: Period,
    ) -> Result<BlockSelection<'_>> {
        let on_name = || matchers.iter().filter(|matcher| matcher.label() == METRIC_NAME);
        let selected = self.recorded.iter().filter(|name| on_name().all(|matcher| matcher.matches(name)));
        let exclusions = selected.map(|name| Matcher::not_equal(METRIC_NAME, name));
        let selectors = vec![matchers.iter().cloned().chain(exclusions).collect()];
        let scan = Selection::scan(&self.blocks, Wanted { selectors, times_ms: times.first..=times.last });
        scan.map(BlockSelection).map_err(wrap_damage)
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

/// A damaged block must end the run. Unless it is marked as the source's, it counts as the failure of one rule,
/// and the chunk as finished.
fn wrap_damage(error: Error) -> Error {
    if error.is_fatal() { error } else { Error::Source(Box::new(error)) }
}

/// The error as the blocks gave it.
pub(in crate::backfill) fn unwrap_damage(error: Error) -> Error {
    match error {
        Error::Source(cause) => cause.downcast().map_or_else(Error::Source, |damage| *damage),
        other => other,
    }
}
