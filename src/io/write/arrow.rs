//! Arrow IPC and Parquet with a row per sample: the labels, `timestamp` and `value`. Only if some sample
//! needs them, there are also `histogram` and `start_timestamp`.

use std::error::Error;
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::builder::Int32Builder;
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Float64Array, RecordBatch, StringArray, TimestampMillisecondArray,
};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use windrow_kernels::histogram::Value;

use super::encoder::{Encoder, Outline, OutputColumn};
use super::rows::OutputRow;
use crate::io::scan::Extras;
use crate::parallel;
use crate::series::arrow_histograms::{HISTOGRAM, HistogramColumnBuilder, START_TIMESTAMP};

/// A batch ends with the series that fills it, so that none is split. Each bucket counts as a row.
const BATCH_ROWS: usize = 1 << 20;

type ArrowWriteError = Box<dyn Error + Send + Sync>;

/// An output in either format, or in memory.
pub(super) struct ArrowFile<'a> {
    layout: BatchLayout<'a>,
    /// The rows that wait for their batch to fill.
    samples: PendingRows,
    writer: ArrowOutput<'a>,
}

#[allow(clippy::large_enum_variant, reason = "an output has one")]
enum ArrowOutput<'a> {
    Ipc(FileWriter<&'a mut (dyn Write + Send)>),
    Parquet(SerializedFileWriter<&'a mut (dyn Write + Send)>, ArrowRowGroupWriterFactory),
    Memory(&'a mut Vec<RecordBatch>),
}

impl<'a> ArrowFile<'a> {
    pub(super) fn begin_ipc(outline: &Outline<'a>, out: &'a mut (dyn Write + Send)) -> io::Result<Self> {
        Self::begin(outline, |schema| Ok(ArrowOutput::Ipc(FileWriter::try_new(out, &schema)?)))
    }

    /// The first of the `batches` is empty, so that the schema is known even if there are no rows.
    pub(super) fn begin_in_memory(
        outline: &Outline<'a>,
        batches: &'a mut Vec<RecordBatch>,
    ) -> io::Result<Self> {
        Self::begin(outline, |schema| {
            batches.push(RecordBatch::new_empty(schema));
            Ok(ArrowOutput::Memory(batches))
        })
    }

    pub(super) fn begin_parquet(outline: &Outline<'a>, out: &'a mut (dyn Write + Send)) -> io::Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            // The differences between timestamps hardly vary, so they take a few bits each.
            .set_column_dictionary_enabled("timestamp".into(), false)
            .set_column_encoding("timestamp".into(), Encoding::DELTA_BINARY_PACKED)
            // A dictionary may take a staleness marker and NaN for one value.
            .set_column_dictionary_enabled("value".into(), false);
        Self::begin(outline, |schema| {
            let writer = ArrowWriter::try_new(out, schema, Some(properties.build()))?;
            let (file, encoders) = writer.into_serialized_writer()?;
            Ok(ArrowOutput::Parquet(file, encoders))
        })
    }

    fn begin(
        outline: &Outline<'a>,
        writer: impl FnOnce(SchemaRef) -> Result<ArrowOutput<'a>, ArrowWriteError>,
    ) -> io::Result<Self> {
        let layout = BatchLayout::new(outline);
        let empty = layout.batch(PendingRows::default()).map_err(|error| io_error(error.into()))?;
        let writer = writer(empty.schema()).map_err(io_error)?;
        Ok(Self { layout, samples: PendingRows::default(), writer })
    }

    fn write_batch(&mut self) -> Result<(), ArrowWriteError> {
        let batch = self.layout.batch(std::mem::take(&mut self.samples))?;
        match &mut self.writer {
            ArrowOutput::Ipc(writer) => Ok(writer.write(&batch)?),
            ArrowOutput::Parquet(file, encoders) => write_row_group(&batch, file, encoders),
            ArrowOutput::Memory(batches) => {
                batches.push(batch);
                Ok(())
            }
        }
    }
}

impl Encoder for ArrowFile<'_> {
    fn write(&mut self, rows: &[OutputRow<'_>]) -> io::Result<()> {
        for row in rows {
            self.samples.add(self.layout.keys_of(row), row);
            if self.samples.times.len() + self.samples.buckets >= BATCH_ROWS {
                self.write_batch().map_err(io_error)?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if !self.samples.series.is_empty() {
            self.write_batch().map_err(io_error)?;
        }
        match self.writer {
            ArrowOutput::Ipc(mut writer) => writer.finish().map_err(|error| io_error(error.into())),
            ArrowOutput::Parquet(file, _) => file.close().map(drop).map_err(|error| io_error(error.into())),
            ArrowOutput::Memory(_) => Ok(()),
        }
    }
}

/// Encodes the columns of `batch` side by side, which takes most of the time of writing Parquet.
fn write_row_group(
    batch: &RecordBatch,
    file: &mut SerializedFileWriter<&mut (dyn Write + Send)>,
    encoders: &ArrowRowGroupWriterFactory,
) -> Result<(), ArrowWriteError> {
    let mut leaves = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        leaves.extend(compute_leaves(field, array)?);
    }
    let encoders = encoders.create_column_writers(file.flushed_row_groups().len())?;
    let chunks = parallel::try_map(encoders.into_iter().zip(leaves), |(mut encoder, leaf)| {
        encoder.write(&leaf)?;
        encoder.close()
    });
    let mut group = file.next_row_group()?;
    for chunk in chunks? {
        chunk.append_to_row_group(&mut group)?;
    }
    group.close()?;
    Ok(())
}

/// Keeps the kind of an error from the output, such as a closed pipe.
fn io_error(failure: ArrowWriteError) -> io::Error {
    let mut causes = std::iter::successors(Some(&*failure as &dyn Error), |&error| error.source());
    let kind = causes.find_map(|error| error.downcast_ref::<io::Error>()).map(io::Error::kind);
    io::Error::new(kind.unwrap_or(io::ErrorKind::Other), failure)
}

/// The columns of every batch.
struct BatchLayout<'a> {
    labels: Vec<LabelDictionary<'a>>,
    extras: Extras,
}

/// All values of one label, since an IPC file has one dictionary for all its batches.
struct LabelDictionary<'a> {
    name: &'a str,
    header: String,
    /// Sorted.
    values: Vec<&'a str>,
    array: ArrayRef,
}

