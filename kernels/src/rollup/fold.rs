//! Aggregating a rollup across series.

use super::pack::{self, Packing};
use super::{Rollup, Scratch, SharedWindows};
use crate::error::{Result, expect_len};
use crate::function::Dialect;
use crate::histogram::Notes;
use crate::mixed::{HistogramPoints, MixedSamples};
use crate::points::PointsMut;
use crate::reduce::Accumulator;
use crate::samples::Samples;
use crate::simd::dispatch_widest;

/// Adds a rollup of one series after another to an accumulator.
///
/// The result has the same bits as calling [`Rollup::evaluate`] and [`Accumulator::add`] on each series, and
/// comes faster for short series. It is complete only after [`finish`](Self::finish).
///
/// ```
/// use windrow_kernels::reduce::{Accumulator, Reducer};
/// use windrow_kernels::{Backend, Dialect, Function, Grid, PointsBuffer, Rollup, Samples, Scratch, TimeUnit};
///
/// let rollup =
///     Rollup::builder(Dialect::PromQl, Function::Idelta, Grid::new(10, 10, 1)?).window(20).build()?;
/// let mut sum = Accumulator::new(Reducer::Sum, Dialect::PromQl, 1, Backend::detect());
/// let mut scratch = Scratch::new();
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
    /// `None` if every series must be evaluated on its own.
    packing: Option<Packing>,
}

impl Rollup {
    /// Starts adding this rollup of some series to `accumulator`.
    ///
    /// The accumulator aggregates by the rules of its own dialect and mode, which need not be the rollup's.
    pub fn fold<'a>(&'a self, accumulator: &'a mut Accumulator, scratch: &'a mut Scratch) -> Fold<'a> {
        // Packed results bypass `Accumulator::add`, which checks the length and applies the dialect's rule
        // for NaN.
        let can_pack =
            accumulator.points() == self.grid().points() && accumulator.dialect() == self.settings.dialect;
        scratch.pack.clear();
        let packing = if can_pack { Packing::of(self) } else { None };
        Fold { rollup: self, accumulator, scratch, packing }
    }
}

