use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, Float64Array, RecordBatch, StringArray, TimestampMillisecondArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, TimestampMillisecondType};
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use windrow::kernels::{Rollup, RollupBuilder, STALE_MARKER, Samples, reference};
use windrow::{Dialect, Function, Grid, TimeUnit};

use crate::tables::{batches, shuffle};

pub const GRID: &str = "600000, 7200000, '5m'";

/// Values by series and time.
pub type Points = BTreeMap<(String, i64), f64>;

pub struct Series {
    pub op: &'static str,
    pub instance: String,
    pub timestamps: Vec<i64>,
    pub values: Vec<f64>,
}

pub fn grid() -> Grid {
    Grid::new(600_000, 7_200_000, 300_000).unwrap()
}

pub fn rollup(dialect: Dialect, function: Function) -> RollupBuilder {
    Rollup::builder(dialect, function, grid())
}

/// Counters that outlast the grid, with jitter, gaps, resets and staleness markers.
pub fn fleet(count: usize) -> Vec<Series> {
    let mut random = fastrand::Rng::with_seed(1);
    let series = |index: usize| {
        let mut timestamps = Vec::new();
        let mut values = Vec::new();
        let mut total = 0.0;
        for scrape in (0..520).filter(|scrape| !(index * 20..index * 20 + 30).contains(scrape)) {
            total = if random.u8(..100) == 0 { 0.0 } else { total + random.f64() * 10.0 };
            timestamps.push(scrape as i64 * 15_000 + random.i64(0..100));
            values.push(if random.u8(..200) == 0 { STALE_MARKER } else { total });
        }
        Series {
            op: ["get", "list", "put"][index % 3],
            instance: format!("host-{index}"),
            timestamps,
            values,
        }
    };
    (0..count).map(series).collect()
}

/// A row per sample, by instance and time.
pub fn sorted(fleet: &[Series]) -> RecordBatch {
    let mut rows: Vec<_> =
        fleet.iter().flat_map(|series| (0..series.values.len()).map(move |row| (series, row))).collect();
    rows.sort_by_key(|(series, _)| &series.instance);
    let timestamps = rows.iter().map(|&(series, row)| series.timestamps[row]);
    let values = rows.iter().map(|&(series, row)| series.values[row]);
    RecordBatch::try_from_iter([
        ("op", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.0.op))) as ArrayRef),
        ("instance", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.0.instance)))),
        ("timestamp", Arc::new(TimestampMillisecondArray::from_iter_values(timestamps))),
        ("value", Arc::new(Float64Array::from_iter_values(values))),
    ])
    .unwrap()
}

/// A row per sample, in random order.
pub fn shuffled(fleet: &[Series], batch_rows: usize, seed: u64) -> Vec<RecordBatch> {
    batches(&shuffle(&sorted(fleet), seed), batch_rows)
}

pub fn empty_session(config: SessionConfig) -> SessionContext {
    let context = SessionContext::new_with_config(config);
    windrow_datafusion::register(&context);
    context
}

/// Registers `fleet` as table `m`, shuffled over `partitions`.
pub fn add_table(context: &SessionContext, fleet: &[Series], partitions: usize) {
    let batches = shuffled(fleet, 300, partitions as u64);
    let share = |first| batches.iter().skip(first).step_by(partitions).cloned().collect();
    let table = MemTable::try_new(batches[0].schema(), (0..partitions).map(share).collect());
    context.register_table("m", Arc::new(table.unwrap())).unwrap();
}

pub fn session(fleet: &[Series], partitions: usize) -> SessionContext {
    let context = empty_session(SessionConfig::new().with_target_partitions(partitions).with_batch_size(100));
    add_table(&context, fleet, partitions);
    context
}

/// The aggregate with these arguments, for each instance and output.
pub fn per_instance(call: &str) -> String {
    format!(
        "SELECT concat(instance, point.label), point.timestamp, point.value
         FROM (SELECT instance, unnest({call}) AS point FROM m GROUP BY op, instance)"
    )
}

/// The result of a table function's `call`, with each series named by one label.
pub fn by_label(label: &str, call: &str) -> String {
    format!("SELECT labels['{label}'], timestamp, value FROM {call}")
}

pub fn summed_rates() -> String {
    by_label("op", &format!("promql('m', 'sum by (op) (rate(m[1h]))', {GRID})"))
}

pub async fn run(context: &SessionContext, sql: &str) {
    context.sql(sql).await.unwrap().collect().await.unwrap();
}

/// The physical plan, after `EXPLAIN`, or with `sql` starting with `ANALYZE`.
pub async fn explain(context: &SessionContext, sql: &str) -> String {
    let batches = context.sql(&format!("EXPLAIN {sql}")).await.unwrap().collect().await.unwrap();
    let rows = batches
        .iter()
        .flat_map(|batch| batch.column(0).as_string::<i32>().iter().zip(batch.column(1).as_string::<i32>()));
    rows.filter(|(kind, _)| *kind != Some("logical_plan")).filter_map(|(_, plan)| plan).collect()
}

/// Runs `sql`, whose columns are a series, a time and a value.
pub async fn points(context: &SessionContext, sql: &str) -> Result<Points> {
    let mut points = Points::new();
    for batch in context.sql(sql).await?.collect().await? {
        let series = cast(batch.column(0), &DataType::Utf8)?;
        let times = batch.column(1).as_primitive::<TimestampMillisecondType>();
        let values = batch.column(2).as_primitive::<Float64Type>();
        for ((series, time), value) in series.as_string::<i32>().iter().zip(times).zip(values) {
            let key = (series.unwrap_or_default().to_owned(), time.unwrap());
            assert_eq!(points.insert(key, value.unwrap()), None, "a point came twice");
        }
    }
    Ok(points)
}

/// What the naive evaluator gives, under each series' `name` and the output's label. Series of one
/// name are summed.
pub fn expected(fleet: &[Series], rollup: RollupBuilder, name: impl Fn(&Series) -> &str) -> Points {
    let rollup = rollup.build().unwrap();
    let mut points = Points::new();
    for series in fleet {
        let samples = Samples::new(&series.timestamps, &series.values, TimeUnit::Milliseconds).unwrap();
        for (label, values) in reference::evaluate_outputs(&rollup, samples).unwrap() {
            let name = format!("{}{}", name(series), label.unwrap_or_default());
            for (time, value) in rollup.grid().times().zip(values) {
                if let Some(value) = value {
                    *points.entry((name.clone(), time)).or_default() += value;
                }
            }
        }
    }
    points
}

pub fn expected_rates(fleet: &[Series], name: impl Fn(&Series) -> &str) -> Points {
    expected(fleet, rollup(Dialect::PromQl, Function::Rate).window(3_600_000), name)
}

#[track_caller]
pub fn assert_close(found: &Points, expected: &Points, case: &str) {
    assert!(found.keys().eq(expected.keys()), "{case}: {} points for {}", found.len(), expected.len());
    for ((key, a), b) in found.iter().zip(expected.values()) {
        let is_close = a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-9 * b.abs().max(1e-3);
        assert!(is_close, "{case}: {a} for {b} at {key:?}");
    }
}

pub async fn assert_refused(context: &SessionContext, sql: &str, reason: &str) {
    let error = async { context.sql(sql).await?.collect().await }.await.expect_err(sql).to_string();
    assert!(error.contains(reason), "{sql}: {error}");
}
