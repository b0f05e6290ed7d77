//! The settings of a rollup.

use std::ffi::c_char;

use windrow::kernels::Rollup;
use windrow::limits::MAX_POINTS;
use windrow::{Function, Grid};

use crate::cancellation::WindrowCancellation;
use crate::constants;
use crate::pointer::{optional, slice, text, texts};
use crate::status::{Result, WindrowStatus};

/// Describes a rollup. Times and durations are in ticks of `unit`.
#[repr(C)]
pub struct WindrowRollupOptions {
    /// `sizeof(WindrowRollupOptions)`.
    size: usize,
    /// The name in queries, such as `"rate"`.
    function: *const c_char,
    /// A `WINDROW_DIALECT_` constant.
    dialect: u32,
    /// A `WINDROW_UNIT_` constant.
    unit: u32,
    /// A `WINDROW_MODE_` constant.
    mode: u32,
    /// A `WINDROW_MODIFIER_` constant.
    modifier: u32,
    /// The first time of the grid.
    start: i64,
    /// No time of the grid is later.
    end: i64,
    /// The distance between two times.
    step: i64,
    /// The `w` of `m[w]`, or 0 for none.
    window: i64,
    /// How far to look back; or ahead, if negative.
    offset: i64,
    /// How old a sample PromQL's instant and extended selectors accept, or 0 for five minutes.
    lookback: i64,
    /// Optional: the time of the `@` modifier.
    at: *const i64,
    /// The numeric arguments, such as a quantile.
    parameters: *const f64,
    /// Their number.
    parameter_count: usize,
    /// The one output to give, such as `"max"`; or the functions of `aggr_over_time`.
    outputs: *const *const c_char,
    /// Their number.
    output_count: usize,
    /// Optional: it is polled during long evaluations. A short one may end without noticing it.
    cancellation: *const WindrowCancellation,
}

impl WindrowRollupOptions {
    /// The crate's contract must hold for the fields.
    pub(super) unsafe fn build(&self) -> Result<Rollup> {
        // SAFETY: the crate's contract covers these pointers, and nothing borrowed is kept.
        let (name, at, parameters, outputs, cancellation) = unsafe {
            (
                text("function", self.function)?,
                optional("at", self.at)?,
                slice("parameters", self.parameters, self.parameter_count)?,
                texts("outputs", self.outputs, self.output_count)?,
                optional("cancellation", self.cancellation)?,
            )
        };
        let unknown = || WindrowStatus::Argument.because(format_args!("unknown rollup {name:?}"));
        let function = Function::from_name(name).ok_or_else(unknown)?;
        let grid = Grid::new(self.start, self.end, self.step)?;
        let unit = constants::unit(self.unit)?;
        if grid.points() > MAX_POINTS {
            return Err(windrow::Error::Limit { what: "points", limit: MAX_POINTS }.into());
        }

        let mut builder = Rollup::builder(constants::dialect(self.dialect)?, function, grid);
        builder = builder.unit(unit).mode(constants::mode(self.mode)?).offset(self.offset);
        if self.window != 0 {
            builder = builder.window(self.window);
        }
        if self.lookback != 0 {
            builder = builder.lookback(self.lookback);
        }
        if let Some(modifier) = constants::modifier(self.modifier)? {
            builder = builder.modifier(modifier);
        }
        if let Some(&time) = at {
            builder = builder.at(time);
        }
        if let Some(cancellation) = cancellation {
            builder = builder.interrupt(cancellation.should_stop());
        }
        for &parameter in parameters {
            builder = builder.parameter(parameter);
        }
        for output in outputs {
            builder = builder.output(output);
        }
        Ok(builder.build()?)
    }
}
