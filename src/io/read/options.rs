//! The settings that say how to read a file.

use std::ops::RangeInclusive;

use jiff::tz::TimeZone;

use super::cells::{DateOrder, DecimalMark, EpochUnit};
use crate::io::scan::ScanFilter;
use crate::labels::Matcher;
use crate::limits::DEFAULT_MEMORY_BUDGET;
use crate::stop::Stop;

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
    /// The times at which each selector is needed, if they are known.
    pub(crate) scans: Option<Vec<(Vec<Matcher>, RangeInclusive<i64>)>>,
    pub(crate) skips_starts: bool,
    pub(crate) spill_bytes: Option<usize>,
    pub(crate) replica_labels: Vec<String>,
    pub(crate) stop: Stop,
    #[cfg(feature = "remote-read")]
    pub(crate) headers: Vec<HttpHeader>,
}

impl Options {
    /// The series and times that may not be skipped.
    pub(crate) fn wanted(&self) -> ScanFilter {
        ScanFilter {
            selectors: self.selectors.clone().unwrap_or_else(|| vec![Vec::new()]),
            times_ms: self.times_ms.clone().unwrap_or(i64::MIN..=i64::MAX),
        }
    }

    pub(crate) fn memory_budget(&self) -> usize {
        self.memory_budget.unwrap_or(DEFAULT_MEMORY_BUDGET)
    }
}

/// A header of HTTP. Its `Debug` form leaves out the value, which may be a credential.
#[cfg(feature = "remote-read")]
#[derive(Clone)]
pub(crate) struct HttpHeader {
    pub(crate) name: String,
    pub(crate) value: String,
}

#[cfg(feature = "remote-read")]
impl std::fmt::Debug for HttpHeader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}
