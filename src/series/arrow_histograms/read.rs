//! Reading a column of histograms, with the types that other tools give it when they copy a table.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, StructArray, downcast_integer_array};
use arrow_schema::DataType;
use windrow_kernels::histogram::Value;
use windrow_kernels::mixed::MixedSample;

use crate::error::{Error, Result};
use crate::series::arrow_labels::label_column;
use crate::series::label_runs::LabelColumn;
use crate::series::{NativeHistogram, SeriesId, SeriesSetBuilder};

const FIELDS: [&str; 11] = [
    "count",
    "sum",
    "schema",
    "zero_threshold",
    "zero_count",
    "positive_spans",
    "positive_counts",
    "negative_spans",
    "negative_counts",
    "custom_values",
    "reset_hint",
];

/// A struct with fewer of the [`FIELDS`] is no histogram, since a struct of labels may share a name or two.
const LEAST_KNOWN_FIELDS: usize = 3;

/// Whether a column of this type is meant to hold histograms.
pub(crate) fn is_histogram_type(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else { return false };
    let known = fields.iter().filter(|field| FIELDS.contains(&field.name().as_str()));
    known.filter(|field| !field.data_type().is_string()).count() >= LEAST_KNOWN_FIELDS
}

/// The numbers in a column of any width.
fn numbers(array: &ArrayRef) -> Option<Float64Array> {
    Some(downcast_integer_array!(
        array => array.unary(|whole| whole as f64),
        DataType::Float32 => array.as_primitive::<Float32Type>().unary(f64::from),
        DataType::Float64 => array.as_primitive::<Float64Type>().clone(),
        _ => return None,
    ))
}

/// A field of lists.
struct ListField<T> {
    /// The positions of each row's items.
    rows: Vec<Range<usize>>,
    /// The items of all rows. `None` if every list is empty.
    items: Option<T>,
}

impl<T> ListField<T> {
    fn of(array: &ArrayRef, convert: impl FnOnce(&ArrayRef) -> Option<T>) -> Option<Self> {
        let (ends, items): (Vec<usize>, _) = match array.as_list_opt::<i32>() {
            Some(lists) => (lists.offsets().iter().map(|&end| end as usize).collect(), lists.values()),
            None => {
                let lists = array.as_list_opt::<i64>()?;
                (lists.offsets().iter().map(|&end| end as usize).collect(), lists.values())
            }
        };
        let rows =
            (0..array.len()).map(|row| if array.is_valid(row) { ends[row]..ends[row + 1] } else { 0..0 });
        // A tool that infers types cannot know the type of items which it never saw.
        let items = if items.is_empty() { None } else { Some(convert(items)?) };
        Some(Self { rows: rows.collect(), items })
    }
}

/// The list in a `row` of a field, if `read` can read each item.
fn list<T, U>(
    field: Option<&ListField<T>>,
    row: usize,
    read: impl Fn(&T, usize) -> Option<U>,
) -> Option<Vec<U>> {
    let Some(ListField { rows, items: Some(items) }) = field else { return Some(Vec::new()) };
    rows[row].clone().map(|item| read(items, item)).collect()
}

/// Lists of bucket spans, as a column of offsets and one of lengths.
type BucketSpans = ListField<[Float64Array; 2]>;

/// A bucket span is a struct, or a list of two as in JSON.
fn spans(array: &ArrayRef) -> Option<BucketSpans> {
    ListField::of(array, |items| {
        if let Some(ListField { rows, items: Some(pairs) }) = ListField::of(items, numbers) {
            let part_of = |pair: &Range<usize>, nth: usize| {
                if pair.len() == 2 { cell(&pairs, pair.start + nth) } else { None }
            };
            let offsets = rows.iter().map(|pair| part_of(pair, 0)).collect();
            let lengths = rows.iter().map(|pair| part_of(pair, 1)).collect();
            return Some([offsets, lengths]);
        }
        let field = |name| numbers(items.as_struct_opt()?.column_by_name(name)?);
        Some([field("offset")?, field("length")?])
    })
}

/// A column of histograms. A field that is missing or null is zero or empty, but for the count and the sum.
pub(crate) struct HistogramColumn<'a> {
    array: &'a StructArray,
    schema: Option<Float64Array>,
    count: Option<Float64Array>,
    sum: Option<Float64Array>,
    zero_threshold: Option<Float64Array>,
    zero_count: Option<Float64Array>,
    positive_spans: Option<BucketSpans>,
    positive_counts: Option<ListField<Float64Array>>,
    negative_spans: Option<BucketSpans>,
    negative_counts: Option<ListField<Float64Array>>,
    custom_values: Option<ListField<Float64Array>>,
    reset_hint: Option<Box<dyn LabelColumn + 'a>>,
}

/// The field with this `name`, converted. `None` if it is missing or all null.
fn field<'a, T>(
    array: &'a StructArray,
    name: &str,
    convert: impl FnOnce(&'a ArrayRef) -> Option<T>,
) -> Result<Option<T>, String> {
    let has_values = |field: &&ArrayRef| field.logical_null_count() < field.len();
    let Some(field) = array.column_by_name(name).filter(has_values) else { return Ok(None) };
    let wrong_type = || format!("the field {name:?} of a histogram cannot be {}", field.data_type());
    convert(field).map(Some).ok_or_else(wrong_type)
}

