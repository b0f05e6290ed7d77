//! Rules that read their own earlier output.

use fastrand::Rng;
use windrow::{Dialect, Executor};

use crate::naive::{self, Rule};
use crate::support::*;

/// `X` is any rule, the own one too.
const EXPRESSIONS: [&str; 7] = [
    "timestamp(m % 7 == 0) or X",
    "(X + on (job) m) % 100 or m % 5 == 0",
    "count by (job) ({job=\"a\"})",
    "count_over_time(X[8m]) < 6 or m % 11 == 0",
    "X offset 2m + 1 or sum by (job) (sum_over_time(m[9m]))",
    "max_over_time(X[3m:1m]) - 1 > 0 or m % 6 == 0",
    "(m % 3 == 0) unless on (job) X",
];

#[test]
fn random_cycles_equal_the_naive_backfill_and_resume_to_the_same_bytes() {
    let data = Data::from([minutely("m,job=a", 0..30), minutely("m,job=b", 4..15)]);
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        // They form one cycle, so that their order is that of the file.
        let count = rng.usize(1..=3);
        let rules: Vec<_> = (0..count)
            .map(|nth| {
                let read = format!("r{}", (nth + 1) % count);
                let expr = rng.choice(EXPRESSIONS).unwrap().replace('X', &read);
                let expr = format!("sum by (job) ({expr}) or {read} < 0");
                Rule {
                    record: format!("r{nth}"),
                    expr,
                    interval: rng.choice([30, 60]).unwrap() * SECOND,
                    offset: 0,
                }
            })
            .collect();
        let groups = rules.iter().map(|Rule { record, expr, interval, .. }| {
            format!("- {{name: g, interval: {interval}ms, rules: [{{record: {record}, expr: {expr:?}}}]}}\n")
        });
        let yaml = format!("groups:\n{}", groups.collect::<String>());
        let job = backfill(&yaml, 2, 35).chunk_ms(rng.i64(2..5) * MINUTE);
        let site = Site::new(&data);
        let (summary, found) = site.run(&job, "out");
        assert!(!summary.has_failures(), "{yaml}{summary:?}");
        let start = EPOCH + 2 * MINUTE;
        let end = EPOCH + 35 * MINUTE;
        let expected = naive::backfill(Dialect::PromQl, &rules, data.clone(), start, start, end);
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "seed {seed}\n{yaml}");

        let mut before = files(&site.path("out"));
        before.remove("_manifest");
        std::fs::remove_file(site.path("out").join(before.keys().nth(rng.usize(2..6)).unwrap())).unwrap();
        site.run(&job.executor(Executor::new().memory_budget(60_000)), "out");
        assert!(before.iter().eq(files(&site.path("out")).iter().take(before.len())), "seed {seed}\n{yaml}");
    }
}

#[test]
fn a_rule_goes_on_from_the_inputs_series() {
    let site = Site::new(&Data::from([minutely("total", 0..20), minutely("total,replica=b", 0..10)]));
    let (_, found) = site.run(&backfill(&group(&[("total", "sum(total) + 100")]), 10, 12), "out");
    assert_eq!(by_minute(&found, "total"), [(10, Some(118.0)), (11, Some(218.0)), (12, Some(318.0))]);
}

#[test]
fn a_failed_evaluation_ends_no_series() {
    let site = Site::new(&Data::from([minutely("m,i=1", 0..9), minutely("m,i=2", [2])]));
    let rules = group(&[("x", "(sum(x) or vector(0)) + on () (count_over_time(m[1m]) > 0)")]);
    let (summary, found) = site.run(&backfill(&rules, 0, 4), "out");
    assert_eq!(by_minute(&found, "x"), [(0, Some(1.0)), (1, Some(2.0)), (3, Some(3.0)), (4, Some(4.0))]);
    assert_eq!((summary.rules[0].failed_evaluations, summary.rules[0].points), (1, 4));
}

#[test]
fn the_inputs_series_outlast_a_first_evaluation_that_fails() {
    let site = Site::new(&Data::from([minutely("x", 0..5), minutely("m,i=1", 0..9), minutely("m,i=2", [5])]));
    let rules = group(&[("x", "(sum(x) or vector(0)) + on () (count_over_time(m[1m]) > 0)")]);
    assert_eq!(by_minute(&site.run(&backfill(&rules, 5, 7), "out").1, "x"), [(6, Some(5.0)), (7, Some(6.0))]);
}
