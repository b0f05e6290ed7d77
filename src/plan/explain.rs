//! Showing what a plan computes, keeps and needs.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use windrow_kernels::pointwise::format_plain;

use super::index::{ByNode, NodeIndex};
use super::op::{Op, Relabel, SortKey};
use super::{Duration, Float, Matching, Plan, Refresh, Selection, Side, StateKind, View};
use crate::id_vec::TypedId;
use crate::labels::{Grouping, Matcher, Pattern};
use crate::printable::is_unprintable;
use crate::time::format_duration;

/// Deeper nodes are indented no further, which keeps the tree's size linear in the plan's.
const MAX_INDENT_CHARS: usize = 120;

/// The keywords that keep and drop labels, in an aggregation and in an operator.
const BY_WITHOUT: [&str; 2] = ["by", "without"];
const ON_IGNORING: [&str; 2] = ["on", "ignoring"];

impl Plan {
    /// The nodes, views, raw data retention and shared segments, as one JSON object.
    pub fn explain_json(&self) -> String {
        let id_of = |position: NodeIndex| self.nodes[position].id;
        let mut queries = Vec::new();
        for (text, &root) in self.query_texts.iter().zip(&self.roots) {
            queries.push(json!({"text": text, "root": id_of(root)}));
        }
        let mut nodes = Vec::new();
        for (position, node) in self.nodes.entries() {
            let inputs: Vec<usize> = node.op.inputs().into_iter().map(id_of).collect();
            nodes.push(json!({"id": node.id, "operation": self.describe(position), "inputs": inputs}));
        }
        let views: Vec<Value> = self.materialized_views().iter().map(view_as_json).collect();
        let mut retention = Vec::new();
        for raw in self.raw_data_retention() {
            retention.push(json!({"metric": raw.metric(), "lookback_ms": raw.lookback_ms()}));
        }
        json!({
            "queries": queries,
            "nodes": nodes,
            "views": views,
            "raw_data_retention": retention,
            "segments_ms": self.shared_segments_ms(),
        })
        .to_string()
    }

