//! Rules of the two languages that no conformance case reaches.

use windrow::*;

use crate::support::*;

/// Each series and its value at one minute; or the error.
fn answer(dialect: Dialect, query: &str) -> String {
    let steady = |labels, value| series(labels, (0..=6).map(move |nth| (nth * 10_000, value + nth as f64)));
    let data = set(&[steady("m job=a", 1.0), steady("m job=b", 101.0), steady("n job=a", -1.0)]);
    let found =
        Plan::compile(dialect, [query]).and_then(|plan| Executor::new().run_instant(&plan, &data, 60_000));
    found.map_or_else(
        |error| error.to_string(),
        |found| {
            let lines = found.results()[0]
                .iter()
                .map(|(labels, points)| format!("{labels} {}", points.get(0).unwrap()));
            lines.collect::<Vec<_>>().join("; ")
        },
    )
}

#[test]
fn promql_answers() {
    for (query, want) in [
        (r#"absent_over_time({job="a"}[1m])"#, ""),
        (r#"absent_over_time({job="a"}[1m:10s])"#, ""),
        ("m > bool on (job) group_left (__name__) n", r#"{job="a"} 1"#),
        (r#"label_replace(n, "x", "$1é$$1-${1}é", "job", "(.*)")"#, r#"n{job="a", x="$1-aé"} 5"#),
    ] {
        assert_eq!(answer(Dialect::PromQl, query), want, "{query}");
    }
}

#[test]
fn metricsql_answers() {
    for (query, want) in [
        ("sum(m > 50) by (job) default 0", r#"{job="b"} 107"#),
        ("count(m > 1000) by (job) default 0", "{} 0"),
        ("sum(m) > bool sum(m > 1000)", ""),
        ("scalar(sum(m > 50) by (job))", "{} 107"),
        ("(m + on (job) n) keep_metric_names", r#"m{job="a"} 12"#),
        ("n * 2 keep_metric_names", r#"n{job="a"} 10"#),
        ("n offset 1m-50s", r#"n{job="a"} 4"#),
        ("-(1 + 1) < n", r#"n{job="a"} 5"#),
        ("2s < n", r#"n{job="a"} 2"#),
        ("3 > 2s", "{} 2"),
        (r#"count_values("job", n) without (job)"#, r#"{job="5"} 1"#),
        (r#"absent(nothing{a="1"} offset 1m)"#, "{} 1"),
    ] {
        assert_eq!(answer(Dialect::MetricsQl, query), want, "{query}");
    }
}

#[test]
fn refusals() {
    for (dialect, query, reason) in [
        (Dialect::PromQl, "rate(m[1m],)", "expected `)`"),
        (Dialect::MetricsQl, "topk(m, m)", "must be a number, but has 2 series"),
        (
            Dialect::MetricsQl,
            "histogram_quantile(0.5, histogram_over_time(m[1m]))",
            "`vmrange` buckets is not supported",
        ),
    ] {
        assert!(answer(dialect, query).contains(reason), "{}", answer(dialect, query));
    }
}
