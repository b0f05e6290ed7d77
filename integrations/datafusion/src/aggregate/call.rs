//! From the constant arguments of `promql_rollup` to a rollup.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use windrow::Dialect;
use windrow::host::{Constant, RollupCall};

use crate::arguments;
use crate::error::bad_argument;
use crate::rows::time_unit;

pub(super) const LEAST_CONSTANTS: usize = 5;

/// The rollup that the `arguments` of a call describe. The first of them has this `time_type`.
pub(super) fn read(
    dialect: Dialect,
    arguments: &[Arc<dyn PhysicalExpr>],
    time_type: &DataType,
) -> Result<RollupCall> {
    let constants = arguments.iter().skip(2).map(constant).collect::<Result<Vec<_>>>()?;
    RollupCall::new(dialect, &constants, time_unit(time_type)).map_err(bad_argument)
}

fn constant(argument: &Arc<dyn PhysicalExpr>) -> Result<Constant> {
    let literal = argument.downcast_ref::<Literal>().map(|literal| arguments::constant(literal.value()));
    literal.ok_or_else(|| plan_datafusion_err!("a rollup's settings must be constants, unlike {argument}"))
}
