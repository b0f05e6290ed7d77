//! Asking a server for the needed samples, a slice of time after another.
//!
//! Each time lies in one slice, and one request asks for all selectors that need it. So a series that two
//! selectors match comes once.
//!
//! ```text
//! a[1h]          ──────────────────────
//! b[5m]                 ───────────────
//! periods        │  a   │    a, b      │
//! slices         │ │    │        │     │       longer while the replies are small
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Mutex;

use super::client::{Protocol, Remedy, Server};
use crate::error::{Error, Message, Result, Setting};
use crate::io::order::Order;
use crate::io::read::options::Options;
use crate::io::read::reading::FileReading;
use crate::io::scan::{SAMPLE_BYTES, ScanFilter};
use crate::labels::Matcher;
use crate::limits::MAX_REPLY_BYTES;
use crate::parallel;
use crate::series::{Duplicates, SeriesSet};
use crate::sync::lock;

/// Servers answer only a few such requests at a time, and have other work.
const MOST_REQUESTS_AT_ONCE: usize = 4;

const FIRST_SLICE_MS: i64 = 30 * 60_000;
const SHORTEST_SLICE_MS: i64 = 1_000;

/// Slices grow or shrink until their samples take about this much memory.
const GOOD_SLICE_BYTES: usize = 32 << 20;

/// From one round of requests to the next, slices grow by at most this factor.
const MOST_GROWTH: f64 = 8.0;

/// Every reply repeats the labels, so with many series a slice may be larger, to give each this many samples.
const GOOD_SAMPLES_PER_SERIES: usize = 30;

/// Times in which the same selectors are needed: a whole period, or a slice of one.
#[derive(Clone)]
struct TimeSlice<'a> {
    times_ms: RangeInclusive<i64>,
    selectors: Vec<&'a [Matcher]>,
}

impl TimeSlice<'_> {
    fn length_ms(&self) -> i64 {
        self.times_ms.end().saturating_sub(*self.times_ms.start()).saturating_add(1)
    }
}

/// What came of asking for one slice.
enum SliceOutcome {
    /// Its samples were written, and had this [`fullness`].
    Fetched { fullness: f64 },
    /// It must be cut, and asked for again.
    TooLarge,
}

/// Writes what the reader needs of the server at `url` to the sink.
pub(in crate::io::read) fn read(reading: &mut FileReading<'_>, url: &str) -> Result<()> {
    let server = Server::new(url, reading.options)?;
    reading.record_format(match server.protocol {
        Protocol::RemoteRead => "remote read",
        Protocol::Export => "VictoriaMetrics export",
    });
    reading.begin_database(server.endpoint.identity());
    let wanted = reading.options.wanted();
    let needs = needs(reading.options, &wanted);
    if needs.iter().any(|(_, times)| *times.start() == i64::MIN || *times.end() == i64::MAX) {
        let reason =
            Message::suggesting("a server is read only within a range, such as ", Setting::Start, "now-6h");
        return Err(reading.refuse(reason.and(Message::suggesting(" and ", Setting::End, "now"))));
    }
    let dropped = &reading.options.replica_labels;
    let needs: Vec<_> = needs
        .into_iter()
        .filter_map(|(matchers, times)| Some((matchers_without(dropped, matchers)?, times)))
        .collect();
    let periods = periods(&needs);
    let total_ms = periods.iter().map(|period| period.length_ms() as usize).sum();
    let retries = Mutex::new(Vec::new());
    let mut slicer = Slicer::new(periods);
    let mut slices_so_far = 0;
    let fetch = |number: usize, slice: &TimeSlice<'_>| -> Result<SliceOutcome> {
        let retried = |error: &Error| lock(&retries).push(error.to_string());
        let series = match server.fetch(&slice.selectors, &slice.times_ms, &retried) {
            Ok(series) => series,
            Err(failure)
                if failure.remedy == Remedy::ShorterTime && slice.length_ms() > SHORTEST_SLICE_MS =>
            {
                return Ok(SliceOutcome::TooLarge);
            }
            Err(failure) => return Err(*failure.error),
        };
        let series = if dropped.is_empty() { series } else { without_labels(dropped, &series)? };
        // A server may send whole chunks, and more series than the selectors match.
        let wanted = ScanFilter { selectors: wanted.selectors.clone(), times_ms: slice.times_ms.clone() };
        let series = wanted.copy(&series, &wanted.rows_of(series.label_table()))?;
        let fullness = fullness(&series);
        reading.write(number, series)?;
        reading.advance(slice.length_ms() as usize, total_ms)?;
        Ok(SliceOutcome::Fetched { fullness })
    };
    loop {
        let round = slicer.next_round();
        if round.is_empty() {
            break;
        }
        let outcomes =
            parallel::try_map(round.iter().enumerate(), |(nth, slice)| fetch(slices_so_far + nth, slice));
        slicer.learn(&round, &outcomes?);
        slices_so_far += round.len();
    }
    if let retries @ [first, ..] = &lock(&retries)[..] {
        reading.note(format!("{} requests were repeated; the first failed with: {first}", retries.len()));
    }
    Ok(())
}

