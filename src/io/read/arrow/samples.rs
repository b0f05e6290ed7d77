//! Giving each sample of a batch to its series.

use arrow_array::{Array, Float64Array, Int64Array};
use arrow_buffer::NullBuffer;

use super::labels::{Cells, Lists};
use super::refusal::Refusal;
use crate::error::{Error, Result};
use crate::io::read::layout::Pairs;
use crate::labels::METRIC_NAME;
use crate::series::arrow_histograms::MixedColumns;
use crate::series::label_runs::runs;
use crate::series::{SeriesId, SeriesSetBuilder};

/// One column of values on its way into the builder.
pub(super) struct Samples<'a, 'b> {
    pub(super) builder: &'b mut SeriesSetBuilder,
    pub(super) cells: &'a [Cells<'a>],
    pub(super) constants: &'a Pairs,
    pub(super) is_only: bool,
    pub(super) labels: Vec<(&'a str, &'a str)>,
}

fn at(row: usize) -> impl Fn(Error) -> Refusal {
    move |error| (Some(row), error.to_string().into())
}

impl Samples<'_, '_> {
    #[inline]
    fn series(&mut self, row: usize) -> Result<SeriesId> {
        self.labels.clear();
        self.cells.iter().for_each(|cells| cells.add(row, &mut self.labels));
        // A name in a map is better than the header of the only column of values.
        let is_named =
            self.is_only && self.labels.iter().any(|&(name, value)| name == METRIC_NAME && !value.is_empty());
        let constants = self.constants.iter().filter(|(name, _)| !is_named || name != METRIC_NAME);
        self.labels.extend(constants.map(|(name, value)| (name.as_str(), value.as_str())));
        self.builder.series_of(&mut self.labels)
    }

    /// A row per sample.
    pub(super) fn add_rows(&mut self, times: &Int64Array, values: &Float64Array) -> Result<(), Refusal> {
        let columns = self.builder.columns(times.values().clone(), values.values().clone()).map_err(at(0))?;
        let valid = match NullBuffer::union(times.nulls(), values.nulls()) {
            Some(nulls) => nulls.valid_slices().map(|(start, end)| start..end).collect(),
            None => Vec::from_iter(std::iter::once(0..times.len())),
        };
        let cells = self.cells;
        for rows in runs(cells, Cells::run_end, valid.into_iter()) {
            let (series, refusal) = (self.series(rows.start).map_err(at(rows.start))?, at(rows.start));
            self.builder.share(series, columns, rows).map_err(refusal)?;
        }
        Ok(())
    }

    /// A row per sample, where some are histograms or have start times. An error comes with its row.
    pub(super) fn add_mixed_rows(&mut self, columns: &MixedColumns<'_>) -> Result<(), (usize, Error)> {
        let cells = self.cells;
        for rows in runs(cells, Cells::run_end, std::iter::once(0..columns.times.len())) {
            let series = self.series(rows.start).map_err(|error| (rows.start, error))?;
            columns.copy(rows, series, self.builder)?;
        }
        Ok(())
    }

    /// A row per series.
    pub(super) fn add_lists(
        &mut self,
        times: (&Int64Array, &Lists),
        values: (&Float64Array, &Lists),
    ) -> Result<(), Refusal> {
        let ((times, time_lists), (values, value_lists)) = (times, values);
        let is_shareable = times.len() == values.len() && times.null_count() + values.null_count() == 0;
        let columns =
            is_shareable.then(|| self.builder.columns(times.values().clone(), values.values().clone()));
        let columns = columns.transpose().map_err(at(0))?;
        for (row, (when, what)) in time_lists.rows.iter().zip(&value_lists.rows).enumerate() {
            if when.len() != what.len() && !what.is_empty() {
                return Err((
                    Some(row),
                    format!("it has {} values for {} times", what.len(), when.len()).into(),
                ));
            }
            let series = self.series(row).map_err(at(row))?;
            let added = match columns.filter(|_| when == what) {
                Some(columns) => self.builder.share(series, columns, when.clone()),
                None => when
                    .clone()
                    .zip(what.clone())
                    .filter(|&(time, value)| times.is_valid(time) && values.is_valid(value))
                    .try_for_each(|(time, value)| {
                        self.builder.push(series, times.value(time), values.value(value))
                    }),
            };
            added.map_err(at(row))?;
        }
        Ok(())
    }
}
