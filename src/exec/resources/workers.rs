//! Sharing work between threads.
//!
//! Parallel work is cut into *morsels*, such as a few hundred series. A thread takes one morsel at a time,
//! and cancellation is checked before each.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::pool::Pool;
use crate::error::Result;
use crate::parallel;
use crate::stop::Stop;

/// Less work than this, in samples or points, is not worth handing to another thread.
const MIN_MORSEL_WORK: usize = 1 << 14;

/// More work than this in one morsel would keep a cancelled run going for too long.
pub(crate) const MAX_MORSEL_WORK: usize = 1 << 19;

/// Several morsels for each thread even out their different costs.
const MORSELS_PER_THREAD: usize = 16;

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

    /// How many of `items`, which together are this much `work`, make one morsel.
    pub(crate) fn morsel_len(&self, items: usize, work: usize) -> usize {
        let morsel_work =
            (work / (MORSELS_PER_THREAD * self.threads())).clamp(MIN_MORSEL_WORK, MAX_MORSEL_WORK);
        let morsels = work.div_ceil(morsel_work).max(1);
        items.div_ceil(morsels).max(1)
    }

    /// Does `work` on each of `morsels`, and gives the results in order.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        morsels: Vec<T>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        if morsels.len() < 2 || self.threads() == 1 {
            let mut results = Vec::with_capacity(morsels.len());
            for morsel in morsels {
                self.check()?;
                results.push(work(morsel)?);
            }
            return Ok(results);
        }
        // Once a morsel has failed, those that have not begun are skipped.
        let has_failed = AtomicBool::new(false);
        let outcomes = parallel::map(morsels, |morsel| {
            if has_failed.load(Ordering::Relaxed) {
                return None;
            }
            let outcome = self.check().and_then(|()| work(morsel));
            if outcome.is_err() {
                has_failed.store(true, Ordering::Relaxed);
            }
            Some(outcome)
        });
        outcomes.into_iter().flatten().collect()
    }

    /// Does `work` on each of `morsels`.
    pub(crate) fn for_each<T: Send>(
        &self,
        morsels: Vec<T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        self.map(morsels, work).map(drop)
    }
}
