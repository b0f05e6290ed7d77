//! Evaluating one piece of a stage, so that a unit's failure is its own. [`program`](super::program) defines
//! the words.
//!
//! The units of a piece are first tried in one run, which shares their scans. If that fails, each is tried
//! alone, and then point by point.

use std::collections::BTreeSet;

use windrow_kernels::{Grid, TimeUnit};

use super::budget::Budget;
use super::program::{Method, Program, Stage};
use super::record::{Failures, Outcome, Role, Stored, store_points, with_rule_labels};
use super::rules::Rule;
use super::source::{PieceSource, Stores, batch_size};
use super::store::Origin;
use crate::error::{Error, Result};
use crate::exec::{Executor, Inputs, Scanner, Stitcher};
use crate::io::spill::Spill;
use crate::period::Period;
use crate::plan::reach::instant_grid;
use crate::series::Matrix;
use crate::sync::lock;

/// Tells a unit's own failure from one that must end the run, since another run might not have it.
fn outcome<T>(result: Result<T>) -> Result<Outcome<T>> {
    match result {
        Err(error) if error.is_fatal() => Err(error),
        other => Ok(other.map_err(|error| error.to_string())),
    }
}

/// Some units of a stage, each with its times in one piece. The piece `is_output` unless it lies in the
/// warm-up.
pub(super) struct Piece {
    pub(super) units: Vec<(usize, Period)>,
    pub(super) is_output: bool,
}

/// What came of a unit in a piece.
pub(super) enum Evaluated {
    Stored(Stored),
    /// The result of an alerting rule's expression. What it records depends on all earlier pieces.
    Condition(Matrix, Failures),
}

pub(super) struct Evaluator<'a> {
    pub(super) rules: &'a [Rule],
    pub(super) program: &'a Program,
    pub(super) stores: &'a Stores<'a>,
    pub(super) executor: &'a Executor,
    pub(super) warnings: std::sync::Mutex<BTreeSet<String>>,
}

