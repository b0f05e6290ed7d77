//! Durations and times as people write them. All are in milliseconds.

use std::fmt::Write;
use std::ops::RangeInclusive;

use windrow_kernels::{Error, TimeUnit};

const UNITS: [(&str, i64); 7] = [
    ("y", 31_536_000_000),
    ("w", 604_800_000),
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1_000),
    ("ms", 1),
];

/// The milliseconds in a duration's unit.
pub(crate) fn unit_ms(unit: &str) -> Option<i64> {
    UNITS.iter().find(|(name, _)| *name == unit).map(|&(_, ms)| ms)
}

/// Reads `15s`, `1h30m`, `1.5h` or a number of seconds. `None` unless it is whole milliseconds.
///
/// ```
/// assert_eq!(windrow::time::parse_duration("1h30m"), Some(5_400_000));
/// assert_eq!(windrow::time::parse_duration("0.25"), Some(250));
/// ```
pub fn parse_duration(text: &str) -> Option<i64> {
    if let Some(ms) = scaled_decimal(text, 1_000) {
        return Some(ms);
    }
    if text.is_empty() {
        return None;
    }
    let mut rest = text;
    let mut total = 0_i64;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_alphabetic())?);
        let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
        total = total.checked_add(scaled_decimal(number, unit_ms(unit)?)?)?;
        rest = tail;
    }
    Some(total)
}

/// An unsigned decimal times `scale`, computed exactly. `None` unless the product is whole.
fn scaled_decimal(text: &str, scale: i64) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = [whole, fraction].concat();
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits: i128 = digits.parse().ok()?;
    let product = digits.checked_mul(scale.into())?;
    let divisor = 10_i128.checked_pow(fraction.len().try_into().ok()?)?;
    if product % divisor == 0 { (product / divisor).try_into().ok() } else { None }
}

/// Reads RFC 3339, a date (midnight in UTC), or Unix seconds with an optional fraction.
///
/// ```
/// assert_eq!(windrow::time::parse_time("1970-01-02"), Some(86_400_000));
/// assert_eq!(windrow::time::parse_time("1.5"), Some(1_500));
/// ```
pub fn parse_time(text: &str) -> Option<i64> {
    let (sign, digits) = match text.strip_prefix('-') {
        Some(digits) => (-1, digits),
        None => (1, text),
    };
    if let Some(ms) = scaled_decimal(digits, 1_000) {
        return Some(sign * ms);
    }
    let midnight = || format!("{text}T00:00:00Z").parse::<jiff::Timestamp>();
    let time = text.parse().or_else(|_| midnight()).ok()?;
    (time.subsec_nanosecond() % 1_000_000 == 0).then(|| time.as_millisecond())
}

/// [`parse_time`], which also reads `now`, `now-6h` and `now+1m` as times around `now_ms`.
///
/// ```
/// assert_eq!(windrow::time::parse_relative_time("now-1m", 100_000), Some(40_000));
/// ```
pub fn parse_relative_time(text: &str, now_ms: i64) -> Option<i64> {
    let Some(shift) = text.strip_prefix("now") else { return parse_time(text) };
    match shift.trim().split_at_checked(1) {
        None => shift.is_empty().then_some(now_ms),
        Some(("-", duration)) => now_ms.checked_sub(parse_duration(duration.trim())?),
        Some(("+", duration)) => now_ms.checked_add(parse_duration(duration.trim())?),
        Some(_) => None,
    }
}

/// Writes a duration as PromQL does, such as `1h5m`.
pub fn format_duration(ms: i64) -> String {
    let mut text = String::from(if ms < 0 { "-" } else { "" });
    let mut rest = ms.unsigned_abs();
    for (name, unit) in UNITS.map(|(name, unit)| (name, unit.unsigned_abs())) {
        // Nobody counts 90 days in weeks.
        if rest >= unit && (rest.is_multiple_of(unit) || !matches!(name, "y" | "w")) {
            let _ = write!(text, "{}{name}", rest / unit);
            rest %= unit;
        }
    }
    if ms == 0 { "0s".to_owned() } else { text }
}

/// Writes a time in RFC 3339, or as Unix seconds if it is beyond the calendar.
pub fn format_time(ms: i64) -> String {
    jiff::Timestamp::from_millisecond(ms).map_or_else(|_| format_seconds(ms), |time| time.to_string())
}

/// Writes milliseconds as exact decimal seconds.
pub(crate) fn format_seconds(ms: i64) -> String {
    let sign = if ms < 0 { "-" } else { "" };
    let magnitude = ms.unsigned_abs();
    match magnitude % 1_000 {
        0 => format!("{sign}{}", magnitude / 1_000),
        fraction => format!("{sign}{}.{fraction:03}", magnitude / 1_000).trim_end_matches('0').to_owned(),
    }
}

/// The least multiple of `step` that is at or after `time`.
pub(crate) fn align_up(time: i64, step: i64) -> Option<i64> {
    time.checked_add((step - time.rem_euclid(step)) % step)
}

/// The greatest multiple of `step` that is at or before `time`.
pub(crate) fn align_down(time: i64, step: i64) -> Option<i64> {
    time.checked_sub(time.rem_euclid(step))
}

/// Whether two ranges have a time in common.
#[cfg(feature = "io")]
pub(crate) fn meet(a: &RangeInclusive<i64>, b: &RangeInclusive<i64>) -> bool {
    a.start() <= b.end() && b.start() <= a.end()
}

/// The time zone with this IANA name, or why there is none.
pub(crate) fn zone_named(name: &str) -> Result<jiff::tz::TimeZone, String> {
    match name {
        "" | "UTC" => Ok(jiff::tz::TimeZone::UTC),
        _ => jiff::tz::TimeZone::get(name).map_err(|_| format!("this system has no time zone {name:.100?}")),
    }
}

/// Milliseconds in another unit.
pub(crate) fn to_ticks(ms: i64, unit: TimeUnit) -> Result<i64, Error> {
    ms.checked_mul(unit.per_millisecond()).ok_or(Error::TimeOverflow)
}

/// The least range of whole milliseconds that holds two times in `unit`.
pub(crate) fn whole_milliseconds(first: i64, last: i64, unit: TimeUnit) -> RangeInclusive<i64> {
    let per_ms = unit.per_millisecond();
    first.div_euclid(per_ms)..=last.div_euclid(per_ms) + i64::from(last % per_ms != 0)
}
