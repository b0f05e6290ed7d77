//! ASAPPlanner's operators. These plans are constructed from the format's description; none was
//! written by the planner.

use serde_json::{Value, json};
use windrow::*;

use crate::support::*;

/// A plan in which each operator has the next id, and the last is the root. Every node has the
/// columns `ts`, `value`, `job` and the identity.
fn constructed(operators: &[Value]) -> String {
    let fields =
        [("ts", "timestamp"), ("value", "float64"), ("job", "utf8"), ("$promql_series_identity", "utf8")];
    let schema =
        json!({"fields": fields.map(|(name, dtype)| json!({"name": name, "dtype": {"Plain": dtype}}))});
    let scan = json!({"Scan": {
        "source": {"TimeSeries": {"metric": "m"}},
        "schema": schema,
        "predicates": [{"Compare": {
            "left": {"Column": 2},
            "op": "NotRegex",
            "right": {"Literal": {"Utf8": "z.*"}},
            "semantics": "promql",
        }}],
    }});
    let nodes = [&[scan], operators].concat().into_iter().enumerate().map(|(id, operator)| {
        let is_chain = operator.to_string().contains("width_ms");
        json!({
            "id": id, "payload": {"ASAP": operator}, "output_schema": schema,
            "parameters": {"Kll": {"k": 200}, "Hll": {"precision": 12}, "Kmv": {"k": 1000}},
            "output_state": {"timing": if is_chain { "ingestion_time" } else { "query_time" }},
            "lifetime": if is_chain { json!({"AcrossEvaluations": "Memory"}) } else { json!("None") },
        })
    });
    json!({
        "wire_version": 16,
        "query_texts": ["constructed"],
        "dag": {
            "nodes": nodes.collect::<Vec<_>>(), "edges": [], "roots": [operators.len()], "scalar_roots": [],
        },
    })
    .to_string()
}

fn range(child: usize, seconds: i64, kind: &str) -> Value {
    json!({"TimeRange": {"range": {"secs": seconds, "nanos": 0}, "kind": kind, "child": child}})
}

fn shift(child: usize, offset_ms: i64) -> Value {
    json!({"TimeShift": {"shift": {"offset_ms": offset_ms, "at": null}, "child": child}})
}

fn state(child: usize, summary: &str, reduction: Value, width_ms: Option<i64>) -> Value {
    let summary_type = if summary.ends_with("LL") {
        json!({"Sketch": summary})
    } else {
        json!({"ExactAggregate": [summary, summary]})
    };
    let mut fields = json!({
        "child": child,
        "summary_type": summary_type,
        "reduction": reduction,
        "filter": null,
        "input": {"item": null, "weight": {"Column": "SampleValue"}},
    });
    let Some(width_ms) = width_ms else { return json!({"SummaryAgg": fields}) };
    fields["tumbling_window_width_ms"] = json!(width_ms);
    json!({"SummaryTumblingWindowChain": fields})
}

fn sketch(child: usize, name: &str, reduction: Value, input: Value, width_ms: Option<i64>) -> Value {
    let mut operator = state(child, "KLL", reduction, width_ms);
    let fields = operator.as_object_mut().unwrap().values_mut().next().unwrap();
    (fields["summary_type"], fields["input"]) = (json!({"Sketch": name}), input);
    operator
}

fn estimate(child: usize, query: Value) -> Value {
    json!({"SummaryEstimate": {"summary_input": child, "query": query}})
}

fn measure(child: usize, reduction: Value, measure: Value) -> Value {
    json!({"Aggregate": {
        "reduction": reduction,
        "measures": [measure],
        "output_names": [""],
        "filters": [null],
        "having": null,
        "child": child,
    }})
}

fn project(child: usize, value: Value) -> Value {
    let identity = json!({"FunctionCall": {"name": "promql_drop_metric_name", "args": [{"Column": 3}]}});
    let columns = [json!({"Column": 0}), value, json!({"Column": 2}), identity]
        .map(|expr| json!({"alias": null, "expr": expr}));
    json!({"Project": {"child": child, "cols": columns}})
}

