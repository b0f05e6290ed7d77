//! Running a plan on a blocking thread, for as long as its stream is wanted.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::{RecordBatchReceiverStreamBuilder, RecordBatchStreamAdapter};
use datafusion::physical_plan::streaming::PartitionStream;
use futures::StreamExt;
use tokio::sync::mpsc::Sender;
use windrow::{Cancellation, Executor, Grid, Plan};

use super::rows;
use super::source::TableSource;
use super::table::SampleTable;
use crate::error::from_windrow;

/// In milliseconds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Times {
    Instant(i64),
    Range(Grid),
}

#[derive(Clone, Debug)]
pub(super) struct QueryRun {
    pub(super) table: Arc<SampleTable>,
    pub(super) plan: Arc<Plan>,
    pub(super) times: Times,
}

impl PartitionStream for QueryRun {
    fn schema(&self) -> &SchemaRef {
        &rows::SCHEMA
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(self.schema()), 2);
        let (run, output, cancellation) = (self.clone(), stream.tx(), Cancellation::new());
        let guard = CancelOnDrop(cancellation.clone());
        stream.spawn_blocking(move || run.send_rows(&task, cancellation, &output));
        let batches = stream.build().inspect(move |_| {
            let _owned_by_the_stream = &guard;
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(self.schema()), batches))
    }
}

impl QueryRun {
    fn send_rows(
        &self,
        task: &Arc<TaskContext>,
        cancellation: Cancellation,
        output: &Sender<Result<RecordBatch>>,
    ) -> Result<()> {
        // DataFusion's own threads do the scans, which are most of the work.
        let mut executor = Executor::new().sequential().cancellation(cancellation);
        if let MemoryLimit::Finite(bytes) = task.memory_pool().memory_limit() {
            executor = executor.memory_budget(bytes.saturating_sub(task.memory_pool().reserved()));
        }
        let source = TableSource { table: &self.table, task, output };
        let answer = match self.times {
            Times::Instant(time) => executor.run_instant(&self.plan, &source, time),
            Times::Range(grid) => executor.run(&self.plan, &source, grid),
        };
        drop(executor);

        for result in answer.map_err(from_windrow)?.results() {
            let reservation = MemoryConsumer::new("windrow result").register(task.memory_pool());
            reservation.try_grow(result.len() * result.grid().points() * size_of::<f64>())?;
            for batch in rows::batches(result, task.session_config().batch_size()) {
                if output.blocking_send(batch).is_err() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
