//! Sharing work between threads.

use std::sync::Arc;

use rayon::prelude::*;

use super::pool::Pool;
use crate::error::Result;
use crate::stop::Stop;

/// Less work than this, in samples or points, is not worth handing to another thread.
const LEAST_TASK_WORK: usize = 1 << 14;

/// More work than this in one task would keep a cancelled run going for too long.
pub(crate) const MOST_TASK_WORK: usize = 1 << 19;

/// The threads of the current rayon pool, their working memory, and the reasons to stop them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Workers {
    pub(in crate::exec) is_sequential: bool,
    pub(in crate::exec) stop: Stop,
    pool: Arc<Pool>,
}

impl Workers {
    /// The same workers, for work that must not end halfway.
    pub(crate) fn without_stops(&self) -> Self {
        Self { stop: Stop::default(), ..self.clone() }
    }

    pub(crate) fn threads(&self) -> usize {
        if self.is_sequential { 1 } else { rayon::current_num_threads() }
    }

    pub(in crate::exec) fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Fails if the run was cancelled or is past its deadline.
    pub(crate) fn check(&self) -> Result<()> {
        self.stop.check()
    }

    /// How many of `items`, which together are this much `work`, make one task.
    pub(crate) fn chunk_len(&self, items: usize, work: usize) -> usize {
        let task_work = (work / (16 * self.threads())).clamp(LEAST_TASK_WORK, MOST_TASK_WORK);
        items.div_ceil(work.div_ceil(task_work).max(1)).max(1)
    }

    /// Runs a task per item, and gives their results in order.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let checked = |item| self.check().and_then(|()| task(item));
        if items.len() < 2 || self.threads() == 1 {
            return items.into_iter().map(checked).collect();
        }
        // Tasks are coarse already, and rayon's own batches would leave a thread idle at the end.
        items.into_par_iter().with_max_len(1).map(checked).collect()
    }

    /// Runs a task per item.
    pub(crate) fn for_each<T: Send>(
        &self,
        items: Vec<T>,
        task: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        self.map(items, task).map(drop)
    }
}
