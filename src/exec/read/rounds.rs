//! Evaluating the series of a batch in *rounds*: as many series at a time as give about [`ROUND_POINTS`]
//! results.

use std::ops::Range;

use windrow_kernels::mixed::HistogramPoints;

use super::batch::Batch;
use super::evaluator::{RollupEvaluator, write_row};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::histograms::HistogramRows;
use crate::series::{Matrix, Span};

/// A round has about this many points, so that it stays in the last-level cache.
const ROUND_POINTS: usize = 1 << 20;

/// Some series of one batch, and the rollups to evaluate on them. A round is a range of positions in `rows`.
pub(super) struct Rounds<'a> {
    context: Context<'a>,
    batch: &'a Batch<'a>,
    rows: &'a [u32],
    evaluators: &'a [RollupEvaluator<'a>],
    /// For each evaluator, the span of each of `rows`.
    spans: Vec<Vec<Span>>,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(
        context: Context<'a>,
        batch: &'a Batch<'a>,
        rows: &'a [u32],
        evaluators: &'a [RollupEvaluator<'a>],
    ) -> Self {
        let spans_of =
            |evaluator: &RollupEvaluator<'_>| rows.iter().map(|&row| evaluator.span(row)).collect();
        Self { context, batch, rows, evaluators, spans: evaluators.iter().map(spans_of).collect() }
    }

    /// The round that begins at `first`. It has at least a series for each thread, if that many are left. The
    /// results of an evaluator that `is_kept` anyway do not count towards its size.
    pub(super) fn starting_at(&self, first: usize, is_kept: impl Fn(usize) -> bool) -> Range<usize> {
        let counted = (0..self.spans.len()).filter(|&evaluator| !is_kept(evaluator));
        let counted_spans: Vec<&Vec<Span>> = counted.map(|evaluator| &self.spans[evaluator]).collect();
        let min_end = first + self.context.workers.threads();
        let mut points = 0;
        for nth in first..self.rows.len() {
            for spans in &counted_spans {
                points += self.evaluators[0].weight(self.rows[nth], spans[nth]) + 1;
            }
            if points > ROUND_POINTS && nth >= min_end {
                return first..nth;
            }
        }
        first..self.rows.len()
    }

    /// A matrix for each evaluator, with the results of the series of `round`.
    pub(super) fn evaluate(&self, context: Context<'_>, round: Range<usize>) -> Result<Vec<Matrix>> {
        let Self { batch, evaluators, .. } = *self;
        let rows = &self.rows[round.clone()];
        let mut matrices = Vec::new();
        for (RollupEvaluator { kernel, .. }, spans) in evaluators.iter().zip(&self.spans) {
            let labels = batch.labels.take(rows, |name| kernel.keeps(name));
            matrices.push(context.matrix(labels, kernel.grid, &spans[round.clone()])?);
        }
        let points_each: usize = matrices.iter().map(Matrix::points_each).sum();
        let work_each = evaluators[0].work_each().max(batch.samples_each() + points_each);
        let morsel_len = context.workers.morsel_len(rows.len(), rows.len().saturating_mul(work_each));

        // A morsel has some of the series, and their rows in each matrix.
        let mut outputs: Vec<_> = matrices.iter_mut().map(Matrix::all_rows_mut).collect();
        let morsels = rows.chunks(morsel_len).map(|rows| {
            let outputs: Vec<_> = outputs.iter_mut().map(|out| out.split_off(morsel_len)).collect();
            (rows, outputs)
        });
        let collected: Vec<HistogramRows> = evaluators.iter().map(|_| HistogramRows::default()).collect();
        let dialect = evaluators[0].kernel.dialect;
        context.workers.for_each(morsels.enumerate().collect(), |(morsel, (rows, mut outputs))| {
            let mut histograms = vec![HistogramPoints::new(); evaluators.len()];
            context.workers.pool().with_worker(|worker| {
                let mut cursor = batch.cursor(context, dialect, points_each, &mut worker.copies);
                let scratch = &mut worker.scratch;
                for (nth, &row) in rows.iter().enumerate() {
                    let next = rows.get(nth + 1).copied().unwrap_or(row);
                    let outputs = outputs.iter_mut().filter_map(Iterator::next);
                    write_row(evaluators, [row, next], outputs, &mut histograms, &mut cursor, scratch)?;
                    if batch.is_mixed(context, row) {
                        for (collected, histograms) in collected.iter().zip(&histograms) {
                            collected.add(context.memory, morsel * morsel_len + nth, histograms)?;
                        }
                    }
                }
                Ok(())
            })
        })?;
        for (collected, matrix) in collected.iter().zip(&mut matrices) {
            collected.give_to(matrix);
        }
        Ok(matrices)
    }
}
