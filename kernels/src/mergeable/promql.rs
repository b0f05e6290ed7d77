//! PromQL's own mergeable functions.

use super::common::Timeline;
use super::prefix_counts::PrefixCounts;
use super::walk;
use crate::edge::extended::Boundaries;
use crate::error::Result;
use crate::evaluation::{Evaluation, merged, merged_with};
use crate::pane::states::{Line, Mean, PairTerm, Sum, Value};
use crate::simd::{Lanes, inlined};

pub(crate) fn sum<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    merged!(evaluation, Sum(Value), |windows, state| (Sum::total(state), windows.holds_at_least(1)))?;
    evaluation.walk_huge(|window| walk::compensated_sum(window.values))
}

pub(crate) fn mean<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    if evaluation.windows.samples.facts.has_huge_values() {
        return merged!(evaluation, Mean, |windows, state| (Mean::mean(state), windows.holds_at_least(1)));
    }
    merged!(evaluation, Sum(Value), |windows, state| (
        Sum::mean(state, windows.count()),
        windows.holds_at_least(1)
    ))
}

/// `changes` and `resets`: the neighbouring pairs that count for `term`.
pub(crate) fn count_pairs<V: Lanes>(
    evaluation: &mut Evaluation<'_, V>,
    term: impl PairTerm,
    anchored: Option<Boundaries<'_>>,
) -> Result<()> {
    let counts = PrefixCounts::new(
        evaluation.windows,
        &mut evaluation.buffers.counts,
        inlined!(|earlier: V, later: V| {
            let (_, is_counted) = term.of(earlier, later);
            is_counted
        }),
    )?;
    match anchored {
        Some(boundaries) => evaluation.windows.write_each(&mut evaluation.out, |window| {
            let range = boundaries.anchored_range(window)?;
            Some(f64::from(counts.between(range.start + 1, range.end)))
        }),
        None => evaluation.windows.write_vectors(
            &mut evaluation.out,
            #[inline(always)]
            move |windows| {
                (counts.count::<V>(windows.first().next(), windows.last().next()), windows.holds_at_least(1))
            },
        ),
    }
    Ok(())
}

pub(crate) fn deriv<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let timeline = Timeline::new(evaluation.windows);
    merged_with!(evaluation, Line, |_, time| timeline.time(time), |windows, state| {
        (Line::slope(state) * V::splat(timeline.per_second), windows.holds_at_least(2))
    })
}

pub(crate) fn predict_linear<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let timeline = Timeline::new(evaluation.windows);
    let seconds_ahead = evaluation.parameter(0);
    let origin_shift = timeline.duration(evaluation.query.origin_shift);
    merged_with!(evaluation, Line, |_, time| timeline.time(time), |windows, state| {
        let slope = Line::slope(state);
        let now = Line::at(state, slope, timeline.times(windows.end) + V::splat(origin_shift));
        (
            slope * V::splat(timeline.per_second) * seconds_ahead.load(windows.point) + now,
            windows.holds_at_least(2),
        )
    })?;
    let windows = evaluation.windows;
    if !windows.samples.facts.has_infinities() || origin_shift >= 0.0 {
        return Ok(());
    }
    // With samples on both sides of the evaluation time, an infinity can survive Prometheus's sums.
    windows.walk_where(
        &mut evaluation.out,
        |_, merged| merged.is_some_and(f64::is_nan),
        |window| {
            let origin = timeline.time(windows.edges.end(window.point)) + origin_shift;
            let seconds = windows.samples.timestamps[window.range.clone()]
                .iter()
                .map(|&time| (timeline.time(time) - origin) / timeline.per_second);
            Some(walk::extrapolate_line(seconds, window.values, seconds_ahead.get(window.point)))
        },
    )
}
