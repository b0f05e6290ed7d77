//! Evaluating one piece of a stage, so that a unit's failure is its own.

use windrow_kernels::{Grid, TimeUnit};

use super::budget::Budget;
use super::clock::Period;
use super::program::{Method, Program, Stage};
use super::record::{Stored, store_points, with_rule_labels};
use super::rules::Rule;
use super::source::{PieceSource, Stores, batch_size};
use super::store::{Origin, Spill};
use crate::error::{Error, Result};
use crate::exec::{Context, Executor, Stitcher, instant_grid};
use crate::series::{Matrix, Source};
use crate::sync::lock;
use crate::time::format_time;

/// What a unit gave, or why it failed.
pub(super) type Outcome<T> = std::result::Result<T, String>;

/// Tells a unit's own failure from one that must end the run, since another run might not have it.
fn outcome<T>(result: Result<T>) -> Result<Outcome<T>> {
    match result {
        Err(error @ (Error::Io { .. } | Error::Memory { .. } | Error::Cancelled | Error::Deadline)) => {
            Err(error)
        }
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
        let results: Vec<_> = match together {
            Some(results) => results.into_iter().map(Ok).collect(),
            None => {
                let (mut results, mut held) = (Vec::new(), 0);
                for &unit in &piece.units {
                    results.push(self.alone(stage, unit, bytes.saturating_sub(2 * held))?);
                    held += results.iter().last().into_iter().flatten().map(Matrix::bytes).sum::<usize>();
                }
                results
            }
        };
        let stored = piece.units.iter().zip(results).map(|(&(unit, _), result)| {
            let labelled = match self.rules.get(unit) {
                Some(rule) => result.and_then(|matrix| with_rule_labels(matrix, &rule.definition)),
                None => result,
            };
            Ok(match labelled {
                Ok(matrix) => Ok(self.store(unit, spill, piece, &matrix)?),
                Err(reason) => Err(reason),
            })
        });
        stored.collect()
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
                result
                    .iter()
                    .flatten()
                    .try_for_each(|matrix| self.store(unit, spill, piece, matrix).map(drop))?;
                Ok(result.err())
            });
            failures.collect::<Result<Vec<_>>>()
        })?;
        let first_failure = |nth: usize| failures.iter().find_map(|batch| batch[nth].clone());
        Ok((0..piece.units.len())
            .map(|nth| first_failure(nth).map_or_else(|| Ok(Stored::default()), Err))
            .collect())
    }

    fn store(&self, unit: usize, spill: &Spill, piece: &Piece, matrix: &Matrix) -> Result<Stored> {
        let (store, origin) = (self.stores.of(unit), Origin::Unit(unit, piece.is_output));
        let appender = store.appender(spill, origin, TimeUnit::Milliseconds);
        store_points(matrix, store, appender, self.program.is_rule(unit))
    }

    fn together(
        &self,
        units: &[(usize, Period)],
        source: &dyn Source,
        grid: Grid,
        bytes: usize,
    ) -> Result<Vec<Matrix>> {
        // The rest is for the source, and for what the executor does not count.
        let executor = self.executor.clone().memory_budget(bytes / 2);
        let roots: Vec<usize> = units.iter().map(|&(unit, _)| self.program.units[unit].root).collect();
        let answer = Context::new(&executor, &self.program.plan, source, grid).answer(&roots)?;
        lock(&self.warnings).extend(answer.warnings().map(str::to_owned));
        Ok(answer.into_results())
    }

    /// A range fails where no instant query would, if series with equal labels follow each other.
    /// So a failure is confirmed point by point, which also finds its time.
    fn alone(&self, stage: &Stage, unit: (usize, Period), bytes: usize) -> Result<Outcome<Matrix>> {
        let Some(grid) = stage.cadence.grid(unit.1) else { return Ok(Err("it has no time".to_owned())) };
        let source_at = |times| PieceSource::new(self.stores, self.program, &[(unit.0, times)], bytes);
        let (whole, looks_ahead) = (source_at(unit.1), stage.method == Method::Points);
        if !looks_ahead && let Ok(mut results) = outcome(self.together(&[unit], &whole, grid, bytes))? {
            return Ok(Ok(results.remove(0)));
        }
        let executor = self.executor.clone().memory_budget(bytes / 4);
        let (context, mut stitcher) =
            (Context::new(&executor, &self.program.plan, &whole, grid), Stitcher::default());
        for (point, time) in grid.times().enumerate() {
            let own = looks_ahead.then(|| source_at(Period::at(time)).until(time));
            let results =
                self.together(&[unit], own.as_ref().unwrap_or(&whole), instant_grid(time)?, bytes / 2);
            let added = results.and_then(|results| stitcher.add(&context, point, &results[0], 0));
            if let Err(reason) = outcome(added)? {
                return Ok(Err(format!("at {}: {reason}", format_time(time))));
            }
        }
        outcome(stitcher.finish(&context, self.program.units[unit.0].root, grid))
    }
}

fn grid_of(stage: &Stage, units: &[(usize, Period)]) -> Option<Grid> {
    stage.cadence.grid(units.iter().map(|&(_, times)| times).reduce(Period::hull)?)
}
