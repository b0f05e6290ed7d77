//! The ingestion runtime against evaluation on raw samples.

use std::cell::LazyCell;

use windrow::stream::replay;
use windrow::{Executor, Grid, SeriesSet};

use crate::data::*;
use crate::{Suite, dataset};

pub fn bench(suite: &mut Suite) {
    let query = "sum by (op) (rate(m[5m]))";
    let fleet = dataset(FLEET);
    suite.query("ingest/batch-evaluation", query, &fleet, FLEET.grid(MINUTE));
    let ends = || (1..=36).map(|nth| EPOCH + nth * 10 * MINUTE);
    let batches = LazyCell::new(|| {
        ends().map(|end| slice(&fleet, end - 10 * MINUTE, end, "")).collect::<Vec<SeriesSet>>()
    });
    for (name, evaluates) in [("ingest/push-and-advance", false), ("ingest/and-evaluate", true)] {
        suite.time(name, |bencher| {
            let batches = &*batches;
            bencher.iter(|| {
                let mut runtime = minutely_runtime(query);
                for (batch, end) in batches.iter().zip(ends()) {
                    runtime.push(batch).and(runtime.advance(end)).unwrap();
                    if evaluates {
                        runtime.evaluate(0, Grid::new(end - 9 * MINUTE, end, MINUTE).unwrap()).unwrap();
                    }
                }
            });
        });
    }

    let query = "sum by (op) (rate(m[1h]))";
    let churn = dataset(CHURN);
    suite.query("replay/batch-evaluation", query, &churn, CHURN.grid(MINUTE));
    suite.time("replay/long-window", |bencher| {
        let runtime = minutely_runtime(query);
        let series = &*churn;
        bencher.iter(|| replay(&Executor::new(), runtime.plan(), series, CHURN.grid(MINUTE)).unwrap());
    });

    let query = "sum_over_time(m[1h])";
    let end = EPOCH + HOUR;
    let seconds =
        dataset(Shape { series: 2_000, scrapes: 3_600, scrape_ms: SECOND, stagger_ms: SECOND, ..GAUGE });
    suite.query("hour/raw", query, &seconds, Grid::new(end, end, MINUTE).unwrap());
    let runtime = LazyCell::new(|| {
        let mut runtime = minutely_runtime(query);
        runtime.push(&seconds).and(runtime.advance(end)).unwrap();
        runtime
    });
    suite.time("hour/panes", |bencher| {
        let runtime = &*runtime;
        bencher.iter(|| runtime.evaluate_at(0, end).unwrap());
    });
}
