//! Laying rows out as tables: in memory or in files, sorted or not.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{cast, filter_record_batch, take_record_batch};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::datasource::MemTable;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::prelude::{ParquetReadOptions, SessionContext, ident};
use tempfile::TempDir;

pub fn batches(rows: &RecordBatch, size: usize) -> Vec<RecordBatch> {
    (0..rows.num_rows()).step_by(size).map(|row| rows.slice(row, size.min(rows.num_rows() - row))).collect()
}

pub fn shuffle(rows: &RecordBatch, seed: u64) -> RecordBatch {
    let mut order: Vec<u32> = (0..rows.num_rows() as u32).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    take_record_batch(rows, &UInt32Array::from(order)).unwrap()
}

/// This many parts, each with the rows for which `part_of` gives its number.
fn split(rows: &RecordBatch, parts: usize, part_of: &[usize]) -> Vec<RecordBatch> {
    let part = |number| {
        filter_record_batch(rows, &part_of.iter().map(|&part| Some(part == number)).collect::<BooleanArray>())
    };
    (0..parts).map(|number| part(number).unwrap()).collect()
}

/// Sorted rows, with their series dealt out in turn, so that statistics cannot tell.
pub fn by_series(rows: &RecordBatch, parts: usize) -> Vec<RecordBatch> {
    let labels: Vec<_> = rows.columns().iter().filter_map(|column| column.as_string_opt::<i32>()).collect();
    let mut series = 0;
    let part_of = (0..rows.num_rows()).map(|row| {
        series +=
            usize::from(row > 0 && labels.iter().any(|column| column.value(row) != column.value(row - 1)));
        series % parts
    });
    split(rows, parts, &part_of.collect::<Vec<_>>())
}

/// Equal stretches of time.
pub fn by_time(rows: &RecordBatch, parts: usize) -> Vec<RecordBatch> {
    let times = cast(&rows["timestamp"], &DataType::Int64).unwrap();
    let times = times.as_primitive::<Int64Type>().values();
    let first = times.iter().min().unwrap_or(&0);
    let last = times.iter().max().unwrap_or(&0);
    let part_of: Vec<_> =
        times.iter().map(|time| ((time - first) * parts as i64 / (last - first + 1)) as usize).collect();
    split(rows, parts, &part_of)
}

/// Registers `partitions` as table `m`, declared to be sorted by the columns in `order`.
pub fn add_in_memory(
    context: &SessionContext,
    partitions: &[RecordBatch],
    batch_rows: usize,
    order: &[&str],
) {
    let shares = partitions.iter().map(|rows| batches(rows, batch_rows)).collect();
    let table = MemTable::try_new(partitions[0].schema(), shares).unwrap();
    let order = order.iter().map(|&column| ident(column).sort(true, true)).collect();
    context.deregister_table("m").unwrap();
    context.register_table("m", Arc::new(table.with_sort_order(vec![order]))).unwrap();
}

/// A Parquet file for each of `parts`.
pub fn parquet_folder(parts: &[RecordBatch]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (number, rows) in parts.iter().enumerate() {
        write_parquet(&folder.path().join(format!("{number}.parquet")), rows);
    }
    folder
}

pub fn write_parquet(path: &Path, rows: &RecordBatch) {
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), rows.schema(), None).unwrap();
    writer.write(rows).unwrap();
    writer.close().unwrap();
}

/// Registers the files at `location` as table `m`, declared to be sorted by the columns in `order`.
pub async fn add_files(context: &SessionContext, location: impl AsRef<Path>, order: &[&str]) {
    let order: Vec<_> = order.iter().map(|&column| ident(column).sort(true, true)).collect();
    let options =
        ParquetReadOptions::default().file_sort_order(if order.is_empty() { vec![] } else { vec![order] });
    context.deregister_table("m").unwrap();
    context.register_parquet("m", format!("{}/", location.as_ref().display()), options).await.unwrap();
}

/// The order of [`sorted`](crate::support::sorted).
pub const ORDER: [&str; 3] = ["instance", "op", "timestamp"];
