//! Rolling up each group, into a list of `{timestamp, value, label}`.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float64Array, LargeListArray, StringViewBuilder, StructArray, TimestampMillisecondArray,
    new_null_array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{self, DataType, Field, FieldRef, Fields};
use datafusion::common::Result;
use windrow::host::{RollupCall, RollupScratch};
use windrow::kernels::{Facts, Points};
use windrow::limits::DEFAULT_MEMORY_BUDGET;

use crate::error::from_windrow;

/// A timestamp, a value and the view of a label.
const POINT_BYTES: usize = 32;

/// The results of one rollup for a series after another.
pub(super) struct PointLists<'a> {
    call: &'a RollupCall,
    offsets: Vec<i64>,
    timestamps: Vec<i64>,
    values: Vec<f64>,
    labels: Option<StringViewBuilder>,
}

impl<'a> PointLists<'a> {
    pub(super) fn new(call: &'a RollupCall) -> Self {
        let labels = call.has_labels().then(|| StringViewBuilder::new().with_deduplicate_strings());
        Self { call, offsets: vec![0], timestamps: Vec::new(), values: Vec::new(), labels }
    }

    /// Adds the list of a series whose samples may be in any order, unless their `facts` are known.
    pub(super) fn push(
        &mut self,
        timestamps: &[i64],
        values: &[f64],
        facts: Option<Facts>,
        scratch: &mut RollupScratch,
    ) -> Result<()> {
        let outcome =
            self.call.evaluate(timestamps, values, facts, scratch, |label, points| self.add(label, points));
        if self.bytes() > DEFAULT_MEMORY_BUDGET {
            return Err(from_windrow(windrow::Error::Memory {
                needed: self.bytes(),
                budget: DEFAULT_MEMORY_BUDGET,
            }));
        }
        self.offsets.push(self.values.len() as i64);
        outcome.map_err(from_windrow)
    }

    /// Breaks beyond windrow's default budget: DataFusion's pool cannot refuse an aggregate's result.
    fn add(&mut self, label: Option<&str>, points: Points<'_>) -> ControlFlow<()> {
        let grid = self.call.grid_ms();
        for (point, value) in points.present() {
            self.timestamps.push(grid.start() + point as i64 * grid.step());
            self.values.push(value);
            if let Some(labels) = &mut self.labels {
                labels.append_option(label);
            }
        }
        if self.bytes() <= DEFAULT_MEMORY_BUDGET { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    pub(super) fn bytes(&self) -> usize {
        self.values.len().saturating_mul(POINT_BYTES)
    }

    pub(super) fn into_array(self) -> Result<ArrayRef> {
        let labels = match self.labels {
            Some(mut labels) => Arc::new(labels.finish()),
            None => new_null_array(&DataType::Utf8View, self.values.len()),
        };
        let timestamps = TimestampMillisecondArray::from(self.timestamps).with_timezone("UTC");
        let columns =
            vec![Arc::new(timestamps), Arc::new(Float64Array::from(self.values)) as ArrayRef, labels];
        let points = Arc::new(StructArray::try_new(point_fields(), columns, None)?);
        Ok(Arc::new(LargeListArray::try_new(
            item_field(),
            OffsetBuffer::new(self.offsets.into()),
            points,
            None,
        )?))
    }
}

pub(super) fn list_type() -> DataType {
    DataType::LargeList(item_field())
}

fn item_field() -> FieldRef {
    Arc::new(Field::new_list_field(DataType::Struct(point_fields()), true))
}

fn point_fields() -> Fields {
    let time = DataType::Timestamp(datatypes::TimeUnit::Millisecond, Some("UTC".into()));
    let fields = [("timestamp", time), ("value", DataType::Float64), ("label", DataType::Utf8View)];
    fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}
