//! Rolling up each group, into a list of `{timestamp, value, label}`.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float64Array, LargeListArray, StringViewBuilder, StructArray, TimestampMillisecondArray,
    new_null_array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{self, DataType, Field, FieldRef, Fields};
use datafusion::common::Result;
use windrow::kernels::{self, Class, Points, Rollup, Samples, Scratch};
use windrow::limits::DEFAULT_MEMORY_BUDGET;
use windrow::{Dialect, Grid, TimeUnit};

use super::GroupSamples;
use super::accumulator::Finish;
use crate::error::from_windrow;

/// A timestamp, a value and the view of a label.
const POINT_BYTES: usize = 32;

#[derive(Debug)]
pub(super) struct RollUp {
    pub(super) rollup: Rollup,
    pub(super) dialect: Dialect,
    pub(super) unit: TimeUnit,
    pub(super) grid_ms: Grid,
}

impl Finish for RollUp {
    fn reach(&self) -> RangeInclusive<i64> {
        self.rollup.reach()
    }

    fn finish(&self, groups: Vec<GroupSamples>) -> Result<ArrayRef> {
        let has_labels = self.rollup.signature().class() == Class::MultiOutput;
        let mut lists = PointLists::new(self.grid_ms, has_labels);
        let mut scratch = Scratch::new();
        for mut group in groups {
            group.sort();
            if self.dialect == Dialect::PromQl {
                group.remove_repeats();
            }
            let samples = Samples::new(&group.timestamps, &group.values, self.unit).map_err(from_windrow)?;
            match self
                .rollup
                .evaluate_outputs(samples, &mut scratch, |label, points| lists.add(label, points))
            {
                Ok(()) => lists.end_list(),
                Err(kernels::Error::Interrupted) => return Err(from_windrow(lists.too_large())),
                Err(error) => return Err(from_windrow(error)),
            }
        }
        lists.into_array()
    }
}

struct PointLists {
    grid_ms: Grid,
    offsets: Vec<i64>,
    timestamps: Vec<i64>,
    values: Vec<f64>,
    labels: Option<StringViewBuilder>,
}

impl PointLists {
    fn new(grid_ms: Grid, has_labels: bool) -> Self {
        let labels = has_labels.then(|| StringViewBuilder::new().with_deduplicate_strings());
        Self { grid_ms, offsets: vec![0], timestamps: Vec::new(), values: Vec::new(), labels }
    }

    /// Breaks beyond windrow's default budget: DataFusion's pool cannot refuse an aggregate's result.
    fn add(&mut self, label: Option<&str>, points: Points<'_>) -> ControlFlow<()> {
        for (point, value) in points.present() {
            self.timestamps.push(self.grid_ms.start() + point as i64 * self.grid_ms.step());
            self.values.push(value);
            self.labels.iter_mut().for_each(|labels| labels.append_option(label));
        }
        if self.bytes() <= DEFAULT_MEMORY_BUDGET { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn end_list(&mut self) {
        self.offsets.push(self.values.len() as i64);
    }

    fn bytes(&self) -> usize {
        self.values.len().saturating_mul(POINT_BYTES)
    }

    fn too_large(&self) -> windrow::Error {
        windrow::Error::Memory { needed: self.bytes(), budget: DEFAULT_MEMORY_BUDGET }
    }

    fn into_array(self) -> Result<ArrayRef> {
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
