//! Computing the edge points of series of which some shard has sent pane states.

use windrow_kernels::mixed::MixedBuffer;
use windrow_kernels::{Dialect, TimeUnit};

use super::panes::EdgePanes;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::fold::Fold;
use crate::exec::read::TaskOutput;
use crate::labels::{LabelTable, TableBuilder, goes_with_name};
use crate::plan::lower::{Schedule, TaskId};
use crate::series::{JoinedSeries, Matrix, Span, conflict_error};

/// Takes series for one rollup task, and for the aggregations that are folded into it.
pub(super) struct PaneReceiver<'a> {
    panes: EdgePanes<'a>,
    /// The aggregations that are folded into the rollup, each with its task.
    folds: Vec<(TaskId, Fold)>,
    /// The points of each series, if the plan needs them.
    rows: Option<Matrix>,
}

impl<'a> PaneReceiver<'a> {
    pub(super) fn new(context: Context<'_>, schedule: &Schedule, panes: EdgePanes<'a>) -> Result<Self> {
        let task = panes.edges.task;
        let mut folds = Vec::new();
        for path in &task.folds {
            let node = &context.plan.nodes[schedule.tasks[path.aggregation].node];
            let Some(fold) = Fold::new(&node.op, node.dialect, task.grid) else {
                return Err(Error::plan(node.id, "it has no accumulator"));
            };
            folds.push((path.aggregation, fold));
        }
        Ok(Self { panes, folds, rows: (task.uses > 0).then(|| Matrix::empty(task.grid)) })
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
        let memory = context.memory.new_account();
        let grid = self.panes.edges.task.grid;
        let batch_context = Context { memory: &memory, ..context };
        let results = batch_context.map_mixed_rows(result_labels, grid, span, |row, out| {
            let mut copy = MixedBuffer::new();
            let samples = context.duplicates.deduplicate_mixed(series[row].samples(unit)?, &mut copy);
            let samples = samples.map_err(|time| conflict_error(labels.row(row), time, unit))?;
            self.panes.evaluate(&series[row].panes, samples, series[row].lifetime(), out)
        })?;
        for (_, fold) in &mut self.folds {
            fold.add_matrix(context, &results)?;
        }
        if let Some(rows) = &mut self.rows {
            context.memory.reserve(1, results.bytes())?;
            rows.append(&results);
        }
        context.recycle(results);
        Ok(())
    }

    pub(super) fn into_outputs(self) -> Vec<(TaskId, TaskOutput)> {
        let folds = self.folds.into_iter().map(|(task, fold)| (task, TaskOutput::Fold(Box::new(fold))));
        let rows =
            self.rows.map(|rows| (self.panes.edges.task.id, TaskOutput::Rows { rows, may_collide: false }));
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
