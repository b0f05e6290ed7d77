//! Running a plan.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};
use windrow::{Executor, Grid};

use crate::answer::WindrowAnswer;
use crate::cancellation::WindrowCancellation;
use crate::constants;
use crate::plan::WindrowPlan;
use crate::pointer::{self, create, exclusive, free, optional, shared};
use crate::series::WindrowSeries;
use crate::status::{Result, WindrowStatus, guard};

const MAX_THREADS: usize = 4_096;

/// Threads, and the working memory that runs reuse.
pub struct WindrowExecutor {
    executor: Executor,
    pool: Option<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
}

/// The settings of one run.
#[repr(C)]
pub struct WindrowRunOptions {
    /// `sizeof(WindrowRunOptions)`.
    size: usize,
    /// The first time of the grid.
    start_ms: i64,
    /// No time of the grid is later.
    end_ms: i64,
    /// The distance between two times; or 0 for an instant query, whose start is its end.
    step_ms: i64,
    /// A `WINDROW_MODE_` constant.
    mode: u32,
    /// A `WINDROW_DUPLICATES_` constant.
    duplicates: u32,
    /// The bytes that results and accumulators may take at one time, or 0 for 8 GiB.
    memory_budget: usize,
    /// How long the run may take, or 0 for no limit.
    timeout_ms: u64,
    /// Optional.
    cancellation: *const WindrowCancellation,
}

/// Makes an executor that starts `threads` threads. With 0, runs work on the thread that calls them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_executor_new(
    threads: usize,
    out: *mut *mut WindrowExecutor,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers `out`.
    unsafe { create(out, || WindrowExecutor::new(threads)) }
}

/// Sets whether later runs use the samples' start times. By default they do not. No run may be under way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_executor_use_start_timestamps(
    executor: *mut WindrowExecutor,
    uses: bool,
) -> WindrowStatus {
    guard(|| {
        // SAFETY: the crate's contract covers the handle.
        let WindrowExecutor { executor, .. } = unsafe { exclusive("executor", executor) }?;
        *executor = executor.clone().start_timestamps(uses);
        Ok(())
    })
}

/// Answers every query of `plan`. The answer borrows from no argument.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_executor_run(
    executor: *const WindrowExecutor,
    plan: *const WindrowPlan,
    series: *const WindrowSeries,
    options: *const WindrowRunOptions,
    out: *mut *mut WindrowAnswer,
) -> WindrowStatus {
    // SAFETY: the crate's contract covers every pointer, and the one in the options.
    unsafe {
        create(out, || {
            let options = pointer::options(options)?;
            let cancellation = optional("cancellation", options.cancellation)?;
            shared("executor", executor)?.run(
                shared("plan", plan)?,
                shared("series", series)?,
                options,
                cancellation,
            )
        })
    }
}

/// Frees an executor, and waits for its threads to end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn windrow_executor_free(executor: *mut WindrowExecutor) {
    // SAFETY: the crate's contract covers the handle.
    unsafe { free(executor) }
}

impl WindrowExecutor {
    fn new(thread_count: usize) -> Result<Self> {
        if thread_count == 0 {
            return Ok(Self { executor: Executor::new().sequential(), pool: None, threads: Vec::new() });
        }
        if thread_count > MAX_THREADS {
            return Err(windrow::Error::Limit { what: "threads", limit: MAX_THREADS }.into());
        }
        let mut new = Self { executor: Executor::new(), pool: None, threads: Vec::new() };
        let pool = ThreadPoolBuilder::new().num_threads(thread_count).spawn_handler(|worker| {
            new.threads.push(std::thread::Builder::new().name("windrow".into()).spawn(|| worker.run())?);
            Ok(())
        });
        new.pool = Some(pool.build().map_err(|error| WindrowStatus::Limit.because(error))?);
        Ok(new)
    }

    fn run(
        &self,
        WindrowPlan(plan): &WindrowPlan,
        WindrowSeries(series): &WindrowSeries,
        options: &WindrowRunOptions,
        cancellation: Option<&WindrowCancellation>,
    ) -> Result<WindrowAnswer> {
        let mut executor = self.executor.clone().mode(constants::mode(options.mode)?);
        executor = executor.duplicates(constants::duplicates(options.duplicates)?);
        if options.memory_budget != 0 {
            executor = executor.memory_budget(options.memory_budget);
        }
        if options.timeout_ms != 0
            && let Some(deadline) = Instant::now().checked_add(Duration::from_millis(options.timeout_ms))
        {
            executor = executor.deadline(deadline);
        }
        if let Some(cancellation) = cancellation {
            executor = executor.cancellation(cancellation.of_runs.clone());
        }
        let start = options.start_ms;
        let end = options.end_ms;
        let step = options.step_ms;
        let run = || match step {
            0 if start == end => executor.run_instant(plan, series, start),
            _ => executor.run(plan, series, Grid::new(start, end, step)?),
        };
        WindrowAnswer::new(self.pool.as_ref().map_or_else(run, |pool| pool.install(run))?)
    }
}

/// A host may unload the library next, so no thread may be left in its code.
impl Drop for WindrowExecutor {
    fn drop(&mut self) {
        drop(self.pool.take());
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
