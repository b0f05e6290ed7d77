//! Servers, which are read a period of time ahead of the chunks.
//!
//! Each time is fetched once, for all selectors that need it, so a series that two of them match comes once.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::sink::{InputNeeds, SeriesFilter, StoreSink};
use crate::backfill::store::Store;
use crate::error::{Message, Result};
use crate::io::Reader;
use crate::io::read::joined_spans;
use crate::io::read::sink::{Fragment, FragmentSink, InputPosition};
use crate::period::Period;
use crate::plan::NodeIndex;

/// Short fetches cost a server more for each sample. So they grow until one has about this many bytes.
const GOOD_FETCH_BYTES: f64 = 256e6;

/// A fetch covers at most this many times the period of the fetch before.
const MOST_GROWTH: f64 = 8.0;

pub(in crate::backfill) struct Servers<'a> {
    reader: Reader,
    /// The URL of each server, with its number among the input's files.
    urls: Vec<(usize, String)>,
    sink: StoreSink<'a>,
    /// The last time that has been fetched.
    until: Option<i64>,
    /// The least period that the next fetch covers.
    fetch_ms: i64,
    /// How many fragments have come so far.
    fragments: usize,
    /// The times of the first and the last sample so far.
    pub(in crate::backfill) span_ms: Option<RangeInclusive<i64>>,
}

impl<'a> Servers<'a> {
    pub(super) fn new(
        reader: Reader,
        urls: Vec<(usize, String)>,
        needs: &'a InputNeeds<'a>,
        store: &'a Store,
    ) -> Self {
        Self {
            reader: reader.on_progress(|_| ()),
            urls,
            sink: StoreSink::new(needs, store),
            until: None,
            fetch_ms: 0,
            fragments: 0,
            span_ms: None,
        }
    }

    /// Brings at least `times` to the store, which begin and end no earlier than those of the last call.
    /// `scans` has the times at which the whole run reads each scan. Returns what the user should know.
    pub(in crate::backfill) fn fetch(
        &mut self,
        times: Period,
        scans: &BTreeMap<NodeIndex, Period>,
    ) -> Result<Vec<Message>> {
        let first = self.until.map_or(times.first, |until| until.saturating_add(1).max(times.first));
        if first > times.last {
            return Ok(Vec::new());
        }
        let fetched = Period { first, last: times.last.max(first.saturating_add(self.fetch_ms)) };
        let needs = self.sink.needs;
        let mut requests = Vec::new();
        for (&scan, scan_times) in scans {
            let matchers = needs.plan.matchers(scan);
            if let Some(times) = scan_times.overlap(fetched)
                && !needs.owners.own_all(matchers)
            {
                requests.push((matchers.to_vec(), times.to_range()));
            }
        }
        let reader = self.reader.clone().needed_by_selectors(needs.selectors());
        let reader = reader.needed_times_ms(fetched.to_range()).needed_of_servers(requests);
        let sink = FetchSink {
            servers: self,
            fragments: AtomicUsize::new(self.fragments),
            bytes: AtomicUsize::new(0),
        };
        let report = reader.inputs(self.urls.iter().map(|(_, url)| url))?.read_to(&sink)?;

        let growth = (GOOD_FETCH_BYTES / sink.bytes.into_inner() as f64).min(MOST_GROWTH);
        self.fragments = sink.fragments.into_inner();
        self.fetch_ms = (fetched.duration_ms() as f64 * growth) as i64;
        self.until = Some(fetched.last);
        self.span_ms = joined_spans(self.span_ms.take(), report.span_ms);
        Ok(report.notes)
    }
}

/// Places the fragments of one fetch after those of the earlier fetches, and measures them.
struct FetchSink<'a> {
    servers: &'a Servers<'a>,
    fragments: AtomicUsize,
    bytes: AtomicUsize,
}

impl FragmentSink for FetchSink<'_> {
    fn fragment_bytes(&self, file_bytes: u64) -> usize {
        self.servers.sink.fragment_bytes(file_bytes)
    }

    fn keeps_fragments(&self) -> bool {
        false
    }

    fn write(&self, fragment: Fragment) -> Result<()> {
        let (file, _) = self.servers.urls[fragment.position.file];
        let offset = self.servers.fragments + fragment.position.offset;
        self.fragments.fetch_max(offset + 1, Ordering::Relaxed);
        self.bytes.fetch_add(fragment.bytes, Ordering::Relaxed);
        // All that counts of owned series came when the input was opened.
        self.servers
            .sink
            .store(Fragment { position: InputPosition { file, offset }, ..fragment }, SeriesFilter::NotOwned)
    }
}
