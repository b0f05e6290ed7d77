//! Folders named `name=value`, in which a partitioned table keeps one of its columns.

use std::collections::BTreeMap;
use std::path::Path;

use super::cells::is_date;
use super::options::Options;
use super::text::quoted;
use crate::error::{Message, Setting};

/// Partitions by these split a series in time, so they are never its labels.
const TIME_NAMES: [&str; 9] = ["year", "month", "week", "day", "hour", "minute", "date", "dt", "ds"];
const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// A folder named `name=value`.
#[derive(Clone)]
pub(crate) struct Partition {
    pub(crate) name: String,
    pub(crate) value: String,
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

    pub(super) fn is_label(&self, options: &Options) -> bool {
        options.label_columns.contains(&self.name)
            || !options.ignored_columns.contains(&self.name) && !self.names_a_time()
    }

    /// What to tell the user of the `partitions` that may be a time or a label: a note for each name.
    pub(super) fn ambiguity_notes<'a>(
        partitions: impl Iterator<Item = &'a Self>,
        options: &Options,
    ) -> Vec<Message> {
        let notes = partitions.filter_map(|partition| partition.ambiguity_note(options));
        let by_text: BTreeMap<String, Message> = notes.map(|note| (note.to_string(), note)).collect();
        by_text.into_values().collect()
    }

    /// A note if it may be a time or a label, and no setting says which.
    fn ambiguity_note(&self, options: &Options) -> Option<Message> {
        if options.label_columns.contains(&self.name) || options.ignored_columns.contains(&self.name) {
            return None;
        }
        let name = quoted(&self.name);
        if self.names_a_time() {
            let note = format!("took the folders {name} to split the table by time; ");
            return Some(Message::naming(note, Setting::LabelColumn).and(" makes them a label"));
        }
        let is_month = is_date(&format!("{}-01", self.value));
        let starts_with_date = self.value.get(.."2025-06-15".len()).is_some_and(is_date);
        if is_date(&self.value) || is_month || starts_with_date {
            let note = format!("the folders {name} are a label; if they split the table by time, use ");
            return Some(Message::naming(note, Setting::IgnoreColumn));
        }
        None
    }
}
