//! Working memory that outlives a run.

use std::collections::VecDeque;
use std::sync::Mutex;

use windrow_kernels::Scratch;
use windrow_kernels::mixed::{HistogramPoints, MixedBuffer};
use windrow_kernels::reduce::Accumulator;

use super::rows::RowBuffers;
use crate::series::SampleCopy;
use crate::storage::MergeBuffers;
use crate::sync::lock;

/// The most idle buffers and accumulators that are kept.
const MAX_BUFFERS: usize = 16;
const MAX_ACCUMULATORS: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Pool {
    buffers: Mutex<VecDeque<Vec<f64>>>,
    #[allow(clippy::vec_box, reason = "workers move in and out often, and are large")]
    workers: Mutex<Vec<Box<Worker>>>,
    accumulators: Mutex<Vec<Accumulator>>,
}

/// What one thread needs to evaluate series.
#[derive(Debug, Default)]
pub(crate) struct Worker {
    thread: Option<usize>,
    pub(crate) scratch: Scratch,
    /// A second scratch, for finding shared windows while a fold holds the first.
    pub(crate) search_scratch: Scratch,
    pub(crate) copies: SeriesBuffers,
    pub(crate) accumulators: Vec<Accumulator>,
    pub(crate) rows: RowBuffers,
    /// One series' results, on their way to an accumulator.
    pub(crate) histograms: HistogramPoints,
}

/// Room for a series that cannot be read in place.
#[derive(Debug, Default)]
pub(crate) struct SeriesBuffers {
    /// A series that is put together from several runs, or from the points of a subquery.
    pub(crate) joined: SampleCopy,
    pub(crate) deduplicated: SampleCopy,
    pub(crate) chunks: MergeBuffers,
    /// Room for a joined or a deduplicated series that has histograms or start times.
    pub(crate) mixed: MixedBuffer,
    /// Samples and points since the last check for cancellation.
    pub(crate) unchecked_work: usize,
}

impl Pool {
    /// At least `len` values, of any content.
    pub(crate) fn take_buffer(&self, len: usize) -> Vec<f64> {
        let mut buffers = lock(&self.buffers);
        let fitting = buffers
            .iter()
            .enumerate()
            .filter(|(_, buffer)| (len..=len.saturating_mul(2)).contains(&buffer.len()));
        let best = fitting.min_by_key(|(_, buffer)| buffer.len()).map(|(position, _)| position);
        best.and_then(|position| buffers.remove(position)).unwrap_or_else(|| vec![0.0; len])
    }

    /// Keeps the newest buffers, up to `max_bytes` of them.
    pub(crate) fn give_buffer(&self, buffer: Vec<f64>, max_bytes: usize) {
        if !buffer.is_empty() && size_of_val(&buffer[..]) <= max_bytes {
            let mut buffers = lock(&self.buffers);
            let mut held = 0;
            buffers.push_front(buffer);
            buffers.truncate(MAX_BUFFERS);
            buffers.retain(|buffer| {
                held += size_of_val(&buffer[..]);
                held <= max_bytes
            });
        }
    }

    pub(crate) fn with_worker<R>(&self, work: impl FnOnce(&mut Worker) -> R) -> R {
        let thread = rayon::current_thread_index();
        let idle = {
            // The worker that this thread used last is still in its core's cache.
            let mut workers = lock(&self.workers);
            let own = workers.iter().rposition(|worker| worker.thread == thread);
            match own {
                Some(position) => Some(workers.remove(position)),
                None => workers.pop(),
            }
        };
        let mut worker = idle.unwrap_or_default();
        worker.thread = thread;
        let result = work(&mut worker);
        lock(&self.workers).push(worker);
        result
    }

    pub(crate) fn take_accumulator(&self) -> Option<Accumulator> {
        lock(&self.accumulators).pop()
    }

    pub(crate) fn give_accumulators(&self, idle: impl Iterator<Item = Accumulator>) {
        let mut accumulators = lock(&self.accumulators);
        let room = MAX_ACCUMULATORS - accumulators.len();
        for mut accumulator in idle.take(room) {
            accumulator.drop_histograms();
            accumulators.push(accumulator);
        }
    }
}
