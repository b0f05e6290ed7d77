//! The roles of a table's columns, from their names and kinds.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::cells::{EpochUnit, is_date};
use super::options::Options;
use super::partition::Partition;
use super::reading::Reading;
use super::text::quoted;
use crate::error::{Message, Result, Setting};
use crate::labels::METRIC_NAME;
use crate::labels::label_set::{self, Escapes};
use crate::series::arrow_histograms::HISTOGRAM;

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
const VALUE_NAMES: [&str; 4] = ["value", "values", "val", "metricvalue"];
const METRIC_NAMES: [&str; 2] = ["metricname", "metric"];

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

/// The columns in which InfluxDB's Flux describes its query, beside `_time`.
const FLUX_COLUMNS: [&str; 4] = ["result", "table", "_start", "_stop"];

/// Marks a column as a label, whatever its name.
const LABEL_PREFIX: &str = "label:";

/// What a column's cells are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Date,
    Number,
    Empty,
    /// Nothing but words such as `NA`, which stand for no value but may also be a label's.
    Missing,
    Histogram,
    Other,
}

pub(super) type Pairs = Vec<(String, String)>;

#[derive(Clone)]
pub(super) struct Layout {
    pub(super) time: usize,
    /// What the time column counts, if the user or its name says so.
    pub(super) epoch_unit: Option<EpochUnit>,
    /// Each label's column and name. The metric's name is one of them.
    pub(super) labels: Vec<(usize, String)>,
    /// Each column of values, and the labels that its header and the file's folders give it.
    pub(super) values: Vec<(usize, Pairs)>,
    /// The column of histograms that goes with the only column of values.
    pub(super) histograms: Option<usize>,
    /// The column of start times.
    pub(super) starts: Option<usize>,
    /// Whether no column is named as the value, so that every numeric one is.
    pub(super) is_wide: bool,
    /// The labels of a wide table that are labels only because their cells are not plain numbers.
    pub(super) assumed_labels: Vec<String>,
    /// If the times are numbers and a column of dates was passed over: how to ask the user to choose.
    pub(super) choice_of_times: Option<Message>,
}

impl Layout {
    /// Whether rows with the same cells give the same series under both layouts, and get the same review.
    pub(super) fn gives_same_series(&self, other: &Self) -> bool {
        (self.time, self.epoch_unit, self.histograms, self.starts)
            == (other.time, other.epoch_unit, other.histograms, other.starts)
            && (&self.labels, &self.values, &self.assumed_labels)
                == (&other.labels, &other.values, &other.assumed_labels)
            && self.choice_of_times.is_some() == other.choice_of_times.is_some()
    }
}

fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// How usual `name` is for a time column, and the unit that it states.
fn time_rank(name: &str) -> Option<(usize, Option<EpochUnit>)> {
    let simple = Some(simplified(name)).filter(|_| !name.starts_with(LABEL_PREFIX))?;
    TIME_SUFFIXES.iter().enumerate().find_map(|(nth, &(suffix, unit))| {
        let stem = simple.strip_suffix(suffix).filter(|stem| suffix.is_empty() || stem.len() > 1)?;
        let rank = TIME_NAMES.iter().position(|&usual| usual == stem)?;
        // `time_ms` may as well be a duration, so every bare name is better.
        Some((if nth == 0 { rank } else { TIME_NAMES.len() + rank }, unit))
    })
}

/// The column that the user's `wanted` means.
fn position_of(names: &[&str], wanted: &str) -> Option<usize> {
    let is_alike = |name: &&str| name.trim().to_lowercase() == wanted.to_lowercase();
    names.iter().position(|&name| name == wanted).or_else(|| names.iter().position(is_alike))
}

/// The column that the options or its name make the time.
pub(super) fn named_time(names: &[&str], options: &Options) -> Option<usize> {
    if let Some(wanted) = &options.time_column {
        return position_of(names, wanted);
    }
    let ranks = names.iter().enumerate().filter_map(|(column, name)| Some((time_rank(name)?.0, column)));
    names.iter().position(|&name| name == "_time").or_else(|| Some(ranks.min()?.1))
}

