//! From nodes to tasks. A task is a node on a grid: subqueries can put one node on several.

use std::collections::BTreeMap;

use windrow_kernels::{Dialect, Grid, Mode};

use super::Context;
use super::read::{finish_as_rollup, subquery_grid};
use crate::error::Result;
use crate::limits::{self, MAX_EVALUATIONS, MAX_POINTS};
use crate::plan::{Aggregation, At, Clock, Kind, Math, Node, Op, Operator, Plan};

pub(super) struct Task {
    pub(super) node: usize,
    pub(super) grid: Grid,
    pub(super) method: Method,
    /// The tasks whose results it takes: operands, or a reader's parameters.
    pub(super) inputs: Vec<usize>,
    /// How many tasks and queries take its result.
    pub(super) uses: usize,
    /// The most readers on a path from a source to here. Readers of one stage and one origin can
    /// read together.
    pub(super) stage: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Method {
    /// Goes through series one by one.
    Read(Origin),
    /// Works on the matrices of its inputs.
    Compute,
    /// Asks the ingestion runtime.
    Stored { is_refreshing: bool },
    /// Runs as an instant query at each point.
    EachPoint,
}

/// Where a reader's series come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Scan(usize),
    /// The result of this task.
    Subquery(usize),
    /// A subquery whose range holds no multiple of its step.
    Nothing,
}

pub(super) struct Schedule {
    pub(super) tasks: Vec<Task>,
    /// Every task, after its inputs, with the readers that can read together side by side.
    pub(super) order: Vec<usize>,
    pub(super) roots: Vec<usize>,
    /// The tasks that are not expanded yet, by node and grid.
    pending: BTreeMap<(usize, [i64; 3]), usize>,
}

impl Schedule {
    /// `refreshing` is a view that is being refreshed, and so must be computed.
    pub(super) fn new(
        context: &Context<'_>,
        roots: &[usize],
        grid: Grid,
        refreshing: Option<usize>,
    ) -> Result<Self> {
        let mut schedule =
            Self { tasks: Vec::new(), order: Vec::new(), roots: Vec::new(), pending: BTreeMap::new() };
        schedule.roots = roots.iter().map(|&root| schedule.demand(root, grid)).collect::<Result<_>>()?;
        let is_per_point = context.mode == Mode::PerPoint;
        let depends_on_range =
            if is_per_point || context.views.is_some() { depends_on_range(context.plan) } else { Vec::new() };
        while let Some(((node, _), task)) = schedule.pending.pop_last() {
            let depends_on_range = depends_on_range.get(node) == Some(&true);
            // A view keeps the answers of instant queries, which a subquery's points need not be.
            let is_instant = is_per_point
                || schedule.tasks[task].grid == context.query
                || (context.plan.nodes[node].dialect == Dialect::PromQl && !depends_on_range);
            let is_refreshing = refreshing == Some(node) || !is_instant;
            let is_stored = context.views.is_some_and(|views| views.serves(node, is_refreshing));
            let is_cached = is_stored && !is_refreshing && context.plan.nodes[node].refresh.is_some();
            if !is_cached && is_per_point && depends_on_range {
                schedule.tasks[task].method = Method::EachPoint;
            } else {
                schedule.expand(
                    context,
                    task,
                    is_stored.then_some(Method::Stored { is_refreshing }),
                    is_cached,
                )?;
            }
            schedule.order.push(task);
        }
        schedule.order.reverse();
        for &task in &schedule.order {
            let below =
                schedule.tasks[task].needs().map(|input| schedule.tasks[input].stage).max().unwrap_or(0);
            schedule.tasks[task].stage = below + usize::from(schedule.tasks[task].origin().is_some());
        }
        let tasks = &schedule.tasks;
        schedule
            .order
            .sort_by_key(|&task| (tasks[task].stage, tasks[task].origin().is_none(), tasks[task].origin()));
        Ok(schedule)
    }

    fn demand(&mut self, node: usize, grid: Grid) -> Result<usize> {
        limits::check("points on a grid", grid.points(), MAX_POINTS)?;
        let task =
            *self.pending.entry((node, [grid.start(), grid.end(), grid.step()])).or_insert_with(|| {
                self.tasks.push(Task {
                    node,
                    grid,
                    method: Method::Compute,
                    inputs: Vec::new(),
                    uses: 0,
                    stage: 0,
                });
                self.tasks.len() - 1
            });
        self.tasks[task].uses += 1;
        limits::check("node evaluations", self.tasks.len(), MAX_EVALUATIONS).map(|()| task)
    }

