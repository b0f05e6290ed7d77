//! The roles of a table's columns, from their names and kinds.

use std::collections::BTreeSet;

use super::cells::EpochUnit;
use super::column_names::{
    LABEL_PREFIX, METRIC_NAMES, VALUE_NAMES, is_among, is_unnamed, may_be_metric_name, named_time,
    position_of, simplified, time_name,
};
use super::options::Options;
use super::partition::Partition;
use super::reading::FileReading;
use super::text::quoted;
use crate::error::{Message, Result, Setting};
use crate::labels::METRIC_NAME;
use crate::labels::label_set::{self, Escapes};
use crate::series::arrow_histograms::HISTOGRAM;

/// The columns in which InfluxDB's Flux describes its query, beside `_time`.
const FLUX_COLUMNS: [&str; 4] = ["result", "table", "_start", "_stop"];

/// A message names no more columns than this.
const MOST_LISTED_COLUMNS: usize = 12;

/// What a column's cells are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnKind {
    Date,
    Number,
    Empty,
    /// Nothing but words such as `NA`, which stand for no value but may also be a label's.
    Missing,
    Histogram,
    Other,
}

pub(super) type LabelPairs = Vec<(String, String)>;

/// Which column of a table has which role. Columns are given by their numbers.
#[derive(Clone)]
pub(super) struct TableLayout {
    pub(super) time: usize,
    /// What the time column counts, if the user or its name says so.
    pub(super) epoch_unit: Option<EpochUnit>,
    /// Each label's column and name. The metric's name is one of them.
    pub(super) labels: Vec<(usize, String)>,
    /// Each column of values, and the labels that its header and the file's folders give it.
    pub(super) values: Vec<(usize, LabelPairs)>,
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

impl TableLayout {
    /// Whether rows with the same cells give the same series under both layouts, and get the same review.
    pub(super) fn gives_same_series(&self, other: &Self) -> bool {
        self.time == other.time
            && self.epoch_unit == other.epoch_unit
            && self.histograms == other.histograms
            && self.starts == other.starts
            && self.labels == other.labels
            && self.values == other.values
            && self.assumed_labels == other.assumed_labels
            && self.choice_of_times.is_some() == other.choice_of_times.is_some()
    }

    pub(super) fn is_label(&self, column: usize) -> bool {
        self.labels.iter().any(|&(label, _)| label == column)
    }
}

/// The columns that have no role yet.
struct Unassigned<'a> {
    names: &'a [&'a str],
    kinds: &'a [ColumnKind],
    columns: BTreeSet<usize>,
}

impl Unassigned<'_> {
    fn listed(&self) -> String {
        let names: Vec<_> = self.names.iter().take(MOST_LISTED_COLUMNS).map(|name| quoted(name)).collect();
        let more = if self.names.len() > names.len() { ", …" } else { "" };
        format!("the columns are {}{more}", names.join(", "))
    }

    /// Asks the user to choose between two columns.
    fn choice(&self, first: usize, second: usize, setting: Setting) -> Message {
        let choice = format!(
            "choose between columns {} and {} with ",
            quoted(self.names[first]),
            quoted(self.names[second])
        );
        Message::naming(choice, setting)
    }

    fn take_named(&mut self, wanted: &str) -> Result<usize, String> {
        let column = position_of(self.names, wanted);
        let column =
            column.ok_or_else(|| format!("there is no column {}; {}", quoted(wanted), self.listed()))?;
        self.columns.take(&column).ok_or_else(|| format!("column {} is given two roles", quoted(wanted)))
    }

    fn take_all(&mut self, test: impl Fn(&str, ColumnKind) -> bool) -> Vec<usize> {
        self.columns.extract_if(.., |&column| test(self.names[column], self.kinds[column])).collect()
    }

    /// The column that passes `test`. Two are refused, with the `setting` that chooses between them.
    fn take_only(
        &mut self,
        setting: Setting,
        test: impl Fn(&str, ColumnKind) -> bool,
    ) -> Result<Option<usize>, Message> {
        match self.take_all(test)[..] {
            [first, second, ..] => Err(self.choice(first, second, setting)),
            ref found => Ok(found.first().copied()),
        }
    }

    fn first_of_dates(&self) -> Option<usize> {
        self.columns.iter().copied().find(|&column| self.kinds[column] == ColumnKind::Date)
    }

    fn take_time(&mut self, options: &Options) -> Result<usize, Message> {
        let free: Vec<_> = (0..self.names.len())
            .map(|at| if self.columns.contains(&at) { self.names[at] } else { "" })
            .collect();
        if let Some(column) = named_time(&free, options).and_then(|column| self.columns.take(&column)) {
            // `time` may be a duration, beside a column of dates.
            let name = self.names[column];
            let is_certain =
                self.kinds[column] == ColumnKind::Date || name == "_time" || simplified(name) == "timestamp";
            if !is_certain
                && let Some(dates) = self.first_of_dates()
                && time_name(self.names[dates]).is_none()
            {
                return Err(self.choice(column, dates, Setting::TimeColumn));
            }
            return Ok(column);
        }
        let dates = self.take_only(Setting::TimeColumn, |_, kind| kind == ColumnKind::Date)?;
        dates.ok_or_else(|| {
            Message::naming("no column holds times, so name one with ", Setting::TimeColumn)
                .and("; ")
                .and(self.listed())
        })
    }

    fn take_metric_name(&mut self, has_value: bool) -> Result<Option<usize>, Message> {
        type ColumnTest<'a> = &'a dyn Fn(&str, ColumnKind) -> bool;
        let tests: [ColumnTest<'_>; 3] = [
            &|name, _| name.eq_ignore_ascii_case(METRIC_NAME),
            &|name, kind| kind != ColumnKind::Number && (name == "_field" || is_among(name, &METRIC_NAMES)),
            // Beside columns that are named for their metrics, `name` is a label.
            &|name, _| has_value && may_be_metric_name(name),
        ];
        for test in tests {
            if let Some(column) = self.take_only(Setting::NameColumn, test)? {
                return Ok(Some(column));
            }
        }
        Ok(None)
    }
}

