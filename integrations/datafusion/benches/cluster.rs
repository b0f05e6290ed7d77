//! `sum by (op) (rate(m[1h]))` on the `fleet` workload in eight Parquet files, on a Ballista cluster of two
//! executors with one core each.
//!
//! ```sh
//! python ../../benches/peers/workloads.py data fleet
//! cargo bench --features ballista --bench cluster -- data/fleet.arrow
//! ```
//!
//! CPU time is that of the scheduler and both executors, from Linux's `/proc`. It is the median of several
//! rounds, in which the query and a bare scan take turns. Shuffled bytes are all that executors write for one
//! query, as Ballista compresses it, with the result.

mod common;
#[path = "../tests/integration/processes.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod processes;

use std::fs::File;
use std::path::Path;
use std::process::ExitCode;

use ballista::prelude::SessionContextExt;
use common::{
    AGGREGATE, Result, START_MS, TABLE_FUNCTION, Targets, expect_close, median, over_hours, read_workload,
};
use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{cast, filter_record_batch};
use datafusion::arrow::datatypes::{DataType, TimestampMillisecondType};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::SessionContext;
use processes::Cluster;
use tempfile::TempDir;

const HOURS: i64 = 6;
const FILES: usize = 8;
const ROUNDS: usize = 7;
/// `/proc` counts in hundredths of a second, so each round runs a query this often.
const RUNS_PER_ROUND: usize = 3;

/// It decodes every column and does nothing with it, as long as it cannot be answered from statistics.
const SCAN: &str = "SELECT count(instance), count(op), count(timestamp), count(value) FROM m";

const MOST_OVER_SCAN: f64 = 1.5;
const MOST_BYTES_BY_SERIES: f64 = 1e6;
const MOST_SHARE_BY_TIME: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
enum Split {
    BySeries,
    ByTime,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let fleet = read_workload()?;
    let sample_bytes = (fleet.num_rows() * size_of::<(i64, f64)>()) as f64;
    let cluster = Cluster::start(180).await;
    let mut targets = Targets::default();
    println!(
        "| Files | Form | CPU seconds | Times the scan's | M samples per core-second | Shuffled MB | Share of the samples |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|");
    for (name, split, labels) in [
        ("By series", Split::BySeries, Some(DataType::Utf8)),
        ("By series, labels as dictionaries", Split::BySeries, None),
        ("By time", Split::ByTime, Some(DataType::Utf8)),
    ] {
        let folder = write_files(&fleet, split, labels)?;
        let scanning =
            client(&cluster, folder.path(), "datafusion.execution.collect_statistics = false").await?;
        let declared = if split == Split::BySeries { "m" } else { "" };
        let querying =
            client(&cluster, folder.path(), &format!("windrow.partitioned_by_series = '{declared}'")).await?;
        expect_full_scan(&scanning).await?;

        let mut costs = [(); 2].map(|()| Vec::new());
        for _ in 0..ROUNDS {
            costs[0].push(measure(&cluster, &scanning, SCAN, RUNS_PER_ROUND).await?.seconds);
            costs[1].push(measure(&cluster, &querying, TABLE_FUNCTION, RUNS_PER_ROUND).await?.seconds);
        }
        let [scan, query] = costs.map(median);
        let function = measure(&cluster, &querying, TABLE_FUNCTION, 1).await?;
        let aggregate = measure(&cluster, &querying, AGGREGATE, 1).await?;
        expect_close(&function.result, &aggregate.result)?;

        let rate = |seconds: f64| fleet.num_rows() as f64 / seconds / 1e6;
        let mut ratio = format!("{:.2}", query / scan);
        let mut megabytes = format!("{:.2}", function.bytes / 1e6);
        let mut share = format!("{:.1}%", 100.0 * function.bytes / sample_bytes);
        if split == Split::BySeries {
            ratio = targets.check(ratio, query <= MOST_OVER_SCAN * scan);
            megabytes = targets.check(megabytes, function.bytes < MOST_BYTES_BY_SERIES);
        } else {
            share = targets.check(share, function.bytes < MOST_SHARE_BY_TIME * sample_bytes);
        }
        println!("| {name} | A scan | {scan:.2} | | {:.0} | | |", rate(scan));
        println!("| | `promql` | {query:.2} | {ratio} | {:.0} | {megabytes} | {share} |", rate(query));
        let Cost { seconds, bytes, .. } = aggregate;
        println!(
            "| | `promql_rollup`, one run | {seconds:.2} | {:.2} | {:.0} | {:.2} | {:.1}% |",
            seconds / scan,
            rate(seconds),
            bytes / 1e6,
            100.0 * bytes / sample_bytes
        );
    }
    Ok(targets.verdict())
}

