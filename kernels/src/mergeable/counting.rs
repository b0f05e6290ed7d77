//! MetricsQL's functions that count samples or moves.

use super::prefix_counts::PrefixCounts;
use super::walk::{self, Move, TINY_MOVE};
use crate::asof::Window;
use crate::buffer::room;
use crate::edge::WindowContext;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::pane::states::Comparison;
use crate::parameter::Scalars;
use crate::simd::{Lanes, Mask, Scalar, inlined};

/// How many of a window's values pass a comparison; or, `as_share`, what fraction of them.
pub(crate) fn matching<V: Lanes>(
    evaluation: &mut Evaluation<'_, V>,
    comparison: Comparison,
    as_share: bool,
) -> Result<()> {
    match evaluation.parameter(0) {
        Scalars::Constant(threshold) => {
            count(evaluation, as_share, inlined!(|value: V| comparison.holds(value, V::splat(threshold))))
        }
        thresholds => evaluation.walk(|window| {
            let threshold = Scalar(thresholds.get(window.point));
            let count = window
                .values
                .iter()
                .filter(|&&value| comparison.holds(Scalar(value), threshold).any())
                .count();
            count as f64 / if as_share { window.values.len() as f64 } else { 1.0 }
        }),
    }
}

/// `stale_samples_over_time`. Other NaNs have been removed, so any NaN here is a marker.
pub(crate) fn markers<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let has_markers = evaluation.windows.samples.facts.has_markers();
    count(evaluation, false, inlined!(|value: V| value.is_nan() & V::mask(has_markers)))
}

#[inline(always)]
fn count<V: Lanes>(
    evaluation: &mut Evaluation<'_, V>,
    as_share: bool,
    is_counted: impl Fn(V) -> V,
) -> Result<()> {
    let counts = PrefixCounts::new(
        evaluation.windows,
        &mut evaluation.buffers.counts,
        inlined!(|_, value: V| is_counted(value)),
    )?;
    evaluation.windows.write_vectors(
        &mut evaluation.out,
        #[inline(always)]
        move |windows| {
            let count = counts.count::<V>(windows.first(), windows.last().next());
            (if as_share { count / windows.count() } else { count }, windows.holds_at_least(1))
        },
    );
    Ok(())
}

/// What the window's first value is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Baseline {
    /// Nothing: counting starts at the window's second value.
    First,
    /// The sample before the window, if it is within the gap limit.
    Previous,
    /// The sample before the window, however old. If there is none, the first value counts as a move.
    Before,
}

/// `changes`, `resets` and their like: how often the value makes the `counted` move.
pub(crate) fn moves<V: Lanes>(
    evaluation: &mut Evaluation<'_, V>,
    counted: Move,
    baseline: Baseline,
) -> Result<()> {
    let neighbours = evaluation.query.neighbours;
    let counts = PrefixCounts::new(
        evaluation.windows,
        &mut evaluation.buffers.counts,
        inlined!(|earlier: V, later: V| match counted {
            Move::Any => !later.eq(earlier),
            Move::Up => later.gt(earlier),
            Move::Down => later.lt(earlier),
        }),
    )?;
    evaluation.windows.write_vectors(
        &mut evaluation.out,
        #[inline(always)]
        move |windows| {
            let context = WindowContext::<V>::new(windows, neighbours, None);
            let inside = counts.count::<V>(windows.first().next(), windows.last().next());
            let entering = counts.count::<V>(windows.first(), windows.first().next());
            match baseline {
                Baseline::First => (inside, windows.holds_at_least(1)),
                Baseline::Previous => {
                    context.or_zero_after_previous(inside + (entering & context.has_previous()))
                }
                Baseline::Before => {
                    context.or_zero_after_previous(inside + context.has_before().select(entering, V::one()))
                }
            }
        },
    );

    let windows = evaluation.windows;
    // Tiny moves add up against a held value, so a window that has one must be walked.
    let tiny = PrefixCounts::new(
        windows,
        &mut evaluation.buffers.counts,
        inlined!(|earlier: V, later: V| {
            (later - earlier).abs().lt(V::splat(TINY_MOVE) * later.abs()) & !later.eq(earlier)
        }),
    )?;
    if tiny.total() == 0 {
        return Ok(());
    }
    windows.walk_where(
        &mut evaluation.out,
        |window, _| tiny.between(window.range.start, window.range.end) > 0,
        |window| {
            let (held, first_value_counts) = match baseline {
                Baseline::First => (None, 0.0),
                Baseline::Previous => (neighbours.previous(windows, window), 0.0),
                Baseline::Before => (neighbours.before(windows, window), 1.0),
            };
            Some(match held {
                Some(held) => walk::count_moves(counted, held, window.values),
                None => {
                    first_value_counts + walk::count_moves(counted, window.values[0], &window.values[1..])
                }
            })
        },
    )
}

/// `tlast_change_over_time`: the time at which the run of equal values that ends a window began.
pub(crate) fn last_change<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let windows = evaluation.windows;
    let neighbours = evaluation.query.neighbours;
    let samples = windows.samples;
    let run_starts = room(&mut evaluation.buffers.counts, samples.len());
    let mut run_start = 0;
    let mut earlier = f64::NAN;
    for (position, (slot, &value)) in run_starts.iter_mut().zip(samples.values).enumerate() {
        run_start = std::hint::select_unpredictable(value == earlier, run_start, position as u32);
        *slot = run_start;
        earlier = value;
    }
    windows.write_each(&mut evaluation.out, |window: &Window<'_>| {
        let run_start = run_starts[window.range.clone().next_back()?] as usize;
        let changed = run_start >= window.range.start || neighbours.previous(windows, window).is_none();
        changed.then(|| samples.unit.seconds(samples.timestamps[run_start.max(window.range.start)]))
    });
    Ok(())
}