/// Whether a column is the value by its name, so that the kinds of the others hardly matter.
pub(super) fn has_named_value(names: &[&str], options: &Options) -> bool {
    options.value_column.is_some() || names.iter().any(|name| is_among(name, &VALUE_NAMES))
}

fn is_among(name: &str, usual: &[&str]) -> bool {
    usual.contains(&&*simplified(name))
}

/// What pandas, R and DuckDB call a column of row numbers.
fn is_unnamed(name: &str) -> bool {
    name.trim().is_empty() || name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
}

fn may_be_metric_name(name: &str) -> bool {
    name == "_field" || simplified(name) == "name" || is_among(name, &METRIC_NAMES)
}

/// The header under which a label is read back as that label.
pub(in crate::io) fn label_header(name: &str, has_metric_names: bool) -> Cow<'_, str> {
    let has_other_role = name != METRIC_NAME
        && (time_rank(name).is_some()
            || is_among(name, &VALUE_NAMES)
            || is_unnamed(name)
            || may_be_metric_name(name) && !has_metric_names
            || name.eq_ignore_ascii_case(METRIC_NAME)
            || is_date(name)
            || name.starts_with(LABEL_PREFIX)
            || !name.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    if has_other_role { format!("{LABEL_PREFIX}{name}").into() } else { name.into() }
}

/// The columns that have no role yet.
struct Unassigned<'a> {
    names: &'a [&'a str],
    kinds: &'a [Kind],
    columns: BTreeSet<usize>,
}

impl Unassigned<'_> {
    fn listed(&self) -> String {
        let names: Vec<_> = self.names.iter().take(12).map(|name| quoted(name)).collect();
        format!(
            "the columns are {}{}",
            names.join(", "),
            if self.names.len() > names.len() { ", …" } else { "" }
        )
    }

    fn choice(&self, [a, b]: [usize; 2], setting: Setting) -> Message {
        let choice =
            format!("choose between columns {} and {} with ", quoted(self.names[a]), quoted(self.names[b]));
        Message::naming(choice, setting)
    }

    fn take_named(&mut self, wanted: &str) -> Result<usize, String> {
        let column = position_of(self.names, wanted);
        let column =
            column.ok_or_else(|| format!("there is no column {}; {}", quoted(wanted), self.listed()))?;
        self.columns.take(&column).ok_or_else(|| format!("column {} is given two roles", quoted(wanted)))
    }

    fn take_all(&mut self, test: impl Fn(&str, Kind) -> bool) -> Vec<usize> {
        self.columns.extract_if(.., |&column| test(self.names[column], self.kinds[column])).collect()
    }

    /// The column that passes `test`. Two are refused, with the `setting` that settles it.
    fn take_only(
        &mut self,
        setting: Setting,
        test: impl Fn(&str, Kind) -> bool,
    ) -> Result<Option<usize>, Message> {
        match self.take_all(test)[..] {
            [a, b, ..] => Err(self.choice([a, b], setting)),
            ref found => Ok(found.first().copied()),
        }
    }

    fn take_time(&mut self, options: &Options) -> Result<usize, Message> {
        let free: Vec<_> = (0..self.names.len())
            .map(|at| if self.columns.contains(&at) { self.names[at] } else { "" })
            .collect();
        if let Some(column) = named_time(&free, options).and_then(|column| self.columns.take(&column)) {
            // `time` may be a duration, beside a column of dates.
            let dates = self.columns.iter().find(|&&other| self.kinds[other] == Kind::Date);
            return match dates
                .filter(|_| self.kinds[column] != Kind::Date && simplified(self.names[column]) != "timestamp")
            {
                Some(&other) if time_rank(self.names[other]).is_none() && self.names[column] != "_time" => {
                    Err(self.choice([column, other], Setting::TimeColumn))
                }
                _ => Ok(column),
            };
        }
        let dates = self.take_only(Setting::TimeColumn, |_, kind| kind == Kind::Date)?;
        dates.ok_or_else(|| {
            Message::naming("no column holds times, so name one with ", Setting::TimeColumn)
                .and("; ")
                .and(self.listed())
        })
    }

    fn take_metric_name(&mut self, has_value: bool) -> Result<Option<usize>, Message> {
        type Test<'a> = &'a dyn Fn(&str, Kind) -> bool;
        let tests: [Test<'_>; 3] = [
            &|name, _| name.eq_ignore_ascii_case(METRIC_NAME),
            &|name, kind| kind != Kind::Number && (name == "_field" || is_among(name, &METRIC_NAMES)),
            // Beside columns that are named for their metrics, `name` is a label.
            &|name, _| has_value && may_be_metric_name(name),
        ];
        tests.iter().find_map(|test| self.take_only(Setting::NameColumn, test).transpose()).transpose()
    }
}

