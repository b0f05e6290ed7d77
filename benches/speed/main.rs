//! Every timed benchmark. `benches/ratios.py` holds the results against their targets.

#[path = "../data/mod.rs"]
mod data;
mod rows;
mod storage;
mod streaming;
mod variations;
mod windows;

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use windrow::{Dialect, Executor, Grid, Plan, SeriesSet};

use crate::data::Shape;

/// Generated only if a benchmark that reads it is run.
type Dataset = LazyCell<SeriesSet, Box<dyn FnOnce() -> SeriesSet>>;

fn dataset(shape: Shape) -> Dataset {
    LazyCell::new(Box::new(move || shape.generate()))
}

struct Suite(Criterion);

impl Suite {
    /// `name` is `group/benchmark`.
    fn time(&mut self, name: &str, mut benchmark: impl FnMut(&mut criterion::Bencher<'_>)) {
        let (group, name) = name.split_once('/').unwrap();
        self.0.benchmark_group(group).sampling_mode(SamplingMode::Flat).bench_function(name, &mut benchmark);
    }

    fn plan(&mut self, name: &str, executor: &Executor, plan: &Plan, data: &Dataset, grid: Grid) {
        self.time(name, |bencher| {
            let series: &SeriesSet = data;
            bencher.iter(|| {
                for result in executor.run(plan, series, grid).unwrap().into_results() {
                    executor.recycle(result);
                }
            });
        });
    }

    fn query(&mut self, name: &str, query: &str, data: &Dataset, grid: Grid) {
        self.plan(name, &Executor::new(), &promql([query]), data, grid);
    }
}

fn promql<'a>(queries: impl IntoIterator<Item = &'a str>) -> Plan {
    Plan::compile(Dialect::PromQl, queries).unwrap()
}

fn main() {
    // Hosts call from inside their pool, and so does the command.
    rayon::scope(|_| {
        let quick = Criterion::default()
            .sample_size(10)
            .warm_up_time(Duration::from_millis(50))
            .measurement_time(Duration::from_millis(200));
        let mut suite = Suite(quick.nresamples(2_000).configure_from_args());
        for group in [rows::bench, windows::bench, variations::bench, storage::bench, streaming::bench] {
            group(&mut suite);
        }
    });
}
