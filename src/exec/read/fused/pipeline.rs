//! A *pipeline*: the operators that the series of a rollup go through on their way to one aggregation.
//! A series' *partner* is the row that it is matched with on the other side of an operator.

use std::ops::Range;
use std::sync::Arc;

use windrow_kernels::{Dialect, Scratch};

use super::join::Join;
use super::operator::{FusedOperator, LabelState, RowMatches};
use super::pointwise::{Filtered, Map, OfHistogram, RewriteLabels, SetLabel, WithScalar};
use super::subquery::Subquery;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::ops::{Combiner, SetFilter, TaskContext};
use crate::exec::read::batch::Batch;
use crate::exec::read::kernel::Kernel;
use crate::exec::read::seen::SeenSeries;
use crate::exec::resources::RowBuffers;
use crate::exec::results::Results;
use crate::labels::{Groups, LabelTable};
use crate::plan::lower::{ByTask, FusedTask, Task, TaskId};
use crate::plan::{NodeKind, Op};
use crate::series::{Matrix, Span};

pub(in crate::exec::read) struct Pipeline {
    operators: Vec<Box<dyn FusedOperator>>,
    /// Whether labels must not repeat. MetricsQL looks at that only in a query's result.
    checks_labels: bool,
    /// Where there are several batches: the labels so far before each operator, and after the last.
    seen: Vec<SeenSeries>,
}

/// The *results* that a pipeline makes of the series of one batch.
pub(in crate::exec::read) struct ResultMap {
    /// A row for each result.
    pub(in crate::exec::read) labels: LabelTable,
    /// The series that each result comes from, as a position among the mapped rows. These ascend.
    pub(in crate::exec::read) sources: Vec<u32>,
    /// For each operator, the partner of each result. It is empty for an operator without another side.
    partners: Vec<Vec<Option<u32>>>,
}

impl ResultMap {
    /// The results that come from these `sources`.
    pub(in crate::exec::read) fn results_of(&self, sources: Range<usize>) -> Range<usize> {
        let first_of = |source: usize| self.sources.partition_point(|&earlier| (earlier as usize) < source);
        first_of(sources.start)..first_of(sources.end)
    }
}

impl Pipeline {
    /// `rollup` is the task whose series go through the `fused` tasks.
    pub(in crate::exec::read) fn new(
        context: Context<'_>,
        rollup: TaskId,
        fused: &[FusedTask],
        tasks: &ByTask<Task>,
        results: &Results<'_>,
    ) -> Result<Self> {
        let mut operators = Vec::new();
        let mut below = &tasks[rollup];
        let mut checks_labels = context.plan.nodes[below.node].dialect == Dialect::PromQl;
        for task in fused {
            operators.push(new_operator(context, task, below, tasks, results)?);
            below = &tasks[task.id];
            checks_labels |= context.plan.nodes[below.node].dialect == Dialect::PromQl;
        }
        let seen = std::iter::repeat_with(SeenSeries::default).take(operators.len() + 1).collect();
        Ok(Self { operators, checks_labels, seen })
    }

    pub(in crate::exec::read) fn is_empty(&self) -> bool {
        self.operators.is_empty()
    }

    /// Finds the labels and the partners of the results of `rows`, after the rollup of `kernel`.
    pub(in crate::exec::read) fn map_labels(
        &mut self,
        context: Context<'_>,
        batch: &Batch<'_>,
        rows: &[u32],
        kernel: &Kernel,
    ) -> Result<ResultMap> {
        let mut state = LabelState { labels: batch.labels.take(rows, |_| true), may_repeat: false };
        state.remove(|name| !kernel.keeps(name));
        let mut sources = state.labels.all_rows();
        let mut partners: Vec<Vec<Option<u32>>> = Vec::new();
        let mut seen = self.seen.iter_mut();
        for (operator, seen) in self.operators.iter_mut().zip(seen.by_ref()) {
            if self.checks_labels && operator.drops_series() {
                refuse_repeats(&state, batch, seen)?;
            }
            let RowMatches { sources: entering, partners: own } = operator.map_labels(context, &mut state)?;
            // Where an operator drops or repeats rows, what is known of each row must follow it.
            if let Some(entering) = entering {
                sources = entering.iter().map(|&row| sources[row as usize]).collect();
                for earlier in partners.iter_mut().filter(|earlier| !earlier.is_empty()) {
                    *earlier = entering.iter().map(|&row| earlier[row as usize]).collect();
                }
            }
            partners.push(own);
        }
        if let Some(seen) = seen.next()
            && self.checks_labels
        {
            refuse_repeats(&state, batch, seen)?;
        }
        Ok(ResultMap { labels: state.labels, sources, partners })
    }

