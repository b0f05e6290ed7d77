//! `sum by (op) (rate(m[1h]))` on a Ballista cluster, over a folder of Parquet files that every
//! machine sees at the same path, with the columns `op`, `instance`, `timestamp` and `value`.
//!
//! ```sh
//! cargo run --example cluster -- df://127.0.0.1:50050 /data/m/ 2025-01-01 2025-01-08 10m
//! ```

use std::time::Instant;

use ballista::prelude::SessionContextExt;
use datafusion::prelude::{ParquetReadOptions, SessionContext};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [scheduler, folder, start, end, step] = &arguments[..] else {
        return Err("usage: cluster SCHEDULER_URL FOLDER START END STEP".into());
    };
    let context = SessionContext::remote(scheduler).await?;
    // After connecting, which resets the session's functions.
    windrow_datafusion::register(&context);
    context.register_parquet("m", folder, ParquetReadOptions::default()).await?;

    let grid = [start, end, step].map(|text| format!("'{}'", text.replace('\'', "''"))).join(", ");
    let sql = format!(
        "SELECT labels['op'] AS op, timestamp, value
         FROM promql('m', 'sum by (op) (rate(m[1h]))', {grid}) ORDER BY 1, 2"
    );
    let started = Instant::now();
    context.sql(&sql).await?.show().await?;
    eprintln!("{:.2?}", started.elapsed());
    Ok(())
}
