//! Counting a run's memory against its limit.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Error, Result};

/// The bytes that one run may hold at a time, and those that it holds.
pub(crate) struct MemoryBudget {
    limit: usize,
    in_use: AtomicUsize,
}

/// Bytes of a [`MemoryBudget`] that have one owner, such as a task or a result. Dropping it gives them back.
pub(crate) struct MemoryAccount<'a> {
    budget: &'a MemoryBudget,
    held: AtomicUsize,
}

impl MemoryBudget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit: limit.min(isize::MAX as usize), in_use: AtomicUsize::new(0) }
    }

    pub(crate) fn open_account(&self) -> MemoryAccount<'_> {
        MemoryAccount { budget: self, held: AtomicUsize::new(0) }
    }

    /// The bytes in use with `more` added, if they are within the limit.
    fn with_more(&self, in_use: usize, more: usize) -> Result<usize> {
        let needed = in_use.saturating_add(more);
        if needed <= self.limit { Ok(needed) } else { Err(Error::Memory { needed, budget: self.limit }) }
    }
}

impl MemoryAccount<'_> {
    /// An empty account of the same budget.
    pub(crate) fn new_account(&self) -> Self {
        self.budget.open_account()
    }

    pub(crate) fn limit(&self) -> usize {
        self.budget.limit
    }

    /// The bytes that are still free.
    pub(crate) fn room(&self) -> usize {
        self.budget.limit.saturating_sub(self.budget.in_use.load(Ordering::Relaxed))
    }

    /// Counts memory that is about to be allocated, or fails if it does not fit.
    pub(crate) fn reserve(&self, items: usize, bytes_each: usize) -> Result<()> {
        let bytes = items.saturating_mul(bytes_each);
        let add = |in_use| self.budget.with_more(in_use, bytes).ok();
        if let Err(in_use) = self.budget.in_use.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add) {
            return self.budget.with_more(in_use, bytes).map(drop);
        }
        self.held.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    /// Fails if this much more would not fit, without counting it.
    pub(crate) fn fits(&self, items: usize, bytes_each: usize) -> Result<()> {
        let in_use = self.budget.in_use.load(Ordering::Relaxed);
        self.budget.with_more(in_use, items.saturating_mul(bytes_each)).map(drop)
    }

    /// Counts memory that is allocated already.
    pub(crate) fn hold(&self, bytes: usize) {
        self.budget.in_use.fetch_add(bytes, Ordering::Relaxed);
        self.held.fetch_add(bytes, Ordering::Relaxed);
    }
}

impl Drop for MemoryAccount<'_> {
    fn drop(&mut self) {
        self.budget.in_use.fetch_sub(*self.held.get_mut(), Ordering::Relaxed);
    }
}
