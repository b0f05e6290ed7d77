//! Turning batches of arrays into series.

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use windrow_kernels::TimeUnit;

use super::encoded::as_dictionary;
use super::labels::{Cells, Lists, Spelled};
use super::numbers::floats;
use super::refusal::Refusal;
use super::samples::{RowLabels, Samples};
use super::times::ticks;
use crate::error::{Error, Message, Result};
use crate::io::read::cells::{BEFORE_1973_MS, is_date};
use crate::io::read::layout::{Kind, Layout};
use crate::io::read::reading::{OpenTable, Reading};
use crate::io::read::review::review;
use crate::io::read::text::quoted;
use crate::series::arrow_histograms::{HistogramColumn, MixedColumns, START_TIMESTAMP, is_histogram_type};
use crate::series::arrow_labels::label_column;
use crate::series::{SeriesSet, SeriesSetBuilder};

/// The roles of a file's columns, and the rows that have not been written to the sink yet.
pub(super) struct Table {
    pub(super) layout: Layout,
    names: Vec<String>,
    builder: SeriesSetBuilder,
    /// The batches before the unit of time last changed, which it can if times are text.
    earlier: Vec<SeriesSet>,
    /// The row of the file at which the next piece starts. `None` until a batch is added to it.
    first_unwritten_row: Option<usize>,
    is_unit_guessed: bool,
    timeless: usize,
    /// Whether it is left open for the next file, and whether this one has had a row with a time.
    stays_open: bool,
    has_rows: bool,
}

fn kind_of(data_type: &DataType) -> Kind {
    match data_type {
        DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => Kind::Date,
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            kind_of(item.data_type())
        }
        DataType::RunEndEncoded(_, values) => kind_of(values.data_type()),
        // A dictionary of integers is a category, as pandas writes one.
        DataType::Dictionary(_, values) if !values.is_integer() => kind_of(values),
        DataType::Null => Kind::Empty,
        other if other.is_numeric() => Kind::Number,
        other if is_histogram_type(other) => Kind::Histogram,
        _ => Kind::Other,
    }
}

impl Table {
    /// A table like `sample`, whose first row shows which texts are dates.
    pub(super) fn new(reading: &mut Reading<'_>, sample: &RecordBatch) -> Result<Self> {
        let names: Vec<&str> =
            sample.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
        let kind = |array: &ArrayRef| match label_column(as_dictionary(array).as_ref().unwrap_or(array)) {
            Some(cells) if !array.is_empty() && is_date(cells.value(0)) => Kind::Date,
            _ => kind_of(array.data_type()),
        };
        let mut layout =
            Layout::find(reading, &names, &sample.columns().iter().map(kind).collect::<Vec<_>>())?;
        let starts = sample.schema_ref().column_with_name(START_TIMESTAMP);
        if let Some((column, _)) =
            starts.filter(|(_, field)| matches!(field.data_type(), DataType::Timestamp(..)))
        {
            layout.use_as_starts(reading, column);
        }
        Ok(Self::empty(layout, names.into_iter().map(str::to_owned).collect()))
    }

    fn empty(layout: Layout, names: Vec<String>) -> Self {
        Self {
            layout,
            names,
            builder: SeriesSet::builder(TimeUnit::default()),
            earlier: Vec::new(),
            first_unwritten_row: None,
            is_unit_guessed: false,
            timeless: 0,
            stays_open: false,
            has_rows: false,
        }
    }

    /// For a small file that decodes to `bytes`: the table that the file before left open if it is like this
    /// empty one, or else this one. Either will be left open in turn.
    pub(super) fn resumed(self, reading: &mut Reading<'_>, bytes: u64) -> Self {
        let Some(bytes) = usize::try_from(bytes).ok().filter(|&bytes| reading.may_stay_open(bytes)) else {
            return self;
        };
        let open = reading.resume(bytes, |open: &Self| {
            open.names == self.names && open.layout.gives_same_series(&self.layout)
        });
        Self { stays_open: true, has_rows: false, ..open.unwrap_or(self) }
    }

    /// The label columns among those of a batch, as strings.
    pub(super) fn spelled_labels(
        &self,
        reading: &Reading<'_>,
        columns: &[Option<ArrayRef>],
        first_row: usize,
    ) -> Result<Vec<Spelled>> {
        let mut spelled = Vec::new();
        for (column, name) in &self.layout.labels {
            let Some(array) = &columns[*column] else { continue };
            spelled.extend(
                Spelled::of(name, array)
                    .map_err(|refusal| cell_error(reading, first_row, &self.names[*column], refusal))?,
            );
        }
        Ok(spelled)
    }

