//! Cases that Prometheus 3.14 and VictoriaMetrics 1.150 answered, through the table functions.
//!
//! Each of the project's own cases runs on one layout. With `WINDROW_CASES` set to a folder of suites, all
//! its cases run on every layout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{Float64Type, Int32Type, TimestampMillisecondType, UInt32Type};
use datafusion::prelude::{SessionConfig, SessionContext};
use serde_json::Value;
use tempfile::TempDir;
use windrow::kernels::histogram::{CUSTOM_SCHEMA, HistogramBuf, Layout as BucketLayout, ResetHint};

use crate::datasets::{self, Labels, number};
use crate::support::{empty_session, explain, run};
use crate::tables::*;

/// Numbers by labels, time, and for a histogram the name of its part.
type Numbers = BTreeMap<(Labels, i64, String), f64>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Shuffled,
    Ordered,
    BySeries,
    ByTime,
}

pub const LAYOUTS: [Layout; 4] = [Layout::Shuffled, Layout::Ordered, Layout::BySeries, Layout::ByTime];

pub struct Case {
    function: &'static str,
    dataset: PathBuf,
    fields: Value,
}

/// The cases of all suites in a `folder`, by dataset.
fn cases_in(folder: &Path) -> Vec<Case> {
    let function = if folder.file_name().unwrap().to_str().unwrap().starts_with("metricsql") {
        "metricsql"
    } else {
        "promql"
    };
    let mut suites: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    suites.sort();
    let mut cases = Vec::new();
    for suite in suites.iter().filter(|suite| suite.extension().is_some_and(|extension| extension == "jsonl"))
    {
        for line in std::fs::read_to_string(suite).unwrap().lines() {
            let fields: Value = serde_json::from_str(line).unwrap();
            let dataset = folder.join(format!("datasets/{}.jsonl", fields["data"].as_str().unwrap()));
            cases.push(Case { function, dataset, fields });
        }
    }
    cases.sort_by(|a, b| a.dataset.cmp(&b.dataset));
    let mut verdicts = BTreeMap::new();
    cases.retain(|case| {
        !*verdicts.entry(case.dataset.clone()).or_insert_with(|| datasets::depends_on_arrival(&case.dataset))
    });
    cases
}

pub fn own_cases() -> Vec<Case> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/conformance");
    ["promql", "histograms", "metricsql", "metricsql-functions"]
        .iter()
        .flat_map(|suite| cases_in(&fixtures.join(suite)))
        .collect()
}

/// Writes the `case`'s dataset in a `layout`. Gives the folder and the order of its files.
pub fn write_dataset(case: &Case, layout: Layout) -> (TempDir, Vec<String>) {
    let (rows, order) = datasets::read(&case.dataset);
    match layout {
        Layout::Shuffled => (parquet_folder(&by_series(&shuffle(&rows, 1), 3)), Vec::new()),
        Layout::Ordered => (parquet_folder(&by_time(&rows, 2)), order),
        Layout::BySeries => (parquet_folder(&by_series(&rows, 3)), order),
        Layout::ByTime => (parquet_folder(&by_time(&rows, 4)), order),
    }
}

/// Makes the files at `location` the table `m`.
pub async fn use_dataset(
    context: &SessionContext,
    location: impl AsRef<Path>,
    order: &[String],
    layout: Layout,
) {
    add_files(context, location, &order.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let declared = if layout == Layout::BySeries { "m" } else { "" };
    run(context, &format!("SET windrow.partitioned_by_series = '{declared}'")).await;
    run(context, &format!("SET windrow.partials = {}", layout == Layout::ByTime)).await;
}

impl Case {
    fn sql(&self) -> String {
        let Self { function, fields, .. } = self;
        let query = fields["query"].as_str().unwrap().replace('\'', "''");
        format!(
            "SELECT * FROM {function}('m', '{query}', {}, {}, {})",
            fields["start"], fields["end"], fields["step"]
        )
    }

    /// What is wrong with its answer on table `m`.
    pub async fn check(&self, context: &SessionContext) -> Result<(), String> {
        let fields = &self.fields;
        run(
            context,
            &format!("SET windrow.start_timestamps = {}", fields["flags"][0] == "--start-timestamps"),
        )
        .await;
        let wrong = |reason: String| Err(format!("{} {}: {reason}", fields["id"], fields["query"]));
        let batches =
            match (async { context.sql(&self.sql()).await?.collect().await }.await, fields["error"].as_str())
            {
                (Ok(batches), None) => batches,
                (Ok(_), Some(reason)) => return wrong(format!("it was not refused, though {reason}")),
                (Err(error), Some(_)) if !error.to_string().contains("Internal") => return Ok(()),
                (Err(error), _) => return wrong(error.to_string()),
            };
        let found = found(&batches);
        let expected = self.expected();
        let relative = fields["tolerance"].as_f64().unwrap_or(1e-9);
        let absolute = fields["abs"].as_f64().unwrap_or(1e-12);
        let is_close = |a: f64, b: f64| {
            a == b
                || (a.is_nan() && b.is_nan())
                || (a - b).abs() <= absolute.max(relative * a.abs().min(b.abs()))
        };
        for place in found.keys().chain(expected.keys()) {
            let found = found.get(place);
            let expected = expected.get(place);
            if !found.zip(expected).is_some_and(|(&a, &b)| is_close(a, b)) {
                return wrong(format!("{found:?} for {expected:?} at {place:?}"));
            }
        }
        Ok(())
    }

    fn expected(&self) -> Numbers {
        let [start, step] = ["start", "step"].map(|name| self.fields[name].as_i64().unwrap());
        let mut numbers = Numbers::new();
        for series in self.fields["expect"].as_array().unwrap() {
            let labels: Labels = serde_json::from_value(series["metric"].clone()).unwrap();
            for (point, value) in (0..).zip(series["values"].as_array().unwrap()) {
                let buckets = value["buckets"].as_array().into_iter().flatten();
                let buckets = buckets.map(|bucket| [1, 2, 3].map(|field| number(&bucket[field]).unwrap()));
                let parts = match number(&value["count"]).zip(number(&value["sum"])) {
                    Some((count, sum)) => parts(count, sum, buckets),
                    None => number(value).map(|value| (String::new(), value)).into_iter().collect(),
                };
                numbers.extend(
                    parts
                        .into_iter()
                        .map(|(part, value)| ((labels.clone(), start + point * step, part), value)),
                );
            }
        }
        numbers
    }
}

/// The numbers of a histogram, by name. A bucket with no more than rounding noise counts as empty.
fn parts(count: f64, sum: f64, buckets: impl Iterator<Item = [f64; 3]>) -> Vec<(String, f64)> {
    let mut parts = vec![("count".to_owned(), count), ("sum".to_owned(), sum)];
    for [lower, upper, count] in buckets.filter(|bucket| bucket[2].abs() > 1e-12 || bucket[2].is_nan()) {
        parts.push((format!("{:.9e} to {:.9e}", lower + 0.0, upper + 0.0), count));
    }
    parts
}

fn found(batches: &[RecordBatch]) -> Numbers {
    let mut numbers = Numbers::new();
    for (batch, row) in batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row))) {
        let entries = batch["labels"].as_map().value(row);
        let names = entries.column(0).as_string::<i32>();
        let values = entries.column(1).as_string_view();
        let labels: Labels = names
            .iter()
            .zip(values)
            .map(|(name, value)| (name.unwrap().into(), value.unwrap().into()))
            .collect();
        let time = batch["timestamp"].as_primitive::<TimestampMillisecondType>().value(row);
        let parts = if batch["value"].is_valid(row) {
            vec![(String::new(), batch["value"].as_primitive::<Float64Type>().value(row))]
        } else {
            let histogram = histogram_at(batch, row);
            let histogram = histogram.view();
            parts(
                histogram.count(),
                histogram.sum(),
                histogram.buckets().map(|bucket| [bucket.lower, bucket.upper, bucket.count]),
            )
        };
        for (part, value) in parts {
            assert!(numbers.insert((labels.clone(), time, part), value).is_none(), "a point came twice");
        }
    }
    numbers
}

