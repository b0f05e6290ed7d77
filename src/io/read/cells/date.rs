//! Times that are dates.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use regex::{Captures, Regex};

use super::epoch::Instant;
use crate::error::{Message, Setting};
use crate::io::read::text::quoted;

windrow_kernels::named_enum! {
    /// Which comes first in a date that ends with the year.
    pub enum DateOrder {
        DayFirst = "dmy", MonthFirst = "mdy",
    }
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The spellings that ISO 8601 does not cover.
static SPELLING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?ix) \A (?: (?:mon|tue|wed|thu|fri|sat|sun)[a-z]* ,? \s+ )?
        (?<first> [0-9]{1,4} | [a-z]{3,9} ) [-/.\s]+ (?<middle> [0-9]{1,2} | [a-z]{3,9} ) [-/.,\s]+
        (?<last> [0-9]{1,4} )
        (?: (?: T | _ | ,?\s+ (?:at\s+|@\s+)? ) (?<hour> [0-9]{1,2} ) : (?<minute> [0-9]{2} )
            (?: : (?<second> [0-9]{2} ) (?: [.,] (?<fraction> [0-9]{1,9} ) [0-9]* )? )?
            \s* (?<half> am | pm )?
            \s* (?<utc> z | utc | gmt )?
            \s* (?: (?<sign> [-+] ) (?<hours> [0-9]{1,2} ) (?: :? (?<minutes> [0-9]{2} ) )?
                (?: \s+ [a-z]{3,5} )? )?
        )? \z";
    Regex::new(pattern).ok()
});

fn spelled(text: &str) -> Option<Captures<'_>> {
    // Every date has two separators. Most labels do not, which saves compiling the pattern.
    let separators = text.bytes().filter(|byte| !byte.is_ascii_alphanumeric());
    if separators.take(2).count() < 2 {
        return None;
    }
    SPELLING.as_ref()?.captures(text)
}

/// Whether `text` has the look of a date, valid or not.
pub(in crate::io) fn is_date(text: &str) -> bool {
    let has_year = |parts: Captures<'_>| parts["first"].len() == 4 || parts["last"].len() == 4;
    spelled(text).is_some_and(has_year) || text.contains(['-', 'T']) && Pieces::parse(text).is_ok()
}

/// The order of day and month, if `text` is a date in only one of them.
pub(super) fn proven_order(text: &str) -> Option<DateOrder> {
    let parts = spelled(text).filter(|parts| parts["last"].len() == 4)?;
    match (parts["first"].parse::<u8>().ok()?, parts["middle"].parse::<u8>().ok()?) {
        (13..=31, ..=12) => Some(DateOrder::DayFirst),
        (..=12, 13..=31) => Some(DateOrder::MonthFirst),
        _ => None,
    }
}

/// Reads a date with an optional time. `order` is asked only if it matters.
#[inline]
pub(super) fn parse(
    text: &str,
    zone: Option<&TimeZone>,
    order: impl FnOnce() -> Option<DateOrder>,
) -> Result<Instant, Message> {
    if let Ok(pieces) = Pieces::parse(text) {
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        if let Some(offset) = pieces.to_numeric_offset() {
            return Ok(at_offset(civil, offset)?);
        }
        let named = pieces.to_time_zone().map_err(|error| error.to_string())?;
        return Ok(local(civil, named.as_ref().or(zone))?);
    }
    let invalid =
        || format!("{} is not a time; expected one such as 2024-01-31 23:59:00+01:00", quoted(text));
    let parts = spelled(text).ok_or_else(invalid)?;
    let first = &parts["first"];
    let middle = &parts["middle"];
    let last = &parts["last"];
    let is_number = |part: &str| part.starts_with(|c: char| c.is_ascii_digit());
    let (year, month, day) = match (is_number(first), is_number(middle)) {
        (true, _) if first.len() == 4 => (first, middle, last),
        _ if last.len() != 4 => return Err(format!("{} has no year of four digits", quoted(text)).into()),
        (false, _) => (last, first, middle),
        (_, false) => (last, middle, first),
        _ if first.parse::<u8>() == middle.parse() => (last, first, middle),
        _ => match order() {
            Some(DateOrder::DayFirst) => (last, middle, first),
            Some(DateOrder::MonthFirst) => (last, first, middle),
            None => {
                let reason = format!("{} may be day-first or month-first; say which with ", quoted(text));
                return Err(Message::naming(reason, Setting::DateOrder));
            }
        },
    };
    let date = || Date::new(year.parse().ok()?, month_of(month)?, day.parse().ok()?).ok();
    let no_date = || format!("{} is not a date: there is no day {day} of month {month}", quoted(text));
    let civil = date().ok_or_else(no_date)?.to_datetime(time_of(&parts).ok_or_else(invalid)?);
    if parts.name("sign").or(parts.name("utc")).is_none() {
        return Ok(local(civil, zone)?);
    }
    let sign = if parts.name("sign").is_some_and(|sign| sign.as_str() == "-") { -1 } else { 1 };
    let minutes = i32::from(field(&parts, "hours")) * 60 + i32::from(field(&parts, "minutes"));
    let offset = Offset::from_seconds(sign * minutes * 60).map_err(|_| invalid())?;
    Ok(at_offset(civil, offset)?)
}

fn month_of(text: &str) -> Option<i8> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let prefix = text.to_lowercase();
    (1..).zip(MONTHS).find(|(_, name)| name.starts_with(&prefix)).map(|(number, _)| number)
}

/// A part of at most two digits, or 0.
fn field(parts: &Captures<'_>, name: &str) -> i8 {
    parts.name(name).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0)
}

fn time_of(parts: &Captures<'_>) -> Option<Time> {
    let hour = match (field(parts, "hour"), parts.name("half")) {
        (hour, None) => hour,
        (hour @ 1..=12, Some(half)) => {
            hour % 12 + if half.as_str().eq_ignore_ascii_case("pm") { 12 } else { 0 }
        }
        _ => return None,
    };
    let nanos =
        format!("{:0<9}", parts.name("fraction").map_or("", |digits| digits.as_str())).parse().ok()?;
    Time::new(hour, field(parts, "minute"), field(parts, "second"), nanos).ok()
}

#[inline]
fn at_offset(civil: DateTime, offset: Offset) -> Result<Instant, String> {
    offset.to_timestamp(civil).map(Instant::from).map_err(|error| error.to_string())
}

#[inline]
fn local(civil: DateTime, zone: Option<&TimeZone>) -> Result<Instant, String> {
    let Some(zone) = zone else { return at_offset(civil, Offset::UTC) };
    let time = zone.to_ambiguous_timestamp(civil).unambiguous();
    time.map(Instant::from)
        .map_err(|_| format!("{civil} occurs twice or never in the time zone, as its clocks change"))
}

/// The time at which clocks in `zone` show what clocks in UTC show at `wall`.
pub(in crate::io) fn in_zone(wall: Instant, zone: &TimeZone) -> Result<Instant, String> {
    local(Offset::UTC.to_datetime(wall.timestamp().map_err(|error| error.to_string())?), Some(zone))
}
