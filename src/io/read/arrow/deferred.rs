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
use windrow_kernels::TimeUnit;

use super::labels::{LabelCells, TextLabels};
use super::numbers::floats;
use super::pruning::{RowGroupProjection, plain_times};
use super::refusal::{ArrayRefusal, decoded};
use super::row_group::{ParquetFile, RowGroupDecoder};
use super::samples::RowLabels;
use super::table::ArrowTable;
use super::times::ticks;
use crate::error::{Error, Result};
use crate::io::read::cells::{BEFORE_1973_MS, EpochUnit};
use crate::io::read::options::Options;
use crate::io::read::reading::FileReading;
use crate::io::read::sink::{DeferredColumns, DeferredFragment};
use crate::labels::TableBuilder;
use crate::parallel;
use crate::series::label_runs::runs;

/// With fewer samples in a run on average, the list of runs would rival the samples in size.
const LEAST_MEAN_RUN: usize = 16;

/// Labels are decoded this many bytes at a time, which fit in the cache.
const LABEL_DECODE_BYTES: usize = 2 << 20;

/// Gives the sink the `projections` that are sorted by series as deferred fragments, and returns the others.
pub(super) fn defer_sorted_groups(
    reading: &FileReading<'_>,
    file: &Arc<ParquetFile>,
    table: &ArrowTable,
    projections: Vec<RowGroupProjection>,
) -> Result<Vec<RowGroupProjection>> {
    let deferred_file = Arc::new(DeferredFile {
        file: Arc::clone(file),
        name: reading.file.name.clone(),
        options: reading.options.clone(),
        time_column: table.layout.time,
        epoch_unit: table.layout.epoch_unit,
    });
    // The roles in a wide table are guesses, which only a review of some samples can show to be wrong.
    let is_reviewed = |nth: usize| table.layout.is_wide && (nth == 0 || nth + 1 == projections.len());
    let are_deferred = parallel::try_map(projections.iter().enumerate(), |(nth, projection)| {
        if is_reviewed(nth) { Ok(false) } else { defer(reading, &deferred_file, table, projection) }
    })?;
    let mut others = Vec::new();
    let mut follows_deferred = false;
    for (projection, is_deferred) in projections.into_iter().zip(are_deferred) {
        if !is_deferred {
            others.push(RowGroupProjection { follows_deferred, ..projection });
        }
        follows_deferred = is_deferred;
    }
    Ok(others)
}

