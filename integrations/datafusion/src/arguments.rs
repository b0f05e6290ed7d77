//! The constant arguments of a call.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use windrow::Grid;
use windrow::host::{Constant, query_grid};

use crate::error::bad_argument;

/// Finer timestamps, such as `now()`, are rounded down to milliseconds.
pub(crate) fn constant(argument: &ScalarValue) -> Constant {
    match *argument {
        _ if argument.is_null() => Constant::Null,
        ScalarValue::Int64(Some(number)) => Constant::Integer(number),
        ScalarValue::TimestampSecond(Some(seconds), _) => Constant::TimeMs(seconds.saturating_mul(1_000)),
        ScalarValue::TimestampMillisecond(Some(ms), _) => Constant::TimeMs(ms),
        ScalarValue::TimestampMicrosecond(Some(ticks), _) => Constant::TimeMs(ticks.div_euclid(1_000)),
        ScalarValue::TimestampNanosecond(Some(ticks), _) => Constant::TimeMs(ticks.div_euclid(1_000_000)),
        ScalarValue::Date32(Some(days)) => Constant::date(days),
        ScalarValue::IntervalMonthDayNano(Some(interval)) => {
            Constant::interval(interval.months, interval.days, interval.nanoseconds.into())
        }
        _ => match (argument.try_as_str().flatten(), argument.cast_to(&DataType::Float64)) {
            (Some(text), _) => Constant::Text(text.to_owned()),
            (_, Ok(ScalarValue::Float64(Some(number)))) if argument.data_type().is_numeric() => {
                Constant::Number(number)
            }
            _ => Constant::Other(format!("{argument:?}")),
        },
    }
}

pub(crate) fn text(name: &str, argument: &ScalarValue) -> Result<String> {
    constant(argument).text(name).map(str::to_owned).map_err(bad_argument)
}

/// In milliseconds.
pub(crate) fn time(name: &str, argument: &ScalarValue) -> Result<i64> {
    constant(argument).time_ms(name).map_err(bad_argument)
}

/// In milliseconds.
pub(crate) fn grid(start: &ScalarValue, end: &ScalarValue, step: &ScalarValue) -> Result<Grid> {
    query_grid(&constant(start), &constant(end), &constant(step)).map_err(bad_argument)
}
