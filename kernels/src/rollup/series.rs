//! One series on its way to a formula: what is visible, in which pieces, and where the windows are.

use super::gap_limit::gap_limit;
use super::host_windows::HostWindows;
use super::scratch::SeriesScratch;
use super::{Frame, PieceScratch, Rollup, metricsql, promql};
use crate::asof::{Edges, Ticket, Windows};
use crate::edge::{Neighbours, remove_resets};
use crate::error::Result;
use crate::evaluation::{Evaluation, Query};
use crate::filter::{SampleBuffer, Unwanted};
use crate::function::{Dialect, Function};
use crate::interrupt::Meter;
use crate::parameter::Parameter;
use crate::points::{PointsMut, WORD};
use crate::rank::rank;
use crate::samples::Samples;
use crate::simd::{LANES, Lanes};
use crate::upcoming::{Pending, Upcoming};

/// A piece has at most this many points and about this many samples, so that its working set
/// stays in the second-level cache, and one long series gives threads work to share.
const PIECE_POINTS: usize = 4096;
const PIECE_SAMPLES: usize = 1 << 16;

/// But it spans at least this many windows, since each piece reads one window twice.
const PIECE_WINDOWS: usize = 8;

/// With more samples a point, most timestamps are never read, so none are loaded ahead.
const PRELOADED_PER_POINT: usize = 8;

/// How many points make a piece, for a series with this many visible `samples`.
#[inline(always)]
pub(super) fn piece_len(edges: Edges, samples: usize) -> usize {
    let mut len = PIECE_POINTS;
    if samples > PIECE_SAMPLES {
        len = len.min(edges.points.div_ceil(samples / PIECE_SAMPLES));
    }
    len.max(edges.steps_per_window().saturating_mul(PIECE_WINDOWS)).next_multiple_of(WORD)
}

/// A series with everything decided that depends on the whole query.
#[derive(Clone, Copy)]
pub(crate) struct Series<'a> {
    pub(crate) rollup: &'a Rollup,
    pub(crate) frame: &'a Frame,
    /// The frame's, unless this series widens the window.
    pub(crate) edges: Edges,
    pub(crate) samples: Samples<'a>,
    pub(crate) neighbours: Neighbours,
    /// The rollup's, unless this is one of several outputs.
    pub(crate) parameters: &'a [Parameter],
    pub(super) host_windows: Option<&'a HostWindows<'a>>,
    /// Set where other functions of the same samples may have the same windows.
    pub(super) ticket: Option<Ticket>,
}

impl<'a> Series<'a> {
    #[inline(always)]
    pub(crate) fn prepare<V: Lanes>(
        rollup: &'a Rollup,
        frame: &'a Frame,
        samples: Samples<'a>,
        scratch: &'a mut SeriesScratch,
        meter: &Meter<'_>,
    ) -> Result<Self> {
        let horizon = frame.per_point.then_some(frame.horizon);
        let neighbours =
            Neighbours { gap_limit: frame.nominal_step, horizon, corrected: rollup.removes_resets };
        let mut series = Self {
            rollup,
            frame,
            edges: frame.edges,
            samples,
            neighbours,
            parameters: &rollup.settings.parameters,
            host_windows: None,
            ticket: None,
        };
        if series.is_metricsql_range() {
            series.prepare_metricsql::<V>(scratch, meter)?;
        } else {
            series.samples = series.visible_from(frame.edges);
        }
        if rollup.settings.dialect == Dialect::PromQl {
            series.samples.expect_distinct_timestamps()?;
        }
        Ok(series)
    }

    /// The gap limit and the reset corrections come from all visible samples, whatever the pieces.
    #[inline(always)]
    fn prepare_metricsql<V: Lanes>(
        &mut self,
        scratch: &'a mut SeriesScratch,
        meter: &Meter<'_>,
    ) -> Result<()> {
        let Self { rollup, frame, .. } = *self;
        self.samples = frame.visible(&self.samples).without(
            self.unwanted(),
            rollup.settings.backend,
            &mut scratch.filtered,
        );
        if rollup.removes_resets {
            self.samples = remove_resets::<V>(self.samples, &mut scratch.corrected, meter)?;
        }
        if !frame.is_instant {
            self.neighbours.gap_limit =
                gap_limit::<V>(self.samples.timestamps, frame.nominal_step, self.samples.unit);
        }
        if rollup.settings.window.is_none() && rollup.signature.widens_window() {
            let width = frame.nominal_step.max(self.neighbours.gap_limit);
            self.edges = Edges::new(frame.edges.end(0), frame.edges.step, width, frame.edges.points);
        }
        Ok(())
    }

    #[inline(always)]
    fn is_metricsql_range(&self) -> bool {
        self.rollup.settings.dialect == Dialect::MetricsQl && !self.frame.per_point
    }