fn histogram_at(batch: &RecordBatch, row: usize) -> HistogramBuf {
    let fields = batch["histogram"].as_struct();
    let number = |name: &str| fields[name].as_primitive::<Float64Type>().value(row);
    let numbers =
        |name: &str| fields[name].as_list::<i32>().value(row).as_primitive::<Float64Type>().values().to_vec();
    let spans = |name: &str| -> Vec<(i32, u32)> {
        let spans = fields[name].as_list::<i32>().value(row);
        let offsets = spans.as_struct()["offset"].as_primitive::<Int32Type>().values().to_vec();
        offsets
            .into_iter()
            .zip(spans.as_struct()["length"].as_primitive::<UInt32Type>().values().to_vec())
            .collect()
    };
    let schema = fields["schema"].as_primitive::<Int32Type>().value(row);
    let positive = spans("positive_spans");
    let negative = spans("negative_spans");
    let layout =
        BucketLayout::new(schema, number("zero_threshold"), &numbers("custom_values"), &positive, &negative);
    // Custom buckets have no zero bucket, though multiplying by NaN leaves a count in that field.
    let head =
        [number("count"), number("sum"), if schema == CUSTOM_SCHEMA { 0.0 } else { number("zero_count") }];
    HistogramBuf::new(
        layout.unwrap(),
        head,
        &numbers("positive_counts"),
        &numbers("negative_counts"),
        ResetHint::Unknown,
    )
    .unwrap()
}

/// Checks the cases on a `layout`, where at least a third of the plans must have this `operator`.
async fn check_layout(layout: Layout, operator: &str) {
    let cases = match std::env::var_os("WINDROW_CASES") {
        Some(folder) => cases_in(Path::new(&folder)),
        None => own_cases().into_iter().skip(layout as usize).step_by(LAYOUTS.len()).collect(),
    };
    let context = empty_session(SessionConfig::new().with_target_partitions(2));
    let mut failures = Vec::new();
    let mut explained = 0;
    let mut fitting = 0;
    for cases in cases.chunk_by(|a, b| a.dataset == b.dataset) {
        let (folder, order) = write_dataset(&cases[0], layout);
        use_dataset(&context, &folder, &order, layout).await;
        for case in cases {
            failures.extend(case.check(&context).await.err());
        }
        for case in
            cases.iter().filter(|case| case.function == "promql" && case.fields["error"].is_null()).take(2)
        {
            explained += 1;
            fitting += usize::from(explain(&context, &case.sql()).await.contains(operator));
        }
    }
    println!("{layout:?}: {} of {} cases pass", cases.len() - failures.len(), cases.len());
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(!cases.is_empty() && 3 * fitting >= explained, "{fitting} of {explained} plans have {operator}");
}

#[tokio::test]
async fn on_shuffled_files() {
    check_layout(Layout::Shuffled, "WindrowPackExec").await;
}

#[tokio::test]
async fn on_ordered_files() {
    check_layout(Layout::Ordered, ", scan=[").await;
}

#[tokio::test]
async fn on_files_by_series() {
    check_layout(Layout::BySeries, "stage=partial").await;
}

#[tokio::test]
async fn on_files_by_time() {
    check_layout(Layout::ByTime, "stage=shard").await;
}
