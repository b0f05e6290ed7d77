//! Telling the host how much of the input has been read.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Gets the share of the input that has been read, from 0 to 1.
#[derive(Clone)]
pub(super) struct Observer(Arc<dyn Fn(f64) + Send + Sync>);

impl Observer {
    pub(super) fn new(observe: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self(Arc::new(observe))
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

/// How many bytes of all files have been read.
pub(super) struct ReadProgress {
    done: AtomicU64,
    total: u64,
    observer: Option<Observer>,
}

impl ReadProgress {
    pub(super) fn new(total: u64, observer: Option<Observer>) -> Self {
        Self { done: AtomicU64::new(0), total, observer }
    }

    /// Counts `bytes` more as read.
    pub(super) fn advance(&self, bytes: u64) {
        if let Some(Observer(observer)) = &self.observer {
            let done = self.done.fetch_add(bytes, Ordering::Relaxed) + bytes;
            observer(done as f64 / self.total as f64);
        }
    }
}