fn cases() -> Vec<(&'static str, Vec<Value>)> {
    let each = || json!("PerEntity");
    let by_job = || json!({"Reduce": [2]});
    let instant = || range(0, 300, "instant");
    let merge = |children: &[usize]| json!({"SummaryMerge": {"children": children}});
    let finalize = |child: usize| json!({"FinalizeExactAccumulator": {"child": child}});
    let above_nine = || {
        json!({"Compare": {
            "left": {"Column": 1}, "op": "Gt", "right": {"Literal": {"Float64": 9.0}}, "semantics": "promql",
        }})
    };
    let text = |text: &str| json!({"Literal": {"Utf8": text}});
    let job = |operator: &str, value: &str| {
        json!({"Compare": {
            "left": {"Column": 2}, "op": operator, "right": text(value),
        }})
    };
    let filter = |child: usize, condition: Value| json!({"Filter": {"pred": condition, "child": child}});
    let relabel = |name: &str, arguments: Value| {
        json!({"PromqlRelabel": {
            "dst": "team", "value": {"FunctionCall": {"name": name, "args": arguments}}, "child": 1,
        }})
    };
    let each_series = || json!({"EntityIdentity": {"PromqlLabelSet": {"excluding": []}}});
    let literal = |number: f64| json!({"Literal": {"Float64": number}});
    let binary = |kind: Value, matching: Value| {
        json!({"BinaryOp": {
            "operator": {"kind": kind, "vector_match": matching}, "return_bool": false, "lhs": 1, "rhs": 2,
        }})
    };
    vec![
        (
            "increase(m[2m] offset 1m)",
            vec![
                state(0, "Counter", each(), Some(60_000)),
                shift(1, 60_000),
                range(2, 120, "range"),
                merge(&[3]),
                json!({"FinalizeExactAccumulator": {"child": 4, "counter_readout": "Increase"}}),
            ],
        ),
        (
            "min_over_time(m[5m])",
            vec![
                state(0, "Min", each(), Some(20_000)),
                json!({"SummaryMergeWindows": {"child": 1, "tumbling_window_width_ms": 60_000}}),
                json!({"TimeRangeCover": {"range": {"secs": 300, "nanos": 0}, "levels": [2, 1]}}),
                merge(&[3]),
                finalize(4),
            ],
        ),
        (
            "rate(m[100s])",
            vec![
                range(0, 30, "range"),
                state(1, "Rate", each(), None),
                shift(0, 30_000),
                range(3, 70, "range"),
                state(4, "Rate", each(), None),
                merge(&[2, 5]),
                finalize(6),
            ],
        ),
        ("irate(m[1m])", vec![range(0, 60, "range"), state(1, "IRate", each(), None), finalize(2)]),
        (
            "sum by (job) (count_over_time(m[1m]))",
            vec![state(0, "Count", by_job(), Some(60_000)), range(1, 60, "range"), merge(&[2]), finalize(3)],
        ),
        (
            "quantile_over_time(0.9, m[2m])",
            vec![
                state(0, "KLL", each(), Some(60_000)),
                range(1, 120, "range"),
                merge(&[2]),
                json!({"SummaryEstimate": {"summary_input": 3, "query": {"Quantile": {"q": 0.9}}}}),
            ],
        ),
        (
            "max by (job) (max_over_time(m[1m]))",
            vec![range(0, 60, "range"), measure(1, by_job(), json!({"kind": "quantile", "q": 1.0}))],
        ),
        (
            "predict_linear(m[1m], 9)",
            vec![range(0, 60, "range"), measure(1, each(), json!({"kind": "predict_linear", "seconds": 9}))],
        ),
        (
            "stddev without (job) (m)",
            vec![
                instant(),
                measure(
                    1,
                    json!({"Reduce": {"without": [2]}}),
                    json!({"kind": "std_dev", "col": 1, "population": true}),
                ),
            ],
        ),
        (
            "count_values('v', m)",
            vec![instant(), measure(1, json!({"Reduce": []}), json!({"kind": "count_values", "label": "v"}))],
        ),
        ("sqrt(m)", vec![instant(), measure(1, each(), json!({"kind": "math", "fn": "sqrt"}))]),
        (
            "avg_over_time(m[3m:1m])",
            vec![
                instant(),
                json!({"PromqlSubquery": {
                    "range": {"secs": 180, "nanos": 0}, "resolution": null, "child": 1,
                }}),
                measure(2, each(), json!({"kind": "avg"})),
            ],
        ),
        (
            "m / on (job) group_left sum by (job) (m)",
            vec![
                instant(),
                measure(1, by_job(), json!({"kind": "sum"})),
                binary(
                    json!({"Arithmetic": "Div"}),
                    json!({"kind": "On", "labels": ["job"], "grouping": {"side": "Left", "labels": []}}),
                ),
            ],
        ),
        (
            "m unless m > 9",
            vec![
                instant(),
                json!({"Filter": {"pred": above_nine(), "child": 1}}),
                binary(json!({"Set": "Unless"}), json!(null)),
            ],
        ),
        (
            "m > bool 9",
            vec![
                instant(),
                project(
                    1,
                    json!({"Case": {
                        "operand": null,
                        "branches": [[above_nine(), literal(1.0)]],
                        "else_expr": literal(0.0),
                    }}),
                ),
            ],
        ),
        (
            "clamp_min(-m * time(), -5000)",
            vec![
                instant(),
                project(
                    1,
                    json!({"FunctionCall": {
                        "name": "promql_clamp_min",
                        "args": [
                            {"Arithmetic": {
                                "op": "Mul",
                                "left": {"Negative": {"expr": {"Column": 1}}},
                                "right": "EvalTimestamp",
                                "semantics": "promql",
                            }},
                            literal(-5000.0),
                        ],
                    }}),
                ),
            ],
        ),
        (
            "vector(time() * 2)",
            vec![json!({"PromqlVectorFromScalar": {"Arithmetic": {
                "op": "Mul", "left": "EvalTimestamp", "right": literal(2.0),
            }}})],
        ),
        ("timestamp(m)", vec![instant(), measure(1, each(), json!({"kind": "time_fn", "fn": "timestamp"}))]),
        (
            "absent_over_time(m{job='z'}[1m])",
            vec![
                filter(0, job("Eq", "z")),
                range(1, 60, "range"),
                measure(2, each(), json!({"kind": "absent_over_time"})),
            ],
        ),
        (
            "m{job=~'a|b', job!='a'} > 9",
            vec![
                instant(),
                filter(1, json!({"BoolAnd": [job("Regex", "a|b"), above_nine(), job("Ne", "a")]})),
            ],
        ),
        (
            "sum(sum_over_time(m{job='b'}[2m]))",
            vec![
                state(0, "Sum", each(), Some(60_000)),
                range(1, 120, "range"),
                merge(&[2]),
                filter(3, job("Eq", "b")),
                json!({"SummaryMerge": {"children": [4], "group_by": []}}),
                finalize(5),
            ],
        ),
        (
            "label_replace(m, 'team', 't$1', 'job', '(a|b)')",
            vec![instant(), relabel("label_replace", json!([{"Column": 2}, text("(a|b)"), text("t$1")]))],
        ),
        (
            "label_join(m, 'team', '-', 'job', 'job')",
            vec![instant(), relabel("label_join", json!([text("-"), {"Column": 2}, {"Column": 2}]))],
        ),
        (
            "topk by (job) (1, sum_over_time(m[2m]))",
            vec![
                sketch(
                    0,
                    "CountMinSketchWithHeap",
                    by_job(),
                    json!({"item": each_series(), "weight": {"Column": "SampleValue"}}),
                    Some(60_000),
                ),
                range(1, 120, "range"),
                merge(&[2]),
                estimate(3, json!({"TopK": {"k": 1}})),
            ],
        ),
        (
            "topk(3, sum by (job) (count_over_time(m[1m])) * 2)",
            vec![
                range(0, 60, "range"),
                sketch(
                    1,
                    "CountSketchWithHeap",
                    json!({"Reduce": []}),
                    json!({"item": {"Tuple": [{"Column": {"Named": "job"}}]}, "weight": {"Constant": 2.0}}),
                    None,
                ),
                estimate(2, json!({"TopK": {"k": 3}})),
            ],
        ),
        (
            "count by (job) (m)",
            vec![
                instant(),
                sketch(1, "HLL", by_job(), json!({"item": each_series(), "weight": {"Constant": 1.0}}), None),
                estimate(2, json!("Cardinality")),
            ],
        ),
        (
            "count by (job) (count_values by (job) ('v', m))",
            vec![
                instant(),
                sketch(1, "KMV", by_job(), json!({"weight": {"Column": "SampleValue"}}), None),
                estimate(2, json!("Cardinality")),
            ],
        ),
        (
            "bottomk by (job) (1, m)",
            vec![
                instant(),
                json!({"Sort": {
                    "keys": [{"expr": {"Column": 1}, "ascending": true, "nulls_first": false}],
                    "partition_by": [2],
                    "child": 1,
                }}),
                json!({"Limit": {"n": 1, "offset": 0, "partition_by": [2], "child": 2}}),
            ],
        ),
    ]
}

