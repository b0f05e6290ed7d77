//! Evaluating one slice of a stage, so that a producer's failure is its own. [`program`](super::program) and
//! [`demand`](super::demand) define the words.
//!
//! The producers of a slice are first tried in one run, which shares their scans. If that fails, each is
//! tried alone, and then point by point.

use std::collections::BTreeSet;
use std::sync::Mutex;

use windrow_kernels::{Grid, TimeUnit};

use super::budget::ParallelBudget;
use super::ids::ProducerId;
use super::program::{Program, Stage, Strategy};
use super::record::{FailedEvaluations, Outcome, Role, StoredSlice, store_points, with_rule_labels};
use super::rules::{Rule, Rules};
use super::source::{SliceSource, Stores, batch_size};
use super::store::SampleOrigin;
use crate::error::{Error, Result};
use crate::exec::{Executor, RunSources, Scanner, Stitcher};
use crate::io::spill::Spill;
use crate::period::Period;
use crate::plan::NodeIndex;
use crate::plan::reach::instant_grid;
use crate::series::Matrix;
use crate::sync::lock;

/// Tells a producer's own failure from one that must end the run, since another run might not have it.
fn outcome<T>(result: Result<T>) -> Result<Outcome<T>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) if error.is_fatal() => Err(error),
        Err(error) => Ok(Err(error.to_string())),
    }
}

/// What a stage has to evaluate in one slice of time.
pub(super) struct StageSlice {
    /// Some producers of the stage, each with its times in the slice.
    pub(super) producers: Vec<(ProducerId, Period)>,
    /// False if the slice lies in the warm-up.
    pub(super) is_output: bool,
}

impl StageSlice {
    fn producer_ids(&self) -> impl Iterator<Item = ProducerId> {
        self.producers.iter().map(|&(producer, _)| producer)
    }

    /// The times at which any of its producers is evaluated.
    fn grid(&self, stage: &Stage) -> Option<Grid> {
        stage.cadence.grid(Period::around(self.producers.iter().map(|&(_, times)| times))?)
    }
}

/// What came of a producer in a slice.
pub(super) enum Evaluated {
    Stored(StoredSlice),
    /// The result of an alerting rule's expression. What the rule records depends on all earlier slices.
    Condition(Matrix, FailedEvaluations),
}

pub(super) struct SliceEvaluator<'a> {
    pub(super) rules: &'a Rules,
    pub(super) program: &'a Program,
    pub(super) stores: &'a Stores<'a>,
    pub(super) executor: &'a Executor,
    pub(super) warnings: Mutex<BTreeSet<String>>,
}

