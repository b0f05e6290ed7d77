//! From the constant arguments of `promql_rollup` to a rollup.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use windrow::Dialect;
use windrow::host::{RollupArgument, RollupCall};

use crate::arguments;
use crate::error::bad_argument;
use crate::rows::time_unit;

pub(super) const USAGE: &str = "(timestamp, value, function, range, start, end, step [, argument...])";
pub(super) const LEAST_CONSTANTS: usize = 5;

/// The rollup that the `arguments` of a call describe. The first of them has this `time_type`.
pub(super) fn read(
    dialect: Dialect,
    arguments: &[Arc<dyn PhysicalExpr>],
    time_type: &DataType,
) -> Result<RollupCall> {
    let constants = arguments.iter().skip(2).map(constant).collect::<Result<Vec<_>>>()?;
    let [function, range, start, end, step, rest @ ..] = &constants[..] else {
        return plan_err!("a rollup takes {USAGE}");
    };
    let argument = |value: &&ScalarValue| match value.try_as_str().flatten() {
        Some(name) => Ok(RollupArgument::Text(name.to_owned())),
        None => arguments::number("rollup's parameter", value).map(RollupArgument::Number),
    };
    RollupCall::new(
        dialect,
        arguments::text("function", function)?,
        arguments::text("range", range)?,
        arguments::grid(start, end, step)?,
        time_unit(time_type),
        &rest.iter().map(argument).collect::<Result<Vec<_>>>()?,
    )
    .map_err(bad_argument)
}

fn constant(argument: &Arc<dyn PhysicalExpr>) -> Result<&ScalarValue> {
    let literal = argument.downcast_ref::<Literal>().map(Literal::value);
    literal.ok_or_else(|| plan_datafusion_err!("a rollup's settings must be constants, unlike {argument}"))
}
