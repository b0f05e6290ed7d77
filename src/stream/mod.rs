//! The ingestion runtime: it keeps a plan's views up to date as samples arrive, and only as much
//! raw data as the plan needs.
//!
//! The *watermark* is the host's clock. Time is *closed* up to the watermark less the allowed
//! lateness: samples at or before that are late, and answers that read no further are final.
//!
//! ```
//! use windrow::stream::Runtime;
//! use windrow::workload::{Query, Workload};
//! use windrow::{Dialect, SeriesSet, TimeUnit};
//!
//! let workload = Workload::new(Dialect::PromQl).keep_raw_data(false);
//! let (plan, _report) = workload.query(Query::new("sum_over_time(m[1m])").every_ms(60_000)).plan()?;
//! let mut runtime = Runtime::builder(plan, 0).build()?;
//!
//! let mut batch = SeriesSet::builder(TimeUnit::Milliseconds);
//! let series = batch.series([("__name__", "m")])?;
//! batch.extend(series, &[20_000, 40_000], &[1.0, 2.0])?;
//! let late = runtime.push(&batch.build()?)?;
//! assert!(late.is_empty());
//!
//! runtime.advance(60_000)?;
//! let answer = runtime.evaluate_at(0, 60_000)?;
//! assert_eq!(answer.results()[0].get(0).unwrap().1.get(0), Some(3.0));
//! # Ok::<(), windrow::Error>(())
//! ```

mod cache;
mod chain;
mod ingest;
mod panes;
mod read;
mod replay;
mod saved;
mod series;

use std::collections::BTreeMap;
use std::sync::Mutex;

pub use crate::error::{Reason, Unavailable};
pub use replay::replay;
use windrow_kernels::{Grid, Mode, TimeUnit};

use self::cache::Cache;
use self::chain::Chain;
use self::series::SeriesStore;
use crate::error::{Error, Result};
use crate::exec::{Answer, Executor};
use crate::limits;
use crate::plan::{Op, Plan};

/// Keeps the views of one plan. See the [module's example](self).
#[derive(Debug)]
pub struct Runtime {
    plan: Plan,
    executor: Executor,
    clock: Clock,
    series: SeriesStore,
    /// By node. Those refreshed on first read change while they are read.
    chains: BTreeMap<usize, Mutex<Chain>>,
    caches: BTreeMap<usize, Mutex<Cache>>,
    late_samples: u64,
}

/// Where the stream is in time, in milliseconds. Saved state holds it, so its fields never change.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
struct Clock {
    /// Every sample from here on is pushed.
    start: i64,
    lateness: i64,
    /// No further sample is accepted up to here. `None` until the watermark gets to the start.
    closed: Option<i64>,
    /// Evaluations from here on are still answered, so retention counts back from here.
    oldest_evaluation: i64,
    ticks_per_ms: i64,
}

impl Clock {
    fn unit(&self) -> TimeUnit {
        [TimeUnit::Microseconds, TimeUnit::Nanoseconds]
            .into_iter()
            .find(|unit| unit.per_millisecond() == self.ticks_per_ms)
            .unwrap_or_default()
    }

    fn ticks(&self, ms: i64) -> i64 {
        ms.saturating_mul(self.ticks_per_ms)
    }

    /// The last tick that is late.
    fn closed_ticks(&self) -> i64 {
        self.closed.map_or(self.ticks(self.start).saturating_sub(1), |closed| self.ticks(closed))
    }

    /// The oldest time that something with this retention still holds. `None` keeps everything.
    fn horizon(&self, retention: Option<i64>) -> i64 {
        retention.map_or(i64::MIN, |retention| self.oldest_evaluation.saturating_sub(retention))
    }
}

/// The settings of a [`Runtime`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RuntimeBuilder {
    plan: Plan,
    executor: Executor,
    clock: Clock,
}

impl RuntimeBuilder {
    /// How far behind the watermark a sample may still arrive. Zero by default.
    pub fn lateness_ms(self, lateness: i64) -> Self {
        Self { clock: Clock { lateness, ..self.clock }, ..self }
    }

    /// The unit of the batches' timestamps. Milliseconds by default.
    pub fn unit(self, unit: TimeUnit) -> Self {
        Self { clock: Clock { ticks_per_ms: unit.per_millisecond(), ..self.clock }, ..self }
    }

    /// The threads, limits and policy on duplicates to work with. Its mode is always per point.
    /// For one query's deadline or cancellation, see [`Runtime::evaluate_with`].
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor, ..self }
    }

    /// Installs the plan.
    pub fn build(self) -> Result<Runtime> {
        let Self { plan, executor, clock } = self;
        if clock.lateness < 0 {
            return Err(Error::Value("the lateness cannot be negative".to_owned()));
        }
        limits::check("views that read each other", plan.view_depth(), limits::MAX_VIEW_DEPTH)?;
        let (mut chains, mut caches) = (BTreeMap::new(), BTreeMap::new());
        for position in plan.needed_nodes().filter(|&position| plan.nodes[position].refresh.is_some()) {
            match plan.nodes[position].op {
                Op::Panes { .. } => {
                    drop(chains.insert(position, Mutex::new(Chain::new(&plan, position, clock.start)?)))
                }
                _ => drop(caches.insert(position, Mutex::default())),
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
        let clock = Clock {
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

    /// Answers the query with this number at each point of `grid`, as its own instant query.
    ///
    /// A time that the stored data cannot answer exactly is [`Error::Unavailable`].
    pub fn evaluate(&self, query: usize, grid: Grid) -> Result<Answer> {
        self.evaluate_with(&self.executor, query, grid)
    }

    /// The same with the threads, budget, deadline and cancellation of another `executor`.
    pub fn evaluate_with(&self, executor: &Executor, query: usize, grid: Grid) -> Result<Answer> {
        let executor = executor.clone().mode(Mode::PerPoint).duplicates(self.executor.duplicates);
        read::Reader(self, None).answer(&executor, &[self.plan.root(query)?], grid)
    }

    /// The same at one time.
    pub fn evaluate_at(&self, query: usize, time_ms: i64) -> Result<Answer> {
        self.evaluate(query, Grid::new(time_ms, time_ms, 1)?)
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
