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

use super::pruning::RowGroupProjection;
use super::refusal::decoded;
use crate::error::Result;
use crate::io::read::loaded::hull;
use crate::io::read::mapping::Pager;
use crate::io::read::reading::FileReading;
use crate::parallel;

/// Large, since a series that spans batches is joined again by every query.
const BATCH_ROWS: usize = 1 << 20;

/// A Parquet file whose metadata has been read.
pub(super) struct ParquetFile {
    content: Bytes,
    pub(super) metadata: ArrowReaderMetadata,
    pager: Pager,
}

impl ParquetFile {
    pub(super) fn open(reading: &FileReading<'_>, content: &Buffer) -> Result<Self> {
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
                DataType::Dictionary(..) => {
                    let builder = self.reader([column]).with_row_groups(vec![group]).with_batch_size(1);
                    builder.build()?.next().transpose()?
                }
                _ => None,
            };
            let null = || arrow_array::new_null_array(field.data_type(), 1);
            Ok((field.name(), first.map_or_else(null, |batch| batch.column(0).clone())))
        });
        RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>, ArrowError>>()?).map(Some)
    }

    /// The most cells that a column of the row group has. Lists have more cells than rows.
    pub(super) fn longest_column(&self, projection: &RowGroupProjection) -> u64 {
        let chunks = self.metadata.metadata().row_group(projection.group).columns().iter();
        chunks.map(|chunk| chunk.num_values().unsigned_abs()).fold(projection.rows as u64, u64::max)
    }

    /// About how much memory the needed columns of the row group take once they are decoded.
    pub(super) fn decoded_bytes(&self, projection: &RowGroupProjection) -> f64 {
        let row_bytes = (projection.columns.len() + projection.constants.len()) * size_of::<f64>();
        self.longest_column(projection).max(1) as f64 * row_bytes as f64
    }

    /// Lets go of the pages from the first of these row groups to the last.
    pub(super) fn release(&self, projections: &[RowGroupProjection]) {
        let chunks = projections
            .iter()
            .flat_map(|projection| self.metadata.metadata().row_group(projection.group).columns());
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

/// Decodes one row group: all at once if it fits in a fragment, and else a fragment at a time.
pub(super) struct RowGroupDecoder<'a> {
    file: &'a ParquetFile,
    projection: &'a RowGroupProjection,
    /// How many rows one call of [`decode`](Self::decode) gives at most.
    rows_per_call: usize,
    batch_rows: usize,
    decoded_rows: usize,
    decoders: Vec<ColumnDecoder>,
}

/// Decodes some columns of a row group, on one thread.
struct ColumnDecoder {
    /// In the order of the file, which is the order in which the reader gives them.
    columns: Vec<usize>,
    /// It holds a page and a dictionary for each column, so it exists only between two calls of
    /// `decode`.
    reader: Option<ParquetRecordBatchReader>,
}

/// Consecutive rows of a row group.
pub(super) struct DecodedRows {
    /// The number of its first row in the file.
    pub(super) first_row: usize,
    pub(super) rows: usize,
    /// Each column that was decoded, with its number.
    arrays: Vec<(usize, ArrayRef)>,
}

impl<'a> RowGroupDecoder<'a> {
    /// Shares the needed columns of `projection` among threads, `columns_per_thread` to each.
    pub(super) fn new(
        file: &'a ParquetFile,
        projection: &'a RowGroupProjection,
        fragment_bytes: usize,
        columns_per_thread: usize,
    ) -> Self {
        let fragments = file.decoded_bytes(projection) / fragment_bytes as f64;
        let rows_per_call = if fragments <= 1.0 {
            projection.rows
        } else {
            ((projection.rows as f64 / fragments) as usize).clamp(1, BATCH_ROWS)
        };
        let decoders = projection.columns.chunks(columns_per_thread).map(|columns| {
            let mut columns = columns.to_vec();
            columns.sort_unstable();
            ColumnDecoder { columns, reader: None }
        });
        Self {
            file,
            projection,
            rows_per_call,
            batch_rows: rows_per_call.clamp(1, BATCH_ROWS),
            decoded_rows: 0,
            decoders: decoders.collect(),
        }
    }

    /// Whether every row has been decoded.
    pub(super) fn is_done(&self) -> bool {
        self.decoded_rows == self.projection.rows
    }

    /// Decodes the next rows, and checks that every column has as many as the metadata says.
    pub(super) fn decode(&mut self, reading: &FileReading<'_>) -> Result<Vec<DecodedRows>> {
        let Self { file, projection, batch_rows, .. } = *self;
        let start = self.decoded_rows;
        self.decoded_rows += self.rows_per_call.min(projection.rows - start);
        let end = self.decoded_rows;
        let is_last_call = self.is_done();
        let starts = (start..end).step_by(batch_rows);
        let lengths = starts.clone().map(|row| batch_rows.min(end - row));

        let by_decoder = parallel::try_map(&mut self.decoders, |decoder| {
            decoded(&reading.file.name, || {
                let mut reader = match decoder.reader.take() {
                    Some(reader) => reader,
                    None => {
                        let builder = file.reader(decoder.columns.iter().copied());
                        builder.with_row_groups(vec![projection.group]).with_batch_size(batch_rows).build()?
                    }
                };
                // At the end, asking for one batch more shows a column that is too long.
                let wanted = starts.len().saturating_add(usize::from(is_last_call));
                let batches = reader.by_ref().take(wanted).collect::<Result<Vec<_>, ArrowError>>();
                if !is_last_call {
                    decoder.reader = Some(reader);
                }
                batches
            })
        })?;
        if !by_decoder.iter().all(|batches| batches.iter().map(RecordBatch::num_rows).eq(lengths.clone())) {
            let reason = format!("the file is damaged: row group {} has the wrong length", projection.group);
            return Err(reading.refuse(reason));
        }

        let batches = starts.zip(lengths).enumerate().map(|(nth, (row, rows))| {
            let arrays = self.decoders.iter().zip(&by_decoder).flat_map(|(decoder, batches)| {
                decoder.columns.iter().copied().zip(batches[nth].columns().iter().cloned())
            });
            DecodedRows {
                first_row: projection.first_row.saturating_add(row),
                rows,
                arrays: arrays.collect(),
            }
        });
        Ok(batches.collect())
    }

    /// Every column of the file for the rows of `batch`, constant ones included. A column that is not
    /// needed is `None`.
    pub(super) fn columns(&self, batch: DecodedRows) -> Vec<Option<ArrayRef>> {
        let mut columns =
            self.projection.constant_columns(self.file.metadata.schema().fields().len(), batch.rows);
        for (column, array) in batch.arrays {
            columns[column] = Some(array);
        }
        columns
    }
}