    fn expand(
        &mut self,
        context: &Context<'_>,
        task: usize,
        stored: Option<Method>,
        is_cached: bool,
    ) -> Result<()> {
        let (position, grid) = (self.tasks[task].node, self.tasks[task].grid);
        let node = &context.plan.nodes[position];
        let (method, inputs) = match (&node.op, context.plan.scan_of(position)) {
            _ if is_cached => (Method::Stored { is_refreshing: false }, Vec::new()),
            (Op::Finish(finish), Some(scan)) => {
                (stored.unwrap_or(Method::Read(Origin::Scan(scan))), finish.parameters.clone())
            }
            (Op::Rollup(rollup), Some(scan)) => (Method::Read(Origin::Scan(scan)), rollup.parameters.clone()),
            (Op::Rollup(rollup), None) => {
                let inner = subquery_grid(context, rollup, node.dialect, grid)?
                    .map(|inner| self.demand(rollup.input, inner));
                (
                    Method::Read(inner.transpose()?.map_or(Origin::Nothing, Origin::Subquery)),
                    rollup.parameters.clone(),
                )
            }
            (op, _) => (Method::Compute, op.inputs()),
        };
        self.tasks[task].inputs =
            inputs.into_iter().map(|input| self.demand(input, grid)).collect::<Result<_>>()?;
        self.tasks[task].method = method;
        Ok(())
    }
}

impl Task {
    pub(super) fn origin(&self) -> Option<Origin> {
        match self.method {
            Method::Read(origin) => Some(origin),
            _ => None,
        }
    }

    /// Its inputs, and its subquery.
    pub(super) fn needs(&self) -> impl Iterator<Item = usize> {
        let subquery = if let Method::Read(Origin::Subquery(task)) = self.method { Some(task) } else { None };
        self.inputs.iter().copied().chain(subquery)
    }

    /// The rollup that a reader evaluates, unless it builds segments.
    pub(super) fn rollup(&self, plan: &Plan) -> Option<crate::plan::Rollup> {
        match &plan.nodes[self.node].op {
            Op::Rollup(rollup) => Some(rollup.clone()),
            Op::Finish(finish) => finish_as_rollup(plan, finish),
            _ => None,
        }
    }
}

/// For each node, whether its points would differ if each were a query of its own, in a way that
/// the kernels' per-point mode does not cover.
pub(crate) fn depends_on_range(plan: &Plan) -> Vec<bool> {
    // A subquery's nodes see the outer query's bounds, so that dependence passes upwards.
    let mut uses_bounds: Vec<bool> = Vec::with_capacity(plan.nodes.len());
    for node in &plan.nodes {
        uses_bounds.push(names_bounds(node) || node.op.inputs().into_iter().any(|input| uses_bounds[input]));
    }
    let pairs_whole_series = |node: &Node| match &node.op {
        Op::Rollup(rollup) => plan.kinds[rollup.input] == Kind::Vector,
        Op::Binary(binary) => {
            // `1 ^ m` and `pi() != m` have a value at the holes of a series that exists.
            let reads_holes =
                matches!(binary.operator, Operator::Power | Operator::NotEqual) || binary.returns_bool;
            plan.kinds[binary.right] == Kind::Vector
                && (reads_holes || plan.kinds[binary.left] == Kind::Vector)
        }
        Op::Aggregate(aggregate) => aggregate.function == Aggregation::Any,
        Op::Map { function, .. } => *function == Math::Sgn,
        op => matches!(op, Op::Set { .. } | Op::Histogram(_) | Op::ToScalar { .. }),
    };
    plan.nodes
        .iter()
        .zip(uses_bounds)
        .map(|(node, uses)| uses || (node.dialect == Dialect::MetricsQl && pairs_whole_series(node)))
        .collect()
}

fn names_bounds(node: &Node) -> bool {
    match &node.op {
        Op::Clock(clock) => {
            *clock != Clock::Time && (node.dialect == Dialect::PromQl || *clock != Clock::Step)
        }
        Op::Rollup(crate::plan::Rollup { selection, .. }) => {
            let mut durations = selection.window.iter().chain(&selection.step).chain([&selection.offset]);
            matches!(selection.at, Some(At::Start | At::End))
                || durations.any(|duration| matches!(duration, crate::plan::Duration::Seconds(_)))
        }
        _ => false,
    }
}
