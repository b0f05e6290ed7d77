//! `promql_rollup`: each group of rows is a series.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use windrow::Result;
use windrow::host::{RollupCall, RollupScratch};

use super::points::Rollups;
use crate::calls::{Call, adopt};
use crate::capi::{Aggregate, ListWriter, Vector};

pub(super) struct RollupAggregate(pub(super) Rollups);

/// Samples in the order in which their rows came.
#[derive(Default)]
struct Block {
    timestamps: Vec<i64>,
    values: Vec<f64>,
}

/// The samples of a group that its rollup can reach.
#[derive(Default)]
pub(super) struct Series {
    call: Option<Arc<Call<RollupCall>>>,
    /// The block that rows are added to.
    open: Block,
    /// Blocks that no longer change, so that combining two groups shares them and copies nothing.
    closed: Vec<Arc<Block>>,
}

impl Series {
    fn close(&mut self) {
        if !self.open.values.is_empty() {
            self.closed.push(Arc::new(std::mem::take(&mut self.open)));
        }
    }
}

impl Aggregate for RollupAggregate {
    type State = Series;

    fn item_type(&self) -> &DataType {
        &self.0.point_type
    }

    fn prepare<'a>(
        &'a self,
        arguments: &'a [Vector<'a>],
    ) -> Result<impl FnMut(Range<usize>, &mut Series) -> Result<()> + 'a> {
        let (timestamps, unit) = arguments[0].timestamps()?;
        let values = arguments[1].floats()?;
        let nulls = NullBuffer::union(arguments[0].nulls(), arguments[1].nulls());
        let mut calls = self.0.calls(&arguments[2..], unit);
        Ok(move |rows: Range<usize>, series: &mut Series| {
            let reach = calls.assign(rows.clone(), &mut series.call)?.reach();
            let open = &mut series.open;
            if nulls.is_none() && timestamps[rows.clone()].iter().all(|time| reach.contains(time)) {
                open.timestamps.extend_from_slice(&timestamps[rows.clone()]);
                open.values.extend_from_slice(&values[rows]);
                return Ok(());
            }
            for row in rows {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) && reach.contains(&timestamps[row])
                {
                    open.timestamps.push(timestamps[row]);
                    open.values.push(values[row]);
                }
            }
            Ok(())
        })
    }

    fn combine(&self, source: &mut Series, target: &mut Series) -> Result<()> {
        if let Some(call) = &source.call {
            adopt(&mut target.call, call)?;
        }
        source.close();
        target.closed.extend_from_slice(&source.closed);
        Ok(())
    }

    fn finish(&self, series: &mut Series, list: &mut ListWriter<'_>) -> Result<()> {
        series.close();
        let Some(call) = &series.call else { return Ok(()) };
        let mut joined = Block::default();
        let block = if let [only] = &series.closed[..] {
            only
        } else {
            // Threads scan consecutive rows of a sorted table, so this order usually leaves nothing to sort.
            series.closed.sort_by_key(|block| block.timestamps.first().copied());
            for block in &series.closed {
                joined.timestamps.extend_from_slice(&block.timestamps);
                joined.values.extend_from_slice(&block.values);
            }
            &joined
        };
        self.0.write(&call.compiled, (&block.timestamps, &block.values), &mut RollupScratch::default(), list)
    }
}
