//! Tasks that run series by series give what whole matrices do, in memory for the points that exist.

use proptest::prelude::*;
use proptest::sample::select;
use windrow::*;

use crate::random_plans::Batched;
use crate::random_queries::query;
use crate::support::*;

const AGGREGATIONS: [&str; 9] = [
    "sum(X)",
    "sum by (job) (X)",
    "max without (i) (X)",
    "count by (i, l) (X)",
    "stdvar(X)",
    "topk(2, X)",
    "bottomk by (job) (1, X)",
    "quantile by (job) (0.3, X)",
    r#"count_values("v", X)"#,
];

/// Each is fused in at least one dialect.
const LINKS: [&str; 17] = [
    "(X) * 2",
    "100 - (X)",
    "(X) > 20",
    "20 != (X)",
    "(X) <= bool time() / 100",
    "(X) ^ 0",
    "clamp(X, 5, scalar(max(n)))",
    "sgn(X)",
    r#"label_replace(X, "l", "x$1", "i", "(.+)")"#,
    r#"label_replace(X, "i", "1", "i", ".*")"#,
    "(X) and on (job) n",
    "(X) unless ignoring (l) (n > 25)",
    "(X) + n",
    "(X) * on (job) group_left (i) n",
    "n > on (job) group_right () (X)",
    "max_over_time((X)[2m:7s])",
    "count_over_time((X)[1m:20s] offset 1m)",
];

fn fusable() -> impl Strategy<Value = (Dialect, String)> {
    let leaves = ["m", "delta(m[1m])", "sum_over_time(m[90s])", r#"{job="a"}"#, r#"changes({i="1"}[1m])"#];
    let chain = (select(leaves.to_vec()), prop::collection::vec(select(&LINKS[..]), 0..4)).prop_map(
        |(leaf, links)| links.iter().fold(leaf.to_owned(), |inner, link| link.replace('X', &inner)),
    );
    prop_oneof![3 => (select(Dialect::ALL), chain), 1 => query()]
}

fn answer(dialect: Dialect, queries: &[&str], source: &dyn Source) -> Result<Table, ErrorKind> {
    let plan = Plan::compile(dialect, queries).unwrap();
    Ok(table(&Executor::new().run(&plan, source, hour()).map_err(|error| error.kind())?.results()[0]))
}

#[test]
fn fused_tasks_give_what_whole_matrices_do() {
    let inputs = (select(&AGGREGATIONS[..]), fusable(), short_lived_series(), 1..200_usize);
    let outcomes = count_outcomes(900, inputs, |(aggregation, (dialect, inner), data, batch)| {
        let fused = aggregation.replace('X', &inner);
        // No task is fused through these two, which change nothing here.
        let barrier = if dialect == Dialect::PromQl { "sort" } else { "vector" };
        let want = answer(dialect, &[&aggregation.replace('X', &format!("{barrier}({inner})"))], &set(&data));
        let got = answer(dialect, &[&fused], &set(&data));
        assert_eq!(
            format!("{:?}", answer(dialect, &[&fused], &Batched::new(&data, &[batch]))),
            format!("{got:?}"),
            "{fused}"
        );
        // Another reader of the scan makes the series come in rounds.
        let in_waves = answer(dialect, &[&fused, "count(idelta(m[1m]))"], &set(&data));
        match (got, in_waves, want) {
            (Ok(got), Ok(in_waves), Ok(want)) => {
                assert_close(&got, &want);
                assert_close(&in_waves, &want);
                if want.is_empty() { "empty" } else { "compared" }
            }
            (Err(_), Err(_), Err(_)) => "refused",
            outcomes => panic!("{fused}: {outcomes:?}"),
        }
    });
    assert!(outcomes.share("compared") > 0.5 && outcomes.share("refused") > 0.0, "{outcomes:?}");
}

/// 2,000 series that each live for ten of 40,000 points: 640 MB as a dense matrix.
fn churn() -> (SeriesSet, Grid) {
    let one = |nth: i64| {
        let samples = (0..10).map(|scrape| ((20 * nth + scrape) * 60_000, (nth % 7 + scrape) as f64));
        series(&format!("m le={} pod={}", ["1", "+Inf"][nth as usize % 2], nth / 2), samples)
    };
    (set(&(0..2_000).map(one).collect::<Vec<_>>()), grid(0, 40_000 * 60_000, 60_000))
}

#[test]
fn memory_follows_the_points_that_exist() {
    let (data, grid) = churn();
    let queries = [
        "rate(m[5m]) * 8",
        "count(m > 0)",
        "sum by (pod) (abs(m))",
        "topk(5, rate(m[5m]))",
        "quantile(0.9, rate(m[5m]))",
        r#"count_values("v", m)"#,
        "max(max_over_time(rate(m[5m])[10m:1m]))",
        "rate(m[5m]) / m or m unless m > 3",
        "histogram_quantile(0.5, last_over_time(m[1h]))",
    ];
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        for query in queries {
            let plan = Plan::compile(dialect, [query]).unwrap();
            let answer = Executor::new().sequential().memory_budget(16 << 20).run(&plan, &data, grid);
            assert!(
                !answer.unwrap_or_else(|error| panic!("{query}: {error}")).results()[0].is_empty(),
                "{query}"
            );
        }
    }
}

#[test]
fn a_caller_sees_every_point_of_a_short_lived_series() {
    let data = set(&[series("m i=late", [(900_000, 2.0)]), series("m i=early", [(10_000, 1.0)])]);
    let answer =
        Executor::new().run(&promql("last_over_time(m[1s])"), &data, grid(0, 999_000, 1_000)).unwrap();
    let mut matrix = answer.into_results().remove(0);
    matrix.sort_by_labels();
    let rows: Vec<_> = matrix
        .iter()
        .map(|(_, points)| (points.values().len(), points.present().collect::<Vec<_>>()))
        .collect();
    assert_eq!(rows, [(1_000, vec![(10, 1.0)]), (1_000, vec![(900, 2.0)])]);
    let values = matrix.into_values();
    assert_eq!((values.len(), values[10], values[1_900]), (2_000, 1.0, 2.0));
}
