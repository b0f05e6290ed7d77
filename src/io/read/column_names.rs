//! What the name of a column says about its role.

use std::borrow::Cow;

use super::cells::{EpochUnit, is_date};
use super::options::Options;
use crate::labels::METRIC_NAME;

// The usual names, best first, as `simplified` spells them.
const TIME_NAMES: [&str; 12] = [
    "timestamp",
    "timestamps",
    "time",
    "times",
    "datetime",
    "ts",
    "unixtime",
    "epoch",
    "unix",
    "date",
    "ds",
    "t",
];
pub(super) const VALUE_NAMES: [&str; 4] = ["value", "values", "val", "metricvalue"];
pub(super) const METRIC_NAMES: [&str; 2] = ["metricname", "metric"];

/// What may follow the name of a time column, as in `time_ms`, `Time (UTC)` or `__timestamp__:unix_ms`.
const TIME_SUFFIXES: [(&str, Option<EpochUnit>); 13] = [
    ("", None),
    ("utc", None),
    ("s", Some(EpochUnit::Seconds)),
    ("sec", Some(EpochUnit::Seconds)),
    ("seconds", Some(EpochUnit::Seconds)),
    ("ms", Some(EpochUnit::Milliseconds)),
    ("millis", Some(EpochUnit::Milliseconds)),
    ("us", Some(EpochUnit::Microseconds)),
    ("ns", Some(EpochUnit::Nanoseconds)),
    ("unixs", Some(EpochUnit::Seconds)),
    ("unixms", Some(EpochUnit::Milliseconds)),
    ("unixns", Some(EpochUnit::Nanoseconds)),
    ("rfc3339", None),
];

/// Marks a column as a label, whatever its name.
pub(super) const LABEL_PREFIX: &str = "label:";

/// `name` in lower case, with only its letters and digits.
pub(super) fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A name that is usual for a time column.
pub(super) struct TimeName {
    /// The lower, the more usual.
    rank: usize,
    /// The unit that the name states.
    pub(super) unit: Option<EpochUnit>,
}

/// `None` if `name` is not usual for a time column.
pub(super) fn time_name(name: &str) -> Option<TimeName> {
    if name.starts_with(LABEL_PREFIX) {
        return None;
    }
    let simple = simplified(name);
    TIME_SUFFIXES.iter().find_map(|&(suffix, unit)| {
        let stem = simple.strip_suffix(suffix).filter(|stem| suffix.is_empty() || stem.len() > 1)?;
        let rank = TIME_NAMES.iter().position(|&usual| usual == stem)?;
        // `time_ms` may as well be a duration, so every bare name is better.
        let rank = if suffix.is_empty() { rank } else { TIME_NAMES.len() + rank };
        Some(TimeName { rank, unit })
    })
}

/// The column that the user's `wanted` means.
pub(super) fn position_of(names: &[&str], wanted: &str) -> Option<usize> {
    let is_alike = |name: &&str| name.trim().to_lowercase() == wanted.to_lowercase();
    names.iter().position(|&name| name == wanted).or_else(|| names.iter().position(is_alike))
}

/// The column that the options or its name make the time.
pub(super) fn named_time(names: &[&str], options: &Options) -> Option<usize> {
    if let Some(wanted) = &options.time_column {
        return position_of(names, wanted);
    }
    if let Some(column) = names.iter().position(|&name| name == "_time") {
        return Some(column);
    }
    let ranks = names.iter().enumerate().filter_map(|(column, name)| Some((time_name(name)?.rank, column)));
    ranks.min().map(|(_, column)| column)
}

/// Whether a column is the value by its name, so that the kinds of the others hardly matter.
pub(super) fn has_named_value(names: &[&str], options: &Options) -> bool {
    options.value_column.is_some() || names.iter().any(|name| is_among(name, &VALUE_NAMES))
}

pub(super) fn is_among(name: &str, usual: &[&str]) -> bool {
    usual.contains(&&*simplified(name))
}

/// What pandas, R and DuckDB call a column of row numbers.
pub(super) fn is_unnamed(name: &str) -> bool {
    name.trim().is_empty() || name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
}

pub(super) fn may_be_metric_name(name: &str) -> bool {
    name == "_field" || simplified(name) == "name" || is_among(name, &METRIC_NAMES)
}

/// The header under which a label is read back as that label.
pub(in crate::io) fn label_header(name: &str, has_metric_names: bool) -> Cow<'_, str> {
    let has_other_role = name != METRIC_NAME
        && (time_name(name).is_some()
            || is_among(name, &VALUE_NAMES)
            || is_unnamed(name)
            || may_be_metric_name(name) && !has_metric_names
            || name.eq_ignore_ascii_case(METRIC_NAME)
            || is_date(name)
            || name.starts_with(LABEL_PREFIX)
            || !name.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    if has_other_role { format!("{LABEL_PREFIX}{name}").into() } else { name.into() }
}