#[test]
fn constructed_plans_answer_as_their_promql() {
    let data = set(&counters(6, 150));
    let grid = grid(300_000, 600_000, 60_000);
    for (query, operators) in cases() {
        println!("{query}");
        let plan = Plan::from_any_json(&constructed(&operators)).unwrap();
        let want = &run(&promql(query), &data, grid)[0];
        assert!(!want.is_empty());
        assert_close(&run(&Plan::from_any_json(&plan.to_json()).unwrap(), &data, grid)[0], want);
        assert_close(
            &table(&stream::replay(&Executor::new(), &plan, &data, grid).unwrap().results()[0]),
            want,
        );
    }
}

#[test]
fn a_chain_answers_off_its_boundaries_only_with_raw_data_at_hand() {
    let plan = Plan::from_any_json(&constructed(&cases()[0].1)).unwrap();
    let data = set(&counters(2, 150));
    let grid = grid(310_000, 310_000, 1);
    assert_close(&run(&plan, &data, grid)[0], &run(&promql(cases()[0].0), &data, grid)[0]);
    assert!(matches!(stream::replay(&Executor::new(), &plan, &data, grid), Err(Error::Unavailable(_))));
}

#[test]
fn a_checked_division_fails_on_a_zero_divisor() {
    let divide = json!({"BinaryOp": {
        "operator": {"checked_finite_division": true, "kind": {"Arithmetic": "Div"}}, "lhs": 1, "rhs": 1,
    }});
    let plan = Plan::from_any_json(&constructed(&[range(0, 300, "instant"), divide])).unwrap();
    assert!(matches!(
        Executor::new().run_instant(&plan, &set(&[series("m", [(0, 0.0)])]), 0),
        Err(Error::Value(_))
    ));
}

