//! Decoding the row groups of a Parquet file to batches of arrays.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_schema::{ArrowError, DataType, FieldRef, Schema};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use rayon::prelude::*;

use super::pruning::Part;
use super::refusal::decoded;
use crate::error::Result;
use crate::io::parallel::in_order;
use crate::io::read::loaded::hull;
use crate::io::read::mapping::Pager;
use crate::io::read::reading::Reading;

/// Large, since a series that spans batches is joined again by every query.
const BATCH_ROWS: usize = 1 << 20;

/// A Parquet file whose metadata has been read.
pub(super) struct File {
    content: Bytes,
    pub(super) metadata: ArrowReaderMetadata,
    pub(super) pager: Pager,
}

impl File {
    pub(super) fn open(reading: &Reading<'_>, content: &Buffer) -> Result<Self> {
        let content = Bytes::from(content.clone());
        let metadata =
            decoded(&reading.file.name, || ArrowReaderMetadata::load(&content, ArrowReaderOptions::new()))?;
        // The decoder would panic on these.
        let mut chunks = metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
        if chunks.any(|chunk| {
            chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) < 0
                || chunk.compressed_size() < 0
        }) {
            return Err(reading.refuse("the file is damaged: a column has a negative place or size"));
        }
        Ok(Self { content, metadata: with_dictionaries(metadata), pager: reading.pager.clone() })
    }

    pub(super) fn reader(
        &self,
        columns: impl IntoIterator<Item = usize>,
    ) -> ParquetRecordBatchReaderBuilder<Bytes> {
        ParquetRecordBatchReaderBuilder::new_with_metadata(self.content.clone(), self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), columns))
    }

    /// The first row's texts, and nulls in the other columns. `None` if there is no row.
    pub(super) fn first_row(&self) -> Result<Option<RecordBatch>, ArrowError> {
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

    /// The most cells that a column of the row group has. Lists have more cells than rows.
    pub(super) fn longest_column(&self, part: &Part) -> u64 {
        let chunks = self.metadata.metadata().row_group(part.group).columns().iter();
        chunks.map(|chunk| chunk.num_values().unsigned_abs()).fold(part.rows as u64, u64::max)
    }

    /// About how much memory the needed columns of the row group take once they are decoded.
    pub(super) fn decoded_bytes(&self, part: &Part) -> f64 {
        self.longest_column(part).max(1) as f64
            * ((part.columns.len() + part.constants.len()) * size_of::<f64>()) as f64
    }

    /// Lets go of the pages from the first of these row groups to the last.
    pub(super) fn release(&self, parts: &[Part]) {
        let chunks = parts.iter().flat_map(|part| self.metadata.metadata().row_group(part.group).columns());
        let ranges =
            chunks.map(|chunk| chunk.byte_range()).map(|(start, len)| start..=start.saturating_add(len));
        let bytes =
            hull(ranges).and_then(|range| self.content.get(*range.start() as usize..*range.end() as usize));
        self.pager.release(bytes.unwrap_or_default());
    }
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

/// Decodes one row group: all at once if it fits in a piece, and else a piece at a time.
pub(super) struct RowGroup<'a> {
    file: &'a File,
    part: &'a Part,
    /// How many rows one call of [`decode`](Self::decode) gives at most.
    step_rows: usize,
    batch_rows: usize,
    decoded_rows: usize,
    decoders: Vec<Decoder>,
}

/// Decodes some columns of a row group, on one thread.
struct Decoder {
    /// In the order of the file, which is the order in which the reader gives them.
    columns: Vec<usize>,
    /// It holds a page and a dictionary for each column, so it exists only between two steps.
    reader: Option<ParquetRecordBatchReader>,
}

/// Consecutive rows of a row group.
pub(super) struct Batch {
    /// The number of its first row in the file.
    pub(super) first_row: usize,
    pub(super) rows: usize,
    /// Each column that was decoded, with its number.
    arrays: Vec<(usize, ArrayRef)>,
}

impl<'a> RowGroup<'a> {
    /// Shares the needed columns of `part` among threads, `columns_per_thread` to each.
    pub(super) fn new(file: &'a File, part: &'a Part, piece_bytes: usize, columns_per_thread: usize) -> Self {
        let pieces = file.decoded_bytes(part) / piece_bytes as f64;
        let step_rows = if pieces <= 1.0 {
            part.rows
        } else {
            ((part.rows as f64 / pieces) as usize).clamp(1, BATCH_ROWS)
        };
        let decoders = part.columns.chunks(columns_per_thread).map(|columns| {
            let mut columns = columns.to_vec();
            columns.sort_unstable();
            Decoder { columns, reader: None }
        });
        Self {
            file,
            part,
            step_rows,
            batch_rows: step_rows.clamp(1, BATCH_ROWS),
            decoded_rows: 0,
            decoders: decoders.collect(),
        }
    }

    /// Whether every row has been decoded.
    pub(super) fn is_done(&self) -> bool {
        self.decoded_rows == self.part.rows
    }

    /// Decodes the next rows, and checks that every column has as many as the metadata says.
    pub(super) fn decode(&mut self, reading: &Reading<'_>) -> Result<Vec<Batch>> {
        let Self { file, part, batch_rows, .. } = *self;
        let start = self.decoded_rows;
        self.decoded_rows += self.step_rows.min(part.rows - start);
        let end = self.decoded_rows;
        let is_last_step = self.is_done();
        let starts = (start..end).step_by(batch_rows);
        let lengths = starts.clone().map(|row| batch_rows.min(end - row));

        let by_decoder = in_order(self.decoders.par_iter_mut().map(|decoder| {
            decoded(&reading.file.name, || {
                let mut reader = match decoder.reader.take() {
                    Some(reader) => reader,
                    None => {
                        let builder = file.reader(decoder.columns.iter().copied());
                        builder.with_row_groups(vec![part.group]).with_batch_size(batch_rows).build()?
                    }
                };
                // At the end, asking for one batch more shows a column that is too long.
                let wanted = starts.len().saturating_add(usize::from(is_last_step));
                let batches = reader.by_ref().take(wanted).collect::<Result<Vec<_>, ArrowError>>();
                if !is_last_step {
                    decoder.reader = Some(reader);
                }
                batches
            })
        }))?;
        if !by_decoder.iter().all(|batches| batches.iter().map(RecordBatch::num_rows).eq(lengths.clone())) {
            let reason = format!("the file is damaged: row group {} has the wrong length", part.group);
            return Err(reading.refuse(reason));
        }

        let batches = starts.zip(lengths).enumerate().map(|(nth, (row, rows))| {
            let arrays = self.decoders.iter().zip(&by_decoder).flat_map(|(decoder, batches)| {
                decoder.columns.iter().copied().zip(batches[nth].columns().iter().cloned())
            });
            Batch { first_row: part.first_row.saturating_add(row), rows, arrays: arrays.collect() }
        });
        Ok(batches.collect())
    }

    /// Every column of the file for the rows of `batch`, constant ones included. One that is not needed is
    /// `None`.
    pub(super) fn columns(&self, batch: Batch) -> Vec<Option<ArrayRef>> {
        let mut columns = self.part.constant_columns(self.file.metadata.schema().fields().len(), batch.rows);
        for (column, array) in batch.arrays {
            columns[column] = Some(array);
        }
        columns
    }
}