impl TableLayout {
    /// Finds the roles, and records them in `reading`.
    pub(super) fn find(reading: &mut FileReading<'_>, names: &[&str], kinds: &[ColumnKind]) -> Result<Self> {
        let mut layout = Self::assign(&without_partitions(reading, names), names, kinds)
            .map_err(|reason| reading.refuse(reason))?;
        layout.add_partition_labels(reading, names);
        let roles = layout.roles(names.len());
        layout.note_columns_without_samples(reading, names, kinds, &roles);
        reading.columns =
            names.iter().zip(roles).map(|(&name, role)| (name.to_owned(), role.to_owned())).collect();
        Ok(layout)
    }

    /// Gives every column of values the labels of the file's `name=value` folders.
    fn add_partition_labels(&mut self, reading: &FileReading<'_>, names: &[&str]) {
        for partition @ Partition { name, value } in &reading.file.partition {
            if !partition.is_label(reading.options) || names.contains(&name.as_str()) {
                continue;
            }
            let is_name = may_be_metric_name(name) && !self.is_wide && !self.has_metric_names();
            let name = if is_name { METRIC_NAME } else { name };
            for (_, labels) in &mut self.values {
                labels.retain(|(other, _)| other != name);
                labels.push((name.to_owned(), value.clone()));
            }
        }
    }

