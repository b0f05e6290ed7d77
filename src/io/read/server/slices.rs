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

use rayon::prelude::*;

use super::client::{Protocol, Remedy, Server};
use crate::error::{Error, Message, Result, Setting};
use crate::io::order::Order;
use crate::io::parallel::in_order;
use crate::io::read::options::Options;
use crate::io::read::reading::Reading;
use crate::io::scan::{SAMPLE_BYTES, Wanted};
use crate::labels::Matcher;
use crate::limits::MAX_REPLY_BYTES;
use crate::series::{Duplicates, SeriesSet};
use crate::sync::lock;

/// Servers answer only a few such requests at a time, and have other work.
const MOST_REQUESTS_AT_ONCE: usize = 4;

const FIRST_SLICE_MS: i64 = 30 * 60_000;
const SHORTEST_SLICE_MS: i64 = 1_000;

/// Slices grow or shrink until their samples take about this much memory. They grow by at most this factor at
/// a time.
const GOOD_SLICE_BYTES: usize = 32 << 20;
const MOST_GROWTH: f64 = 8.0;

/// Every reply repeats the labels, so with many series a slice may be larger, to give each this many samples.
const GOOD_SAMPLES_PER_SERIES: usize = 30;

/// Times in which the same selectors are needed.
#[derive(Clone)]
struct Period<'a> {
    times_ms: RangeInclusive<i64>,
    selectors: Vec<&'a [Matcher]>,
}

impl Period<'_> {
    fn length_ms(&self) -> i64 {
        self.times_ms.end().saturating_sub(*self.times_ms.start()).saturating_add(1)
    }
}

/// Writes what the reader needs of the server at `url` to the sink.
pub(in crate::io::read) fn read(reading: &mut Reading<'_>, url: &str) -> Result<()> {
    let server = Server::new(url, reading.options)?;
    reading.found(match server.protocol {
        Protocol::RemoteRead => "remote read",
        Protocol::Export => "VictoriaMetrics export",
    });
    reading.identify(server.endpoint.identity());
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
        .filter_map(|(matchers, times)| Some((without(dropped, matchers)?, times)))
        .collect();
    let periods = periods(&needs);
    let total_ms = periods.iter().map(|period| period.length_ms() as usize).sum();
    let retries = Mutex::new(Vec::new());
    let mut slicer = Slicer::new(periods);
    let mut slices_so_far = 0;
    while let wave @ [_, ..] = &slicer.next_wave()[..] {
        let fetch = |(nth, slice): (usize, &Period<'_>)| {
            let fetched = server
                .fetch(&slice.selectors, &slice.times_ms, &|error| lock(&retries).push(error.to_string()));
            let series = match fetched {
                Ok(series) => series,
                Err(failure)
                    if failure.remedy == Remedy::ShorterTime && slice.length_ms() > SHORTEST_SLICE_MS =>
                {
                    return Ok(None);
                }
                Err(failure) => return Err(*failure.error),
            };
            let series = if dropped.is_empty() { series } else { without_labels(dropped, &series)? };
            // A server may send whole chunks, and more series than the selectors match.
            let wanted = Wanted { selectors: wanted.selectors.clone(), times_ms: slice.times_ms.clone() };
            let series = wanted.copy(&series, &wanted.rows_of(series.label_table()))?;
            let fullness = fullness(&series);
            reading.write(slices_so_far + nth, series)?;
            reading.advance(slice.length_ms() as usize, total_ms)?;
            Ok::<_, Error>(Some(fullness))
        };
        slicer.learn(wave, &in_order(wave.par_iter().enumerate().map(fetch))?);
        slices_so_far += wave.len();
    }
    if let retries @ [first, ..] = &lock(&retries)[..] {
        reading.note(format!("{} requests were repeated; the first failed with: {first}", retries.len()));
    }
    Ok(())
}

