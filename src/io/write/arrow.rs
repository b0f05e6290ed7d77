//! Arrow IPC and Parquet with a row per sample: the labels, `timestamp` and `value`. Only if some sample
//! needs them, there are also `histogram` and `start_timestamp`.

use std::error::Error;
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Float64Array, Int32Array, RecordBatch, TimestampMillisecondArray,
};
use arrow_ipc::writer::FileWriter;
use arrow_schema::ArrowError;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use windrow_kernels::histogram::Value;

use super::rows::{Row, label_columns};
use crate::series::arrow_histograms::{HISTOGRAM, HistogramColumnBuilder, START_TIMESTAMP};

/// A batch ends with the series that fills it, so that none is split. Each bucket counts as a row.
const BATCH_ROWS: usize = 1 << 20;

type Failure = Box<dyn Error + Send + Sync>;

pub(super) fn write_ipc(rows: &[Row<'_>], out: &mut dyn Write) -> io::Result<()> {
    let mut write = || -> Result<(), Failure> {
        let table = Table::new(rows);
        let mut writer = FileWriter::try_new(&mut *out, table.batch(Samples::default())?.schema_ref())?;
        table.each_batch(|batch| Ok(writer.write(batch)?))?;
        Ok(writer.finish()?)
    };
    write().map_err(io_error)
}

pub(super) fn write_parquet(rows: &[Row<'_>], out: &mut (dyn Write + Send)) -> io::Result<()> {
    let mut write = || -> Result<(), Failure> {
        let table = Table::new(rows);
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            // A dictionary may take a staleness marker and NaN for one value.
            .set_column_dictionary_enabled("value".into(), false);
        let schema = table.batch(Samples::default())?.schema();
        let mut writer = ArrowWriter::try_new(&mut *out, schema, Some(properties.build()))?;
        table.each_batch(|batch| Ok(writer.write(batch)?))?;
        Ok(writer.close().map(drop)?)
    };
    write().map_err(io_error)
}

/// Keeps the kind of an error from the output, such as a closed pipe.
fn io_error(failure: Failure) -> io::Error {
    let mut causes = std::iter::successors(Some(&*failure as &dyn Error), |&error| error.source());
    let kind = causes.find_map(|error| error.downcast_ref::<io::Error>()).map(io::Error::kind);
    io::Error::new(kind.unwrap_or(io::ErrorKind::Other), failure)
}

struct Table<'a> {
    rows: &'a [Row<'a>],
    /// Each label's header, and its value per series. An IPC file has one dictionary for all batches.
    labels: Vec<(String, DictionaryArray<Int32Type>)>,
    has_histograms: bool,
    has_starts: bool,
}

/// The rows of one batch.
#[derive(Default)]
struct Samples {
    series: Vec<usize>,
    times: Vec<i64>,
    values: Vec<f64>,
    /// Ends with the last row that has a start time.
    starts: Vec<Option<i64>>,
    histograms: HistogramColumnBuilder,
    buckets: usize,
}

impl Samples {
    fn add(&mut self, series: usize, row: &Row<'_>) {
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
        self.series.resize(self.times.len(), series);
    }
}

impl<'a> Table<'a> {
    fn new(rows: &'a [Row<'a>]) -> Self {
        let has_histograms = rows.iter().any(Row::has_histograms);
        let has_starts = rows.iter().any(Row::has_starts);
        let column = |(name, header): (&str, String)| {
            let is_taken = has_histograms && header == HISTOGRAM || has_starts && header == START_TIMESTAMP;
            let header = if is_taken { format!("label:{header}") } else { header };
            (header, rows.iter().map(|row| row.label(name)).collect())
        };
        Self {
            rows,
            labels: label_columns(rows).into_iter().map(column).collect(),
            has_histograms,
            has_starts,
        }
    }

    fn each_batch(&self, mut write: impl FnMut(&RecordBatch) -> Result<(), Failure>) -> Result<(), Failure> {
        let mut samples = Samples::default();
        for (nth, row) in self.rows.iter().enumerate() {
            samples.add(nth, row);
            if samples.series.len() + samples.buckets >= BATCH_ROWS || nth + 1 == self.rows.len() {
                write(&self.batch(std::mem::take(&mut samples))?)?;
            }
        }
        Ok(())
    }

    fn batch(&self, samples: Samples) -> Result<RecordBatch, ArrowError> {
        let Samples { series, times, values, mut starts, histograms, .. } = samples;
        let mut columns: Vec<(&str, ArrayRef, bool)> = Vec::new();
        for (header, per_series) in &self.labels {
            let keys: Int32Array =
                series.iter().map(|&nth| per_series.key(nth).map(|key| key as i32)).collect();
            columns.push((
                header,
                Arc::new(DictionaryArray::try_new(keys, per_series.values().clone())?),
                true,
            ));
        }
        columns.push((
            "timestamp",
            Arc::new(TimestampMillisecondArray::from(times).with_timezone("UTC")),
            false,
        ));
        let histograms = self.has_histograms.then(|| histograms.finish(series.len())).transpose()?;
        let is_float = histograms
            .as_ref()
            .map(|histograms| (0..series.len()).map(|row| histograms.is_null(row)).collect());
        columns.push((
            "value",
            Arc::new(Float64Array::try_new(values.into(), is_float)?),
            self.has_histograms,
        ));
        columns.extend(histograms.map(|histograms| (HISTOGRAM, Arc::new(histograms) as ArrayRef, true)));
        if self.has_starts {
            starts.resize(series.len(), None);
            columns.push((
                START_TIMESTAMP,
                Arc::new(TimestampMillisecondArray::from(starts).with_timezone("UTC")),
                true,
            ));
        }
        RecordBatch::try_from_iter_with_nullable(columns)
    }
}