    /// The role of each column, in words for the user.
    fn roles(&self, column_count: usize) -> Vec<&'static str> {
        let mut roles = vec!["ignored"; column_count];
        roles[self.time] = "time";
        for (column, name) in &self.labels {
            roles[*column] = if name == METRIC_NAME { "metric name" } else { "label" };
        }
        let value_role = if self.has_metric_names() { "value" } else { "values of the metric it names" };
        for &(column, _) in &self.values {
            roles[column] = value_role;
        }
        if let Some(column) = self.histograms {
            roles[column] = "native histogram";
        }
        roles
    }

    fn note_columns_without_samples(
        &self,
        reading: &mut FileReading<'_>,
        names: &[&str],
        kinds: &[ColumnKind],
        roles: &[&str],
    ) {
        // The first column may number the rows.
        for column in 1..names.len() {
            if roles[column] == "ignored" && names[column].is_empty() && kinds[column] == ColumnKind::Number {
                reading.note(format!("skipped column {}, which has numbers but no name", column + 1));
            }
        }
        let missing = self.values.iter().filter(|&&(column, _)| kinds[column] == ColumnKind::Missing);
        let missing: Vec<_> =
            missing.map(|&(column, _)| quoted(names[column])).take(MOST_LISTED_COLUMNS).collect();
        if self.is_wide && !missing.is_empty() {
            let columns = missing.join(", ");
            let note = format!("found only words for no value in {columns}; for a label, use ");
            reading.note(Message::naming(note, Setting::LabelColumn));
        }
    }

    fn assign(options: &Options, names: &[&str], kinds: &[ColumnKind]) -> Result<Self, Message> {
        let mut seen = BTreeSet::new();
        if let Some(name) = names.iter().find(|name| !is_unnamed(name) && !seen.insert(**name)) {
            return Err(format!("two columns are named {}", quoted(name)).into());
        }
        let mut free = Unassigned { names, kinds, columns: (0..names.len()).collect() };

        // The columns that the user has named come first.
        let mut take =
            |wanted: &Option<String>| wanted.as_ref().map(|name| free.take_named(name)).transpose();
        let time = take(&options.time_column)?;
        let mut value = take(&options.value_column)?;
        let mut name = take(&options.name_column)?;
        for ignored in &options.ignored_columns {
            free.take_named(ignored)?;
        }
        let mut labels =
            options.label_columns.iter().map(|name| free.take_named(name)).collect::<Result<Vec<_>, _>>()?;
        labels.extend(free.take_all(|name, _| name.starts_with(LABEL_PREFIX)));

        let time = match time {
            Some(column) => column,
            None => free.take_time(options)?,
        };
        let is_chosen_by_name = options.time_column.is_none() && options.epoch_unit.is_none();
        let choice_of_times = if is_chosen_by_name && kinds[time] != ColumnKind::Date {
            free.first_of_dates().map(|dates| free.choice(time, dates, Setting::TimeColumn))
        } else {
            None
        };
        // A second spelling of the time would make each row a series.
        free.take_all(|name, kind| {
            kind == ColumnKind::Date && time_name(name).is_some()
                || names[time] == "_time" && FLUX_COLUMNS.contains(&name)
        });

        if value.is_none() {
            value = free.take_only(Setting::ValueColumn, |name, _| is_among(name, &VALUE_NAMES))?;
        }
        let mut histograms = free.take_only(Setting::ValueColumn, |name, kind| {
            kind == ColumnKind::Histogram && is_among(name, &[HISTOGRAM])
        })?;
        if let (Some(value), Some(histograms)) = (value, histograms)
            && kinds[value] == ColumnKind::Histogram
        {
            return Err(free.choice(value, histograms, Setting::IgnoreColumn));
        }
        if value.is_none() {
            value = histograms.take();
        }
        // Text without a header still tells series apart, so only numbers are left out.
        free.take_all(|name, kind| is_unnamed(name) && kind != ColumnKind::Other);
        if name.is_none() {
            name = free.take_metric_name(value.is_some())?;
        }
        if value.is_none() && name.is_some() {
            value = free.take_only(Setting::ValueColumn, |_, kind| {
                matches!(kind, ColumnKind::Number | ColumnKind::Histogram)
            })?;
        }
        let values = match value {
            Some(column) => vec![column],
            None if name.is_some() => Vec::new(),
            None => free.take_all(|_, kind| {
                matches!(
                    kind,
                    ColumnKind::Number | ColumnKind::Empty | ColumnKind::Missing | ColumnKind::Histogram
                )
            }),
        };
        if values.is_empty() {
            let reason = Message::naming("no column holds numbers, so name one with ", Setting::ValueColumn);
            return Err(reason.and("; ").and(free.listed()));
        }

        // Every column that is left is a label.
        let label_name = |column: usize| match names[column] {
            "" => format!("column_{}", column + 1),
            name => name.strip_prefix(LABEL_PREFIX).unwrap_or(name).to_owned(),
        };
        let is_wide = value.is_none();
        let assumed_labels = if is_wide {
            free.columns.iter().map(|&column| label_name(column)).collect()
        } else {
            Vec::new()
        };
        let labels = labels.into_iter().chain(free.columns).map(|column| (column, label_name(column)));
        let mut labels: Vec<_> = labels.chain(name.map(|column| (column, METRIC_NAME.to_owned()))).collect();
        labels.sort_by(|(_, a), (_, b)| a.cmp(b));
        let header_labels =
            |column| (column, if name.is_some() { Vec::new() } else { series_of_header(names[column]) });
        Ok(Self {
            time,
            epoch_unit: options.epoch_unit.or_else(|| time_name(names[time])?.unit),
            labels,
            values: values.into_iter().map(header_labels).collect(),
            histograms,
            starts: None,
            is_wide,
            assumed_labels,
            choice_of_times,
        })
    }

    /// Makes a `column` the start times, if it would otherwise be a label.
    pub(super) fn use_as_starts(&mut self, reading: &mut FileReading<'_>, column: usize) {
        if let Some(position) = self.labels.iter().position(|&(label, _)| label == column) {
            self.labels.remove(position);
            self.starts = Some(column);
            let (_, role) = &mut reading.columns[column];
            "start time".clone_into(role);
        }
    }

    fn has_metric_names(&self) -> bool {
        self.labels.iter().any(|(_, name)| name == METRIC_NAME)
    }
}

/// The reader's options, without the column settings that name a partition of the file and not a column.
fn without_partitions(reading: &FileReading<'_>, names: &[&str]) -> Options {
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
fn series_of_header(header: &str) -> LabelPairs {
    let header = header.trim();
    if header.ends_with('}')
        && let Ok(labels) = label_set::parse(header, Escapes::Go)
    {
        return labels;
    }
    vec![(METRIC_NAME.to_owned(), header.to_owned())]
}
