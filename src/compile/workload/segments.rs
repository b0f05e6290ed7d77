//! Choosing the segments that overlapping ranges share at query time.

use std::collections::{BTreeSet, HashMap};

use windrow_kernels::summary::SummaryKind;

use super::cost::{ADD_SAMPLE, MERGE, NEW_PANE};
use super::placement::Placement;
use super::queries::{Workload, gcd};
use super::readers::Reader;
use super::report::Report;
use crate::plan::Plan;
use crate::time::format_duration;

/// An even grid finer than this is not offered: each segment is a node.
const MOST_SEGMENTS: i64 = 1_000;

/// `readers` are of one scan and one kind of state, and are evaluated at the same times.
pub(super) fn choose(
    workload: &Workload,
    plan: &Plan,
    readers: &[&Reader],
    placements: &mut HashMap<(usize, usize), Placement>,
    report: &mut Report,
) {
    // Merging a window's values costs as much as reading them.
    let mut rest: Vec<&Reader> =
        readers.iter().copied().filter(|reader| reader.kind != SummaryKind::Values).collect();
    rest.sort_by_key(|reader| reader.offset_ms);
    let mut rest = &rest[..];
    while let Some(newest) = rest.first() {
        let mut oldest = oldest_end(newest);
        let overlaps = |reader: &&&Reader| {
            (reader.offset_ms < oldest).then(|| oldest = oldest.max(oldest_end(reader))).is_some()
        };
        let overlapping;
        (overlapping, rest) = rest.split_at(rest.iter().take_while(overlaps).count());
        let Some(cuts) = cheapest_cuts(workload, plan, overlapping, report) else {
            continue;
        };
        placements.extend(
            overlapping
                .iter()
                .filter_map(|reader| Some((reader.key(), Placement::Segments(cover(reader, &cuts)?)))),
        );
    }
}

/// How far before the evaluation time a reader's window starts.
fn oldest_end(reader: &Reader) -> i64 {
    reader.offset_ms + reader.window_ms
}

/// The distances from the evaluation time at which to cut. `None` if sharing does not pay.
fn cheapest_cuts(
    workload: &Workload,
    plan: &Plan,
    readers: &[&Reader],
    report: &mut Report,
) -> Option<Vec<i64>> {
    let own: BTreeSet<i64> =
        readers.iter().flat_map(|reader| [reader.offset_ms, oldest_end(reader)]).collect();
    let newest = *own.first().filter(|_| own.len() > 2)?;
    let span = own.last()?.checked_sub(*own.first()?)?;
    let width = own.iter().fold(0, |width, cut| gcd(width, cut - newest));
    let mut layouts = vec![own.into_iter().collect::<Vec<_>>()];
    layouts.extend(
        (span / width <= MOST_SEGMENTS).then(|| (0..=span / width).map(|nth| newest + nth * width).collect()),
    );
    layouts.dedup();

    let evaluations = readers.iter().map(|reader| reader.evaluations).fold(0.0, f64::max);
    let samples = |ms: i64| ms as f64 / workload.scrape_interval_ms as f64;
    let shared = layouts.iter().map(|cuts| {
        let merges: usize =
            readers.iter().map(|reader| cover(reader, cuts).map_or(0, |segments| segments.len())).sum();
        let cost = ADD_SAMPLE * samples(span) + NEW_PANE * (cuts.len() - 1) as f64 + MERGE * merges as f64;
        (describe(cuts), evaluations * cost)
    });
    let distinct: HashMap<usize, f64> =
        readers.iter().map(|reader| (reader.node, samples(reader.window_ms))).collect();
    let apart = ("each range read on its own".to_owned(), evaluations * distinct.values().sum::<f64>());
    let chosen = report.decide(plan, readers, "at query time", shared.chain([apart]).collect())?;
    layouts.into_iter().nth(chosen)
}

/// The window and offset of each segment of a reader, oldest first. `None` unless they cover its
/// window exactly.
fn cover(reader: &Reader, cuts: &[i64]) -> Option<Vec<(i64, i64)>> {
    let inside =
        &cuts[cuts.binary_search(&reader.offset_ms).ok()?..=cuts.binary_search(&oldest_end(reader)).ok()?];
    Some(inside.windows(2).rev().map(|pair| (pair[1] - pair[0], pair[0])).collect())
}

fn describe(cuts: &[i64]) -> String {
    let widths: Vec<String> = cuts.windows(2).map(|pair| format_duration(pair[1] - pair[0])).collect();
    let is_even = widths.windows(2).all(|pair| pair[0] == pair[1]);
    format!("{} segments of {}", widths.len(), if is_even { widths[0].clone() } else { widths.join(", ") })
}