impl SliceEvaluator<'_> {
    /// Evaluates and stores `slices`, and tells what came of each producer in each.
    pub(super) fn run(
        &self,
        stage: &Stage,
        spill: &Spill,
        slices: &[StageSlice],
    ) -> Result<Vec<Vec<Outcome<Evaluated>>>> {
        let budget = ParallelBudget::of(self.executor);
        match stage.strategy {
            Strategy::LongRollup { scan, .. } => {
                slices.iter().map(|slice| self.run_long_rollups(stage, scan, spill, slice, budget)).collect()
            }
            _ => budget.map(slices, |slice, bytes| self.run_chunk(stage, spill, slice, bytes)),
        }
    }

    /// Evaluates and stores a slice of at most one chunk, within a budget of `bytes`.
    fn run_chunk(
        &self,
        stage: &Stage,
        spill: &Spill,
        slice: &StageSlice,
        bytes: usize,
    ) -> Result<Vec<Outcome<Evaluated>>> {
        let Some(grid) = slice.grid(stage) else { return Ok(Vec::new()) };
        let shared_results = self.try_together(stage, slice, grid, bytes)?;
        let mut held_bytes: usize = shared_results.iter().flatten().map(Matrix::bytes).sum();
        // Nothing is stored before all are evaluated, since a slice that runs out of memory is tried again.
        let mut results = Vec::new();
        for (&(producer, times), shared_result) in slice.producers.iter().zip(shared_results) {
            if let Some(matrix) = shared_result {
                results.push(Ok((matrix, FailedEvaluations::default())));
                continue;
            }
            let result = self.evaluate_alone(stage, producer, times, bytes.saturating_sub(2 * held_bytes))?;
            if let Ok((matrix, _)) = &result {
                held_bytes += matrix.bytes();
            }
            results.push(result);
        }
        let mut outcomes = Vec::new();
        for (producer, result) in slice.producer_ids().zip(results) {
            outcomes.push(match result {
                Ok((matrix, failures)) => {
                    Ok(self.store_unless_alert(producer, spill, slice.is_output, matrix, failures)?)
                }
                Err(reason) => Err(reason),
            });
        }
        Ok(outcomes)
    }

    /// The result of each producer of a slice, from one run of them all. It is `None` for those that have to
    /// be evaluated alone.
    fn try_together(
        &self,
        stage: &Stage,
        slice: &StageSlice,
        grid: Grid,
        bytes: usize,
    ) -> Result<Vec<Option<Matrix>>> {
        let mut results = Vec::new();
        if stage.strategy != Strategy::ByPoint {
            let source = SliceSource::new(self.stores, self.program, &slice.producers, bytes);
            let matrices = outcome(self.execute(slice.producer_ids(), &source, grid, bytes))?;
            drop(source);
            for (producer, matrix) in slice.producer_ids().zip(matrices.unwrap_or_default()) {
                results.push(self.with_labels(producer, matrix).ok());
            }
        }
        results.resize_with(slice.producers.len(), || None);
        Ok(results)
    }

    /// Evaluates one producer by itself.
    ///
    /// A range fails as a whole, and also where no instant query would, if series with equal labels follow
    /// each other. So after a failure it goes point by point, and a rule loses only the points that fail.
    fn evaluate_alone(
        &self,
        stage: &Stage,
        producer: ProducerId,
        times: Period,
        bytes: usize,
    ) -> Result<Outcome<(Matrix, FailedEvaluations)>> {
        let Some(grid) = stage.cadence.grid(times) else { return Ok(Err("it has no time".to_owned())) };
        let source = SliceSource::new(self.stores, self.program, &[(producer, times)], bytes);
        let looks_ahead = stage.strategy == Strategy::ByPoint;
        if !looks_ahead && let Ok(matrix) = self.evaluate_range(&source, producer, grid, bytes)? {
            return Ok(Ok((matrix, FailedEvaluations::default())));
        }
        let executor = self.executor.clone().memory_budget(bytes / 4);
        let mut failures = FailedEvaluations::default();
        let mut evaluate_point = |point: usize, time: i64| {
            let result = if looks_ahead {
                self.evaluate_instant(
                    &source.as_of(producer, time, &BTreeSet::new()),
                    producer,
                    time,
                    bytes / 2,
                )
            } else {
                self.evaluate_instant(&source, producer, time, bytes / 2)
            };
            match result? {
                Ok(matrix) => return Ok(Some(matrix)),
                Err(reason) => failures.add(point, time, &reason),
            }
            // A hole in a hoisted expression would change its readers' answers unnoticed.
            let is_hoisted = !self.program.is_rule(producer);
            let has_all_failed = failures.points.len() == grid.points();
            if is_hoisted || (has_all_failed && !self.program.producers[producer].feeds_state) {
                return Err(Error::Value(failures.first.clone().unwrap_or_default()));
            }
            Ok(None)
        };
        let root = self.program.producers[producer].root;
        let stitched = outcome(executor.with_context(&self.program.plan, grid, |context| {
            Stitcher::default().each_point(context, root, grid, &mut evaluate_point)
        }))?;
        Ok(stitched.map(|matrix| (matrix, failures)))
    }

    /// Evaluates and stores a slice of long rollups, a batch of series at a time. All its input would not fit
    /// in memory, and a rollup needs only one series at once.
    fn run_long_rollups(
        &self,
        stage: &Stage,
        scan: NodeIndex,
        spill: &Spill,
        slice: &StageSlice,
        budget: ParallelBudget,
    ) -> Result<Vec<Outcome<Evaluated>>> {
        let Some(grid) = slice.grid(stage) else { return Ok(Vec::new()) };
        let source = SliceSource::new(self.stores, self.program, &slice.producers, budget.bytes);
        let selection = source.select(scan)?;
        let points_per_series = grid.points().saturating_mul(slice.producers.len());
        let batches = selection.batches(batch_size(&selection, budget.bytes_each()), points_per_series);
        let failures_by_batch = budget.map(&batches, |batch, bytes| {
            let series = selection.load(batch.clone())?.series;
            self.run_batch(&series, spill, slice, grid, bytes)
        })?;
        let outcome_of =
            |nth: usize| match failures_by_batch.iter().find_map(|failures| failures[nth].clone()) {
                Some(reason) => Err(reason),
                None => Ok(Evaluated::Stored(StoredSlice::default())),
            };
        Ok((0..slice.producers.len()).map(outcome_of).collect())
    }

    /// Evaluates and stores the long rollups of a slice on one batch. Gives the failure of each, if any.
    fn run_batch(
        &self,
        batch: &dyn Scanner,
        spill: &Spill,
        slice: &StageSlice,
        grid: Grid,
        bytes: usize,
    ) -> Result<Vec<Option<String>>> {
        // Nothing is stored before all are evaluated, since a batch that runs out of memory is tried again.
        let mut results = Vec::new();
        for producer in slice.producer_ids() {
            results.push(outcome(self.execute([producer], batch, grid, bytes))?);
        }
        let mut failures = Vec::new();
        for (producer, result) in slice.producer_ids().zip(results) {
            if let Ok(matrices) = &result {
                self.store(producer, spill, slice.is_output, &matrices[0], FailedEvaluations::default())?;
            }
            failures.push(result.err());
        }
        Ok(failures)
    }

    /// One evaluation of a producer, with its rule's labels.
    pub(super) fn evaluate_instant(
        &self,
        source: &dyn Scanner,
        producer: ProducerId,
        time: i64,
        bytes: usize,
    ) -> Result<Outcome<Matrix>> {
        self.evaluate_range(source, producer, instant_grid(time)?, bytes)
    }

    /// The evaluations of a producer on `grid`, with its rule's labels.
    fn evaluate_range(
        &self,
        source: &dyn Scanner,
        producer: ProducerId,
        grid: Grid,
        bytes: usize,
    ) -> Result<Outcome<Matrix>> {
        let results = outcome(self.execute([producer], source, grid, bytes))?;
        Ok(results.and_then(|mut results| self.with_labels(producer, results.remove(0))))
    }

    /// Evaluates `producers` in one run of the executor, and gives a matrix for each.
    fn execute(
        &self,
        producers: impl IntoIterator<Item = ProducerId>,
        source: &dyn Scanner,
        grid: Grid,
        bytes: usize,
    ) -> Result<Vec<Matrix>> {
        // The other half is for the source, and for what the executor does not count.
        let executor = self.executor.clone().memory_budget(bytes / 2);
        let roots: Vec<NodeIndex> = producers.into_iter().map(|id| self.program.producers[id].root).collect();
        let answer = executor.run_nodes(&self.program.plan, &roots, RunSources::new(source), grid)?;
        lock(&self.warnings).extend(answer.warnings().map(str::to_owned));
        Ok(answer.into_results())
    }

    fn rule_of(&self, producer: ProducerId) -> Option<&Rule> {
        Some(&self.rules[self.program.producers[producer].rule?])
    }

    /// Gives the result of a recording rule the rule's name and labels. Any other result stays as it is.
    fn with_labels(&self, producer: ProducerId, matrix: Matrix) -> Outcome<Matrix> {
        match self.rule_of(producer) {
            Some(rule) if !rule.is_alert() => with_rule_labels(matrix, &rule.definition),
            _ => Ok(matrix),
        }
    }

    pub(super) fn store_unless_alert(
        &self,
        producer: ProducerId,
        spill: &Spill,
        is_output: bool,
        matrix: Matrix,
        failures: FailedEvaluations,
    ) -> Result<Evaluated> {
        if self.rule_of(producer).is_some_and(Rule::is_alert) {
            return Ok(Evaluated::Condition(matrix, failures));
        }
        self.store(producer, spill, is_output, &matrix, failures).map(Evaluated::Stored)
    }

    pub(super) fn store(
        &self,
        producer: ProducerId,
        spill: &Spill,
        is_output: bool,
        matrix: &Matrix,
        failures: FailedEvaluations,
    ) -> Result<StoredSlice> {
        let store = self.stores.of(producer);
        let appender = store.appender(spill, self.origin(producer, is_output), TimeUnit::Milliseconds);
        let role = match self.program.producers[producer].strategy {
            _ if self.program.is_rule(producer) => Role::Rule,
            Strategy::LongRollup { .. } => Role::Rollup,
            _ => Role::Subquery,
        };
        store_points(matrix, failures, store, appender, role)
    }

    /// The origin of a producer's samples, given whether their time is part of the output.
    pub(super) fn origin(&self, producer: ProducerId, is_output: bool) -> SampleOrigin {
        let is_unwritten = self.rule_of(producer).is_some_and(|rule| rule.definition.is_unwritten);
        SampleOrigin::Producer { producer, is_written: is_output && !is_unwritten }
    }
}
