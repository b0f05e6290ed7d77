//! The constant arguments of a call.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_datafusion_err};
use windrow::Grid;
use windrow::host::query_grid;
use windrow::time::{parse_duration, parse_time};

use crate::error::bad_argument;

const DAY_MS: i64 = 86_400_000;
const NANOSECONDS_PER_MS: i64 = 1_000_000;

pub(crate) fn text<'a>(name: &str, argument: &'a ScalarValue) -> Result<&'a str> {
    expect(argument.try_as_str().flatten(), name, "a string", argument)
}

pub(crate) fn number(name: &str, argument: &ScalarValue) -> Result<f64> {
    let number = match argument.cast_to(&DataType::Float64) {
        Ok(ScalarValue::Float64(number)) if argument.data_type().is_numeric() => number,
        _ => None,
    };
    expect(number, name, "a number", argument)
}

/// In milliseconds. Finer timestamps, such as `now()`, are rounded down.
pub(crate) fn time(name: &str, argument: &ScalarValue) -> Result<i64> {
    let ms = match *argument {
        ScalarValue::TimestampSecond(Some(seconds), _) => seconds.checked_mul(1_000),
        ScalarValue::TimestampMillisecond(ms, _) | ScalarValue::Int64(ms) => ms,
        ScalarValue::TimestampMicrosecond(Some(ticks), _) => Some(ticks.div_euclid(1_000)),
        ScalarValue::TimestampNanosecond(Some(ticks), _) => Some(ticks.div_euclid(NANOSECONDS_PER_MS)),
        ScalarValue::Date32(Some(days)) => Some(i64::from(days) * DAY_MS),
        _ => argument.try_as_str().flatten().and_then(parse_time),
    };
    expect(ms, name, "a timestamp, a string such as '2025-01-31T12:00:00Z', or milliseconds", argument)
}

/// In milliseconds.
fn duration(name: &str, argument: &ScalarValue) -> Result<i64> {
    let ms = match *argument {
        ScalarValue::Int64(ms) => ms,
        ScalarValue::IntervalMonthDayNano(Some(interval))
            if interval.months == 0 && interval.nanoseconds % NANOSECONDS_PER_MS == 0 =>
        {
            Some(i64::from(interval.days) * DAY_MS + interval.nanoseconds / NANOSECONDS_PER_MS)
        }
        _ => argument.try_as_str().flatten().and_then(parse_duration),
    };
    expect(ms, name, "an interval without months, a string such as '5m', or milliseconds", argument)
}

/// In milliseconds.
pub(crate) fn grid(start: &ScalarValue, end: &ScalarValue, step: &ScalarValue) -> Result<Grid> {
    query_grid(time("start", start)?, time("end", end)?, duration("step", step)?).map_err(bad_argument)
}

fn expect<T>(read: Option<T>, name: &str, expected: &str, found: &ScalarValue) -> Result<T> {
    read.ok_or_else(|| plan_datafusion_err!("the {name} must be {expected}, not {found:?}"))
}
