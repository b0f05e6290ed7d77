//! What lowering gives. Steps are named by their positions in [`Schedule::steps`].

use std::ops::RangeInclusive;

use windrow_kernels::Grid;

use crate::plan::{Finish, Op, Plan, Rollup, Selection, StateKind};

pub(crate) struct Schedule {
    pub(crate) steps: Vec<Step>,
    /// In the order in which to do them.
    pub(crate) actions: Vec<Action>,
    /// The step of each query.
    pub(crate) roots: Vec<usize>,
}

/// A node on a grid.
pub(crate) struct Step {
    pub(crate) node: usize,
    pub(crate) grid: Grid,
    pub(super) method: Method,
    /// The steps whose results it takes: its operands, or the parameters of a step that reads series.
    pub(crate) inputs: Vec<usize>,
    /// The aggregations that take its series one by one, as they are produced.
    pub(crate) folds: Vec<usize>,
    /// How many queries and other steps take its whole result.
    pub(crate) uses: usize,
    /// The most passes that must follow each other to get its result.
    pub(crate) stage: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Read(Origin),
    Compute,
    /// An aggregation that the pass of its input computes.
    Folded,
    Stored(Stored),
    EachPoint,
}

pub(crate) enum Action {
    /// Goes through series one by one.
    Read(Pass),
    /// Computes a step from the matrices of its inputs.
    Compute(usize),
    /// Takes the result of a step from what the caller has stored.
    Stored(usize, Stored),
    /// Runs a step, with all that is below it, as an instant query at each point.
    EachPoint(usize),
}

/// What the caller has stored for a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stored {
    /// Its results, so that no node below it runs.
    Results,
    /// The states of its segments. Its parameters still run.
    States,
}

/// Steps that read the same series at about the same times.
pub(crate) struct Pass {
    pub(crate) origin: Origin,
    pub(crate) steps: Vec<usize>,
    /// The times to ask a scan for.
    pub(crate) times_ms: RangeInclusive<i64>,
    /// The only labels that affect the results, if some do not.
    pub(crate) labels: Option<Vec<String>>,
}

/// Where the series of a pass come from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// The raw samples of this node.
    Scan(usize),
    /// The result of this step.
    Subquery(usize),
    /// A subquery whose range holds no multiple of its step.
    Nothing,
}

impl Step {
    pub(super) fn origin(&self) -> Option<Origin> {
        match self.method {
            Method::Read(origin) => Some(origin),
            Method::Compute | Method::Folded | Method::Stored(_) | Method::EachPoint => None,
        }
    }

    /// Its inputs, and its subquery.
    pub(crate) fn needs(&self) -> impl Iterator<Item = usize> {
        let subquery = if let Method::Read(Origin::Subquery(step)) = self.method { Some(step) } else { None };
        self.inputs.iter().copied().chain(subquery)
    }

    /// The rollup that a step of a pass evaluates, unless it builds segments.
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
    let merges_it = |op: &Op| match op {
        Op::Finish(other) => other.segments.len() > 1 && other.segments.contains(&segment),
        _ => false,
    };
    // A segment that is built for another node anyway is cheaper to read again.
    if scan == input && plan.nodes.iter().any(|node| merges_it(&node.op)) {
        return None;
    }
    let selection = Selection::window_ms(window_ms).offset_ms(offset_ms);
    Some(Rollup::new(finish.function, scan, selection, finish.parameters.clone()))
}
