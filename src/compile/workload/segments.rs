//! Choosing the segments that overlapping ranges share at query time.

use std::collections::{BTreeSet, HashMap};

use windrow_kernels::summary::SummaryKind;

use super::cost::{ADD_SAMPLE, MERGE, NEW_PANE};
use super::placement::{FixedWindow, Placement, Placements};
use super::queries::{Workload, gcd};
use super::report::{Offer, Report};
use super::rollups::WorkloadRollup;
use crate::plan::{NodeIndex, Plan};
use crate::time::format_duration;

/// An even grid finer than this is not offered: each segment is a node.
const MAX_SEGMENTS: i64 = 1_000;

/// `rollups` are of one scan and one kind of state, and are evaluated at the same times.
pub(super) fn choose(
    workload: &Workload,
    plan: &Plan,
    rollups: &[&WorkloadRollup],
    placements: &mut Placements,
    report: &mut Report,
) {
    // Merging a window's values costs as much as reading them.
    let mut rest: Vec<&WorkloadRollup> =
        rollups.iter().copied().filter(|rollup| rollup.kind != SummaryKind::Values).collect();
    rest.sort_by_key(|rollup| rollup.offset_ms);
    let mut rest = &rest[..];
    while !rest.is_empty() {
        let (overlapping, older) = rest.split_at(count_overlapping(rest));
        rest = older;
        let Some(cuts) = cheapest_cuts(workload, plan, overlapping, report) else {
            continue;
        };
        for rollup in overlapping {
            if let Some(segments) = cover(rollup, &cuts) {
                placements.insert(rollup.id, Placement::Segments(segments));
            }
        }
    }
}

/// How many of `rollups`, which are sorted newest first, overlap the first directly or through one another.
fn count_overlapping(rollups: &[&WorkloadRollup]) -> usize {
    let mut oldest_start = window_start(rollups[0]);
    for (count, rollup) in rollups.iter().enumerate() {
        if rollup.offset_ms >= oldest_start {
            return count;
        }
        oldest_start = oldest_start.max(window_start(rollup));
    }
    rollups.len()
}

/// How far before the evaluation time a rollup's window starts.
fn window_start(rollup: &WorkloadRollup) -> i64 {
    rollup.offset_ms + rollup.window_ms
}

/// The distances from the evaluation time at which to cut. `None` if sharing does not pay.
fn cheapest_cuts(
    workload: &Workload,
    plan: &Plan,
    rollups: &[&WorkloadRollup],
    report: &mut Report,
) -> Option<Vec<i64>> {
    let window_ends: BTreeSet<i64> =
        rollups.iter().flat_map(|rollup| [rollup.offset_ms, window_start(rollup)]).collect();
    // Equal windows have nothing to cut.
    if window_ends.len() <= 2 {
        return None;
    }
    let newest = *window_ends.first()?;
    let span = window_ends.last()?.checked_sub(newest)?;
    let even_width = window_ends.iter().fold(0, |width, cut| gcd(width, cut - newest));
    let even_count = span / even_width;
    let mut layouts = vec![Vec::from_iter(window_ends)];
    if even_count <= MAX_SEGMENTS {
        layouts.push((0..=even_count).map(|nth| newest + nth * even_width).collect());
    }
    layouts.dedup();

    let evaluations = rollups.iter().map(|rollup| rollup.evaluations).fold(0.0, f64::max);
    let samples = |ms: i64| ms as f64 / workload.scrape_interval_ms as f64;
    let mut offers = Vec::new();
    for cuts in &layouts {
        let merges: usize =
            rollups.iter().map(|rollup| cover(rollup, cuts).map_or(0, |segments| segments.len())).sum();
        let cost = ADD_SAMPLE * samples(span) + NEW_PANE * (cuts.len() - 1) as f64 + MERGE * merges as f64;
        offers.push(Offer { layout: describe(cuts), cost: evaluations * cost });
    }
    // Queries that share a node read its samples once.
    let samples_by_node: HashMap<NodeIndex, f64> =
        rollups.iter().map(|rollup| (rollup.id.node, samples(rollup.window_ms))).collect();
    let unshared_cost = evaluations * samples_by_node.values().sum::<f64>();
    offers.push(Offer { layout: "each range read on its own".to_owned(), cost: unshared_cost });
    // The last offer has no layout.
    let cheapest = report.decide(plan, rollups, "at query time", &offers)?;
    layouts.into_iter().nth(cheapest)
}

/// The segments of a rollup, oldest first. `None` unless they cover its window exactly.
fn cover(rollup: &WorkloadRollup, cuts: &[i64]) -> Option<Vec<FixedWindow>> {
    let newest = cuts.binary_search(&rollup.offset_ms).ok()?;
    let oldest = cuts.binary_search(&window_start(rollup)).ok()?;
    let between = |&[end, start]: &[i64; 2]| FixedWindow { window_ms: start - end, offset_ms: end };
    Some(cuts[newest..=oldest].array_windows().rev().map(between).collect())
}

fn describe(cuts: &[i64]) -> String {
    let widths: Vec<String> = cuts.windows(2).map(|pair| format_duration(pair[1] - pair[0])).collect();
    let is_even = widths.windows(2).all(|pair| pair[0] == pair[1]);
    format!("{} segments of {}", widths.len(), if is_even { widths[0].clone() } else { widths.join(", ") })
}
