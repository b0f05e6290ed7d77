//! The aggregate functions. They collect each group's samples, and sort them only at the end, so
//! the rows may come in any order and from any partition.

mod accumulator;
mod call;
mod columns;
mod points;
mod samples;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility};
use windrow::Dialect;

use self::accumulator::{Finish, Groups, OneGroup};
pub(crate) use self::columns::{SampleLists, time_type, time_unit};
use self::samples::GroupSamples;

/// `promql_rollup` or `metricsql_rollup`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct RollupFunction {
    dialect: Dialect,
    name: String,
    signature: Signature,
}

impl RollupFunction {
    pub(crate) fn new(dialect: Dialect) -> Self {
        let name = format!("{}_rollup", dialect.name());
        Self { dialect, name, signature: Signature::user_defined(Volatility::Immutable) }
    }

    fn groups(&self, arguments: &AccumulatorArgs<'_>) -> Result<Groups<points::RollUp>> {
        if arguments.is_distinct {
            return not_impl_err!("{} does not take DISTINCT", self.name);
        }
        Ok(Groups::new(call::read(self.dialect, arguments)?))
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
                Ok([&sample_types(timestamp, value)?, constants].concat())
            }
            _ => plan_err!("{} takes {}", self.name, call::USAGE),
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

/// `samples(timestamp, value)`: each group's samples in order, as [`SampleLists`]. The table
/// function makes series with it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct SamplesFunction(Signature);

impl SamplesFunction {
    pub(crate) fn new() -> Self {
        Self(Signature::user_defined(Volatility::Immutable))
    }
}

impl AggregateUDFImpl for SamplesFunction {
    fn name(&self) -> &str {
        "samples"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let [timestamp, value] = types else { return plan_err!("samples takes (timestamp, value)") };
        Ok(sample_types(timestamp, value)?.into())
    }

    fn return_type(&self, _types: &[DataType]) -> Result<DataType> {
        Ok(SampleLists::data_type())
    }

    fn accumulator(&self, _arguments: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup(Groups::new(KeepSamples))))
    }

    fn groups_accumulator_supported(&self, _arguments: AccumulatorArgs<'_>) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        _arguments: AccumulatorArgs<'_>,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Groups::new(KeepSamples)))
    }
}

#[derive(Debug)]
struct KeepSamples;

impl Finish for KeepSamples {
    fn reach(&self) -> std::ops::RangeInclusive<i64> {
        i64::MIN..=i64::MAX
    }

    fn finish(&self, mut groups: Vec<GroupSamples>) -> Result<ArrayRef> {
        groups.iter_mut().for_each(GroupSamples::sort);
        SampleLists::array(groups)
    }
}

/// What the two columns of a sample are cast to.
fn sample_types(timestamp: &DataType, value: &DataType) -> Result<[DataType; 2]> {
    if !value.is_numeric() {
        return plan_err!("the value must be a number, not {value}");
    }
    Ok([time_type(timestamp)?, DataType::Float64])
}
