//! Whole series from partitions that are each ordered by the series' keys.
//!
//! The partitions are merged a series at a time, so a series may lie in any number of them. Every run is
//! checked against the order.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::common::spawn_buffered;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SplitMetrics};
use datafusion::physical_plan::stream::BatchSplitStream;
use futures::{Stream, stream};

use super::columns::Layout;
use super::keys::Keys;
use super::runs::Runs;
use super::series::Series;
use super::series_batch::SeriesBatchSize;
use crate::error::false_declaration;
use crate::meters::{Clock, Meters};

/// A limited pool has room for this many batches of series.
const LOTS_IN_POOL: usize = 32;

/// How many batches each of several partitions reads ahead, on a task of its own.
const READ_AHEAD: usize = 8;

/// Large batches of a table in memory are read in slices of this many rows.
const SLICE_ROWS: usize = 1 << 18;

pub(crate) struct OrderedSeries {
    partitions: Vec<Runs>,
    /// The most that the pool allows.
    rows_in_batch: usize,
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
        let rows_in_batch =
            meters.pool_bytes().map_or(usize::MAX, |pool| pool / LOTS_IN_POOL / size_of::<(i64, f64)>());
        let memory = input.downcast_ref::<DataSourceExec>().map(DataSourceExec::data_source);
        let memory = memory.filter(|source| source.is::<MemorySourceConfig>());
        let is_alone = partitions.len() == 1;
        let start = |partition: usize| {
            let stream = match memory {
                // The operator would cut the table's batches into small ones, and so most series into several
                // runs.
                Some(source) => {
                    let rows = (rows_in_batch / partitions.len()).clamp(1, SLICE_ROWS);
                    Box::pin(BatchSplitStream::new(
                        source.open(partition, Arc::clone(task))?,
                        rows,
                        SplitMetrics::new(&ExecutionPlanMetricsSet::new(), partition),
                    ))
                }
                None if is_alone => input.execute(partition, Arc::clone(task))?,
                None => spawn_buffered(input.execute(partition, Arc::clone(task))?, READ_AHEAD),
            };
            Ok(Runs::new(stream, partition as u32))
        };
        Ok(Self {
            rows_in_batch,
            partitions: partitions.clone().map(start).collect::<Result<_>>()?,
            layout: layout.clone(),
            keys: Arc::new(Keys::new(&input.schema(), &layout.keys)?),
            meters: Arc::clone(meters),
        })
    }

    pub(crate) fn keys(&self) -> &Arc<Keys> {
        &self.keys
    }

    /// All series, a few at a time, in the order of their keys.
    pub(crate) fn series_batches(self, size: SeriesBatchSize) -> impl Stream<Item = Result<Vec<Series>>> {
        stream::try_unfold(self, move |mut series| async move {
            let series_batch = series.next_series_batch(size).await?;
            Ok((!series_batch.is_empty()).then_some((series_batch, series)))
        })
    }

    async fn next_series_batch(&mut self, size: SeriesBatchSize) -> Result<Vec<Series>> {
        let clock = self.meters.clock();
        let mut series_batch = Vec::new();
        let mut rows = 0;
        while rows <= self.rows_in_batch.min(size as usize)
            && let Some(series) = self.next_series(&clock).await?
        {
            rows += series.row_count();
            series_batch.push(series);
        }
        self.meters.series.add(series_batch.len());
        Ok(series_batch)
    }

    async fn next_series(&mut self, clock: &Clock) -> Result<Option<Series>> {
        let Self { partitions, layout, keys, meters, .. } = self;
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
