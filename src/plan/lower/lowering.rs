//! Walking down from the roots, to find each node's grids and how it gets its result.

use std::collections::BTreeMap;

use windrow_kernels::{Dialect, Grid, Mode};

use super::folds::{Folding, fold_aggregations, has_one_output};
use super::listing::input_needs_listing;
use super::passes::actions;
use super::range::depends_on_range;
use super::schedule::Schedule;
use super::task::{ByTask, PassInput, StoredKind, Task, TaskId, TaskMethod};
use crate::error::{Error, Result};
use crate::limits::{self, MAX_EVALUATIONS, MAX_POINTS};
use crate::plan::reach::{QueryGrid, Timing, subquery_grid};
use crate::plan::{ByNode, NodeIndex, NodeKind, Op, Plan};

/// Tells what is stored for a node, given whether the answers of instant queries would serve as its results.
type StoredLookup<'a> = &'a dyn Fn(NodeIndex, bool) -> Option<StoredKind>;

pub(crate) struct Lowering<'a> {
    plan: &'a Plan,
    query: QueryGrid,
    stored: Option<StoredLookup<'a>>,
    folding: Folding,
    tasks: ByTask<Task>,
    /// The tasks whose inputs are not known yet, by their node and the start, end and step of their grid.
    pending: BTreeMap<(NodeIndex, [i64; 3]), TaskId>,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(plan: &'a Plan, query: QueryGrid) -> Self {
        Self {
            plan,
            query,
            stored: None,
            folding: Folding::Fused,
            tasks: ByTask::new(),
            pending: BTreeMap::new(),
        }
    }

    pub(crate) fn with_stored(self, stored: StoredLookup<'a>) -> Self {
        Self { stored: Some(stored), ..self }
    }

    pub(crate) fn with_folding(self, folding: Folding) -> Self {
        Self { folding, ..self }
    }

    /// The schedule that gives the results of the nodes `roots` on `grid`.
    pub(crate) fn lower(mut self, roots: &[NodeIndex], grid: Grid) -> Result<Schedule> {
        let roots = roots.iter().map(|&root| self.add_use(root, grid)).collect::<Result<_>>()?;
        let needs_ranges = self.query.mode == Mode::PerPoint || self.stored.is_some();
        let depends_on_range = if needs_ranges { depends_on_range(self.plan) } else { ByNode::new() };
        // A node's inputs have lower positions, so the last pending node has all its uses.
        let mut order = Vec::new();
        while let Some(((node, _), id)) = self.pending.pop_last() {
            self.expand(id, needs_ranges && depends_on_range[node])?;
            order.push(id);
        }
        order.reverse();

        let mut tasks = self.tasks;
        fold_aggregations(self.plan, &mut tasks, &order, self.folding);
        let actions = actions(self.plan, self.query, &tasks, order)?;
        Ok(Schedule { tasks, actions, roots })
    }

    /// Counts one more use of the task of `node` on `grid`. The first use makes the task.
    fn add_use(&mut self, node: NodeIndex, grid: Grid) -> Result<TaskId> {
        limits::check("points on a grid", grid.points(), MAX_POINTS)?;
        let key = (node, [grid.start(), grid.end(), grid.step()]);
        let new_task = || self.tasks.push(Task::new(self.tasks.next_id(), node, grid));
        let id = *self.pending.entry(key).or_insert_with(new_task);
        self.tasks[id].uses += 1;
        limits::check("node evaluations", self.tasks.len(), MAX_EVALUATIONS)?;
        Ok(id)
    }

    /// Chooses the method of a task, and gives it the input tasks that this method needs.
    fn expand(&mut self, id: TaskId, depends_on_range: bool) -> Result<()> {
        let Task { node: position, grid, needs_listing, .. } = self.tasks[id];
        let node = &self.plan.nodes[position];
        let kind = self.plan.kinds[position];
        let is_range_or_text = matches!(kind, NodeKind::Range | NodeKind::Text);
        if is_range_or_text && grid.start() != grid.end() {
            return Err(Error::plan(
                node.id,
                format!("the query gives {kind}, so it must be asked at one time, as an instant query"),
            ));
        }
        let is_per_point = self.query.mode == Mode::PerPoint && !is_range_or_text;
        // The points of a subquery need not be the answers of instant queries.
        let is_instant =
            is_per_point || grid == self.query.grid || (node.dialect == Dialect::PromQl && !depends_on_range);
        let stored = self.stored.and_then(|stored| stored(position, is_instant && !needs_listing));
        let has_several_outputs =
            matches!(&node.op, Op::Rollup(rollup) if !has_one_output(node.dialect, rollup.function));
        let runs_each_point = is_per_point && (depends_on_range || (needs_listing && has_several_outputs));

        let (method, input_nodes) = match (&node.op, self.plan.scan_of(position)) {
            _ if stored == Some(StoredKind::Results) => (TaskMethod::Stored(StoredKind::Results), Vec::new()),
            _ if runs_each_point => (TaskMethod::EachPoint, Vec::new()),
            (&Op::At { time, .. }, _) => (TaskMethod::At, vec![time]),
            (Op::Finish(finish), Some(scan)) => {
                let method = match stored {
                    Some(kind) => TaskMethod::Stored(kind),
                    None => TaskMethod::Read(PassInput::Scan(scan)),
                };
                (method, finish.parameters.clone())
            }
            (Op::Rollup(rollup), Some(scan)) => {
                (TaskMethod::Read(PassInput::Scan(scan)), rollup.parameters.clone())
            }
            (Op::Rollup(rollup), None) => {
                let timing = Timing::new(self.query, &rollup.selection, node.dialect, grid)?;
                let input = match subquery_grid(rollup, timing)? {
                    Some(inner) => PassInput::Subquery(self.add_use(rollup.input, inner)?),
                    None => PassInput::Empty,
                };
                (TaskMethod::Read(input), rollup.parameters.clone())
            }
            (op, _) => (TaskMethod::Compute, op.inputs()),
        };
        for (nth, input_node) in input_nodes.into_iter().enumerate() {
            let input = self.add_use(input_node, grid)?;
            if is_per_point && input_needs_listing(self.plan, position, nth, input_node, needs_listing) {
                self.tasks[input].needs_listing = true;
            }
            self.tasks[id].inputs.push(input);
        }
        self.tasks[id].method = method;
        Ok(())
    }
}
