//! Choices are integers, since an enum with a value that Rust does not know would be undefined.

use windrow::kernels::Modifier;
use windrow::{Dialect, Duplicates, Mode, TimeUnit};

use crate::status::{Result, WindrowStatus};

/// Prometheus's rules.
pub const WINDROW_DIALECT_PROMQL: u32 = 0;
/// VictoriaMetrics's rules.
pub const WINDROW_DIALECT_METRICSQL: u32 = 1;

/// Ticks of a millisecond.
pub const WINDROW_UNIT_MILLISECONDS: u32 = 0;
/// Ticks of a microsecond.
pub const WINDROW_UNIT_MICROSECONDS: u32 = 1;
/// Ticks of a nanosecond.
pub const WINDROW_UNIT_NANOSECONDS: u32 = 2;

/// MetricsQL answers as VictoriaMetrics's range query does.
pub const WINDROW_MODE_RANGE: u32 = 0;
/// MetricsQL answers each point as its own instant query, as rules are evaluated.
pub const WINDROW_MODE_PER_POINT: u32 = 1;

/// A plain selector.
pub const WINDROW_MODIFIER_NONE: u32 = 0;
/// PromQL's `anchored`.
pub const WINDROW_MODIFIER_ANCHORED: u32 = 1;
/// PromQL's `smoothed`.
pub const WINDROW_MODIFIER_SMOOTHED: u32 = 2;

/// PromQL fails on two values of a series at one time.
pub const WINDROW_DUPLICATES_REFUSE: u32 = 0;
/// It keeps the first.
pub const WINDROW_DUPLICATES_FIRST: u32 = 1;
/// It keeps the last.
pub const WINDROW_DUPLICATES_LAST: u32 = 2;
/// It keeps the greatest.
pub const WINDROW_DUPLICATES_MAX: u32 = 3;

pub(crate) fn dialect(code: u32) -> Result<Dialect> {
    match code {
        WINDROW_DIALECT_PROMQL => Ok(Dialect::PromQl),
        WINDROW_DIALECT_METRICSQL => Ok(Dialect::MetricsQl),
        _ => unknown("dialect", code),
    }
}

pub(crate) fn unit(code: u32) -> Result<TimeUnit> {
    match code {
        WINDROW_UNIT_MILLISECONDS => Ok(TimeUnit::Milliseconds),
        WINDROW_UNIT_MICROSECONDS => Ok(TimeUnit::Microseconds),
        WINDROW_UNIT_NANOSECONDS => Ok(TimeUnit::Nanoseconds),
        _ => unknown("unit", code),
    }
}

pub(crate) fn mode(code: u32) -> Result<Mode> {
    match code {
        WINDROW_MODE_RANGE => Ok(Mode::Range),
        WINDROW_MODE_PER_POINT => Ok(Mode::PerPoint),
        _ => unknown("mode", code),
    }
}

pub(crate) fn modifier(code: u32) -> Result<Option<Modifier>> {
    match code {
        WINDROW_MODIFIER_NONE => Ok(None),
        WINDROW_MODIFIER_ANCHORED => Ok(Some(Modifier::Anchored)),
        WINDROW_MODIFIER_SMOOTHED => Ok(Some(Modifier::Smoothed)),
        _ => unknown("modifier", code),
    }
}

pub(crate) fn duplicates(code: u32) -> Result<Duplicates> {
    match code {
        WINDROW_DUPLICATES_REFUSE => Ok(Duplicates::Refuse),
        WINDROW_DUPLICATES_FIRST => Ok(Duplicates::First),
        WINDROW_DUPLICATES_LAST => Ok(Duplicates::Last),
        WINDROW_DUPLICATES_MAX => Ok(Duplicates::Max),
        _ => unknown("policy on duplicates", code),
    }
}

fn unknown<T>(what: &str, code: u32) -> Result<T> {
    Err(WindrowStatus::Argument.because(format_args!("{code} is not a {what}")))
}
