use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::{SessionConfig, SessionContext};
use tokio::sync::mpsc;
use windrow::{Dialect, Function};

use crate::support::*;
use crate::tables::{ORDER, add_files, parquet_folder};

async fn with_table(definition: &str) -> SessionContext {
    let context = empty_session(SessionConfig::new());
    context.sql(definition).await.unwrap();
    context
}

#[tokio::test]
async fn it_equals_the_reference_with_the_same_bits_for_any_partitions() {
    let fleet = fleet(120);
    let alone = points(&session(&fleet, 1), &summed_rates()).await.unwrap();
    assert_close(&alone, &expected_rates(&fleet, |series| series.op), "promql");
    let context = session(&fleet, 5);
    assert_eq!(points(&context, &summed_rates()).await.unwrap(), alone);

    let sql = by_label("instance", &format!("metricsql('m', 'increase(m offset 3m)', {GRID})"));
    let increase = rollup(Dialect::MetricsQl, Function::Increase).offset(180_000);
    let found = points(&context, &sql).await.unwrap();
    assert_close(&found, &expected(&fleet, increase, |series| &series.instance), "metricsql");
}

#[tokio::test]
async fn matchers_keep_their_meaning_as_filters() {
    for strings in ["Utf8", "Utf8View", "LargeUtf8", "Dictionary(Int32, Utf8)"] {
        let context = with_table(&format!(
            "CREATE TABLE t AS SELECT __name__, arrow_cast(job, '{strings}') AS \"Job\", timestamp, value
             FROM (VALUES ('m', 'api', 1, 1), ('m', 'web', 1, 2), ('m', 'é', 1, 4), ('m', NULL, 1, 8),
                 ('m', '', 2, 16), ('n', 'api', 1, 32)) AS samples(__name__, job, timestamp, value)"
        ))
        .await;
        for (selector, sum) in [
            (r#"m"#, 31),
            (r#"m{Job="api"}"#, 1),
            (r#"m{Job!="api"}"#, 30),
            (r#"m{Job=""}"#, 24),
            (r#"m{Job!=""}"#, 7),
            (r#"m{Job=~"api|web"}"#, 3),
            (r#"m{Job=~"api|"}"#, 25),
            (r#"m{Job!~"api|web"}"#, 28),
            (r#"m{Job=~"p"}"#, 0),
            (r#"m{Job=~"a.*"}"#, 1),
            (r#"m{Job!~"a.*"}"#, 30),
            (r#"m{Job=~`\W`}"#, 4),
            (r#"m{zone=""}"#, 31),
            (r#"m{zone="a"}"#, 0),
            (r#"m{value="1"}"#, 0),
            (r#"{__name__=~"n.*"}"#, 32),
        ] {
            let sql = by_label("", &format!("promql('t', 'sum(sum_over_time({selector}[1m]))', 10)"));
            let found: f64 = points(&context, &sql).await.expect(selector).values().sum();
            assert_eq!(found, f64::from(sum), "{selector} on {strings}");
        }
        let series = points(&context, &by_label("", "promql('t', 'count(m)', 10)")).await.unwrap();
        assert_eq!(series.into_values().collect::<Vec<_>>(), [4.0], "null and empty are one series");
    }
}

#[tokio::test]
async fn the_time_range_keeps_both_ends_in_every_unit() {
    for unit in ["s", "ms", "µs", "ns"] {
        let context = with_table(&format!(
            "CREATE TABLE m AS SELECT arrow_cast(to_timestamp_seconds(t), 'Timestamp({unit})') AS timestamp, value
             FROM (VALUES (60, 1), (61, 2), (120, 4), (121, 8)) AS samples(t, value)"
        ))
        .await;
        let found = points(&context, &by_label("", "promql('m', 'sum_over_time(m[1m])', 120000)")).await;
        assert_eq!(found.unwrap(), Points::from([((String::new(), 120_000), 6.0)]), "{unit}");
    }
}

/// Records the filters that its table is scanned with.
#[derive(Debug)]
struct Spy(Arc<dyn TableProvider>, Mutex<Vec<String>>);

#[async_trait]
impl TableProvider for Spy {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.1.lock().unwrap().extend(filters.iter().map(Expr::to_string));
        self.0.scan(session, projection, &[], limit).await
    }
}

#[tokio::test]
async fn matchers_and_times_reach_the_scan() {
    let context = session(&fleet(3), 2);
    let spy = Arc::new(Spy(context.table_provider("m").await.unwrap(), Mutex::default()));
    context.register_table("spy", spy.clone()).unwrap();
    let call = r#"promql('spy', 'rate(spy{op="get", instance=~"h.*"}[1m] offset 1m)', 3000000)"#;
    assert_eq!(points(&context, &by_label("instance", call)).await.unwrap().len(), 1);
    let filters = spy.1.lock().unwrap();
    for filter in [
        "timestamp >= TimestampMillisecond(2880000, None)",
        "timestamp <= TimestampMillisecond(2940000, None)",
        r#"op = Utf8("get")"#,
        r#"matches{instance=~"h.*"}(CAST(instance AS Utf8View))"#,
    ] {
        assert!(filters.iter().any(|pushed| pushed == filter), "{filter} is not in {filters:?}");
    }
}

#[tokio::test]
async fn explain_shows_each_scan_with_its_matchers_and_times() {
    let context = empty_session(SessionConfig::new());
    let folder = parquet_folder(&[sorted(&fleet(3))]);
    let sql = r#"SELECT * FROM promql('m', 'm{op="get"} - m{op="get"} offset 1h', 7200000)"#;
    for order in [&ORDER[..], &[]] {
        add_files(&context, &folder, order).await;
        let plan = explain(&context, sql).await;
        for times in [
            "timestamp@2 >= 6900000 AND timestamp@2 <= 7200000",
            "timestamp@2 >= 3300000 AND timestamp@2 <= 3600000",
        ] {
            assert!(plan.contains(&format!("file_type=parquet, predicate={times} AND op@0 = get")), "{plan}");
        }
        assert!(
            plan.contains(r#"scan=[m{op="get"} from 1970-01-01T01:55:00Z to 1970-01-01T02:00:00Z]"#),
            "{plan}"
        );
    }
}

#[tokio::test]
async fn warnings_are_rows_if_they_are_asked_for() {
    let context = session(&fleet(1), 1);
    let call = "promql('m', 'quantile_over_time(2, m[1h])', 3000000)";
    let plan = explain(&context, &format!("ANALYZE VERBOSE SELECT * FROM {call}")).await;
    assert!(plan.contains("warnings=1") && plan.contains("between 0 and 1"), "{plan}");
    assert_eq!(context.sql(&format!("SELECT * FROM {call}")).await.unwrap().schema().fields().len(), 3);

    run(&context, "SET windrow.warnings = true").await;
    let sql = format!("SELECT value, warning LIKE '%between 0 and 1%' AS warns FROM {call}");
    let rows = context.sql(&sql).await.unwrap().to_string().await.unwrap();
    assert!(rows.contains("|       | true  |") && rows.contains("| inf   |       |"), "{rows}");
}

#[tokio::test]
async fn a_scan_is_read_again_where_a_fused_run_must_start_over() {
    let context = empty_session(SessionConfig::new().with_target_partitions(3));
    let rows = "VALUES ('a', 'x', 1000, 1.0), ('b', 'x', 400000, 2.0)";
    run(
        &context,
        &format!("CREATE VIEW t AS SELECT DISTINCT * FROM ({rows}) AS rows(__name__, job, timestamp, value)"),
    )
    .await;
    let sql = by_label("", r#"promql('t', 'sum(abs({job="x"}))', 1000, 401000, 400000)"#);
    assert_eq!(points(&context, &sql).await.unwrap().into_values().collect::<Vec<_>>(), [1.0, 2.0]);
}

#[tokio::test]
async fn a_histogram_that_is_not_valid_is_named() {
    let context = empty_session(SessionConfig::new());
    for (value, histogram, reason) in [
        ("NULL", "{sum: 1.0}", r#"the histogram of {__name__="h", job="a"} at 5: it has no count"#),
        ("1.0", "{count: 0.0, sum: 0.0}", "its row has a value too"),
        ("NULL", "{count: 0.0, sum: 0.0, buckets: 1}", r#"no field "buckets""#),
        ("NULL", "{count: 1.0, sum: 1.0, positive_counts: [1.0]}", "at 5"),
    ] {
        let row =
            format!("'a' AS job, 5 AS timestamp, CAST({value} AS DOUBLE) AS value, {histogram} AS histogram");
        run(&context, &format!("CREATE OR REPLACE TABLE h AS SELECT {row}")).await;
        assert_refused(&context, "SELECT * FROM promql('h', 'h', 5)", reason).await;
    }
}

#[tokio::test]
async fn a_file_of_one_value_keeps_its_staleness_markers() {
    let mut fleet = fleet(1);
    fleet[0].timestamps = vec![500_000, 800_000];
    fleet[0].values = vec![1.0, windrow::kernels::STALE_MARKER];
    let context = empty_session(SessionConfig::new());
    let folder = parquet_folder(&[sorted(&fleet)]);
    for order in [&ORDER[..], &[]] {
        add_files(&context, &folder, order).await;
        for sql in [
            by_label("instance", &format!("promql('m', 'm', {GRID})")),
            per_instance(&format!("promql_rollup(timestamp, value, 'instant_selector', '', {GRID})")),
        ] {
            assert_eq!(
                points(&context, &sql).await.unwrap(),
                Points::from([(("host-0".to_owned(), 600_000), 1.0)])
            );
        }
    }
}

/// A scan that never ends. It says when it starts, and closes the channel when it is dropped.
#[derive(Debug)]
struct Stalled(SchemaRef, Mutex<Option<mpsc::UnboundedSender<()>>>);

impl PartitionStream for Stalled {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let alive = self.1.lock().unwrap().take().unwrap();
        let never = futures::stream::once(async move {
            alive.send(()).unwrap();
            std::future::pending().await
        });
        Box::pin(RecordBatchStreamAdapter::new(self.0.clone(), never))
    }
}

/// The runtime has one thread, so the test would not get on if the query held it.
#[tokio::test(flavor = "current_thread")]
async fn a_query_leaves_the_runtime_free_and_ends_when_it_is_dropped() {
    let context = empty_session(SessionConfig::new());
    let schema = shuffled(&fleet(1), 1, 0)[0].schema();
    let (alive, mut scan) = mpsc::unbounded_channel();
    let stalled = Arc::new(Stalled(schema.clone(), Mutex::new(Some(alive))));
    context.register_table("m", Arc::new(StreamingTable::try_new(schema, vec![stalled]).unwrap())).unwrap();

    let query = tokio::spawn(async move { points(&context, &summed_rates()).await });
    assert_eq!(scan.recv().await, Some(()));
    query.abort();
    assert_eq!(tokio::time::timeout(Duration::from_secs(120), scan.recv()).await, Ok(None));
}

#[tokio::test]
async fn bad_calls_and_tables_say_what_is_wrong() {
    let context = session(&fleet(1), 2);
    for view in [
        "numbered AS SELECT 1 AS code, timestamp, value FROM m",
        "timeless AS SELECT op, value FROM m",
        "doubled AS SELECT * FROM m UNION ALL SELECT op, instance, timestamp, 1 + value FROM m",
        "failing AS SELECT timestamp, CAST(op AS DOUBLE) AS value FROM m",
    ] {
        context.sql(&format!("CREATE VIEW {view}")).await.unwrap();
    }
    for (arguments, reason) in [
        ("'m', 'm'", "takes (table, query"),
        ("'m', 'rate(m', 0", "expected"),
        ("'m', 'm', 'noon'", "the time must be"),
        ("'nowhere', 'm', 0", "nowhere"),
        ("'numbered', 'm', 0", "column \"code\" of numbered is a label"),
        ("'timeless', 'm', 0", "timestamp"),
        ("'doubled', 'doubled', 3000000", "has two values"),
        ("'failing', 'failing', 3000000", "Cannot cast"),
    ] {
        assert_refused(&context, &format!("SELECT * FROM promql({arguments})"), reason).await;
    }
    let error = context.sql("SELECT * FROM promql('m', '(', 0)").await.unwrap_err();
    let cause = std::error::Error::source(error.find_root()).and_then(|cause| cause.downcast_ref());
    assert!(matches!(cause, Some(windrow::Error::Syntax(_))), "{error:?}");
}
