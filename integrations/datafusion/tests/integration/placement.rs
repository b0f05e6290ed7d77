//! The plans of a cluster, run in one process.

use datafusion::arrow::array::RecordBatch;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::ListingOptions;
use datafusion::logical_expr::Partitioning;
use datafusion::prelude::{SessionConfig, SessionContext, ident};
use windrow::{Dialect, Function};

use crate::support::*;
use crate::tables::*;

async fn partial_session() -> SessionContext {
    let context = empty_session(SessionConfig::new().with_target_partitions(3));
    run(&context, "SET windrow.partials = true").await;
    context
}

/// The stages of a plan from the scan up, with `pack` for packing and `hash` for a shuffle by series.
async fn stages(context: &SessionContext, sql: &str) -> String {
    let plan = explain(context, sql).await;
    let stage = |line: &str| match line.split_once("stage=") {
        Some((_, rest)) => rest.split(',').next().map(str::to_owned),
        None if line.contains("WindrowPackExec") => Some("pack".to_owned()),
        None => line.contains("Hash([series@0]").then(|| "hash".to_owned()),
    };
    plan.lines().rev().filter_map(stage).collect::<Vec<_>>().join(" ")
}

#[tokio::test(flavor = "multi_thread")]
async fn the_plan_follows_from_where_the_series_lie() {
    let fleet = fleet(12);
    let rows = sorted(&fleet);
    let unsorted = |parts: Vec<RecordBatch>| parts.iter().map(|rows| shuffle(rows, 1)).collect::<Vec<_>>();
    let ranges_of_instances = fleet.chunks(1).map(sorted).collect();
    let context = partial_session().await;
    for (parts, order, declared, expected_stages) in [
        (by_series(&rows, 5), &ORDER[..], "m", "partial finish"),
        (by_series(&rows, 2), &ORDER, "other, public.m", "partial finish"),
        (unsorted(by_series(&rows, 2)), &[], "m", "pack partial finish"),
        (ranges_of_instances, &ORDER, "", "partial finish"),
        (by_time(&rows, 5), &ORDER, "", "shard hash edges finish"),
        (unsorted(by_time(&rows, 2)), &[], "", "pack shard hash edges finish"),
        (by_series(&rows, 5), &ORDER, "", "pack hash partial finish"),
    ] {
        let folder = parquet_folder(&parts);
        add_files(&context, &folder, order).await;
        run(&context, &format!("SET windrow.partitioned_by_series = '{declared}'")).await;
        assert_eq!(stages(&context, &summed_rates()).await, expected_stages);
        let sums = points(&context, &summed_rates()).await.unwrap();
        assert_close(&sums, &expected_rates(&fleet, |series| series.op), expected_stages);
        assert_eq!(sums, points(&context, &summed_rates()).await.unwrap(), "the bits of another run");

        let two_scans = r#"max_over_time(m{op="get"}[10m]) or max_over_time(m{op=~"p.t|l.*"}[10m])"#;
        let found =
            points(&context, &by_label("instance", &format!("promql('m', '{two_scans}', {GRID})"))).await;
        let maxima = rollup(Dialect::PromQl, Function::MaxOverTime).window(600_000);
        assert_close(&found.unwrap(), &expected(&fleet, maxima, |series| &series.instance), expected_stages);
    }
}

#[tokio::test]
async fn what_needs_whole_series_or_all_of_them_gets_them() {
    let context = partial_session().await;
    let folder = parquet_folder(&by_time(&sorted(&fleet(3)), 4));
    add_files(&context, &folder, &ORDER).await;
    for (function, query, expected) in [
        ("metricsql", "sum(rate(m[1h]))", "pack hash partial finish"),
        ("promql", "sum(rate(m[1h] @ end()))", "pack hash partial finish"),
        ("promql", "quantile_over_time(scalar(count(m)) / 9, m[1h])", "whole"),
    ] {
        assert_eq!(
            stages(&context, &format!("SELECT * FROM {function}('m', '{query}', {GRID})")).await,
            expected
        );
    }
}

