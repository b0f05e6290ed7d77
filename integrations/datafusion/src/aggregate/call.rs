//! From the constant arguments of `promql_rollup` to a rollup.

use std::sync::Arc;

use datafusion::common::{Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use windrow::kernels::{self, Modifier, Rollup, RollupBuilder};
use windrow::time::{parse_duration, parse_time};
use windrow::{Dialect, Function, Grid, TimeUnit};

use super::points::RollUp;
use super::time_unit;
use crate::arguments;
use crate::error::bad_argument;

pub(super) const USAGE: &str = "(timestamp, value, function, range, start, end, step [, argument...])";
pub(super) const LEAST_CONSTANTS: usize = 5;

pub(super) fn read(dialect: Dialect, call: &AccumulatorArgs<'_>) -> Result<RollUp> {
    let constants = call.exprs.iter().skip(2).map(constant).collect::<Result<Vec<_>>>()?;
    let [function, range, start, end, step, rest @ ..] = &constants[..] else {
        return plan_err!("a rollup takes {USAGE}");
    };
    let name = arguments::text("function", function)?;
    let function =
        Function::from_name(name).ok_or_else(|| plan_datafusion_err!("unknown rollup {name:?}"))?;
    let (grid_ms, unit) = (arguments::grid(start, end, step)?, time_unit(call.expr_fields[0].data_type()));
    let grid =
        Grid::new(ticks(grid_ms.start(), unit)?, ticks(grid_ms.end(), unit)?, ticks(grid_ms.step(), unit)?);

    let mut builder = Rollup::builder(dialect, function, grid.map_err(bad_argument)?).unit(unit);
    builder = with_range(builder, arguments::text("range", range)?, unit)?;
    for argument in rest {
        builder = match argument.try_as_str().flatten() {
            Some(output) => builder.output(output),
            None => builder.parameter(arguments::number("rollup's parameter", argument)?),
        };
    }
    Ok(RollUp { rollup: builder.build().map_err(bad_argument)?, dialect, unit, grid_ms })
}

fn constant(argument: &Arc<dyn PhysicalExpr>) -> Result<&ScalarValue> {
    let literal = argument.downcast_ref::<Literal>().map(Literal::value);
    literal.ok_or_else(|| plan_datafusion_err!("a rollup's settings must be constants, unlike {argument}"))
}

/// Applies `[window] [anchored | smoothed] [offset duration] [@ time]`. The query parser cannot
/// read this, since SQL users may also write `1.5h`, or a date after the `@`.
fn with_range(mut builder: RollupBuilder, range: &str, unit: TimeUnit) -> Result<RollupBuilder> {
    let invalid = || plan_datafusion_err!("the range must be like '5m' or '5m offset 1h', not {range:?}");
    let signed_duration = |text: &str| match text.strip_prefix('-') {
        Some(magnitude) => parse_duration(magnitude).map(|ms| -ms),
        None => parse_duration(text),
    };
    let mut words = range.split_whitespace().peekable();
    if let Some(window) = words.peek().copied().and_then(parse_duration) {
        builder = builder.window(ticks(window, unit)?);
        words.next();
    }
    if let Some(modifier) = words.peek().copied().and_then(Modifier::from_name) {
        builder = builder.modifier(modifier);
        words.next();
    }
    if words.next_if_eq(&"offset").is_some() {
        builder = builder.offset(ticks(words.next().and_then(signed_duration).ok_or_else(invalid)?, unit)?);
    }
    if words.next_if_eq(&"@").is_some() {
        builder = builder.at(ticks(words.next().and_then(parse_time).ok_or_else(invalid)?, unit)?);
    }
    words.next().map_or(Ok(builder), |_| Err(invalid()))
}

fn ticks(ms: i64, unit: TimeUnit) -> Result<i64> {
    ms.checked_mul(unit.per_millisecond()).ok_or_else(|| bad_argument(kernels::Error::TimeOverflow))
}
