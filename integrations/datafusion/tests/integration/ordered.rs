//! Ordered input gives the bits of unordered input, without being hashed or sorted.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray, UInt64Array};
use datafusion::arrow::compute::{cast, concat_batches, nullif, take_record_batch};
use datafusion::arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::{SessionConfig, SessionContext, ident};
use futures::StreamExt;
use tokio::sync::oneshot;

use crate::support::*;
use crate::tables::*;

fn rates() -> String {
    per_instance(&format!("promql_rollup(timestamp, value, 'rate', '1h', {GRID})"))
}

fn with_column(rows: &RecordBatch, name: &str, column: ArrayRef) -> RecordBatch {
    let schema = rows.schema();
    let others = schema.fields().iter().zip(rows.columns()).filter(|(field, _)| field.name() != name);
    let others = others.map(|(field, column)| (field.name().as_str(), column.clone(), true));
    RecordBatch::try_from_iter_with_nullable(others.chain([(name, column, true)])).unwrap()
}

fn label_types() -> [DataType; 6] {
    let dictionary = |key, values| DataType::Dictionary(Box::new(key), Box::new(values));
    let run_ends = Arc::new(Field::new("run_ends", DataType::Int32, false));
    [
        DataType::Utf8,
        DataType::LargeUtf8,
        DataType::Utf8View,
        dictionary(DataType::Int32, DataType::Utf8),
        dictionary(DataType::UInt8, DataType::Utf8View),
        DataType::RunEndEncoded(run_ends, Arc::new(Field::new("values", DataType::Utf8, true))),
    ]
}

