//! VictoriaMetrics's export format: a JSON object per series.

use std::collections::BTreeMap;

use serde::Deserialize;
use windrow_kernels::STALE_MARKER;

use crate::plan::Float;
use crate::series::SeriesSetBuilder;

#[derive(Deserialize)]
struct Line {
    metric: BTreeMap<String, String>,
    timestamps: Vec<i64>,
    /// Null is a staleness marker.
    values: Vec<Option<Float>>,
}

pub(super) fn read_line(line: &str, builder: &mut SeriesSetBuilder) -> Result<(), String> {
    let line: Line = serde_json::from_str(line).map_err(|error| error.to_string().replace("line 1 ", ""))?;
    let values: Vec<f64> =
        line.values.into_iter().map(|value| value.map_or(STALE_MARKER, |value| value.0)).collect();
    let series = builder.series(line.metric.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    series
        .and_then(|series| builder.extend(series, &line.timestamps, &values))
        .map_err(|error| error.to_string())
}