#[tokio::test]
async fn files_at_other_times_get_no_partition() {
    let context = partial_session().await;
    let folder = parquet_folder(&by_time(&sorted(&fleet(3)), 13));
    add_files(&context, &folder, &ORDER).await;
    let plan = explain(&context, "SELECT * FROM promql('m', 'sum(rate(m[30m]))', 4000000)").await;
    assert!(plan.contains("4 groups"), "{plan}");
    assert_eq!(
        points(&context, &by_label("", "promql('m', 'sum(m)', 900000000)")).await.unwrap(),
        Points::new()
    );
}

#[tokio::test]
async fn a_view_keeps_the_placement_of_its_files() {
    let fleet = fleet(8);
    let context = partial_session().await;
    let folder = parquet_folder(&by_series(&sorted(&fleet), 2));
    add_files(&context, &folder, &ORDER).await;
    run(&context, "CREATE VIEW v AS SELECT op, instance AS host, timestamp, value FROM m WHERE op <> 'put'")
        .await;
    run(&context, "SET windrow.partitioned_by_series = 'v'").await;
    let sql = by_label("op", &format!("promql('v', 'sum by (op) (rate(v[1h]))', {GRID})"));
    assert_eq!(stages(&context, &sql).await, "partial finish");
    let others: Vec<_> = fleet.into_iter().filter(|series| series.op != "put").collect();
    assert_close(&points(&context, &sql).await.unwrap(), &expected_rates(&others, |series| series.op), "");
}

#[tokio::test]
async fn a_partitioning_that_proves_false_is_an_error() {
    let fleet = fleet(6);
    let rows = sorted(&fleet);
    let mut parts = by_series(&rows, 2);
    // One sample of one series has strayed into a third file.
    parts.push(parts[0].slice(5, 1));
    let context = partial_session().await;
    let folder = parquet_folder(&parts);
    run(&context, "SET windrow.partitioned_by_series = 'm'").await;
    for order in [&ORDER[..], &[]] {
        add_files(&context, &folder, order).await;
        assert_refused(&context, &summed_rates(), "not partitioned by series").await;
    }

    // The same holds for DataFusion's own way to declare it.
    run(&context, "SET windrow.partitioned_by_series = ''").await;
    for (folder, is_true) in [(folder, false), (parquet_folder(&by_series(&rows, 3)), true)] {
        let partitioning = Partitioning::Hash(vec![ident("instance")], 3);
        let options = ListingOptions::new(std::sync::Arc::new(ParquetFormat::new()))
            .with_output_partitioning(Some(partitioning));
        context.deregister_table("m").unwrap();
        context
            .register_listing_table("m", folder.path().to_str().unwrap(), options, None, None)
            .await
            .unwrap();
        assert_eq!(stages(&context, &summed_rates()).await, "pack partial finish");
        if is_true {
            assert_close(
                &points(&context, &summed_rates()).await.unwrap(),
                &expected_rates(&fleet, |series| series.op),
                "",
            );
        } else {
            assert_refused(&context, &summed_rates(), "not partitioned by series").await;
        }
    }
}

#[tokio::test]
async fn times_that_prove_false_are_an_error() {
    let context = partial_session().await;
    let folder = parquet_folder(&by_time(&sorted(&fleet(3)), 2));
    // The footer of the second file is made to say that it starts later than it does.
    let path = folder.path().join("1.parquet");
    let second = &by_time(&sorted(&fleet(3)), 2)[1];
    let first_time = datafusion::arrow::compute::min(
        datafusion::common::cast::as_timestamp_millisecond_array(&second["timestamp"]).unwrap(),
    );
    let first_time = first_time.unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    let footer =
        bytes.len() - 8 - u32::from_le_bytes(*bytes[..bytes.len() - 4].last_chunk().unwrap()) as usize;
    for position in footer..bytes.len() - 8 {
        if bytes[position..position + 8] == first_time.to_le_bytes() {
            bytes[position..position + 8].copy_from_slice(&(first_time + 1_000_000).to_le_bytes());
        }
    }
    std::fs::write(path, bytes).unwrap();
    add_files(&context, &folder, &ORDER).await;
    assert_refused(&context, &summed_rates(), "outside the times that its statistics give").await;
}
