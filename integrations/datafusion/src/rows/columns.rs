//! Which columns of an input hold what, and the samples of one batch.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{self, DataType, Schema};
use datafusion::common::{Result, plan_err};
use datafusion::physical_expr::{LexOrdering, OrderingRequirements};
use serde::{Deserialize, Serialize};
use windrow::TimeUnit;

use super::fixed::FixedLabel;
use super::histograms::HistogramColumn;
use super::keys::KeyColumn;
use crate::meters::{Held, Meters};

/// What a column of timestamps is cast to.
pub(crate) fn time_type(column: &DataType) -> Result<DataType> {
    match column {
        DataType::Timestamp(datatypes::TimeUnit::Second, zone) => {
            Ok(DataType::Timestamp(datatypes::TimeUnit::Millisecond, zone.clone()))
        }
        DataType::Timestamp(..) | DataType::Int64 => Ok(column.clone()),
        _ => plan_err!("the timestamp must be a timestamp or Int64 milliseconds, not {column}"),
    }
}

/// The unit of a column of timestamps, once it has its [`time_type`].
pub(crate) fn time_unit(column: &DataType) -> TimeUnit {
    match column {
        DataType::Timestamp(datatypes::TimeUnit::Microsecond, _) => TimeUnit::Microseconds,
        DataType::Timestamp(datatypes::TimeUnit::Nanosecond, _) => TimeUnit::Nanoseconds,
        _ => TimeUnit::Milliseconds,
    }
}

/// The positions of an input's columns, and its order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) keys: Vec<KeyColumn>,
    /// Rows that have another value in one of these are left out.
    pub(crate) fixed: Vec<FixedLabel>,
    pub(crate) timestamp: usize,
    pub(crate) value: Option<usize>,
    pub(crate) histogram: Option<usize>,
    pub(crate) start_timestamp: Option<usize>,
    /// The columns by which each partition is declared to be sorted: some keys, and perhaps the timestamp.
    pub(crate) order: Vec<KeyColumn>,
}

impl Layout {
    pub(super) fn is_sorted_by_time(&self) -> bool {
        self.order.last().is_some_and(|column| column.index == self.timestamp)
    }

    /// Its order, as an operator demands it of its input.
    pub(crate) fn required_order(&self, schema: &Schema) -> Option<OrderingRequirements> {
        LexOrdering::new(self.order.iter().map(|column| column.sort_expression(schema))).map(Into::into)
    }
}

/// The samples of one batch, which count against the memory pool while any run points to them.
pub(crate) struct SampleColumns {
    pub(super) unit: TimeUnit,
    pub(super) timestamps: Int64Array,
    pub(super) values: Float64Array,
    /// Set only if some row has a histogram.
    pub(super) histograms: Option<HistogramColumn>,
    /// In the unit of the timestamps. Set only if some row has one.
    pub(super) starts: Option<Int64Array>,
    _memory: Held,
}

impl SampleColumns {
    pub(super) fn new(batch: &RecordBatch, layout: &Layout, meters: &Arc<Meters>) -> Result<Self> {
        let time_type = time_type(batch.column(layout.timestamp).data_type())?;
        let ticks = |column: &ArrayRef| -> Result<Int64Array> {
            // Start times may have another zone, which a cast would take for a change of the time.
            let same_zone = match (&time_type, column.data_type()) {
                (DataType::Timestamp(unit, _), DataType::Timestamp(_, zone)) => {
                    DataType::Timestamp(*unit, zone.clone())
                }
                (_, DataType::Timestamp(_, zone)) => {
                    DataType::Timestamp(datatypes::TimeUnit::Millisecond, zone.clone())
                }
                _ => DataType::Int64,
            };
            let column = if *column.data_type() == same_zone { column } else { &cast(column, &same_zone)? };
            Ok(cast(column, &DataType::Int64)?.as_primitive().clone())
        };
        let filled = |index: Option<usize>| {
            index.map(|index| batch.column(index)).filter(|column| column.logical_null_count() < column.len())
        };
        let values = match layout.value.map(|index| batch.column(index)) {
            Some(column) if let Some(floats) = column.as_primitive_opt() => floats.clone(),
            Some(column) => cast(column, &DataType::Float64)?.as_primitive().clone(),
            None => Float64Array::new_null(batch.num_rows()),
        };
        let histograms = filled(layout.histogram).map(|column| HistogramColumn::new(column)).transpose()?;
        let starts = filled(layout.start_timestamp).map(ticks).transpose()?;
        // A batch may be a slice of far larger arrays, so its rows are counted and not its buffers.
        let bytes = batch.num_rows()
            * (size_of::<(i64, f64)>() + starts.as_ref().map_or(0, |_| size_of::<i64>()))
            + histograms.as_ref().map_or(0, HistogramColumn::bytes);
        Ok(Self {
            unit: time_unit(&time_type),
            timestamps: ticks(batch.column(layout.timestamp))?,
            values,
            histograms,
            starts,
            _memory: meters.hold(bytes)?,
        })
    }

    /// Whether any row has a histogram or a start time.
    pub(super) fn is_mixed(&self) -> bool {
        self.histograms.is_some() || self.starts.is_some()
    }
}
