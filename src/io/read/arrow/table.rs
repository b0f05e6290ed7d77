//! Turning batches of arrays into series.

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use windrow_kernels::TimeUnit;

use super::batch::{InputBatch, kind_of};
use super::encoded::as_dictionary;
use super::labels::{LabelCells, TextLabels};
use super::samples::{RowLabels, SampleAppender};
use super::times::TimeColumn;
use crate::error::Result;
use crate::io::read::cells::{BEFORE_1973_MS, is_date};
use crate::io::read::layout::{ColumnKind, TableLayout};
use crate::io::read::reading::{FileReading, OpenTable};
use crate::io::read::review::review;
use crate::series::arrow_histograms::START_TIMESTAMP;
use crate::series::arrow_labels::label_column;
use crate::series::{SeriesSet, SeriesSetBuilder};

/// The roles of a file's columns, and the rows that have not been written to the sink yet.
pub(super) struct ArrowTable {
    pub(super) layout: TableLayout,
    names: Vec<String>,
    builder: SeriesSetBuilder,
    /// The batches before the unit of time last changed, which it can if times are text.
    earlier: Vec<SeriesSet>,
    /// The row of the file at which the next fragment starts. `None` until a batch is added to it.
    first_unwritten_row: Option<usize>,
    is_unit_guessed: bool,
    /// How many rows had no time.
    rows_without_time: usize,
    /// Whether it is left open for the next file.
    stays_open: bool,
    /// Whether the current file has had a row with a time.
    has_rows: bool,
}

impl ArrowTable {
    /// A table like `sample`, whose first row shows which texts are dates.
    pub(super) fn new(reading: &mut FileReading<'_>, sample: &RecordBatch) -> Result<Self> {
        let names: Vec<&str> =
            sample.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
        let kind = |array: &ArrayRef| match label_column(as_dictionary(array).as_ref().unwrap_or(array)) {
            Some(cells) if !array.is_empty() && is_date(cells.value(0)) => ColumnKind::Date,
            _ => kind_of(array.data_type()),
        };
        let kinds: Vec<ColumnKind> = sample.columns().iter().map(kind).collect();
        let mut layout = TableLayout::find(reading, &names, &kinds)?;
        let starts = sample.schema_ref().column_with_name(START_TIMESTAMP);
        if let Some((column, field)) = starts
            && matches!(field.data_type(), DataType::Timestamp(..))
        {
            layout.use_as_starts(reading, column);
        }
        Ok(Self::empty(layout, names.into_iter().map(str::to_owned).collect()))
    }

    fn empty(layout: TableLayout, names: Vec<String>) -> Self {
        Self {
            layout,
            names,
            builder: SeriesSet::builder(TimeUnit::default()),
            earlier: Vec::new(),
            first_unwritten_row: None,
            is_unit_guessed: false,
            rows_without_time: 0,
            stays_open: false,
            has_rows: false,
        }
    }

    /// For a small file that decodes to `bytes`: the table that the file before left open if it has the
    /// same columns, or else this empty table. Either will be left open in turn.
    pub(super) fn resumed(self, reading: &mut FileReading<'_>, bytes: u64) -> Self {
        let Some(bytes) = usize::try_from(bytes).ok().filter(|&bytes| reading.may_stay_open(bytes)) else {
            return self;
        };
        let open = reading.resume(bytes, |open: &Self| {
            open.names == self.names && open.layout.gives_same_series(&self.layout)
        });
        Self { stays_open: true, has_rows: false, ..open.unwrap_or(self) }
    }

    /// The label columns among those of a batch, as strings.
    pub(super) fn text_labels(
        &self,
        reading: &FileReading<'_>,
        columns: &[Option<ArrayRef>],
        first_row: usize,
    ) -> Result<Vec<TextLabels>> {
        InputBatch { reading, names: &self.names, columns, first_row }.text_labels(&self.layout)
    }

