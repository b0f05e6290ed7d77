//! Which times a rollup evaluates, and which samples it can see from there.

use std::ops::RangeInclusive;

use super::{Mode, Modifier, RollupBuilder};
use crate::asof::WindowEdges;
use crate::function::{Dialect, Function, Signature};
use crate::samples::Samples;

/// The windows that a rollup evaluates, after `offset` and `@`, and how far around them it sees samples. It
/// covers the whole grid, or one point of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    /// The windows. Where MetricsQL leaves the window out, it is the step here, and each series may widen it.
    pub(crate) edges: WindowEdges,
    /// How far before a window's end a sample may lie, at most, and be seen.
    pub(crate) horizon: i64,
    /// How far after a window's end a sample may lie, at most, and be seen.
    pub(crate) lookahead: i64,
    /// MetricsQL: the step that its rules use. It is the grid's step, or five minutes in the per-point mode.
    pub(crate) nominal_step: i64,
    /// MetricsQL: the first and last time that the query sees.
    first_visible: i64,
    last_visible: i64,
    /// MetricsQL: whether this is an instant query, whose start is its end.
    pub(super) is_instant: bool,
    /// MetricsQL: whether each point has a horizon of its own.
    pub(crate) per_point: bool,
    /// The grid point whose parameters the first window takes.
    pub(crate) first_point: usize,
    /// The evaluation time less the window's end, in ticks.
    pub(crate) origin_shift: f64,
}

impl Frame {
    /// The frame and the timestamps that can affect its results, or `None` if any time computed from them
    /// could overflow.
    pub(super) fn new(
        settings: &RollupBuilder,
        signature: &Signature,
    ) -> Option<(Self, RangeInclusive<i64>)> {
        let grid = settings.grid;
        let five_minutes = settings.unit.five_minutes();
        let per_point = settings.dialect == Dialect::MetricsQl && settings.mode == Mode::PerPoint;
        let nominal_step = if per_point { five_minutes } else { grid.step() };
        let is_metricsql_range = settings.dialect == Dialect::MetricsQl && !per_point;
        let width;
        let horizon;
        let lookahead;
        match settings.dialect {
            Dialect::PromQl => {
                let lookback = settings.lookback_or_default();
                width = settings.window.unwrap_or(lookback);
                let behind =
                    if settings.modifier.is_some() && settings.window.is_some() { lookback } else { 0 };
                horizon = width.checked_add(behind)? - 1;
                lookahead = if settings.modifier == Some(Modifier::Smoothed) { lookback } else { 0 };
            }
            Dialect::MetricsQl => {
                width = settings.window.unwrap_or(nominal_step);
                let further = if signature.looks_further_back() { five_minutes } else { 0 };
                horizon = width.max(nominal_step).checked_add(further)?;
                lookahead = 0;
            }
        }

        let ahead = if settings.function == Function::RollupCandlestick { nominal_step } else { 0 };
        let window_end =
            |time: i64| settings.at.unwrap_or(time).checked_sub(settings.offset)?.checked_add(ahead);
        let first_end = window_end(grid.start())?;
        let requested_end = window_end(grid.end())?;
        let points = if settings.at.is_some() { 1 } else { grid.points() };
        let edges = WindowEdges::new(first_end, grid.step(), width, points);

        let sees_until = if is_metricsql_range { requested_end } else { edges.last_end() };
        let mut earliest = first_end.checked_sub(horizon)?;
        let mut latest = sees_until.checked_add(lookahead)?;
        if is_metricsql_range && let Some(inner) = settings.subquery {
            earliest = earliest.min(inner.start());
            latest = latest.max(inner.end());
        }

        // A gap limit, and a window widened to it, can exceed the visible span, but not by this much.
        // Multiplying by four first checks that twice the margin fits too.
        let margin = latest.checked_sub(earliest)?.checked_add(five_minutes)?.checked_mul(4)? / 2;
        earliest.checked_sub(margin)?;

        let origin_shift = (i128::from(grid.start()) - i128::from(first_end)) as f64;
        let is_instant = per_point || first_end == requested_end;
        let frame = Self {
            edges,
            horizon,
            lookahead,
            nominal_step,
            first_visible: earliest,
            last_visible: latest,
            is_instant,
            per_point,
            first_point: 0,
            origin_shift,
        };
        Some((frame, earliest..=latest))
    }

    /// The samples that a MetricsQL query sees.
    #[inline]
    pub(crate) fn visible<'a>(&self, samples: &Samples<'a>) -> Samples<'a> {
        samples.between(self.first_visible - 1, self.last_visible)
    }

    /// The frame of an instant query for one `point` of the grid in `settings`.
    pub(super) fn instant(self, settings: &RollupBuilder, point: usize) -> Self {
        let frame = Self { per_point: false, first_point: point, ..self };
        if settings.at.is_some() {
            let origin_shift = frame.origin_shift + point as f64 * settings.grid.step() as f64;
            return Self { origin_shift, ..frame };
        }
        let edges = frame.edges.slice(point..point + 1);
        Self { edges, first_visible: edges.end(0) - frame.horizon, last_visible: edges.end(0), ..frame }
    }
}
