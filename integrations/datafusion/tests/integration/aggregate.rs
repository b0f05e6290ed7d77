use datafusion::prelude::SessionConfig;
use windrow::kernels::{Argument, Modifier};
use windrow::{Dialect, Function};

use crate::support::*;

fn rate(timestamp: &str) -> String {
    format!("promql_rollup({timestamp}, value, 'rate', '1h', {GRID})")
}

#[tokio::test(flavor = "multi_thread")]
async fn every_rollup_equals_the_reference_on_shuffled_partitions() {
    let fleet = fleet(5);
    let context = session(&fleet, 4);
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        for signature in dialect.functions() {
            let function = signature.function();
            let mut rollup = rollup(dialect, function);
            let mut range = "";
            let mut rest = String::new();
            if dialect != Dialect::PromQl
                || !matches!(
                    function,
                    Function::InstantSelector | Function::Timestamp | Function::StartTimestamp
                )
            {
                (rollup, range) = (rollup.window(420_000), "7m");
            }
            for argument in signature.arguments() {
                (rollup, rest) = match argument {
                    Argument::Scalar => (rollup.parameter(0.5), rest + ", 0.5"),
                    Argument::Scalars => (rollup.parameter(0.5).parameter(1.0), rest + ", 0.5, 1"),
                    Argument::Functions => (rollup.output("rate").output("lag"), rest + ", 'rate', 'lag'"),
                    _ => (rollup, rest),
                };
            }
            let call =
                format!("{}_rollup(timestamp, value, '{function}', '{range}', {GRID}{rest})", dialect.name());
            let found = points(&context, &per_instance(&call)).await.expect(&call);
            assert_close(&found, &expected(&fleet, rollup, |series| &series.instance), &call);
        }
    }
}

#[tokio::test]
async fn a_range_takes_modifiers_an_offset_and_a_time() {
    let fleet = fleet(3);
    let context = session(&fleet, 3);
    let increase = || rollup(Dialect::PromQl, Function::Increase).window(600_000);
    for (range, rollup) in [
        ("10m offset 7m", increase().offset(420_000)),
        ("10m anchored offset -1m", increase().modifier(Modifier::Anchored).offset(-60_000)),
        ("10m smoothed @ 3000", increase().modifier(Modifier::Smoothed).at(3_000_000)),
    ] {
        let sql = per_instance(&format!("promql_rollup(timestamp, value, 'increase', '{range}', {GRID})"));
        let found = points(&context, &sql).await.unwrap();
        assert_close(&found, &expected(&fleet, rollup, |series| &series.instance), range);
    }
}

#[tokio::test]
async fn the_bits_depend_on_neither_partitions_nor_time_types() {
    let fleet = fleet(12);
    let alone = points(&session(&fleet, 1), &per_instance(&rate("timestamp"))).await.unwrap();
    assert_close(&alone, &expected_rates(&fleet, |series| &series.instance), "one partition");

    let context = session(&fleet, 7);
    for call in [
        rate("timestamp"),
        rate("CAST(timestamp AS BIGINT)"),
        rate("arrow_cast(timestamp, 'Timestamp(µs)')"),
        rate("arrow_cast(timestamp, 'Timestamp(ns, \"UTC\")')"),
        rate("timestamp")
            .replace(GRID, "'1970-01-01T00:10:00Z', TIMESTAMP '1970-01-01 02:00:00', INTERVAL '5 minutes'"),
    ] {
        assert_eq!(points(&context, &per_instance(&call)).await.unwrap(), alone, "{call}");
    }
}

#[tokio::test]
async fn rows_may_skip_the_partial_aggregate() {
    let config = SessionConfig::new()
        .with_target_partitions(3)
        .set_usize("datafusion.execution.skip_partial_aggregation_probe_rows_threshold", 1)
        .set_str("datafusion.execution.skip_partial_aggregation_probe_ratio_threshold", "0");
    let context = empty_session(config);
    let fleet = fleet(6);
    add_table(&context, &fleet, 3);
    let sql = per_instance(&format!("{} FILTER (WHERE op = 'get')", rate("timestamp")));
    let gets: Vec<_> = fleet.into_iter().filter(|series| series.op == "get").collect();
    assert_close(
        &points(&context, &sql).await.unwrap(),
        &expected_rates(&gets, |series| &series.instance),
        "",
    );

    let plan = context.sql(&format!("EXPLAIN ANALYZE {sql}")).await.unwrap().to_string().await.unwrap();
    assert!(
        plan.contains("skipped_aggregation_rows=") && !plan.contains("skipped_aggregation_rows=0"),
        "{plan}"
    );
}

