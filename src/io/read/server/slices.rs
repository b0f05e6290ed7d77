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

use super::client::{Failure, Protocol, Server};
use crate::error::{Error, Message, Result, Setting};
use crate::io::parallel::in_order;
use crate::io::read::options::Options;
use crate::io::read::reading::Reading;
use crate::io::scan::Wanted;
use crate::labels::Matcher;
use crate::sync::lock;

/// Servers answer only a few such requests at a time, and have other work.
const MOST_REQUESTS_AT_ONCE: usize = 4;

const FIRST_SLICE_MS: i64 = 30 * 60_000;
const SHORTEST_SLICE_MS: i64 = 1_000;

/// Slices grow or shrink until their samples take about this much memory, by at most this factor at a time.
const GOOD_SLICE_BYTES: usize = 32 << 20;
const MOST_GROWTH: f64 = 8.0;

/// Times in which the same selectors are needed.
struct Period<'a> {
    times_ms: RangeInclusive<i64>,
    selectors: Vec<&'a [Matcher]>,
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
    let periods = periods(&needs);
    let length = |times: &RangeInclusive<i64>| times.end().abs_diff(*times.start()) as usize + 1;
    let total_ms: usize = periods.iter().map(|period| length(&period.times_ms)).sum();

    let retries = Mutex::new(Vec::new());
    let mut slice_ms = FIRST_SLICE_MS;
    let mut remaining =
        periods.iter().map(|period| (period, period.times_ms.clone())).rev().collect::<Vec<_>>();
    let mut written = 0;
    while !remaining.is_empty() {
        let mut wave = Vec::new();
        while wave.len() < rayon::current_num_threads().min(MOST_REQUESTS_AT_ONCE)
            && let Some((period, times)) = remaining.pop()
        {
            let last = times.start().saturating_add(slice_ms - 1).min(*times.end());
            wave.push((period, *times.start()..=last));
            if last < *times.end() {
                remaining.push((period, last + 1..=*times.end()));
            }
        }
        let outcomes = in_order(wave.par_iter().enumerate().map(|(nth, (period, times))| {
            let series = match server
                .fetch(&period.selectors, times, &|error| lock(&retries).push(error.to_string()))
            {
                Ok(series) => series,
                Err(Failure::TooLarge(_)) if length(times) > SHORTEST_SLICE_MS as usize => return Ok(None),
                Err(Failure::TooLarge(error) | Failure::Passing(error, _) | Failure::Lasting(error)) => {
                    return Err(error);
                }
            };
            // A server sends whole chunks, and adds its external labels after it has matched the series.
            let slice = Wanted { selectors: wanted.selectors.clone(), times_ms: times.clone() };
            let series = slice.copy(&series, &slice.rows_of(series.label_table()))?;
            let bytes = series.bytes_outside(&[]);
            reading.write(written + nth, series)?;
            reading.advance(length(times), total_ms);
            Ok::<_, Error>(Some(bytes))
        }))?;
        written += wave.len();

        let longest_ms = wave.iter().map(|(_, times)| length(times)).max().unwrap_or(1) as f64;
        let largest = outcomes.iter().map(|bytes| bytes.unwrap_or(usize::MAX)).max().unwrap_or(0);
        let growth = (GOOD_SLICE_BYTES as f64 / largest as f64).clamp(1.0 / MOST_GROWTH, MOST_GROWTH);
        slice_ms = ((longest_ms * growth) as i64).max(SHORTEST_SLICE_MS);
        let refused = wave.into_iter().zip(outcomes).filter(|(_, outcome)| outcome.is_none());
        remaining.extend(refused.map(|(slice, _)| slice).rev());
    }
    if let retries @ [first, ..] = &lock(&retries)[..] {
        reading.note(format!("{} requests were repeated; the first failed with: {first}", retries.len()));
    }
    Ok(())
}

/// Each selector, with times at which it is needed.
fn needs<'a>(options: &'a Options, wanted: &'a Wanted) -> Vec<(&'a [Matcher], RangeInclusive<i64>)> {
    match &options.scans {
        Some(scans) => scans.iter().map(|(matchers, times)| (&matchers[..], times.clone())).collect(),
        None => wanted.selectors.iter().map(|matchers| (&matchers[..], wanted.times_ms.clone())).collect(),
    }
}

/// Cuts time wherever the need for a selector begins or ends.
fn periods<'a>(needs: &[(&'a [Matcher], RangeInclusive<i64>)]) -> Vec<Period<'a>> {
    let cuts: BTreeSet<i64> = needs.iter().flat_map(|(_, times)| [*times.start(), times.end() + 1]).collect();
    let periods = cuts.iter().zip(cuts.iter().skip(1)).filter_map(|(&first, &next)| {
        let needed = needs.iter().filter(|(_, times)| times.contains(&first));
        let distinct: BTreeMap<_, _> =
            needed.map(|&(matchers, _)| (Matcher::format_all(matchers), matchers)).collect();
        (!distinct.is_empty())
            .then(|| Period { times_ms: first..=next - 1, selectors: distinct.into_values().collect() })
    });
    periods.collect()
}
