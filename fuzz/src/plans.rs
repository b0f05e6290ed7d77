//! Every way to get a plan, and everything that can be done with one.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use windrow::stream::Runtime;
use windrow::workload::Workload;
use windrow::{Dialect, Executor, Grid, Plan, SeriesSet, TimeUnit};

use crate::mixed_cases::mixed_series;

/// Three minutes of a few series, of which one has histograms.
pub(crate) fn series(first_ms: i64) -> SeriesSet {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for (name, job, le) in [("m", "a", "1"), ("m", "a", "+Inf"), ("m", "b", ""), ("n", "a", "")] {
        let series = builder.series([("__name__", name), ("job", job), ("le", le)]).unwrap();
        for nth in 0..12 {
            builder.push(series, first_ms + nth * 15_000, (nth % 7) as f64).unwrap();
        }
    }
    let histograms = builder.series([("__name__", "m"), ("job", "c")]).unwrap();
    let bytes: Vec<u8> = [0xff, 0x0f, 3].into_iter().chain((0..24).map(|nth| nth * 7)).collect();
    builder
        .extend_mixed(histograms, mixed_series(&bytes, first_ms).samples(TimeUnit::Milliseconds).unwrap())
        .unwrap();
    builder.build().unwrap()
}

/// Short of time and memory, so that a plan that is merely large is refused like any other.
pub fn executor() -> Executor {
    Executor::new()
        .sequential()
        .start_timestamps(true)
        .memory_budget(1 << 20)
        .deadline(Instant::now() + Duration::from_millis(200))
}

fn exercise(plan: &Plan) {
    static SERIES: LazyLock<SeriesSet> = LazyLock::new(|| series(0));
    let json = plan.to_json();
    assert_eq!(Plan::from_json(&json).unwrap().to_json(), json);
    let _ = (plan.to_string(), plan.explain_json(), plan.explain_dot());
    let grid = Grid::new(60_000, 240_000, 60_000).unwrap();
    for series in [&*SERIES, &SeriesSet::merge(&[]).unwrap()] {
        let _ = executor().run(plan, series, grid);
    }
    let _ = windrow::stream::replay(&executor(), plan, &SERIES, grid);
}

fn text(data: &[u8]) -> &str {
    data.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

pub fn query(data: &[u8]) {
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        let _ = Plan::compile(dialect, [text(data)])
            .map(|plan| exercise(&plan))
            .map_err(|error| error.to_string());
    }
}

pub fn plan_file(data: &[u8]) {
    if let Ok(plan) = Plan::from_json(text(data)) {
        exercise(&plan);
    }
}

pub fn planner_file(data: &[u8]) {
    if let Ok(plan) = Plan::from_planner_json(text(data)) {
        exercise(&plan);
    }
}

pub fn workload(data: &[u8]) {
    if let Ok((plan, report)) = Workload::from_yaml(text(data)).and_then(|workload| workload.plan()) {
        let _ = (report.to_string(), report.to_json());
        exercise(&plan);
    }
}

/// `data` with a valid checksum in its last four bytes, or nothing beyond that check would be reached.
pub(crate) fn with_checksum(data: &[u8]) -> Vec<u8> {
    let body = &data[..data.len().saturating_sub(4)];
    [body, &crc32fast::hash(body).to_le_bytes()].concat()
}

/// The state is opened with the plan that it names.
pub fn saved_state(data: &[u8]) {
    let bytes = with_checksum(data);
    let Ok(plan) = Runtime::saved_plan(&bytes) else { return };
    let Ok(mut runtime) = Runtime::from_bytes(&bytes, plan, executor()) else { return };
    for time in [180_000, 240_000, 600_000] {
        let _ = (runtime.push(&series(time)), runtime.advance(time), runtime.usage());
        for query in 0..runtime.plan().query_texts().len() {
            let _ = runtime.evaluate_at(query, time);
        }
    }
    let _ = runtime.to_bytes();
}