/// Reads the labels of `projection`, defers it if they change seldom, and says whether it did.
fn defer(
    reading: &FileReading<'_>,
    deferred_file: &Arc<DeferredFile>,
    table: &ArrowTable,
    projection: &RowGroupProjection,
) -> Result<bool> {
    let layout = &table.layout;
    let times = decoded(&deferred_file.name, || {
        Ok::<_, ArrowError>(plain_times(reading.options, &deferred_file.file.metadata, layout, projection))
    })?;
    // Early times may be durations or have the wrong unit, which only a review of the samples tells.
    let Some((span_ms, unit)) = times.filter(|(span, _)| *span.start() >= BEFORE_1973_MS.end) else {
        return Ok(false);
    };
    if u32::try_from(projection.rows).is_err() {
        return Ok(false);
    }
    let values: Vec<_> =
        layout.values.iter().filter(|(column, _)| projection.columns.contains(column)).collect();
    let label_columns = projection.columns.iter().copied().filter(|&column| layout.is_label(column));
    let only_labels = RowGroupProjection { columns: label_columns.collect(), ..projection.clone() };

    let mut decoder = RowGroupDecoder::new(&deferred_file.file, &only_labels, LABEL_DECODE_BYTES, usize::MAX);
    // For each column of values, the labels of every run.
    let mut labels: Vec<TableBuilder> = values.iter().map(|_| TableBuilder::default()).collect();
    let mut all_runs: Vec<Range<u32>> = Vec::new();
    while !decoder.is_done() {
        for batch in decoder.decode(reading)? {
            let first_row = batch.first_row;
            let len = batch.rows;
            let texts = table.text_labels(reading, &decoder.columns(batch), first_row)?;
            let cells: Vec<LabelCells<'_>> = texts.iter().filter_map(TextLabels::cells).collect();
            let mut row_labels: Vec<_> =
                values.iter().map(|(_, constants)| RowLabels::new(&cells, constants, layout)).collect();
            let before = first_row - projection.first_row;
            for run in runs(&cells, LabelCells::run_end, std::iter::once(0..len)) {
                let is_too_short = all_runs.len() > (before + len).div_ceil(LEAST_MEAN_RUN);
                if is_too_short {
                    return Ok(false);
                }
                for (label_table, row) in labels.iter_mut().zip(&mut row_labels) {
                    // The row has two values for a label. Reading it the usual way refuses it by its number.
                    if label_table.push(row.of(run.start).drain(..)).is_err() {
                        return Ok(false);
                    }
                }
                all_runs.push((before + run.start) as u32..(before + run.end) as u32);
            }
        }
    }
    deferred_file.file.release(std::slice::from_ref(projection));

    for (labels, &(value_column, _)) in labels.into_iter().zip(values) {
        let columns = Box::new(DeferredRowGroup {
            deferred_file: Arc::clone(deferred_file),
            projection: projection.clone(),
            value_column,
        });
        let position = reading.position_at(projection.first_row);
        let fragment =
            DeferredFragment { position, labels: labels.finish(), runs: all_runs.clone(), unit, columns };
        reading.write_deferred(fragment, span_ms.clone());
    }
    Ok(true)
}

/// What the deferred fragments of one file share.
struct DeferredFile {
    file: Arc<ParquetFile>,
    name: String,
    options: Options,
    time_column: usize,
    epoch_unit: Option<EpochUnit>,
}

/// The times of a row group, and one of its columns of values.
struct DeferredRowGroup {
    deferred_file: Arc<DeferredFile>,
    projection: RowGroupProjection,
    value_column: usize,
}

impl DeferredColumns for DeferredRowGroup {
    fn decode(&self, rows: &[Range<u32>], unit: TimeUnit) -> Result<(ScalarBuffer<i64>, ScalarBuffer<f64>)> {
        let DeferredFile { file, name, options, time_column, epoch_unit } = &*self.deferred_file;
        let len = rows.iter().map(ExactSizeIterator::len).sum();
        let batch: Option<RecordBatch> = decoded(name, || {
            let rows = rows.iter().map(|rows| rows.start as usize..rows.end as usize);
            let selection = RowSelection::from_consecutive_ranges(rows, self.projection.rows);
            let reader =
                file.reader([*time_column, self.value_column]).with_row_groups(vec![self.projection.group]);
            reader.with_row_selection(selection).with_batch_size(len).build()?.next().transpose()
        })?;
        file.release(std::slice::from_ref(&self.projection));

        let location = || format!("{name}, row group {}", self.projection.group);
        let damaged =
            || Error::input(location(), "the file is damaged: its rows do not agree with its statistics");
        let refused = |refusal: ArrayRefusal| Error::hinted_input(location(), refusal.reason);
        let batch = batch.filter(|batch| batch.num_rows() == len).ok_or_else(damaged)?;
        // The reader gives the columns in the order of the file.
        let (time_index, value_index) = if *time_column > self.value_column { (1, 0) } else { (0, 1) };
        let mut times = ticks(batch.column(time_index), options, *epoch_unit).map_err(refused)?;
        times.refine(unit).map_err(refused)?;
        let values = floats(batch.column(value_index), options).map_err(refused)?;
        if times.unit != unit || times.ticks.null_count() + values.null_count() > 0 {
            return Err(damaged());
        }
        Ok((times.ticks.values().clone(), values.values().clone()))
    }
}
