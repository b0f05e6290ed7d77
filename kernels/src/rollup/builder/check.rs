//! From settings to a rollup that has been checked.

use super::settings::aggregated_function;
use super::{Modifier, RollupBuilder};
use crate::error::{Error, Result, expect_len, expect_positive};
use crate::function::{Argument, CANDLESTICK_OUTPUTS, Dialect, Function, ROLLUP_OUTPUTS, Signature};
use crate::rollup::{Frame, Rollup};

impl RollupBuilder {
    /// Checks the settings against the function table and the range of 64-bit time.
    ///
    /// # Errors
    ///
    /// - [`Error::Unsupported`] if the dialect lacks the function, a required window is missing, or the
    ///   function does not take the given window, lookback, modifier or outputs.
    /// - [`Error::NotPositive`] if the window or the lookback is zero or negative.
    /// - [`Error::Length`] if the number of parameters is wrong, or a vector of them does not have one value
    ///   per grid point.
    /// - [`Error::TooManyPoints`] if the grid has more than [`Rollup::MAX_POINTS`].
    /// - [`Error::TimeOverflow`] if the grid, with its offset and window, comes too near the limits of an
    ///   `i64`.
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

    fn check_window(&self) -> Result<()> {
        expect_positive("lookback", self.lookback_or_default())?;
        let is_instant = self.function.takes_lookback();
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
        let expected = if arguments.contains(&Argument::Scalars) {
            self.parameters.len().max(1)
        } else {
            arguments.iter().filter(|&&argument| argument == Argument::Scalar).count()
        };
        expect_len("parameters", expected, self.parameters.len())?;
        for parameter in &self.parameters {
            parameter.check_len(self.grid.points())?;
        }
        Ok(())
    }

    fn check_outputs(&self, signature: &Signature) -> Result<()> {
        let arguments = signature.arguments();
        if arguments.contains(&Argument::Functions) {
            let all_known = self.outputs.iter().all(|name| aggregated_function(name).is_some());
            if self.outputs.is_empty() || !all_known {
                return Err(self.unsupported("takes the names of rollup functions that have no parameter"));
            }
        } else if arguments.contains(&Argument::Output) {
            let (known, reason) = match self.function {
                Function::RollupCandlestick => {
                    (&CANDLESTICK_OUTPUTS[..], "gives only \"open\", \"close\", \"low\" and \"high\"")
                }
                _ => (&ROLLUP_OUTPUTS[..], "gives only \"min\", \"max\" and \"avg\""),
            };
            let is_known = |name: &String| known.iter().any(|(known, _)| known == name);
            if self.outputs.len() > 1 || !self.outputs.iter().all(is_known) {
                return Err(self.unsupported(reason));
            }
        } else if !self.outputs.is_empty() {
            return Err(self.unsupported("has no outputs to choose from"));
        }
        Ok(())
    }
}
