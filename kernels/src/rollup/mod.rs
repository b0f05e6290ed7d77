//! A rollup over a grid: its settings, and the way from a series to its results.
//!
//! A series goes this way:
//!
//! 1. `builder` has turned the settings into a `checked` rollup, whose `frame` says which times are
//!    evaluated.
//! 2. `series` keeps the samples that the query sees, and cuts the grid into *tiles* that fit in the cache.
//! 3. The windows of each tile are searched, unless `shared` or `host_windows` has them already.
//! 4. `promql` or `metricsql` picks the function's formula, which writes the results.
//!
//! `mixed` adds histograms and start times, and `multi` the functions with several outputs. `fold` aggregates
//! across series, and `pack` speeds that up for short ones. `part` shares a long series between
//! threads, and `tile` evaluates one that does not fit in memory.

mod builder;
mod checked;
mod column;
mod fold;
mod frame;
mod gap_limit;
mod host_windows;
mod metricsql;
mod mixed;
mod multi;
mod pack;
mod part;
mod promql;
mod scratch;
mod series;
mod shared;
pub(crate) mod steady;
mod tile;
pub(crate) mod vmrange;

use std::ops::ControlFlow;

pub use builder::{Mode, Modifier, RollupBuilder};
pub use checked::Rollup;
pub use fold::Fold;
pub(crate) use frame::Frame;
pub use part::Part;
pub use scratch::Scratch;
pub(crate) use scratch::TileScratch;
pub(crate) use series::PreparedSeries;
pub use shared::SharedWindows;
pub use tile::Tile;

use self::host_windows::HostWindows;
use self::series::RankSource;
use crate::error::{Error, Result, expect_len};
use crate::function::Class;
use crate::points::{Points, PointsBuffer, PointsMut, expect_span};
use crate::samples::Samples;
use crate::simd::{Lanes, dispatch};

impl Rollup {
    /// Rolls up one series into `out`, which must have the grid's length.
    ///
    /// # Errors
    ///
    /// - [`Error::UnitMismatch`] if the samples are not in the rollup's [unit](Self::unit).
    /// - [`Error::Length`] unless `out` has the grid's length.
    /// - [`Error::Unsupported`] if the function has several outputs. Use
    ///   [`evaluate_outputs`](Self::evaluate_outputs) for those.
    /// - [`Error::DuplicateTimestamp`] if, in PromQL, two samples within the rollup's [reach](Self::reach)
    ///   share a timestamp.
    /// - [`Error::Parameter`] if a factor of `double_exponential_smoothing` is out of range at a point whose
    ///   window has a sample.
    /// - [`Error::Interrupted`] if the [interrupt check](RollupBuilder::interrupt) asks to stop.
    #[inline]
    pub fn evaluate(&self, samples: Samples<'_>, out: PointsMut<'_>, scratch: &mut Scratch) -> Result<()> {
        self.check(&samples, &out)?;
        self.evaluate_with(samples, RankSource::Searched(None), 0, out, scratch)
    }

    /// [`evaluate`](Self::evaluate) into the [`span`](Self::span) of the series, or a wider one. `out`
    /// holds the points from `first` on.
    ///
    /// ```
    /// # use windrow_kernels::*;
    /// let samples = Samples::new(&[700, 701], &[1.0, 3.0], TimeUnit::Milliseconds)?;
    /// let idelta = Rollup::builder(Dialect::PromQl, Function::Idelta, Grid::new(0, 99_999, 1)?)
    ///     .window(2)
    ///     .build()?;
    /// let span = idelta.span(700..=701);
    /// let mut out = PointsBuffer::new(span.len());
    /// idelta.evaluate_span(samples, span.start, out.as_points_mut(), &mut Scratch::new())?;
    /// assert!(span.len() < 100);
    /// assert_eq!(out.as_points().get(701 - span.start), Some(2.0));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::WrongSpan`] if `first` is no multiple of 64, or the points of `out` reach past the grid or do
    /// not cover the series' span. Otherwise as for [`evaluate`](Self::evaluate), but for the length of
    /// `out`.
    #[inline]
    pub fn evaluate_span(
        &self,
        samples: Samples<'_>,
        first: usize,
        out: PointsMut<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.evaluate_with(samples, RankSource::Searched(None), first, out, scratch)
    }

