//! What the tasks of one run share: settings, threads, the memory budget and the report.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rayon::prelude::*;
use windrow_kernels::{Backend, Dialect, Grid, Mode, PointsMut};

use super::Executor;
use super::answer::{Report, Statistics};
use super::pool::Pool;
use crate::error::{Error, Result};
use crate::labels::LabelTable;
use crate::plan::{INSTANT_STEP_MS, Plan};
use crate::series::{Matrix, RowsMut, Source};
use crate::sync::lock;

/// Less work than this, in samples or points, is not worth handing to another thread.
const LEAST_TASK_WORK: usize = 1 << 14;

/// And more than this would keep a cancelled run going for too long.
pub(super) const MOST_TASK_WORK: usize = 1 << 19;

/// Results that the ingestion runtime has stored.
pub(crate) trait Views: Sync {
    /// Whether [`read`](Self::read) answers for this node, in place of its inputs. A view that
    /// `is_refreshing` is not answered from its own results.
    fn serves(&self, node: usize, is_refreshing: bool) -> bool;

    /// `parameters` are those of a node that finishes segments.
    fn read(
        &self,
        context: &Context<'_>,
        node: usize,
        grid: Grid,
        parameters: &[&Matrix],
        is_refreshing: bool,
    ) -> Result<Matrix>;
}

