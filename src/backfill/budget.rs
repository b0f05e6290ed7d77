//! Sharing the memory budget between threads.

use crate::error::{Error, Result};
use crate::exec::Executor;
use crate::parallel;

/// Less than this is not worth a worker of its own; threads then share the work of one.
const LEAST_WORKER_BYTES: usize = 32 << 20;

/// The default length of a chunk is halved for each of these that the budget is below.
const SMALL_BUDGETS: [usize; 3] = [256_000_000, 128_000_000, 64_000_000];

/// The memory of a whole backfill, and how many workers share it.
#[derive(Clone, Copy)]
pub(super) struct ParallelBudget {
    pub(super) bytes: usize,
    /// How many slices, batches or chunks are worked on side by side.
    pub(super) workers: usize,
}

impl ParallelBudget {
    /// The length of Prometheus's blocks.
    pub(super) const USUAL_CHUNK_MS: i64 = 7_200_000;

    pub(super) fn of(executor: &Executor) -> Self {
        let bytes = executor.memory_budget;
        Self { bytes, workers: executor.workers.threads().min(bytes / LEAST_WORKER_BYTES).max(1) }
    }

    /// The default length of a chunk.
    pub(super) fn chunk_ms(self) -> i64 {
        let halvings = SMALL_BUDGETS.iter().filter(|&&small| self.bytes < small).count();
        Self::USUAL_CHUNK_MS >> halvings
    }

    pub(super) fn bytes_each(self) -> usize {
        self.bytes / self.workers
    }

    /// Calls `work` with each item and its share of the bytes, several items at a time. An item that runs out
    /// of memory is tried again alone, with all the bytes.
    pub(super) fn map<T: Sync, R: Send>(
        self,
        items: &[T],
        work: impl Fn(&T, usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        items.chunks(self.workers).flat_map(|together| self.map_at_once(together, &work)).collect()
    }

    /// Like [`map`](Self::map), for no more items than workers, and with a separate result for each.
    pub(super) fn map_at_once<T: Sync, R: Send>(
        self,
        items: &[T],
        work: impl Fn(&T, usize) -> Result<R> + Sync,
    ) -> Vec<Result<R>> {
        if let [only] = items {
            return vec![work(only, self.bytes)];
        }
        let mut results = parallel::map(items, |item| work(item, self.bytes_each()));
        for (item, result) in items.iter().zip(&mut results) {
            if let Err(Error::Memory { .. }) = result {
                *result = work(item, self.bytes);
            }
        }
        results
    }
}
