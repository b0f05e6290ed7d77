//! Stopping a long evaluation from outside.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result};

/// How many samples are read between two polls: well under a millisecond of work in the cheap loops, and a
/// few milliseconds in the dearest.
pub(crate) const POLL_INTERVAL: usize = 1 << 18;

/// A host's check of whether to stop.
#[derive(Clone)]
pub(crate) struct Interrupt(pub(crate) Arc<dyn Fn() -> bool + Send + Sync>);

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Interrupt")
    }
}

/// Counts the work of one evaluation, and polls the interrupt when enough has gone by.
pub(crate) struct Meter<'a> {
    interrupt: Option<&'a Interrupt>,
    unpolled: Cell<usize>,
}

impl<'a> Meter<'a> {
    #[inline]
    pub(crate) fn new(interrupt: Option<&'a Interrupt>) -> Self {
        Self { interrupt, unpolled: Cell::new(0) }
    }

    /// Counts `work`, in about samples read. Fails if a poll is due and the host asks to stop.
    #[inline(always)]
    pub(crate) fn charge(&self, work: usize) -> Result<()> {
        self.unpolled.set(self.unpolled.get() + work);
        if self.unpolled.get() < POLL_INTERVAL { Ok(()) } else { self.poll() }
    }

    #[cold]
    fn poll(&self) -> Result<()> {
        self.unpolled.set(0);
        match self.interrupt {
            Some(Interrupt(should_stop)) if should_stop() => Err(Error::Interrupted),
            _ => Ok(()),
        }
    }
}
