//! Aggregating a rollup across series.

use super::{Rollup, Scratch};
use crate::edge::pack::{self, Pack};
use crate::error::Result;
use crate::filter::Unwanted;
use crate::function::{Dialect, Function};
use crate::points::PointsMut;
use crate::reduce::Accumulator;
use crate::samples::Samples;
use crate::simd::{dispatch, vectorized};
use crate::upcoming::Lines;

/// Adds a rollup of one series after another to an accumulator.
///
/// The result has the bits of [`Rollup::evaluate`] and [`Accumulator::add`] on each series, and is
/// faster for rates of short series. It is complete only after [`finish`](Self::finish).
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
        let (settings, points) = (&self.settings, self.grid().points());
        let can_pack = matches!(settings.function, Function::Rate | Function::Increase)
            && (settings.dialect, settings.modifier, settings.at) == (Dialect::PromQl, None, None)
            && Pack::suits(self.frame.edges)
            && accumulator.points() == points;
        scratch.pack.clear();
        Fold { rollup: self, accumulator, scratch, can_pack }
    }
}

impl Fold<'_> {
    /// Names a series that will be added soon, as [`Scratch::prefetch`] does: the next one, or the
    /// sixteenth from here if series are short.
    #[inline(always)]
    pub fn prefetch(&mut self, following: &Samples<'_>) {
        if !self.can_pack || following.len() > pack::MOST_SAMPLES {
            return self.scratch.prefetch(following);
        }
        let queue = &mut self.scratch.pack.following;
        if queue.len() > 2 * pack::SERIES {
            queue.drain(..).for_each(Lines::load);
        }
        queue.extend([Lines::of(following.timestamps), Lines::of(following.values)]);
    }

    /// Adds one series.
    #[inline(always)]
    pub fn add(&mut self, samples: Samples<'_>) -> Result<()> {
        let is_short = self.can_pack && samples.len() <= pack::MOST_SAMPLES;
        let is_valid = samples.unit == self.rollup.settings.unit && !samples.facts.has_duplicates();
        if is_short && is_valid && self.pack(samples.timestamps, samples.values, samples.facts) {
            return Ok(());
        }
        self.add_with(|rollup, out, scratch| rollup.evaluate(samples, out, scratch))
    }

    /// Adds one series that `evaluate` computes, for instance in [parts](Rollup::split).
    #[inline]
    pub fn add_with<E: From<crate::Error>>(
        &mut self,
        evaluate: impl FnOnce(&Rollup, PointsMut<'_>, &mut Scratch) -> Result<(), E>,
    ) -> Result<(), E> {
        if !self.scratch.pack.stretches.is_empty() {
            self.flush();
        }
        let mut row = self.scratch.take_row(self.rollup.grid().points());
        row.as_points_mut().clear();
        evaluate(self.rollup, row.as_points_mut(), self.scratch)?;
        self.accumulator.add(row.as_points())?;
        self.scratch.row = row;
        Ok(())
    }

    /// Adds the series that are still held back.
    pub fn finish(mut self) -> Result<()> {
        self.flush();
        Ok(())
    }

    /// Says whether it took the series, which comes in parts so that it stays in registers.
    fn pack(&mut self, timestamps: &[i64], values: &[f64], facts: crate::Facts) -> bool {
        let (rollup, Scratch { pack, series, .. }) = (self.rollup, &mut *self.scratch);
        let samples = Samples { timestamps, values, unit: rollup.settings.unit, facts };
        let Samples { timestamps, values, .. } =
            samples.without(Unwanted::Markers, rollup.settings.backend, &mut series.filtered);
        let edges = &rollup.frame.edges;
        let is_taken = dispatch!(rollup.settings.backend, V => vectorized!(V, pack.add::<V>(timestamps, values, *edges)));
        if pack.stretches.len() == pack::SERIES {
            self.flush();
        }
        is_taken
    }

    fn flush(&mut self) {
        let (settings, edges, pack) =
            (&self.rollup.settings, self.rollup.frame.edges, &mut self.scratch.pack);
        if !pack.stretches.is_empty() {
            let per_second = settings.function == Function::Rate;
            dispatch!(settings.backend, V => vectorized!(V, pack.evaluate::<V>(edges, settings.unit, per_second)));
            self.accumulator.add_stretches(&pack.results, &pack.stretches);
        }
        pack.clear();
    }
}
