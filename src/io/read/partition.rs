//! Folders named `name=value`, in which a partitioned table keeps one of its columns.

use std::path::Path;

use super::Reader;
use super::cells::is_date;
use super::text::quoted;

/// Partitions by these split a series in time, so they are never its labels.
const TIME_NAMES: [&str; 9] = ["year", "month", "week", "day", "hour", "minute", "date", "dt", "ds"];
const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Clone)]
pub(super) struct Partition {
    pub(super) name: String,
    pub(super) value: String,
}

impl Partition {
    /// `None` unless the folder is a partition that may be a label.
    pub(super) fn of(folder: &Path) -> Option<Self> {
        let (name, value) = folder.file_name()?.to_str()?.split_once('=')?;
        let may_be_label =
            !name.is_empty() && !TIME_NAMES.contains(&&*name.to_lowercase()) && value != NULL_VALUE;
        let decoded = |text: &str| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8()
                .map_or_else(|_| text.to_owned(), String::from)
        };
        may_be_label.then(|| Self { name: decoded(name), value: decoded(value) })
    }

    /// Whether it is like Iceberg's `timestamp_day=2025-06-15`, or like `event_date=20250615`.
    fn names_a_time(&self) -> bool {
        let name = self.name.to_lowercase();
        let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
        let is_time_word =
            TIME_NAMES.contains(&last_word) || matches!(last_word, "time" | "timestamp" | "ts");
        is_time_word && self.value.starts_with(|c: char| c.is_ascii_digit())
    }

    pub(super) fn is_label(&self, options: &Reader) -> bool {
        options.label_columns.contains(&self.name)
            || !options.ignored_columns.contains(&self.name) && !self.names_a_time()
    }

    /// What to tell the user if it may be a time or a label, and no setting says which.
    pub(super) fn doubt(&self, options: &Reader) -> Option<String> {
        let name = quoted(&self.name);
        if options.label_columns.contains(&self.name) || options.ignored_columns.contains(&self.name) {
            None
        } else if self.names_a_time() {
            Some(format!(
                "took the folders {name} to split the table by time; --label-column makes them a label"
            ))
        } else {
            // A month is a date but for its day.
            (is_date(&self.value) || is_date(&format!("{}-01", self.value)) || is_date(self.value.get(..10)?))
                .then(|| {
                    format!(
                        "the folders {name} are a label; if they split the table by time, use --ignore-column"
                    )
                })
        }
    }
}