impl Fold<'_> {
    /// Names a series that will be added soon, as [`Scratch::prefetch`] does. If series are short, name
    /// one that is several ahead, since each is done before the next could arrive.
    #[inline(always)]
    pub fn prefetch(&mut self, following: &Samples<'_>) {
        if following.len() > pack::MOST_SAMPLES {
            self.scratch.prefetch(following);
        } else {
            following.prefetch();
        }
    }

    /// [`prefetch`](Self::prefetch) for a series that has the timestamps of `windows`.
    #[doc(hidden)]
    #[inline]
    pub fn prefetch_shared(&mut self, windows: &SharedWindows<'_>, following: &Samples<'_>) {
        if following.len() > pack::MOST_SAMPLES {
            windows.prefetch(following, self.scratch);
        } else {
            following.prefetch();
        }
    }

    /// Adds the rollup of one series. A short series may be held back, to be evaluated together with others.
    ///
    /// # Errors
    ///
    /// [`Error::Length`](crate::Error::Length) unless the accumulator has the grid's number of points, and
    /// the errors of [`Rollup::evaluate`].
    #[inline(always)]
    pub fn add(&mut self, samples: Samples<'_>) -> Result<()> {
        self.pack_or_add(None, samples)
    }

    /// [`add`](Self::add) for a series that has the timestamps of `windows`.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`](crate::Error::Unsupported) unless `windows` came from
    /// [`share_windows`](Rollup::share_windows) on the very rollup of this fold: a clone counts as another
    /// rollup. Otherwise as for [`add`](Self::add).
    #[inline]
    pub fn add_shared(&mut self, windows: &SharedWindows<'_>, samples: Samples<'_>) -> Result<()> {
        if !windows.belong_to(self.rollup) {
            return Err(self.rollup.settings.unsupported("cannot use the shared windows of another rollup"));
        }
        self.pack_or_add(Some(windows), samples)
    }

    #[inline(always)]
    fn pack_or_add(&mut self, windows: Option<&SharedWindows<'_>>, samples: Samples<'_>) -> Result<()> {
        if samples.len() > pack::MOST_SAMPLES || !self.try_pack(samples) {
            return self.add_alone(windows, samples);
        }
        if self.scratch.pack.is_full() { self.flush() } else { Ok(()) }
    }

    /// Tries to add a short series to the pack, where it waits to be evaluated with others. Returns `false`
    /// if it must be evaluated on its own.
    #[inline(always)]
    fn try_pack(&mut self, mut samples: Samples<'_>) -> bool {
        let rollup = self.rollup;
        let Some(packing) = &self.packing else {
            return false;
        };
        if samples.unit != rollup.settings.unit || samples.facts.has_duplicates() {
            return false;
        }
        let Scratch { pack, series, .. } = &mut *self.scratch;
        if rollup.settings.dialect == Dialect::MetricsQl {
            samples = rollup.frame.visible(&samples);
        }
        let samples = samples.without(rollup.unwanted(), rollup.settings.backend, &mut series.filtered);
        dispatch_widest!(rollup.settings.backend, V => pack.add::<V>(packing, samples))
    }

    fn add_alone(&mut self, windows: Option<&SharedWindows<'_>>, samples: Samples<'_>) -> Result<()> {
        self.add_in_span(&samples, |rollup, first, out, scratch| match windows {
            Some(windows) => windows.evaluate_span(samples, first, out, scratch),
            None => rollup.evaluate_span(samples, first, out, scratch),
        })
    }

    /// Lets `evaluate` write the results in the span of `samples`, and adds them. `evaluate` is given the
    /// span's first point.
    #[inline(always)]
    fn add_in_span(
        &mut self,
        samples: &Samples<'_>,
        evaluate: impl FnOnce(&Rollup, usize, PointsMut<'_>, &mut Scratch) -> Result<()>,
    ) -> Result<()> {
        self.flush()?;
        expect_len("points", self.accumulator.points(), self.rollup.grid().points())?;
        let span = self.rollup.span_of(samples);
        let mut row = std::mem::take(&mut self.scratch.span);
        let mut out = row.room(span.len());
        evaluate(self.rollup, span.start, out.reborrow(), self.scratch)?;
        self.accumulator.add_span(span.start, out.as_points())?;
        self.scratch.span = row;
        Ok(())
    }

    /// Adds one series that `evaluate` computes, for instance in [parts](Rollup::split).
    ///
    /// # Errors
    ///
    /// Any error of `evaluate`; [`Error::Length`](crate::Error::Length) unless the accumulator has the grid's
    /// number of points; and the errors of [`finish`](Self::finish), since the series that were held back are
    /// added first.
    #[inline]
    pub fn add_with<E: From<crate::Error>>(
        &mut self,
        evaluate: impl FnOnce(&Rollup, PointsMut<'_>, &mut Scratch) -> Result<(), E>,
    ) -> Result<(), E> {
        self.flush()?;
        let mut row = self.scratch.take_row(self.rollup.grid().points());
        row.as_points_mut().clear();
        evaluate(self.rollup, row.as_points_mut(), self.scratch)?;
        self.accumulator.add(row.as_points())?;
        self.scratch.row = row;
        Ok(())
    }

    /// Adds one series that has histograms or start times. `histograms` is working memory.
    ///
    /// # Errors
    ///
    /// [`Error::Length`](crate::Error::Length) unless the accumulator has the grid's number of points, and
    /// the errors of [`Rollup::evaluate_mixed`].
    pub fn add_mixed(
        &mut self,
        samples: MixedSamples<'_>,
        histograms: &mut HistogramPoints,
    ) -> Result<Notes> {
        let mut notes = Notes::default();
        self.add_in_span(&samples.all, |rollup, first, out, scratch| {
            notes = rollup.evaluate_mixed_span(samples, first, out, histograms, scratch)?;
            Ok(())
        })?;
        notes.extend(self.accumulator.add_histograms(histograms)?);
        Ok(notes)
    }

    /// The [`Accumulator::histogram_bytes`] of the series added so far.
    #[doc(hidden)]
    pub fn histogram_bytes(&self) -> usize {
        self.accumulator.histogram_bytes()
    }

    /// Adds the series that are still held back.
    ///
    /// # Errors
    ///
    /// Passes on any error from evaluating those series. Bad input is not among them: a series that would be
    /// refused is never held back, so [`add`](Self::add) has reported it.
    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }

    #[inline]
    fn flush(&mut self) -> Result<()> {
        let Scratch { pack, tile, .. } = &mut *self.scratch;
        if pack.is_empty() {
            Ok(())
        } else {
            pack.flush(self.rollup, self.accumulator, &mut tile.search, &mut tile.buffers)
        }
    }
}