#[tokio::test]
async fn it_needs_no_group_by() {
    let fleet = fleet(1);
    let context = session(&fleet, 3);
    let sql = |filter| {
        let rate = rate("timestamp");
        format!(
            "SELECT '', point.timestamp, point.value FROM (SELECT unnest({rate}) AS point FROM m {filter})"
        )
    };
    assert_close(&points(&context, &sql("")).await.unwrap(), &expected_rates(&fleet, |_| ""), "");
    assert_eq!(points(&context, &sql("WHERE op = 'none'")).await.unwrap(), Points::new());
}

#[tokio::test]
async fn a_growing_window_frame_keeps_its_samples() {
    let sql = "SELECT CAST(t AS VARCHAR), points[1]['timestamp'], points[1]['value'] FROM (
        SELECT t, promql_rollup(t, v, 'sum_over_time', '1m', 100, 100, '1m') OVER (ORDER BY t) AS points
        FROM (VALUES (1, 1), (2, 2), (3, 4)) AS samples(t, v))";
    let sums = points(&empty_session(SessionConfig::new()), sql).await.unwrap();
    assert_eq!(sums.into_values().collect::<Vec<_>>(), [1.0, 3.0, 7.0]);
}

fn over_rows(dialect: &str, function: &str, rows: &str) -> String {
    format!(
        "SELECT '', point.timestamp, point.value FROM (
             SELECT unnest({dialect}_rollup(t, v, '{function}', '1m', 100, 100, '1m')) AS point
             FROM (VALUES {rows}) AS samples(t, v))"
    )
}

#[tokio::test]
async fn nulls_are_no_samples_and_repeats_follow_the_dialect() {
    let context = empty_session(SessionConfig::new());
    for (dialect, function, rows, expected) in [
        ("promql", "sum_over_time", "(1, 1), (NULL, 2), (3, NULL), (4, 8)", 9.0),
        ("promql", "sum_over_time", "(1, 1), (2, 2), (1, 1)", 3.0),
        ("metricsql", "sum_over_time", "(1, 1), (2, 2), (1, 1)", 4.0),
        ("metricsql", "last_over_time", "(1, 5), (1, 7)", 7.0),
        ("metricsql", "last_over_time", "(1, 7), (1, 5)", 7.0),
    ] {
        let found = points(&context, &over_rows(dialect, function, rows)).await.unwrap();
        assert_eq!(found.into_values().collect::<Vec<_>>(), [expected], "{dialect} {rows}");
    }
    assert_refused(&context, &over_rows("promql", "rate", "(1, 5), (1, 7)"), "one sample per timestamp")
        .await;
}

#[tokio::test]
async fn bad_calls_say_what_is_wrong() {
    let context = session(&fleet(1), 2);
    for (arguments, reason) in [
        ("timestamp, value, 'rate'", "takes (timestamp, value, function"),
        ("op, value, 'rate', '1h', 0, 1, 1", "the timestamp must be"),
        ("timestamp, op, 'rate', '1h', 0, 1, 1", "the value must be a number"),
        ("timestamp, value, op, '1h', 0, 1, 1", "must be constants"),
        ("timestamp, value, 'rat', '1h', 0, 1, 1", "unknown rollup \"rat\""),
        ("timestamp, value, 'lag', '1h', 0, 1, 1", "not in this dialect"),
        ("timestamp, value, 'rate', '', 0, 1, 1", "needs a window"),
        ("timestamp, value, 'rate', '1h offset', 0, 1, 1", "the range must be like"),
        ("timestamp, value, 'rate', '1h', NULL, 1, 1", "the start must be"),
        ("timestamp, value, 'rate', '1h', 1, 0, 1", "before the start"),
        ("timestamp, value, 'rate', '1h', 0, 1, INTERVAL '1 month'", "the step must be"),
        ("timestamp, value, 'rate', '1h', 0, 1, 0", "must be positive"),
        ("timestamp, value, 'rate', '1h', 0, 1000000000000, 1", "too many points"),
        ("CAST(timestamp AS TIMESTAMP), value, 'rate', '1h', '3000-01-01', '3000-01-01', 1", "overflow"),
        ("timestamp, value, 'quantile_over_time', '1h', 0, 1, 1", "expected 1 parameters"),
        ("DISTINCT timestamp, value, 'rate', '1h', 0, 1, 1", "DISTINCT"),
    ] {
        assert_refused(&context, &format!("SELECT promql_rollup({arguments}) FROM m GROUP BY op"), reason)
            .await;
    }
}
