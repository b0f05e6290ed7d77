//! Random rules against the naive backfill, and against themselves under other settings.

use approx::relative_eq;
use fastrand::Rng;
use windrow::backfill::Backfill;
use windrow::io::Format;
use windrow::kernels::{STALE_MARKER, is_stale_marker};
use windrow::{Dialect, Executor};

use crate::naive::{self, Rule};
use crate::support::*;

/// `X` and `Y` are selectors. Chunks are minutes long, so many of these windows are long.
const BOTH: [&str; 17] = [
    "X",
    "X offset 9m",
    "rate(X[2m])",
    "sum by (job) (increase(X[11m]))",
    "avg_over_time(X[14m] offset 1m)",
    "last_over_time(X[7m])",
    "quantile_over_time(0.5, X[8m])",
    "count_over_time(X[9m]) > 4",
    "sum by (job) (X) / on (job) (1 + count by (job) (Y))",
    "max by (job) (X) - on (job) max by (job) (Y offset 12m)",
    "max_over_time(sum by (job) (X)[8m:1m])",
    "min_over_time(count_over_time(X[7m])[2m:30s] offset 1m)",
    "absent(X)",
    "sum(X offset -1m)",
    "max_over_time(X[8m] @ 1700007000)",
    "X @ end()",
    "time()",
];
const PROMQL: [&str; 2] = ["changes(X[10m] anchored)", "increase(X[8m] smoothed)"];
const METRICSQL: [&str; 3] = ["rate(X)", "max by (job) (rollup(X[9m]))", "sum_over_time(X[2i])"];

fn random_data(rng: &mut Rng) -> Data {
    let series = (0..4).map(|number| {
        let mut samples = std::collections::BTreeMap::new();
        let mut value = 0.0;
        let mut is_up = true;
        for scrape in 0..120 {
            let time = EPOCH + scrape * 20 * SECOND + rng.i64(0..3) * SECOND / 2;
            let was_up = is_up;
            is_up ^= rng.u8(..if is_up { 40 } else { 15 }) == 0;
            value = if rng.u8(..50) == 0 { 0.0 } else { value + f64::from(rng.u8(..9)) };
            if is_up {
                samples.insert(time, value);
            } else if was_up && rng.bool() {
                samples.insert(time, STALE_MARKER);
            }
        }
        (labels(&format!("m,job=j{},instance=i{number}", number / 2)), samples)
    });
    series.collect()
}

fn random_rules(rng: &mut Rng, dialect: Dialect) -> Vec<Rule> {
    let own: &[&str] = if dialect == Dialect::PromQl { &PROMQL } else { &METRICSQL };
    let rules = (0..rng.usize(1..=4)).map(|number| {
        let mut expr = rng.choice(BOTH.iter().chain(own).collect::<Vec<_>>()).unwrap().to_string();
        for place in ["X", "Y"] {
            let read = rng.usize(..=number);
            expr = expr.replace(place, &if read == number { "m".to_owned() } else { format!("r{read}") });
        }
        let interval = rng.choice([30, 45, 60, 240]).unwrap() * SECOND;
        Rule {
            record: format!("r{number}"),
            expr,
            interval,
            offset: rng.choice([0, 0, 10]).unwrap() * SECOND,
        }
    });
    rules.collect()
}

fn assert_close(found: &Data, expected: &Data, case: &str) {
    assert_eq!(found.keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>(), "{case}");
    for ((labels, found), expected) in found.iter().zip(expected.values()) {
        assert!(found.keys().eq(expected.keys()), "{case}: {labels:?}\n{found:?}\n{expected:?}");
        for ((time, &found), &expected) in found.iter().zip(expected.values()) {
            let are_nan =
                found.is_nan() && expected.is_nan() && is_stale_marker(found) == is_stale_marker(expected);
            let are_close = relative_eq!(found, expected, epsilon = 1e-9, max_relative = 1e-9);
            assert!(are_nan || are_close, "{case}: {labels:?} at {time}: {found} for {expected}");
        }
    }
}

#[test]
fn random_rules_equal_the_naive_backfill_and_shards_give_the_same_bytes() {
    let cases = std::env::var("PROPTEST_CASES").map_or(40, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let dialect = if seed % 3 == 2 { Dialect::MetricsQl } else { Dialect::PromQl };
        let data = random_data(rng);
        let rules = random_rules(rng, dialect);
        let start = EPOCH + rng.i64(0..100) * 15 * SECOND;
        let end = start + rng.i64(0..100) * 15 * SECOND;
        let chunk = rng.i64(2..=6) * MINUTE;
        let mut groups: Vec<_> = (rules.iter())
            .map(|Rule { record, expr, interval, offset }| {
                format!(
                    "- {{name: {record}, interval: {interval}ms, query_offset: {offset}ms, \
                     rules: [{{record: {record}, expr: {expr:?}}}]}}\n"
                )
            })
            .collect();
        rng.shuffle(&mut groups);
        let yaml = format!("groups:\n{}", groups.concat());
        let case = format!("seed {seed}, {dialect:?}, {start} to {end} by {chunk}\n{yaml}");
        let backfill = Backfill::new(dialect).rules("rules", yaml).start_ms(start).end_ms(end);
        let backfill = backfill.chunk_ms(chunk).format(Format::Arrow);
        let site = Site::new(&data);

        let (summary, found) = site.run(&backfill, "whole");
        assert!(!summary.has_failures(), "{case}{summary:?}");
        assert_close(&found, &naive::backfill(dialect, &rules, data, EPOCH - 70 * MINUTE, start, end), &case);

        let shards = rng.usize(2..=3);
        let frugal =
            backfill.executor(Executor::new().sequential().memory_budget(rng.usize(60_000..200_000)));
        for shard in 0..shards {
            site.try_run(&frugal.clone().shard(shard, shards), "shards").unwrap();
        }
        assert!(files(&site.path("whole")) == files(&site.path("shards")), "{case}");
    }
}
