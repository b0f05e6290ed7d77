//! Giving each sample of a batch to its series.

use arrow_array::{Array, Float64Array, Int64Array};
use arrow_buffer::NullBuffer;

use super::labels::{LabelCells, ListColumn};
use super::refusal::ArrayRefusal;
use super::scattered::{is_scattered, retain_selected, sort_into_groups};
use crate::error::{Error, Result};
use crate::io::read::layout::{LabelPairs, TableLayout};
use crate::io::read::reading::FileReading;
use crate::labels::METRIC_NAME;
use crate::series::arrow_histograms::MixedColumns;
use crate::series::label_runs::runs;
use crate::series::{SampleCopy, SeriesId, SeriesSetBuilder};
use crate::time::whole_milliseconds;

/// A smaller batch is read whole, so that an empty result can be explained by the series that it has.
const LEAST_FILTERED_ROWS: usize = 1 << 14;

/// The labels that the rows of a batch have in one column of values.
pub(super) struct RowLabels<'a> {
    cells: &'a [LabelCells<'a>],
    constants: &'a LabelPairs,
    is_only_column: bool,
    labels: Vec<(&'a str, &'a str)>,
}

impl<'a> RowLabels<'a> {
    pub(super) fn new(cells: &'a [LabelCells<'a>], constants: &'a LabelPairs, layout: &TableLayout) -> Self {
        Self { cells, constants, is_only_column: layout.values.len() == 1, labels: Vec::new() }
    }

    /// The labels of one row, in any order, with the empty ones.
    #[inline]
    pub(super) fn of(&mut self, row: usize) -> &mut Vec<(&'a str, &'a str)> {
        self.labels.clear();
        for cells in self.cells {
            cells.add(row, &mut self.labels);
        }
        // A name in a map is better than the header of the only column of values.
        let is_named = self.is_only_column
            && self.labels.iter().any(|&(name, value)| name == METRIC_NAME && !value.is_empty());
        let constants = self.constants.iter().filter(|(name, _)| !is_named || name != METRIC_NAME);
        self.labels.extend(constants.map(|(name, value)| (name.as_str(), value.as_str())));
        &mut self.labels
    }
}

/// One column of values on its way into the builder.
pub(super) struct SampleAppender<'a, 'b> {
    pub(super) builder: &'b mut SeriesSetBuilder,
    pub(super) labels: RowLabels<'a>,
}

/// Turns an error of the builder into the refusal of `row`.
fn at(row: usize) -> impl Fn(Error) -> ArrayRefusal {
    move |error| ArrayRefusal::of_row(row, error.to_string())
}

impl SampleAppender<'_, '_> {
    #[inline]
    fn series(&mut self, row: usize) -> Result<SeriesId> {
        self.builder.series_of(self.labels.of(row))
    }

    /// Adds a table that has a row per sample.
    pub(super) fn add_rows(
        &mut self,
        reading: &FileReading<'_>,
        times: &Int64Array,
        values: &Float64Array,
    ) -> Result<(), ArrayRefusal> {
        let valid = match NullBuffer::union(times.nulls(), values.nulls()) {
            Some(nulls) => nulls.valid_slices().map(|(start, end)| start..end).collect(),
            None => Vec::from_iter(std::iter::once(0..times.len())),
        };
        let cells = self.labels.cells;
        if u32::try_from(times.len()).is_ok() && is_scattered(cells, times.len()) {
            let mut rows = Vec::with_capacity(times.len());
            for valid in valid {
                rows.extend(valid.start as u32..valid.end as u32);
            }
            return self.add_scattered_rows(reading, rows, times.values(), values.values());
        }
        let columns = self.builder.columns(times.values().clone(), values.values().clone()).map_err(at(0))?;
        for rows in runs(cells, LabelCells::run_end, valid.into_iter()) {
            let series = self.series(rows.start).map_err(at(rows.start))?;
            let refusal = at(rows.start);
            self.builder.share(series, columns, rows).map_err(refusal)?;
        }
        Ok(())
    }

