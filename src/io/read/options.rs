//! The settings that say how to read a file.

use std::ops::RangeInclusive;

use jiff::tz::TimeZone;

use super::cells::{DateOrder, DecimalMark, EpochUnit};
use crate::labels::Matcher;

/// The settings of a `Reader`, whose methods describe them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) keep_nan: bool,
    pub(crate) copies_files: bool,
    pub(crate) memory_budget: Option<usize>,
    pub(crate) time_column: Option<String>,
    pub(crate) value_column: Option<String>,
    pub(crate) name_column: Option<String>,
    pub(crate) label_columns: Vec<String>,
    pub(crate) ignored_columns: Vec<String>,
    pub(crate) epoch_unit: Option<EpochUnit>,
    pub(crate) zone: Option<TimeZone>,
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    /// A series is needed if it passes all matchers of one selector.
    pub(crate) selectors: Option<Vec<Vec<Matcher>>>,
    pub(crate) times_ms: Option<RangeInclusive<i64>>,
}
