//! Ending work early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::error::{Error, Result};

/// Stops runs from another thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// A cancellation that is not triggered yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Triggers it, for good.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_triggered(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The reasons to end a run early. The default has none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stop {
    pub(crate) cancellation: Option<Cancellation>,
    pub(crate) deadline: Option<Instant>,
}

impl Stop {
    /// Fails once the run is cancelled or past its deadline.
    pub(crate) fn check(&self) -> Result<()> {
        if self.cancellation.as_ref().is_some_and(Cancellation::is_triggered) {
            return Err(Error::Cancelled);
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Error::Deadline);
        }
        Ok(())
    }
}
