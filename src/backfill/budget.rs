//! Sharing the memory budget between threads.

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::exec::Executor;

/// Less than this is not worth a task of its own; threads then share a task.
const LEAST_TASK_BYTES: usize = 32 << 20;

/// The memory of a whole backfill, and how many tasks share it.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) bytes: usize,
    /// How many tasks run side by side.
    pub(super) tasks: usize,
}

impl Budget {
    /// The length of Prometheus's blocks.
    pub(super) const USUAL_CHUNK_MS: i64 = 7_200_000;

    pub(super) fn of(executor: &Executor) -> Self {
        let bytes = executor.memory_budget;
        Self { bytes, tasks: executor.workers.threads().min(bytes / LEAST_TASK_BYTES).max(1) }
    }

    /// The usual length, halved up to three times for a small budget.
    pub(super) fn chunk_ms(self) -> i64 {
        Self::USUAL_CHUNK_MS
            >> [256, 128, 64].iter().filter(|&&megabytes| self.bytes < megabytes * 1_000_000).count()
    }

    pub(super) fn bytes_each(self) -> usize {
        self.bytes / self.tasks
    }

    /// Calls `work` with each item and its share of the bytes, several items at a time. An item that runs out
    /// of memory is tried again alone, with all the bytes.
    pub(super) fn map<T: Sync, R: Send>(
        self,
        items: &[T],
        work: impl Fn(&T, usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        items.chunks(self.tasks).flat_map(|together| self.each(together, &work)).collect()
    }

    /// Like [`map`](Self::map), for no more items than tasks, and with a separate result for each.
    pub(super) fn each<T: Sync, R: Send>(
        self,
        items: &[T],
        work: impl Fn(&T, usize) -> Result<R> + Sync,
    ) -> Vec<Result<R>> {
        if let [only] = items {
            return vec![work(only, self.bytes)];
        }
        let tried: Vec<_> = items.par_iter().map(|item| work(item, self.bytes_each())).collect();
        let settled = items.iter().zip(tried).map(|(item, result)| match result {
            Err(Error::Memory { .. }) => work(item, self.bytes),
            other => other,
        });
        settled.collect()
    }
}