    #[inline(always)]
    fn unwanted(&self) -> Unwanted {
        let (settings, sees_markers) = (&self.rollup.settings, self.rollup.signature.sees_markers());
        match settings.dialect {
            Dialect::PromQl if sees_markers && settings.modifier.is_none() => Unwanted::Nothing,
            Dialect::PromQl => Unwanted::Markers,
            Dialect::MetricsQl if sees_markers => Unwanted::Nans,
            Dialect::MetricsQl => Unwanted::MarkersAndNans,
        }
    }

    #[inline(always)]
    fn visible_from(&self, edges: Edges) -> Samples<'a> {
        self.samples.between(edges.end(0) - self.frame.horizon - 1, edges.last_end() + self.frame.lookahead)
    }

    /// Each piece's first point and output.
    #[inline(always)]
    pub(super) fn pieces<'o>(
        &self,
        out: PointsMut<'o>,
    ) -> impl Iterator<Item = (usize, PointsMut<'o>)> + use<'o> {
        let len = piece_len(self.edges, self.samples.len());
        out.into_chunks(len).enumerate().map(move |(index, out)| (index * len, out))
    }

    /// Evaluates a single-output `function`, which need not be the rollup's own.
    #[inline(always)]
    pub(crate) fn evaluate<V: Lanes>(
        &self,
        function: Function,
        mut out: PointsMut<'_>,
        scratch: &mut PieceScratch,
        meter: &Meter<'_>,
    ) -> Result<()> {
        let is_absent = function == Function::AbsentOverTime;
        let function = if is_absent { Function::PresentOverTime } else { function };
        if out.values.len() <= PIECE_POINTS && self.samples.len() <= PIECE_SAMPLES {
            self.evaluate_piece::<V>(function, 0, out.reborrow(), scratch, meter)?;
        } else {
            for (first, out) in self.pieces(out.reborrow()) {
                self.evaluate_piece::<V>(function, first, out, scratch, meter)?;
            }
        }
        if is_absent {
            for point in 0..out.values.len() {
                out.set(point, out.as_points().get(point).is_none().then_some(1.0));
            }
        }
        Ok(())
    }

    pub(super) fn evaluate_piece<V: Lanes>(
        &self,
        function: Function,
        first: usize,
        mut out: PointsMut<'_>,
        scratch: &mut PieceScratch,
        meter: &Meter<'_>,
    ) -> Result<()> {
        out.clear();
        let edges = self.edges.slice(first..first + out.values.len());
        let samples = self.piece_samples(edges, &mut scratch.filtered);
        meter.charge(edges.points + samples.len() / 16)?;
        let (Some(&oldest), Some(&newest)) = (samples.timestamps.first(), samples.timestamps.last()) else {
            return Ok(());
        };
        let upcoming = &Pending::new(if samples.len() > PRELOADED_PER_POINT * (edges.points + 8) {
            Upcoming::default()
        } else if first + edges.points < self.edges.points {
            Upcoming::of(&self.samples.between(newest, i64::MAX)).limited(samples.len())
        } else {
            std::mem::take(&mut scratch.next_series).limited(2 * samples.len())
        });
        let live = edges.meeting(oldest, newest);
        if live.is_empty() {
            return Ok(());
        }
        let slot = live.start;
        let edges = edges.slice(slot..edges.points.min(slot + live.len().next_multiple_of(LANES)));
        let ranks = match self
            .host_windows
            .and_then(|host| host.within(samples.timestamps, edges.width, first + slot))
        {
            Some(bounds) => scratch.search.adopt(edges, bounds),
            None => scratch.search.run::<V>(samples.timestamps, edges, self.ticket, upcoming),
        };
        let windows = Windows { samples, edges, ranks, slot, meter, upcoming };
        let settings = &self.rollup.settings;
        let query = Query {
            dialect: settings.dialect,
            neighbours: self.neighbours,
            origin_shift: self.frame.origin_shift,
            parameters: self.parameters,
            first_point: self.frame.first_point + first + slot,
        };
        let mut evaluation = Evaluation::<V>::new(query, &windows, out, &mut scratch.buffers);
        match settings.dialect {
            Dialect::PromQl => promql::evaluate(settings, function, &mut evaluation),
            Dialect::MetricsQl => {
                let corrects_each_point = self.frame.per_point && self.rollup.removes_resets;
                let resets =
                    if corrects_each_point { scratch.resets.find::<V>(&samples, meter)? } else { None };
                metricsql::evaluate(settings, function, &mut evaluation, resets)
            }
        }
    }

    /// The samples that the windows at `edges` can see.
    #[inline(always)]
    fn piece_samples<'b>(&self, edges: Edges, buffer: &'b mut SampleBuffer) -> Samples<'b>
    where
        'a: 'b,
    {
        if self.is_metricsql_range() {
            let (start, end) = (
                rank(self.samples.timestamps, edges.start(0)),
                rank(self.samples.timestamps, edges.last_end()),
            );
            return self.samples.slice(start.saturating_sub(1)..self.samples.len().min(end + 1));
        }
        let visible = if edges.points == self.edges.points { self.samples } else { self.visible_from(edges) };

        visible.without(self.unwanted(), self.rollup.settings.backend, buffer)
    }
}
