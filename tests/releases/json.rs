//! Results and samples as JSON, in which a release records them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use windrow::kernels::histogram::{Histogram, Value as SampleValue};
use windrow::kernels::is_stale_marker;
use windrow::{Answer, Matrix, SeriesSet};

use crate::input::START_MS;

/// JSON has no numbers for the values that are not finite.
fn number(value: f64) -> Value {
    match value {
        _ if is_stale_marker(value) => json!("stale"),
        _ if value.is_finite() => json!(value),
        _ => json!(value.to_string()),
    }
}

fn histogram(histogram: Histogram<'_>) -> Value {
    let populated = histogram.buckets().filter(|bucket| bucket.count != 0.0);
    let buckets = populated.map(|bucket| [bucket.lower, bucket.upper, bucket.count].map(number));
    json!({"count": number(histogram.count()), "sum": number(histogram.sum()), "buckets": Vec::from_iter(buckets)})
}

/// The samples of each series, by its labels. Their times count from [`START_MS`].
pub fn series(set: &SeriesSet) -> Value {
    let by_labels = (0..set.len()).map(|series| {
        let samples = set.mixed_runs(series).flat_map(|run| run.iter()).map(|sample| {
            let value = match sample.value {
                SampleValue::Float(value) => number(value),
                SampleValue::Histogram(value) => histogram(value),
            };
            json!([sample.time - START_MS, value])
        });
        (set.labels(series).unwrap().to_string(), Vec::from_iter(samples))
    });
    json!(BTreeMap::from_iter(by_labels))
}

/// The points of each series, by its labels. A missing point is null.
fn matrix(matrix: &Matrix) -> Value {
    let by_labels = matrix.iter().enumerate().map(|(series, (labels, floats))| {
        let mut points: Vec<_> = floats.iter().map(|point| point.map(number)).collect();
        for (point, value) in matrix.histograms(series) {
            points[point] = Some(histogram(value));
        }
        (labels.to_string(), points)
    });
    json!(BTreeMap::from_iter(by_labels))
}

/// The result of each query.
pub fn results(answer: &Answer) -> Value {
    let results = answer.results().iter().map(|result| match (result.as_text(), result.as_range()) {
        (Some(text), _) => json!(text),
        (_, Some(range)) => series(range),
        _ => matrix(result),
    });
    results.collect()
}