    /// The DAG in Graphviz's language.
    pub fn explain_dot(&self) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
        };
        let name_of = |node: NodeIndex| format!("n{}", node.position());
        let mut dot =
            String::from("digraph plan {\n  rankdir=BT;\n  node [shape=box, fontname=monospace];\n");
        for (position, node) in self.nodes.entries() {
            let name = name_of(position);
            let shape = if node.refresh.is_some() { ", shape=cylinder" } else { "" };
            let _ = writeln!(
                dot,
                "  {name} [label={}{shape}];",
                quoted(&format!("#{} {}", node.id, self.describe(position)))
            );
            for input in node.op.inputs() {
                let _ = writeln!(dot, "  {} -> {name};", name_of(input));
            }
        }
        for (query, (text, &root)) in self.query_texts.iter().zip(&self.roots).enumerate() {
            let root = name_of(root);
            let _ = writeln!(
                dot,
                "  q{query} [label={}, shape=plaintext];\n  {root} -> q{query};",
                quoted(&printable(text))
            );
        }
        dot + "}\n"
    }

    /// The widths of the segments built at query time, newest first, where queries share any.
    fn shared_segments_ms(&self) -> Vec<i64> {
        #[derive(PartialEq, Eq, PartialOrd, Ord)]
        struct RawSegment {
            scan: NodeIndex,
            offset_ms: i64,
            window_ms: i64,
            is_shared: bool,
        }

        let mut readers = ByNode::filled(0, self.nodes.len());
        for input in self.nodes.iter().flat_map(|node| node.op.inputs()) {
            readers[input] += 1;
        }
        let mut segments = Vec::new();
        for (position, node) in self.nodes.entries() {
            if let Op::Segment { input, window_ms, offset_ms, .. } = node.op
                && self.scan_of(position) == Some(input)
            {
                let is_shared = readers[position] > 1;
                segments.push(RawSegment { scan: input, offset_ms, window_ms, is_shared });
            }
        }
        segments.sort_unstable();
        let mut widths = Vec::new();
        for of_scan in segments.chunk_by(|a, b| a.scan == b.scan) {
            if of_scan.iter().any(|segment| segment.is_shared) {
                widths.extend(of_scan.iter().map(|segment| segment.window_ms));
            }
        }
        widths
    }

    /// One line about a node.
    pub(crate) fn describe(&self, position: NodeIndex) -> String {
        let node = &self.nodes[position];
        let text = match &node.op {
            Op::Scan { matchers } => format!("scan {}", Matcher::format_all(matchers)),
            Op::Stored { id, metric: Some(metric) } => format!("stored samples {id} of {metric}"),
            Op::Stored { id, metric: None } => format!("stored samples {id}"),
            Op::Number(number) => format_plain(number.0),
            Op::Text(text) => format!("{text:?}"),
            Op::Rollup(rollup) if rollup.raw => format!("samples{}", rollup.selection),
            Op::Clock(clock) => format!("{clock}()"),
            Op::Rollup(rollup) => {
                let mut text = format!("{}{}", rollup.function, rollup.selection);
                for output in &rollup.outputs {
                    text.extend([" ", output]);
                }
                text
            }
            Op::Panes { state, width_ms, .. } => format!("panes of {}: {state}", format_duration(*width_ms)),
            Op::Segment { state, window_ms, offset_ms, .. } => {
                format!("segment{}: {state}", Selection::window_ms(*window_ms).offset_ms(*offset_ms))
            }
            Op::Finish(finish) => match &finish.grouping {
                Some(grouping) => format!("{}{}", finish.function, describe_grouping(grouping, BY_WITHOUT)),
                None => finish.function.to_string(),
            },
            Op::Aggregate(aggregate) => {
                let mut text = aggregate.function.to_string();
                if aggregate.grouping != Grouping::all() {
                    text += &describe_grouping(&aggregate.grouping, BY_WITHOUT);
                }
                if aggregate.limit > 0 { format!("{text} limit {}", aggregate.limit) } else { text }
            }
            Op::Call(call) => {
                let mut line = call.function.row().name.to_owned();
                let pattern = call.pattern.as_ref().map(Pattern::text);
                for text in call.texts.iter().map(String::as_str).chain(pattern) {
                    let _ = write!(line, " {text:?}");
                }
                line
            }
            Op::At { .. } => "@".to_owned(),
            Op::Binary(binary) => format!(
                "{}{}{}",
                binary.operator,
                if binary.returns_bool { " bool" } else { "" },
                binary.matching
            ),
            Op::Set { operator, matching, .. } => format!("{operator}{matching}"),
            Op::Map { function, .. } => function.to_string(),
            Op::Relabel { label, with: Relabel::Replace { source, .. }, .. } => {
                format!("label_replace {label} from {source}")
            }
            Op::Relabel { label, with: Relabel::Join { sources, .. }, .. } => {
                format!("label_join {label} from {}", sources.join(", "))
            }
            Op::Histogram(histogram) => histogram.function.to_string(),
            Op::Info(info) => format!("info {}", Matcher::format_all(&info.matchers)),
            Op::Absent { .. } => "absent".to_owned(),
            Op::Sort { by, descending, .. } => {
                let key = match by {
                    SortKey::Value => "value".to_owned(),
                    SortKey::Labels(names) => names.join(", "),
                    SortKey::NumericLabels(names) => format!("the numbers in {}", names.join(", ")),
                };
                format!("sort by {key}{}", if *descending { ", descending" } else { "" })
            }
            Op::Timestamp { .. } => "timestamp".to_owned(),
            Op::ToScalar { .. } => "scalar".to_owned(),
            Op::ToVector { .. } => "vector".to_owned(),
        };
        match &node.in_place_of {
            Some(sketch) => printable(&format!("{text} (exact, in place of {sketch})")),
            None => printable(&text),
        }
    }

    /// Draws the nodes below `root`. The inputs of a node that `is_shown` already are left out.
    fn write_tree(
        &self,
        f: &mut fmt::Formatter<'_>,
        root: NodeIndex,
        is_shown: &mut ByNode<bool>,
    ) -> fmt::Result {
        struct TreeLine {
            node: NodeIndex,
            indent: String,
            is_last_sibling: bool,
        }

        let mut pending = vec![TreeLine { node: root, indent: String::new(), is_last_sibling: true }];
        while let Some(TreeLine { node, mut indent, is_last_sibling }) = pending.pop() {
            let inputs = self.nodes[node].op.inputs();
            let is_repeated = is_shown[node] && !inputs.is_empty();
            is_shown[node] = true;
            let branch = if is_last_sibling { "└─" } else { "├─" };
            let note = if is_repeated { " (as above)" } else { "" };
            writeln!(f, "{indent}{branch} #{} {}{note}", self.nodes[node].id, self.describe(node))?;
            if is_repeated {
                continue;
            }
            if indent.chars().count() < MAX_INDENT_CHARS {
                indent += if is_last_sibling { "   " } else { "│  " };
            }
            for (from_last, input) in inputs.into_iter().rev().enumerate() {
                pending.push(TreeLine {
                    node: input,
                    indent: indent.clone(),
                    is_last_sibling: from_last == 0,
                });
            }
        }
        Ok(())
    }
}