/// What to ask a server for, if the `dropped` labels are taken from its series. `None` if no series can match
/// then.
fn without(dropped: &[String], matchers: &[Matcher]) -> Option<Vec<Matcher>> {
    let (on_dropped, others): (Vec<_>, Vec<_>) =
        matchers.iter().cloned().partition(|matcher| dropped.iter().any(|name| name == matcher.label()));
    on_dropped.iter().all(|matcher| matcher.matches("")).then_some(others)
}

/// `series` without the `dropped` labels. Those that then have the same labels are merged, as in blocks.
fn without_labels(dropped: &[String], series: &SeriesSet) -> Result<SeriesSet> {
    let mut builder = SeriesSet::builder(series.unit());
    let labels = series
        .label_table()
        .take(&series.label_table().all_rows(), |name| !dropped.iter().any(|other| other == name));
    let mut rows = series.label_table().all_rows();
    Order::Labels.sort(series.label_table(), &mut rows);
    for row in rows {
        let id = builder.sorted_series(labels.row(row as usize).iter());
        series.mixed_runs(row as usize).try_for_each(|run| builder.extend_mixed(id, run))?;
    }
    builder.build()?.settled(Duplicates::First)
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
    remaining: Vec<Period<'a>>,
    slice_ms: i64,
    /// Half of the shortest slice that was too large.
    longest_ms: i64,
}

impl<'a> Slicer<'a> {
    fn new(mut periods: Vec<Period<'a>>) -> Self {
        periods.reverse();
        Self { remaining: periods, slice_ms: FIRST_SLICE_MS, longest_ms: i64::MAX }
    }

    /// The slices to fetch at once. There are none at the end.
    fn next_wave(&mut self) -> Vec<Period<'a>> {
        let mut wave = Vec::new();
        while wave.len() < rayon::current_num_threads().min(MOST_REQUESTS_AT_ONCE)
            && let Some(mut slice) = self.remaining.pop()
        {
            if slice.length_ms() > self.slice_ms {
                let (first, last) = slice.times_ms.into_inner();
                self.remaining.push(Period {
                    times_ms: first + self.slice_ms..=last,
                    selectors: slice.selectors.clone(),
                });
                slice.times_ms = first..=first + self.slice_ms - 1;
            }
            wave.push(slice);
        }
        wave
    }

    /// Takes the [`fullness`] of each slice of a wave, or `None` if it was too large and must be cut again.
    fn learn(&mut self, wave: &[Period<'a>], outcomes: &[Option<f64>]) {
        let mut good_ms = self.slice_ms as f64 * MOST_GROWTH;
        for (slice, outcome) in wave.iter().zip(outcomes).rev() {
            match outcome {
                Some(fullness) => good_ms = good_ms.min(slice.length_ms() as f64 / fullness),
                None => {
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
fn needs<'a>(options: &'a Options, wanted: &'a Wanted) -> Vec<(&'a [Matcher], RangeInclusive<i64>)> {
    match &options.scans {
        Some(scans) => scans.iter().map(|(matchers, times)| (&matchers[..], times.clone())).collect(),
        None => wanted.selectors.iter().map(|matchers| (&matchers[..], wanted.times_ms.clone())).collect(),
    }
}

/// Cuts time wherever the need for a selector begins or ends.
fn periods<'a>(needs: &'a [(Vec<Matcher>, RangeInclusive<i64>)]) -> Vec<Period<'a>> {
    let cuts: BTreeSet<i64> = needs.iter().flat_map(|(_, times)| [*times.start(), times.end() + 1]).collect();
    let periods = cuts.iter().zip(cuts.iter().skip(1)).filter_map(|(&first, &next)| {
        let needed = needs.iter().filter(|(_, times)| times.contains(&first));
        let distinct: BTreeMap<_, _> =
            needed.map(|(matchers, _)| (Matcher::format_all(matchers), &matchers[..])).collect();
        (!distinct.is_empty())
            .then(|| Period { times_ms: first..=next - 1, selectors: distinct.into_values().collect() })
    });
    periods.collect()
}