    /// Adds a batch that starts at the file's `first_row`. A column that was not read is `None`.
    pub(super) fn add(
        &mut self,
        reading: &FileReading<'_>,
        columns: &[Option<ArrayRef>],
        first_row: usize,
    ) -> Result<()> {
        self.first_unwritten_row.get_or_insert(first_row);
        let batch = InputBatch { reading, names: &self.names, columns, first_row };
        let Some(times) = batch.times(&self.layout)? else { return Ok(()) };
        let TimeColumn { ticks, unit, is_guessed } = &times.times;
        self.is_unit_guessed |= is_guessed;
        self.rows_without_time += ticks.null_count();
        self.has_rows |= ticks.null_count() < ticks.len();
        if *unit != self.builder.unit() {
            let earlier = std::mem::replace(&mut self.builder, SeriesSet::builder(*unit)).build()?;
            if !earlier.is_empty() {
                self.earlier.push(earlier);
            }
        }

        let texts = batch.text_labels(&self.layout)?;
        let cells: Vec<LabelCells<'_>> = texts.iter().filter_map(TextLabels::cells).collect();
        for (column, constants) in &self.layout.values {
            let labels = RowLabels::new(&cells, constants, &self.layout);
            let samples = SampleAppender { builder: &mut self.builder, labels };
            batch.add_values(*column, &self.layout, &times, samples)?;
        }
        Ok(())
    }

    /// Adds a batch all of whose columns were read.
    pub(super) fn add_batch(
        &mut self,
        reading: &FileReading<'_>,
        batch: &RecordBatch,
        first_row: usize,
    ) -> Result<()> {
        let columns: Vec<_> = batch.columns().iter().cloned().map(Some).collect();
        self.add(reading, &columns, first_row)
    }

    /// A table of the same columns, without rows, for another thread to fill.
    pub(super) fn fork(&self) -> Self {
        Self::empty(self.layout.clone(), self.names.clone())
    }

    /// Takes over the counts of a fork, and the rows that it has not written.
    pub(super) fn join(&mut self, mut fork: Self) -> Result<()> {
        self.keep(fork.take_series()?);
        self.first_unwritten_row = self.first_unwritten_row.or(fork.first_unwritten_row);
        self.is_unit_guessed |= fork.is_unit_guessed;
        self.rows_without_time += fork.rows_without_time;
        Ok(())
    }

    /// Writes the rows that were added since the last fragment, if there are any, as a fragment.
    pub(super) fn write_fragment(&mut self, reading: &FileReading<'_>) -> Result<()> {
        match self.first_unwritten_row.take() {
            Some(row) => reading.write(row, self.take_series()?),
            None => Ok(()),
        }
    }

    fn keep(&mut self, series: SeriesSet) {
        if !series.is_empty() {
            self.earlier.push(series);
        }
    }

    fn take_series(&mut self) -> Result<SeriesSet> {
        let empty = SeriesSet::builder(self.builder.unit());
        let newest = std::mem::replace(&mut self.builder, empty).build()?;
        self.keep(newest);
        SeriesSet::merge(&std::mem::take(&mut self.earlier))
    }

    /// Ends the file: writes the last fragment, or leaves the table open for the next file.
    pub(super) fn finish(mut self, reading: &mut FileReading<'_>) -> Result<()> {
        let rows_without_time = std::mem::take(&mut self.rows_without_time);
        if rows_without_time > 0 {
            reading.note(format!("skipped {rows_without_time} rows that have no time"));
        }
        // Once a fragment has been written, later rows belong after it, and so to this file.
        if !self.stays_open || self.first_unwritten_row != Some(0) {
            return Box::new(self).close(reading);
        }
        let has_rows = self.has_rows;
        reading.leave_open(self, has_rows);
        Ok(())
    }
}

impl OpenTable for ArrowTable {
    fn close(mut self: Box<Self>, reading: &mut FileReading<'_>) -> Result<()> {
        let last_fragment = self.take_series()?;
        let series = reading.write_last(self.first_unwritten_row.unwrap_or(usize::MAX), last_fragment)?;
        if self.is_unit_guessed {
            reading.note_unlikely_epochs(&series, BEFORE_1973_MS);
        }
        review(reading, &self.layout, &series)
    }
}
