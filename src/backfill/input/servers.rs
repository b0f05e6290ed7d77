//! Servers, which are read a stretch of time ahead of the chunks.
//!
//! Each time is fetched once, for all selectors that need it, so a series that two of them match comes once.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::sink::{Kept, StoreSink, Wanted};
use crate::backfill::store::Store;
use crate::error::{Message, Result};
use crate::io::Reader;
use crate::io::read::joined_spans;
use crate::io::read::sink::{Fragment, FragmentSink, InputPosition};
use crate::period::Period;

/// Short stretches cost a server more for each sample. So they grow, by at most this factor at a time, until
/// one has about this many bytes.
const MOST_GROWTH: f64 = 8.0;
const GOOD_STRETCH_BYTES: f64 = 256e6;

pub(in crate::backfill) struct Servers<'a> {
    reader: Reader,
    /// The URL of each server, with its number among the input's files.
    urls: Vec<(usize, String)>,
    sink: StoreSink<'a>,
    /// The last time that has been fetched.
    until: Option<i64>,
    stretch_ms: i64,
    /// How many pieces have come so far.
    pieces: usize,
    /// The times of the first and the last sample so far.
    pub(in crate::backfill) span_ms: Option<RangeInclusive<i64>>,
}

impl<'a> Servers<'a> {
    pub(super) fn new(
        reader: Reader,
        urls: Vec<(usize, String)>,
        wanted: &'a Wanted<'a>,
        store: &'a Store,
    ) -> Self {
        Self {
            reader: reader.on_progress(|_| ()),
            urls,
            sink: StoreSink::new(wanted, store),
            until: None,
            stretch_ms: 0,
            pieces: 0,
            span_ms: None,
        }
    }

    /// Brings at least `times` to the store, which begin and end no earlier than those of the last call.
    /// `scans` has the times at which the whole run reads each scan. Returns what the user should know.
    pub(in crate::backfill) fn fetch(
        &mut self,
        times: Period,
        scans: &BTreeMap<usize, Period>,
    ) -> Result<Vec<Message>> {
        let first = self.until.map_or(times.first, |until| until.saturating_add(1).max(times.first));
        if first > times.last {
            return Ok(Vec::new());
        }
        let stretch = Period { first, last: times.last.max(first.saturating_add(self.stretch_ms)) };
        let wanted = self.sink.wanted;
        let needs = scans.iter().filter_map(|(&scan, needed)| {
            let matchers = wanted.plan.matchers(scan);
            let needed = needed.overlap(stretch).filter(|_| !wanted.owners.own_all(matchers))?;
            Some((matchers.to_vec(), needed.first..=needed.last))
        });
        let reader = self.reader.clone().needed_by_selectors(wanted.selectors());
        let reader = reader.needed_times_ms(stretch.first..=stretch.last).needed_of_servers(needs.collect());
        let sink =
            Stretch { servers: self, pieces: AtomicUsize::new(self.pieces), bytes: AtomicUsize::new(0) };
        let report = reader.inputs(self.urls.iter().map(|(_, url)| url))?.read_to(&sink)?;

        let growth = (GOOD_STRETCH_BYTES / sink.bytes.into_inner() as f64).min(MOST_GROWTH);
        self.pieces = sink.pieces.into_inner();
        self.stretch_ms = (stretch.last.abs_diff(stretch.first) as f64 * growth) as i64;
        self.until = Some(stretch.last);
        self.span_ms = joined_spans(self.span_ms.take(), report.span_ms);
        Ok(report.notes)
    }
}

/// Places the pieces of one stretch after those of the earlier ones, and measures them.
struct Stretch<'a> {
    servers: &'a Servers<'a>,
    pieces: AtomicUsize,
    bytes: AtomicUsize,
}

impl FragmentSink for Stretch<'_> {
    fn fragment_bytes(&self, file_bytes: u64) -> usize {
        self.servers.sink.fragment_bytes(file_bytes)
    }

    fn keeps_fragments(&self) -> bool {
        false
    }

    fn write(&self, piece: Fragment) -> Result<()> {
        let file = self.servers.urls[piece.position.file].0;
        let offset = self.servers.pieces + piece.position.offset;
        self.pieces.fetch_max(offset + 1, Ordering::Relaxed);
        self.bytes.fetch_add(piece.bytes, Ordering::Relaxed);
        // All that counts of owned series came when the input was opened.
        self.servers
            .sink
            .store(Fragment { position: InputPosition { file, offset }, ..piece }, Kept::NotOwned)
    }
}
