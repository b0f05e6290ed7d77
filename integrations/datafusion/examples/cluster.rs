//! `sum by (op) (rate(m[1h]))` on a Ballista cluster, over a folder of Parquet files that every
//! machine sees at the same path, with the columns `op`, `instance`, `timestamp` and `value`.
//!
//! ```sh
//! cargo run --example cluster -- df://127.0.0.1:50050 /data/m/ 2025-01-01 2025-01-08 10m
//! ```

use std::time::Instant;

use ballista::prelude::SessionContextExt;
use datafusion::common::{ParamValues, ScalarValue};
use datafusion::prelude::{ParquetReadOptions, SessionContext};

const SQL: &str = "
    SELECT op, point.timestamp AS timestamp, sum(point.value) AS value
    FROM (SELECT op, unnest(promql_rollup(timestamp, value, 'rate', '1h', $1, $2, $3)) AS point
          FROM m GROUP BY op, instance)
    GROUP BY 1, 2 ORDER BY 1, 2";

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

    let grid = [start, end, step].map(|text| ScalarValue::from(text.as_str()));
    let started = Instant::now();
    context.sql(SQL).await?.with_param_values(ParamValues::from(grid.to_vec()))?.show().await?;
    eprintln!("{:.2?}", started.elapsed());
    Ok(())
}
