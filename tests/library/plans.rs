//! Plan files, validation, and what is derived from the DAG.

use windrow::plan::*;
use windrow::*;

use crate::support::*;

fn stored() -> String {
    std::fs::read_to_string(project_file("tests/fixtures/plan-v1.json")).unwrap()
}

#[test]
fn a_version_1_file_opens_and_answers_its_queries() {
    let plan = Plan::from_json(&stored()).unwrap();
    let data = set(&counters(6, 200));
    let grid = grid(600_000, 900_000, 60_000);
    assert_eq!(plan.to_json(), stored());
    let want = run(&Plan::compile(Dialect::PromQl, plan.query_texts()).unwrap(), &data, grid);
    assert!(want.iter().filter(|table| !table.is_empty()).count() >= 6);
    for (got, want) in run(&plan, &data, grid).iter().zip(&want) {
        assert_close(got, want);
    }
}

#[test]
fn a_version_1_file_of_metricsql_opens_and_answers_its_queries() {
    let stored = std::fs::read_to_string(project_file("tests/fixtures/plan-v1-metricsql.json")).unwrap();
    let plan = Plan::from_json(&stored).unwrap();
    let data = set(&counters(6, 200));
    let grid = grid(600_000, 900_000, 60_000);
    assert_eq!(plan.to_json(), stored);
    let want = run(&Plan::compile(Dialect::MetricsQl, plan.query_texts()).unwrap(), &data, grid);
    assert!(want.iter().all(|table| !table.is_empty()));
    for (got, want) in run(&plan, &data, grid).iter().zip(&want) {
        assert_close(got, want);
    }
}

#[test]
fn what_a_file_must_not_hold_is_refused_by_name() {
    let edits = [
        (r#""wire_version":1"#, r#""wire_version":2"#, "wire version 2"),
        (r#""query_texts""#, r#""report":1,"query_texts""#, "unknown field `report`"),
        (r#""width_ms""#, r#""phase_ms":1,"width_ms""#, "unknown field `phase_ms`"),
        (r#""function":"rate""#, r#""function":"pace""#, "unknown rollup function `pace`"),
        (r#""float""#, r#""histogram""#, "unknown variant `histogram`"),
        (r#""id":1,"#, r#""id":0,"#, "two nodes have this id"),
        (r#""panes":{"input":0"#, r#""panes":{"input":2"#, "cycle"),
        (r#""panes":{"input":0"#, r#""panes":{"input":999"#, "input 999 is not a node"),
        (r#""segments":[2]"#, r#""segments":[0]"#, "expected a segment, found raw samples"),
        (r#""query_texts":["#, r#""query_texts":["one more","#, "query texts"),
        (r#""id":0,"#, r#""id":0,"retention_ms":1,"#, "only a view has `retention_ms`"),
        (r#""retention_ms":60000,"#, "", "needs `retention_ms`"),
        (r#""retention_ms":60000,"#, r#""retention_ms":59999,"#, "is read 1m back"),
        (r#""window_ms":60000,"offset_ms":0"#, r#""window_ms":50000,"offset_ms":0"#, "must divide"),
    ];
    for (old, new, reason) in edits {
        assert!(stored().contains(old), "{old}");
        let error = Plan::from_json(&stored().replacen(old, new, 1)).unwrap_err().to_string();
        assert!(error.contains(reason), "{new}: {error}");
    }
}

#[test]
fn nodes_may_come_in_any_order() {
    let mut file: serde_json::Value = serde_json::from_str(&stored()).unwrap();
    file["dag"]["nodes"].as_array_mut().unwrap().reverse();
    let data = set(&counters(3, 200));
    let grid = grid(600_000, 660_000, 60_000);
    let results =
        [file.to_string(), stored()].map(|json| exact(&run(&Plan::from_json(&json).unwrap(), &data, grid)));
    assert_eq!(results[0], results[1]);
}

#[test]
fn raw_retention_is_the_longest_lookback_of_each_source() {
    let queries = [
        "rate(m[5m])",
        "rate(m[5m] offset 1h)",
        "max_over_time(n[10m:1m])",
        "rate(p[5m] @ 0)",
        r#"{job="a"} offset -1h"#,
    ];
    let retention = Plan::compile(Dialect::PromQl, queries).unwrap().raw_data_retention();
    let found: Vec<_> = retention.iter().map(|raw| (raw.metric(), raw.lookback_ms())).collect();
    assert_eq!(
        found,
        [(None, Some(0)), (Some("m"), Some(3_900_000)), (Some("n"), Some(900_000)), (Some("p"), None)]
    );
}

#[test]
fn views_come_in_dependency_order_with_what_they_read() {
    let mut builder = PlanBuilder::new(Dialect::PromQl);
    let scan = builder.scan([Matcher::metric("m")]).unwrap();
    let panes =
        builder.panes(scan, StateKind::Exact(SummaryKind::Sum), 10_000, Refresh::AtIngestion).unwrap();
    let segment = builder.merge_panes(panes, 60_000, 0).unwrap();
    let sums = builder.finish_segments(Function::SumOverTime, &[segment], &[]).unwrap();
    builder.materialize(sums);
    let peak =
        builder.subquery(Function::MaxOverTime, sums, 10_000, Selection::window_ms(300_000), &[]).unwrap();
    builder.root("max_over_time(sum_over_time(m[1m])[5m:10s])", peak);
    let plan = builder.build().unwrap();

    let views = plan.materialized_views();
    let summary: Vec<_> = views
        .iter()
        .map(|view| {
            (view.refresh(), view.retention_ms(), view.reads()[0].is_raw(), view.reads()[0].reach_ms())
        })
        .collect();
    assert_eq!(
        summary,
        [
            (Refresh::AtIngestion, 360_000, true, Some(10_000)),
            (Refresh::OnFirstRead, 300_000, false, Some(60_000))
        ]
    );
    assert_eq!((views[1].reads()[0].node(), views[1].coverage()[0][0].value()), (views[0].node(), "m"));
    assert!(plan.raw_data_retention().is_empty());
}

#[test]
fn explanations_keep_text_as_text() {
    let plan = promql(r#"label_join(m{a="\x1b[2J\"];"}, "\x1b", "")"#);
    assert!(!plan.to_string().contains('\x1b') && !plan.explain_dot().contains('\x1b'));
    assert!(plan.explain_dot().contains(r#"\\\"];\"}"];"#), "{}", plan.explain_dot());
    let explained: serde_json::Value = serde_json::from_str(&plan.explain_json()).unwrap();
    assert_eq!(explained["raw_data_retention"][0]["lookback_ms"], 300_000);
}

#[test]
fn a_builder_refuses_the_nodes_of_another_but_not_those_of_its_original() {
    let with_rate = |metric: &str| {
        let mut builder = PlanBuilder::new(Dialect::PromQl);
        let scan = builder.scan([Matcher::metric(metric)]).unwrap();
        let rate = builder.rollup(Function::Rate, scan, Selection::window_ms(60_000), &[]).unwrap();
        (builder, rate)
    };
    let (original, rate) = with_rate("m");
    let mut clone = original.clone();
    let sum = clone.aggregate(Aggregation::Sum, Grouping::all(), rate, None).unwrap();
    clone.root("sum", sum);
    assert!(clone.build().is_ok());

    let (mut other, _) = with_rate("n");
    let error = other.aggregate(Aggregation::Sum, Grouping::all(), rate, None).unwrap_err();
    assert!(error.to_string().contains("not from this builder"), "{error}");
    other.root("rate", rate);
    assert!(other.build().unwrap_err().to_string().contains("a root is not from this builder"));
}
