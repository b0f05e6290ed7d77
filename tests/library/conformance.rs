//! A share of the cases that Prometheus 3.14 and VictoriaMetrics 1.150 answered.

use serde_json::Value;
use windrow::*;

use crate::support::*;

fn expected(case: &Value) -> Table {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str().map(|text| text.parse().unwrap()));
    let series = case["expect"].as_array().unwrap().iter().map(|series| {
        (
            serde_json::from_value(series["metric"].clone()).unwrap(),
            series["values"].as_array().unwrap().iter().map(number).collect::<Vec<_>>(),
        )
    });
    series.filter(|(_, points)| points.iter().any(Option::is_some)).collect()
}

fn check(dialect: Dialect, backend: Backend) {
    let folder = project_file("tests/fixtures/conformance").join(dialect.name());
    for line in std::fs::read_to_string(folder.join("cases.jsonl")).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        println!("{} {}", case["id"], case["query"]);
        let data = io::Reader::new()
            .read([folder.join(format!("datasets/{}.jsonl", case["data"].as_str().unwrap()))])
            .unwrap();
        let [start, end, step] = ["start", "end", "step"].map(|key| case[key].as_i64().unwrap());
        let answer = Plan::compile(dialect, case["query"].as_str()).and_then(|plan| {
            Executor::new().backend(backend).run(&plan, &data.series, grid(start, end, step))
        });
        if case.get("error").is_some() {
            assert!(answer.is_err());
        } else {
            let (relative, absolute) =
                (case["tolerance"].as_f64().unwrap_or(1e-9), case["abs"].as_f64().unwrap_or(1e-12));
            assert_within(&table(&answer.unwrap().results()[0]), &expected(&case), relative, absolute);
        }
    }
}

#[test]
fn promql_gives_the_answers_of_prometheus() {
    check(Dialect::PromQl, Backend::detect());
    check(Dialect::PromQl, Backend::portable());
}

#[test]
fn metricsql_gives_the_answers_of_victoriametrics() {
    check(Dialect::MetricsQl, Backend::detect());
    check(Dialect::MetricsQl, Backend::portable());
}
