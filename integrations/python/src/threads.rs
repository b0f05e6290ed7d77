//! Running work on other threads, while the calling one releases the GIL and listens for Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use windrow::{Cancellation, Result};

use crate::errors::{WindrowError, exception};

const SIGNAL_CHECK: Duration = Duration::from_millis(50);

/// How long cancelled work gets to end. After that, as when it waits for a server, it is left to end on its
/// own.
const GRACE: Duration = Duration::from_secs(2);

/// The pool, and the process that started it. After a fork, the child has the pool but not its threads.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// Only a thread that has the GIL takes this lock, so a fork never finds it taken.
fn kept_pool(_: Python<'_>) -> MutexGuard<'static, Option<(u32, Arc<ThreadPool>)>> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn pool(py: Python<'_>) -> PyResult<Arc<ThreadPool>> {
    let mut kept = kept_pool(py);
    let process = std::process::id();
    if let Some((_, pool)) = kept.as_ref().filter(|(owner, _)| *owner == process) {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new().thread_name(|number| format!("windrow-{number}")).build();
    let pool =
        Arc::new(pool.map_err(|error| WindrowError::new_err(format!("cannot start threads: {error}")))?);
    // Dropping the parent's pool would signal threads that do not exist here.
    std::mem::forget(kept.replace((process, Arc::clone(&pool))));
    Ok(pool)
}

/// Runs `work`, which must end soon after its cancellation is triggered.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Cancellation) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let cancellation = Cancellation::new();
    let (sender, mut receiver) = channel();
    let own = cancellation.clone();
    // Nobody listens if the work was given up.
    pool(py)?.spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(&own))))));
    loop {
        match wait(py, &mut receiver, SIGNAL_CHECK) {
            Ok(Ok(outcome)) => return outcome.map_err(exception),
            Ok(Err(_)) | Err(RecvTimeoutError::Disconnected) => {
                return Err(WindrowError::new_err(
                    "windrow has panicked, which is a bug; standard error tells where",
                ));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Err(interrupt) = py.check_signals() {
            cancellation.cancel();
            if wait(py, &mut receiver, GRACE).is_err() {
                // Later work gets threads that are not stuck.
                kept_pool(py).take();
            }
            return Err(interrupt);
        }
    }
}

fn wait<T: Send>(
    py: Python<'_>,
    receiver: &mut Receiver<T>,
    timeout: Duration,
) -> Result<T, RecvTimeoutError> {
    py.detach(move || receiver.recv_timeout(timeout))
}
