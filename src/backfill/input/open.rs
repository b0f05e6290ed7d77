//! Opening the input: copying its files, and finding its blocks and servers.

use std::collections::BTreeMap;
use std::path::Path;

use super::blocks::BlockInput;
use super::history::MetricHistory;
use super::servers::Servers;
use super::sink::{InputNeeds, StoreSink};
use crate::backfill::store::Store;
use crate::error::Result;
use crate::io::Reader;
use crate::io::read::{ReadReport, joined_spans};
use crate::labels::Matcher;
use crate::period::Period;

pub(in crate::backfill) struct OpenedInput<'a> {
    pub(in crate::backfill) report: ReadReport,
    /// The length and CRC-32 of each file, and the identity of each database, as the manifest stores them.
    pub(in crate::backfill) checksums: Vec<String>,
    /// The input's series that rules own, by their metric name.
    pub(in crate::backfill) histories: BTreeMap<String, MetricHistory>,
    pub(in crate::backfill) blocks: Option<BlockInput<'a>>,
    pub(in crate::backfill) servers: Option<Servers<'a>>,
}

/// Adds the needed samples of the files at `paths` to `store`, and those of owned series in any input.
pub(in crate::backfill) fn open<'a, P: AsRef<Path>>(
    reader: Reader,
    paths: impl IntoIterator<Item = P>,
    needs: &'a InputNeeds<'a>,
    store: &'a Store,
) -> Result<OpenedInput<'a>> {
    let reader = reader.skip_start_timestamps(!needs.has_starts);
    let opening_reader = narrow_for_opening(reader.clone(), needs);
    let mut inputs = opening_reader.inputs(paths)?;
    let urls = inputs.servers();
    let blocks = inputs.take_blocks();
    // All blocks together count as one more file.
    let file_of_blocks = inputs.file_count();
    let sink = StoreSink::new(needs, store);
    let mut report = inputs.read_to(&sink)?;
    let blocks = match blocks {
        Some(blocks) => {
            report.span_ms = joined_spans(report.span_ms, blocks.span_ms()?);
            Some(BlockInput::new(blocks, file_of_blocks, needs.warm_up(), &sink)?)
        }
        None => None,
    };
    let servers = (!urls.is_empty()).then(|| Servers::new(reader, urls, needs, store));
    let (checksums, histories) = sink.finish();
    Ok(OpenedInput { report, checksums, histories, blocks, servers })
}

/// Narrows `reader` to what is read at once: all that is needed of files, and of servers only the warm-up of
/// owned series.
fn narrow_for_opening(reader: Reader, needs: &InputNeeds<'_>) -> Reader {
    let reader = match needs.times {
        Some(times) => reader.needed_by_selectors(needs.selectors()).needed_times_ms(times.to_range()),
        None => reader.needed_by_scans(&[]).needed_times_ms(i64::MIN..=i64::MIN),
    };
    // Without a range all times are needed. A server refuses that, and tells how to give one.
    let server_times = if needs.times == Some(Period::ALL) { needs.times } else { needs.warm_up() };
    let of_servers = match server_times {
        Some(times) => {
            needs.owners.names().map(|name| (vec![Matcher::metric(name)], times.to_range())).collect()
        }
        None => Vec::new(),
    };
    reader.needed_of_servers(of_servers)
}
