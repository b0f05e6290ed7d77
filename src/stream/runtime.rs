//! What a runtime holds, and setting one up.

use std::collections::BTreeMap;
use std::sync::Mutex;

use windrow_kernels::{Mode, TimeUnit};

use super::cache::ResultCache;
use super::chain::PaneChain;
use super::clock::StreamClock;
use super::series::SeriesStore;
use crate::error::{Error, Result};
use crate::exec::Executor;
use crate::limits;
use crate::plan::{NodeIndex, Op, Plan};

/// Keeps the views of one plan. See the [module's example](super).
#[derive(Debug)]
pub struct Runtime {
    pub(super) plan: Plan,
    pub(super) executor: Executor,
    pub(super) clock: StreamClock,
    pub(super) series: SeriesStore,
    /// The chain of panes of each node that has one. It is locked, since a chain that is refreshed on first
    /// read changes while it is read.
    pub(super) chains: BTreeMap<NodeIndex, Mutex<PaneChain>>,
    /// The results of each other node that is a view.
    pub(super) caches: BTreeMap<NodeIndex, Mutex<ResultCache>>,
    pub(super) late_samples: u64,
}

/// The settings of a [`Runtime`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RuntimeBuilder {
    pub(super) plan: Plan,
    pub(super) executor: Executor,
    pub(super) clock: StreamClock,
}

impl RuntimeBuilder {
    /// How far behind the watermark a sample may still arrive. Zero by default.
    pub fn lateness_ms(self, lateness: i64) -> Self {
        Self { clock: StreamClock { lateness, ..self.clock }, ..self }
    }

    /// The unit of the batches' timestamps. Milliseconds by default.
    pub fn unit(self, unit: TimeUnit) -> Self {
        Self { clock: StreamClock { ticks_per_ms: unit.per_millisecond(), ..self.clock }, ..self }
    }

    /// The threads, limits, policy on duplicates and use of start times to work with. Its mode is always per
    /// point. For one query's deadline or cancellation, see [`Runtime::evaluate_with`].
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor, ..self }
    }

    /// Makes a runtime for the plan, with no samples yet.
    ///
    /// # Errors
    ///
    /// - [`Error::Value`] if the lateness is negative.
    /// - [`Error::Limit`] if more than [`MAX_VIEW_DEPTH`](crate::limits::MAX_VIEW_DEPTH) views read each
    ///   other.
    /// - [`Error::Unsupported`] if a view keeps sketches, and the `sketches` feature is off.
    pub fn build(self) -> Result<Runtime> {
        let Self { plan, executor, clock } = self;
        if clock.lateness < 0 {
            return Err(Error::Value("the lateness cannot be negative".to_owned()));
        }
        limits::check("views that read each other", plan.view_depth(), limits::MAX_VIEW_DEPTH)?;
        let mut chains = BTreeMap::new();
        let mut caches = BTreeMap::new();
        for position in plan.needed_nodes().filter(|&position| plan.nodes[position].refresh.is_some()) {
            match plan.nodes[position].op {
                Op::Panes { .. } => {
                    chains.insert(position, Mutex::new(PaneChain::new(&plan, position, clock.start)?));
                }
                _ => {
                    caches.insert(position, Mutex::default());
                }
            }
        }
        let series = SeriesStore::new(&plan);
        Ok(Runtime {
            plan,
            executor: executor.mode(Mode::PerPoint),
            clock,
            series,
            chains,
            caches,
            late_samples: 0,
        })
    }
}

impl Runtime {
    /// A runtime that will be given every sample from `start_ms` on. Nothing that reads an earlier
    /// time is answered.
    pub fn builder(plan: Plan, start_ms: i64) -> RuntimeBuilder {
        let clock = StreamClock {
            start: start_ms,
            lateness: 0,
            closed: None,
            oldest_evaluation: i64::MIN,
            ticks_per_ms: 1,
        };
        RuntimeBuilder { plan, executor: Executor::new(), clock }
    }

    /// The plan that it keeps views for.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The time up to which answers are final.
    pub fn closed_ms(&self) -> Option<i64> {
        self.clock.closed
    }

    /// What it holds now.
    pub fn usage(&self) -> Usage {
        let panes = self.chains.values().map(|chain| crate::sync::lock(chain).pane_count()).sum();
        Usage {
            series: self.series.len(),
            raw_samples: self.series.sample_count(),
            panes,
            late_samples: self.late_samples,
        }
    }
}

/// What a [`Runtime`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Series, some of which may have ended a while ago.
    pub series: usize,
    /// Raw samples: those that the plan keeps, and those that are not closed yet.
    pub raw_samples: usize,
    /// Panes that hold a sample.
    pub panes: usize,
    /// All samples that were handed back as late so far.
    pub late_samples: u64,
}