    /// Adds a batch that starts at the file's `first_row`. A column that was not read is `None`.
    pub(super) fn add(
        &mut self,
        reading: &Reading<'_>,
        columns: &[Option<ArrayRef>],
        first_row: usize,
    ) -> Result<()> {
        self.first_unwritten_row.get_or_insert(first_row);
        let refuse = |column: usize, lists: Option<&Lists>, (item, reason): Refusal| {
            let row = lists.map_or(item, |lists| {
                lists.rows.iter().position(|items| item.is_some_and(|at| items.contains(&at)))
            });
            cell_error(reading, first_row, &self.names[column], (row, reason))
        };
        let Some(times) = &columns[self.layout.time] else { return Ok(()) };
        let time_lists = Lists::of(times);
        let mut times = ticks(
            time_lists.as_ref().map_or(times, |lists| &lists.items),
            reading.options,
            self.layout.epoch_unit,
        )
        .map_err(|refusal| refuse(self.layout.time, time_lists.as_ref(), refusal))?;
        let mut starts = None;
        if let Some((column, array)) =
            self.layout.starts.and_then(|column| Some((column, columns[column].as_ref()?)))
        {
            let in_one_unit = ticks(array, reading.options, None).and_then(|mut starts| {
                starts.refine(times.unit)?;
                times.refine(starts.unit).map(|()| starts.ticks)
            });
            starts = Some(in_one_unit.map_err(|refusal| refuse(column, None, refusal))?);
        }
        self.is_unit_guessed |= times.is_guessed;
        self.timeless += times.ticks.null_count();
        self.has_rows |= times.ticks.null_count() < times.ticks.len();
        if times.unit != self.builder.unit() {
            let earlier = std::mem::replace(&mut self.builder, SeriesSet::builder(times.unit)).build()?;
            self.earlier.extend(Some(earlier).filter(|set| !set.is_empty()));
        }
        let spelled = self.spelled_labels(reading, columns, first_row)?;
        let cells: Vec<Cells<'_>> = spelled.iter().filter_map(Spelled::cells).collect();
        for (column, constants) in &self.layout.values {
            let Some(values) = &columns[*column] else { continue };
            let lists = Lists::of(values);
            let has_floats = kind_of(values.data_type()) != Kind::Histogram;
            let values = has_floats
                .then(|| floats(lists.as_ref().map_or(values, |lists| &lists.items), reading.options))
                .transpose()
                .map_err(|refusal| refuse(*column, lists.as_ref(), refusal))?;
            let histograms = if has_floats { self.layout.histograms } else { Some(*column) };
            let histograms = histograms
                .and_then(|column| {
                    let read = HistogramColumn::of(columns[column].as_ref()?);
                    Some(read.map_err(|reason| refuse(column, None, (None, reason.into()))))
                })
                .transpose()?;
            let labels = RowLabels::new(&cells, constants, &self.layout);
            let mut samples = Samples { builder: &mut self.builder, labels };
            let mixed = MixedColumns {
                times: &times.ticks,
                starts: starts.as_ref(),
                floats: values.as_ref(),
                histograms: histograms.as_ref(),
            };
            let added = match (&time_lists, &lists, values.as_ref().filter(|_| !mixed.any())) {
                (None, None, Some(values)) => samples.add_rows(reading, &times.ticks, values),
                (Some(time_lists), Some(lists), Some(values)) => {
                    samples.add_lists((&times.ticks, time_lists), (values, lists))
                }
                (None, None, None) => {
                    samples
                        .add_mixed_rows(&mixed)
                        .map_err(|(row, error)| error.at_place(place_of(reading, first_row, Some(row))))?;
                    continue;
                }
                (.., None) => {
                    Err((None, "histograms and start times need a table with a row per sample".into()))
                }
                _ => Err((None, "times and values must both be lists, or neither".into())),
            };
            added.map_err(|refusal| refuse(*column, None, refusal))?;
        }
        Ok(())
    }

    /// A table of the same columns, without rows, for another thread to fill.
    pub(super) fn fork(&self) -> Self {
        Self::empty(self.layout.clone(), self.names.clone())
    }

    /// Takes over the counts of a fork, and the rows that it has not written.
    pub(super) fn join(&mut self, mut fork: Self) -> Result<()> {
        self.earlier.extend(Some(fork.take_series()?).filter(|set| !set.is_empty()));
        self.first_unwritten_row = self.first_unwritten_row.or(fork.first_unwritten_row);
        self.is_unit_guessed |= fork.is_unit_guessed;
        self.timeless += fork.timeless;
        Ok(())
    }

    /// Writes the rows that were added since the last piece, if there are any, as the next one.
    pub(super) fn write_piece(&mut self, reading: &Reading<'_>) -> Result<()> {
        match self.first_unwritten_row.take() {
            Some(row) => reading.write(row, self.take_series()?),
            None => Ok(()),
        }
    }

    fn take_series(&mut self) -> Result<SeriesSet> {
        let empty = SeriesSet::builder(self.builder.unit());
        let newest = std::mem::replace(&mut self.builder, empty).build()?;
        self.earlier.extend(Some(newest).filter(|set| !set.is_empty()));
        SeriesSet::merge(&std::mem::take(&mut self.earlier))
    }

    /// Ends the file: writes the last piece, or leaves the table open for the next file.
    pub(super) fn finish(mut self, reading: &mut Reading<'_>) -> Result<()> {
        let timeless = std::mem::take(&mut self.timeless);
        if timeless > 0 {
            reading.note(format!("skipped {timeless} rows that have no time"));
        }
        // Once a piece has been written, later rows belong after it, and so to this file.
        if !self.stays_open || self.first_unwritten_row != Some(0) {
            return Box::new(self).close(reading);
        }
        let has_rows = self.has_rows;
        reading.leave_open(self, has_rows);
        Ok(())
    }
}

impl OpenTable for Table {
    fn close(mut self: Box<Self>, reading: &mut Reading<'_>) -> Result<()> {
        let last_piece = self.take_series()?;
        let series = reading.write_last(self.first_unwritten_row.unwrap_or(usize::MAX), last_piece)?;
        if self.is_unit_guessed {
            reading.doubt_epochs(&series, BEFORE_1973_MS);
        }
        review(reading, &self.layout, &series)
    }
}

/// The file, and a `row` of the batch that starts at its `first_row`.
fn place_of(reading: &Reading<'_>, first_row: usize, row: Option<usize>) -> String {
    let row = row.map(|row| format!(", row {}", first_row.saturating_add(row + 1)));
    format!("{}{}", reading.file.name, row.unwrap_or_default())
}

fn cell_error(reading: &Reading<'_>, first_row: usize, column: &str, (row, reason): Refusal) -> Error {
    let column = Message::from(format!("column {}: ", quoted(column)));
    Error::hinted_input(place_of(reading, first_row, row), column.and(reason))
}
