//! A *task*: a node of the plan on a grid, with the method that computes it.

use windrow_kernels::Grid;

use crate::id_vec::{IdVec, typed_id};
use crate::plan::{Finish, NodeIndex, Op, Plan, Rollup, Selection, StateKind};

typed_id! {
    /// Names a task within its schedule.
    pub(crate) struct TaskId;
}

/// A value for each task of a schedule.
pub(crate) type ByTask<T> = IdVec<TaskId, T>;

/// A node on a grid. Its result is a matrix.
pub(crate) struct Task {
    pub(crate) id: TaskId,
    pub(crate) node: NodeIndex,
    pub(crate) grid: Grid,
    pub(super) method: TaskMethod,
    /// The tasks whose results it takes: its operands, or the parameters of a task that reads series.
    pub(crate) inputs: Vec<TaskId>,
    /// For a rollup: a path to each aggregation that takes its series one by one, as they are produced.
    pub(crate) folds: Vec<FoldPath>,
    /// How many queries and other tasks take its whole result. Its `folds` do not count.
    pub(crate) uses: usize,
    /// How many passes must run one after another to get its result: 0 for `60`, 1 for `rate(m[5m])`, and 2
    /// for `quantile_over_time(scalar(q), m[5m])`.
    pub(crate) pass_depth: usize,
    /// Whether its result must say at which points each series is [listed](super::listing).
    pub(crate) needs_listing: bool,
}

/// How a task gets its result. Each method but `Folded` leads to the [action](super::Action) of its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TaskMethod {
    Read(PassInput),
    Compute,
    /// The task is on a [`FoldPath`], so the pass of that path's rollup computes it.
    Folded,
    Stored(StoredKind),
    EachPoint,
    At,
}

/// Where the series of a pass come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PassInput {
    /// The raw samples of this scan node.
    Scan(NodeIndex),
    /// The result of this task, whose points serve as samples.
    Subquery(TaskId),
    /// No series: the range of a subquery holds no multiple of its step.
    Empty,
}

/// What the caller has stored for a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StoredKind {
    /// Its results, so that no node below it runs.
    Results,
    /// The states of its segments. Its parameters still run.
    States,
}

/// The tasks that each series of a rollup goes through, up to an aggregation.
///
/// In `sum(rate(m[5m]) * 60)`, the `*` is fused, `sum` is the aggregation, and `60` is a side input.
pub(crate) struct FoldPath {
    /// The tasks between the rollup and the aggregation, from the rollup upwards.
    pub(crate) fused: Vec<FusedTask>,
    pub(crate) aggregation: TaskId,
    /// The other inputs of the fused tasks and of the aggregation. They are computed before the pass starts.
    pub(crate) side_inputs: Vec<TaskId>,
}

/// A task that a pass applies to one series at a time.
pub(crate) struct FusedTask {
    pub(crate) id: TaskId,
    /// The position among its inputs at which the series come in. `None` if they are its subquery.
    pub(crate) operand: Option<usize>,
}

impl FusedTask {
    /// The inputs that it takes as whole results.
    pub(crate) fn side_inputs(&self, tasks: &ByTask<Task>) -> impl Iterator<Item = TaskId> {
        let inputs = tasks[self.id].inputs.iter().enumerate();
        inputs.filter(|&(nth, _)| Some(nth) != self.operand).map(|(_, &input)| input)
    }
}

impl Task {
    /// A task with no uses yet, whose method and inputs are still to be chosen.
    pub(super) fn new(id: TaskId, node: NodeIndex, grid: Grid) -> Self {
        Self {
            id,
            node,
            grid,
            method: TaskMethod::Compute,
            inputs: Vec::new(),
            folds: Vec::new(),
            uses: 0,
            pass_depth: 0,
            needs_listing: false,
        }
    }

    /// Where its series come from, if it reads series in a pass.
    pub(super) fn pass_input(&self) -> Option<PassInput> {
        match self.method {
            TaskMethod::Read(input) => Some(input),
            _ => None,
        }
    }

    /// The tasks whose results must be ready first: its inputs, the side inputs of its folds, and its
    /// subquery.
    pub(crate) fn dependencies(&self) -> impl Iterator<Item = TaskId> {
        let subquery = match self.method {
            TaskMethod::Read(PassInput::Subquery(inner)) => Some(inner),
            _ => None,
        };
        let side_inputs = self.folds.iter().flat_map(|path| &path.side_inputs);
        self.inputs.iter().chain(side_inputs).copied().chain(subquery)
    }

    /// The rollup that a task of a pass evaluates, unless it builds segments.
    pub(crate) fn rollup(&self, plan: &Plan) -> Option<Rollup> {
        match &plan.nodes[self.node].op {
            Op::Rollup(rollup) => Some(rollup.clone()),
            Op::Finish(finish) => finish_as_rollup(plan, finish),
            _ => None,
        }
    }
}

/// With raw data at hand, an exact function of panes, or of a single segment, is a plain rollup.
fn finish_as_rollup(plan: &Plan, finish: &Finish) -> Option<Rollup> {
    let (&[segment], None) = (&finish.segments[..], &finish.grouping) else {
        return None;
    };
    let Op::Segment { input, state: StateKind::Exact(_), window_ms, offset_ms } = plan.nodes[segment].op
    else {
        return None;
    };
    let scan = plan.scan_of(segment)?;
    let merges_segment = |op: &Op| match op {
        Op::Finish(other) => other.segments.len() > 1 && other.segments.contains(&segment),
        _ => false,
    };
    // A segment that is built for another node anyway is cheaper to read again.
    if scan == input && plan.nodes.iter().any(|node| merges_segment(&node.op)) {
        return None;
    }
    let selection = Selection::window_ms(window_ms).offset_ms(offset_ms);
    Some(Rollup::new(finish.function, scan, selection, finish.parameters.clone()))
}