#[derive(Clone)]
pub(crate) struct Context<'a> {
    pub(super) executor: &'a Executor,
    pub(crate) plan: &'a Plan,
    pub(super) source: &'a dyn Source,
    pub(crate) views: Option<&'a dyn Views>,
    /// The whole query's grid.
    pub(super) query: Grid,
    pub(crate) mode: Mode,
    can_stop: bool,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    bytes_in_use: AtomicUsize,
    report: Mutex<Report>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(executor: &'a Executor, plan: &'a Plan, source: &'a dyn Source, query: Grid) -> Self {
        Self {
            executor,
            plan,
            source,
            views: None,
            query,
            mode: executor.mode,
            can_stop: true,
            shared: Arc::default(),
        }
    }

    pub(crate) fn duplicates(&self) -> crate::Duplicates {
        self.executor.duplicates
    }

    /// For work that must not end halfway.
    pub(crate) fn without_stops(&self) -> Self {
        Self { can_stop: false, ..self.clone() }
    }

    pub(super) fn backend(&self) -> Backend {
        self.executor.backend
    }

    pub(super) fn pool(&self) -> &'a Pool {
        &self.executor.pool
    }

    /// What `step()` and `1i` mean to a node that is evaluated on `grid`.
    pub(super) fn step_ms(&self, dialect: Dialect, grid: Grid) -> i64 {
        match dialect {
            Dialect::PromQl if self.query.start() == self.query.end() => 0,
            Dialect::PromQl => self.query.step(),
            _ if self.mode == Mode::PerPoint => INSTANT_STEP_MS,
            _ => grid.step(),
        }
    }

    /// Fails if the run was cancelled or is past its deadline.
    pub(crate) fn check(&self) -> Result<()> {
        if self.can_stop { self.executor.check() } else { Ok(()) }
    }

    pub(crate) fn warn(&self, warning: impl Into<String>) {
        lock(&self.shared.report).warnings.insert(warning.into());
    }

    pub(super) fn record(&self, update: impl FnOnce(&mut Statistics)) {
        update(&mut lock(&self.shared.report).statistics);
    }

    pub(super) fn record_time(&self, node: usize, time: Duration) {
        self.record(|statistics| *statistics.node_times.entry(self.plan.nodes[node].id).or_default() += time);
    }

    /// Takes over the warnings and statistics of another run, and gives its results.
    pub(crate) fn absorb(&self, answer: super::Answer) -> Vec<Matrix> {
        lock(&self.shared.report).add(answer.report);
        answer.results
    }

    pub(super) fn take_report(&self) -> Report {
        std::mem::take(&mut lock(&self.shared.report))
    }

    /// Counts memory that is about to be allocated, until the current task ends.
    pub(crate) fn reserve(&self, items: usize, bytes_each: usize) -> Result<()> {
        let (bytes, budget) =
            (items.saturating_mul(bytes_each), self.executor.memory_budget.min(isize::MAX as usize));
        let within_budget = |used: usize| used.checked_add(bytes).filter(|&needed| needed <= budget);
        let reserved =
            self.shared.bytes_in_use.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_budget);
        reserved.map(drop).map_err(|used| Error::Memory { needed: used.saturating_add(bytes), budget })
    }

    /// Fails if this much more would not fit, without counting it.
    pub(super) fn fits(&self, items: usize, bytes_each: usize) -> Result<()> {
        let (needed, budget) = (
            self.bytes_in_use().saturating_add(items.saturating_mul(bytes_each)),
            self.executor.memory_budget,
        );
        if needed <= budget { Ok(()) } else { Err(Error::Memory { needed, budget }) }
    }

    pub(super) fn bytes_in_use(&self) -> usize {
        self.shared.bytes_in_use.load(Ordering::Relaxed)
    }

    /// Forgets the reservations of finished tasks.
    pub(super) fn set_bytes_in_use(&self, bytes: usize) {
        self.shared.bytes_in_use.store(bytes, Ordering::Relaxed);
    }

    /// Rows without points.
    pub(crate) fn matrix(&self, labels: LabelTable, grid: Grid) -> Result<Matrix> {
        self.reserve(labels.len(), Matrix::bytes_per_row(grid))?;
        let values = self.pool().take_buffer(labels.len() * grid.points());
        Ok(Matrix::new(labels, grid, values))
    }

    /// Adds rows without points to `matrix`.
    pub(crate) fn append_rows<'m>(&self, matrix: &'m mut Matrix, labels: LabelTable) -> Result<RowsMut<'m>> {
        let first = matrix.len();
        if first == 0 {
            *matrix = self.matrix(labels, matrix.grid())?;
        } else {
            self.reserve(labels.len(), Matrix::bytes_per_row(matrix.grid()))?;
            matrix.append_rows(labels);
        }
        Ok(matrix.rows_mut(first..matrix.len()))
    }

    /// The matrix to change: itself if no other task holds it, else a copy.
    pub(super) fn own(&self, shared: Arc<Matrix>) -> Result<Matrix> {
        Arc::try_unwrap(shared).or_else(|shared| {
            self.map_rows(shared.labels.clone(), shared.grid(), |row, mut out| {
                Ok(out.copy_from(shared.row(row))?)
            })
        })
    }

    /// A matrix whose rows `write` fills in parallel.
    pub(super) fn map_rows(
        &self,
        labels: LabelTable,
        grid: Grid,
        write: impl Fn(usize, PointsMut<'_>) -> Result<()> + Sync,
    ) -> Result<Matrix> {
        let mut matrix = self.matrix(labels, grid)?;
        let chunk = self.chunk_len(matrix.len(), matrix.len() * grid.points());
        let (firsts, mut rows) = ((0..matrix.len()).step_by(chunk), matrix.all_rows_mut());
        let chunks = firsts.map(|first| (first, rows.split_off(chunk))).collect();
        self.for_each(chunks, |(first, rows)| {
            (first..).zip(rows).try_for_each(|(row, out)| write(row, out))
        })?;
        Ok(matrix)
    }

    pub(super) fn threads(&self) -> usize {
        self.executor.threads()
    }

    /// How many of `items`, which together are this much `work`, make one task.
    pub(crate) fn chunk_len(&self, items: usize, work: usize) -> usize {
        let task_work = (work / (16 * self.threads())).clamp(LEAST_TASK_WORK, MOST_TASK_WORK);
        items.div_ceil(work.div_ceil(task_work).max(1)).max(1)
    }

    /// Runs a task per item, and gives their results in order.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let checked = |item| self.check().and_then(|()| task(item));
        if items.len() < 2 || self.threads() == 1 {
            return items.into_iter().map(checked).collect();
        }
        // Tasks are coarse already, and rayon's own batches would leave a thread idle at the end.
        items.into_par_iter().with_max_len(1).map(checked).collect()
    }

    pub(crate) fn for_each<T: Send>(
        &self,
        items: Vec<T>,
        task: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        self.map(items, task).map(drop)
    }
}
