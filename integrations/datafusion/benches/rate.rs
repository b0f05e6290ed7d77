//! `sum by (op) (rate(m[1h]))` on the `week` workload, in memory and with its order declared.
//!
//! ```sh
//! python ../../benches/peers/workloads.py data week
//! cargo bench --bench rate -- data/week.arrow
//! ```
//!
//! A time is the median of several rounds, in which the forms take turns. It includes planning. The targets
//! are for the table as the file has it, in one batch for each partition. It is also timed cut into small
//! batches, as a scan of files gives them, in which each series has to be joined from several.

mod common;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use common::{AGGREGATE, Result, TABLE_FUNCTION, Targets, expect_close, median, over_hours, read_workload};
use datafusion::arrow::array::RecordBatch;
use datafusion::datasource::MemTable;
use datafusion::prelude::{SessionConfig, SessionContext, ident};

const HOURS: i64 = 7 * 24;
const ROUNDS: usize = 11;
const SMALL_BATCH_ROWS: usize = 8_192;
const PLAIN_SQL: &str = include_str!("rate.sql");

/// How much faster both SQL forms must be than the aggregate that hashes its rows.
const LEAST_OVER_HASHING: f64 = 8.0;
/// How much faster the table function must be than DataFusion's own SQL.
const LEAST_OVER_PLAIN_SQL: f64 = 50.0;

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let week = read_workload()?;
    let mut targets = Targets::default();
    println!("| Partitions | Batches | Form | Order | ms | Times as fast as hashing | As plain SQL |");
    println!("|--:|---|---|---|--:|--:|--:|");
    for (partitions, is_cut) in [(1, false), (2, false), (1, true), (2, true)] {
        let batch_rows = if is_cut { SMALL_BATCH_ROWS } else { week.num_rows().div_ceil(partitions) };
        let ordered = session(&week, partitions, batch_rows, true)?;
        let unordered = session(&week, partitions, batch_rows, false)?;
        unordered.sql("SET windrow.rollup_operator = false").await?;
        let forms = [
            (&ordered, PLAIN_SQL),
            (&unordered, AGGREGATE),
            (&unordered, TABLE_FUNCTION),
            (&ordered, AGGREGATE),
            (&ordered, TABLE_FUNCTION),
        ];
        let [plain, hashing, packing, operator, function] = measure(forms).await?;

        let table = format!("| {partitions} | {}", if is_cut { "Small" } else { "Whole" });
        let shown = |ratio: f64| format!("{ratio:.1}");
        let mut checked = |ratio: f64, least: f64| {
            if is_cut { shown(ratio) } else { targets.check(shown(ratio), ratio >= least) }
        };
        println!("{table} | Plain SQL | Declared | {plain:.0} | | |");
        println!(
            "{table} | `promql_rollup`, hashing | Unknown | {hashing:.0} | | {} |",
            shown(plain / hashing)
        );
        println!(
            "{table} | `promql` | Unknown | {packing:.0} | {} | {} |",
            shown(hashing / packing),
            shown(plain / packing)
        );
        let over_hashing = checked(hashing / operator, LEAST_OVER_HASHING);
        println!(
            "{table} | `promql_rollup` | Declared | {operator:.1} | {over_hashing} | {} |",
            shown(plain / operator)
        );
        let over_hashing = checked(hashing / function, LEAST_OVER_HASHING);
        let over_plain = checked(plain / function, LEAST_OVER_PLAIN_SQL);
        println!("{table} | `promql` | Declared | {function:.1} | {over_hashing} | {over_plain} |");
    }
    Ok(targets.verdict())
}

/// The samples as table `m`, in memory.
fn session(
    samples: &RecordBatch,
    partitions: usize,
    size: usize,
    is_declared_sorted: bool,
) -> Result<SessionContext> {
    let config = SessionConfig::new().with_target_partitions(partitions);
    let rows = samples.num_rows();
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

/// The milliseconds to plan and run each of `forms`, which must all give the same answer.
async fn measure<const N: usize>(forms: [(&SessionContext, &str); N]) -> Result<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    let mut expected = None;
    for _ in 0..ROUNDS {
        for ((context, sql), times) in forms.iter().zip(&mut times) {
            let sql = over_hours(sql, HOURS);
            let started = Instant::now();
            let batches = context.sql(&sql).await?.collect().await?;
            times.push(started.elapsed().as_secs_f64() * 1e3);
            expect_close(&batches, expected.get_or_insert_with(|| batches.clone()))?;
        }
    }
    Ok(times.map(median))
}
