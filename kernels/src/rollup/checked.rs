//! A rollup whose settings have been checked, and what follows from them for every series.

use std::ops::{Range, RangeInclusive};

use super::gap_limit::most_gap_limit;
use super::{Frame, RollupBuilder};
use crate::error::MAX_POINTS;
use crate::filter::Unwanted;
use crate::function::{Class, Dialect, Function, Signature};
use crate::interrupt::Meter;
use crate::parameter::{Parameter, Scalars};
use crate::points::WORD;
use crate::samples::Samples;
use crate::simd::LANES;
use crate::time::{Grid, TimeUnit};

/// One rollup function on one grid, checked and ready for any number of series.
///
/// See the [crate's example](crate).
#[derive(Clone, Debug)]
pub struct Rollup {
    pub(crate) settings: RollupBuilder,
    pub(crate) signature: &'static Signature,
    /// The times that are evaluated: the whole grid or, with `@`, its one instant.
    pub(crate) frame: Frame,
    pub(super) reach: RangeInclusive<i64>,
    /// Whether the function, or one that it aggregates, has MetricsQL remove counter resets.
    pub(super) removes_resets: bool,
}

impl Rollup {
    /// The most points that a rollup's grid may have.
    pub const MAX_POINTS: usize = MAX_POINTS;

    /// Starts to describe `function` on `grid`.
    pub fn builder(dialect: Dialect, function: Function, grid: Grid) -> RollupBuilder {
        RollupBuilder::new(dialect, function, grid)
    }

    /// The times of the results.
    pub const fn grid(&self) -> Grid {
        self.settings.grid
    }

    /// The unit of the grid and the samples.
    pub const fn unit(&self) -> TimeUnit {
        self.settings.unit
    }

    /// The function's row in the function table.
    pub const fn signature(&self) -> &'static Signature {
        self.signature
    }

    /// The rollup's *reach*: the timestamps that can affect a result. A host need not read any others.
    pub fn reach(&self) -> RangeInclusive<i64> {
        self.reach.clone()
    }

    /// The *span* of a series that has samples only at the times `lifetime`: a range of points outside
    /// which it has no result. A span starts at a multiple of 64, as a validity word does.
    ///
    /// With [`evaluate_span`](Self::evaluate_span), a short-lived series costs time and memory for its
    /// own points, however long the grid is.
    #[inline]
    pub fn span(&self, lifetime: RangeInclusive<i64>) -> Range<usize> {
        let (oldest, newest) = lifetime.into_inner();
        let mut edges = self.frame.edges;
        if self.settings.at.is_some() || self.signature.function() == Function::AbsentOverTime {
            return 0..self.grid().points();
        }
        if self.widens_window() && !self.frame.is_instant {
            let visible = newest.min(*self.reach.end()).saturating_sub(oldest.max(*self.reach.start()));
            let longest_interval = visible.max(self.frame.nominal_step);
            edges = edges.widened(most_gap_limit(longest_interval, self.settings.unit));
        }
        let live = edges.points_overlapping(oldest, newest);
        if live.is_empty() || oldest > newest {
            return 0..0;
        }
        // Formulas write whole vectors.
        live.start / WORD * WORD..edges.points.min(live.end + LANES - 1)
    }

    /// The span of these `samples`.
    #[inline]
    pub(super) fn span_of(&self, samples: &Samples<'_>) -> Range<usize> {
        let oldest = samples.timestamps.first().copied().unwrap_or(i64::MAX);
        let newest = samples.timestamps.last().copied().unwrap_or(i64::MIN);
        self.span(oldest..=newest)
    }

    /// Whether the window was left out, and MetricsQL widens it to each series' gap limit.
    #[inline]
    pub(super) fn widens_window(&self) -> bool {
        self.settings.window.is_none() && self.signature.widens_window()
    }

    /// The kinds of sample that the function does not see.
    #[inline(always)]
    pub(super) fn unwanted(&self) -> Unwanted {
        let sees_markers = self.signature.sees_markers();
        match self.settings.dialect {
            Dialect::PromQl if sees_markers && self.settings.modifier.is_none() => Unwanted::Nothing,
            Dialect::PromQl => Unwanted::Markers,
            Dialect::MetricsQl if sees_markers => Unwanted::Nans,
            Dialect::MetricsQl => Unwanted::MarkersAndNans,
        }
    }

    #[inline]
    pub(crate) fn meter(&self) -> Meter<'_> {
        Meter::new(self.settings.interrupt.as_ref())
    }

    /// Whether each point must be evaluated as a query of its own.
    #[inline]
    pub(crate) fn needs_instants(&self, samples: &Samples<'_>) -> bool {
        // Corrections by infinite amounts, and the values that `rollup_*` functions rewrite, depend on all
        // the samples that a point sees.
        let depends_on_horizon = || {
            let extreme = samples.facts.has_infinities() || samples.facts.has_huge_values();
            self.signature.class() == Class::MultiOutput || (self.removes_resets && extreme)
        };
        self.settings.at.is_some() || (self.frame.per_point && depends_on_horizon())
    }

    /// The frame of an instant query for one grid point.
    pub(crate) fn instant(&self, point: usize) -> Frame {
        self.frame.instant(&self.settings, point)
    }

    /// Whether points that are evaluated one by one can have different results. With `@` they share a window,
    /// and mostly one result can be copied to all.
    pub(crate) fn instants_differ(&self) -> bool {
        let settings = &self.settings;
        if settings.at.is_none() {
            return true;
        }
        let is_per_point = |parameter: &Parameter| matches!(parameter.starting_at(0), Scalars::PerPoint(_));
        let varies = settings.parameters.iter().any(is_per_point);
        match settings.dialect {
            Dialect::PromQl => varies || settings.function == Function::PredictLinear,
            Dialect::MetricsQl => varies && self.frame.per_point,
        }
    }
}
