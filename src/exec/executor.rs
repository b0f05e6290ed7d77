//! The settings of runs, and starting one.

use std::time::Instant;

use windrow_kernels::{Backend, Grid, Mode};

use super::answer::{Answer, RunReport};
use super::context::Context;
use super::resources::{MemoryBudget, Workers};
use super::run;
use super::sources::RunSources;
use crate::error::{Error, Result};
use crate::limits::DEFAULT_MEMORY_BUDGET;
use crate::plan::reach::{QueryGrid, instant_grid};
use crate::plan::{NodeIndex, Plan};
use crate::series::{Duplicates, Matrix};
use crate::stop::Cancellation;
use crate::storage::Source;

/// Runs plans, on the rayon pool that it is called in.
///
/// It keeps working memory between runs. Clones share that memory, so clone one executor to give
/// a query settings of its own. For one order of series, results have the same bits whatever the
/// threads, the back end and the batches; only KLL sketches are randomised.
///
/// ```
/// use windrow::{Dialect, Executor, Grid, Plan, SeriesSet, TimeUnit};
///
/// let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
/// for job in ["api", "web"] {
///     let series = builder.series([("__name__", "up"), ("job", job)])?;
///     builder.push(series, 0, 1.0)?;
/// }
/// let plan = Plan::compile(Dialect::PromQl, ["sum(up)"])?;
/// let answer = Executor::new().run(&plan, &builder.build()?, Grid::new(0, 60_000, 60_000)?)?;
/// let (_labels, points) = answer.results()[0].get(0).unwrap();
/// assert_eq!(points.get(1), Some(2.0));
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Executor {
    backend: Backend,
    pub(super) mode: Mode,
    pub(crate) duplicates: Duplicates,
    pub(crate) uses_starts: bool,
    pub(crate) memory_budget: usize,
    pub(crate) workers: Workers,
}

impl Default for Executor {
    fn default() -> Self {
        Self::new()
    }
}

impl Executor {
    /// An executor with the default settings.
    pub fn new() -> Self {
        Self {
            backend: Backend::default(),
            mode: Mode::default(),
            duplicates: Duplicates::default(),
            uses_starts: false,
            memory_budget: DEFAULT_MEMORY_BUDGET,
            workers: Workers::default(),
        }
    }

    /// Overrides the detected back end.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// [`Mode::PerPoint`] evaluates each point as its own instant query would be, as rules are.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// What PromQL does with two values of a series at one time. A
    /// [`Storage`](crate::storage::Storage::duplicates) has its own policy.
    pub fn duplicates(self, duplicates: Duplicates) -> Self {
        Self { duplicates, ..self }
    }

    /// Uses the samples' start times, as Prometheus does with its feature `use-start-timestamps`. They
    /// show `rate`, `increase`, `irate` and `resets` the restarts that the values hide. Off by default.
    pub fn start_timestamps(self, uses_starts: bool) -> Self {
        Self { uses_starts, ..self }
    }

    /// Does all work on the calling thread, and starts no other.
    pub fn sequential(mut self) -> Self {
        self.workers.is_sequential = true;
        self
    }

    /// Refuses a run before its results and accumulators would exceed `bytes` at one time.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory_budget: bytes, ..self }
    }

    /// Fails runs with [`Error::Cancelled`] once `cancellation` is triggered.
    pub fn cancellation(mut self, cancellation: Cancellation) -> Self {
        self.workers.stop.cancellation = Some(cancellation);
        self
    }

    /// Fails runs with [`Error::Deadline`] from `deadline` on.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.workers.stop.deadline = Some(deadline);
        self
    }

    /// Gives the executor memory for the values of a result of about this length.
    ///
    /// Writing to fresh memory can take longer than the rollup, since every page faults. The executor
    /// keeps no more idle memory for results than its budget.
    pub fn supply(&self, buffer: Vec<f64>) {
        self.workers.pool().give_buffer(buffer, self.memory_budget);
    }

    /// [`supply`](Self::supply) with the memory of a result that is no longer needed.
    pub fn recycle(&self, result: Matrix) {
        self.supply(result.into_buffer());
    }

    /// Answers every query of `plan` on `grid`, which is in milliseconds.
    ///
    /// # Errors
    ///
    /// If the source fails, a query fails on its series, a limit is passed, or the run is stopped.
    pub fn run(&self, plan: &Plan, source: &dyn Source, grid: Grid) -> Result<Answer> {
        self.run_nodes(plan, &plan.roots, RunSources::new(&source), grid)
    }

    /// Answers every query of `plan` as an instant query, whose step in MetricsQL is five minutes.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_instant(&self, plan: &Plan, source: &dyn Source, time_ms: i64) -> Result<Answer> {
        self.run(plan, source, instant_grid(time_ms)?)
    }

    /// The answer that has a result for each of `nodes`.
    pub(crate) fn run_nodes(
        &self,
        plan: &Plan,
        nodes: &[NodeIndex],
        sources: RunSources<'_>,
        grid: Grid,
    ) -> Result<Answer> {
        self.with_context(plan, grid, |context| {
            let results = run::evaluate(context, sources, nodes, grid, None)?;
            run::conclude(context, results, nodes)
        })
    }

    /// Does `work` as one run, with its own memory budget and report.
    pub(crate) fn with_context<R>(
        &self,
        plan: &Plan,
        grid: Grid,
        work: impl FnOnce(Context<'_>) -> Result<R>,
    ) -> Result<R> {
        let budget = MemoryBudget::new(self.memory_budget);
        let outcome = work(Context {
            plan,
            query: QueryGrid { grid, mode: self.mode },
            backend: self.backend,
            duplicates: self.duplicates,
            uses_starts: self.uses_starts,
            workers: &self.workers,
            memory: &budget.open_account(),
            report: &RunReport::default(),
            fallbacks: None,
        });
        match outcome {
            // A kernel says only that it was interrupted; the workers know why.
            Err(Error::Kernel(windrow_kernels::Error::Interrupted)) => self.check().and(outcome),
            // Its limit was what the budget had left.
            Err(Error::Kernel(windrow_kernels::Error::OverLimit { needed })) => {
                let budget = self.memory_budget;
                Err(Error::Memory { needed: needed.max(budget.saturating_add(1)), budget })
            }
            _ => outcome,
        }
    }

    /// Fails once it is cancelled or past its deadline.
    pub(crate) fn check(&self) -> Result<()> {
        self.workers.check()
    }
}
