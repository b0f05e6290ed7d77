//! What one partition of an operator reports: its metrics, and its memory.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::physical_plan::metrics::{
    BaselineMetrics, Count, ExecutionPlanMetricsSet, Gauge, MetricBuilder, Time,
};

pub(crate) struct Meters {
    pub(crate) baseline: BaselineMetrics,
    /// The series and the rows that were read.
    pub(crate) series: Count,
    pub(crate) rows: Count,
    peak_memory: Gauge,
    /// The bytes of all its [`Held`]s.
    held_bytes: AtomicUsize,
    memory: MemoryReservation,
    /// Whether it bounds its memory itself.
    is_bounded: AtomicBool,
    pool_bytes: Option<usize>,
}

impl Meters {
    pub(crate) fn new(
        name: &str,
        metrics: &ExecutionPlanMetricsSet,
        partition: usize,
        task: &TaskContext,
    ) -> Arc<Self> {
        Arc::new(Self {
            baseline: BaselineMetrics::new(metrics, partition),
            series: MetricBuilder::new(metrics).counter("series", partition),
            rows: MetricBuilder::new(metrics).counter("input_rows", partition),
            peak_memory: MetricBuilder::new(metrics).gauge("peak_mem_used", partition),
            memory: MemoryConsumer::new(format!("{name}[{partition}]")).register(task.memory_pool()),
            held_bytes: AtomicUsize::new(0),
            is_bounded: AtomicBool::new(false),
            pool_bytes: match task.memory_pool().memory_limit() {
                MemoryLimit::Finite(bytes) => Some(bytes),
                _ => None,
            },
        })
    }

    /// For an operator that keeps to a share of the pool. It is never refused, and keeps the most that it has
    /// held until it ends, since a sort above it takes whatever is free and gives nothing back unless
    /// refused.
    pub(crate) fn bound_by_itself(&self) {
        self.is_bounded.store(true, Ordering::Relaxed);
    }

    /// The size of the memory pool, if it has a limit.
    pub(crate) fn pool_bytes(&self) -> Option<usize> {
        self.pool_bytes
    }

    /// Counts `bytes` against the pool for as long as the result lives.
    pub(crate) fn hold(self: &Arc<Self>, bytes: usize) -> Result<Held> {
        let mut held = Held { meters: Arc::clone(self), bytes: 0 };
        held.grow(bytes).map(|()| held)
    }

    /// The bytes that are held now.
    pub(crate) fn held_bytes(&self) -> usize {
        self.held_bytes.load(Ordering::Relaxed)
    }

    /// Counts the time as `elapsed_compute` until the result is dropped.
    pub(crate) fn clock(&self) -> Clock {
        Clock { total: self.baseline.elapsed_compute().clone(), since: Mutex::new(Instant::now()) }
    }
}

/// A running timer that can leave out the time spent waiting.
pub(crate) struct Clock {
    total: Time,
    since: Mutex<Instant>,
}

impl Clock {
    /// Waits for work that is counted elsewhere.
    pub(crate) async fn wait<T>(&self, other: impl Future<Output = T>) -> T {
        self.total.add_elapsed(self.restart());
        let outcome = other.await;
        self.restart();
        outcome
    }

    /// Gives the time of the last start.
    fn restart(&self) -> Instant {
        std::mem::replace(&mut self.since.lock().unwrap_or_else(PoisonError::into_inner), Instant::now())
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        self.total.add_elapsed(self.restart());
    }
}

/// Memory that counts against the pool until this is dropped.
pub(crate) struct Held {
    meters: Arc<Meters>,
    bytes: usize,
}

impl Held {
    pub(crate) fn grow(&mut self, bytes: usize) -> Result<()> {
        let Meters { memory, held_bytes, is_bounded, peak_memory, .. } = &*self.meters;
        if is_bounded.load(Ordering::Relaxed) {
            memory.grow((held_bytes.load(Ordering::Relaxed) + bytes).saturating_sub(memory.size()));
        } else {
            memory.try_grow(bytes)?;
        }
        held_bytes.fetch_add(bytes, Ordering::Relaxed);
        peak_memory.set_max(memory.size());
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.meters.held_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
        if !self.meters.is_bounded.load(Ordering::Relaxed) {
            self.meters.memory.shrink(self.bytes);
        }
    }
}
