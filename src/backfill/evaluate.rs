//! Evaluating one piece of a stage, so that a unit's failure is its own.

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
use crate::time::format_time;

/// Tells a unit's own failure from one that must end the run, since another run might not have it.
fn outcome<T>(result: Result<T>) -> Result<Outcome<T>> {
    match result {
        Err(error) if error.is_fatal() => Err(error),
        other => Ok(other.map_err(|error| error.to_string())),
    }
}

/// Some units of a stage, each with its times in one piece.
pub(super) struct Piece {
    pub(super) units: Vec<(usize, Period)>,
    pub(super) is_output: bool,
}

pub(super) struct Evaluator<'a> {
    pub(super) rules: &'a [Rule],
    pub(super) program: &'a Program,
    pub(super) stores: &'a Stores,
    pub(super) executor: &'a Executor,
    pub(super) warnings: std::sync::Mutex<std::collections::BTreeSet<String>>,
}

impl Evaluator<'_> {
    /// Evaluates and stores `pieces`, and tells what came of each unit in each.
    pub(super) fn run(
        &self,
        stage: &Stage,
        spill: &Spill,
        pieces: &[Piece],
    ) -> Result<Vec<Vec<Outcome<Stored>>>> {
        let budget = Budget::of(self.executor);
        match stage.method {
            Method::Spans { scan, .. } => {
                pieces.iter().map(|piece| self.span(stage, scan, spill, piece, budget)).collect()
            }
            _ => budget.map(pieces, |piece, bytes| self.chunk(stage, spill, piece, bytes)),
        }
    }

    fn chunk(
        &self,
        stage: &Stage,
        spill: &Spill,
        piece: &Piece,
        bytes: usize,
    ) -> Result<Vec<Outcome<Stored>>> {
        let Some(grid) = grid_of(stage, &piece.units) else { return Ok(Vec::new()) };
        let source = PieceSource::new(self.stores, self.program, &piece.units, bytes);
        let together = match stage.method {
            Method::Points => None,
            _ => outcome(self.together(&piece.units, &source, grid, bytes))?.ok(),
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
            Ok((matrix, failures)) => self.store(unit, spill, piece, &matrix, failures).map(Ok),
            Err(reason) => Ok(Err(reason)),
        });
        stored.collect()
    }

    fn labelled(&self, unit: usize, matrix: Matrix) -> Outcome<Matrix> {
        match self.rules.get(unit) {
            Some(rule) => with_rule_labels(matrix, &rule.definition),
            None => Ok(matrix),
        }
    }

    /// All of a long piece would not fit, and its rollups need only one series at a time.
    fn span(
        &self,
        stage: &Stage,
        scan: usize,
        spill: &Spill,
        piece: &Piece,
        budget: Budget,
    ) -> Result<Vec<Outcome<Stored>>> {
        let Some(grid) = grid_of(stage, &piece.units) else { return Ok(Vec::new()) };
        let selected =
            PieceSource::new(self.stores, self.program, &piece.units, budget.bytes).select(scan)?;
        let size = batch_size(&selected, budget.bytes_each());
        let batches = selected.batches(size, grid.points().saturating_mul(piece.units.len()));
        let failures = budget.map(&batches, |batch, bytes| {
            let (series, _) = selected.load(batch.clone())?;
            let each = piece.units.chunks(1).map(|unit| outcome(self.together(unit, &series, grid, bytes)));
            let results = each.collect::<Result<Vec<_>>>()?;
            let failures = piece.units.iter().zip(results).map(|(&(unit, _), result)| {
                result.iter().flatten().try_for_each(|matrix| {
                    self.store(unit, spill, piece, matrix, Failures::default()).map(drop)
                })?;
                Ok(result.err())
            });
            failures.collect::<Result<Vec<_>>>()
        })?;
        let first_failure = |nth: usize| failures.iter().find_map(|batch| batch[nth].clone());
        Ok((0..piece.units.len())
            .map(|nth| first_failure(nth).map_or_else(|| Ok(Stored::default()), Err))
            .collect())
    }

    fn store(
        &self,
        unit: usize,
        spill: &Spill,
        piece: &Piece,
        matrix: &Matrix,
        failures: Failures,
    ) -> Result<Stored> {
        let (store, origin) = (self.stores.of(unit), Origin::Unit(unit, piece.is_output));
        let appender = store.appender(spill, origin, TimeUnit::Milliseconds);
        let role = match self.program.units[unit].method {
            _ if self.program.is_rule(unit) => Role::Rule,
            Method::Spans { .. } => Role::Rollup,
            _ => Role::Subquery,
        };
        store_points(matrix, failures, store, appender, role)
    }

    fn together(
        &self,
        units: &[(usize, Period)],
        source: &dyn Scanner,
        grid: Grid,
        bytes: usize,
    ) -> Result<Vec<Matrix>> {
        // The rest is for the source, and for what the executor does not count.
        let executor = self.executor.clone().memory_budget(bytes / 2);
        let roots: Vec<usize> = units.iter().map(|&(unit, _)| self.program.units[unit].root).collect();
        let answer = executor.run_nodes(&self.program.plan, &roots, Inputs::new(source), grid)?;
        lock(&self.warnings).extend(answer.warnings().map(str::to_owned));
        Ok(answer.into_results())
    }

    /// A range fails as a whole, and also where no instant query would, if series with equal labels
    /// follow each other. So after a failure it goes point by point, and a rule loses only those that fail.
    fn alone(
        &self,
        stage: &Stage,
        unit: (usize, Period),
        bytes: usize,
    ) -> Result<Outcome<(Matrix, Failures)>> {
        let Some(grid) = stage.cadence.grid(unit.1) else { return Ok(Err("it has no time".to_owned())) };
        let source_at = |times| PieceSource::new(self.stores, self.program, &[(unit.0, times)], bytes);
        let evaluate = |source: &PieceSource<'_>, grid, bytes| -> Result<Outcome<Matrix>> {
            let results = outcome(self.together(&[unit], source, grid, bytes))?;
            Ok(results.and_then(|mut results| self.labelled(unit.0, results.remove(0))))
        };
        let (whole, looks_ahead) = (source_at(unit.1), stage.method == Method::Points);
        if !looks_ahead && let Ok(matrix) = evaluate(&whole, grid, bytes)? {
            return Ok(Ok((matrix, Failures::default())));
        }
        let executor = self.executor.clone().memory_budget(bytes / 4);
        let mut failures = Failures::default();
        let mut instant = |point: usize, time: i64| {
            let own = looks_ahead.then(|| source_at(Period::at(time)).until(time));
            let reason = match evaluate(own.as_ref().unwrap_or(&whole), instant_grid(time)?, bytes / 2)? {
                Ok(matrix) => return Ok(Some(matrix)),
                Err(reason) => reason,
            };
            failures.points.push(point);
            let first = failures.first.get_or_insert_with(|| format!("at {}: {reason}", format_time(time)));
            // A hole in a lifted unit would change its readers' answers unnoticed.
            if !self.program.is_rule(unit.0) || failures.points.len() == grid.points() {
                return Err(Error::Value(first.clone()));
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
