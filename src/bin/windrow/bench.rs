//! `windrow bench`

use std::num::NonZeroUsize;
use std::time::Instant;

use clap::{Args, ValueEnum};
use windrow::{Matrix, Result};

use crate::answer::reader_for;
use crate::arguments::{Engine, Expression, backend};
use crate::input::Input;
use crate::output::TextOutput;
use crate::range::Range;

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    expression: Expression,
    /// How many runs to time, after a first one
    #[arg(long, value_name = "N", default_value = "15")]
    runs: NonZeroUsize,
    /// How to write the report [default: from the extension of PATH, or table]
    #[arg(long)]
    format: Option<Report>,
    #[command(flatten)]
    output: TextOutput,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    engine: Engine,
}

#[derive(Clone, Copy, ValueEnum)]
enum Report {
    Table,
    Json,
}

impl Bench {
    pub fn run(mut self) -> Result<()> {
        self.range = self.range.for_input(self.input.has_server());
        let plan = self.expression.compile()?;
        self.engine.run(|executor| {
            // Matching is part of a timed run, so files are loaded whole. A database would not fit.
            let reader = if self.input.has_only_files() {
                self.input.reader()?
            } else {
                reader_for(&self.input, &self.engine, &plan, &self.range)?
            };
            let ((series, span_ms), load_ms) = timed(|| self.input.load(&reader))?;
            let range = self.range.times();
            let grid = range.grid_over(span_ms)?;
            let mut results = Vec::new();
            let mut times = Vec::new();
            for _ in 0..=self.runs.get() {
                for result in results {
                    executor.recycle(result);
                }
                let (answer, ms) = timed(|| range.run(&executor, &plan, &series, grid))?;
                results = answer.into_results();
                times.push(ms);
            }
            let first_ms = times.remove(0);
            times.sort_by(f64::total_cmp);
            let median_ms = times[times.len() / 2];
            let (points, sum) = checksum(&results);
            let simd = backend().name();
            let threads = rayon::current_num_threads();
            match self.output.format(self.format).unwrap_or(Report::Table) {
                Report::Json => {
                    let report = serde_json::json!({
                        "load_ms": load_ms,
                        "first_ms": first_ms,
                        "median_ms": median_ms,
                        "points": points,
                        "sum": sum,
                        "simd": simd,
                        "threads": threads,
                    });
                    self.output.write(format_args!("{report}\n"))
                }
                Report::Table => self.output.write(format_args!(
                    "load    {load_ms:10.2} ms  {} series, {} samples\n\
                     first   {first_ms:10.2} ms\n\
                     median  {median_ms:10.2} ms  {} runs, {threads} threads, {simd}\n\
                     result  {points:10} points, sum {sum}\n",
                    series.len(),
                    series.sample_count(),
                    times.len()
                )),
            }
        })
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let started = Instant::now();
    work().map(|result| (result, started.elapsed().as_secs_f64() * 1e3))
}

/// The number and the sum of the finite values. A histogram stands for its count.
fn checksum(results: &[Matrix]) -> (usize, f64) {
    let values = results.iter().flat_map(|matrix| {
        let floats = matrix.iter().flat_map(|(_, points)| points.present()).map(|(_, value)| value);
        floats.chain(
            (0..matrix.len())
                .flat_map(|series| matrix.histograms(series))
                .map(|(_, histogram)| histogram.count()),
        )
    });
    values.filter(|value| value.is_finite()).fold((0, 0.0), |(count, sum), value| (count + 1, sum + value))
}
