//! Arrow IPC and Parquet with a row per sample: the labels, `timestamp` and `value`.

use std::error::Error;
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, RecordBatch, TimestampMillisecondArray,
};
use arrow_ipc::writer::FileWriter;
use arrow_schema::ArrowError;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;

use super::rows::{Row, label_columns};

/// A batch ends with the series that fills it, so that none is split.
const BATCH_ROWS: usize = 1 << 20;

type Failure = Box<dyn Error + Send + Sync>;

pub(super) fn write_ipc(rows: &[Row<'_>], out: &mut dyn Write) -> io::Result<()> {
    let mut write = || -> Result<(), Failure> {
        let table = Table::new(rows);
        let mut writer = FileWriter::try_new(&mut *out, table.batch(&[], vec![], vec![])?.schema_ref())?;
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
        let schema = table.batch(&[], vec![], vec![])?.schema();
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
}

impl<'a> Table<'a> {
    fn new(rows: &'a [Row<'a>]) -> Self {
        let column = |(name, header)| (header, rows.iter().map(|row| row.label(name)).collect());
        Self { rows, labels: label_columns(rows).into_iter().map(column).collect() }
    }

    fn each_batch(&self, mut write: impl FnMut(&RecordBatch) -> Result<(), Failure>) -> Result<(), Failure> {
        let (mut series, mut samples) = (Vec::new(), (Vec::new(), Vec::new()));
        for (nth, row) in self.rows.iter().enumerate() {
            samples.extend(row.samples());
            series.resize(samples.0.len(), nth);
            if series.len() >= BATCH_ROWS || nth + 1 == self.rows.len() {
                let (times, values) = std::mem::take(&mut samples);
                write(&self.batch(&std::mem::take(&mut series), times, values)?)?;
            }
        }
        Ok(())
    }

    /// Samples, each of one of `series`.
    fn batch(&self, series: &[usize], times: Vec<i64>, values: Vec<f64>) -> Result<RecordBatch, ArrowError> {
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
        columns.push(("value", Arc::new(Float64Array::from(values)), false));
        RecordBatch::try_from_iter_with_nullable(columns)
    }
}
