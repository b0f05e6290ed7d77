//! The choice of chains and segments.

use serde_json::{Value, json};
use windrow::plan::StateKind;
use windrow::workload::{Query, Workload};
use windrow::*;

use crate::support::*;

fn without_raw_data(queries: impl IntoIterator<Item = Query>) -> Result<Plan> {
    queries
        .into_iter()
        .fold(Workload::new(Dialect::PromQl).keep_raw_data(false), Workload::query)
        .plan()
        .map(|(plan, _)| plan)
}

fn widths(plan: &Plan) -> Vec<i64> {
    plan.materialized_views().iter().filter_map(plan::View::pane_ms).collect()
}

#[test]
fn a_chain_is_eligible_only_if_it_lines_up_with_every_reader() {
    let [ten, fifteen] = [10_000, 15_000].map(|every| Query::new("rate(m[1m])").every_ms(every));
    let shifted = fifteen.clone().phase_ms(1_000);
    for (queries, grain) in
        [(vec![ten.clone()], 10_000), (vec![fifteen.clone()], 15_000), (vec![shifted], 1_000)]
    {
        assert_eq!(widths(&without_raw_data(queries).unwrap()), [grain]);
    }
    assert!(widths(&without_raw_data([ten, fifteen]).unwrap()).iter().any(|width| 10_000 % width == 0));
    assert_eq!(
        widths(&without_raw_data([Query::new("rate(m[50s] offset 15s)").every_ms(20_000)]).unwrap()),
        [5_000]
    );
}

#[test]
fn cost_decides_between_a_shared_chain_and_own_ones() {
    let plan = |window: &str| {
        without_raw_data([
            Query::new("rate(m[1m])").every_ms(60_000),
            Query::new(format!("rate(m[{window}])")).every_ms(120_000),
        ])
        .unwrap()
    };
    assert_eq!(widths(&plan("2m")), [60_000]);
    assert_eq!(widths(&plan("1d")), [60_000, 120_000]);
}

#[test]
fn what_needs_raw_data_is_refused_by_name_where_none_is_kept() {
    let cases = [
        (Query::new("rate(m[1m])"), "without `every`"),
        (Query::new("m").every_ms(1_000), "instant_selector"),
        (Query::new("rate(m[1m] smoothed)").every_ms(1_000), "rate[1m] smoothed depends on samples outside"),
        (Query::new("rate(m[1m] @ 5)").every_ms(1_000), "pinned"),
        (Query::new("rate(m[1h])").every_ms(1_001), "over 100000 panes of 1ms"),
    ];
    for (query, reason) in cases {
        let error = without_raw_data([query]).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_shared_sketch_is_sized_for_its_strictest_reader() {
    let query = |quantile, error| {
        Query::new(format!("quantile_over_time({quantile}, m[1m])")).every_ms(20_000).error(error)
    };
    let plan = without_raw_data([query(0.5, 0.05), query(0.9, 0.01)]).unwrap();
    let data = set(&counters(3, 100));
    let grid = grid(0, 400_000, 20_000);
    assert_eq!(
        plan.materialized_views().iter().map(plan::View::state).collect::<Vec<_>>(),
        [Some(StateKind::DdSketch(0.01))]
    );
    let want = run(&Plan::compile(Dialect::PromQl, plan.query_texts()).unwrap(), &data, grid);
    let got = stream::replay(&Executor::new(), &plan, &data, grid).unwrap();
    for (got, want) in got.results().iter().zip(&want) {
        assert_within(&table(got), want, 0.0101, 0.0);
    }
}

#[test]
fn five_ranges_share_four_segments_that_are_built_once() {
    let ranges = ["[5y]", "[1y]", "[1y] offset 1y", "[1y] offset 2y", "[3y] offset 2y"];
    let yaml = ranges
        .iter()
        .fold("queries:".to_owned(), |yaml, range| format!("{yaml}\n  - expr: avg_over_time(m{range})"));
    let (plan, report) = Workload::from_yaml(&yaml).unwrap().plan().unwrap();
    const YEAR: i64 = 31_536_000_000;
    assert_eq!(
        serde_json::from_str::<Value>(&plan.explain_json()).unwrap()["segments_ms"],
        json!([YEAR, YEAR, YEAR, 2 * YEAR])
    );
    assert!(
        report.to_string().contains("→ 4 segments of 1y, 1y, 1y, 2y")
            && report.to_string().contains("  5 segments of 1y")
    );

    let data = set(&[series("m", (0..600).map(|nth| (nth * YEAR / 100, (nth * nth % 101) as f64)))]);
    let grid = grid(5 * YEAR, 6 * YEAR, YEAR / 3);
    let answer = Executor::new().run(&plan, &data, grid).unwrap();
    assert_eq!((answer.statistics().segments(), answer.statistics().scans()), (4, 1));
    let want = run(&Plan::compile(Dialect::PromQl, plan.query_texts()).unwrap(), &data, grid);
    for (got, want) in answer.results().iter().zip(&want) {
        assert_close(&table(got), want);
    }
}

#[test]
fn an_even_split_is_offered_once() {
    let workload = ["[3d]", "[2d]", "[2d] offset 1d", "[1d]"]
        .map(|range| Query::new(format!("sum_over_time(m{range})")));
    let (_, report) =
        workload.into_iter().fold(Workload::new(Dialect::PromQl), Workload::query).plan().unwrap();
    assert_eq!(report.to_string().matches("segments").count(), 1);
}

#[test]
fn a_workload_file_is_checked() {
    let plan =
        |yaml: &str| Workload::from_yaml(yaml).and_then(|workload| workload.plan()).map(|(plan, _)| plan);
    assert_eq!(
        widths(&plan("keep_raw_data: false\nqueries: [{expr: 'rate(m[1m])', every: 30}]").unwrap()),
        [30_000]
    );
    assert!(plan("dialect: metricsql\nqueries: [{expr: lag(m)}]").is_ok());
    for (yaml, reason) in [
        ("queries: [{expr: m, evrey: 1s}]", "evrey"),
        ("queries: [{expr: m, every: soon}]", "soon"),
        ("queries: [{expr: m, error: 2}]", "`error`"),
    ] {
        assert!(plan(yaml).unwrap_err().to_string().contains(reason), "{yaml}");
    }
}