/// Series of any length, with long and null labels, null samples and repeated ones.
fn random_rows(random: &mut fastrand::Rng) -> RecordBatch {
    let mut fleet = fleet(random.usize(1..14));
    for series in &mut fleet {
        let len = [1, 3, 63, 64, 65, 490][random.usize(..6)];
        series.timestamps.truncate(len);
        series.values.truncate(len);
        if random.bool() {
            series.instance += ".a-name-that-is-too-long-for-a-view";
        }
        if random.u8(..4) == 0 {
            series.timestamps.insert(0, series.timestamps[0]);
            series.values.insert(0, series.values[0]);
        }
    }
    let rows = sorted(&fleet);
    let is_list: BooleanArray =
        rows["op"].as_string::<i32>().iter().map(|op| Some(op == Some("list"))).collect();
    let rows = with_column(&rows, "op", nullif(&rows["op"], &is_list).unwrap());
    let null_share = [0, 0, 5][random.usize(..3)];
    let is_null: BooleanArray = (0..rows.num_rows()).map(|_| Some(random.u8(..100) < null_share)).collect();
    with_column(&rows, "value", nullif(&rows["value"], &is_null).unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn ordered_rows_give_the_bits_of_shuffled_ones_with_every_kind_of_key() {
    let mut random = fastrand::Rng::with_seed(7);
    let queries = [
        rates(),
        per_instance(&format!("metricsql_rollup(timestamp, value, 'rollup', '7m', {GRID})")),
        summed_rates(),
        by_label(
            "instance",
            &format!(r#"metricsql('m', 'count_over_time(m{{op!="put"}}[9m] offset 1m)', {GRID})"#),
        ),
    ];
    for (case, data_type) in label_types().iter().cycle().take(30).enumerate() {
        let rows = random_rows(&mut random);
        let naive = empty_session(SessionConfig::new().with_target_partitions(1));
        add_in_memory(&naive, &[shuffle(&rows, 0)], 8192, &[]);

        let partitions = match case % 5 {
            0 => vec![rows],
            1 => batches(&rows, rows.num_rows().div_ceil(3)),
            2 => by_series(&rows, 3),
            _ => by_time(&rows, 3),
        };
        let encoded = |rows: &RecordBatch| {
            let encode =
                |rows: RecordBatch, name| with_column(&rows, name, cast(&rows[name], data_type).unwrap());
            ["op", "instance"].into_iter().fold(rows.clone(), encode)
        };
        let context = empty_session(SessionConfig::new().with_target_partitions(random.usize(1..5)));
        let order = &ORDER[..random.usize(2..=3)];
        add_in_memory(
            &context,
            &partitions.iter().map(encoded).collect::<Vec<_>>(),
            random.usize(30..700),
            order,
        );
        for sql in &queries {
            // DataFusion cannot join run-end encoded strings.
            let sql = sql.replace("concat(instance,", "concat(arrow_cast(instance, 'Utf8'),");
            let plan = explain(&context, &sql).await;
            assert!(
                plan.contains("Windrow") && !plan.contains("Pack") && !plan.contains("SortExec"),
                "{plan}"
            );
            let [found, expected] =
                [points(&context, &sql).await, points(&naive, &sql).await].map(Result::unwrap);
            assert_eq!(found, expected, "case {case}, {data_type}: {sql}");
        }
    }
}

/// With `series_id` in the order of the instances.
fn with_ids(rows: &RecordBatch) -> RecordBatch {
    let instances = rows["instance"].as_string::<i32>();
    let ids = (0..rows.num_rows()).scan(0, |id, row| {
        *id += u64::from(row > 0 && instances.value(row) != instances.value(row - 1));
        Some(*id)
    });
    with_column(rows, "series_id", Arc::new(UInt64Array::from_iter_values(ids)))
}

#[tokio::test]
async fn an_id_tells_series_apart_so_that_only_the_needed_labels_are_read() {
    let fleet = fleet(12);
    let context = empty_session(SessionConfig::new());
    let rows = with_ids(&sorted(&fleet));
    let each_rate = by_label("instance", &format!("promql('m', 'rate(m[1h])', {GRID})"));
    for (rows, order) in [(rows.clone(), &["series_id", "timestamp"][..]), (shuffle(&rows, 1), &[])] {
        let folder = parquet_folder(&[rows]);
        add_files(&context, &folder, order).await;
        let plan = explain(&context, &summed_rates()).await;
        assert!(plan.contains("projection=[op, timestamp, value, series_id]"), "{plan}");
        assert_eq!(plan.contains("Pack"), order.is_empty(), "{plan}");
        assert_close(
            &points(&context, &summed_rates()).await.unwrap(),
            &expected_rates(&fleet, |series| series.op),
            "",
        );
        assert_close(
            &points(&context, &each_rate).await.unwrap(),
            &expected_rates(&fleet, |series| &series.instance),
            "",
        );
    }

    add_in_memory(&context, &[rows], 500, &["series_id", "timestamp"]);
    let call = format!("promql_rollup(timestamp, value, 'rate', '1h', {GRID})");
    let sql = format!(
        "SELECT series_id, point.timestamp, point.value FROM (SELECT series_id, unnest({call}) AS point FROM m GROUP BY 1)"
    );
    assert!(explain(&context, &sql).await.contains("WindrowRollupExec: series=[series_id]"));
    let found = points(&context, &sql).await.unwrap();
    run(&context, "SET windrow.rollup_operator = false").await;
    assert!(!explain(&context, &sql).await.contains("WindrowRollupExec"));
    assert_eq!(found, points(&context, &sql).await.unwrap());
}

#[tokio::test]
async fn an_order_that_proves_false_is_an_error() {
    let rows = sorted(&fleet(4));
    let joined = |parts: &[RecordBatch]| concat_batches(&rows.schema(), parts).unwrap();
    let mut instances: Vec<_> = rows["instance"].as_string::<i32>().iter().collect();
    instances[100] = Some("host-3");
    let stray_row = with_column(&rows, "instance", Arc::new(StringArray::from(instances)));
    let swapped_times =
        joined(&[rows.slice(0, 100), rows.slice(101, 1), rows.slice(100, 1), rows.slice(102, 1_000)]);
    let context = empty_session(SessionConfig::new().with_target_partitions(1));
    for (rows, reason) in [
        (stray_row, "not ordered by the columns"),
        (joined(&by_time(&rows, 2)), "not ordered by the columns"),
        (swapped_times, "not ordered by time"),
    ] {
        for batch_rows in [101, 8192] {
            add_in_memory(&context, std::slice::from_ref(&rows), batch_rows, &ORDER);
            assert_refused(&context, &rates(), reason).await;
            assert_refused(&context, &summed_rates(), reason).await;
        }
    }
}

#[tokio::test]
async fn the_aggregate_stays_where_the_operator_does_not_fit() {
    let context = empty_session(SessionConfig::new().with_target_partitions(3));
    add_in_memory(&context, &[sorted(&fleet(6))], 200, &ORDER);
    let call = |function| format!("promql_rollup(timestamp, value, '{function}', '1h', {GRID})");
    let rate = call("rate");
    for (sql, fits) in [
        (
            format!(
                "SELECT instance, {rate}, {} FROM m GROUP BY instance ORDER BY instance DESC",
                call("resets")
            ),
            true,
        ),
        (
            format!(
                "SELECT op, instance, {rate} FROM m WHERE op <> 'get' GROUP BY op, instance ORDER BY instance LIMIT 3"
            ),
            true,
        ),
        (
            format!(
                "SELECT instance, {rate} FROM m WHERE timestamp > to_timestamp(7300) GROUP BY instance ORDER BY 1"
            ),
            true,
        ),
        (format!("SELECT op, {rate} FROM m WHERE instance = 'host-1' GROUP BY op"), true),
        (format!("SELECT instance, {rate}, count(*) FROM m GROUP BY instance ORDER BY 1"), false),
        (
            format!("SELECT instance, {rate} FILTER (WHERE value > 9) FROM m GROUP BY instance ORDER BY 1"),
            false,
        ),
        (format!("SELECT reverse(instance), {rate} FROM m GROUP BY 1 ORDER BY 1"), false),
        (format!("SELECT {rate} FROM m WHERE instance = 'none'"), false),
    ] {
        run(&context, "SET windrow.rollup_operator = true").await;
        assert_eq!(explain(&context, &sql).await.contains("WindrowRollupExec"), fits, "{sql}");
        let found = context.sql(&sql).await.unwrap().to_string().await.unwrap();
        run(&context, "SET windrow.rollup_operator = false").await;
        assert_eq!(found, context.sql(&sql).await.unwrap().to_string().await.unwrap(), "{sql}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_aggregate_of_points_is_folded_where_it_groups_by_their_time() {
    let context = empty_session(SessionConfig::new().with_target_partitions(2).with_batch_size(50));
    let mut random = fastrand::Rng::with_seed(5);
    let call = "promql_rollup(timestamp, value, 'count_over_time', '2m', 0, 7200000, '40s')";
    let points = format!("(SELECT op, instance, unnest({call}) AS point FROM m GROUP BY instance, op)");
    for data_type in &label_types()[..4] {
        let rows = random_rows(&mut random);
        add_in_memory(
            &context,
            &[with_column(&rows, "op", cast(&rows["op"], data_type).unwrap())],
            333,
            &ORDER,
        );
        for (keys, functions, folds) in [
            ("op, point.timestamp", "sum(point.value)", true),
            ("point.timestamp", "avg(point.value), max(point.value), count(point.value)", true),
            ("point.timestamp, upper(op), instance", "min(point.value)", true),
            ("op, op IS NULL, point.timestamp", "sum(point.value)", false),
            ("op", "sum(point.value)", false),
            ("op, point.timestamp", "sum(2 * point.value)", false),
            ("op, point.timestamp, point.value", "sum(point.value)", false),
        ] {
            let sql = format!("SELECT {keys}, {functions} FROM {points} GROUP BY {keys} ORDER BY {keys}");
            run(&context, "SET windrow.rollup_operator = true").await;
            assert_eq!(explain(&context, &sql).await.contains("WindrowFoldExec"), folds, "{sql}");
            let found = context.sql(&sql).await.unwrap().to_string().await.unwrap();
            run(&context, "SET windrow.rollup_operator = false").await;
            assert_eq!(found, context.sql(&sql).await.unwrap().to_string().await.unwrap(), "{sql}");
        }
    }
}

#[tokio::test]
async fn a_label_that_is_out_of_order_does_no_harm_if_a_matcher_gives_its_value() {
    let fleet = fleet(4);
    let rows = sorted(&fleet);
    let context = empty_session(SessionConfig::new());
    // Each sample of `m` is followed by one of `n`, or in the second half by several.
    let copies =
        (0..rows.num_rows() as u64).flat_map(|row| (0..2 + row / 900 * 70).map(move |copy| (row, copy)));
    let (positions, names): (Vec<_>, Vec<_>) =
        copies.map(|(row, copy)| (row, ["m", "n"][usize::from(copy > 0)])).unzip();
    let rows = take_record_batch(&rows, &UInt64Array::from(positions)).unwrap();
    add_in_memory(
        &context,
        &[with_column(&rows, "__name__", Arc::new(StringArray::from(names)))],
        64,
        &ORDER,
    );
    let plan = explain(&context, &summed_rates()).await;
    assert!(!plan.contains("Pack") && !plan.contains("FilterExec"), "{plan}");
    assert_close(
        &points(&context, &summed_rates()).await.unwrap(),
        &expected_rates(&fleet, |series| series.op),
        "",
    );
    let last = by_label("__name__", r#"promql('m', 'm{instance="host-1"}', 3000000)"#);
    assert_eq!(
        points(&context, &last).await.unwrap().into_keys().collect::<Vec<_>>(),
        [("m".to_owned(), 3_000_000)]
    );
}

#[tokio::test]
async fn sorted_files_are_merged_though_they_outnumber_the_partitions() {
    let fleet = fleet(9);
    let context = empty_session(SessionConfig::new().with_target_partitions(2));
    let folder = parquet_folder(&by_time(&sorted(&fleet), 5));
    add_files(&context, &folder, &ORDER).await;
    for (sql, expected) in [
        (rates(), expected_rates(&fleet, |series| &series.instance)),
        (summed_rates(), expected_rates(&fleet, |series| series.op)),
    ] {
        let plan = explain(&context, &format!("ANALYZE {sql}")).await;
        assert!(plan.contains("5 groups") && !plan.contains("SortExec"), "{plan}");
        assert!(
            plan.contains("series=9") && plan.contains("peak_mem_used=") && plan.contains("input_rows="),
            "{plan}"
        );
        assert_close(&points(&context, &sql).await.unwrap(), &expected, &sql);
    }
}

/// Gives its rows, and then neither ends nor goes on. It drops its sender when its stream is dropped.
#[derive(Debug)]
struct Unending(SchemaRef, Vec<RecordBatch>, Mutex<Option<oneshot::Sender<()>>>);

impl PartitionStream for Unending {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let alive = self.2.lock().unwrap().take();
        let rows = futures::stream::iter(self.1.clone()).chain(futures::stream::pending()).map(move |rows| {
            let _owned_by_the_stream = &alive;
            Ok(rows)
        });
        Box::pin(RecordBatchStreamAdapter::new(self.0.clone(), rows))
    }
}

#[tokio::test]
async fn the_operator_streams_and_stops_when_it_is_dropped() {
    let context: SessionContext = empty_session(SessionConfig::new().with_target_partitions(1));
    let rows = sorted(&fleet(300));
    let (alive, dropped) = oneshot::channel();
    let unending = Arc::new(Unending(rows.schema(), batches(&rows, 1_000), Mutex::new(Some(alive))));
    let order = ORDER.map(|column| ident(column).sort(true, true)).into();
    let table = StreamingTable::try_new(rows.schema(), vec![unending]).unwrap().with_sort_order(order);
    context.register_table("m", Arc::new(table)).unwrap();

    let mut stream = context.sql(&rates()).await.unwrap().execute_stream().await.unwrap();
    assert!(stream.next().await.unwrap().unwrap().num_rows() > 0);
    drop(stream);
    assert!(dropped.await.is_err());
    assert_eq!(context.runtime_env().memory_pool.reserved(), 0);
}
