//! The settings of a rollup, and their validation.

use std::sync::Arc;

use super::{Frame, Rollup};
use crate::error::{Error, Result, expect_len, expect_positive};
use crate::function::{Argument, Class, Dialect, Function, Signature};
use crate::interrupt::Interrupt;
use crate::parameter::Parameter;
use crate::simd::Backend;
use crate::time::{Grid, TimeUnit};

/// How MetricsQL, whose answers depend on the query's range, treats a grid. PromQL ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// As VictoriaMetrics's range query.
    #[default]
    Range,
    /// Each point as its instant query with a step of five minutes, which is how rules are
    /// evaluated. No point depends on the rest of the grid.
    PerPoint,
}

crate::named_enum! {
    /// PromQL's extended range selectors.
    pub enum Modifier {
        Anchored = "anchored",
        Smoothed = "smoothed",
    }
}

/// Describes a [`Rollup`]. Times and durations are in ticks of its [`unit`](Self::unit).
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
    pub(super) fn new(dialect: Dialect, function: Function, grid: Grid) -> Self {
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

    /// Looks this far back; or ahead, if negative.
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

    /// Checks the settings against the function table and the range of 64-bit time.
    pub fn build(self) -> Result<Rollup> {
        let signature =
            self.dialect.signature(self.function).ok_or(self.unsupported("is not in this dialect"))?;
        self.grid.expect_few_points()?;
        self.check_window()?;
        self.check_modifier()?;
        self.check_parameters(signature)?;
        self.check_outputs(signature)?;
        let (frame, reach) = Frame::new(&self, signature).ok_or(Error::TimeOverflow)?;
        let removes_resets = signature.removes_resets()
            || self.aggregated_functions().any(|(_, inner)| inner.removes_resets());
        Ok(Rollup { settings: self, signature, frame, reach, removes_resets })
    }

    pub(crate) fn unsupported(&self, reason: &'static str) -> Error {
        Error::Unsupported { function: self.function.name(), reason }
    }

    #[inline]
    pub(crate) fn lookback_or_default(&self) -> i64 {
        self.lookback.unwrap_or(self.unit.five_minutes())
    }

    fn check_window(&self) -> Result<()> {
        expect_positive("lookback", self.lookback_or_default())?;
        let is_instant = matches!(self.function, Function::InstantSelector | Function::Timestamp);
        match (self.dialect, self.window) {
            (Dialect::MetricsQl, _) if self.lookback.is_some() => {
                Err(self.unsupported("takes no lookback in MetricsQL"))
            }
            (Dialect::PromQl, Some(_)) if is_instant => Err(self.unsupported("takes no window")),
            (Dialect::PromQl, None) if !is_instant => Err(self.unsupported("needs a window")),
            (_, Some(window)) => expect_positive("window", window).map(drop),
            (_, None) => Ok(()),
        }
    }

    fn check_modifier(&self) -> Result<()> {
        use Function::{Changes, Delta, Increase, InstantSelector, Rate, Resets};
        match (self.dialect, self.modifier, self.function) {
            (_, None, _)
            | (Dialect::PromQl, Some(Modifier::Anchored), Rate | Increase | Delta | Changes | Resets)
            | (Dialect::PromQl, Some(Modifier::Smoothed), Rate | Increase | Delta | InstantSelector) => {
                Ok(())
            }
            (_, Some(Modifier::Anchored), _) => Err(self.unsupported("does not accept an anchored selector")),
            (_, Some(Modifier::Smoothed), _) => Err(self.unsupported("does not accept a smoothed selector")),
        }
    }

    fn check_parameters(&self, signature: &Signature) -> Result<()> {
        let arguments = signature.arguments();
        let expected = match arguments.contains(&Argument::Scalars) {
            true => self.parameters.len().max(1),
            false => arguments.iter().filter(|&&argument| argument == Argument::Scalar).count(),
        };
        expect_len("parameters", expected, self.parameters.len())?;
        self.parameters.iter().try_for_each(|parameter| parameter.check_len(self.grid.points()))
    }

    fn check_outputs(&self, signature: &Signature) -> Result<()> {
        let arguments = signature.arguments();
        let reason = if arguments.contains(&Argument::Functions) {
            let all_known = self.outputs.iter().all(|name| aggregated_function(name).is_some());
            (self.outputs.is_empty() || !all_known)
                .then_some("takes the names of rollup functions that have no parameter")
        } else if arguments.contains(&Argument::Output) {
            let (known, reason) = match self.function {
                Function::RollupCandlestick => {
                    (&super::multi::CANDLE[..], "gives only \"open\", \"close\", \"low\" and \"high\"")
                }
                _ => (&super::multi::SUMMARY[..], "gives only \"min\", \"max\" and \"avg\""),
            };
            let is_known = |name: &String| known.iter().any(|(known, _)| known == name);
            (self.outputs.len() > 1 || !self.outputs.iter().all(is_known)).then_some(reason)
        } else {
            (!self.outputs.is_empty()).then_some("has no outputs to choose from")
        };
        reason.map_or(Ok(()), |reason| Err(self.unsupported(reason)))
    }

    /// The functions of `aggr_over_time`, with the names they were given by.
    pub(crate) fn aggregated_functions(&self) -> impl Iterator<Item = (&str, &'static Signature)> {
        let names = self.outputs.iter().filter(|_| self.function == Function::AggrOverTime);
        names.filter_map(|name| Some((name.as_str(), aggregated_function(name)?)))
    }
}

fn aggregated_function(name: &str) -> Option<&'static Signature> {
    let function = match name {
        "iqr_over_time" => Function::OutlierIqrOverTime,
        _ => Function::from_name(name).filter(|&function| function != Function::OutlierIqrOverTime)?,
    };
    let signature = Dialect::MetricsQl.signature(function)?;
    (signature.arguments() == [Argument::Series] && signature.class() != Class::MultiOutput)
        .then_some(signature)
}
