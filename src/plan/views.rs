//! What follows from the DAG: its materialized views, and how much raw data it needs.

use std::collections::BTreeMap;

use super::index::{ByNode, NodeIndex};
use super::node::{Node, NodeKind};
use super::op::{Op, Rollup};
use super::reach::{Reach, input_reach, query_time_reach, reach_below, rollup_lookahead};
use super::{At, Plan, Refresh, Selection, StateKind};
use crate::labels::Matcher;

/// A node whose results are kept between evaluations.
#[derive(Clone, Debug)]
pub struct View {
    node: usize,
    refresh: Refresh,
    retention_ms: i64,
    pane_ms: Option<i64>,
    state: Option<StateKind>,
    coverage: Vec<Vec<Matcher>>,
    reads: Vec<Read>,
}

impl View {
    /// The node's id.
    pub const fn node(&self) -> usize {
        self.node
    }

    /// When it is computed.
    pub const fn refresh(&self) -> Refresh {
        self.refresh
    }

    /// How far before the newest evaluation time it stays readable.
    pub const fn retention_ms(&self) -> i64 {
        self.retention_ms
    }

    /// The width of its panes, if it is a pane chain.
    pub fn pane_ms(&self) -> Option<i64> {
        self.pane_ms
    }

    /// What its panes remember, if it is a pane chain.
    pub fn state(&self) -> Option<StateKind> {
        self.state
    }

    /// The series that it is computed from: those that pass all matchers of any one list.
    pub fn coverage(&self) -> &[Vec<Matcher>] {
        &self.coverage
    }

    /// The nearest views and scans below it.
    pub fn reads(&self) -> &[Read] {
        &self.reads
    }
}

/// A view or a scan that a [`View`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read {
    node: usize,
    is_raw: bool,
    reach_ms: Option<i64>,
}

impl Read {
    /// The id of the node that is read.
    pub const fn node(&self) -> usize {
        self.node
    }

    /// Whether it is a scan.
    pub const fn is_raw(&self) -> bool {
        self.is_raw
    }

    /// How far before the time being computed. `None` is unbounded.
    pub const fn reach_ms(&self) -> Option<i64> {
        self.reach_ms
    }
}

/// How much of one source must stay readable as raw samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawRetention {
    metric: Option<String>,
    lookback_ms: Option<i64>,
}

impl RawRetention {
    /// The metric; or `None`, for the scans that name none and so may read any.
    pub fn metric(&self) -> Option<&str> {
        self.metric.as_deref()
    }

    /// How far before the evaluation time. `None` is unbounded.
    pub const fn lookback_ms(&self) -> Option<i64> {
        self.lookback_ms
    }
}

impl Plan {
    /// The materialized views, each after those that it reads.
    pub fn materialized_views(&self) -> Vec<View> {
        self.needed_nodes().filter_map(|position| self.view_at(position)).collect()
    }

    /// `None` unless the node at `position` is a view.
    fn view_at(&self, position: NodeIndex) -> Option<View> {
        let node = &self.nodes[position];
        let refresh = node.refresh?;
        let retention_ms = node.retention_ms?;
        let (pane_ms, state) = match node.op {
            Op::Panes { state, width_ms, .. } => (Some(width_ms), Some(state)),
            _ => (None, None),
        };
        let inputs = || input_reach(&self.nodes, position, Reach::Bounded(pane_ms.unwrap_or(0)));
        let is_view = |node: &Node| node.refresh.is_some();
        let is_scan = |node: &Node| matches!(node.op, Op::Scan { .. });

        let mut reads = Vec::new();
        for (below, reach) in reach_below(&self.nodes, inputs(), is_view) {
            let below = &self.nodes[below];
            if is_scan(below) || is_view(below) {
                reads.push(Read { node: below.id, is_raw: is_scan(below), reach_ms: reach.ms() });
            }
        }
        let mut coverage = Vec::new();
        for below in reach_below(&self.nodes, inputs(), |_| false).into_keys() {
            if let Op::Scan { matchers } = &self.nodes[below].op {
                coverage.push(matchers.clone());
            }
        }
        Some(View { node: node.id, refresh, retention_ms, pane_ms, state, coverage, reads })
    }

    /// The longest lookback of each source that is read at query time, sorted by metric. A source
    /// that only feeds views at ingestion is absent.
    ///
    /// MetricsQL is taken to run in its per-point mode; a longer step sees that much further.
    pub fn raw_data_retention(&self) -> Vec<RawRetention> {
        let mut longest = BTreeMap::new();
        for (scan, reach) in self.query_time_scans() {
            let known = longest.entry(Matcher::metric_of(self.matchers(scan))).or_insert(reach);
            *known = reach.max(*known);
        }
        longest
            .into_iter()
            .map(|(metric, reach)| RawRetention {
                metric: metric.map(str::to_owned),
                lookback_ms: reach.ms(),
            })
            .collect()
    }

    /// How far after its evaluation time a query may read, through negative offsets and the like.
    pub(crate) fn lookahead_ms(&self) -> i64 {
        self.longest_path(|node| {
            let ahead = match &node.op {
                Op::Segment { offset_ms, .. } => offset_ms.saturating_neg(),
                Op::Rollup(rollup) => {
                    rollup_lookahead(rollup, node.dialect, self.kinds[rollup.input] == NodeKind::Vector)
                }
                _ => 0,
            };
            ahead.max(0)
        })
    }

    /// The latest time that an `@` names.
    pub(crate) fn pinned_ms(&self) -> Option<i64> {
        let pinned = self.needed_nodes().filter_map(|node| match &self.nodes[node].op {
            Op::Rollup(Rollup { selection: Selection { at: Some(At::Time(ms)), .. }, .. }) => Some(*ms),
            _ => None,
        });
        pinned.max()
    }

    /// The most views on one path through the DAG.
    pub(crate) fn view_depth(&self) -> usize {
        self.longest_path(|node| i64::from(node.refresh.is_some())) as usize
    }

    /// The greatest sum of the nodes' `length` on any path from a root down.
    fn longest_path(&self, length: impl Fn(&Node) -> i64) -> i64 {
        let mut longest: ByNode<i64> = ByNode::with_capacity(self.nodes.len());
        for node in self.nodes.iter() {
            let below = node.op.inputs().into_iter().map(|input| longest[input]).max().unwrap_or(0);
            longest.push(below.saturating_add(length(node)));
        }
        self.roots.iter().map(|&root| longest[root]).max().unwrap_or(0)
    }

    /// The scans that are read at query time, each with how far back.
    pub(crate) fn query_time_scans(&self) -> impl Iterator<Item = (NodeIndex, Reach)> {
        let reached = self.nodes.ids().zip(query_time_reach(&self.nodes, &self.roots));
        reached.filter_map(|(node, reach)| match self.nodes[node].op {
            Op::Scan { .. } => Some((node, reach?)),
            _ => None,
        })
    }
}
