//! Signs, in the series that a table gave, that one of its columns got the wrong role.

use std::sync::LazyLock;

use hashbrown::HashMap;
use regex::Regex;

use super::cells::BEFORE_1973_MS;
use super::layout::TableLayout;
use super::reading::FileReading;
use super::text::quoted;
use crate::error::{Message, Result, Setting};
use crate::labels::{Column, Groups, METRIC_NAME};
use crate::series::SeriesSet;
use crate::series::arrow_histograms::START_TIMESTAMP;

/// Refuses what could be read in two ways, and notes what is only unlikely.
pub(super) fn review(reading: &mut FileReading<'_>, layout: &TableLayout, series: &SeriesSet) -> Result<()> {
    let starts_early = series.span_ms().is_some_and(|span| BEFORE_1973_MS.contains(span.start()));
    if starts_early && let Some(choice) = &layout.choice_of_times {
        let reason = Message::from("the times are so small that they may be durations; ");
        return Err(reading.refuse(reason.and(choice.clone())));
    }
    for name in &layout.assumed_labels {
        if series.label_table().column(name).is_some_and(|label| holds_measurements(series, &label)) {
            let reason =
                format!("column {} has numbers with a unit; export them unformatted, or use ", quoted(name));
            let reason = Message::naming(reason, Setting::LabelColumn);
            return Err(reading.refuse(reason.and(Message::naming(" or ", Setting::IgnoreColumn))));
        }
    }
    if reading.columns.iter().any(|(name, role)| name == START_TIMESTAMP && role == "label") {
        reading.note(format!(
            "{START_TIMESTAMP:?} is a label; start times need a timestamp type of Arrow or Parquet"
        ));
    }
    let repeats_times =
        || (0..series.len()).flat_map(|row| series.mixed_runs(row)).any(|run| run.has_duplicates());
    if layout.is_wide && layout.values.len() > 1 && repeats_times() {
        let note =
            Message::naming("rows repeat a time; if a numeric column is a label, use ", Setting::LabelColumn);
        reading.note(note.and(Message::naming(" or ", Setting::ValueColumn)));
    }
    let has_mostly_single_samples = 4 * series.len() > 3 * series.sample_count();
    let is_scattered = series.len() > 2
        && has_mostly_single_samples
        && series.span_ms().is_some_and(|span| span.start() < span.end());
    let most_varied = series.label_table().columns().iter().max_by_key(|label| label.dictionary.len());
    if is_scattered
        && let Some(label) = most_varied
        && &*label.name != METRIC_NAME
    {
        let note = format!("most series have one sample; if {} is no label, use ", quoted(&label.name));
        reading.note(Message::naming(note, Setting::IgnoreColumn));
    }
    Ok(())
}

/// Whether a label is really a measurement such as `12ms`, whose every change would begin a new series.
///
/// A true label, such as a window of `1m` or `5m`, shows itself by having two values at one time.
fn holds_measurements(series: &SeriesSet, label: &Column) -> bool {
    // Code 0 is the empty value.
    let values = label.dictionary.len() as u32 - 1;
    let with_unit = (1..=values).filter(|&code| has_unit(label.dictionary.value(code))).count();
    values > 1 && 2 * with_unit > values as usize && !has_two_values_at_once(series, label)
}

fn has_unit(cell: &str) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"\A[-+<>~$€£]?(?:[0-9]+[dhm] ?)*[0-9][0-9.,]*\s?[a-zA-Zµμ°%][^0-9]*\z").ok()
    });
    // Most labels start with a letter, which saves compiling the pattern. `5xx` is a class of statuses.
    !cell.starts_with(char::is_alphabetic)
        && !cell.ends_with("xx")
        && PATTERN.as_ref().is_some_and(|pattern| pattern.is_match(cell))
}

fn has_two_values_at_once(series: &SeriesSet, label: &Column) -> bool {
    let table = series.label_table();
    let siblings = Groups::of(table, &table.all_rows(), |name| name != &*label.name).members();
    siblings.iter().any(|rows| {
        let mut row_at = HashMap::new();
        rows.iter().any(|&row| {
            let mut times = series.mixed_runs(row as usize).flat_map(|run| run.timestamps());
            times.any(|&time| *row_at.entry(time).or_insert(row) != row)
        })
    })
}
