//! Rolling up one series, into a list of `{timestamp, value, label}`.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, StringArray, StructArray};
use arrow_schema::{DataType, Field, Fields};
use windrow::host::{RollupCall, RollupScratch};
use windrow::{Dialect, Points, Result, TimeUnit};

use crate::calls::{CallFinder, LastCall};
use crate::capi::{ListWriter, Vector, arrow_error};
use crate::timestamps::{TIMESTAMP_TYPE, timestamp_array};

/// What the two forms of a rollup share.
pub(super) struct Rollups {
    dialect: Dialect,
    last: LastCall<RollupCall>,
    fields: Fields,
    pub(super) point_type: DataType,
}

impl Rollups {
    pub(super) fn new(dialect: Dialect) -> Self {
        let fields = [("timestamp", TIMESTAMP_TYPE), ("value", DataType::Float64), ("label", DataType::Utf8)];
        let fields: Fields = fields.into_iter().map(|(name, kind)| Field::new(name, kind, true)).collect();
        Self { dialect, last: LastCall::new(), point_type: DataType::Struct(fields.clone()), fields }
    }

    pub(super) fn calls<'a>(
        &'a self,
        constants: &'a [Vector<'a>],
        unit: TimeUnit,
    ) -> CallFinder<'a, RollupCall> {
        self.last.finder(constants, unit, move |constants| RollupCall::new(self.dialect, constants, unit))
    }

    /// Writes the points of a series whose samples may be in any order.
    pub(super) fn write(
        &self,
        call: &RollupCall,
        (timestamps, values): (&[i64], &[f64]),
        scratch: &mut RollupScratch,
        list: &mut ListWriter<'_>,
    ) -> Result<()> {
        let mut written = Ok(());
        let evaluated = call.evaluate(timestamps, values, None, scratch, |label, points| {
            written = self.array_of(call, label, points).and_then(|points| list.append(&points));
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        written.and(evaluated)
    }

    fn array_of(&self, call: &RollupCall, label: Option<&str>, points: Points<'_>) -> Result<StructArray> {
        let most = call.grid_ms().points();
        let mut columns = (Vec::with_capacity(most), Vec::with_capacity(most));
        columns.extend(points.present());
        let (positions, values): (Vec<usize>, Vec<f64>) = columns;
        let len = values.len();
        let columns: Vec<ArrayRef> =
            vec![
                timestamp_array(call.grid_ms(), &positions, None)?,
                Arc::new(Float64Array::from(values)),
                Arc::new(label.map_or_else(
                    || StringArray::new_null(len),
                    |label| StringArray::new_repeated(label, len),
                )),
            ];
        StructArray::try_new(self.fields.clone(), columns, None).map_err(arrow_error)
    }
}
