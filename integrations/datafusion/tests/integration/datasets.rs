//! The datasets of the conformance cases as tables: a column for each label, and a row for each sample.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::arrow::json::ReaderBuilder;
use serde_json::{Value, json};
use windrow::kernels::STALE_MARKER;

pub type Labels = BTreeMap<String, String>;

/// `NaN` and the infinities are strings.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str().map(|text| text.parse().unwrap()))
}

/// Whether a series has two samples at one time, the larger first. A table cannot say that, since its rows
/// have no order of arrival.
pub fn depends_on_arrival(path: &Path) -> bool {
    std::fs::read_to_string(path).unwrap().lines().any(|line| {
        let series: Value = serde_json::from_str(line).unwrap();
        let samples =
            series["timestamps"].as_array().unwrap().iter().zip(series["values"].as_array().unwrap());
        !samples.is_sorted_by(|a, b| a.0 != b.0 || a.1 == b.1 || number(a.1) < number(b.1))
    })
}

/// The rows, and the columns by which they are sorted.
pub fn read(path: &Path) -> (RecordBatch, Vec<String>) {
    let text = std::fs::read_to_string(path).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let own_names = lines.iter().flat_map(|line| line["metric"].as_object().unwrap().keys());
    let names: BTreeSet<&str> = own_names.map(String::as_str).chain(["__name__"]).collect();

    let mut rows = Vec::new();
    for line in &lines {
        let labels: Vec<_> = names
            .iter()
            .map(|name| line["metric"][name].as_str().filter(|value| !value.is_empty()))
            .collect();
        for (nth, time) in line["timestamps"].as_array().unwrap().iter().enumerate() {
            let start = line["start_timestamps"][nth].as_i64().filter(|&start| start != 0);
            rows.push((labels.clone(), time.as_i64().unwrap(), &line["values"][nth], start));
        }
    }
    rows.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));

    let label = |nth: usize| Arc::new(rows.iter().map(|row| row.0[nth]).collect::<StringArray>()) as ArrayRef;
    let mut columns: Vec<(&str, ArrayRef)> =
        names.iter().enumerate().map(|(nth, &name)| (name, label(nth))).collect();
    let values = rows.iter().map(|row| if row.2.is_null() { Some(STALE_MARKER) } else { number(row.2) });
    columns.push((
        "timestamp",
        Arc::new(TimestampMillisecondArray::from_iter_values(rows.iter().map(|row| row.1))),
    ));
    columns.push(("value", Arc::new(values.collect::<Float64Array>())));
    if rows.iter().any(|row| row.2.is_object()) {
        columns.push(("histogram", histograms(rows.iter().map(|row| row.2))));
    }
    if rows.iter().any(|row| row.3.is_some()) {
        columns.push((
            "start_timestamp",
            Arc::new(rows.iter().map(|row| row.3).collect::<TimestampMillisecondArray>()),
        ));
    }
    let table = RecordBatch::try_from_iter_with_nullable(
        columns.into_iter().map(|(name, column)| (name, column, true)),
    );
    (table.unwrap(), names.into_iter().chain(["timestamp"]).map(str::to_owned).collect())
}

/// In wider types than windrow writes, as another tool might.
fn histograms<'a>(values: impl ExactSizeIterator<Item = &'a Value>) -> ArrayRef {
    let field = |name: &str, data_type: DataType| Field::new(name, data_type, true);
    let span =
        DataType::Struct(vec![field("offset", DataType::Int64), field("length", DataType::Int64)].into());
    let mut fields = vec![field("reset_hint", DataType::Utf8), field("schema", DataType::Int64)];
    fields
        .extend(["count", "sum", "zero_threshold", "zero_count"].map(|name| field(name, DataType::Float64)));
    fields.extend(
        ["positive_spans", "negative_spans"].map(|name| field(name, DataType::new_list(span.clone(), true))),
    );
    let numbers = DataType::new_large_list(DataType::Float64, true);
    fields.extend(
        ["positive_counts", "negative_counts", "custom_values"].map(|name| field(name, numbers.clone())),
    );

    let builder = ReaderBuilder::new_with_field(field("histogram", DataType::Struct(fields.into())));
    let mut decoder = builder.with_batch_size(values.len()).build_decoder().unwrap();
    let row = |value: &Value| {
        let mut histogram = if value.is_object() { value.clone() } else { return Value::Null };
        for name in ["positive_spans", "negative_spans"] {
            for span in histogram[name].as_array_mut().into_iter().flatten() {
                *span = json!({"offset": span[0], "length": span[1]});
            }
        }
        histogram
    };
    decoder.serialize(&values.map(row).collect::<Vec<_>>()).unwrap();
    decoder.flush().unwrap().unwrap().column(0).clone()
}
