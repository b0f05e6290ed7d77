//! Samples as Arrow arrays: a row each in the input, and a list per group in a partial state.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, LargeListArray, StructArray,
};
use datafusion::arrow::buffer::{BooleanBuffer, OffsetBuffer, ScalarBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::common::cast::{as_float64_array, as_int64_array, as_large_list_array, as_struct_array};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::utils::format_state_name;

/// The samples of one group, in the order of their arrival.
#[derive(Clone, Debug, Default)]
pub(super) struct GroupSamples {
    pub(super) timestamps: Vec<i64>,
    pub(super) values: Vec<f64>,
}

impl GroupSamples {
    fn len(&self) -> usize {
        self.values.len()
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.timestamps.capacity() * size_of::<i64>() + self.values.capacity() * size_of::<f64>()
    }

    pub(super) fn extend(&mut self, timestamps: &[i64], values: &[f64]) {
        self.timestamps.extend_from_slice(timestamps);
        self.values.extend_from_slice(values);
    }
}

/// A batch of an aggregate's input.
pub(super) struct SampleRows {
    pub(super) timestamps: ScalarBuffer<i64>,
    pub(super) values: ScalarBuffer<f64>,
    /// The rows that have no null, pass the filter and lie within reach.
    pub(super) is_sample: BooleanBuffer,
}

impl SampleRows {
    pub(super) fn new(
        arguments: &[ArrayRef],
        filter: Option<&BooleanArray>,
        reach: RangeInclusive<i64>,
    ) -> Result<Self> {
        let [timestamps, values, ..] = arguments else { return internal_err!("samples have two columns") };
        let ticks = as_int64_array(&cast(timestamps, &DataType::Int64)?)?.values().clone();
        let (from, until) = reach.into_inner();
        let in_reach = BooleanBuffer::collect_bool(ticks.len(), |row| (from..=until).contains(&ticks[row]));
        let nulls = [timestamps.nulls(), values.nulls(), filter.and_then(Array::nulls)];
        let masks =
            nulls.into_iter().flatten().map(|nulls| nulls.inner()).chain(filter.map(BooleanArray::values));
        let is_sample = masks.fold(in_reach, |all, mask| &all & mask);
        Ok(Self { timestamps: ticks, values: as_float64_array(values)?.values().clone(), is_sample })
    }

    /// A list per row, of its sample if it is one.
    pub(super) fn into_lists(self) -> Result<ArrayRef> {
        let rows = || self.is_sample.set_indices();
        SampleLists {
            offsets: OffsetBuffer::from_lengths(self.is_sample.iter().map(usize::from)),
            timestamps: rows().map(|row| self.timestamps[row]).collect(),
            values: rows().map(|row| self.values[row]).collect(),
        }
        .into_array()
    }
}

/// A list of `{timestamp, value}` per group.
pub(super) struct SampleLists {
    offsets: OffsetBuffer<i64>,
    pub(super) timestamps: ScalarBuffer<i64>,
    pub(super) values: ScalarBuffer<f64>,
}

impl SampleLists {
    fn data_type() -> DataType {
        DataType::LargeList(item_field())
    }

    pub(super) fn state_field(aggregate: &str) -> FieldRef {
        Arc::new(Field::new(format_state_name(aggregate, "samples"), Self::data_type(), true))
    }

    pub(super) fn new(array: &dyn Array) -> Result<Self> {
        let lists = as_large_list_array(array)?;
        let [timestamps, values] = as_struct_array(lists.values())?.columns() else {
            return internal_err!("samples have two columns");
        };
        Ok(Self {
            offsets: lists.offsets().clone(),
            timestamps: as_int64_array(timestamps)?.values().clone(),
            values: as_float64_array(values)?.values().clone(),
        })
    }

    /// Where each list lies in the two columns.
    pub(super) fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
    }

    pub(super) fn array(groups: Vec<GroupSamples>) -> Result<ArrayRef> {
        let offsets = OffsetBuffer::from_lengths(groups.iter().map(GroupSamples::len));
        let total = groups.iter().map(GroupSamples::len).sum();
        let mut all =
            GroupSamples { timestamps: Vec::with_capacity(total), values: Vec::with_capacity(total) };
        for group in groups {
            all.extend(&group.timestamps, &group.values);
        }
        Self { offsets, timestamps: all.timestamps.into(), values: all.values.into() }.into_array()
    }

    fn into_array(self) -> Result<ArrayRef> {
        let columns: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::new(self.timestamps, None)),
            Arc::new(Float64Array::new(self.values, None)),
        ];
        let samples = StructArray::try_new(sample_fields(), columns, None)?;
        Ok(Arc::new(LargeListArray::try_new(item_field(), self.offsets, Arc::new(samples), None)?))
    }
}

fn sample_fields() -> Fields {
    vec![Field::new("timestamp", DataType::Int64, false), Field::new("value", DataType::Float64, false)]
        .into()
}

fn item_field() -> FieldRef {
    Arc::new(Field::new_list_field(DataType::Struct(sample_fields()), true))
}