impl Evaluator<'_> {
    /// Evaluates and stores `pieces`, and tells what came of each unit in each.
    pub(super) fn run(
        &self,
        stage: &Stage,
        spill: &Spill,
        pieces: &[Piece],
    ) -> Result<Vec<Vec<Outcome<Evaluated>>>> {
        let budget = Budget::of(self.executor);
        match stage.method {
            Method::Spans { scan, .. } => {
                pieces.iter().map(|piece| self.span(stage, scan, spill, piece, budget)).collect()
            }
            _ => budget.map(pieces, |piece, bytes| self.chunk(stage, spill, piece, bytes)),
        }
    }

    /// Evaluates and stores a piece of at most one chunk, within a budget of `bytes`.
    fn chunk(
        &self,
        stage: &Stage,
        spill: &Spill,
        piece: &Piece,
        bytes: usize,
    ) -> Result<Vec<Outcome<Evaluated>>> {
        let Some(grid) = grid_of(stage, &piece.units) else { return Ok(Vec::new()) };
        let source = PieceSource::new(self.stores, self.program, &piece.units, bytes);
        let together = match stage.method {
            Method::Points => None,
            _ => outcome(self.together(piece.units.iter().map(|unit| unit.0), &source, grid, bytes))?.ok(),
        };
        drop(source);
        let labelled = together.into_iter().flatten().zip(&piece.units);
        let mut whole: Vec<_> =
            labelled.map(|(matrix, &(unit, _))| self.labelled(unit, matrix).ok()).collect();
        whole.resize_with(piece.units.len(), || None);
        let mut held: usize = whole.iter().flatten().map(Matrix::bytes).sum();
        // Nothing is stored before all are evaluated, since a piece that runs out of memory is tried again.
        let mut results = Vec::new();
        for (&unit, whole) in piece.units.iter().zip(whole) {
            results.push(match whole {
                Some(matrix) => Ok((matrix, Failures::default())),
                None => (self.alone(stage, unit, bytes.saturating_sub(2 * held))?)
                    .inspect(|(matrix, _)| held += matrix.bytes()),
            });
        }
        let stored = piece.units.iter().zip(results).map(|(&(unit, _), result)| match result {
            Ok((matrix, failures)) => self.settle(unit, spill, piece.is_output, matrix, failures).map(Ok),
            Err(reason) => Ok(Err(reason)),
        });
        stored.collect()
    }

    /// One evaluation of a unit.
    pub(super) fn instant(
        &self,
        source: &dyn Scanner,
        unit: usize,
        time: i64,
        bytes: usize,
    ) -> Result<Outcome<Matrix>> {
        self.labelled_result(unit, source, instant_grid(time)?, bytes)
    }

    fn labelled_result(
        &self,
        unit: usize,
        source: &dyn Scanner,
        grid: Grid,
        bytes: usize,
    ) -> Result<Outcome<Matrix>> {
        let results = outcome(self.together([unit], source, grid, bytes))?;
        Ok(results.and_then(|mut results| self.labelled(unit, results.remove(0))))
    }

    fn labelled(&self, unit: usize, matrix: Matrix) -> Outcome<Matrix> {
        match self.rules.get(unit).filter(|rule| !rule.is_alert()) {
            Some(rule) => with_rule_labels(matrix, &rule.definition),
            None => Ok(matrix),
        }
    }

    /// Evaluates and stores a piece of long rollups, a batch of series at a time. All its input would not fit
    /// in memory, and a rollup needs only one series at once.
    fn span(
        &self,
        stage: &Stage,
        scan: usize,
        spill: &Spill,
        piece: &Piece,
        budget: Budget,
    ) -> Result<Vec<Outcome<Evaluated>>> {
        let Some(grid) = grid_of(stage, &piece.units) else { return Ok(Vec::new()) };
        let selected =
            PieceSource::new(self.stores, self.program, &piece.units, budget.bytes).select(scan)?;
        let size = batch_size(&selected, budget.bytes_each());
        let batches = selected.batches(size, grid.points().saturating_mul(piece.units.len()));
        let failures = budget.map(&batches, |batch, bytes| {
            let (series, _) = selected.load(batch.clone())?;
            let each = piece.units.iter().map(|unit| outcome(self.together([unit.0], &series, grid, bytes)));
            let results = each.collect::<Result<Vec<_>>>()?;
            let failures = piece.units.iter().zip(results).map(|(&(unit, _), result)| {
                result.iter().flatten().try_for_each(|matrix| {
                    self.store(unit, spill, piece.is_output, matrix, Failures::default()).map(drop)
                })?;
                Ok(result.err())
            });
            failures.collect::<Result<Vec<_>>>()
        })?;
        let first_failure = |nth: usize| failures.iter().find_map(|batch| batch[nth].clone());
        Ok((0..piece.units.len())
            .map(|nth| first_failure(nth).map_or_else(|| Ok(Evaluated::Stored(Stored::default())), Err))
            .collect())
    }

    /// Stores a result, unless it is an alerting rule's.
    pub(super) fn settle(
        &self,
        unit: usize,
        spill: &Spill,
        is_output: bool,
        matrix: Matrix,
        failures: Failures,
    ) -> Result<Evaluated> {
        if self.rules.get(unit).is_some_and(Rule::is_alert) {
            return Ok(Evaluated::Condition(matrix, failures));
        }
        self.store(unit, spill, is_output, &matrix, failures).map(Evaluated::Stored)
    }

    /// The origin of a unit's samples, given whether their time is part of the output.
    pub(super) fn origin(&self, unit: usize, is_output: bool) -> Origin {
        Origin::Unit(unit, is_output && self.rules.get(unit).is_none_or(|rule| !rule.definition.is_unwritten))
    }

    pub(super) fn store(
        &self,
        unit: usize,
        spill: &Spill,
        is_output: bool,
        matrix: &Matrix,
        failures: Failures,
    ) -> Result<Stored> {
        let store = self.stores.of(unit);
        let appender = store.appender(spill, self.origin(unit, is_output), TimeUnit::Milliseconds);
        let role = match self.program.units[unit].method {
            _ if self.program.is_rule(unit) => Role::Rule,
            Method::Spans { .. } => Role::Rollup,
            _ => Role::Subquery,
        };
        store_points(matrix, failures, store, appender, role)
    }

    /// Evaluates `units` in one run of the executor, and gives a matrix for each.
    fn together(
        &self,
        units: impl IntoIterator<Item = usize>,
        source: &dyn Scanner,
        grid: Grid,
        bytes: usize,
    ) -> Result<Vec<Matrix>> {
        // The rest is for the source, and for what the executor does not count.
        let executor = self.executor.clone().memory_budget(bytes / 2);
        let roots: Vec<usize> = units.into_iter().map(|unit| self.program.units[unit].root).collect();
        let answer = executor.run_nodes(&self.program.plan, &roots, Inputs::new(source), grid)?;
        lock(&self.warnings).extend(answer.warnings().map(str::to_owned));
        Ok(answer.into_results())
    }

    /// Evaluates one unit by itself.
    ///
    /// A range fails as a whole, and also where no instant query would, if series with equal labels follow
    /// each other. So after a failure it goes point by point, and a rule loses only the points that fail.
    fn alone(
        &self,
        stage: &Stage,
        unit: (usize, Period),
        bytes: usize,
    ) -> Result<Outcome<(Matrix, Failures)>> {
        let Some(grid) = stage.cadence.grid(unit.1) else { return Ok(Err("it has no time".to_owned())) };
        let source = PieceSource::new(self.stores, self.program, &[unit], bytes);
        let looks_ahead = stage.method == Method::Points;
        if !looks_ahead && let Ok(matrix) = self.labelled_result(unit.0, &source, grid, bytes)? {
            return Ok(Ok((matrix, Failures::default())));
        }
        let executor = self.executor.clone().memory_budget(bytes / 4);
        let mut failures = Failures::default();
        let mut instant = |point: usize, time: i64| {
            let result = if looks_ahead {
                self.instant(&source.as_of(unit.0, time, &BTreeSet::new()), unit.0, time, bytes / 2)
            } else {
                self.instant(&source, unit.0, time, bytes / 2)
            };
            match result? {
                Ok(matrix) => return Ok(Some(matrix)),
                Err(reason) => failures.add(point, time, &reason),
            }
            // A hole in a lifted unit would change its readers' answers unnoticed.
            let is_broken = failures.points.len() == grid.points() && !self.program.units[unit.0].feeds_state;
            if !self.program.is_rule(unit.0) || is_broken {
                return Err(Error::Value(failures.first.clone().unwrap_or_default()));
            }
            Ok(None)
        };
        let root = self.program.units[unit.0].root;
        let stitched = outcome(executor.with_context(&self.program.plan, grid, |context| {
            Stitcher::default().each_point(context, root, grid, &mut instant)
        }))?;
        Ok(stitched.map(|matrix| (matrix, failures)))
    }
}

fn grid_of(stage: &Stage, units: &[(usize, Period)]) -> Option<Grid> {
    stage.cadence.grid(units.iter().map(|&(_, times)| times).reduce(Period::hull)?)
}
