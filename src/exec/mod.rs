//! Running a plan: a source and a grid in, a matrix per query out.
//!
//! `schedule` turns nodes into tasks and `run` works through them. `read` holds the tasks that go
//! through series one by one, and `ops` those that work on whole matrices.

mod answer;
mod context;
mod fold;
mod ops;
mod pool;
mod read;
mod run;
mod schedule;
#[cfg_attr(not(feature = "sketches"), path = "no_sketch.rs")]
mod sketch;
mod state;
mod stitch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

pub use answer::{Answer, Statistics};
pub(crate) use context::{Context, Views};

#[cfg(feature = "backfill")]
pub(crate) use ops::merge_equal_labels;
pub(crate) use read::Finisher;
pub(crate) use schedule::depends_on_range;
pub(crate) use state::State;
pub(crate) use stitch::Stitcher;
use windrow_kernels::{Backend, Grid, Mode};

use self::pool::Pool;
use crate::error::{Error, Result};
use crate::limits::DEFAULT_MEMORY_BUDGET;
use crate::plan::{INSTANT_STEP_MS, Plan};
use crate::series::{Duplicates, Matrix, Source};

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
    mode: Mode,
    pub(crate) duplicates: Duplicates,
    is_sequential: bool,
    pub(crate) memory_budget: usize,
    stop: Stop,
    pool: Arc<Pool>,
}

impl Default for Executor {
    fn default() -> Self {
        Self::new()
    }
}

impl Executor {
    /// An executor with the default settings.
    pub fn new() -> Self {
        let (backend, mode, duplicates, is_sequential, stop, pool) = Default::default();
        Self { backend, mode, duplicates, is_sequential, memory_budget: DEFAULT_MEMORY_BUDGET, stop, pool }
    }

    /// Overrides the detected back end.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// [`Mode::PerPoint`] evaluates each point as its own instant query would be, as rules are.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// What PromQL does with two values of a series at one time.
    pub fn duplicates(self, duplicates: Duplicates) -> Self {
        Self { duplicates, ..self }
    }

    /// Does all work on the calling thread, and starts no other.
    pub fn sequential(self) -> Self {
        Self { is_sequential: true, ..self }
    }

    /// Refuses a run before its results and accumulators would exceed `bytes` at one time.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory_budget: bytes, ..self }
    }

    /// Fails runs with [`Error::Cancelled`] once `cancellation` is triggered.
    pub fn cancellation(self, cancellation: Cancellation) -> Self {
        Self { stop: Stop { cancellation: Some(cancellation), ..self.stop }, ..self }
    }

    /// Fails runs with [`Error::Deadline`] from `deadline` on.
    pub fn deadline(self, deadline: Instant) -> Self {
        Self { stop: Stop { deadline: Some(deadline), ..self.stop }, ..self }
    }

    /// Gives the executor memory for the values of a result of about this length.
    ///
    /// Writing to fresh memory can take longer than the rollup, since every page faults. The executor
    /// keeps no more idle memory for results than its budget.
    pub fn supply(&self, buffer: Vec<f64>) {
        self.pool.give_buffer(buffer, self.memory_budget);
    }

    /// [`supply`](Self::supply) with the memory of a result that is no longer needed.
    pub fn recycle(&self, result: Matrix) {
        self.supply(result.into_buffer());
    }

    /// Answers every query of `plan` on `grid`, which is in milliseconds.
    pub fn run(&self, plan: &Plan, source: &dyn Source, grid: Grid) -> Result<Answer> {
        Context::new(self, plan, source, grid).answer(&plan.roots)
    }

    /// Answers every query of `plan` as an instant query, whose step in MetricsQL is five minutes.
    pub fn run_instant(&self, plan: &Plan, source: &dyn Source, time_ms: i64) -> Result<Answer> {
        self.run(plan, source, instant_grid(time_ms)?)
    }

    pub(crate) fn threads(&self) -> usize {
        if self.is_sequential { 1 } else { rayon::current_num_threads() }
    }

    /// Fails once it is cancelled or past its deadline.
    pub(crate) fn check(&self) -> Result<()> {
        self.stop.check()
    }
}

pub(crate) fn instant_grid(time_ms: i64) -> Result<Grid> {
    Ok(Grid::new(time_ms, time_ms, INSTANT_STEP_MS)?)
}

/// Stops runs from another thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// One that is not triggered.
    pub fn new() -> Self {
        Self::default()
    }

    /// Triggers it, for good.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The reasons to end a run early.
#[derive(Clone, Debug, Default)]
struct Stop {
    cancellation: Option<Cancellation>,
    deadline: Option<Instant>,
}

impl Stop {
    fn check(&self) -> Result<()> {
        if self.cancellation.as_ref().is_some_and(|cancellation| cancellation.0.load(Ordering::Relaxed)) {
            return Err(Error::Cancelled);
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Error::Deadline)
        } else {
            Ok(())
        }
    }
}
