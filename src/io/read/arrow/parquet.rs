//! Parquet, decoded a column chunk per thread.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_schema::{ArrowError, DataType, FieldRef, Schema};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use rayon::prelude::*;

use super::decoded;
use super::pruning::{Part, needed_parts};
use super::table::Table;
use crate::error::{Error, Result};
use crate::io::read::file::Reading;
use crate::io::read::in_order;
use crate::io::read::loaded::hull;
use crate::series::SeriesSet;

/// Large, since a series that spans batches is joined again by every query.
const BATCH_ROWS: usize = 1 << 20;

/// Row groups per thread that are decoded before their labels are read and freed.
const GROUPS_PER_THREAD: usize = 2;

struct File {
    content: Bytes,
    metadata: ArrowReaderMetadata,
}

pub(super) fn read(reading: &mut Reading<'_>, content: &Buffer) -> Result<SeriesSet> {
    reading.found("Parquet");
    let content = Bytes::from(content.clone());
    let metadata = decoded(reading, || ArrowReaderMetadata::load(&content, ArrowReaderOptions::new()))?;
    // The decoder would panic on these.
    let mut chunks = metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
    if chunks.any(|chunk| {
        chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) < 0 || chunk.compressed_size() < 0
    }) {
        return Err(reading.refuse("the file is damaged: a column has a negative place or size"));
    }
    let file = File { content, metadata: with_dictionaries(metadata) };
    let Some(sample) = decoded(reading, || file.first_row())? else {
        return SeriesSet::merge(&[]);
    };
    let mut table = Table::new(reading, &sample)?;
    let (parts, skipped_ms) = decoded(reading, || {
        Ok::<_, ArrowError>(needed_parts(reading.options, &file.metadata, &table.layout))
    })?;
    reading.skipped_ms = skipped_ms;
    if let Some(piece_bytes) = reading.piece_bytes() {
        let pieces = file.pieces(&parts, piece_bytes);
        let forks = in_order(pieces.par_iter().enumerate().map(|(nth, piece)| {
            // The file's last rows stay, so that the table has series to judge it by.
            let fork = file.pass_on(reading, table.fork(), piece, piece_bytes, nth + 1 == pieces.len());
            reading.advance(piece.len(), parts.len());
            fork
        }))?;
        forks.into_iter().try_for_each(|fork| table.join(fork))?;
        return table.finish(reading);
    }
    let cells = parts.iter().map(|part| {
        let columns =
            part.columns.iter().filter(|&column| table.layout.labels.iter().all(|label| label.0 != *column));
        file.longest_column(part).saturating_mul(columns.count() as u64)
    });
    reading.expect_room(cells.fold(0, u64::saturating_add).saturating_mul(size_of::<f64>() as u64))?;
    for window in parts.chunks(GROUPS_PER_THREAD * rayon::current_num_threads()) {
        let groups = in_order(window.par_iter().map(|part| {
            in_order(
                part.columns.par_iter().map(|&column| decoded(reading, || file.chunk(part.group, column))),
            )
        }))?;
        for (part, chunks) in window.iter().zip(groups) {
            add_group(reading, &mut table, part, &chunks, sample.num_columns())?;
            reading.advance(1, parts.len());
        }
    }
    table.finish(reading)
}

fn add_group(
    reading: &Reading<'_>,
    table: &mut Table,
    part: &Part,
    chunks: &[Vec<ArrayRef>],
    width: usize,
) -> Result<()> {
    let batch_rows = |nth: usize| (part.rows - nth * BATCH_ROWS).min(BATCH_ROWS);
    let batches = 0..part.rows.div_ceil(BATCH_ROWS);
    if !chunks.iter().all(|arrays| arrays.iter().map(|array| array.len()).eq(batches.clone().map(batch_rows)))
    {
        return Err(wrong_length(reading, part));
    }
    batches.into_iter().try_for_each(|nth| {
        let mut columns = part.constant_columns(width, batch_rows(nth));
        part.columns
            .iter()
            .zip(chunks)
            .for_each(|(&column, arrays)| columns[column] = Some(arrays[nth].clone()));
        table.add(reading, &columns, part.first_row.saturating_add(nth * BATCH_ROWS))
    })
}

fn wrong_length(reading: &Reading<'_>, part: &Part) -> Error {
    reading.refuse(format_args!("the file is damaged: row group {} has the wrong length", part.group))
}

/// Asks for strings as dictionaries, which is how they are stored, and whose keys compare fast.
fn with_dictionaries(metadata: ArrowReaderMetadata) -> ArrowReaderMetadata {
    let encoded = |field: &FieldRef| {
        let values = match field.data_type() {
            DataType::Dictionary(_, values) => values,
            other => other,
        };
        let dictionary = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
        if values.is_string() {
            Arc::new(field.as_ref().clone().with_data_type(dictionary))
        } else {
            field.clone()
        }
    };
    let schema = Schema::new(metadata.schema().fields().iter().map(encoded).collect::<Vec<_>>());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    ArrowReaderMetadata::try_new(Arc::clone(metadata.metadata()), options).unwrap_or(metadata)
}

