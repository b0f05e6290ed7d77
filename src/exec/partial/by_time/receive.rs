//! Computing the edge points of series of which some shard has sent pane states.

use windrow_kernels::mixed::MixedBuffer;
use windrow_kernels::{Dialect, TimeUnit};

use super::panes::Panes;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::fold::Fold;
use crate::exec::read::Output;
use crate::labels::{LabelTable, TableBuilder, goes_with_name};
use crate::plan::lower::Schedule;
use crate::series::{JoinedSeries, Matrix, Span, conflict_error};

/// Takes series for one rollup step, and for the aggregations that are folded into it.
pub(super) struct Receiver<'a> {
    panes: Panes<'a>,
    /// The aggregations that are folded into the rollup, each with the position of its step.
    folds: Vec<(usize, Fold)>,
    /// The points of each series, if the plan needs them.
    rows: Option<Matrix>,
}

impl<'a> Receiver<'a> {
    pub(super) fn new(context: Context<'_>, schedule: &Schedule, panes: Panes<'a>) -> Result<Self> {
        let step = panes.edges.step;
        let mut folds = Vec::new();
        for chain in &step.folds {
            let node = &context.plan.nodes[schedule.steps[chain.aggregation].node];
            let fold = Fold::new(&node.op, node.dialect, step.grid);
            folds.push((
                chain.aggregation,
                fold.ok_or_else(|| Error::plan(node.id, "it has no accumulator"))?,
            ));
        }
        Ok(Self { panes, folds, rows: (step.uses > 0).then(|| Matrix::empty(step.grid)) })
    }

    pub(super) fn add(
        &mut self,
        context: Context<'_>,
        series: &[JoinedSeries],
        unit: TimeUnit,
    ) -> Result<()> {
        let labels = labels_of(series)?;
        let keeps_name = self.panes.edges.rollup.keeps_name(Dialect::PromQl);
        let result_labels =
            labels.take(&labels.all_rows(), |name| keeps_name || !goes_with_name(Dialect::PromQl, name));
        let span = |row: usize| Span::of(self.panes.points_of(series[row].lifetime()));
        let memory = context.memory.another();
        let grid = self.panes.edges.step.grid;
        let results = Context { memory: &memory, ..context }.map_mixed_rows(
            result_labels,
            grid,
            span,
            |row, out| {
                let mut copy = MixedBuffer::new();
                let samples = context.duplicates.settle_mixed(series[row].samples(unit)?, &mut copy);
                let samples = samples.map_err(|time| conflict_error(labels.row(row), time, unit))?;
                self.panes.evaluate(&series[row].panes, samples, series[row].lifetime(), out)
            },
        )?;
        for (_, fold) in &mut self.folds {
            fold.add_matrix(context, &results, false)?;
        }
        if let Some(rows) = &mut self.rows {
            context.memory.reserve(1, results.bytes())?;
            rows.append(&results);
        }
        context.recycle(results);
        Ok(())
    }

    pub(super) fn into_outputs(self) -> Vec<(usize, Output)> {
        let folds = self.folds.into_iter().map(|(step, fold)| (step, Output::Fold(Box::new(fold))));
        let rows =
            self.rows.map(|rows| (self.panes.edges.position, Output::Rows { rows, may_collide: false }));
        folds.chain(rows).collect()
    }
}

fn labels_of(series: &[JoinedSeries]) -> Result<LabelTable> {
    let mut labels = TableBuilder::default();
    for series in series {
        labels.push(series.labels())?;
    }
    Ok(labels.finish())
}
