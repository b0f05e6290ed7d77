//! What follows from the DAG: its materialized views, and how much raw data it needs.

use std::collections::BTreeMap;

use super::op::{Node, Op, Rollup};
use super::reach::{Reach, input_reach, query_time_reach, reach_below, rollup_lookahead};
use super::{At, Plan, Refresh, Selection, StateKind};
use crate::labels::Matcher;

/// A node whose results are kept between evaluations.
#[derive(Clone, Debug)]
pub struct View {
    node: usize,
    refresh: Refresh,
    retention_ms: i64,
    panes: Option<(i64, StateKind)>,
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
        self.panes.map(|(width, _)| width)
    }

    /// What its panes remember, if it is a pane chain.
    pub fn state(&self) -> Option<StateKind> {
        self.panes.map(|(_, state)| state)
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
        let views = self.needed_nodes().filter_map(|position| {
            let node = &self.nodes[position];
            let panes = match node.op {
                Op::Panes { state, width_ms, .. } => Some((width_ms, state)),
                _ => None,
            };
            let (refresh, retention_ms) = node.refresh.zip(node.retention_ms)?;
            let inputs =
                || input_reach(&self.nodes, position, Reach::Bounded(panes.map_or(0, |(width, _)| width)));
            let is_scan = |below: &usize| matches!(self.nodes[*below].op, Op::Scan { .. });
            let nearest = reach_below(&self.nodes, inputs(), |below| below.refresh.is_some()).into_iter();
            let reads = nearest.filter(|(below, _)| is_scan(below) || self.nodes[*below].refresh.is_some());
            let reads = reads.map(|(below, reach)| Read {
                node: self.nodes[below].id,
                is_raw: is_scan(&below),
                reach_ms: reach.ms(),
            });
            let scans = reach_below(&self.nodes, inputs(), |_| false).into_keys().filter(is_scan);
            let coverage = scans.map(|scan| self.matchers(scan).to_vec()).collect();
            Some(View { node: node.id, refresh, retention_ms, panes, coverage, reads: reads.collect() })
        });
        views.collect()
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
                    rollup_lookahead(rollup, node.dialect, self.kinds[rollup.input] == super::Kind::Vector)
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

    fn longest_path(&self, length: impl Fn(&Node) -> i64) -> i64 {
        let mut longest: Vec<i64> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            longest.push(
                node.op
                    .inputs()
                    .into_iter()
                    .map(|input| longest[input])
                    .max()
                    .unwrap_or(0)
                    .saturating_add(length(node)),
            );
        }
        self.roots.iter().map(|&root| longest[root]).max().unwrap_or(0)
    }

    pub(crate) fn query_time_scans(&self) -> impl Iterator<Item = (usize, Reach)> {
        let reached = query_time_reach(&self.nodes, &self.roots).into_iter().enumerate();
        reached.filter_map(|(node, reach)| {
            matches!(self.nodes[node].op, Op::Scan { .. }).then_some(node).zip(reach)
        })
    }
}
