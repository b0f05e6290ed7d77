//! Stopping work from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::pointer::{create, free, shared};
use crate::status::{WindrowStatus, guard};

/// A flag that stops the rollups and runs that were given it.
#[derive(Default)]
pub struct WindrowCancellation {
    pub(crate) of_runs: windrow::Cancellation,
    of_rollups: Arc<AtomicBool>,
}

impl WindrowCancellation {
    pub(crate) fn should_stop(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let flag = Arc::clone(&self.of_rollups);
        move || flag.load(Ordering::Relaxed)
    }
}

/// Makes a cancellation that is not triggered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_cancellation_new(out: *mut *mut WindrowCancellation) -> WindrowStatus {
    // SAFETY: the crate's contract covers `out`.
    unsafe { create(out, || Ok(WindrowCancellation::default())) }
}

/// Triggers it, for good. Any thread may call this while others work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_cancellation_cancel(
    cancellation: *const WindrowCancellation,
) -> WindrowStatus {
    guard(|| {
        // SAFETY: the crate's contract covers the handle.
        let cancellation = unsafe { shared("cancellation", cancellation) }?;
        cancellation.of_runs.cancel();
        cancellation.of_rollups.store(true, Ordering::Relaxed);
        Ok(())
    })
}

/// Frees it. Rollups that were given it may live on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_cancellation_free(cancellation: *mut WindrowCancellation) {
    // SAFETY: the crate's contract covers the handle.
    unsafe { free(cancellation) }
}
