//! The plan: a DAG that answers queries, and what follows from it.
//!
//! Get one from query text with [`Plan::compile`], from a [`PlanBuilder`], or from a file.

mod builder;
mod call;
mod duration;
mod explain;
mod file;
mod functions;
mod handles;
mod index;
mod inputs;
mod key;
pub(crate) mod lower;
mod node;
mod op;
mod order;
pub(crate) mod reach;
mod validate;
mod views;
mod vocabulary;
mod wire;

pub use builder::PlanBuilder;
pub(crate) use call::Call;
pub(crate) use duration::{At, Duration, Seconds, truncate};
pub use file::WIRE_VERSION;
pub(crate) use file::{malformed, wire_version};
pub use functions::Aggregation;
pub(crate) use functions::{
    Argument, BucketFunction, Clock, Generator, HistogramFunction, Keeps, LabelFunction, ListFunction,
    Transform,
};
pub use handles::{Operand, Panes, Scalar, Scan, Segment, Vector};
pub(crate) use index::{ByNode, NodeIndex};
pub(crate) use node::{Node, NodeKind};
pub(crate) use op::{
    Aggregate, Binary, Check, Finish, Histogram, Info, Op, Relabel, Rollup, SetOperator, SortKey,
};
pub(crate) use order::{NodeLinks, dependency_order};
pub use reach::ScanReach;
pub use views::{RawRetention, Read, View};
pub(crate) use vocabulary::Side;
pub use vocabulary::{Matching, Refresh, Selection, StateKind};
pub use windrow_kernels::pointwise::{Math, Operator};
pub use windrow_kernels::summary::SummaryKind;
pub(crate) use wire::Float;

use windrow_kernels::Dialect;

use crate::error::{Error, Result};
use crate::labels::Matcher;

/// A valid DAG, and the text of the query that each of its roots answers.
///
/// ```
/// use windrow::{Dialect, Plan};
///
/// let plan = Plan::compile(Dialect::PromQl, ["rate(m[5m])", "rate(m[5m] offset 1h)"])?;
/// assert_eq!(plan.raw_data_retention()[0].lookback_ms(), Some(65 * 60_000));
/// assert_eq!(Plan::from_json(&plan.to_json())?.query_texts(), plan.query_texts());
/// # Ok::<(), windrow::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    /// Inputs come before their readers.
    pub(crate) nodes: ByNode<Node>,
    /// What each node gives.
    pub(crate) kinds: ByNode<NodeKind>,
    /// The node that answers each query.
    pub(crate) roots: Vec<NodeIndex>,
    query_texts: Vec<String>,
}

impl Plan {
    /// The queries, in order. They describe the plan; only the DAG is evaluated.
    pub fn query_texts(&self) -> &[String] {
        &self.query_texts
    }

    /// Whether a query sorts or ranks its series, so that an instant result has a meaningful order.
    pub fn is_ordered(&self, query: usize) -> bool {
        let ranks = |op: &Op| match op {
            Op::Aggregate(aggregate) => aggregate.function.row().ranks,
            _ => matches!(op, Op::Sort { .. }),
        };
        self.roots
            .get(query)
            .is_some_and(|&root| self.nodes_below(root).into_iter().any(|node| ranks(&self.nodes[node].op)))
    }

    /// Whether `op` is a `limitk` of a sort. In an instant query it takes the series in that order.
    pub(crate) fn limits_sorted_series(&self, op: &Op) -> bool {
        let Op::Aggregate(aggregate) = op else { return false };
        aggregate.function == Aggregation::Limitk && matches!(self.nodes[aggregate.input].op, Op::Sort { .. })
    }

    /// Whether `node` is a rollup of a selector.
    pub(crate) fn rolls_up_samples(&self, node: NodeIndex) -> bool {
        let has_groups = |call: &Call| call.function == Transform::List(ListFunction::SelectorGroups);
        self.scan_of(node).is_some() || matches!(&self.nodes[node].op, Op::Call(call) if has_groups(call))
    }

    /// Whether a MetricsQL aggregation gives a series for a group whose members have no value.
    pub(crate) fn keeps_empty_groups(&self, aggregate: &Aggregate) -> bool {
        aggregate.function.row().keeps_empty_groups && self.rolls_up_samples(aggregate.input)
    }

    /// Whether each of `nodes` is a plain number.
    pub(crate) fn are_constants(&self, nodes: &[NodeIndex]) -> bool {
        nodes.iter().all(|&node| self.constant(node).is_some())
    }

    /// The value of a node that is a plain number.
    pub(crate) fn constant(&self, node: NodeIndex) -> Option<f64> {
        self.nodes[node].op.constant()
    }

    /// Whether a query is a range or a string, and so gives no series on a grid.
    pub(crate) fn has_other_types(&self) -> bool {
        self.roots.iter().any(|&root| matches!(self.kinds[root], NodeKind::Range | NodeKind::Text))
    }

    /// `node` and all that feed it, inputs first.
    pub(crate) fn nodes_below(&self, node: NodeIndex) -> Vec<NodeIndex> {
        let is_below = node::reachable(&self.nodes, &[node]);
        is_below.ids().filter(|&position| is_below[position]).collect()
    }

    /// The nodes that some query needs, inputs first.
    pub(crate) fn needed_nodes(&self) -> impl Iterator<Item = NodeIndex> + use<> {
        let is_needed = node::reachable(&self.nodes, &self.roots);
        is_needed.ids().filter(move |&position| is_needed[position])
    }

    /// The plan that answers only the query with this number.
    ///
    /// # Errors
    ///
    /// [`Error::Plan`] if the plan has no such query. Queries are numbered from 0.
    pub fn only(&self, query: usize) -> Result<Self> {
        Ok(Self {
            roots: vec![self.root(query)?],
            query_texts: vec![self.query_texts[query].clone()],
            ..self.clone()
        })
    }

    pub(crate) fn root(&self, query: usize) -> Result<NodeIndex> {
        let count = self.roots.len();
        let missing = || Error::plan(None, format!("it has {count} queries, so none is number {query}"));
        self.roots.get(query).copied().ok_or_else(missing)
    }

    /// The scan or stored node that a node's first inputs lead to, if it reads raw samples or their states.
    pub(crate) fn scan_of(&self, node: NodeIndex) -> Option<NodeIndex> {
        node::scan_of(&self.nodes, node)
    }

    /// The matchers of a scan node. Any other node, a stored one included, has none.
    pub(crate) fn matchers(&self, scan: NodeIndex) -> &[Matcher] {
        match &self.nodes[scan].op {
            Op::Scan { matchers } => matchers,
            _ => &[],
        }
    }

    /// The metric name of all series that a scan or a stored node gives, if it names one.
    pub(crate) fn metric_of(&self, scan: NodeIndex) -> Option<&str> {
        match &self.nodes[scan].op {
            Op::Scan { matchers } => Matcher::metric_of(matchers),
            Op::Stored { metric, .. } => metric.as_deref(),
            _ => None,
        }
    }

    /// Whether `rollup` drops the names of series that may differ in nothing else, which PromQL refuses.
    pub(crate) fn may_collide(&self, rollup: &Rollup, dialect: Dialect) -> bool {
        dialect == Dialect::PromQl && self.metric_of(rollup.input).is_none() && !rollup.keeps_name(dialect)
    }
}
