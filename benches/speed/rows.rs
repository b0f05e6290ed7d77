//! The fourteen workloads that are compared with the peers, and the limit that memory sets.

use rayon::prelude::*;
use windrow::{Backend, Executor, SeriesSet};

use crate::data::*;
use crate::{Suite, dataset, promql};

const SUM_RATE: &str = "sum by (op) (rate(m[5m]))";

pub fn bench(suite: &mut Suite) {
    let week = [
        ("week-rate-615s", "sum by (op) (rate(m[615s]))", 10 * MINUTE),
        ("week-rate-30m", "sum by (op) (rate(m[30m]))", 10 * MINUTE),
        ("week-rate-1h", "sum by (op) (rate(m[1h]))", 10 * MINUTE),
        ("week-irate-1h", "sum by (op) (irate(m[1h]))", 10 * MINUTE),
        ("week-rate-1d", "sum by (op) (rate(m[1d]))", 15 * SECOND),
    ];
    let fleet = [
        ("fleet-rate", "rate(m[5m])", 15 * SECOND),
        ("fleet-sum-rate", SUM_RATE, 15 * SECOND),
        ("fleet-increase", "sum by (op) (increase(m[1h]))", MINUTE),
    ];
    let gauge = [
        ("gauge-avg", "avg_over_time(m[5m])", MINUTE),
        ("gauge-max", "max_over_time(m[1h])", MINUTE),
        ("gauge-stddev", "stddev_over_time(m[1h])", MINUTE),
        ("gauge-changes", "changes(m[1h])", MINUTE),
        ("gauge-quantile", "quantile_over_time(0.99, m[1h])", MINUTE),
    ];
    let churn = [("churn-sum-rate", SUM_RATE, MINUTE)];
    for (name, shape, rows) in [
        ("week", WEEK, &week[..]),
        ("fleet", FLEET, &fleet),
        ("gauge", GAUGE, &gauge),
        ("churn", CHURN, &churn),
    ] {
        let data = dataset(shape);
        suite.time(&format!("limit/{name}"), |bencher| bencher.iter(|| read_both_columns(&data)));
        for (row, query, step) in rows {
            let executors = [
                ("rows", Executor::new()),
                ("one-thread", Executor::new().sequential()),
                ("portable", Executor::new().backend(Backend::portable())),
            ];
            for (group, executor) in executors {
                suite.plan(&format!("{group}/{row}"), &executor, &promql([*query]), &data, shape.grid(*step));
            }
        }
    }
}

fn read_both_columns(set: &SeriesSet) -> u64 {
    let read = |series| {
        set.runs(series).map(|run| {
            run.timestamps()
                .iter()
                .zip(run.values())
                .fold(0, |all, (&time, value)| all ^ time as u64 ^ value.to_bits())
        })
    };
    (0..set.len())
        .into_par_iter()
        .map(|series| read(series).fold(0, |all, one| all ^ one))
        .reduce(|| 0, |all, one| all ^ one)
}
