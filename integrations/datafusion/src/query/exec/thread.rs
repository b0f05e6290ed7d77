//! Blocking work as a stream of batches.
//!
//! windrow's executor pulls its series, so it blocks while a scan is read. It gets a thread of its own: on
//! Tokio's blocking threads, enough waiting queries would leave none to read their files.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{TryStreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, Receiver, Sender};
use windrow::Cancellation;

use crate::error::from_windrow;

/// A batch, or `None` after the last.
type Item = Result<Option<RecordBatch>>;

/// The thread's way to the runtime and to the stream's reader.
pub(super) struct Link {
    runtime: Handle,
    sender: Sender<Item>,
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
                outcome = future => outcome,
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
    work: impl FnOnce(&Link) -> Result<()> + Send + 'static,
) -> SendableRecordBatchStream {
    let start = async {
        let (sender, receiver) = mpsc::channel(2);
        let link = Link { runtime: Handle::current(), sender, cancellation: Cancellation::new() };
        let reader = Reader { receiver, cancellation: link.cancellation.clone() };
        std::thread::Builder::new().name("windrow-query".to_owned()).spawn(move || {
            let outcome = {
                let _in_runtime = link.runtime.enter();
                work(&link)
            };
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
