//! From the series of a table's rows to windrow's series sets.

use std::ops::RangeInclusive;

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use serde::{Deserialize, Serialize};
use windrow::{METRIC_NAME, Matcher, ScanRequest, SeriesSet};

use crate::error::{false_declaration, from_windrow};
use crate::rows::{Keys, Layout, Series, time_unit};

/// Keeps series apart whose other labels are not read. Such series only go into groups, which drop it.
const ID_LABEL: &str = "__series_id__";

/// How the rows of one scan are read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reading {
    /// Which of the query's scans it is.
    pub(in crate::query) scan: usize,
    pub(in crate::query) layout: Layout,
    /// The name of all series, unless a column has it.
    pub(in crate::query) metric: Option<String>,
    /// Whether only some labels are read, so that series are known by their ids.
    pub(in crate::query) is_by_id: bool,
}

impl Reading {
    /// The series of `series_batch` that pass the `matchers`, with their samples at `times_ms`.
    pub(super) fn to_set(
        &self,
        schema: &Schema,
        keys: &Keys,
        series_batch: Vec<Series>,
        matchers: &[Matcher],
        times_ms: RangeInclusive<i64>,
    ) -> Result<SeriesSet> {
        let mut columns = Vec::new();
        for (key, values) in
            self.layout.keys.iter().zip(keys.decode(series_batch.iter().map(|series| &*series.key))?)
        {
            let is_id = values.data_type().is_integer();
            if is_id && values.null_count() > 0 {
                return Err(false_declaration("a row has no series_id"));
            }
            if !is_id || self.is_by_id {
                let name = if is_id { ID_LABEL } else { schema.field(key.index).name() };
                columns.push((name, cast(&values, &DataType::LargeUtf8)?.as_string::<i64>().clone()));
            }
        }

        let unit = time_unit(schema.field(self.layout.timestamp).data_type());
        let times = ScanRequest::new(matchers, times_ms).times(unit);
        let mut builder = SeriesSet::builder(unit);
        let mut labels = Vec::new();
        for (row, series) in series_batch.into_iter().enumerate() {
            labels.clear();
            labels.extend(
                self.layout
                    .fixed
                    .iter()
                    .map(|label| (schema.field(label.index).name().as_str(), &*label.value)),
            );
            labels.extend(self.metric.as_deref().map(|metric| (METRIC_NAME, metric)));
            labels.extend(
                columns
                    .iter()
                    .filter(|(_, values)| values.is_valid(row))
                    .map(|(name, values)| (*name, values.value(row))),
            );
            let value_of =
                |name: &str| labels.iter().find(|label| label.0 == name).map_or("", |label| label.1);
            if matchers.iter().all(|matcher| matcher.matches(value_of(matcher.label()))) {
                let id = builder.series(labels.iter().copied()).map_err(from_windrow)?;
                series.add_to(&mut builder, id, &self.layout, &times, || describe(&labels))?;
            }
        }
        builder.build().map_err(from_windrow)
    }
}

fn describe(labels: &[(&str, &str)]) -> String {
    let terms: Vec<String> = labels.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
    format!("{{{}}}", terms.join(", "))
}
