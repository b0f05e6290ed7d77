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

/// Whether `error` is of the kind that a case's `reason` names.
fn is_refused_for(reason: &str, error: &Error) -> bool {
    let is_syntax = |words: &str| matches!(error, Error::Syntax(syntax) if syntax.message().contains(words));
    let is_mismatch = |words: &str| matches!(error, Error::Matching { reason, .. } if reason.contains(words));
    match reason {
        "not a valid query" => {
            ["expected", "invalid regular expression", "must follow", "takes only"].into_iter().any(is_syntax)
        }
        "no such function" => is_syntax("unknown function"),
        "wrong number of arguments" => is_syntax("arguments"),
        "an argument has the wrong type" => is_syntax("expected a range") || is_syntax("found a range"),
        "the result is neither a scalar nor an instant vector" => is_syntax("found a range"),
        "a comparison of two scalars needs bool" => is_syntax("bool"),
        "every matcher of the selector accepts the empty string" => is_syntax("empty"),
        "the aggregation parameter is NaN" => matches!(error, Error::Value(text) if text.contains("NaN")),
        "the side that must be unique has several series in one match group" => is_mismatch("has several"),
        "several left series match one right series without group_left or group_right" => {
            is_mismatch("needs group_left")
        }
        "a grouped match gives the same output labels twice" => is_mismatch("the same labels"),
        _ => panic!("no kind of error is known for: {reason}"),
    }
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
        if let Some(reason) = case["error"].as_str() {
            let error = answer.unwrap_err();
            assert!(is_refused_for(reason, &error), "{reason}: {error:?}");
        } else {
            let (relative, absolute) =
                (case["tolerance"].as_f64().unwrap_or(1e-9), case["abs"].as_f64().unwrap_or(1e-12));
            assert_within(&table(&answer.unwrap().results()[0]), &expected(&case), relative, absolute);
        }
    }
}

#[test]
fn promql_gives_the_answers_of_prometheus() {
    for backend in Backend::supported() {
        check(Dialect::PromQl, backend);
    }
}

#[test]
fn metricsql_gives_the_answers_of_victoriametrics() {
    for backend in Backend::supported() {
        check(Dialect::MetricsQl, backend);
    }
}
