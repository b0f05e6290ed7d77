//! Aggregating an edge rollup of many short series, by evaluating them as one long one.
//!
//! A short series spends its time waiting: each of search, formula and fold needs the one before.
//! Moved by whole steps to lie end to end, the series share no window, and each phase is one loop.

use super::{Rollup, Scratch, Series};
use crate::asof::Edges;
use crate::buffer::room;
use crate::error::Result;
use crate::function::{Dialect, Function};
use crate::points::{Points, PointsMut, WORD, validity_words};
use crate::reduce::{Accumulator, Stretch};
use crate::samples::{Facts, Samples};
use crate::simd::{LANES, Lanes, Ticks, dispatch, vectorized};

/// A longer series is as fast on its own.
const MOST_SAMPLES_EACH: usize = 64;

/// A series' points then fit in a validity word, wherever in a vector they start.
const MOST_POINTS_EACH: i64 = (WORD - LANES) as i64;

/// With this many samples and points, a pack still fits in the first-level cache.
const FULL: usize = 1024;

/// With a longer step, packed times could overflow.
const MOST_STEP: i64 = 1 << 48;

#[derive(Debug, Default)]
pub(super) struct Pack {
    timestamps: Vec<i64>,
    values: Vec<f64>,
    samples: usize,
    points: usize,
    facts: Facts,
    stretches: Vec<Stretch>,
    results: Vec<f64>,
    validity: Vec<u64>,
}

/// Adds a rollup of one series after another to an accumulator.
///
/// The result has the bits of [`Rollup::evaluate`] and [`Accumulator::add`] on each series, and is
/// faster where series are short. It is complete only after [`finish`](Self::finish).
///
/// ```
/// use windrow_kernels::reduce::{Accumulator, Reducer};
/// use windrow_kernels::{Backend, Dialect, Function, Grid, PointsBuffer, Rollup, Samples, Scratch, TimeUnit};
///
/// let rollup = Rollup::builder(Dialect::PromQl, Function::Idelta, Grid::new(10, 10, 1)?).window(20).build()?;
/// let (mut sum, mut scratch) = (Accumulator::new(Reducer::Sum, Dialect::PromQl, 1, Backend::detect()), Scratch::new());
/// let mut fold = rollup.fold(&mut sum, &mut scratch);
/// for values in [[1.0, 2.0], [5.0, 8.0]] {
///     fold.add(Samples::new(&[0, 10], &values, TimeUnit::Milliseconds)?)?;
/// }
/// fold.finish()?;
///
/// let mut out = PointsBuffer::new(1);
/// sum.finish(out.as_points_mut())?;
/// assert_eq!(out.to_vec(), [Some(4.0)]);
/// # Ok::<(), windrow_kernels::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "series are added only by `finish`"]
pub struct Fold<'a> {
    rollup: &'a Rollup,
    accumulator: &'a mut Accumulator,
    scratch: &'a mut Scratch,
    can_pack: bool,
}

impl Rollup {
    /// Starts adding this rollup of some series to `accumulator`.
    pub fn fold<'a>(&'a self, accumulator: &'a mut Accumulator, scratch: &'a mut Scratch) -> Fold<'a> {
        use Function::*;
        let (settings, edges) = (&self.settings, self.frame.edges);
        // These see nothing outside the window, and no time but differences.
        let can_pack = matches!(
            settings.function,
            Rate | Increase
                | Delta
                | Irate
                | Idelta
                | InstantSelector
                | FirstOverTime
                | LastOverTime
                | CountOverTime
                | PresentOverTime
        ) && settings.dialect == Dialect::PromQl
            && settings.modifier.is_none()
            && settings.at.is_none()
            && edges.step <= MOST_STEP
            && edges.width / edges.step < MOST_POINTS_EACH
            && accumulator.points() == edges.points;
        scratch.pack.clear();
        Fold { rollup: self, accumulator, scratch, can_pack }
    }
}

