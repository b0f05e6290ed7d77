//! A query's result as rows of `labels`, `timestamp` and `value`.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{
    ArrayRef, Float64Array, MapBuilder, RecordBatch, StringBuilder, StringViewBuilder,
    TimestampMillisecondArray,
};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::Result;
use windrow::{Labels, Matrix};

/// A batch ends early once its label names take this much, since their offsets have 32 bits.
const MAX_NAME_BYTES: usize = 16 << 20;

pub(super) static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let columns = ["labels", "timestamp", "value"].into_iter().zip(Rows::new().into_columns());
    let fields = columns.map(|(name, column)| Field::new(name, column.data_type().clone(), false));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
});

/// A row per point, series after series.
pub(super) fn batches(result: &Matrix, batch_size: usize) -> impl Iterator<Item = Result<RecordBatch>> {
    let (start, step) = (result.grid().start(), result.grid().step());
    let points = result.iter().flat_map(move |(labels, points)| {
        points.present().map(move |(point, value)| (labels, start + point as i64 * step, value))
    });
    let mut points = points.peekable();
    std::iter::from_fn(move || {
        points.peek()?;
        Some(batch(points.by_ref().take(batch_size.max(1))))
    })
}

fn batch<'a>(points: impl Iterator<Item = (Labels<'a>, i64, f64)>) -> Result<RecordBatch> {
    let mut rows = Rows::new();
    for (labels, timestamp, value) in points {
        for (name, text) in labels.iter() {
            rows.labels.keys().append_value(name);
            rows.labels.values().append_value(text);
        }
        rows.labels.append(true)?;
        rows.timestamps.push(timestamp);
        rows.values.push(value);
        if rows.labels.keys().values_slice().len() > MAX_NAME_BYTES {
            break;
        }
    }
    Ok(RecordBatch::try_new(Arc::clone(&SCHEMA), rows.into_columns().into())?)
}

struct Rows {
    /// The names are plain strings, the only kind that `labels['job']` can look up.
    labels: MapBuilder<StringBuilder, StringViewBuilder>,
    timestamps: Vec<i64>,
    values: Vec<f64>,
}

impl Rows {
    fn new() -> Self {
        // A series repeats its labels at every point, and views let the repeats share their bytes.
        let texts = StringViewBuilder::new().with_deduplicate_strings();
        Self {
            labels: MapBuilder::new(None, StringBuilder::new(), texts),
            timestamps: Vec::new(),
            values: Vec::new(),
        }
    }

    fn into_columns(mut self) -> [ArrayRef; 3] {
        [
            Arc::new(self.labels.finish()),
            Arc::new(TimestampMillisecondArray::from(self.timestamps).with_timezone("UTC")),
            Arc::new(Float64Array::from(self.values)),
        ]
    }
}
