//! Whole series from partitions that are each ordered by the series' keys.
//!
//! The partitions are merged a series at a time, so a series may lie in any number of them. Every run is
//! checked against the order.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::common::spawn_buffered;
use futures::{Stream, stream};

use super::columns::Layout;
use super::keys::Keys;
use super::runs::Runs;
use super::series::Series;
use crate::error::false_declaration;
use crate::meters::{Clock, Meters};

/// A lot ends with the series that brings it to this many rows.
#[derive(Clone, Copy)]
pub(crate) enum LotSize {
    /// Its samples fill half a core's cache, where they stay from being validated until they are rolled up.
    ForThisThread = 1 << 15,
    /// Waking another thread costs as much as a few thousand rows.
    ForAnotherThread = 1 << 17,
}

/// A limited pool has room for this many lots.
const LOTS_IN_POOL: usize = 32;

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

    /// All series, a few at a time, in the order of their keys.
    pub(crate) fn lots(self, size: LotSize) -> impl Stream<Item = Result<Vec<Series>>> {
        stream::try_unfold(self, move |mut series| async move {
            let lot = series.next_lot(size).await?;
            Ok((!lot.is_empty()).then_some((lot, series)))
        })
    }

    async fn next_lot(&mut self, size: LotSize) -> Result<Vec<Series>> {
        let clock = self.meters.clock();
        let room =
            self.meters.pool_bytes().map_or(usize::MAX, |pool| pool / LOTS_IN_POOL / size_of::<(i64, f64)>());
        let mut lot = Vec::new();
        let mut rows = 0;
        while rows <= room.min(size as usize)
            && let Some(series) = self.next_series(&clock).await?
        {
            rows += series.row_count();
            lot.push(series);
        }
        self.meters.series.add(lot.len());
        Ok(lot)
    }

    async fn next_series(&mut self, clock: &Clock) -> Result<Option<Series>> {
        let Self { partitions, layout, keys, meters } = self;
        for runs in partitions.iter_mut() {
            runs.fill(layout, keys, meters, clock).await?;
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
                runs.fill(layout, keys, meters, clock).await?;
            }
        }
        Ok(Some(series))
    }
}