impl Fold<'_> {
    /// See [`Scratch::expect`].
    #[inline]
    pub fn expect(&mut self, following: &Samples<'_>) {
        self.scratch.expect(following);
    }

    /// Adds one series.
    #[inline]
    pub fn add(&mut self, samples: Samples<'_>) -> Result<()> {
        let is_short = self.can_pack && samples.len() <= MOST_SAMPLES_EACH;
        if is_short && dispatch!(self.rollup.settings.backend, V => vectorized!(V, self.pack::<V>(samples))) {
            let pack = &self.scratch.pack;
            return if pack.samples + pack.points < FULL { Ok(()) } else { self.flush() };
        }
        self.add_with(|rollup, out, scratch| rollup.evaluate(samples, out, scratch))
    }

    /// Adds one series that `evaluate` computes, for instance in [parts](Rollup::split).
    pub fn add_with<E: From<crate::Error>>(
        &mut self,
        evaluate: impl FnOnce(&Rollup, PointsMut<'_>, &mut Scratch) -> Result<(), E>,
    ) -> Result<(), E> {
        self.flush()?;
        self.with_results(self.rollup.grid().points(), |fold, mut out| {
            evaluate(fold.rollup, out.reborrow(), fold.scratch)?;
            Ok(fold.accumulator.add(out.as_points())?)
        })
    }

    /// Adds the series that are still held back.
    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }

    /// Says whether it took the series.
    #[inline(always)]
    fn pack<V: Lanes>(&mut self, samples: Samples<'_>) -> bool {
        let (rollup, scratch, edges) = (self.rollup, &mut *self.scratch, self.rollup.frame.edges);
        if samples.unit != rollup.settings.unit || samples.facts.has_duplicates() {
            return false;
        }
        std::mem::take(&mut scratch.piece.next_series).limited(MOST_SAMPLES_EACH).load();
        let samples = samples.without(rollup.unwanted(), &mut scratch.series.filtered);
        let (Some(&oldest), Some(&newest)) = (samples.timestamps.first(), samples.timestamps.last()) else {
            return true;
        };
        let Some((first, lead, points)) = place(edges, oldest, newest) else {
            return false;
        };
        let pack = &mut scratch.pack;
        let (rows, shift) = (
            pack.samples..pack.samples + samples.len(),
            (pack.points as i64 * edges.step + lead).wrapping_sub(oldest),
        );
        let (timestamps, values) = (room(&mut pack.timestamps, rows.end), room(&mut pack.values, rows.end));
        let has_drop = copy::<V>(samples, shift, &mut timestamps[rows.clone()], &mut values[rows.clone()]);
        if has_drop && matches!(rollup.settings.function, Function::Rate | Function::Increase) {
            return false;
        }
        let on_grid = first.max(0)..(first + points).min(edges.points as i64);
        if !on_grid.is_empty() {
            let from = pack.points + (on_grid.start - first) as usize;
            pack.stretches.push(Stretch {
                from,
                to: on_grid.start as usize,
                len: (on_grid.end - on_grid.start) as usize,
            });
            (pack.samples, pack.points) = (rows.end, pack.points + points as usize);
            pack.facts = pack.facts.joined(samples.facts, false);
        }
        true
    }

    #[inline]
    fn flush(&mut self) -> Result<()> {
        if self.scratch.pack.stretches.is_empty() {
            return Ok(());
        }
        let flushed = self.with_results(self.scratch.pack.points + LANES, |fold, mut out| {
            let (rollup, Scratch { pack, piece, .. }) = (fold.rollup, &mut *fold.scratch);
            let (timestamps, values) = (&pack.timestamps[..pack.samples], &pack.values[..pack.samples]);
            let samples = Samples { timestamps, values, unit: rollup.settings.unit, facts: pack.facts };
            let Edges { step, width, .. } = rollup.frame.edges;
            let series = Series::packed(rollup, Edges::new(0, step, width, out.values.len()), samples);
            piece.search.forget();
            dispatch!(rollup.settings.backend, V => {
                series.evaluate_piece::<V>(rollup.settings.function, 0, out.reborrow(), piece, &rollup.meter())
            })?;
            fold.accumulator.add_stretches(Points { values: out.values, validity: out.validity }, &pack.stretches);
            Ok(())
        });
        self.scratch.pack.clear();
        flushed
    }

    /// Lends `work` room for this many `points`.
    #[inline(always)]
    fn with_results<R>(&mut self, points: usize, work: impl FnOnce(&mut Self, PointsMut<'_>) -> R) -> R {
        let pack = &mut self.scratch.pack;
        let (mut results, mut words) =
            (std::mem::take(&mut pack.results), std::mem::take(&mut pack.validity));
        let (values, validity) = (room(&mut results, points), room(&mut words, validity_words(points)));
        let outcome = work(self, PointsMut { values, validity });
        (self.scratch.pack.results, self.scratch.pack.validity) = (results, words);
        outcome
    }
}

impl Pack {
    /// It starts with a vector of empty points, so that a stretch can be read from a little before it.
    fn clear(&mut self) {
        (self.samples, self.points, self.facts) = (0, LANES, Facts::default());
        self.stretches.clear();
    }
}

/// The first point whose window would end at or after the `oldest` sample if the grid had no ends, the
/// time from that end to the sample, and how many points pass before the `newest` has left the windows.
#[inline(always)]
fn place(edges: Edges, oldest: i64, newest: i64) -> Option<(i64, i64, i64)> {
    let before_grid = edges.end(0).checked_sub(oldest).filter(|ticks| ticks.unsigned_abs() < 1 << 62)?;
    let (first, lead) = (-before_grid.div_euclid(edges.step), -before_grid.rem_euclid(edges.step));
    let seen = newest.checked_sub(oldest)?.checked_add(lead + edges.width.max(edges.step))?;
    let points = (seen as u64).div_ceil(edges.step as u64) as i64;
    (points <= MOST_POINTS_EACH).then_some((first, lead, points))
}

/// Copies `samples` with their times moved, and says whether a value is below the one before it.
#[inline(always)]
fn copy<V: Lanes>(samples: Samples<'_>, shift: i64, timestamps: &mut [i64], values: &mut [f64]) -> bool {
    (timestamps[0], values[0]) = (samples.timestamps[0].wrapping_add(shift), samples.values[0]);
    if samples.len() <= LANES {
        return (1..samples.len()).fold(false, |has_drop, at| {
            (timestamps[at], values[at]) = (samples.timestamps[at].wrapping_add(shift), samples.values[at]);
            has_drop | (values[at] < values[at - 1])
        });
    }
    let mut drops = V::mask(false);
    // The last vector overlaps the one before it, which spares a scalar tail.
    for at in (1..samples.len()).step_by(LANES).map(|at| at.min(samples.len() - LANES)) {
        let (times, quad) = (Ticks::<V>::load(samples.timestamps, at), V::load(samples.values, at));
        timestamps[at..at + LANES].copy_from_slice(&(times + Ticks::splat(shift)).to_array());
        values[at..at + LANES].copy_from_slice(&quad.to_array());
        drops = drops | quad.lt(V::load(samples.values, at - 1));
    }
    drops.any()
}
