//! What the parser accepts, and how it refuses the rest.

use windrow::*;

use crate::support::*;

fn refusal(dialect: Dialect, query: &str) -> String {
    Plan::compile(dialect, [query]).unwrap_err().to_string()
}

#[test]
fn an_error_points_at_its_place() {
    let message = refusal(Dialect::PromQl, "sum(\n  rtae(m[5m]))");
    assert_eq!(
        message,
        "unknown function rtae; did you mean rate? (line 2, column 3)\n    rtae(m[5m]))\n    ^^^^"
    );
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let cases = [
        (Dialect::PromQl, "info(m, n)", "expected"),
        (Dialect::PromQl, "lag(m[1m])", "in the metricsql dialect"),
        (Dialect::PromQl, "rate(m)", "expected a range"),
        (Dialect::PromQl, "m[5m]", "found a range"),
        (Dialect::PromQl, "m offset NaN", "expected a duration"),
        (Dialect::PromQl, r#"{job=""}"#, "rejects the empty string"),
        (Dialect::PromQl, r#"m{a=~"\d"}"#, "double the backslash"),
        (Dialect::PromQl, "irate(m[1m] anchored)", "does not accept an anchored"),
        (Dialect::PromQl, "WITH (f = m) f", "WITH templates"),
        (Dialect::MetricsQl, "WITH (w = 2 * 60) rate(m[w])", "must be a duration"),
        (Dialect::MetricsQl, "alias(abs(m) by (job) * 100, 'x')", "expected an operator"),
        (Dialect::MetricsQl, "WITH (x = abs(m) limit 1 > 9) x", "expected an operator"),
        (Dialect::MetricsQl, "ru(m, 'a')", "found a string"),
    ];
    for (dialect, query, reason) in cases {
        assert!(refusal(dialect, query).contains(reason), "{query}: {}", refusal(dialect, query));
    }
}

#[test]
fn names_may_be_quoted_and_lines_commented() {
    let data = set(&[series("http.requests région=ü", [(0, 4.0)])]);
    let query = "sum by (\"région\") ( # per region\n {\"http.requests\", \"région\"='\\u00fc'} )";
    assert_eq!(
        run(&promql(query), &data, grid(0, 0, 1))[0],
        Table::from([(series("région=ü", []).labels, vec![Some(4.0)])])
    );
}

#[test]
fn the_lookback_and_the_subquery_step_are_settings() {
    let mut builder = plan::PlanBuilder::new(Dialect::PromQl).lookback_ms(25_000).subquery_step_ms(10_000);
    builder.query("count_over_time(m[1m:])").unwrap();
    let counts =
        run(&builder.build().unwrap(), &set(&[series("m", [(10_000, 1.0)])]), grid(60_000, 60_000, 1));
    assert_eq!(counts[0].values().next().unwrap(), &[Some(3.0)]);
}

#[test]
fn no_prefix_of_a_query_panics() {
    let query = concat!(
        r#"sum by (é) (rate(m{a=~"é\x41", 'b'!=`c`}[1h5m:step()] offset -(1+2) @ 1e3))"#,
        " > bool on (a) group_left (b) fill(-0x1F) n # é"
    );
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        for (end, _) in query.char_indices() {
            let outcome = Plan::compile(dialect, [&query[..end]]);
            assert!(
                outcome.as_ref().err().is_none_or(|error| error.to_string().contains('^')),
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn a_metric_may_be_named_like_an_aggregation_that_we_lack() {
    assert!(Plan::compile(Dialect::PromQl, ["limit_bytes / (2)"]).is_ok());
}

#[test]
fn a_matcher_prints_as_text_that_parses_to_it() {
    let value = "हिन्दी \"'\\ \n\u{1b}\u{202e}";
    let query = format!("m{{{}}}", Matcher::equal("a b", value));
    assert!(query.contains("हिन्दी") && !query.contains(['\u{1b}', '\u{202e}']));
    let mut data = series("m", [(0, 1.0)]);
    data.labels.insert("a b".into(), value.into());
    assert_eq!(run(&promql(&query), &set(&[data]), grid(0, 0, 1))[0].len(), 1);
}

#[test]
fn metricsql_rounds_halves_away_from_zero_and_keeps_the_name() {
    let data = set(&[series("m", [(0, -2.5), (1_000, 2.5), (2_000, 0.26)])]);
    for (query, want) in [("round(m)", [-3.0, 3.0, 0.0]), ("round(m, 0.1)", [-2.5, 2.5, 0.3])] {
        let plan = Plan::compile(Dialect::MetricsQl, [query]).unwrap();
        let want = Table::from([(series("m", []).labels, want.map(Some).to_vec())]);
        assert_eq!(run(&plan, &data, grid(0, 2_000, 1_000)), [want]);
    }
}

#[test]
fn templates_cannot_expand_without_bound() {
    let doubling = |body: &str| {
        let definitions =
            (1..60).map(|level| format!("t{level} = {}", body.replace('X', &format!("t{}", level - 1))));
        format!("WITH (t0 = 'a', {}) t59", definitions.collect::<Vec<_>>().join(", "))
    };
    let nested_calls = format!("WITH (f(x) = x + x) {}1{}", "f(".repeat(40), ")".repeat(40));
    let long_name = format!("{}{{{}}}", "m".repeat(100_000), ["a='1'"; 10_000].join(" or "));
    for query in [doubling("X + X"), doubling("(X, X)"), nested_calls, long_name] {
        assert!(matches!(Plan::compile(Dialect::MetricsQl, [query]), Err(Error::Limit { .. })));
    }
}

#[test]
fn a_random_draw_depends_only_on_its_seed_and_its_time() {
    let draws = |query: &str, start: i64| {
        let plan = Plan::compile(Dialect::MetricsQl, [query]).unwrap();
        let points = run(&plan, &set(&[]), grid(start, 20_000, 1)).remove(0).pop_first().unwrap().1;
        points.into_iter().flatten().collect::<Vec<f64>>()
    };
    for (function, mean, variance) in
        [("rand", 0.5, 1.0 / 12.0), ("rand_normal", 0.0, 1.0), ("rand_exponential", 1.0, 1.0)]
    {
        let all = draws(&format!("{function}(7)"), 1);
        assert_eq!(all[500..], draws(&format!("{function}(7)"), 501));
        assert_ne!(all, draws(&format!("{function}(8)"), 1));
        let moment = |power| all.iter().map(|draw| (draw - mean).powi(power)).sum::<f64>() / 20_000.0;
        assert!(moment(1).abs() < 0.03 && (moment(2) / variance - 1.0).abs() < 0.06, "{function}");
    }
    assert!(draws("rand() - rand()", 1).iter().all(|&difference| difference != 0.0));
}

#[test]
fn metricsql_gives_the_keyword_after_parentheses_to_the_operator_and_has_one_zero() {
    let data = set(&[series("m", [(0, 4.0)]), series("n a=1", [(0, 1.0)]), series("n a=2", [(0, -1.0)])]);
    for (query, labels, value) in [
        ("m / (sum(m)) keep_metric_names", "m", 1.0),
        ("m + -(1) keep_metric_names", "m", 3.0),
        ("(m + 1.5ms) keep_metric_names", "m", 4.001),
        ("alias(count_values('v', n * 0), 'c')", "c v=0", 2.0),
    ] {
        let plan = Plan::compile(Dialect::MetricsQl, [query]).unwrap();
        let want = Table::from([(series(labels, []).labels, vec![Some(value)])]);
        assert_eq!(run(&plan, &data, grid(0, 0, 1_000)), [want], "{query}");
    }
}

#[test]
fn an_underscore_stands_only_between_digits() {
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        let describe = |query: &str| Plan::compile(dialect, [query]).unwrap().to_string();
        for (query, value) in [("1_000", "1000"), ("1_0.2_5", "10.25"), ("0x_1_f", "31"), ("1e0_2", "100")] {
            assert!(describe(query).contains(&format!("#0 {value}\n")), "{query}");
        }
        for query in ["1__0", "1_", "1_.5", "1._5", "1_e2", "1e_2", "0x1__0", "0_x1", "1_K"] {
            assert!(refusal(dialect, query).contains("neither a number nor a duration"), "{query}");
        }
    }
    assert!(Plan::compile(Dialect::MetricsQl, ["1_0K + 0b_1_0 + 0o_1_7"]).is_ok());
}

#[test]
fn a_template_in_the_wrong_case_is_named_as_written() {
    let message = refusal(Dialect::MetricsQl, "ALIAS(m, 'a')");
    assert!(
        message.starts_with("unknown function ALIAS; did you mean alias? The name of a template"),
        "{message}"
    );
    let message = refusal(Dialect::MetricsQl, "WITH (f(q) = q) F(m)");
    assert!(message.starts_with("unknown function F; did you mean f?"), "{message}");
}

#[test]
fn a_misplaced_group_modifier_is_told_its_place() {
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        for query in ["m + group_left n", "m + group_left(a) n", "m * GROUP_RIGHT() on(a) n"] {
            let message = refusal(dialect, query);
            assert!(message.contains("must follow on (…) or ignoring (…)"), "{query}: {message}");
        }
        // Where no operand follows, the word is the name of a metric.
        for query in ["m + group_left", "m + group_left or n", "m + group_left offset 1m"] {
            assert!(Plan::compile(dialect, [query]).is_ok(), "{query}");
        }
    }
    assert!(Plan::compile(Dialect::MetricsQl, ["m + group_left keep_metric_names"]).is_ok());
}
