//! Working through a schedule.

use std::sync::Arc;
use std::time::Instant;

use windrow_kernels::{Dialect, Grid, Mode};

use super::schedule::{Method, Schedule, Task};
use super::{Answer, Context, Stitcher, instant_grid, ops, read};
use crate::error::{Error, Result};
use crate::series::Matrix;

/// The results of the tasks that are done and still needed.
pub(super) struct Results {
    /// Each with the number of uses left.
    slots: Vec<Option<(Arc<Matrix>, usize)>>,
    bytes: usize,
}

impl Results {
    pub(super) fn get(&self, task: usize) -> &Arc<Matrix> {
        &self.slots[task].as_ref().expect("the schedule puts a task after its inputs").0
    }

    /// Takes one use. The last leaves the matrix to the taker alone.
    fn take(&mut self, task: usize) -> Arc<Matrix> {
        let matrix = Arc::clone(self.get(task));
        self.slots[task] =
            self.slots[task].take().filter(|&(_, uses)| uses > 1).map(|(matrix, uses)| (matrix, uses - 1));
        self.bytes -= if self.slots[task].is_none() { matrix.bytes() } else { 0 };
        matrix
    }

    fn put(&mut self, task: usize, matrix: Matrix, uses: usize) {
        if uses > 0 {
            self.bytes += matrix.bytes();
            self.slots[task] = Some((Arc::new(matrix), uses));
        }
    }
}

impl Context<'_> {
    pub(crate) fn answer(&self, roots: &[usize]) -> Result<Answer> {
        // A kernel says only that it was interrupted; the context knows why.
        let explain = |error| match error {
            Error::Kernel(windrow_kernels::Error::Interrupted) => self.check().err().unwrap_or(error),
            _ => error,
        };
        self.conclude(self.evaluate(roots, self.query, None).map_err(explain)?, roots)
    }

    /// Makes an answer of the results of `roots`.
    pub(crate) fn conclude(&self, mut results: Vec<Matrix>, roots: &[usize]) -> Result<Answer> {
        for (matrix, &root) in results.iter_mut().zip(roots) {
            matrix.remove_empty_rows();
            if self.plan.nodes[root].dialect == Dialect::MetricsQl {
                ops::expect_distinct_labels(self, matrix)?;
            }
        }
        Ok(Answer { results, report: self.take_report() })
    }

    /// The results of `roots` on `grid`. `refreshing` is computed even if it is a view.
    pub(crate) fn evaluate(
        &self,
        roots: &[usize],
        grid: Grid,
        refreshing: Option<usize>,
    ) -> Result<Vec<Matrix>> {
        let schedule = Schedule::new(self, roots, grid, refreshing)?;
        let tasks = &schedule.tasks;
        let (mut results, outer_bytes) =
            (Results { slots: vec![None; tasks.len()], bytes: 0 }, self.bytes_in_use());
        let folds = read::Folds::find(self.plan, tasks);
        let read_together = |&a: &usize, &b: &usize| {
            tasks[a].origin().is_some()
                && (tasks[a].stage, tasks[a].method) == (tasks[b].stage, tasks[b].method)
        };
        for step in schedule.order.chunk_by(read_together).filter(|step| !folds.is_folded(step[0])) {
            self.check()?;
            if let Some(origin) = tasks[step[0]].origin() {
                let done = read::read(self, origin, step, tasks, &folds, &results)?;
                step.iter()
                    .flat_map(|&task| tasks[task].needs())
                    .for_each(|input| self.recycle(results.take(input)));
                for (task, mut matrix) in done {
                    if folds.is_folded(task) {
                        ops::drop_absent_series(self.plan, tasks[task].node, &mut matrix);
                    }
                    results.put(task, matrix, tasks[task].uses - folds.of(task).len());
                }
            } else {
                let (task, started) = (&tasks[step[0]], Instant::now());
                let matrix =
                    self.compute(task, task.inputs.iter().map(|&input| results.take(input)).collect())?;
                results.put(step[0], matrix, task.uses);
                self.record_time(task.node, started.elapsed());
            }
            self.set_bytes_in_use(outer_bytes + results.bytes);
        }
        schedule.roots.iter().map(|&root| self.own(results.take(root))).collect()
    }

    fn compute(&self, task: &Task, inputs: Vec<Arc<Matrix>>) -> Result<Matrix> {
        match (task.method, self.views) {
            (Method::EachPoint, _) => self.each_point(task),
            (Method::Stored { is_refreshing }, Some(views)) => views.read(
                self,
                task.node,
                task.grid,
                &inputs.iter().map(Arc::as_ref).collect::<Vec<_>>(),
                is_refreshing,
            ),
            _ => ops::compute(self, task.node, task.grid, inputs),
        }
    }

    /// Gives a matrix's memory back, if nobody else holds it.
    pub(super) fn recycle(&self, shared: Arc<Matrix>) {
        Arc::into_inner(shared).into_iter().for_each(|matrix| self.executor.recycle(matrix));
    }

    fn each_point(&self, task: &Task) -> Result<Matrix> {
        let (mut stitcher, mut instant) = (Stitcher::default(), self.clone());
        for (point, time) in task.grid.times().enumerate() {
            (instant.query, instant.mode) = (instant_grid(time)?, Mode::Range);
            let bytes = self.bytes_in_use();
            let results = instant.evaluate(&[task.node], instant.query, Some(task.node))?;
            self.set_bytes_in_use(bytes);
            results.iter().try_for_each(|result| stitcher.add(self, point, result, 0))?;
        }
        stitcher.finish(self, task.node, task.grid)
    }
}