#[test]
fn other_operators_and_versions_are_refused_by_name() {
    let key = |ascending: bool| json!({"expr": {"Column": 2}, "ascending": ascending});
    let refusals = [
        (constructed(&[json!({"SummarySubtract": {"child": 0}})]), "SummarySubtract"),
        (constructed(&[range(0, 60, "range"), state(1, "HydraKLL", json!("PerEntity"), None)]), "HydraKLL"),
        (
            constructed(&[
                range(0, 60, "instant"),
                measure(1, json!({"Reduce": []}), json!({"kind": "pearson_corr"})),
            ]),
            "pearson_corr",
        ),
        (constructed(&[range(0, 60, "instant")]).replace("promql\"", "sql\""), "sql"),
        (constructed(&[range(0, 60, "instant")]).replace("\"kind\"", "\"stride\":2,\"kind\""), "stride"),
        (constructed(&[range(0, 60, "instant")]).replace(":16", ":14"), "version 14"),
        (
            constructed(&[
                range(0, 60, "instant"),
                json!({"Sort": {"child": 1, "keys": [key(true), key(false)]}}),
            ]),
            "two directions",
        ),
        (json!({"queries": [], "dag": {"schema_version": 10}}).to_string(), "version 10"),
    ];
    for (json, name) in refusals {
        let error = Plan::from_any_json(&json).unwrap_err();
        assert!(
            matches!(error, Error::Unsupported(_)) && error.to_string().contains(name),
            "{name}: {error}"
        );
    }
}

#[test]
fn a_projection_can_drop_the_name_alone() {
    let plan =
        Plan::from_any_json(&constructed(&[range(0, 300, "instant"), project(1, json!({"Column": 1}))]))
            .unwrap();
    let data = set(&counters(2, 9));
    let grid = grid(30_000, 30_000, 1);
    assert_eq!(run(&plan, &data, grid), run(&promql("m * 1"), &data, grid));
}

#[test]
fn only_a_counter_has_a_counter_readout() {
    let readout = json!({"FinalizeExactAccumulator": {"child": 2, "counter_readout": "Rate"}});
    let file = constructed(&[range(0, 60, "range"), state(1, "Sum", json!("PerEntity"), None), readout]);
    assert!(Plan::from_any_json(&file).unwrap_err().to_string().contains("does not fit the state"));
}

#[test]
#[cfg(feature = "sketches")]
fn distinct_values_are_counted_by_the_sketch_that_explain_names() {
    // Two series with 6,000 values each, of which they share half.
    let values = |first: i64| (1..=12_000).map(move |nth| (nth * 10, (first + nth % 6_000) as f64));
    let data = set(&[series("m job=a i=1", values(0)), series("m job=a i=2", values(3_000))]);
    let points = grid(120_000, 120_000, 60_000);
    for (name, explained, error) in [
        ("HLL", "HLL sketch", 0.05),
        ("KMV", "theta sketch", 0.1),
        ("UnivMon", "exact, in place of UnivMon", 0.0),
    ] {
        let chain = sketch(
            0,
            name,
            json!({"Reduce": [2]}),
            json!({"weight": {"Column": "SampleValue"}}),
            Some(60_000),
        );
        let operators = [
            chain,
            range(1, 120, "range"),
            json!({"SummaryMerge": {"children": [2]}}),
            estimate(3, json!("Cardinality")),
        ];
        let plan =
            Plan::from_json(&Plan::from_any_json(&constructed(&operators)).unwrap().to_json()).unwrap();
        assert!(plan.to_string().contains(explained), "{plan}");
        let got = run(&plan, &data, points).remove(0);
        assert_within(&got, &Table::from([(series("job=a", []).labels, vec![Some(9_000.0)])]), error, 0.0);

        let runtime = stream::replay(&Executor::new(), &plan, &data, points).unwrap();
        assert_eq!(table(&runtime.results()[0]), got);
    }
}
