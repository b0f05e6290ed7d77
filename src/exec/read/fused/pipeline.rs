//! A *pipeline*: the stages that the series of a rollup go through on their way to one aggregation. A series'
//! *partner* is the row that it is matched with on the other side of an operator.

use std::ops::Range;
use std::sync::Arc;

use windrow_kernels::{Dialect, Scratch};

use super::join::Join;
use super::pointwise::{Filtered, Map, OfHistogram, RewriteLabels, SetLabel, WithScalar};
use super::stage::{Matches, Routing, Stage};
use super::subquery::Subquery;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::ops::{Combiner, Filter, StepContext};
use crate::exec::read::batch::Batch;
use crate::exec::read::kernel::Kernel;
use crate::exec::read::seen::SeenSeries;
use crate::exec::resources::Rows;
use crate::exec::results::Results;
use crate::labels::{Groups, LabelTable};
use crate::plan::lower::{Link, Step};
use crate::plan::{Kind, Op};
use crate::series::{Matrix, Span};

pub(in crate::exec::read) struct Pipeline {
    stages: Vec<Box<dyn Stage>>,
    /// Whether labels must not repeat. MetricsQL looks at that only in a query's result.
    checks_labels: bool,
    /// Where there are several batches: the labels so far before each stage, and after the last.
    seen: Vec<SeenSeries>,
}

/// The *results* that a pipeline makes of the series of one batch.
pub(in crate::exec::read) struct Route {
    /// A row for each result.
    pub(in crate::exec::read) labels: LabelTable,
    /// The series that each comes from, in order, as a position among those that were routed.
    pub(in crate::exec::read) sources: Vec<u32>,
    /// For each stage, the partner of each result. It is empty for a stage without another side.
    partners: Vec<Vec<Option<u32>>>,
}

impl Route {
    /// The results that come from these `sources`.
    pub(in crate::exec::read) fn results_of(&self, sources: Range<usize>) -> Range<usize> {
        let first_of = |source: usize| self.sources.partition_point(|&earlier| (earlier as usize) < source);
        first_of(sources.start)..first_of(sources.end)
    }
}

impl Pipeline {
    /// `rollup` is the step whose series go through the `links`.
    pub(in crate::exec::read) fn new(
        context: Context<'_>,
        rollup: usize,
        links: &[Link],
        steps: &[Step],
        results: &Results<'_>,
    ) -> Result<Self> {
        let mut stages = Vec::new();
        let mut below = &steps[rollup];
        let mut checks_labels = context.plan.nodes[below.node].dialect == Dialect::PromQl;
        for link in links {
            stages.push(stage(context, link, below, steps, results)?);
            below = &steps[link.step];
            checks_labels |= context.plan.nodes[below.node].dialect == Dialect::PromQl;
        }
        let seen = std::iter::repeat_with(SeenSeries::default).take(stages.len() + 1).collect();
        Ok(Self { stages, checks_labels, seen })
    }

    pub(in crate::exec::read) fn is_empty(&self) -> bool {
        self.stages.is_empty()
    }

    /// Finds the labels and the partners of the results of `rows`, after the rollup of `kernel`.
    pub(in crate::exec::read) fn route(
        &mut self,
        context: Context<'_>,
        batch: &Batch<'_>,
        rows: &[u32],
        kernel: &Kernel,
    ) -> Result<Route> {
        let mut routing = Routing { labels: batch.labels.take(rows, |_| true), may_repeat: false };
        routing.remove(|name| !kernel.keeps(name));
        let mut sources = routing.labels.all_rows();
        let mut partners: Vec<Vec<Option<u32>>> = Vec::new();
        let mut seen = self.seen.iter_mut();
        for (stage, seen) in self.stages.iter_mut().zip(seen.by_ref()) {
            if self.checks_labels && stage.drops_series() {
                refuse_repeats(&routing, batch, seen)?;
            }
            let Matches { sources: entering, partners: own } = stage.route(context, &mut routing)?;
            if let Some(entering) = entering {
                sources = entering.iter().map(|&row| sources[row as usize]).collect();
                for earlier in partners.iter_mut().filter(|earlier| !earlier.is_empty()) {
                    *earlier = entering.iter().map(|&row| earlier[row as usize]).collect();
                }
            }
            partners.push(own);
        }
        if let Some(seen) = seen.next().filter(|_| self.checks_labels) {
            refuse_repeats(&routing, batch, seen)?;
        }
        Ok(Route { labels: routing.labels, sources, partners })
    }

