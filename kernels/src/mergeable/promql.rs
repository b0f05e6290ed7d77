//! PromQL's own mergeable functions.

use super::common::Timeline;
use super::tally::Tally;
use super::walk;
use crate::edge::extended::Boundaries;
use crate::error::Result;
use crate::evaluation::{Evaluation, merged};
use crate::pane::states::{Line, Mean, PairTerm, Sum, Value};
use crate::simd::{Lanes, inlined};

pub(crate) fn sum<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    merged!(run, Sum(Value), |quad, state| (Sum::total(state), quad.holds(1)))?;
    run.walk_huge(|window| walk::compensated_sum(window.values))
}

pub(crate) fn mean<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    if run.windows.samples.facts.has_huge_values() {
        return merged!(run, Mean, |quad, state| (Mean::mean(state), quad.holds(1)));
    }
    merged!(run, Sum(Value), |quad, state| (Sum::mean(state, quad.count()), quad.holds(1)))
}

/// `changes` and `resets`: the neighbouring pairs that count for `term`.
pub(crate) fn count_pairs<V: Lanes>(
    run: &mut Evaluation<'_, V>,
    term: impl PairTerm,
    anchored: Option<Boundaries<'_>>,
) -> Result<()> {
    let tally = Tally::new(
        run.windows,
        &mut run.buffers.counts,
        inlined!(|earlier: V, later: V| term.of(earlier, later).1),
    )?;
    match anchored {
        Some(boundaries) => run.windows.each(&mut run.out, |window| {
            boundaries
                .anchored_range(window)
                .map(|range| f64::from(tally.between(range.start + 1, range.end)))
        }),
        None => run.windows.map(
            &mut run.out,
            #[inline(always)]
            move |quad| (tally.count::<V>(quad.first().next(), quad.last().next()), quad.holds(1)),
        ),
    }
    Ok(())
}

pub(crate) fn deriv<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    let timeline = Timeline::new(run.windows);
    merged!(run, Line, with | _, time | timeline.time(time), |quad, state| {
        (Line::slope(state) * V::splat(timeline.per_second), quad.holds(2))
    })
}

pub(crate) fn predict_linear<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    let timeline = Timeline::new(run.windows);
    let seconds_ahead = run.parameter(0);
    let origin_shift = timeline.duration(run.query.origin_shift);
    merged!(run, Line, with | _, time | timeline.time(time), |quad, state| {
        let slope = Line::slope(state);
        let now = Line::at(state, slope, timeline.times(quad.end) + V::splat(origin_shift));
        (slope * V::splat(timeline.per_second) * seconds_ahead.load(quad.point) + now, quad.holds(2))
    })?;
    let windows = run.windows;
    if !windows.samples.facts.has_infinities() || origin_shift >= 0.0 {
        return Ok(());
    }
    // With samples on both sides of the evaluation time, an infinity can survive Prometheus's sums.
    windows.walk_where(
        &mut run.out,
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