impl<'a> HistogramColumn<'a> {
    pub(crate) fn of(array: &'a ArrayRef) -> Result<Self, String> {
        let array = array.as_struct_opt().ok_or("histograms need a table with a row per sample")?;
        if let Some(name) = array.column_names().into_iter().find(|name| !FIELDS.contains(name)) {
            return Err(format!("a histogram has no field {name:?}; its fields are {}", FIELDS.join(", ")));
        }
        let lists = |array: &ArrayRef| ListField::of(array, numbers);
        Ok(Self {
            array,
            schema: field(array, "schema", numbers)?,
            count: field(array, "count", numbers)?,
            sum: field(array, "sum", numbers)?,
            zero_threshold: field(array, "zero_threshold", numbers)?,
            zero_count: field(array, "zero_count", numbers)?,
            positive_spans: field(array, "positive_spans", spans)?,
            positive_counts: field(array, "positive_counts", lists)?,
            negative_spans: field(array, "negative_spans", spans)?,
            negative_counts: field(array, "negative_counts", lists)?,
            custom_values: field(array, "custom_values", lists)?,
            reset_hint: field(array, "reset_hint", |array| label_column(array))?,
        })
    }

    fn get(&self, row: usize) -> Result<NativeHistogram, &'static str> {
        let number = |field: &Option<Float64Array>| cell(field.as_ref()?, row);
        let numbers = |field: &Option<ListField<_>>| {
            list(field.as_ref(), row, cell).ok_or("a count or a bound is null")
        };
        let span =
            |[offsets, lengths]: &[Float64Array; 2], item| cell(offsets, item).zip(cell(lengths, item));
        let spans = |field: &Option<BucketSpans>| {
            let spans = list(field.as_ref(), row, span).ok_or("a span lacks its offset or its length")?;
            spans
                .into_iter()
                .map(|(offset, length)| NativeHistogram::parse_span(offset, length))
                .collect::<Result<_, _>>()
        };
        let hint = self.reset_hint.as_ref().map(|hints| hints.value(row));
        Ok(NativeHistogram {
            schema: NativeHistogram::parse_schema(number(&self.schema).unwrap_or(0.0))?,
            count: number(&self.count).ok_or("it has no count")?,
            sum: number(&self.sum).ok_or("it has no sum")?,
            zero_threshold: number(&self.zero_threshold).unwrap_or(0.0),
            zero_count: number(&self.zero_count).unwrap_or(0.0),
            positive_spans: spans(&self.positive_spans)?,
            positive_counts: numbers(&self.positive_counts)?,
            negative_spans: spans(&self.negative_spans)?,
            negative_counts: numbers(&self.negative_counts)?,
            custom_values: numbers(&self.custom_values)?,
            reset_hint: NativeHistogram::parse_hint(hint.unwrap_or_default())?,
        })
    }
}

fn cell(array: &Float64Array, row: usize) -> Option<f64> {
    array.is_valid(row).then(|| array.value(row))
}

/// The columns of a table with a row per sample, which may have histograms or start times. Times are in one
/// unit.
pub(crate) struct MixedColumns<'a> {
    pub(crate) times: &'a Int64Array,
    pub(crate) starts: Option<&'a Int64Array>,
    pub(crate) floats: Option<&'a Float64Array>,
    pub(crate) histograms: Option<&'a HistogramColumn<'a>>,
}

impl MixedColumns<'_> {
    /// Whether any row has a histogram or a start time.
    pub(crate) fn any(&self) -> bool {
        let has_any = |array: &dyn Array| array.null_count() < array.len();
        self.starts.is_some_and(|starts| has_any(starts))
            || self.histograms.is_some_and(|column| has_any(column.array))
    }

    /// Copies the samples in `rows` to a `series`. An error comes with its row.
    pub(crate) fn copy(
        &self,
        rows: Range<usize>,
        series: SeriesId,
        builder: &mut SeriesSetBuilder,
    ) -> Result<(), (usize, Error)> {
        for row in rows.filter(|&row| self.times.is_valid(row)) {
            self.copy_row(row, series, builder).map_err(|error| (row, error))?;
        }
        Ok(())
    }

    fn copy_row(&self, row: usize, series: SeriesId, builder: &mut SeriesSetBuilder) -> Result<()> {
        let time = self.times.value(row);
        let start = self.starts.filter(|starts| starts.is_valid(row)).map_or(0, |starts| starts.value(row));
        let float = self.floats.and_then(|floats| cell(floats, row));
        let Some(histograms) = self.histograms.filter(|histograms| histograms.array.is_valid(row)) else {
            if let Some(value) = float {
                builder.push_sample(series, MixedSample::new(time, Value::Float(value)).with_start(start))?;
            }
            return Ok(());
        };
        // pandas may write NaN for a null.
        let histogram = match float {
            Some(value) if !value.is_nan() => Err("its row has a value too"),
            _ => histograms.get(row),
        };
        match histogram {
            Ok(histogram) => builder.push_histogram(series, time, start, &histogram),
            Err(reason) => Err(builder.invalid_histogram(series, time, reason)),
        }
    }
}