fn view_as_json(view: &View) -> Value {
    let coverage: Vec<String> =
        view.coverage().iter().map(|matchers| Matcher::format_all(matchers)).collect();
    let mut reads = Vec::new();
    for read in view.reads() {
        reads.push(json!({"node": read.node(), "raw": read.is_raw(), "reach_ms": read.reach_ms()}));
    }
    json!({
        "node": view.node(),
        "refresh": view.refresh(),
        "pane_ms": view.pane_ms(),
        "retention_ms": view.retention_ms(),
        "coverage": coverage,
        "reads": reads,
    })
}

/// A tree per query, then the views and the raw data that the plan needs.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut is_shown = ByNode::filled(false, self.nodes.len());
        for (query, (text, &root)) in self.query_texts.iter().zip(&self.roots).enumerate() {
            writeln!(f, "query {query}: {}", printable(text))?;
            self.write_tree(f, root, &mut is_shown)?;
            writeln!(f)?;
        }
        for view in self.materialized_views() {
            let refresh =
                if view.refresh() == Refresh::AtIngestion { "at ingestion" } else { "on first read" };
            writeln!(
                f,
                "view #{}: refreshed {refresh}, kept for {}",
                view.node(),
                format_duration(view.retention_ms())
            )?;
        }
        let raw = self.raw_data_retention();
        for source in &raw {
            let lookback = match source.lookback_ms() {
                Some(ms) => format!("the last {}", format_duration(ms)),
                None => "all".to_owned(),
            };
            writeln!(f, "raw data: {lookback} of {}", printable(source.metric().unwrap_or("any metric")))?;
        }
        if raw.is_empty() {
            writeln!(f, "raw data: none")?;
        }
        Ok(())
    }
}

/// `text` on one line, without control characters.
fn printable(text: &str) -> String {
    text.split(|c: char| is_unprintable(c) || c.is_whitespace())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

fn describe_grouping(grouping: &Grouping, [kept, dropped]: [&str; 2]) -> String {
    match grouping {
        Grouping::By(names) => format!(" {kept} ({})", names.join(", ")),
        Grouping::Without(names) => format!(" {dropped} ({})", names.join(", ")),
    }
}

/// As in a query, after the selector.
impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text =
            |duration: &Option<Duration>| duration.as_ref().map(Duration::to_string).unwrap_or_default();
        match (&self.window, &self.step) {
            (None, None) => {}
            (window, None) => write!(f, "[{}]", text(window))?,
            (window, step) => write!(f, "[{}:{}]", text(window), text(step))?,
        }
        if let Some(modifier) = self.modifier {
            write!(f, " {modifier}")?;
        }
        if self.offset != Duration::default() {
            write!(f, " offset {}", self.offset)?;
        }
        if let Some(at) = self.at {
            write!(f, " @ {at}")?;
        }
        Ok(())
    }
}

/// As in a query, after the operator.
impl fmt::Display for Matching {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(key) = &self.key {
            f.write_str(&describe_grouping(key, ON_IGNORING))?;
        }
        if let Some(many) = self.many {
            write!(
                f,
                " group_{} ({})",
                if many == Side::Left { "left" } else { "right" },
                if self.include_all { "*".to_owned() } else { self.include.join(", ") }
            )?;
        }
        if !self.prefix.is_empty() {
            write!(f, " prefix {:?}", self.prefix)?;
        }
        if let Some(Float(fill)) = self.fill_left {
            write!(f, " fill_left({})", format_plain(fill))?;
        }
        if let Some(Float(fill)) = self.fill_right {
            write!(f, " fill_right({})", format_plain(fill))?;
        }
        Ok(())
    }
}

impl fmt::Display for StateKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(kind) => kind.fmt(f),
            Self::DdSketch(error) => write!(f, "DDSketch, error {error}"),
            Self::Kll(size) => write!(f, "KLL, k = {size}"),
            Self::Hll(precision) => write!(f, "HLL sketch of distinct values, precision {precision}"),
            Self::Theta(log_size) => write!(f, "theta sketch of distinct values, k = 2^{log_size}"),
            Self::DistinctValues => f.write_str("exact set of distinct values"),
        }
    }
}
