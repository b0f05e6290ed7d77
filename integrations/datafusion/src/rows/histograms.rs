//! Native histograms as a struct column, with the fields that windrow's files give them.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int32Array, ListArray, StringArray, StructArray, UInt32Array,
    new_null_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Fields, Float64Type, Int32Type, UInt32Type};
use datafusion::common::cast::as_struct_array;
use datafusion::common::{Result, exec_err};
use windrow::NativeHistogram;
use windrow::kernels::histogram::{HistogramBuf, Layout, ResetHint};

fn span_fields() -> Fields {
    vec![Field::new("offset", DataType::Int32, true), Field::new("length", DataType::UInt32, true)].into()
}

fn fields() -> Fields {
    let numbers = || DataType::new_list(DataType::Float64, true);
    let spans = || DataType::new_list(DataType::Struct(span_fields()), true);
    let fields = [
        ("schema", DataType::Int32),
        ("count", DataType::Float64),
        ("sum", DataType::Float64),
        ("zero_threshold", DataType::Float64),
        ("zero_count", DataType::Float64),
        ("positive_spans", spans()),
        ("positive_counts", numbers()),
        ("negative_spans", spans()),
        ("negative_counts", numbers()),
        ("custom_values", numbers()),
        ("reset_hint", DataType::Utf8),
    ];
    fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}

/// The type of a result's histograms.
pub(crate) fn histogram_type() -> DataType {
    DataType::Struct(fields())
}

/// A column of histograms, cast to [`histogram_type`]. A field that is missing or null is zero or empty,
/// but for the count and the sum.
pub(super) struct HistogramColumn(StructArray);

impl HistogramColumn {
    pub(super) fn new(column: &dyn Array) -> Result<Self> {
        let column = as_struct_array(column)?;
        let fields = fields();
        if let Some(name) = column.column_names().into_iter().find(|name| fields.find(name).is_none()) {
            return exec_err!("a histogram has no field {name:?}");
        }
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let arrays = fields.iter().map(|field| match column.column_by_name(field.name()) {
            Some(array) => cast_with_options(array, field.data_type(), &strict),
            None => Ok(new_null_array(field.data_type(), column.len())),
        });
        let arrays = arrays.collect::<Result<_, _>>()?;
        Ok(Self(StructArray::try_new(fields, arrays, column.nulls().cloned())?))
    }

    /// About how much memory its rows take.
    pub(super) fn bytes(&self) -> usize {
        let lists = self.0.columns().iter().filter_map(|field| field.as_list_opt::<i32>());
        let items: usize =
            lists.map(|lists| (lists.offsets()[lists.len()] - lists.offsets()[0]) as usize).sum();
        (self.0.len() * self.0.num_columns() + items) * size_of::<f64>()
    }

    pub(super) fn is_valid(&self, row: usize) -> bool {
        self.0.is_valid(row)
    }

    /// The histogram in a row that has one, or why it is not valid.
    pub(super) fn get(&self, row: usize) -> Result<HistogramBuf, String> {
        let field = |name: &str| Some(&self.0[name]).filter(|field| field.is_valid(row));
        let number = |name: &str| field(name).map(|field| field.as_primitive::<Float64Type>().value(row));
        let list = |name: &str| field(name).map(|field| field.as_list::<i32>().value(row));
        let numbers = |name: &str| -> Result<Vec<f64>, String> {
            let numbers = list(name).map(|items| items.as_primitive::<Float64Type>().iter().collect());
            numbers.unwrap_or(Some(Vec::new())).ok_or_else(|| format!("{name} has a null"))
        };
        let spans = |name: &str| -> Result<Vec<(i32, u32)>, String> {
            let Some(items) = list(name) else { return Ok(Vec::new()) };
            let offsets = items.as_struct().column(0).as_primitive::<Int32Type>();
            let lengths = items.as_struct().column(1).as_primitive::<UInt32Type>();
            let spans = offsets.iter().zip(lengths).map(|(offset, length)| offset.zip(length));
            spans
                .collect::<Option<_>>()
                .filter(|_| items.null_count() == 0)
                .ok_or_else(|| format!("{name} has a null"))
        };
        let hint = match field("reset_hint").map_or("", |hints| hints.as_string::<i32>().value(row)) {
            "" => ResetHint::Unknown,
            name => ResetHint::from_name(name).ok_or_else(|| format!("{name:?} is no reset hint"))?,
        };
        let layout = Layout::new(
            field("schema").map_or(0, |schemas| schemas.as_primitive::<Int32Type>().value(row)),
            number("zero_threshold").unwrap_or(0.0),
            &numbers("custom_values")?,
            &spans("positive_spans")?,
            &spans("negative_spans")?,
        );
        let head = [
            number("count").ok_or("it has no count")?,
            number("sum").ok_or("it has no sum")?,
            number("zero_count").unwrap_or(0.0),
        ];
        let positive = numbers("positive_counts")?;
        let negative = numbers("negative_counts")?;
        layout
            .and_then(|layout| HistogramBuf::new(layout, head, &positive, &negative, hint))
            .map_err(|error| error.to_string())
    }
}

/// A column of [`histogram_type`] with these `rows`.
pub(crate) fn histogram_array(rows: &[Option<NativeHistogram>]) -> Result<ArrayRef> {
    let nulls: NullBuffer = rows.iter().map(Option::is_some).collect();
    let empty = NativeHistogram::default();
    let rows = || rows.iter().map(|row| row.as_ref().unwrap_or(&empty));
    let number = |field: fn(&NativeHistogram) -> f64| -> ArrayRef {
        Arc::new(Float64Array::from_iter_values(rows().map(field)))
    };
    let numbers = |field: fn(&NativeHistogram) -> &[f64]| {
        let items = Float64Array::from_iter_values(rows().flat_map(field).copied());
        lists(rows().map(|row| field(row).len()), Arc::new(items))
    };
    let spans = |field: fn(&NativeHistogram) -> &[(i32, u32)]| {
        let (offsets, lengths): (Vec<i32>, Vec<u32>) = rows().flat_map(field).copied().unzip();
        let columns: Vec<ArrayRef> =
            vec![Arc::new(Int32Array::from(offsets)), Arc::new(UInt32Array::from(lengths))];
        lists(
            rows().map(|row| field(row).len()),
            Arc::new(StructArray::try_new(span_fields(), columns, None)?),
        )
    };
    let columns: Vec<ArrayRef> = vec![
        Arc::new(Int32Array::from_iter_values(rows().map(|row| row.schema))),
        number(|row| row.count),
        number(|row| row.sum),
        number(|row| row.zero_threshold),
        number(|row| row.zero_count),
        spans(|row| &row.positive_spans)?,
        numbers(|row| &row.positive_counts)?,
        spans(|row| &row.negative_spans)?,
        numbers(|row| &row.negative_counts)?,
        numbers(|row| &row.custom_values)?,
        Arc::new(StringArray::from_iter_values(rows().map(|row| row.reset_hint.name()))),
    ];
    Ok(Arc::new(StructArray::try_new(fields(), columns, Some(nulls))?))
}

/// There must be fewer than 2³¹ `items`.
fn lists(lengths: impl Iterator<Item = usize>, items: ArrayRef) -> Result<ArrayRef> {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(item, OffsetBuffer::from_lengths(lengths), items, None)?))
}
