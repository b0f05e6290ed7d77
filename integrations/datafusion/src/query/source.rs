//! windrow's blocking [`Source`] over DataFusion's streams.

use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::buffer::ScalarBuffer;
use datafusion::common::Result;
use datafusion::common::cast::as_string_view_array;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use tokio::runtime::Handle;
use tokio::sync::mpsc::Sender;
use windrow::{Batches, Error, METRIC_NAME, ScanRequest, SeriesSet, Source};

use super::table::SampleTable;
use crate::aggregate::{SampleLists, time_unit};
use crate::error::from_windrow;

/// It blocks, so it must be scanned from a thread that may.
pub(super) struct TableSource<'a> {
    pub(super) table: &'a SampleTable,
    pub(super) task: &'a Arc<TaskContext>,
    /// Closed once nobody wants the result.
    pub(super) output: &'a Sender<Result<RecordBatch>>,
}

impl Source for TableSource<'_> {
    fn scan(&self, request: &ScanRequest<'_>) -> windrow::Result<Batches<'_>> {
        let set = Handle::current().block_on(async {
            tokio::select! {
                set = self.read(request) => set.map_err(|error| Error::Source(Box::new(error))),
                () = self.output.closed() => Err(Error::Cancelled),
            }
        });
        Ok(Box::new(std::iter::once(set)))
    }
}

impl TableSource<'_> {
    async fn read(&self, request: &ScanRequest<'_>) -> Result<SeriesSet> {
        let plan = self.table.series(request)?.create_physical_plan().await?;
        let mut stream = execute_stream(plan, Arc::clone(self.task))?;
        let mut builder = SeriesSet::builder(time_unit(&self.table.time_type));
        let mut batches = Vec::new();
        while let Some(batch) = stream.try_next().await? {
            let lists = SampleLists::new(batch.column(self.table.labels.len()))?;
            let reservation = MemoryConsumer::new("windrow samples").register(self.task.memory_pool());
            reservation.try_grow(lists.ranges().map(|rows| rows.len() * size_of::<(i64, f64)>()).sum())?;
            let values = Reserved { values: lists.values.clone(), _reservation: reservation };
            let columns = builder.columns(lists.timestamps.clone(), values).map_err(from_windrow)?;
            batches.push((columns, lists, batch));
        }

        let mut series = Vec::new();
        for (columns, lists, batch) in &batches {
            for (row, samples) in lists.ranges().enumerate() {
                series.push((self.labels(batch, row)?, *columns, samples));
            }
        }
        // In one order, sums across series have the same bits for any partitioning.
        series.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (labels, columns, samples) in series {
            let id = builder.series(labels).map_err(from_windrow)?;
            builder.share(id, columns, samples).map_err(from_windrow)?;
        }
        builder.build().map_err(from_windrow)
    }

    fn labels<'a>(&'a self, batch: &'a RecordBatch, row: usize) -> Result<Vec<(&'a str, &'a str)>> {
        let mut labels = Vec::from_iter(self.table.metric.as_deref().map(|name| (METRIC_NAME, name)));
        for (name, column) in self.table.labels.iter().zip(batch.columns()) {
            if column.is_valid(row) {
                labels.push((name, as_string_view_array(column)?.value(row)));
            }
        }
        Ok(labels)
    }
}

/// Samples that count against the memory pool for as long as they are held.
struct Reserved {
    values: ScalarBuffer<f64>,
    _reservation: MemoryReservation,
}

impl AsRef<[f64]> for Reserved {
    fn as_ref(&self) -> &[f64] {
        &self.values
    }
}