impl File {
    fn reader(&self, columns: impl IntoIterator<Item = usize>) -> ParquetRecordBatchReaderBuilder<Bytes> {
        ParquetRecordBatchReaderBuilder::new_with_metadata(self.content.clone(), self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), columns))
    }

    /// The first row's texts, and nulls in the other columns. `None` if there is no row.
    fn first_row(&self) -> Result<Option<RecordBatch>, ArrowError> {
        let Some(group) =
            self.metadata.metadata().row_groups().iter().position(|group| group.num_rows() != 0)
        else {
            return Ok(None);
        };
        let columns = self.metadata.schema().fields().iter().enumerate().map(|(column, field)| {
            let first = match field.data_type() {
                DataType::Dictionary(..) => self
                    .reader([column])
                    .with_row_groups(vec![group])
                    .with_batch_size(1)
                    .build()?
                    .next()
                    .transpose()?,
                _ => None,
            };
            let null = || arrow_array::new_null_array(field.data_type(), 1);
            Ok((field.name(), first.map_or_else(null, |batch| batch.column(0).clone())))
        });
        RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>, ArrowError>>()?).map(Some)
    }

    /// Lists have more cells than rows.
    fn longest_column(&self, part: &Part) -> u64 {
        let chunks = self.metadata.metadata().row_group(part.group).columns().iter();
        chunks.map(|chunk| chunk.num_values().unsigned_abs()).fold(part.rows as u64, u64::max)
    }

    fn decoded_bytes(&self, part: &Part) -> f64 {
        self.longest_column(part).max(1) as f64
            * ((part.columns.len() + part.constants.len()) * size_of::<f64>()) as f64
    }

    /// Joins small row groups, each of which would cost the outlet as much as a large one.
    fn pieces<'p>(&self, mut parts: &'p [Part], piece_bytes: usize) -> Vec<&'p [Part]> {
        let next = || {
            let mut bytes = 0.0;
            let fitting = parts.iter().take_while(|part| {
                bytes += self.decoded_bytes(part);
                bytes <= piece_bytes as f64
            });
            let len = fitting.count().max(1);
            parts.split_off(..len)
        };
        std::iter::from_fn(next).collect()
    }

    /// Reads some small row groups, or a large one a batch at a time, on one thread.
    fn pass_on(
        &self,
        reading: &Reading<'_>,
        mut table: Table,
        parts: &[Part],
        piece_bytes: usize,
        keeps_last: bool,
    ) -> Result<Table> {
        let mut place = parts[0].first_row;
        for part in parts {
            let rows = part.rows as f64 * piece_bytes as f64 / self.decoded_bytes(part);
            let reader = self.reader(part.columns.iter().copied()).with_row_groups(vec![part.group]);
            let mut batches =
                decoded(reading, || reader.with_batch_size((rows as usize).clamp(1, BATCH_ROWS)).build())?;
            let (mut positions, mut row) = (part.columns.clone(), part.first_row);
            positions.sort_unstable();
            while let Some(batch) = decoded(reading, || batches.next().transpose())? {
                if row > part.first_row {
                    table.pass_on(reading, std::mem::replace(&mut place, row))?;
                    self.release(reading, parts);
                }
                let mut columns =
                    part.constant_columns(self.metadata.schema().fields().len(), batch.num_rows());
                positions
                    .iter()
                    .zip(batch.columns())
                    .for_each(|(&column, array)| columns[column] = Some(array.clone()));
                table.add(reading, &columns, row)?;
                row = row.saturating_add(batch.num_rows());
            }
            if row - part.first_row != part.rows {
                return Err(wrong_length(reading, part));
            }
        }
        self.release(reading, parts);
        if keeps_last { Ok(table) } else { table.pass_on(reading, place).map(|()| table) }
    }

    /// Lets go of the pages from the first of these row groups to the last.
    fn release(&self, reading: &Reading<'_>, parts: &[Part]) {
        let chunks = parts.iter().flat_map(|part| self.metadata.metadata().row_group(part.group).columns());
        let ranges =
            chunks.map(|chunk| chunk.byte_range()).map(|(start, len)| start..=start.saturating_add(len));
        let bytes =
            hull(ranges).and_then(|range| self.content.get(*range.start() as usize..*range.end() as usize));
        reading.pager.release(bytes.unwrap_or_default());
    }

    fn chunk(&self, group: usize, column: usize) -> Result<Vec<ArrayRef>, ArrowError> {
        let rows = usize::try_from(self.metadata.metadata().row_group(group).num_rows()).unwrap_or(0);
        let batches =
            self.reader([column]).with_row_groups(vec![group]).with_batch_size(rows.clamp(1, BATCH_ROWS));
        batches.build()?.map(|batch| Ok(batch?.column(0).clone())).collect()
    }
}
