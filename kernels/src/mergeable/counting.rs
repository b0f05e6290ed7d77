//! MetricsQL's functions that count samples or moves.

use super::tally::Tally;
use super::walk::{self, Move, TINY_MOVE};
use crate::asof::Window;
use crate::buffer::room;
use crate::edge::Chain;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::pane::states::Comparison;
use crate::parameter::Scalars;
use crate::simd::{Lanes, Mask, Scalar, inlined};

/// How many values pass a comparison; or which `share` of them.
pub(crate) fn matching<V: Lanes>(
    run: &mut Evaluation<'_, V>,
    comparison: Comparison,
    share: bool,
) -> Result<()> {
    match run.parameter(0) {
        Scalars::Constant(threshold) => {
            count(run, share, inlined!(|value: V| comparison.holds(value, V::splat(threshold))))
        }
        thresholds => run.walk(|window| {
            let threshold = Scalar(thresholds.get(window.point));
            let count = window
                .values
                .iter()
                .filter(|&&value| comparison.holds(Scalar(value), threshold).any())
                .count();
            count as f64 / if share { window.values.len() as f64 } else { 1.0 }
        }),
    }
}

/// `stale_samples_over_time`. Other NaNs have been removed, so any NaN here is a marker.
pub(crate) fn markers<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    let has_markers = run.windows.samples.facts.has_markers();
    count(run, false, inlined!(|value: V| value.is_nan() & V::mask(has_markers)))
}

#[inline(always)]
fn count<V: Lanes>(run: &mut Evaluation<'_, V>, share: bool, counts: impl Fn(V) -> V) -> Result<()> {
    let tally = Tally::new(run.windows, &mut run.buffers.counts, inlined!(|_, value: V| counts(value)))?;
    run.windows.map(
        &mut run.out,
        #[inline(always)]
        move |quad| {
            let count = tally.count::<V>(quad.first(), quad.last().next());
            (if share { count / quad.count() } else { count }, quad.holds(1))
        },
    );
    Ok(())
}

/// What the window's first value is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Nothing: counting starts at the window's second value.
    First,
    /// The sample before the window, if it is within the gap limit.
    Previous,
    /// The sample before the window, however old. If there is none, the first value counts as a move.
    Before,
}

pub(crate) fn moves<V: Lanes>(run: &mut Evaluation<'_, V>, counted: Move, origin: Origin) -> Result<()> {
    let windows = run.windows;
    let neighbours = run.query.neighbours;
    let tally = Tally::new(
        windows,
        &mut run.buffers.counts,
        inlined!(|earlier: V, later: V| match counted {
            Move::Any => !later.eq(earlier),
            Move::Up => later.gt(earlier),
            Move::Down => later.lt(earlier),
        }),
    )?;
    windows.map(
        &mut run.out,
        #[inline(always)]
        move |quad| {
            let chain = Chain::<V>::new(quad, neighbours, None);
            let inside = tally.count::<V>(quad.first().next(), quad.last().next());
            let entering = tally.count::<V>(quad.first(), quad.first().next());
            match origin {
                Origin::First => (inside, quad.holds(1)),
                Origin::Previous => chain.or_zero_after_previous(inside + (entering & chain.has_previous())),
                Origin::Before => {
                    chain.or_zero_after_previous(inside + chain.has_before().select(entering, V::one()))
                }
            }
        },
    );

    // Tiny moves add up against a held value, so a window that has one must be walked.
    let tiny = Tally::new(
        windows,
        &mut run.buffers.counts,
        inlined!(|earlier: V, later: V| {
            (later - earlier).abs().lt(V::splat(TINY_MOVE) * later.abs()) & !later.eq(earlier)
        }),
    )?;
    if tiny.total() == 0 {
        return Ok(());
    }
    windows.walk_where(
        &mut run.out,
        |window, _| tiny.between(window.range.start, window.range.end) > 0,
        |window| {
            let (held, start) = match origin {
                Origin::First => (None, 0.0),
                Origin::Previous => (neighbours.previous(windows, window), 0.0),
                Origin::Before => (neighbours.before(windows, window), 1.0),
            };
            Some(match held {
                Some(held) => walk::count_moves(counted, held, window.values),
                None => start + walk::count_moves(counted, window.values[0], &window.values[1..]),
            })
        },
    )
}

pub(crate) fn last_change<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    let windows = run.windows;
    let neighbours = run.query.neighbours;
    let samples = windows.samples;
    let run_starts = room(&mut run.buffers.counts, samples.len());
    let mut run_start = 0;
    let mut earlier = f64::NAN;
    for (position, (slot, &value)) in run_starts.iter_mut().zip(samples.values).enumerate() {
        run_start = std::hint::select_unpredictable(value == earlier, run_start, position as u32);
        (*slot, earlier) = (run_start, value);
    }
    windows.each(&mut run.out, |window: &Window<'_>| {
        let run_start = run_starts[window.range.clone().next_back()?] as usize;
        let changed = run_start >= window.range.start || neighbours.previous(windows, window).is_none();
        changed.then(|| samples.unit.seconds(samples.timestamps[run_start.max(window.range.start)]))
    });
    Ok(())
}