struct PendingSeries {
    /// For each label, the position of its value in the dictionary.
    keys: Vec<Option<i32>>,
    rows: usize,
}

/// The rows of one batch.
#[derive(Default)]
struct PendingRows {
    series: Vec<PendingSeries>,
    times: Vec<i64>,
    values: Vec<f64>,
    /// Ends with the last row that has a start time.
    starts: Vec<Option<i64>>,
    histograms: HistogramColumnBuilder,
    buckets: usize,
}

impl PendingRows {
    fn add(&mut self, keys: Vec<Option<i32>>, row: &OutputRow<'_>) {
        let first = self.times.len();
        if row.has_histograms() || row.has_starts() {
            for sample in row.samples() {
                if let Value::Histogram(histogram) = sample.value {
                    self.histograms.push(self.times.len(), histogram);
                    self.buckets += histogram.layout().row_len();
                }
                if sample.start != 0 {
                    self.starts.resize(self.times.len(), None);
                    self.starts.push(Some(sample.start));
                }
                self.times.push(sample.time);
                self.values.push(sample.value.float().unwrap_or(0.0));
            }
        } else {
            for (time, value) in row.floats() {
                self.times.push(time);
                self.values.push(value);
            }
        }
        self.series.push(PendingSeries { keys, rows: self.times.len() - first });
    }
}

impl<'a> BatchLayout<'a> {
    fn new(outline: &Outline<'a>) -> Self {
        let extras = outline.extras;
        let dictionary = |OutputColumn { name, header, values }: &OutputColumn<'a>| {
            let is_taken =
                extras.histograms && header == HISTOGRAM || extras.starts && header == START_TIMESTAMP;
            LabelDictionary {
                name,
                header: if is_taken { format!("label:{header}") } else { header.clone() },
                values: values.iter().copied().collect(),
                array: Arc::new(StringArray::from_iter_values(values)),
            }
        };
        Self { labels: outline.columns.iter().map(dictionary).collect(), extras }
    }

    fn keys_of(&self, row: &OutputRow<'_>) -> Vec<Option<i32>> {
        let key = |label: &LabelDictionary<'_>| {
            label.values.binary_search(&row.label(label.name)?).ok()?.try_into().ok()
        };
        self.labels.iter().map(key).collect()
    }

    fn batch(&self, samples: PendingRows) -> Result<RecordBatch, ArrowError> {
        let PendingRows { series, times, values, mut starts, histograms, .. } = samples;
        let len = times.len();
        // The name of each column, its array, and whether it may have nulls.
        let mut columns: Vec<(&str, ArrayRef, bool)> = Vec::new();
        for (nth, label) in self.labels.iter().enumerate() {
            let mut keys = Int32Builder::with_capacity(len);
            for PendingSeries { keys: all_keys, rows } in &series {
                match all_keys[nth] {
                    Some(key) => keys.append_value_n(key, *rows),
                    None => keys.append_nulls(*rows),
                }
            }
            let array = DictionaryArray::try_new(keys.finish(), Arc::clone(&label.array))?;
            columns.push((&label.header, Arc::new(array), true));
        }
        let times = TimestampMillisecondArray::from(times).with_timezone("UTC");
        columns.push(("timestamp", Arc::new(times), false));
        if self.extras.histograms {
            let histograms = histograms.finish(len)?;
            let is_float = (0..len).map(|row| histograms.is_null(row)).collect();
            columns.push(("value", Arc::new(Float64Array::try_new(values.into(), Some(is_float))?), true));
            columns.push((HISTOGRAM, Arc::new(histograms), true));
        } else {
            columns.push(("value", Arc::new(Float64Array::from(values)), false));
        }
        if self.extras.starts {
            starts.resize(len, None);
            let starts = TimestampMillisecondArray::from(starts).with_timezone("UTC");
            columns.push((START_TIMESTAMP, Arc::new(starts), true));
        }
        RecordBatch::try_from_iter_with_nullable(columns)
    }
}
