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
        ("timestamp(n smoothed offset 5s)", r#"{job="a"} 50"#),
        ("timestamp((n @ 25 smoothed))", r#"{job="a"} 20"#),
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
        ("(-n * 2) keep_metric_names", r#"{job="a"} -10"#),
        ("2 ^ -1 * n", r#"{job="a"} 2.5"#),
        ("1 / -0", "{} inf"),
        ("NaN != bool NaN", "{} 0"),
        ("(1 unless 2) default (NaN or 3)", "{} 3"),
        (r#"n{x!~".*"}"#, r#"n{job="a"} 5"#),
        (r#"n{job!~".*"}"#, ""),
        (r#"n{x!~"(.*)"}"#, ""),
        ("n[5s:7s]", r#"n{job="a"} 5"#),
        ("last_over_time(n[5s:7s])", r#"n{job="a"} 4"#),
        ("sgn(n > 9)", r#"{job="a"} 0"#),
        ("rollup_delta(n[1s] offset 5s, 'min') default 7", r#"{job="a"} 7"#),
        ("quantiles_over_time('q', 0.5, n[1s] offset 5s) default 7", "{} 7"),
    ] {
        assert_eq!(answer(Dialect::MetricsQl, query), want, "{query}");
    }
}

#[test]
fn refusals() {
    for (dialect, query, reason) in [
        (Dialect::PromQl, "rate(m[1m],)", "expected `)`"),
        (Dialect::MetricsQl, "topk(m, m)", "must be a number, but has 2 series"),
        (Dialect::MetricsQl, "runing_sum(m)", "did you mean running_sum"),
        (Dialect::PromQl, "label_set(m)", "it is in the metricsql dialect"),
        (Dialect::PromQl, "MAD by (job) (m)", "unknown function"),
        (Dialect::MetricsQl, r#"label_set(m, "a")"#, "in pairs"),
        (Dialect::MetricsQl, r#"label_set(m, "", "a")"#, "cannot be empty"),
        (Dialect::MetricsQl, "limit_offset(-1, 0, m)", "zero or more"),
        (Dialect::MetricsQl, "m @ m", "must be a number"),
    ] {
        assert!(answer(dialect, query).contains(reason), "{}", answer(dialect, query));
    }
}

fn results(dialect: Dialect, mode: Mode, query: &str, data: &[Series]) -> Result<Table> {
    let answer = Executor::new().mode(mode).run(
        &Plan::compile(dialect, [query])?,
        &set(data),
        grid(0, 600_000, 600_000),
    )?;
    Ok(table(&answer.results()[0]))
}

#[test]
fn promql_drops_the_type_and_the_unit_with_the_name() {
    let data = [series("m __type__=counter __unit__=jar job=a le=+Inf", [(0, 1.0)])];
    let labels = |dialect, query| {
        let table = results(dialect, Mode::Range, query, &data).unwrap();
        table.into_keys().flat_map(LabelSet::into_keys).collect::<Vec<_>>().join(" ")
    };
    for query in [
        "m * 2",
        "-m",
        "abs(m)",
        "m > bool 0",
        "m + m",
        "m / on (job) group_left m",
        "timestamp(m)",
        "max_over_time(m[1m])",
    ] {
        assert_eq!(labels(Dialect::PromQl, query), "job le", "{query}");
    }
    for query in ["m > 0", "m >= m", "last_over_time(m[1m])"] {
        assert_eq!(labels(Dialect::PromQl, query), "__name__ __type__ __unit__ job le", "{query}");
    }
    assert_eq!(labels(Dialect::PromQl, "histogram_quantile(0.5, m)"), "job");
    assert_eq!(labels(Dialect::PromQl, "sum by (__unit__) (count_over_time(m[1m]))"), "");
    assert_eq!(labels(Dialect::MetricsQl, "m * 2"), "__type__ __unit__ job le");
}

#[test]
fn series_that_differ_only_in_their_type_collide() {
    let data = [series("m __type__=gauge", [(0, 1.0)]), series("m __type__=counter", [(600_000, 2.0)])];
    let run = |mode, query| {
        results(Dialect::PromQl, mode, query, &data).map(|table| table.into_values().collect::<Vec<_>>())
    };
    for query in ["max_over_time(m[1m])", "sum(max_over_time(m[1m]))"] {
        assert!(matches!(run(Mode::Range, query), Err(Error::DuplicateSeries { .. })));
        assert_eq!(run(Mode::PerPoint, query).unwrap(), [[Some(1.0), Some(2.0)]]);
    }
    assert_eq!(run(Mode::Range, "m * 1").unwrap(), [[Some(1.0), Some(2.0)]]);
    assert_eq!(run(Mode::Range, "sum(timestamp(m))").unwrap(), [[Some(0.0), Some(600.0)]]);
}

#[test]
fn metricsqls_variance_of_an_infinity_depends_on_the_whole_group() {
    let data = [series("m i=1", [(0, f64::INFINITY)]), series("m i=2", [(600_000, 2.0)])];
    let run =
        |mode, query| results(Dialect::MetricsQl, mode, query, &data).unwrap().into_values().next().unwrap();
    assert_eq!(run(Mode::Range, "stdvar(m[1m])"), [None, Some(0.0)]);
    assert_eq!(run(Mode::Range, "stddev(m[1m] > 5)"), [Some(0.0), None]);
    assert_eq!(run(Mode::PerPoint, "stdvar(m[1m])"), [Some(0.0), Some(0.0)]);
}