    /// Where a `result` may have points, given the `span` of its source.
    pub(in crate::exec::read) fn span(&self, result_map: &ResultMap, result: usize, span: Span) -> Span {
        self.operators_of(result_map, result)
            .fold(span, |span, (operator, partner)| operator.span(span, partner))
    }

    /// Turns the current row, which holds the source of a `result`, into that result.
    #[inline]
    pub(in crate::exec::read) fn apply(
        &self,
        result_map: &ResultMap,
        result: usize,
        rows: &mut RowBuffers,
        scratch: &mut Scratch,
    ) -> Result<()> {
        for (operator, partner) in self.operators_of(result_map, result) {
            operator.apply(rows, partner, scratch)?;
        }
        Ok(())
    }

    #[inline]
    fn operators_of(
        &self,
        result_map: &ResultMap,
        result: usize,
    ) -> impl Iterator<Item = (&dyn FusedOperator, Option<u32>)> {
        let partners =
            result_map.partners.iter().map(move |partners| partners.get(result).copied().flatten());
        self.operators.iter().map(Box::as_ref).zip(partners)
    }
}

/// Fails if two series have the same labels, in this batch or with a series that has been `seen`.
fn refuse_repeats(
    LabelState { labels, may_repeat }: &LabelState,
    batch: &Batch<'_>,
    seen: &mut SeenSeries,
) -> Result<()> {
    let repeat = if !batch.holds_all_series {
        (0..labels.len()).find(|&row| !seen.insert(labels.row(row)))
    } else if *may_repeat {
        Groups::first_repeat(labels)
    } else {
        None
    };
    match repeat {
        Some(row) => Err(Error::DuplicateSeries { labels: labels.row(row).to_string() }),
        None => Ok(()),
    }
}

/// The operator of a `fused` task, which takes the series of the task `below`.
fn new_operator(
    context: Context<'_>,
    fused: &FusedTask,
    below: &Task,
    tasks: &ByTask<Task>,
    results: &Results<'_>,
) -> Result<Box<dyn FusedOperator>> {
    let task = &tasks[fused.id];
    let node = &context.plan.nodes[task.node];
    let dialect = node.dialect;
    let task_context = TaskContext::new(context, task.node, task.grid);
    let others: Vec<Arc<Matrix>> =
        fused.side_inputs(tasks).map(|input| Arc::clone(results.get(input))).collect();
    Ok(match (&node.op, &others[..]) {
        (&Op::Map { function, keep_name, .. }, _) => {
            Box::new(Map { dialect, function, parameters: others, keeps_name: keep_name })
        }
        (Op::Histogram(histogram), []) => Box::new(OfHistogram { function: histogram.function }),
        (Op::Relabel { label, with, .. }, _) => {
            Box::new(SetLabel { label: label.clone(), with: with.clone() })
        }
        (Op::Call(call), []) => Box::new(RewriteLabels { call: call.clone() }),
        (Op::Set { operator, matching, .. }, [right]) => Box::new(Filtered {
            filter: SetFilter::new(*operator, matching, right),
            matching: matching.clone(),
        }),
        (Op::Binary(binary), [other])
            if context.plan.kinds[binary.left] == NodeKind::Vector
                && context.plan.kinds[binary.right] == NodeKind::Vector =>
        {
            Box::new(Join::new(task_context, binary, Arc::clone(other))?)
        }
        (Op::Binary(binary), [scalar]) => Box::new(WithScalar {
            dialect,
            combiner: Combiner::new(task_context, binary),
            scalar: Arc::clone(scalar),
            scalar_is_left: fused.operand == Some(1),
            keeps_name: binary.keeps_name(),
        }),
        (Op::Rollup(rollup), _) => {
            let parameters: Vec<&Matrix> = others.iter().map(Arc::as_ref).collect();
            let kernel = Kernel::new(context, task, rollup.clone(), &parameters, Some(below.grid))?;
            Box::new(Subquery { kernel, inner: below.grid })
        }
        _ => return Err(Error::plan(node.id, "it cannot be fused")),
    })
}