/// Each file is sorted by series and time. By series, they are dealt out in turn, as a hash would.
fn write_files(fleet: &RecordBatch, split: Split, labels: Option<DataType>) -> Result<TempDir> {
    let file_of_row: Vec<usize> = match split {
        Split::BySeries => {
            fleet["instance"].as_any_dictionary().normalized_keys().iter().map(|key| key % FILES).collect()
        }
        Split::ByTime => {
            let file = |time: &i64| {
                ((time - START_MS).max(0) as usize * FILES / (HOURS as usize * 3_600_000)).min(FILES - 1)
            };
            fleet["timestamp"].as_primitive::<TimestampMillisecondType>().values().iter().map(file).collect()
        }
    };
    let folder = TempDir::new()?;
    for file in 0..FILES {
        let rows = filter_record_batch(
            fleet,
            &BooleanArray::from_iter(file_of_row.iter().map(|&of_row| Some(of_row == file))),
        )?;
        let column = |name: &'static str| -> Result<(&str, ArrayRef, bool)> {
            let column = &rows[name];
            let data_type = labels.as_ref().filter(|_| column.as_any_dictionary_opt().is_some());
            Ok((name, cast(column, data_type.unwrap_or(column.data_type()))?, true))
        };
        let columns =
            ["instance", "op", "timestamp", "value"].map(column).into_iter().collect::<Result<Vec<_>>>()?;
        let rows = RecordBatch::try_from_iter_with_nullable(columns)?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let path = folder.path().join(format!("{file}.parquet"));
        let mut writer = ArrowWriter::try_new(File::create(path)?, rows.schema(), Some(properties))?;
        writer.write(&rows)?;
        writer.close()?;
    }
    Ok(folder)
}

async fn client(cluster: &Cluster, folder: &Path, setting: &str) -> Result<SessionContext> {
    let context = SessionContext::remote(&cluster.url()).await?;
    windrow_datafusion::register(&context);
    context.sql(&format!("SET datafusion.execution.target_partitions = {FILES}")).await?;
    context.sql(&format!("SET {setting}")).await?;
    let order = "WITH ORDER (instance, op, timestamp)";
    context
        .sql(&format!("CREATE EXTERNAL TABLE m STORED AS PARQUET {order} LOCATION '{}/'", folder.display()))
        .await?;
    Ok(context)
}

async fn expect_full_scan(context: &SessionContext) -> Result<()> {
    let plan = context.sql(&format!("EXPLAIN {SCAN}")).await?.to_string().await?;
    let is_full = plan
        .lines()
        .any(|line| line.contains("DataSourceExec") && line.contains("[instance, op, timestamp, value]"));
    if is_full { Ok(()) } else { Err(format!("the scan does not read every column:\n{plan}").into()) }
}

/// What one run of a query costs the cluster.
struct Cost {
    seconds: f64,
    bytes: f64,
    result: Vec<RecordBatch>,
}

async fn measure(cluster: &Cluster, context: &SessionContext, sql: &str, runs: usize) -> Result<Cost> {
    let seconds = cluster.cpu_seconds();
    let jobs = cluster.bytes_by_job();
    let mut result = Vec::new();
    for _ in 0..runs {
        result = context.sql(&over_hours(sql, HOURS)).await?.collect().await?;
    }
    let seconds = cluster.cpu_seconds() - seconds;
    let bytes: u64 = cluster
        .bytes_by_job()
        .iter()
        .filter(|(job, _)| !jobs.contains_key(*job))
        .map(|(_, bytes)| bytes)
        .sum();
    Ok(Cost { seconds: seconds / runs as f64, bytes: bytes as f64 / runs as f64, result })
}
