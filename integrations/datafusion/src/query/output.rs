//! A query's result as rows of `labels`, `timestamp` and `value`, and perhaps `histogram` and `warning`.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayBuilder, ArrayRef, Float64Builder, MapBuilder, RecordBatch, RecordBatchOptions, StringArray,
    StringBuilder, StringViewBuilder, TimestampMillisecondBuilder, new_null_array,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use datafusion::common::Result;
use windrow::kernels::histogram::{Sign, Value};
use windrow::{Answer, Labels, Matrix, NativeHistogram};

use super::call::Call;
use crate::rows::{histogram_array, histogram_type};

/// A batch ends early once its label names and its buckets take this much, since their offsets have 32 bits.
const MAX_BATCH_BYTES: usize = 16 << 20;

/// All columns of the result of a `call`.
pub(crate) fn result_schema(call: &Call) -> SchemaRef {
    // A warning has a row of its own, in which the other columns are null.
    let mut fields = vec![
        Field::new(
            "labels",
            ArrayBuilder::finish(&mut label_builder()).data_type().clone(),
            call.gives_warnings,
        ),
        Field::new(
            "timestamp",
            DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into())),
            call.gives_warnings,
        ),
        Field::new("value", DataType::Float64, call.gives_warnings || call.has_histograms),
    ];
    if call.has_histograms {
        fields.push(Field::new("histogram", histogram_type(), true));
    }
    if call.gives_warnings {
        fields.push(Field::new("warning", DataType::Utf8, true));
    }
    Arc::new(Schema::new(fields))
}

/// Gives `send` the columns of `schema`: first a row per warning, if the call asks for those, and then a row
/// per point, series after series.
pub(super) fn send_answer(
    call: &Call,
    answer: &Answer,
    schema: &SchemaRef,
    batch_size: usize,
    mut send: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let warnings: ArrayRef = Arc::new(StringArray::from_iter_values(answer.warnings()));
    if call.gives_warnings && !warnings.is_empty() {
        send(batch(schema, warnings.len(), |name| Ok((name == "warning").then(|| Arc::clone(&warnings))))?)?;
    }
    let mut rows = Rows::new(schema);
    for result in answer.results() {
        let grid = result.grid();
        for (series, (labels, _)) in result.iter().enumerate() {
            for (point, value) in points_of(result, series) {
                rows.push(labels, grid.start() + point as i64 * grid.step(), value)?;
                if rows.timestamps.len() >= batch_size || rows.bytes >= MAX_BATCH_BYTES {
                    send(std::mem::replace(&mut rows, Rows::new(schema)).into_batch(schema)?)?;
                }
            }
        }
    }
    if rows.timestamps.is_empty() { Ok(()) } else { send(rows.into_batch(schema)?) }
}

/// The floats and the histograms of a series, in the order of their points.
fn points_of(result: &Matrix, series: usize) -> impl Iterator<Item = (usize, Value<'_>)> {
    let mut floats = result.get(series).into_iter().flat_map(|(_, points)| points.present()).peekable();
    let mut histograms = result.histograms(series).peekable();
    std::iter::from_fn(move || {
        match histograms.next_if(|(point, _)| floats.peek().is_none_or(|(next, _)| point < next)) {
            Some((point, histogram)) => Some((point, Value::Histogram(histogram))),
            None => floats.next().map(|(point, value)| (point, Value::Float(value))),
        }
    })
}

/// A batch whose columns `column` gives by name. The others are null.
fn batch(
    schema: &SchemaRef,
    len: usize,
    mut column: impl FnMut(&str) -> Result<Option<ArrayRef>>,
) -> Result<RecordBatch> {
    let columns = schema
        .fields()
        .iter()
        .map(|field| Ok(column(field.name())?.unwrap_or_else(|| new_null_array(field.data_type(), len))));
    let options = RecordBatchOptions::new().with_row_count(Some(len));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_>>()?, &options)?)
}

/// The names are plain strings, the only kind that `labels['job']` can look up. A series repeats its labels
/// at every point, and views let the repeats of a value share their bytes.
fn label_builder() -> MapBuilder<StringBuilder, StringViewBuilder> {
    MapBuilder::new(None, StringBuilder::new(), StringViewBuilder::new().with_deduplicate_strings())
}

/// The rows of one batch. Labels and histograms are kept only if they are asked for.
struct Rows {
    labels: Option<MapBuilder<StringBuilder, StringViewBuilder>>,
    timestamps: TimestampMillisecondBuilder,
    values: Float64Builder,
    histograms: Option<Vec<Option<NativeHistogram>>>,
    bytes: usize,
}

impl Rows {
    fn new(schema: &Schema) -> Self {
        Self {
            labels: schema.column_with_name("labels").map(|_| label_builder()),
            timestamps: TimestampMillisecondBuilder::new().with_timezone("UTC"),
            values: Float64Builder::new(),
            histograms: schema.column_with_name("histogram").map(|_| Vec::new()),
            bytes: 0,
        }
    }

    fn push(&mut self, labels: Labels<'_>, timestamp: i64, value: Value<'_>) -> Result<()> {
        if let Some(builder) = &mut self.labels {
            for (name, text) in labels.iter() {
                builder.keys().append_value(name);
                builder.values().append_value(text);
                self.bytes += name.len();
            }
            builder.append(true)?;
        }
        self.timestamps.append_value(timestamp);
        self.values.append_option(value.float());
        if let Some(histograms) = &mut self.histograms {
            histograms.push(value.histogram().map(NativeHistogram::from));
            let counts = value
                .histogram()
                .into_iter()
                .flat_map(|histogram| Sign::BOTH.map(|sign| histogram.counts(sign)));
            self.bytes += counts.map(size_of_val).sum::<usize>();
        }
        Ok(())
    }

    fn into_batch(mut self, schema: &SchemaRef) -> Result<RecordBatch> {
        batch(schema, self.timestamps.len(), |name| match name {
            "labels" => Ok(self.labels.as_mut().map(ArrayBuilder::finish)),
            "timestamp" => Ok(Some(ArrayBuilder::finish(&mut self.timestamps))),
            "value" => Ok(Some(ArrayBuilder::finish(&mut self.values))),
            "histogram" => self.histograms.as_deref().map(histogram_array).transpose(),
            _ => Ok(None),
        })
    }
}
