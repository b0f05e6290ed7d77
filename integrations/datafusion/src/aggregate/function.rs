//! The aggregate function, as DataFusion's planner sees it.

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility};
use windrow::Dialect;
use windrow::host::RollupCall;

use super::accumulator::{Groups, OneGroup};
use super::columns::SampleLists;
use super::{call, points};
use crate::rows::time_type;

/// `promql_rollup` or `metricsql_rollup`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct RollupFunction {
    pub(super) dialect: Dialect,
    name: String,
    signature: Signature,
}

impl RollupFunction {
    pub(crate) fn new(dialect: Dialect) -> Self {
        let name = format!("{}_rollup", dialect.name());
        Self { dialect, name, signature: Signature::user_defined(Volatility::Immutable) }
    }

    fn groups(&self, arguments: &AccumulatorArgs<'_>) -> Result<Groups> {
        if arguments.is_distinct {
            return not_impl_err!("{} does not take DISTINCT", self.name);
        }
        Ok(Groups::new(call::read(self.dialect, arguments.exprs, arguments.expr_fields[0].data_type())?))
    }
}

impl AggregateUDFImpl for RollupFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        match types {
            [timestamp, value, constants @ ..] if constants.len() >= call::LEAST_CONSTANTS => {
                let timestamp = time_type(timestamp)?;
                if !value.is_numeric() {
                    return plan_err!("the value must be a number, not {value}");
                }
                Ok([&[timestamp, DataType::Float64], constants].concat())
            }
            _ => plan_err!("{} takes {}", self.name, RollupCall::USAGE),
        }
    }

    fn return_type(&self, _types: &[DataType]) -> Result<DataType> {
        Ok(points::list_type())
    }

    fn state_fields(&self, arguments: StateFieldsArgs<'_>) -> Result<Vec<FieldRef>> {
        Ok(vec![SampleLists::state_field(arguments.name)])
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, arguments: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup(self.groups(&arguments)?)))
    }

    fn groups_accumulator_supported(&self, _arguments: AccumulatorArgs<'_>) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        arguments: AccumulatorArgs<'_>,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.groups(&arguments)?))
    }
}