    fn add_scattered_rows(
        &mut self,
        reading: &FileReading<'_>,
        mut rows: Vec<u32>,
        times: &[i64],
        values: &[f64],
    ) -> Result<(), ArrayRefusal> {
        let cells = self.labels.cells;
        if let Some(selectors) = &reading.options.selectors
            && rows.len() >= LEAST_FILTERED_ROWS
        {
            let all_times = rows.iter().map(|&row| times[row as usize]);
            let (first, last) =
                all_times.fold((i64::MAX, i64::MIN), |(first, last), time| (first.min(time), last.max(time)));
            let len = rows.len();
            retain_selected(cells, selectors, &mut rows);
            if rows.len() < len {
                reading.record_skipped(Some(whole_milliseconds(first, last, self.builder.unit())));
            }
        }
        let (rows, ends) = sort_into_groups(cells, &rows);
        let starts = [0].into_iter().chain(ends.iter().copied());
        let mut groups = Vec::with_capacity(ends.len());
        for (start, end) in starts.zip(ends.iter().copied()) {
            let group = &rows[start as usize..end as usize];
            groups.push((self.series(group[0] as usize).map_err(at(group[0] as usize))?, group));
        }
        // Different cells may spell one series, as a null and an empty text do. Its rows must keep their
        // order.
        groups.sort_by_key(|(series, _)| series.position());
        let mut merged = Vec::new();
        let mut copy = SampleCopy::default();
        for groups in groups.chunk_by(|(a, _), (b, _)| a == b) {
            let (series, mut rows) = groups[0];
            if groups.len() > 1 {
                merged.clear();
                merged.extend(groups.iter().flat_map(|&(_, rows)| rows));
                merged.sort_unstable();
                rows = &merged;
            }
            copy.clear();
            copy.timestamps.extend(rows.iter().map(|&row| times[row as usize]));
            copy.values.extend(rows.iter().map(|&row| values[row as usize]));
            self.builder.extend(series, &copy.timestamps, &copy.values).map_err(at(rows[0] as usize))?;
        }
        Ok(())
    }

    /// Adds a row per sample, where some are histograms or have start times. An error comes with its row.
    pub(super) fn add_mixed_rows(&mut self, columns: &MixedColumns<'_>) -> Result<(), (usize, Error)> {
        let cells = self.labels.cells;
        for rows in runs(cells, LabelCells::run_end, std::iter::once(0..columns.times.len())) {
            let series = self.series(rows.start).map_err(|error| (rows.start, error))?;
            columns.copy(rows, series, self.builder)?;
        }
        Ok(())
    }

    /// Adds a table that has a row per series, with lists of times and of values.
    pub(super) fn add_lists(
        &mut self,
        times: (&Int64Array, &ListColumn),
        values: (&Float64Array, &ListColumn),
    ) -> Result<(), ArrayRefusal> {
        let (times, time_lists) = times;
        let (values, value_lists) = values;
        let is_shareable = times.len() == values.len() && times.null_count() + values.null_count() == 0;
        let shared_columns = if is_shareable {
            Some(self.builder.columns(times.values().clone(), values.values().clone()).map_err(at(0))?)
        } else {
            None
        };
        for (row, (time_items, value_items)) in time_lists.rows.iter().zip(&value_lists.rows).enumerate() {
            if time_items.len() != value_items.len() && !value_items.is_empty() {
                let reason = format!("it has {} values for {} times", value_items.len(), time_items.len());
                return Err(ArrayRefusal::of_row(row, reason));
            }
            let series = self.series(row).map_err(at(row))?;
            if let Some(columns) = shared_columns
                && time_items == value_items
            {
                self.builder.share(series, columns, time_items.clone()).map_err(at(row))?;
                continue;
            }
            for (time, value) in time_items.clone().zip(value_items.clone()) {
                if times.is_valid(time) && values.is_valid(value) {
                    self.builder.push(series, times.value(time), values.value(value)).map_err(at(row))?;
                }
            }
        }
        Ok(())
    }
}
