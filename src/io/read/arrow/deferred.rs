//! Streaming Parquet that is sorted by series: its labels are read first, and its samples when a scan needs
//! them.
//!
//! Nothing need declare the order. A row group is *deferred* if its labels turn out to change seldom, and the
//! others are read as usual.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use arrow_buffer::ScalarBuffer;
use arrow_schema::ArrowError;
use parquet::arrow::arrow_reader::RowSelection;
use rayon::prelude::*;
use windrow_kernels::TimeUnit;

use super::labels::{Cells, Spelled};
use super::numbers::floats;
use super::pruning::{Part, plain_times};
use super::refusal::{Refusal, decoded};
use super::row_group::{File, RowGroup};
use super::samples::RowLabels;
use super::table::Table;
use super::times::ticks;
use crate::error::{Error, Result};
use crate::io::parallel::in_order;
use crate::io::read::cells::{BEFORE_1973_MS, EpochUnit};
use crate::io::read::options::Options;
use crate::io::read::reading::Reading;
use crate::io::read::sink::{DeferredColumns, DeferredPiece};
use crate::labels::TableBuilder;
use crate::series::label_runs::runs;

/// With fewer samples in a run on average, the list of runs would rival the samples in size.
const LEAST_MEAN_RUN: usize = 16;

/// Labels are decoded in steps that fit in the cache.
const LABEL_STEP_BYTES: usize = 2 << 20;

/// Gives the sink those `parts` that are sorted by series as deferred pieces, and returns the others.
pub(super) fn defer_sorted_parts(
    reading: &Reading<'_>,
    file: &Arc<File>,
    table: &Table,
    parts: Vec<Part>,
) -> Result<Vec<Part>> {
    let origin = Arc::new(Origin {
        file: Arc::clone(file),
        name: reading.file.name.clone(),
        options: reading.options.clone(),
        time_column: table.layout.time,
        epoch_unit: table.layout.epoch_unit,
    });
    // The roles in a wide table are guesses, which only a review of some samples can doubt.
    let is_reviewed = |nth: usize| table.layout.is_wide && (nth == 0 || nth + 1 == parts.len());
    let are_deferred =
        in_order(parts.par_iter().enumerate().map(|(nth, part)| {
            if is_reviewed(nth) { Ok(false) } else { defer(reading, &origin, table, part) }
        }))?;
    let follows_deferred = [false].into_iter().chain(are_deferred.iter().copied());
    let parts = parts
        .into_iter()
        .zip(follows_deferred)
        .map(|(part, follows_deferred)| Part { follows_deferred, ..part });
    Ok(parts.zip(&are_deferred).filter(|&(_, is_deferred)| !is_deferred).map(|(part, _)| part).collect())
}

/// Says whether it has deferred `part`.
fn defer(reading: &Reading<'_>, origin: &Arc<Origin>, table: &Table, part: &Part) -> Result<bool> {
    let layout = &table.layout;
    let times = decoded(&origin.name, || {
        Ok::<_, ArrowError>(plain_times(reading.options, &origin.file.metadata, layout, part))
    })?;
    // Early times may be durations or have the wrong unit, which only a review of the samples tells.
    let Some((span_ms, unit)) = times.filter(|(span, _)| *span.start() >= BEFORE_1973_MS.end) else {
        return Ok(false);
    };
    if u32::try_from(part.rows).is_err() {
        return Ok(false);
    }
    let values: Vec<_> = layout.values.iter().filter(|value| part.columns.contains(&value.0)).collect();
    let is_label = |column: &usize| layout.labels.iter().any(|label| label.0 == *column);
    let label_part =
        Part { columns: part.columns.iter().copied().filter(is_label).collect(), ..part.clone() };

    let mut group = RowGroup::new(&origin.file, &label_part, LABEL_STEP_BYTES, usize::MAX);
    let mut labels: Vec<TableBuilder> = values.iter().map(|_| TableBuilder::default()).collect();
    let mut all_runs: Vec<Range<u32>> = Vec::new();
    while !group.is_done() {
        for batch in group.decode(reading)? {
            let first_row = batch.first_row;
            let len = batch.rows;
            let spelled = table.spelled_labels(reading, &group.columns(batch), first_row)?;
            let cells: Vec<Cells<'_>> = spelled.iter().filter_map(Spelled::cells).collect();
            let mut row_labels: Vec<_> =
                values.iter().map(|(_, constants)| RowLabels::new(&cells, constants, layout)).collect();
            let before = first_row - part.first_row;
            for run in runs(&cells, Cells::run_end, std::iter::once(0..len)) {
                let is_too_short = all_runs.len() > (before + len).div_ceil(LEAST_MEAN_RUN);
                // The usual reading names the row that has two values for a label.
                let mut pushed = labels
                    .iter_mut()
                    .zip(&mut row_labels)
                    .map(|(all, row)| all.push(row.of(run.start).drain(..)));
                if is_too_short || pushed.any(|outcome| outcome.is_err()) {
                    return Ok(false);
                }
                all_runs.push((before + run.start) as u32..(before + run.end) as u32);
            }
        }
    }
    origin.file.release(std::slice::from_ref(part));

    for (labels, &(value_column, _)) in labels.into_iter().zip(values) {
        let columns = Box::new(Columns { origin: Arc::clone(origin), part: part.clone(), value_column });
        let place = reading.place(part.first_row);
        let piece = DeferredPiece { place, labels: labels.finish(), runs: all_runs.clone(), unit, columns };
        reading.write_deferred(piece, span_ms.clone());
    }
    Ok(true)
}

/// What the deferred pieces of one file share.
struct Origin {
    file: Arc<File>,
    name: String,
    options: Options,
    time_column: usize,
    epoch_unit: Option<EpochUnit>,
}

/// The times of a row group, and one of its columns of values.
struct Columns {
    origin: Arc<Origin>,
    part: Part,
    value_column: usize,
}

impl DeferredColumns for Columns {
    fn decode(&self, rows: &[Range<u32>], unit: TimeUnit) -> Result<(ScalarBuffer<i64>, ScalarBuffer<f64>)> {
        let Origin { file, name, options, time_column, epoch_unit } = &*self.origin;
        let len = rows.iter().map(ExactSizeIterator::len).sum();
        let batch: Option<RecordBatch> = decoded(name, || {
            let rows = rows.iter().map(|rows| rows.start as usize..rows.end as usize);
            let selection = RowSelection::from_consecutive_ranges(rows, self.part.rows);
            let reader =
                file.reader([*time_column, self.value_column]).with_row_groups(vec![self.part.group]);
            reader.with_row_selection(selection).with_batch_size(len).build()?.next().transpose()
        })?;
        file.release(std::slice::from_ref(&self.part));

        let place = || format!("{name}, row group {}", self.part.group);
        let damaged =
            || Error::input(place(), "the file is damaged: its rows do not agree with its statistics");
        let refused = |(_, reason): Refusal| Error::hinted_input(place(), reason);
        let batch = batch.filter(|batch| batch.num_rows() == len).ok_or_else(damaged)?;
        // The reader gives the columns in the order of the file.
        let time_position = usize::from(*time_column > self.value_column);
        let mut times = ticks(batch.column(time_position), options, *epoch_unit).map_err(refused)?;
        times.refine(unit).map_err(refused)?;
        let values = floats(batch.column(1 - time_position), options).map_err(refused)?;
        if times.unit != unit || times.ticks.null_count() + values.null_count() > 0 {
            return Err(damaged());
        }
        Ok((times.ticks.values().clone(), values.values().clone()))
    }
}
