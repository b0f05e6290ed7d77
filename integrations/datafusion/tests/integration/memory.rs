use datafusion::error::DataFusionError;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::support::*;
use crate::tables::{ORDER, add_in_memory};

/// Its samples take 1.6 MB.
const SERIES: usize = 200;

fn limited_session(fleet: &[Series], bytes: usize, disk: DiskManagerMode) -> SessionContext {
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(bytes, 1.0)
        .with_disk_manager_builder(DiskManagerBuilder::default().with_mode(disk));
    let config = SessionConfig::new().with_target_partitions(1).with_batch_size(16);
    let context = SessionContext::new_with_config_rt(config, runtime.build_arc().unwrap());
    windrow_datafusion::register(&context);
    add_table(&context, fleet, 1);
    context
}

fn aggregate() -> String {
    per_instance(&format!("promql_rollup(timestamp, value, 'rate', '1h', {GRID})"))
}

fn table_function(query: &str, grid: &str) -> String {
    format!("SELECT labels['op'], timestamp, value FROM promql('m', '{query}', {grid})")
}

#[tokio::test]
async fn samples_and_results_count_against_the_pool() {
    let fleet = fleet(SERIES);
    for sql in [
        aggregate(),
        table_function("sum by (op) (rate(m[1h]))", GRID),
        table_function("vector(1)", "0, 200000, 1"),
    ] {
        let tight = limited_session(&fleet, 1 << 20, DiskManagerMode::Disabled);
        let error = points(&tight, &sql).await.unwrap_err();
        assert!(matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)), "{sql}: {error}");

        let ample = limited_session(&fleet, 8 << 20, DiskManagerMode::Disabled);
        assert!(!points(&ample, &sql).await.unwrap().is_empty());
        assert_eq!(ample.runtime_env().memory_pool.reserved(), 0);
    }
}

#[tokio::test]
async fn the_aggregate_spills_what_the_pool_refuses() {
    let fleet = fleet(SERIES);
    let context = limited_session(&fleet, 1 << 20, DiskManagerMode::OsTmpDirectory);
    let found = points(&context, &aggregate()).await.unwrap();
    assert_close(&found, &expected_rates(&fleet, |series| &series.instance), "spilled");
}

#[tokio::test]
async fn a_query_spills_unordered_rows_and_streams_ordered_ones() {
    let fleet = fleet(3 * SERIES);
    let sql = table_function("sum by (op) (rate(m[1h]))", GRID);
    let sums = expected_rates(&fleet, |series| series.op);
    let context = limited_session(&fleet, 4 << 20, DiskManagerMode::OsTmpDirectory);
    run(&context, "SET datafusion.execution.sort_spill_reservation_bytes = 500000").await;
    assert_close(&points(&context, &sql).await.unwrap(), &sums, "spilled");
    let plan = explain(&context, &format!("ANALYZE {sql}")).await;
    assert!(plan.contains("spill_count=") && !plan.contains("spill_count=0"), "{plan}");

    let context = limited_session(&fleet[..1], 1 << 20, DiskManagerMode::Disabled);
    add_in_memory(&context, &[sorted(&fleet)], 1_000, &ORDER);
    assert_close(&points(&context, &sql).await.unwrap(), &sums, "streamed");
    let rates = format!("unnest(promql_rollup(timestamp, value, 'rate', '1h', {GRID})) AS point");
    let sql = format!(
        "SELECT op, point.timestamp, sum(point.value) FROM (SELECT op, {rates} FROM m GROUP BY instance, op) GROUP BY 1, 2"
    );
    assert_close(&points(&context, &sql).await.unwrap(), &sums, "folded");
    assert_eq!(context.runtime_env().memory_pool.reserved(), 0);
}