impl Layout {
    /// Finds the roles, and records them in `reading`.
    pub(super) fn find(reading: &mut Reading<'_>, names: &[&str], kinds: &[Kind]) -> Result<Self> {
        let mut layout = Self::assign(&without_partitions(reading, names), names, kinds)
            .map_err(|reason| reading.refuse(reason))?;
        let has_column = |name: &str| names.contains(&name);
        let partitions =
            reading.file.partition.iter().filter(|partition| partition.is_label(reading.options));
        for Partition { name, value } in partitions.filter(|partition| !has_column(&partition.name)) {
            let is_name = may_be_metric_name(name) && !layout.is_wide && !layout.has_metric_names();
            let name = if is_name { METRIC_NAME } else { name };
            for (_, labels) in &mut layout.values {
                labels.retain(|(other, _)| other != name);
                labels.push((name.to_owned(), value.clone()));
            }
        }
        let mut roles = vec!["ignored"; names.len()];
        roles[layout.time] = "time";
        for (column, name) in &layout.labels {
            roles[*column] = if name == METRIC_NAME { "metric name" } else { "label" };
        }
        let value = if layout.has_metric_names() { "value" } else { "values of the metric it names" };
        layout.values.iter().for_each(|&(column, _)| roles[column] = value);
        layout.histograms.iter().for_each(|&column| roles[column] = "native histogram");
        let is_lost = |&column: &usize| {
            roles[column] == "ignored" && names[column].is_empty() && kinds[column] == Kind::Number
        };
        // The first may number the rows.
        for column in (1..names.len()).filter(is_lost) {
            reading.note(format!("skipped column {}, which has numbers but no name", column + 1));
        }
        let missing =
            layout.values.iter().filter(|&&(column, _)| layout.is_wide && kinds[column] == Kind::Missing);
        let missing: Vec<_> = missing.map(|&(column, _)| quoted(names[column])).take(12).collect();
        if !missing.is_empty() {
            let columns = missing.join(", ");
            let note = format!("found only words for no value in {columns}; for a label, use ");
            reading.note(Message::naming(note, Setting::LabelColumn));
        }
        reading.columns =
            names.iter().zip(roles).map(|(&name, role)| (name.to_owned(), role.to_owned())).collect();
        Ok(layout)
    }

