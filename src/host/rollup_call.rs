//! One rollup as SQL calls it: `promql_rollup(timestamp, value, function, range, start, end, step, …)`.

use std::ops::{ControlFlow, RangeInclusive};

use windrow_kernels::{
    Class, Dialect, Facts, Function, Grid, Modifier, Points, Rollup, RollupBuilder, Samples, Scratch,
    TimeUnit,
};

use super::constant::{Constant, query_grid};
use crate::error::{Error, Result};
use crate::series::{Duplicates, SampleCopy, sort_rows};
use crate::stop::{Cancellation, Stop};
use crate::time::{parse_duration, parse_time, to_ticks};

/// A rollup with all its settings, which takes the samples of a series in any order.
#[derive(Clone, Debug)]
pub struct RollupCall {
    rollup: Rollup,
    dialect: Dialect,
    grid_ms: Grid,
}

/// Working memory for [`RollupCall::evaluate`], to keep from one series to the next.
#[derive(Debug, Default)]
pub struct RollupScratch {
    kernel: Scratch,
    sorted: SampleCopy,
}

impl RollupCall {
    /// How SQL calls a rollup.
    pub const USAGE: &str = "(timestamp, value, function, range, start, end, step [, argument...])";

    /// The rollup that the `constants` after the two columns describe, for timestamps in `unit`. Its range is
    /// `[window] [anchored | smoothed] [offset duration] [@ time]`.
    ///
    /// # Errors
    ///
    /// If the dialect has no such function, or a constant does not fit it.
    pub fn new(dialect: Dialect, constants: &[Constant], unit: TimeUnit) -> Result<Self> {
        Self::build(dialect, constants, unit, None)
    }

    /// Like [`new`](Self::new), for evaluations that fail soon after `cancellation` is triggered.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn cancellable(
        dialect: Dialect,
        constants: &[Constant],
        unit: TimeUnit,
        cancellation: Cancellation,
    ) -> Result<Self> {
        Self::build(dialect, constants, unit, Some(Stop { cancellation: Some(cancellation), deadline: None }))
    }

    fn build(dialect: Dialect, constants: &[Constant], unit: TimeUnit, stop: Option<Stop>) -> Result<Self> {
        let [function, range, start, end, step, arguments @ ..] = constants else {
            return Err(Error::Argument(format!("a rollup takes {}", Self::USAGE)));
        };
        let function = function.text("function")?;
        let range = range.text("range")?;
        let grid_ms = query_grid(start, end, step)?;
        let function = Function::from_name(function)
            .ok_or_else(|| Error::Argument(format!("unknown rollup {function:?}")))?;
        let ticks = |ms: i64| to_ticks(ms, unit);
        let grid = Grid::new(ticks(grid_ms.start())?, ticks(grid_ms.end())?, ticks(grid_ms.step())?)?;
        let mut builder = with_range(Rollup::builder(dialect, function, grid).unit(unit), range, unit)?;
        for argument in arguments {
            builder = match argument {
                Constant::Text(name) => builder.output(name),
                other => builder.parameter(other.number("rollup's parameter")?),
            };
        }
        if let Some(stop) = stop {
            builder = builder.interrupt(move || stop.check().is_err());
        }
        Ok(Self { rollup: builder.build()?, dialect, grid_ms })
    }

    /// The times of the points, in milliseconds.
    pub fn grid_ms(&self) -> Grid {
        self.grid_ms
    }

    /// The timestamps that can affect the result.
    pub fn reach(&self) -> RangeInclusive<i64> {
        self.rollup.reach()
    }

    /// Whether it gives several outputs, each with a label.
    pub fn has_labels(&self) -> bool {
        self.rollup.signature().class() == Class::MultiOutput
    }

    /// Gives `emit` each output of one series. Sorted samples are read in place, and if the caller has
    /// validated them and gives their `facts`, they are not validated again.
    ///
    /// PromQL counts identical samples once. MetricsQL keeps all, and of those at one time the smaller is
    /// first.
    ///
    /// # Errors
    ///
    /// If the columns differ in length, or if in PromQL two values have the same time. If `emit` breaks,
    /// the error is that the kernel was interrupted.
    pub fn evaluate(
        &self,
        timestamps: &[i64],
        values: &[f64],
        facts: Option<Facts>,
        scratch: &mut RollupScratch,
        emit: impl FnMut(Option<&str>, Points<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        let unit = self.rollup.unit();
        let RollupScratch { kernel, sorted } = scratch;
        let validated = match facts {
            Some(facts) => Samples::with_facts(timestamps, values, unit, facts),
            None => Samples::new(timestamps, values, unit),
        };
        let samples = match validated {
            Ok(samples) if !samples.facts().has_duplicates() => samples,
            Ok(_) | Err(windrow_kernels::Error::Unsorted { .. }) => {
                sorted.clear();
                sorted.extend_from_slices(timestamps, values);
                sort_rows(&mut sorted.timestamps, &mut sorted.values);
                if self.dialect == Dialect::PromQl {
                    remove_repeats(sorted);
                }
                sorted.samples(unit)?
            }
            Err(error) => return Err(error.into()),
        };
        Ok(self.rollup.evaluate_outputs(samples, kernel, emit)?)
    }
}

/// Leaves one of each run of identical samples. The kernel refuses those that only have the same time.
fn remove_repeats(sorted: &mut SampleCopy) {
    if let Ok(samples) = sorted.samples(TimeUnit::default())
        && samples.facts().has_duplicates()
    {
        let mut deduplicated = SampleCopy::default();
        if Duplicates::Refuse.deduplicate(&samples, &mut deduplicated).is_ok() {
            *sorted = deduplicated;
        }
    }
}

/// The query parser cannot read a range, since SQL users may also write `1.5h`, or a date after the `@`.
fn with_range(mut builder: RollupBuilder, range: &str, unit: TimeUnit) -> Result<RollupBuilder> {
    let invalid = || Error::Argument(format!("the range must be like '5m' or '5m offset 1h', not {range:?}"));
    let signed_duration = |text: &str| match text.strip_prefix('-') {
        Some(magnitude) => parse_duration(magnitude).map(|ms| -ms),
        None => parse_duration(text),
    };
    let mut words = range.split_whitespace().peekable();
    if let Some(window) = words.peek().copied().and_then(parse_duration) {
        builder = builder.window(to_ticks(window, unit)?);
        words.next();
    }
    if let Some(modifier) = words.peek().copied().and_then(Modifier::from_name) {
        builder = builder.modifier(modifier);
        words.next();
    }
    if words.next_if_eq(&"offset").is_some() {
        builder =
            builder.offset(to_ticks(words.next().and_then(signed_duration).ok_or_else(invalid)?, unit)?);
    }
    if words.next_if_eq(&"@").is_some() {
        builder = builder.at(to_ticks(words.next().and_then(parse_time).ok_or_else(invalid)?, unit)?);
    }
    if words.next().is_some() {
        return Err(invalid());
    }
    Ok(builder)
}
