//! `sum by (op) (rate(m[1h]))` on the `week` workload: windrow's functions against DataFusion's own SQL.
//!
//! ```sh
//! python ../../benches/peers/workloads.py data week
//! cargo bench --bench rate -- data/week.arrow
//! ```

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::arrow::ipc::reader::FileReader;
use datafusion::datasource::MemTable;
use datafusion::prelude::{SessionConfig, SessionContext, ident};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const START_MS: i64 = 1_700_000_400_000;
const END_MS: i64 = START_MS + 7 * 86_400_000;
const RUNS: usize = 11;
const LEAST_SPEEDUP: f64 = 5.0;

const PLAIN_SQL: &str = include_str!("rate.sql");
const AGGREGATE: &str = "
    SELECT sum(point.value)
    FROM (SELECT op, unnest(promql_rollup(timestamp, value, 'rate', '1h', {start}, {end}, '10m')) AS point
          FROM m GROUP BY instance, op)
    GROUP BY op, point.timestamp ORDER BY op, point.timestamp";
const TABLE_FUNCTION: &str = "
    SELECT value FROM promql('m', 'sum by (op) (rate(m[1h]))', {start}, {end}, '10m')
    ORDER BY labels['op'], timestamp";

#[tokio::main]
async fn main() -> Result<()> {
    let path = std::env::args().skip(1).find(|argument| argument != "--bench").ok_or("name week.arrow")?;
    let week = FileReader::try_new(File::open(path)?, None)?.next().ok_or("the file is empty")??;

    println!("| Partitions | Order | Plain SQL | Aggregate | Table function | Plain SQL ÷ aggregate |");
    println!("|---|---|---|---|---|---|");
    for (partitions, is_declared_sorted) in [(1, false), (2, false), (1, true), (2, true)] {
        let context = session(&week, partitions, is_declared_sorted)?;
        let (plain, expected) = measure(&context, PLAIN_SQL).await?;
        let (aggregate, sums) = measure(&context, AGGREGATE).await?;
        expect_close(&sums, &expected)?;
        let (table_function, sums) = measure(&context, TABLE_FUNCTION).await?;
        expect_close(&sums, &expected)?;

        let order = if is_declared_sorted { "declared" } else { "unknown" };
        let speedup = plain.div_duration_f64(aggregate);
        let verdict = if speedup < LEAST_SPEEDUP { " (below the target)" } else { "" };
        let times = [plain, aggregate, table_function].map(|time| format!("{} ms", time.as_millis()));
        println!("| {partitions} | {order} | {} | {speedup:.1}{verdict} |", times.join(" | "));
    }
    Ok(())
}

/// The samples as table `m`, in memory.
fn session(samples: &RecordBatch, partitions: usize, is_declared_sorted: bool) -> Result<SessionContext> {
    let config = SessionConfig::new().with_target_partitions(partitions);
    let (rows, size) = (samples.num_rows(), config.batch_size());
    let batches: Vec<_> =
        (0..rows).step_by(size).map(|row| samples.slice(row, size.min(rows - row))).collect();
    let shares = batches.chunks(batches.len().div_ceil(partitions)).map(<[_]>::to_vec).collect();
    let mut table = MemTable::try_new(samples.schema(), shares)?;
    if is_declared_sorted {
        let order = ["instance", "op", "timestamp"].map(|column| ident(column).sort(true, false));
        table = table.with_sort_order(vec![order.into()]);
    }
    let context = SessionContext::new_with_config(config);
    windrow_datafusion::register(&context);
    context.register_table("m", Arc::new(table))?;
    Ok(context)
}

/// The median time to plan and run `sql`, and its one column.
async fn measure(context: &SessionContext, sql: &str) -> Result<(Duration, Vec<f64>)> {
    let sql = sql.replace("{start}", &START_MS.to_string()).replace("{end}", &END_MS.to_string());
    let (mut times, mut batches) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let started = Instant::now();
        batches = context.sql(&sql).await?.collect().await?;
        times.push(started.elapsed());
    }
    times.sort();
    let sums =
        batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Float64Type>().values().to_vec());
    Ok((times[RUNS / 2], sums.collect()))
}

fn expect_close(found: &[f64], expected: &[f64]) -> Result<()> {
    let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-9 * b.abs());
    if is_close && found.len() == expected.len() && !found.is_empty() {
        Ok(())
    } else {
        Err("the answers differ".into())
    }
}
