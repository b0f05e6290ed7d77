//! Random query text of both dialects, over the series of `random_series`.

use proptest::prelude::*;
use proptest::sample::select;
use windrow::Dialect;

const SELECTORS: [&str; 6] = ["m", "n", r#"{job="a"}"#, r#"m{i="1"}"#, "nothing", r#"{__name__=~"m|n"}"#];
const MODIFIERS: [&str; 8] = ["", "", "", " offset 30s", " offset -2m", " offset 9m", " @ 200", " @ end()"];

/// Only functions that round alike in any order, since the result may be compared or ranked.
const ROLLUPS: [&str; 9] = [
    "sum_over_time",
    "count_over_time",
    "max_over_time",
    "last_over_time",
    "changes",
    "idelta",
    "delta",
    "absent_over_time",
    "present_over_time",
];

/// `A` and `B` stand for operands.
const SHARED: [&str; 27] = [
    "sum(A)",
    "max by (job) (A)",
    "count without (i) (A)",
    "quantile(0.5, A)",
    "count(topk(2, A))",
    r#"count_values("v", A)"#,
    "A + B",
    "A > B",
    "A > bool 20",
    "A > 20",
    "A * on (job) group_left () B",
    "A - ignoring (i) B",
    "A and B",
    "A or B",
    "A unless on (job) B",
    "A + scalar(B)",
    "A + time()",
    "vector(scalar(A))",
    "-A",
    "abs(A)",
    "clamp(A, 10, scalar(B))",
    "absent(A)",
    "timestamp(A)",
    "sort_desc(A)",
    r#"label_replace(A, "i", "x", "job", "a")"#,
    r#"label_join(A, "job", "", "i")"#,
    r#"histogram_quantile(0.5, label_replace(A, "le", "$1", "i", "(.*)"))"#,
];
const METRICSQL: [&str; 27] = [
    "union(A, B)",
    "A + fill(1) B",
    "A != on (job) group_right (*) prefix 'p' fill_left(2) B",
    "(A or B) keep_metric_names",
    "sum(A) by (job) default 0",
    "(A unless B) default 2",
    "range_stddev(A)",
    "topk_last(1, A, 't') by (job)",
    "limitk(1, A)",
    "histogram(A) by (job)",
    "zscore(A) default 3",
    "drop_common_labels(A, B)",
    "rand(1) + A",
    "sgn(A)",
    "1 ^ A",
    "pi() != A",
    "(A or B) default 1",
    "rollup(A) default 1",
    "A default B",
    "A if B",
    "A ifnot B",
    "A default 1",
    "any(A)",
    "rollup(A)",
    "increase(A)",
    "abs(A) keep_metric_names",
    "A + 1i",
];

fn text(dialect: Dialect) -> impl Strategy<Value = String> {
    let leaf =
        (select(&SELECTORS[..]), select(&MODIFIERS[..]), prop::option::of((select(&ROLLUPS[..]), 20..200)));
    let leaf = leaf.prop_map(|(selector, modifier, rollup)| match rollup {
        Some((function, seconds)) => format!("{function}({selector}[{seconds}s]{modifier})"),
        None => format!("{selector}{modifier}"),
    });
    let own = if dialect == Dialect::MetricsQl { &METRICSQL[..] } else { &[] };
    leaf.prop_recursive(3, 8, 2, move |inner| {
        let filled = (select([&SHARED, own].concat()), inner.clone(), inner.clone())
            .prop_map(|(form, a, b)| form.replace('A', &format!("({a})")).replace('B', &format!("({b})")));
        let subquery = (select(&ROLLUPS[..]), inner, 5..90, select(&MODIFIERS[..])).prop_map(
            |(function, inner, step, modifier)| format!("{function}(({inner})[1m:{step}s]{modifier})"),
        );
        prop_oneof![5 => filled, 1 => subquery]
    })
}

pub fn query() -> impl Strategy<Value = (Dialect, String)> {
    select(Dialect::ALL).prop_flat_map(|dialect| (Just(dialect), text(dialect)))
}

/// Queries whose sums round, so that their bits show the order of the additions.
pub fn rounding_query() -> impl Strategy<Value = (Dialect, String)> {
    let rollups =
        ["rate", "increase", "irate", "deriv", "avg_over_time", "stddev_over_time", "sum_over_time"];
    let aggregations =
        ["", "sum", "sum by (job)", "avg by (i)", "stdvar without (i)", "max", "count by (job)", "group"];
    let selectors = ["m", r#"m{job="a"}"#, r#"n{i!="1"}"#];
    let query =
        (select(aggregations.to_vec()), select(rollups.to_vec()), select(selectors.to_vec()), 20..300)
            .prop_map(|(aggregation, rollup, selector, seconds)| {
                format!("{aggregation} ({rollup}({selector}[{seconds}s]))")
            });
    (select(Dialect::ALL), query)
}
