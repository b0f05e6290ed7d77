//! What the benches share: the workload's file, timing a query, and the verdict.

use std::fs::File;
use std::process::ExitCode;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::arrow::ipc::reader::FileReader;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Where the workloads start.
pub const START_MS: i64 = 1_700_000_400_000;

/// The query as a table function. `{start}` and `{end}` stand for its range.
pub const TABLE_FUNCTION: &str = "
    SELECT value FROM promql('m', 'sum by (op) (rate(m[1h]))', {start}, {end}, '10m')
    ORDER BY labels['op'], timestamp";

/// The same with the aggregate.
pub const AGGREGATE: &str = "
    SELECT sum(point.value)
    FROM (SELECT op, unnest(promql_rollup(timestamp, value, 'rate', '1h', {start}, {end}, '10m')) AS point
          FROM m GROUP BY instance, op)
    GROUP BY op, point.timestamp ORDER BY op, point.timestamp";

/// `sql` over this many hours.
pub fn over_hours(sql: &str, hours: i64) -> String {
    sql.replace("{start}", &START_MS.to_string())
        .replace("{end}", &(START_MS + hours * 3_600_000).to_string())
}

/// The one batch of the file that the command line names.
pub fn read_workload() -> Result<RecordBatch> {
    let path =
        std::env::args().skip(1).find(|argument| argument != "--bench").ok_or("name the workload's file")?;
    Ok(FileReader::try_new(File::open(path)?, None)?.next().ok_or("the file is empty")??)
}

/// Fails unless two results have nearly the same numbers in their first column.
pub fn expect_close(found: &[RecordBatch], expected: &[RecordBatch]) -> Result<()> {
    let numbers = |batches: &[RecordBatch]| -> Vec<f64> {
        batches
            .iter()
            .flat_map(|batch| batch.column(0).as_primitive::<Float64Type>().values().to_vec())
            .collect()
    };
    let found = numbers(found);
    let expected = numbers(expected);
    let is_close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-9 * b.abs());
    if is_close && found.len() == expected.len() && !found.is_empty() {
        Ok(())
    } else {
        Err("the answers differ".into())
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Whether each target was met.
#[derive(Default)]
pub struct Targets(Vec<bool>);

impl Targets {
    /// Notes a target, and gives its `figure` as a table shows it.
    pub fn check(&mut self, figure: String, is_met: bool) -> String {
        self.0.push(is_met);
        if is_met { figure } else { format!("{figure} (missed)") }
    }

    pub fn verdict(self) -> ExitCode {
        let met = self.0.iter().filter(|&&is_met| is_met).count();
        println!("\n{met} of {} at target", self.0.len());
        if met == self.0.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