    /// Evaluates several rollups of one series. Consecutive rollups with equal windows share one search.
    ///
    /// ```
    /// # use windrow_kernels::*;
    /// let samples = Samples::new(&[10, 20], &[1.0, 3.0], TimeUnit::Milliseconds)?;
    /// let rollup = |function| {
    ///     Rollup::builder(Dialect::PromQl, function, Grid::new(20, 20, 1)?).window(20).build()
    /// };
    /// let min = rollup(Function::MinOverTime)?;
    /// let max = rollup(Function::MaxOverTime)?;
    /// let mut least = PointsBuffer::new(1);
    /// let mut greatest = PointsBuffer::new(1);
    /// let both = [(&min, least.as_points_mut()), (&max, greatest.as_points_mut())];
    /// Rollup::evaluate_together(samples, both, &mut Scratch::new())?;
    /// assert_eq!([least.to_vec(), greatest.to_vec()], [[Some(1.0)], [Some(3.0)]]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`evaluate`](Self::evaluate). It stops at the first rollup that fails.
    pub fn evaluate_together<'a>(
        samples: Samples<'_>,
        rollups: impl IntoIterator<Item = (&'a Self, PointsMut<'a>)>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let ranks = shared_search(&samples, scratch);
        for (rollup, out) in rollups {
            rollup.check(&samples, &out)?;
            rollup.evaluate_with(samples, ranks, 0, out, scratch)?;
        }
        Ok(())
    }

    /// [`evaluate_together`](Self::evaluate_together) into spans, each given with its first point.
    #[doc(hidden)]
    pub fn evaluate_spans<'a>(
        samples: Samples<'_>,
        rollups: impl IntoIterator<Item = (&'a Self, usize, PointsMut<'a>)>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let ranks = shared_search(&samples, scratch);
        for (rollup, first, out) in rollups {
            rollup.evaluate_with(samples, ranks, first, out, scratch)?;
        }
        Ok(())
    }

    /// [`evaluate`](Self::evaluate) for a host that has found each window already.
    ///
    /// `windows` holds one `(offset, length)` per grid point: the samples in `(T − window, T]`,
    /// after the offset. The offset of an empty window is ignored. Any other range is an error, so
    /// the results are always those of `evaluate`.
    ///
    /// ```
    /// # use windrow_kernels::*;
    /// let samples = Samples::new(&[10, 20, 30], &[1.0, 2.0, 4.0], TimeUnit::Milliseconds)?;
    /// let grid = Grid::new(20, 30, 10)?;
    /// let idelta = Rollup::builder(Dialect::PromQl, Function::Idelta, grid).window(20).build()?;
    /// let mut out = PointsBuffer::new(2);
    /// idelta.evaluate_windows(samples, &[(0, 2), (1, 2)], out.as_points_mut(), &mut Scratch::new())?;
    /// assert_eq!(out.to_vec(), [Some(1.0), Some(2.0)]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::WrongWindow`] if a range is not exactly the samples of its window; [`Error::Length`] unless
    /// there is one range per grid point; [`Error::Unsupported`] if the rollup has `@`; and the errors of
    /// [`evaluate`](Self::evaluate).
    pub fn evaluate_windows(
        &self,
        samples: Samples<'_>,
        windows: &[(u32, u32)],
        out: PointsMut<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let windows = HostWindows::new(self, samples.timestamps, windows)?;
        self.check(&samples, &out)?;
        self.evaluate_with(samples, RankSource::Host(&windows), 0, out, scratch)
    }

    /// Evaluates any function, and gives each output series that has a point to `emit`, with the value of its
    /// [label](crate::Signature::output_label). This is the only way to evaluate the multi-output functions,
    /// whose outputs come in no promised order.
    ///
    /// ```
    /// # use std::ops::ControlFlow;
    /// # use windrow_kernels::*;
    /// let samples = Samples::new(&[10, 20], &[1.0, 3.0], TimeUnit::Milliseconds)?;
    /// let grid = Grid::new(20, 20, 10)?;
    /// let rollup = Rollup::builder(Dialect::MetricsQl, Function::Rollup, grid).window(20).build()?;
    /// let mut outputs = Vec::new();
    /// rollup.evaluate_outputs(samples, &mut Scratch::new(), |label, points| {
    ///     outputs.push(format!("{}={}", label.unwrap(), points.get(0).unwrap()));
    ///     ControlFlow::Continue(())
    /// })?;
    /// assert_eq!(outputs, ["min=1", "max=3", "avg=2"]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Interrupted`] if `emit` breaks. Otherwise as for [`evaluate`](Self::evaluate), except that
    /// several outputs are allowed and there is no length to get wrong.
    pub fn evaluate_outputs(
        &self,
        samples: Samples<'_>,
        scratch: &mut Scratch,
        mut emit: impl FnMut(Option<&str>, Points<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        if samples.unit != self.settings.unit {
            return Err(Error::UnitMismatch);
        }
        let mut emit = |label: Option<&str>, points: Points<'_>| {
            if points.any() && emit(label, points).is_break() { Err(Error::Interrupted) } else { Ok(()) }
        };
        if self.signature.class() == Class::MultiOutput {
            return dispatch!(self.settings.backend, V => {
                multi::evaluate::<V>(self, samples, scratch, &mut emit)
            });
        }
        let mut only = scratch.take_row(self.grid().points());
        self.evaluate(samples, only.as_points_mut(), scratch)?;
        scratch.row = only;
        emit(None, scratch.row.as_points())
    }

    /// [`evaluate_outputs`](Self::evaluate_outputs), and then the outputs that MetricsQL lists for every
    /// series although they have no point. Its operator `default` can fill those.
    #[doc(hidden)]
    pub fn list_outputs(
        &self,
        samples: Samples<'_>,
        scratch: &mut Scratch,
        mut emit: impl FnMut(Option<&str>, Points<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut empty = multi::listed_outputs(self);
        self.evaluate_outputs(samples, scratch, |label, points| {
            empty.retain(|&listed| listed != label);
            emit(label, points)
        })?;
        for label in empty {
            if emit(label, PointsBuffer::new(self.grid().points()).as_points()).is_break() {
                return Err(Error::Interrupted);
            }
        }
        Ok(())
    }

    #[inline]
    fn check(&self, samples: &Samples<'_>, out: &PointsMut<'_>) -> Result<()> {
        self.check_series(samples)?;
        expect_len("output points", self.grid().points(), out.values.len())
    }

    #[inline]
    fn check_series(&self, samples: &Samples<'_>) -> Result<()> {
        if samples.unit != self.settings.unit {
            return Err(Error::UnitMismatch);
        }
        if self.signature.class() == Class::MultiOutput {
            let reason = "has several outputs, which only `evaluate_outputs` gives";
            return Err(self.settings.unsupported(reason));
        }
        Ok(())
    }

    /// Evaluates the points from `first` on.
    fn evaluate_with(
        &self,
        samples: Samples<'_>,
        ranks: RankSource<'_>,
        first: usize,
        out: PointsMut<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let len = out.values.len();
        self.check_series(&samples)?;
        expect_span(first, len, self.grid().points())?;
        if len < self.grid().points() {
            let needed = self.span_of(&samples);
            if !needed.is_empty() && (needed.start < first || first + len < needed.end) {
                return Err(Error::WrongSpan { first, len });
            }
        }
        dispatch!(self.settings.backend, V => {
            if self.needs_instants(&samples) {
                return self.evaluate_instants::<V>(samples, first, out, scratch);
            }
            let meter = self.meter();
            let mut series =
                PreparedSeries::prepare::<V>(self, &self.frame, samples, &mut scratch.series, &meter)?;
            series.ranks = ranks;
            series.evaluate::<V>(self.signature.function(), first, out, &mut scratch.tile, &meter)
        })
    }

    /// Evaluates each point from `first` on as an instant query of its own.
    fn evaluate_instants<V: Lanes>(
        &self,
        samples: Samples<'_>,
        first: usize,
        mut out: PointsMut<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let meter = self.meter();
        let mut value = [0.0];
        let mut validity = [0];
        out.clear();
        for slot in 0..out.values.len() {
            if slot == 0 || self.instants_differ() {
                let frame = self.instant(first + slot);
                let series =
                    PreparedSeries::prepare::<V>(self, &frame, samples, &mut scratch.series, &meter)?;
                let out = PointsMut { values: &mut value, validity: &mut validity };
                series.evaluate::<V>(self.signature.function(), 0, out, &mut scratch.tile, &meter)?;
            }
            out.set(slot, Points { values: &value, validity: &validity }.get(0));
        }
        Ok(())
    }
}

/// Lets the rollups of one series share a search, where they all see the same samples.
#[inline]
fn shared_search(samples: &Samples<'_>, scratch: &mut Scratch) -> RankSource<'static> {
    // Each function leaves out markers and NaNs by its own rule.
    let facts = samples.facts;
    let can_share = !facts.has_markers() && !facts.has_nans() && !facts.has_duplicates();
    RankSource::Searched(can_share.then(|| scratch.tile.search.new_series_id()))
}
