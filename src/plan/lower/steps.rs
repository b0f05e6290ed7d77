//! Walking down from the roots, to find each node's grids and how it gets its result.

use std::collections::BTreeMap;

use windrow_kernels::{Dialect, Grid, Mode};

use super::folds::{Folding, fold_aggregations, has_one_output};
use super::listing::needs_listing;
use super::passes::actions;
use super::range::depends_on_range;
use super::schedule::{Method, Origin, Schedule, Step, Stored};
use crate::error::{Error, Result};
use crate::limits::{self, MAX_EVALUATIONS, MAX_POINTS};
use crate::plan::reach::{Query, Timing, subquery_grid};
use crate::plan::{Kind, Op, Plan};

/// What is stored for a node. The flag says whether the answers of instant queries would serve.
type StoredFor<'a> = &'a dyn Fn(usize, bool) -> Option<Stored>;

pub(crate) struct Lowering<'a> {
    plan: &'a Plan,
    query: Query,
    stored: Option<StoredFor<'a>>,
    folding: Folding,
    steps: Vec<Step>,
    /// The steps whose inputs are not known yet, by node and grid.
    pending: BTreeMap<(usize, [i64; 3]), usize>,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(plan: &'a Plan, query: Query) -> Self {
        Self {
            plan,
            query,
            stored: None,
            folding: Folding::Fused,
            steps: Vec::new(),
            pending: BTreeMap::new(),
        }
    }

    pub(crate) fn with_stored(self, stored: StoredFor<'a>) -> Self {
        Self { stored: Some(stored), ..self }
    }

    pub(crate) fn with_folding(self, folding: Folding) -> Self {
        Self { folding, ..self }
    }

    /// The schedule that gives the results of the nodes `roots` on `grid`.
    pub(crate) fn lower(mut self, roots: &[usize], grid: Grid) -> Result<Schedule> {
        let roots = roots.iter().map(|&root| self.demand(root, grid)).collect::<Result<_>>()?;
        let needs_ranges = self.query.mode == Mode::PerPoint || self.stored.is_some();
        let depends_on_range = if needs_ranges { depends_on_range(self.plan) } else { Vec::new() };
        // A node's inputs have lower positions, so the last pending node has all its uses.
        let mut order = Vec::new();
        while let Some(((node, _), step)) = self.pending.pop_last() {
            self.expand(step, depends_on_range.get(node) == Some(&true))?;
            order.push(step);
        }
        order.reverse();

        let mut steps = self.steps;
        fold_aggregations(self.plan, &mut steps, &order, self.folding);
        let actions = actions(self.plan, self.query, &steps, order)?;
        Ok(Schedule { steps, actions, roots })
    }

    /// The step of `node` on `grid`, which gets one more use.
    fn demand(&mut self, node: usize, grid: Grid) -> Result<usize> {
        limits::check("points on a grid", grid.points(), MAX_POINTS)?;
        let step =
            *self.pending.entry((node, [grid.start(), grid.end(), grid.step()])).or_insert_with(|| {
                let method = Method::Compute;
                self.steps.push(Step {
                    node,
                    grid,
                    method,
                    inputs: Vec::new(),
                    folds: Vec::new(),
                    uses: 0,
                    stage: 0,
                    lists: false,
                });
                self.steps.len() - 1
            });
        self.steps[step].uses += 1;
        limits::check("node evaluations", self.steps.len(), MAX_EVALUATIONS)?;
        Ok(step)
    }

    /// Chooses the method of a step, and demands its inputs.
    fn expand(&mut self, step: usize, depends_on_range: bool) -> Result<()> {
        let Step { node: position, grid, lists, .. } = self.steps[step];
        let node = &self.plan.nodes[position];
        let kind = self.plan.kinds[position];
        let is_other_type = matches!(kind, Kind::Range | Kind::Text);
        if is_other_type && grid.start() != grid.end() {
            return Err(Error::plan(
                node.id,
                format!("the query gives {kind}, so it must be asked at one time, as an instant query"),
            ));
        }
        let is_per_point = self.query.mode == Mode::PerPoint && !is_other_type;
        // The points of a subquery need not be the answers of instant queries.
        let is_instant =
            is_per_point || grid == self.query.grid || (node.dialect == Dialect::PromQl && !depends_on_range);
        let stored = self.stored.and_then(|stored| stored(position, is_instant && !lists));
        let lists_outputs =
            lists && matches!(&node.op, Op::Rollup(rollup) if !has_one_output(node.dialect, rollup.function));

        let (method, inputs) = match (&node.op, self.plan.scan_of(position)) {
            _ if stored == Some(Stored::Results) => (Method::Stored(Stored::Results), Vec::new()),
            _ if is_per_point && (depends_on_range || lists_outputs) => (Method::EachPoint, Vec::new()),
            (&Op::At { time, .. }, _) => (Method::At, vec![time]),
            (Op::Finish(finish), Some(scan)) => {
                (stored.map_or(Method::Read(Origin::Scan(scan)), Method::Stored), finish.parameters.clone())
            }
            (Op::Rollup(rollup), Some(scan)) => (Method::Read(Origin::Scan(scan)), rollup.parameters.clone()),
            (Op::Rollup(rollup), None) => {
                let timing = Timing::new(self.query, &rollup.selection, node.dialect, grid)?;
                let origin = match subquery_grid(rollup, timing)? {
                    Some(inner) => Origin::Subquery(self.demand(rollup.input, inner)?),
                    None => Origin::Nothing,
                };
                (Method::Read(origin), rollup.parameters.clone())
            }
            (op, _) => (Method::Compute, op.inputs()),
        };
        for (nth, input) in inputs.into_iter().enumerate() {
            let input_step = self.demand(input, grid)?;
            self.steps[input_step].lists |=
                is_per_point && needs_listing(self.plan, position, nth, input, lists);
            self.steps[step].inputs.push(input_step);
        }
        self.steps[step].method = method;
        Ok(())
    }
}
