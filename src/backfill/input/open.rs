//! Opening the input: copying its files, and finding its blocks and servers.

use std::collections::BTreeMap;
use std::path::Path;

use super::blocks::BlockInput;
use super::servers::Servers;
use super::sink::{StoreSink, Wanted};
use super::stand_in::StandIn;
use crate::backfill::store::Store;
use crate::error::Result;
use crate::io::Reader;
use crate::io::read::{ReadReport, joined_spans};
use crate::labels::Matcher;
use crate::period::Period;

pub(in crate::backfill) struct Input<'a> {
    pub(in crate::backfill) report: ReadReport,
    /// The length and CRC-32 of each file, and the identity of each database, as the manifest stores them.
    pub(in crate::backfill) checksums: Vec<String>,
    /// The input's series that rules own, by their metric name.
    pub(in crate::backfill) recorded: BTreeMap<String, StandIn>,
    pub(in crate::backfill) blocks: Option<BlockInput<'a>>,
    pub(in crate::backfill) servers: Option<Servers<'a>>,
}

/// Adds the `wanted` samples of the files at `paths` to `store`, and those of owned series in any input.
pub(in crate::backfill) fn open<'a, P: AsRef<Path>>(
    reader: Reader,
    paths: impl IntoIterator<Item = P>,
    wanted: &'a Wanted<'a>,
    store: &'a Store,
) -> Result<Input<'a>> {
    let reader = reader.skip_start_timestamps(!wanted.has_starts);
    let recorded_selectors: Vec<_> = wanted.owners.names().map(|name| vec![Matcher::metric(name)]).collect();
    let warm_up =
        wanted.times.and_then(|times| Period::new(times.first, times.last.min(wanted.start.checked_sub(1)?)));
    // Without a range all times are wanted. A server refuses that, and tells how to give one.
    let asked = wanted.times.filter(|&times| times == Period::ALL).or(warm_up);
    let of_servers = asked.into_iter().flat_map(|times| {
        recorded_selectors.iter().map(move |matchers| (matchers.clone(), times.first..=times.last))
    });
    let first_reader = match wanted.times {
        Some(times) => {
            (reader.clone().needed_by_selectors(wanted.selectors())).needed_times_ms(times.first..=times.last)
        }
        None => reader.clone().needed_by_scans(&[]).needed_times_ms(i64::MIN..=i64::MIN),
    };
    let first_reader = first_reader.needed_of_servers(of_servers.collect());

    let mut inputs = first_reader.inputs(paths)?;
    let urls = inputs.servers();
    let blocks = inputs.take_blocks();
    let number_of_blocks = inputs.file_count();
    let sink = StoreSink::new(wanted, store);
    let mut report = inputs.read_to(&sink)?;
    let blocks = match blocks {
        Some(blocks) => {
            report.span_ms = joined_spans(report.span_ms, blocks.span_ms()?);
            Some(BlockInput::new(blocks, number_of_blocks, warm_up, &sink)?)
        }
        None => None,
    };
    let servers = (!urls.is_empty()).then(|| Servers::new(reader, urls, wanted, store));
    let (checksums, recorded) = sink.finish();
    Ok(Input { report, checksums, recorded, blocks, servers })
}
