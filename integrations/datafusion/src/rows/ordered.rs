//! Whole series from partitions that are each ordered by the series' keys.
//!
//! The partitions are merged a series at a time, so a series may lie in any number of them. Every run is
//! checked against the order.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::common::spawn_buffered;

use super::columns::Layout;
use super::keys::Keys;
use super::runs::Runs;
use super::series::Series;
use crate::error::false_declaration;
use crate::meters::Meters;

/// A lot ends with the series that brings it to this many rows. Its samples then fill half a core's cache,
/// in which they stay from being checked until they are rolled up.
const LOT_ROWS: usize = 1 << 15;

/// How many batches each of several partitions reads ahead, on a task of its own.
const READ_AHEAD: usize = 8;

pub(crate) struct OrderedSeries {
    partitions: Vec<Runs>,
    layout: Layout,
    keys: Arc<Keys>,
    meters: Arc<Meters>,
}

impl OrderedSeries {
    /// Starts these `partitions` of `input`.
    pub(crate) fn new(
        input: &dyn ExecutionPlan,
        partitions: std::ops::Range<usize>,
        layout: &Layout,
        task: &Arc<TaskContext>,
        meters: &Arc<Meters>,
    ) -> Result<Self> {
        let is_alone = partitions.len() == 1;
        let start = |partition: usize| {
            let stream = input.execute(partition, Arc::clone(task))?;
            Ok(Runs::new(
                if is_alone { stream } else { spawn_buffered(stream, READ_AHEAD) },
                partition as u32,
            ))
        };
        Ok(Self {
            partitions: partitions.map(start).collect::<Result<_>>()?,
            layout: layout.clone(),
            keys: Arc::new(Keys::new(&input.schema(), &layout.keys)?),
            meters: Arc::clone(meters),
        })
    }

    pub(crate) fn keys(&self) -> &Arc<Keys> {
        &self.keys
    }

    /// The next few series, in the order of their keys. There are none at the end.
    pub(crate) async fn next_lot(&mut self) -> Result<Vec<Series>> {
        let mut lot = Vec::new();
        let mut rows = 0;
        while rows < LOT_ROWS
            && let Some(series) = self.next_series().await?
        {
            rows += series.row_count();
            lot.push(series);
        }
        self.meters.series.add(lot.len());
        Ok(lot)
    }

    async fn next_series(&mut self) -> Result<Option<Series>> {
        let Self { partitions, layout, keys, meters } = self;
        for runs in partitions.iter_mut() {
            runs.fill(layout, keys, meters).await?;
        }
        let Some(key) = partitions.iter().filter_map(Runs::key).min() else {
            return Ok(None);
        };
        let mut series = Series { key: key.into(), runs: Vec::new() };
        for runs in partitions {
            while let Some(key) = runs.key().filter(|&key| *key <= *series.key) {
                if *key < *series.key {
                    return Err(false_declaration(
                        "its rows are not ordered by the columns that tell series apart",
                    ));
                }
                series.runs.extend(runs.take());
                runs.fill(layout, keys, meters).await?;
            }
        }
        Ok(Some(series))
    }
}
