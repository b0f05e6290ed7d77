//! The settings of a rollup.

use std::sync::Arc;

use super::{Mode, Modifier};
use crate::error::Error;
use crate::function::{Argument, Class, Dialect, Function, Signature};
use crate::interrupt::Interrupt;
use crate::parameter::Parameter;
use crate::simd::Backend;
use crate::time::{Grid, TimeUnit};

/// Describes a [`Rollup`](crate::Rollup). Times and durations are in ticks of its [`unit`](Self::unit).
#[derive(Clone, Debug)]
#[must_use]
pub struct RollupBuilder {
    pub(crate) dialect: Dialect,
    pub(crate) function: Function,
    pub(crate) grid: Grid,
    pub(crate) unit: TimeUnit,
    pub(crate) window: Option<i64>,
    pub(crate) offset: i64,
    pub(crate) at: Option<i64>,
    pub(crate) lookback: Option<i64>,
    pub(crate) modifier: Option<Modifier>,
    pub(crate) mode: Mode,
    pub(crate) subquery: Option<Grid>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) outputs: Vec<String>,
    pub(crate) backend: Backend,
    pub(crate) interrupt: Option<Interrupt>,
}

impl RollupBuilder {
    pub(in crate::rollup) fn new(dialect: Dialect, function: Function, grid: Grid) -> Self {
        Self {
            dialect,
            function,
            grid,
            unit: TimeUnit::default(),
            window: None,
            offset: 0,
            at: None,
            lookback: None,
            modifier: None,
            mode: Mode::default(),
            subquery: None,
            parameters: Vec::new(),
            outputs: Vec::new(),
            backend: Backend::detect(),
            interrupt: None,
        }
    }

    /// The unit of the grid, the samples and all settings. Milliseconds by default.
    pub fn unit(self, unit: TimeUnit) -> Self {
        Self { unit, ..self }
    }

    /// The `w` of `m[w]`. MetricsQL may leave it out. PromQL's instant selector and `timestamp`
    /// have none.
    pub fn window(self, window: i64) -> Self {
        Self { window: Some(window), ..self }
    }

    /// The `offset` modifier: moves every window this far back in time, or ahead if it is negative.
    pub fn offset(self, offset: i64) -> Self {
        Self { offset, ..self }
    }

    /// The `@` modifier: every point reads the window that ends at `time`, less the offset.
    pub fn at(self, time: i64) -> Self {
        Self { at: Some(time), ..self }
    }

    /// How old a sample PromQL's instant and extended selectors accept. Five minutes by default.
    pub fn lookback(self, lookback: i64) -> Self {
        Self { lookback: Some(lookback), ..self }
    }

    /// Makes the selector `anchored` or `smoothed`.
    pub fn modifier(self, modifier: Modifier) -> Self {
        Self { modifier: Some(modifier), ..self }
    }

    /// Chooses MetricsQL's mode.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Says that the samples are a subquery's points on `inner`. MetricsQL's range mode then sees
    /// them all, even those after the end.
    pub fn subquery(self, inner: Grid) -> Self {
        Self { subquery: Some(inner), ..self }
    }

    /// Adds the next numeric argument: one number, or a vector with one per grid point.
    pub fn parameter(mut self, parameter: impl Into<Parameter>) -> Self {
        self.parameters.push(parameter.into());
        self
    }

    /// Names the one output to give, such as `"max"`; or adds a function to `aggr_over_time`.
    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.outputs.push(name.into());
        self
    }

    /// Overrides the detected back end.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Polls `should_stop` during long evaluations, and fails them with [`Error::Interrupted`].
    pub fn interrupt(self, should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { interrupt: Some(Interrupt(Arc::new(should_stop))), ..self }
    }

    pub(crate) fn unsupported(&self, reason: &'static str) -> Error {
        Error::Unsupported { function: self.function.name(), reason }
    }

    #[inline]
    pub(crate) fn lookback_or_default(&self) -> i64 {
        self.lookback.unwrap_or(self.unit.five_minutes())
    }

    /// The functions of `aggr_over_time`, with the names they were given by.
    pub(crate) fn aggregated_functions(&self) -> impl Iterator<Item = (&str, &'static Signature)> {
        let names = if self.function == Function::AggrOverTime { &self.outputs[..] } else { &[] };
        names.iter().filter_map(|name| Some((name.as_str(), aggregated_function(name)?)))
    }
}

/// The function that `aggr_over_time` knows by this `name`. It knows `outlier_iqr_over_time` only as
/// `iqr_over_time`.
pub(super) fn aggregated_function(name: &str) -> Option<&'static Signature> {
    let function = match name {
        "iqr_over_time" => Function::OutlierIqrOverTime,
        _ => Function::from_name(name).filter(|&function| function != Function::OutlierIqrOverTime)?,
    };
    let signature = Dialect::MetricsQl.signature(function)?;
    (signature.arguments() == [Argument::Series] && signature.class() != Class::MultiOutput)
        .then_some(signature)
}
