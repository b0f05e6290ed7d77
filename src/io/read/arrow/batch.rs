//! Converting the columns of one batch by their roles, and saying where in the file a refused cell is.

use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_schema::DataType;

use super::labels::{ListColumn, TextLabels};
use super::numbers::floats;
use super::refusal::ArrayRefusal;
use super::samples::SampleAppender;
use super::times::{TimeColumn, ticks};
use crate::error::{Error, Message, Result};
use crate::io::read::layout::{ColumnKind, TableLayout};
use crate::io::read::reading::FileReading;
use crate::io::read::text::quoted;
use crate::series::arrow_histograms::{HistogramColumn, MixedColumns, is_histogram_type};

pub(super) fn kind_of(data_type: &DataType) -> ColumnKind {
    match data_type {
        DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => ColumnKind::Date,
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            kind_of(item.data_type())
        }
        DataType::RunEndEncoded(_, values) => kind_of(values.data_type()),
        // A dictionary of integers is a category, as pandas writes one.
        DataType::Dictionary(_, values) if !values.is_integer() => kind_of(values),
        DataType::Null => ColumnKind::Empty,
        other if other.is_numeric() => ColumnKind::Number,
        other if is_histogram_type(other) => ColumnKind::Histogram,
        _ => ColumnKind::Other,
    }
}

/// Consecutive rows of a file.
pub(super) struct InputBatch<'a> {
    pub(super) reading: &'a FileReading<'a>,
    /// The name of each column.
    pub(super) names: &'a [String],
    /// A column that was not read is `None`.
    pub(super) columns: &'a [Option<ArrayRef>],
    /// The number of its first row in the file.
    pub(super) first_row: usize,
}

/// The times of a batch.
pub(super) struct BatchTimes {
    /// A time for each row, or else for each item of `lists`.
    pub(super) times: TimeColumn,
    /// Set if each row has a list of times.
    lists: Option<ListColumn>,
    /// In the unit of `times`.
    starts: Option<Int64Array>,
}

impl InputBatch<'_> {
    /// `None` if the column of times was not read.
    pub(super) fn times(&self, layout: &TableLayout) -> Result<Option<BatchTimes>> {
        let options = self.reading.options;
        let Some(array) = &self.columns[layout.time] else { return Ok(None) };
        let lists = ListColumn::of(array);
        let items = lists.as_ref().map_or(array, |lists| &lists.items);
        let mut times = ticks(items, options, layout.epoch_unit)
            .map_err(|refusal| self.refuse_item(layout.time, lists.as_ref(), refusal))?;

        let mut starts = None;
        if let Some(column) = layout.starts
            && let Some(array) = &self.columns[column]
        {
            let refuse = |refusal| self.refuse(column, refusal);
            let mut start_times = ticks(array, options, None).map_err(refuse)?;
            // Both get the finer of their units.
            start_times.refine(times.unit).map_err(refuse)?;
            times.refine(start_times.unit).map_err(refuse)?;
            starts = Some(start_times.ticks);
        }
        Ok(Some(BatchTimes { times, lists, starts }))
    }

    /// The label columns, as strings.
    pub(super) fn text_labels(&self, layout: &TableLayout) -> Result<Vec<TextLabels>> {
        let mut texts = Vec::new();
        for (column, name) in &layout.labels {
            let Some(array) = &self.columns[*column] else { continue };
            texts.extend(TextLabels::of(name, array).map_err(|refusal| self.refuse(*column, refusal))?);
        }
        Ok(texts)
    }

    /// Adds one `column` of values to `samples`, with the histograms and start times that go with it.
    pub(super) fn add_values(
        &self,
        column: usize,
        layout: &TableLayout,
        times: &BatchTimes,
        mut samples: SampleAppender<'_, '_>,
    ) -> Result<()> {
        let Some(array) = &self.columns[column] else { return Ok(()) };
        let lists = ListColumn::of(array);
        let (values, histograms) = if kind_of(array.data_type()) == ColumnKind::Histogram {
            (None, self.histograms(Some(column))?)
        } else {
            let items = lists.as_ref().map_or(array, |lists| &lists.items);
            let values = floats(items, self.reading.options)
                .map_err(|refusal| self.refuse_item(column, lists.as_ref(), refusal))?;
            (Some(values), self.histograms(layout.histograms)?)
        };
        let ticks = &times.times.ticks;
        let mixed = MixedColumns {
            times: ticks,
            starts: times.starts.as_ref(),
            floats: values.as_ref(),
            histograms: histograms.as_ref(),
        };

        let only_floats = if mixed.any() { None } else { values.as_ref() };
        let added = match (&times.lists, &lists, only_floats) {
            (None, None, Some(values)) => samples.add_rows(self.reading, ticks, values),
            (Some(time_lists), Some(lists), Some(values)) => {
                samples.add_lists((ticks, time_lists), (values, lists))
            }
            (None, None, None) => {
                let added = samples.add_mixed_rows(&mixed);
                return added.map_err(|(row, error)| error.at_place(self.location(Some(row))));
            }
            (.., None) => {
                Err(ArrayRefusal::of_array("histograms and start times need a table with a row per sample"))
            }
            _ => Err(ArrayRefusal::of_array("times and values must both be lists, or neither")),
        };
        added.map_err(|refusal| self.refuse(column, refusal))
    }

    /// The histograms in `column`, if there is such a column and it was read.
    fn histograms(&self, column: Option<usize>) -> Result<Option<HistogramColumn<'_>>> {
        let Some(column) = column else { return Ok(None) };
        let Some(array) = &self.columns[column] else { return Ok(None) };
        HistogramColumn::of(array)
            .map(Some)
            .map_err(|reason| self.refuse(column, ArrayRefusal::of_array(reason)))
    }

    /// The file, and a `row` of the batch, for a message.
    fn location(&self, row: Option<usize>) -> String {
        let file = &self.reading.file.name;
        match row {
            Some(row) => format!("{file}, row {}", self.first_row.saturating_add(row + 1)),
            None => file.clone(),
        }
    }

    fn refuse(&self, column: usize, refusal: ArrayRefusal) -> Error {
        let column = Message::from(format!("column {}: ", quoted(&self.names[column])));
        Error::hinted_input(self.location(refusal.row), column.and(refusal.reason))
    }

    /// If the column has `lists`, the refusal counts their items, and the error names the row of the item.
    fn refuse_item(&self, column: usize, lists: Option<&ListColumn>, mut refusal: ArrayRefusal) -> Error {
        if let (Some(lists), Some(item)) = (lists, refusal.row) {
            refusal.row = lists.rows.iter().position(|items| items.contains(&item));
        }
        self.refuse(column, refusal)
    }
}