    fn assign(options: &Options, names: &[&str], kinds: &[Kind]) -> Result<Self, Message> {
        let mut seen = BTreeSet::new();
        if let Some(name) = names.iter().find(|name| !is_unnamed(name) && !seen.insert(**name)) {
            return Err(format!("two columns are named {}", quoted(name)).into());
        }
        let mut free = Unassigned { names, kinds, columns: (0..names.len()).collect() };
        let mut take =
            |wanted: &Option<String>| wanted.as_ref().map(|name| free.take_named(name)).transpose();
        let time = take(&options.time_column)?;
        let mut value = take(&options.value_column)?;
        let mut name = take(&options.name_column)?;
        options.ignored_columns.iter().try_for_each(|name| free.take_named(name).map(drop))?;
        let mut labels =
            options.label_columns.iter().map(|name| free.take_named(name)).collect::<Result<Vec<_>, _>>()?;
        labels.extend(free.take_all(|name, _| name.starts_with(LABEL_PREFIX)));

        let time = time.map_or_else(|| free.take_time(options), Ok)?;
        let dates = free.columns.iter().copied().find(|&column| kinds[column] == Kind::Date);
        let is_chosen_by_name = options.time_column.is_none() && options.epoch_unit.is_none();
        let choice_of_times = dates
            .filter(|_| is_chosen_by_name && kinds[time] != Kind::Date)
            .map(|dates| free.choice([time, dates], Setting::TimeColumn));
        // A second spelling of the time would make each row a series.
        free.take_all(|name, kind| {
            kind == Kind::Date && time_rank(name).is_some()
                || names[time] == "_time" && FLUX_COLUMNS.contains(&name)
        });
        if value.is_none() {
            value = free.take_only(Setting::ValueColumn, |name, _| is_among(name, &VALUE_NAMES))?;
        }
        let mut histograms = free.take_only(Setting::ValueColumn, |name, kind| {
            kind == Kind::Histogram && is_among(name, &[HISTOGRAM])
        })?;
        if let Some(both) = value.zip(histograms).filter(|&(value, _)| kinds[value] == Kind::Histogram) {
            return Err(free.choice(both.into(), Setting::IgnoreColumn));
        }
        value = value.or_else(|| histograms.take());
        // Text without a header still tells series apart, so only numbers are left out.
        free.take_all(|name, kind| is_unnamed(name) && kind != Kind::Other);
        if name.is_none() {
            name = free.take_metric_name(value.is_some())?;
        }
        if value.is_none() && name.is_some() {
            value = free
                .take_only(Setting::ValueColumn, |_, kind| matches!(kind, Kind::Number | Kind::Histogram))?;
        }
        let values = match value {
            Some(column) => vec![column],
            None if name.is_some() => Vec::new(),
            None => free.take_all(|_, kind| {
                matches!(kind, Kind::Number | Kind::Empty | Kind::Missing | Kind::Histogram)
            }),
        };
        if values.is_empty() {
            let reason = Message::naming("no column holds numbers, so name one with ", Setting::ValueColumn);
            return Err(reason.and("; ").and(free.listed()));
        }

        let label_name = |column: usize| match names[column] {
            "" => format!("column_{}", column + 1),
            name => name.strip_prefix(LABEL_PREFIX).unwrap_or(name).to_owned(),
        };
        let assumed_labels =
            free.columns.iter().filter(|_| value.is_none()).map(|&column| label_name(column)).collect();
        let labels = labels.into_iter().chain(free.columns).map(|column| (column, label_name(column)));
        let mut labels: Vec<_> = labels.chain(name.map(|column| (column, METRIC_NAME.to_owned()))).collect();
        labels.sort_by(|a, b| a.1.cmp(&b.1));
        let header_labels =
            |column| (column, if name.is_some() { Vec::new() } else { series_of_header(names[column]) });
        Ok(Self {
            time,
            epoch_unit: options.epoch_unit.or_else(|| time_rank(names[time])?.1),
            labels,
            values: values.into_iter().map(header_labels).collect(),
            histograms,
            starts: None,
            is_wide: value.is_none(),
            assumed_labels,
            choice_of_times,
        })
    }

    /// Makes a `column` the start times, if it would otherwise be a label.
    pub(super) fn use_as_starts(&mut self, reading: &mut Reading<'_>, column: usize) {
        if let Some(position) = self.labels.iter().position(|&(label, _)| label == column) {
            self.labels.remove(position);
            self.starts = Some(column);
            "start time".clone_into(&mut reading.columns[column].1);
        }
    }

    fn has_metric_names(&self) -> bool {
        self.labels.iter().any(|(_, name)| name == METRIC_NAME)
    }
}

/// The reader's settings without those that name a partition of the file, and none of its columns.
fn without_partitions(reading: &Reading<'_>, names: &[&str]) -> Options {
    let is_partition = |name: &String| {
        position_of(names, name).is_none()
            && reading.file.partition.iter().any(|partition| partition.name == *name)
    };
    let mut options = reading.options.clone();
    options.label_columns.retain(|name| !is_partition(name));
    options.ignored_columns.retain(|name| !is_partition(name));
    options
}

/// Grafana heads a column with its series. Any other header is a metric's name.
fn series_of_header(header: &str) -> Pairs {
    let header = header.trim();
    let series = header.ends_with('}').then(|| label_set::parse(header, Escapes::Go).ok()).flatten();
    series.unwrap_or_else(|| vec![(METRIC_NAME.to_owned(), header.to_owned())])
}
