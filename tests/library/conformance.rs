//! A share of the cases that Prometheus 3.14 and VictoriaMetrics 1.150 answered.

use serde_json::Value;
use windrow::*;

use crate::support::*;

/// Adds a number of a series' histogram at a `point`, as a series of its own with the label `part`.
fn add_part(
    table: &mut Table,
    labels: &LabelSet,
    part: String,
    (point, points): (usize, usize),
    number: f64,
) {
    let labels = labels.clone().into_iter().chain([("part".to_owned(), part)]).collect();
    table.entry(labels).or_insert_with(|| vec![None; points])[point] = Some(number);
}

/// The parts of a histogram. A bucket with no more than rounding noise counts as empty.
fn parts(
    count: f64,
    sum: f64,
    buckets: impl Iterator<Item = [f64; 3]>,
) -> impl Iterator<Item = (String, f64)> {
    let buckets = buckets.filter(|[.., count]| count.abs() > 1e-12 || count.is_nan());
    let buckets = buckets.map(|[lower, upper, count]| (format!("{lower:.9e} to {upper:.9e}"), count));
    [("count".to_owned(), count), ("sum".to_owned(), sum)].into_iter().chain(buckets)
}

fn expected(case: &Value) -> Table {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str().map(|text| text.parse().unwrap()));
    let mut table = Table::new();
    for series in case["expect"].as_array().unwrap() {
        let labels: LabelSet = serde_json::from_value(series["metric"].clone()).unwrap();
        let values = series["values"].as_array().unwrap();
        for (point, histogram) in values.iter().enumerate().filter(|(_, value)| value.is_object()) {
            let buckets = histogram["buckets"].as_array().into_iter().flatten();
            let buckets = buckets.map(|bucket| [1, 2, 3].map(|field| number(&bucket[field]).unwrap()));
            let [count, sum] = ["count", "sum"].map(|field| number(&histogram[field]).unwrap());
            for (part, number) in parts(count, sum, buckets) {
                add_part(&mut table, &labels, part, (point, values.len()), number);
            }
        }
        table.insert(labels, values.iter().map(number).collect());
    }
    table.retain(|_, points| points.iter().any(Option::is_some));
    table
}

fn found(matrix: &Matrix) -> Table {
    let mut table = table(matrix);
    for (series, (labels, _)) in matrix.iter().enumerate() {
        for (point, histogram) in matrix.histograms(series) {
            let buckets = histogram.buckets().map(|bucket| [bucket.lower, bucket.upper, bucket.count]);
            for (part, number) in parts(histogram.count(), histogram.sum(), buckets) {
                add_part(&mut table, &label_set(labels), part, (point, matrix.grid().points()), number);
            }
        }
    }
    table.retain(|_, points| points.iter().any(Option::is_some));
    assert!((0..matrix.len()).all(|series| {
        matrix.histograms(series).next().is_some() || matrix.get(series).unwrap().1.present().next().is_some()
    }));
    table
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
        "the aggregation parameter is NaN" | "the parameter is NaN" => {
            matches!(error, Error::Value(text) if text.contains("NaN"))
        }
        "the side that must be unique has several series in one match group" => is_mismatch("has several"),
        "several left series match one right series without group_left or group_right" => {
            is_mismatch("needs group_left")
        }
        "a grouped match gives the same output labels twice" => is_mismatch("the same labels"),
        "two info series tie for the newest sample" | "an info series holds a histogram" => {
            error.kind() == ErrorKind::Evaluation && error.to_string().contains("info")
        }
        "k must be one series" | "the mask must be one series" | "the bound must be one series" => {
            matches!(error, Error::Value(text) if text.contains("must be a number"))
        }
        "the limit must be a whole number" => is_syntax("whole number"),
        "no quantile is given" | "no label is named" => is_syntax("needs more arguments"),
        "two series on the one side" => is_mismatch("has several"),
        "no body" => is_syntax("expected an expression"),
        "labels and values come in pairs" => is_syntax("in pairs"),
        "a template among filters has a metric name" | "a window must be a literal" => {
            is_syntax("this template must be")
        }
        "a template is defined twice" => is_syntax("already"),
        "a suffix after an exponent" => is_syntax("neither a number nor a duration"),
        "two output series have the same labels" => matches!(error, Error::DuplicateSeries { .. }),
        "not a regular expression" => is_syntax("invalid regular expression"),
        "no such time zone" => is_syntax("time zone"),
        _ => panic!("no kind of error is known for: {reason}"),
    }
}

fn check(suite: &str, dialect: Dialect, backend: Backend) {
    let folder = project_file("tests/fixtures/conformance").join(suite);
    for line in std::fs::read_to_string(folder.join("cases.jsonl")).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        println!("{} {}", case["id"], case["query"]);
        let data = io::Reader::new()
            .read([folder.join(format!("datasets/{}.jsonl", case["data"].as_str().unwrap()))])
            .unwrap();
        let [start, end, step] = ["start", "end", "step"].map(|key| case[key].as_i64().unwrap());
        let answer = Plan::compile(dialect, case["query"].as_str()).and_then(|plan| {
            let executor =
                Executor::new().backend(backend).start_timestamps(case["flags"][0] == "--start-timestamps");
            executor.run(&plan, &data.series, grid(start, end, step))
        });
        if let Some(reason) = case["error"].as_str() {
            let error = answer.unwrap_err();
            assert!(is_refused_for(reason, &error), "{reason}: {error:?}");
        } else {
            let relative = case["tolerance"].as_f64().unwrap_or(1e-9);
            let absolute = case["abs"].as_f64().unwrap_or(1e-12);
            assert_within(&found(&answer.unwrap().results()[0]), &expected(&case), relative, absolute);
        }
    }
}

#[test]
fn promql_gives_the_answers_of_prometheus() {
    for backend in Backend::supported() {
        check("promql", Dialect::PromQl, backend);
        check("histograms", Dialect::PromQl, backend);
    }
}

#[test]
fn metricsql_gives_the_answers_of_victoriametrics() {
    for backend in Backend::supported() {
        check("metricsql", Dialect::MetricsQl, backend);
        check("metricsql-functions", Dialect::MetricsQl, backend);
    }
}
