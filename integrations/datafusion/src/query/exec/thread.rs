//! Blocking work as a stream of batches.
//!
//! windrow's executor pulls its series, so it blocks while a scan is read. It gets a thread of its own: on
//! Tokio's blocking threads, enough waiting queries would leave none to read their files.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{Stream, TryStreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, Receiver, Sender};
use windrow::Cancellation;

use crate::error::from_windrow;
use crate::meters::{Clock, Meters};

/// A batch, or `None` after the last.
type Item = Result<Option<RecordBatch>>;

/// The thread's way to the runtime and to the stream's reader.
pub(super) struct Link {
    runtime: Handle,
    sender: Sender<Item>,
    /// Runs while the thread does not block.
    clock: Clock,
    /// Triggered when the stream is dropped.
    pub(super) cancellation: Cancellation,
}

impl Link {
    /// Blocks until `future` is done, or the stream is dropped.
    pub(super) fn block_on<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.sender.closed() => Err(from_windrow(windrow::Error::Cancelled)),
                outcome = self.clock.wait(future) => outcome,
            }
        })
    }

    /// Waits until the stream has room for `batch`.
    pub(super) async fn send(&self, batch: RecordBatch) -> Result<()> {
        self.sender.send(Ok(Some(batch))).await.map_err(|_| from_windrow(windrow::Error::Cancelled))
    }
}

/// The batches that `work` sends. It starts when the stream is first polled.
pub(super) fn stream_from_thread(
    schema: SchemaRef,
    meters: Arc<Meters>,
    work: impl FnOnce(&Link) -> Result<()> + Send + 'static,
) -> SendableRecordBatchStream {
    let start = async move {
        let (sender, receiver) = mpsc::channel(2);
        let link = Link {
            runtime: Handle::current(),
            sender,
            clock: meters.clock(),
            cancellation: Cancellation::new(),
        };
        let reader = Reader { receiver, cancellation: link.cancellation.clone() };
        std::thread::Builder::new().name("windrow-query".to_owned()).spawn(move || {
            let outcome = {
                let _in_runtime = link.runtime.enter();
                work(&link)
            };
            drop(link.clock);
            // It fails only if nobody reads any more.
            let _ = link.sender.blocking_send(outcome.map(|()| None));
        })?;
        Result::<_>::Ok(stream::try_unfold(reader, |mut reader| async {
            // A thread that panics sends no end, and its batches must not pass for the whole result.
            let item = reader
                .receiver
                .recv()
                .await
                .ok_or_else(|| internal_datafusion_err!("a query's thread has died"))?;
            item.map(|batch| batch.map(|batch| (batch, reader)))
        }))
    };
    Box::pin(RecordBatchStreamAdapter::new(schema, stream::once(start).try_flatten()))
}

struct Reader {
    receiver: Receiver<Item>,
    cancellation: Cancellation,
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.cancellation.cancel();
    }
}

/// The items of `input`, which a task of its own reads a few ahead. The task ends when the result is dropped.
pub(super) fn read_ahead<T: Send + 'static>(
    input: impl Stream<Item = Result<T>> + Send + 'static,
) -> impl Stream<Item = Result<T>> {
    let (sender, receiver) = mpsc::channel(2);
    let task = SpawnedTask::spawn(async move {
        let mut input = std::pin::pin!(input);
        while let Some(item) = input.try_next().await?
            && sender.send(item).await.is_ok()
        {}
        Ok(())
    });
    stream::try_unfold((receiver, task), |(mut receiver, task)| async {
        match receiver.recv().await {
            Some(item) => Ok(Some((item, (receiver, task)))),
            None => task
                .join()
                .await
                .map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
                .map(|()| None),
        }
    })
}
