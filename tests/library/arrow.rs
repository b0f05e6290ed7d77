//! The Arrow adapters copy no samples, in either direction.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int8Type};
use arrow_array::*;
use windrow::*;

use crate::support::*;

/// Two series of 40 samples. The value of row 20 is null.
fn columns() -> (Vec<&'static str>, Vec<i64>, Vec<Option<f64>>) {
    let rows = || 0..80_i64;
    let jobs = rows().map(|row| if row < 40 { "a" } else { "b" });
    (
        jobs.collect(),
        rows().map(|row| row % 40 * 1_000_000).collect(),
        rows().map(|row| (row != 20).then_some(row as f64)).collect(),
    )
}

fn counts(set: &SeriesSet) -> Matrix {
    Executor::new()
        .run(&promql(r#"count_over_time({job!=""}[30s])"#), set, grid(-1_000, 39_000, 40_000))
        .unwrap()
        .into_results()
        .remove(0)
}

#[test]
fn arrow_rs_series_span_batches_and_skip_nulls() {
    let (jobs, timestamps, values) = columns();
    let values = Float64Array::from(values);
    let batch = RecordBatch::try_from_iter([
        ("job", Arc::new(jobs.into_iter().collect::<DictionaryArray<Int8Type>>()) as ArrayRef),
        ("timestamp", Arc::new(TimestampMicrosecondArray::from(timestamps))),
        ("value", Arc::new(values.clone())),
    ])
    .unwrap();
    let set = arrow_60::series_set(&[batch.slice(0, 60), batch.slice(60, 20)]).unwrap();
    assert_eq!((set.len(), set.sample_count()), (2, 79));
    assert!(
        (0..2)
            .flat_map(|series| set.runs(series))
            .all(|run| values.values().as_ptr_range().contains(&run.values().as_ptr()))
    );

    let result = counts(&set);
    let address = result.get(0).unwrap().1.values().as_ptr();
    let batch = arrow_60::record_batch(result).unwrap();
    let points = batch["value"].as_fixed_size_list().values().as_primitive::<Float64Type>();
    assert_eq!(points.iter().collect::<Vec<_>>(), [None, Some(29.0), None, Some(30.0)]);
    assert_eq!(points.values().as_ptr(), address);
}

#[test]
fn a_column_of_the_wrong_type_is_named() {
    let column = || Arc::new(Int64Array::from(vec![1])) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("timestamp", column()), ("value", column())]).unwrap();
    assert_eq!(
        arrow_60::series_set([&batch]).unwrap_err().to_string(),
        r#"column "value": expected Float64, found Int64"#
    );
}

#[cfg(feature = "arrow2")]
#[test]
fn arrow2_gives_the_same() {
    use arrow2::array::{FixedSizeListArray, Float64Array, Int64Array, Utf8Array};
    use arrow2::datatypes::{DataType, Field, Schema, TimeUnit};

    let (jobs, timestamps, values) = columns();
    let values = Float64Array::from(values);
    let timestamps = Int64Array::from_vec(timestamps).to(DataType::Timestamp(TimeUnit::Microsecond, None));
    let arrays = vec![Utf8Array::<i32>::from_slice(jobs).boxed(), timestamps.boxed(), values.clone().boxed()];
    let fields = ["job", "timestamp", "value"]
        .into_iter()
        .zip(&arrays)
        .map(|(name, array)| Field::new(name, array.data_type().clone(), true));
    let set = arrow2_0_18::series_set(
        &Schema::from(fields.collect::<Vec<_>>()),
        [&arrow2::chunk::Chunk::new(arrays.clone())],
    )
    .unwrap();
    assert!(
        (0..2)
            .flat_map(|series| set.runs(series))
            .all(|run| values.values().as_ptr_range().contains(&run.values().as_ptr()))
    );

    let (_, chunk) = arrow2_0_18::chunk(counts(&set)).unwrap();
    let points = chunk[1].as_any().downcast_ref::<FixedSizeListArray>().unwrap().values();
    assert_eq!(
        points.as_any().downcast_ref(),
        Some(&Float64Array::from([None, Some(29.0), None, Some(30.0)]))
    );
}

#[test]
fn a_label_named_value_does_not_hide_the_values() {
    let plan = promql(r#"count_values("value", m)"#);
    let answer = Executor::new().run_instant(&plan, &set(&counters(1, 2)), 5_000).unwrap();
    let schema = arrow_60::record_batch(answer.into_results().remove(0)).unwrap().schema();
    assert!(schema.fields().iter().map(|field| field.name()).eq(["label:value", "value"]));
}

#[test]
fn histograms_come_and_go_as_a_struct_column() {
    let data = crate::mixed_support::mixed_set(&crate::mixed_support::histogram_counters(1));
    let run = |set: &SeriesSet| Executor::new().run(&promql("m"), set, grid(0, 60_000, 30_000));
    let result = arrow_60::record_batch(run(&data).unwrap().into_results().remove(0)).unwrap();
    let [values, histograms] =
        ["value", "histogram"].map(|name| result[name].as_fixed_size_list().values().clone());
    assert_eq!((values.null_count(), histograms.null_count()), (3, 1));

    let labels = [(METRIC_NAME, "m"), ("i", "0"), ("job", "0")]
        .map(|(name, value)| (name, Arc::new(StringArray::from(vec![value; 3])) as ArrayRef));
    let times = |times: Vec<i64>| Arc::new(Int64Array::from(times)) as ArrayRef;
    let columns = [
        ("timestamp", times(vec![0, 30_000, 60_000])),
        ("start_timestamp", times(vec![-5; 3])),
        ("value", values),
        ("histogram", histograms),
    ];
    let set = arrow_60::series_set([&RecordBatch::try_from_iter(labels.into_iter().chain(columns)).unwrap()])
        .unwrap();
    assert_eq!(crate::mixed_support::assert_same(run(&set), run(&data)), "histograms");
    assert!(set.mixed_runs(0).flat_map(|run| run.iter()).all(|sample| sample.start == -5));
}