    /// Where a `result` may have points, given the `span` of its source.
    pub(in crate::exec::read) fn span(&self, route: &Route, result: usize, span: Span) -> Span {
        self.stages_of(route, result).fold(span, |span, (stage, partner)| stage.span(span, partner))
    }

    /// Turns the current row, which holds the source of a `result`, into that result.
    #[inline]
    pub(in crate::exec::read) fn apply(
        &self,
        route: &Route,
        result: usize,
        rows: &mut Rows,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.stages_of(route, result).try_for_each(|(stage, partner)| stage.apply(rows, partner, scratch))
    }

    #[inline]
    fn stages_of(&self, route: &Route, result: usize) -> impl Iterator<Item = (&dyn Stage, Option<u32>)> {
        let partners = route.partners.iter().map(move |partners| partners.get(result).copied().flatten());
        self.stages.iter().map(Box::as_ref).zip(partners)
    }
}

/// Fails if two series have the same labels, in this batch or with one that has been `seen`.
fn refuse_repeats(
    Routing { labels, may_repeat }: &Routing,
    batch: &Batch<'_>,
    seen: &mut SeenSeries,
) -> Result<()> {
    let repeat = if !batch.is_only {
        (0..labels.len()).find(|&row| !seen.insert(labels.row(row)))
    } else if *may_repeat {
        Groups::first_repeat(labels)
    } else {
        None
    };
    repeat.map_or(Ok(()), |row| Err(Error::DuplicateSeries { labels: labels.row(row).to_string() }))
}

/// The stage of a `link`, which takes the series of the step `below`.
fn stage(
    context: Context<'_>,
    link: &Link,
    below: &Step,
    steps: &[Step],
    results: &Results<'_>,
) -> Result<Box<dyn Stage>> {
    let step = &steps[link.step];
    let node = &context.plan.nodes[step.node];
    let dialect = node.dialect;
    let step_context = StepContext::new(context, step.node, step.grid);
    let others: Vec<Arc<Matrix>> =
        link.other_inputs(step).map(|input| Arc::clone(results.get(input))).collect();
    Ok(match (&node.op, &others[..]) {
        (&Op::Map { function, keep_name, .. }, _) => {
            Box::new(Map { dialect, function, parameters: others, keeps_name: keep_name })
        }
        (Op::Histogram(histogram), []) => Box::new(OfHistogram(histogram.function)),
        (Op::Relabel { label, with, .. }, _) => {
            Box::new(SetLabel { label: label.clone(), with: with.clone() })
        }
        (Op::Call(call), []) => Box::new(RewriteLabels(call.clone())),
        (Op::Set { operator, matching, .. }, [right]) => {
            Box::new(Filtered { filter: Filter::new(*operator, matching, right), matching: matching.clone() })
        }
        (Op::Binary(binary), [other])
            if context.plan.kinds[binary.left] == Kind::Vector
                && context.plan.kinds[binary.right] == Kind::Vector =>
        {
            Box::new(Join::new(step_context, binary, Arc::clone(other))?)
        }
        (Op::Binary(binary), [scalar]) => Box::new(WithScalar {
            dialect,
            combiner: Combiner::new(step_context, binary),
            scalar: Arc::clone(scalar),
            scalar_is_left: link.operand == Some(1),
            keeps_name: binary.keeps_name(),
        }),
        (Op::Rollup(rollup), _) => {
            let parameters: Vec<&Matrix> = others.iter().map(Arc::as_ref).collect();
            let kernel =
                Kernel::new(context, link.step, step, rollup.clone(), &parameters, Some(below.grid))?;
            Box::new(Subquery { kernel, inner: below.grid })
        }
        _ => return Err(Error::plan(node.id, "it cannot be fused")),
    })
}
