//! A rollup whose settings have been checked, and what follows from them for every series.

use std::ops::RangeInclusive;

use super::{Frame, RollupBuilder};
use crate::error::MAX_POINTS;
use crate::function::{Class, Dialect, Function, Signature};
use crate::interrupt::Meter;
use crate::parameter::Scalars;
use crate::samples::Samples;
use crate::time::{Grid, TimeUnit};

/// One rollup function on one grid, checked and ready for any number of series.
///
/// See the [crate's example](crate).
#[derive(Clone, Debug)]
pub struct Rollup {
    pub(crate) settings: RollupBuilder,
    pub(crate) signature: &'static Signature,
    /// The whole grid; or, with `@`, its one instant.
    pub(crate) frame: Frame,
    pub(super) reach: RangeInclusive<i64>,
    /// Whether the function, or one that it aggregates, has MetricsQL remove counter resets.
    pub(super) removes_resets: bool,
}

impl Rollup {
    /// The most points on its grid.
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

    /// The timestamps that can affect a result. A host need not read any others.
    pub fn reach(&self) -> RangeInclusive<i64> {
        self.reach.clone()
    }

    #[inline]
    pub(crate) fn meter(&self) -> Meter<'_> {
        Meter::new(self.settings.interrupt.as_ref())
    }

    /// Whether each point must be evaluated as a query of its own.
    #[inline]
    pub(crate) fn needs_instants(&self, samples: &Samples<'_>) -> bool {
        // Corrections by infinite amounts, and rewritten values, depend on all that a point sees.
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

    /// Whether the instants can have different results. MetricsQL's `@` copies one result.
    pub(crate) fn instants_differ(&self) -> bool {
        let settings = &self.settings;
        let varies = settings
            .parameters
            .iter()
            .any(|parameter| matches!(parameter.starting_at(0), Scalars::PerPoint(_)));
        match settings.dialect {
            _ if settings.at.is_none() => true,
            Dialect::PromQl => varies || settings.function == Function::PredictLinear,
            Dialect::MetricsQl => varies && self.frame.per_point,
        }
    }
}