/// What to ask a server for, if the `dropped` labels are taken from its series. `None` if no series can match
/// then.
fn matchers_without(dropped: &[String], matchers: &[Matcher]) -> Option<Vec<Matcher>> {
    let (on_dropped, others): (Vec<_>, Vec<_>) =
        matchers.iter().cloned().partition(|matcher| dropped.iter().any(|name| name == matcher.label()));
    on_dropped.iter().all(|matcher| matcher.matches("")).then_some(others)
}

/// `series` without the `dropped` labels. Series that then have the same labels are merged, as in blocks.
fn without_labels(dropped: &[String], series: &SeriesSet) -> Result<SeriesSet> {
    let mut builder = SeriesSet::builder(series.unit());
    let mut rows = series.label_table().all_rows();
    let labels = series.label_table().take(&rows, |name| !dropped.iter().any(|other| other == name));
    Order::Labels.sort(series.label_table(), &mut rows);
    for row in rows {
        let id = builder.sorted_series(labels.row(row as usize).iter());
        for run in series.mixed_runs(row as usize) {
            builder.extend_mixed(id, run)?;
        }
    }
    builder.build()?.deduplicated(Duplicates::First)
}

/// The size of a slice's samples, as a share of a good size.
fn fullness(series: &SeriesSet) -> f64 {
    let good =
        (series.len() * GOOD_SAMPLES_PER_SERIES * SAMPLE_BYTES).clamp(GOOD_SLICE_BYTES, MAX_REPLY_BYTES / 4);
    (0..series.len()).map(|row| series.bytes_of(row)).sum::<usize>() as f64 / good as f64
}

/// Cuts the periods into slices, whose length follows the replies.
struct Slicer<'a> {
    /// The earliest is the last.
    remaining: Vec<TimeSlice<'a>>,
    slice_ms: i64,
    /// Half of the shortest slice that was too large.
    longest_ms: i64,
}

impl<'a> Slicer<'a> {
    fn new(mut periods: Vec<TimeSlice<'a>>) -> Self {
        periods.reverse();
        Self { remaining: periods, slice_ms: FIRST_SLICE_MS, longest_ms: i64::MAX }
    }

    /// The slices to fetch at once. There are none at the end.
    fn next_round(&mut self) -> Vec<TimeSlice<'a>> {
        let mut round = Vec::new();
        while round.len() < rayon::current_num_threads().min(MOST_REQUESTS_AT_ONCE)
            && let Some(mut slice) = self.remaining.pop()
        {
            if slice.length_ms() > self.slice_ms {
                let (first, last) = slice.times_ms.into_inner();
                self.remaining.push(TimeSlice {
                    times_ms: first + self.slice_ms..=last,
                    selectors: slice.selectors.clone(),
                });
                slice.times_ms = first..=first + self.slice_ms - 1;
            }
            round.push(slice);
        }
        round
    }

    /// Sets the length of the next slices from the `outcomes` of a round, and takes back the slices that were
    /// too large.
    fn learn(&mut self, round: &[TimeSlice<'a>], outcomes: &[SliceOutcome]) {
        let mut good_ms = self.slice_ms as f64 * MOST_GROWTH;
        for (slice, outcome) in round.iter().zip(outcomes).rev() {
            match outcome {
                SliceOutcome::Fetched { fullness } => {
                    good_ms = good_ms.min(slice.length_ms() as f64 / fullness)
                }
                SliceOutcome::TooLarge => {
                    self.longest_ms = self.longest_ms.min(slice.length_ms() / 2);
                    good_ms = good_ms.min(slice.length_ms() as f64 / MOST_GROWTH);
                    self.remaining.push(slice.clone());
                }
            }
        }
        self.slice_ms = (good_ms as i64).min(self.longest_ms).max(SHORTEST_SLICE_MS);
    }
}

/// Each selector, with times at which it is needed.
fn needs<'a>(options: &'a Options, wanted: &'a ScanFilter) -> Vec<(&'a [Matcher], RangeInclusive<i64>)> {
    match &options.scans {
        Some(scans) => scans.iter().map(|(matchers, times)| (&matchers[..], times.clone())).collect(),
        None => wanted.selectors.iter().map(|matchers| (&matchers[..], wanted.times_ms.clone())).collect(),
    }
}

/// Cuts time wherever the need for a selector begins or ends.
fn periods<'a>(needs: &'a [(Vec<Matcher>, RangeInclusive<i64>)]) -> Vec<TimeSlice<'a>> {
    let cuts: BTreeSet<i64> = needs.iter().flat_map(|(_, times)| [*times.start(), times.end() + 1]).collect();
    let mut periods = Vec::new();
    for (&first, &next) in cuts.iter().zip(cuts.iter().skip(1)) {
        let needed = needs.iter().filter(|(_, times)| times.contains(&first));
        let distinct: BTreeMap<_, _> =
            needed.map(|(matchers, _)| (Matcher::format_all(matchers), &matchers[..])).collect();
        if !distinct.is_empty() {
            periods
                .push(TimeSlice { times_ms: first..=next - 1, selectors: distinct.into_values().collect() });
        }
    }
    periods
}
