//! Peak heap use beyond the input, against its targets. Exits 1 if one is missed.

mod data;

use std::process::ExitCode;

use peak_alloc::PeakAlloc;
use windrow::{Dialect, Executor, Plan};

use crate::data::*;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const QUERY: &str = "sum by (op) (rate(m[5m]))";

fn peak_mb(work: impl FnOnce()) -> f64 {
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    work();
    HEAP.peak_usage().saturating_sub(before) as f64 / 1e6
}

fn query_mb(shape: Shape) -> f64 {
    let series = shape.generate();
    let plan = Plan::compile(Dialect::PromQl, [QUERY]).unwrap();
    peak_mb(|| drop(Executor::new().run(&plan, &series, shape.grid(15 * SECOND)).unwrap()))
}

/// Every series lives for 20 minutes, and another takes its place.
fn stream_mb(hours: i64) -> f64 {
    let series = Shape { series: 1_000, scrapes: hours * 240, ..FLEET }.generate();
    peak_mb(|| {
        let mut runtime = minutely_runtime(QUERY);
        for nth in 0..hours * 6 {
            let end = EPOCH + (nth + 1) * 10 * MINUTE;
            runtime
                .push(&slice(&series, end - 10 * MINUTE, end, &format!("-{}", nth / 2)))
                .and(runtime.advance(end))
                .unwrap();
            runtime.evaluate_at(0, end).unwrap();
        }
    })
}

fn main() -> ExitCode {
    let tenth = Shape { series: 1_000, ..FLEET };
    let short_stream = stream_mb(6);
    let base = query_mb(tenth);
    let figures = [
        ("MB for the query on fleet", query_mb(FLEET), 32.0),
        ("times as much for ten times the series", query_mb(FLEET) / base, 12.0),
        (
            "times as much for ten times the samples",
            query_mb(Shape { scrapes: 14_400, ..tenth }) / base,
            12.0,
        ),
        ("times as much for a stream ten times as long", stream_mb(60) / short_stream, 1.1),
    ];
    for (what, figure, most) in &figures {
        println!("{figure:6.2} {what} (at most {most})");
    }
    if figures.iter().all(|(_, figure, most)| figure <= most) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
