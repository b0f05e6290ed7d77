//! Making a column of histograms.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int32Array, ListArray, StringArray, StructArray, UInt32Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, Field};
use windrow_kernels::histogram::Histogram;

use crate::series::NativeHistogram;

/// Collects the rows of a table that have a histogram.
#[derive(Debug, Default)]
pub struct HistogramColumnBuilder(Vec<(usize, NativeHistogram)>);

impl HistogramColumnBuilder {
    /// Gives a `row` its histogram.
    pub fn push(&mut self, row: usize, histogram: Histogram<'_>) {
        self.0.push((row, histogram.into()));
    }

    /// The column of a table of this many rows, which must include all that have a histogram.
    ///
    /// # Errors
    ///
    /// If Arrow refuses the arrays.
    pub fn finish(&self, len: usize) -> Result<StructArray, ArrowError> {
        let empty = NativeHistogram::default();
        let mut rows = vec![&empty; len];
        let mut is_valid = vec![false; len];
        for (row, histogram) in &self.0 {
            rows[*row] = histogram;
            is_valid[*row] = true;
        }
        let number = |field: fn(&NativeHistogram) -> f64| -> ArrayRef {
            Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| field(row))))
        };
        let numbers = |field: fn(&NativeHistogram) -> &[f64]| {
            let items = Float64Array::from_iter_values(rows.iter().flat_map(|row| field(row)).copied());
            lists(rows.iter().map(|row| field(row).len()), Arc::new(items))
        };
        let spans = |field: fn(&NativeHistogram) -> &[(i32, u32)]| {
            let (offsets, lengths): (Vec<i32>, Vec<u32>) =
                rows.iter().flat_map(|row| field(row)).copied().unzip();
            let fields: [(_, ArrayRef); 2] = [
                ("offset", Arc::new(Int32Array::from(offsets))),
                ("length", Arc::new(UInt32Array::from(lengths))),
            ];
            lists(rows.iter().map(|row| field(row).len()), Arc::new(structs(fields, None)?))
        };
        let fields: [(_, ArrayRef); 11] = [
            ("schema", Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.schema)))),
            ("count", number(|row| row.count)),
            ("sum", number(|row| row.sum)),
            ("zero_threshold", number(|row| row.zero_threshold)),
            ("zero_count", number(|row| row.zero_count)),
            ("positive_spans", spans(|row| &row.positive_spans)?),
            ("positive_counts", numbers(|row| &row.positive_counts)?),
            ("negative_spans", spans(|row| &row.negative_spans)?),
            ("negative_counts", numbers(|row| &row.negative_counts)?),
            ("custom_values", numbers(|row| &row.custom_values)?),
            (
                "reset_hint",
                Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.reset_hint.name()))),
            ),
        ];
        structs(fields, Some(is_valid.into()))
    }
}

fn structs<const N: usize>(
    fields: [(&str, ArrayRef); N],
    nulls: Option<NullBuffer>,
) -> Result<StructArray, ArrowError> {
    let types =
        fields.iter().map(|(name, array)| Field::new(*name, array.data_type().clone(), false)).collect();
    StructArray::try_new(types, fields.into_iter().map(|(_, array)| array).collect(), nulls)
}

fn lists(lengths: impl Iterator<Item = usize>, items: ArrayRef) -> Result<ArrayRef, ArrowError> {
    if i32::try_from(items.len()).is_err() {
        return Err(ArrowError::OffsetOverflowError(items.len()));
    }
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), false));
    Ok(Arc::new(ListArray::try_new(item, OffsetBuffer::from_lengths(lengths), items, None)?))
}
