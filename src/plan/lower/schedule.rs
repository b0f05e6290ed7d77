//! What lowering gives. Steps are named by their positions in [`Schedule::steps`].

use std::ops::RangeInclusive;

use windrow_kernels::Grid;

use crate::plan::{Finish, Op, Plan, Rollup, Selection, StateKind};

/// The steps of a run, and the actions that compute them.
pub(crate) struct Schedule {
    pub(crate) steps: Vec<Step>,
    /// In the order in which to do them.
    pub(crate) actions: Vec<Action>,
    /// The step of each query.
    pub(crate) roots: Vec<usize>,
}

impl Schedule {
    /// Whether `pass` does more than add the series of its rollups to accumulators as they are.
    pub(crate) fn is_fused(&self, plan: &Plan, pass: &Pass) -> bool {
        pass.steps.iter().flat_map(|&step| &self.steps[step].folds).any(|chain| {
            let op = &plan.nodes[self.steps[chain.aggregation].node].op;
            !chain.links.is_empty()
                || matches!(op, Op::Aggregate(aggregate) if aggregate.function.reducer().is_none())
        })
    }
}

/// A node on a grid.
pub(crate) struct Step {
    pub(crate) node: usize,
    pub(crate) grid: Grid,
    pub(super) method: Method,
    /// The steps whose results it takes: its operands, or the parameters of a step that reads series.
    pub(crate) inputs: Vec<usize>,
    /// The aggregations that take its series one by one, as they are produced.
    pub(crate) folds: Vec<Chain>,
    /// How many queries and other steps take its whole result.
    pub(crate) uses: usize,
    /// The most passes that must follow each other to get its result.
    pub(crate) stage: usize,
    /// Whether its result must say at which points each series is [listed](super::listing).
    pub(crate) lists: bool,
}

/// The way of a rollup's series into an aggregation.
pub(crate) struct Chain {
    /// The steps that each series goes through, in order.
    pub(crate) links: Vec<Link>,
    pub(crate) aggregation: usize,
    /// The other inputs of all those steps. Their whole results are there before the pass starts.
    pub(crate) side_inputs: Vec<usize>,
}

/// A step that is fused into a pass.
pub(crate) struct Link {
    pub(crate) step: usize,
    /// Which of its inputs the series are, unless they are its subquery.
    pub(crate) operand: Option<usize>,
}

impl Link {
    /// The inputs of its `step` that are whole results.
    pub(crate) fn other_inputs(&self, step: &Step) -> impl Iterator<Item = usize> {
        step.inputs.iter().enumerate().filter(|&(nth, _)| Some(nth) != self.operand).map(|(_, &input)| input)
    }
}

/// How a step gets its result. Each way but `Folded` leads to the [`Action`] of its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Read(Origin),
    Compute,
    /// Part of a [`Chain`], which the pass of its rollup computes.
    Folded,
    Stored(Stored),
    EachPoint,
    At,
}

/// One turn of the executor's run loop. A number is the position of a step.
pub(crate) enum Action {
    /// Goes through series one by one.
    Read(Pass),
    /// Computes a step from the matrices of its inputs.
    Compute(usize),
    /// Takes the result of a step from what the caller has stored.
    Stored(usize, Stored),
    /// Runs a step, with all that is below it, as an instant query at each point.
    EachPoint(usize),
    /// Runs the input of an `@`, once its time is known.
    At(usize),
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
            Method::Compute | Method::Folded | Method::Stored(_) | Method::EachPoint | Method::At => None,
        }
    }

    /// Its inputs, its subquery, and the side inputs of its folds.
    pub(crate) fn needs(&self) -> impl Iterator<Item = usize> {
        let subquery = if let Method::Read(Origin::Subquery(step)) = self.method { Some(step) } else { None };
        let side_inputs = self.folds.iter().flat_map(|chain| &chain.side_inputs);
        self.inputs.iter().chain(side_inputs).copied().chain(subquery)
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
