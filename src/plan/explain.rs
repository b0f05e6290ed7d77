//! Showing what a plan computes, keeps and needs.

use std::fmt::{self, Write};

use serde_json::json;
use windrow_kernels::pointwise::format_plain;

use super::op::{Op, Relabel, SortKey};
use super::{Duration, Matching, Plan, Refresh, Selection, Side, StateKind};
use crate::labels::{Grouping, Matcher, Pattern};
use crate::printable::is_unprintable;
use crate::time::format_duration;

/// Deeper nodes are indented no further, which keeps the tree's size linear in the plan's.
const MAX_INDENT: usize = 40;

impl Plan {
    /// The nodes, views, raw data retention and shared segments, as one JSON object.
    pub fn explain_json(&self) -> String {
        let id = |node: usize| self.nodes[node].id;
        let nodes = self.nodes.iter().enumerate().map(|(position, node)| {
            json!({"id": node.id, "operation": self.describe(position), "inputs": node.op.inputs().into_iter().map(id).collect::<Vec<_>>()})
        });
        let views = self.materialized_views().into_iter().map(|view| {
            let reads = view.reads().iter().map(|read| json!({"node": read.node(), "raw": read.is_raw(), "reach_ms": read.reach_ms()}));
            json!({
                "node": view.node(), "refresh": view.refresh(), "pane_ms": view.pane_ms(), "retention_ms": view.retention_ms(),
                "coverage": view.coverage().iter().map(|matchers| Matcher::format_all(matchers)).collect::<Vec<_>>(),
                "reads": reads.collect::<Vec<_>>(),
            })
        });
        let raw = self
            .raw_data_retention()
            .into_iter()
            .map(|raw| json!({"metric": raw.metric(), "lookback_ms": raw.lookback_ms()}));
        let queries = self
            .query_texts
            .iter()
            .zip(&self.roots)
            .map(|(text, &root)| json!({"text": text, "root": id(root)}));
        json!({
            "queries": queries.collect::<Vec<_>>(), "nodes": nodes.collect::<Vec<_>>(), "views": views.collect::<Vec<_>>(),
            "raw_data_retention": raw.collect::<Vec<_>>(), "segments_ms": self.shared_segments_ms(),
        })
        .to_string()
    }

    /// The DAG in Graphviz's language.
    pub fn explain_dot(&self) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
        };
        let mut dot =
            String::from("digraph plan {\n  rankdir=BT;\n  node [shape=box, fontname=monospace];\n");
        for (position, node) in self.nodes.iter().enumerate() {
            let shape = if node.refresh.is_some() { ", shape=cylinder" } else { "" };
            let _ = writeln!(
                dot,
                "  n{position} [label={}{shape}];",
                quoted(&format!("#{} {}", node.id, self.describe(position)))
            );
            dot.extend(node.op.inputs().into_iter().map(|input| format!("  n{input} -> n{position};\n")));
        }
        for (query, (text, root)) in self.query_texts.iter().zip(&self.roots).enumerate() {
            let _ = writeln!(
                dot,
                "  q{query} [label={}, shape=plaintext];\n  n{root} -> q{query};",
                quoted(&printable(text))
            );
        }
        dot + "}\n"
    }

    /// The widths of the segments built at query time, newest first, where queries share any.
    fn shared_segments_ms(&self) -> Vec<i64> {
        let mut readers = vec![0; self.nodes.len()];
        self.nodes.iter().flat_map(|node| node.op.inputs()).for_each(|input| readers[input] += 1);
        let segments = self.nodes.iter().enumerate().filter_map(|(position, node)| match node.op {
            Op::Segment { input, window_ms, offset_ms, .. } if self.scan_of(position) == Some(input) => {
                Some((input, offset_ms, window_ms, readers[position] > 1))
            }
            _ => None,
        });
        let mut segments: Vec<_> = segments.collect();
        segments.sort_unstable();
        let shared =
            segments.chunk_by(|a, b| a.0 == b.0).filter(|of_scan| of_scan.iter().any(|segment| segment.3));
        shared.flatten().map(|segment| segment.2).collect()
    }

    /// One line about a node.
    pub(crate) fn describe(&self, position: usize) -> String {
        let node = &self.nodes[position];
        let text = match &node.op {
            Op::Scan { matchers } => format!("scan {}", Matcher::format_all(matchers)),
            Op::Stored { id, metric: Some(metric) } => format!("stored samples {id} of {metric}"),
            Op::Stored { id, metric: None } => format!("stored samples {id}"),
            Op::Number(number) => format_plain(number.0),
            Op::Text(text) => format!("{text:?}"),
            Op::Rollup(rollup) if rollup.raw => format!("samples{}", rollup.selection),
            Op::Clock(clock) => format!("{clock}()"),
            Op::Rollup(rollup) => [format!("{}{}", rollup.function, rollup.selection)]
                .into_iter()
                .chain(rollup.outputs.clone())
                .collect::<Vec<_>>()
                .join(" "),
            Op::Panes { state, width_ms, .. } => format!("panes of {}: {state}", format_duration(*width_ms)),
            Op::Segment { state, window_ms, offset_ms, .. } => {
                format!("segment{}: {state}", Selection::window_ms(*window_ms).offset_ms(*offset_ms))
            }
            Op::Finish(finish) => format!(
                "{}{}",
                finish.function,
                finish
                    .grouping
                    .as_ref()
                    .map(|by| describe_grouping(by, ["by", "without"]))
                    .unwrap_or_default()
            ),
            Op::Aggregate(aggregate) => {
                let mut text = aggregate.function.to_string();
                if aggregate.grouping != Grouping::all() {
                    text += &describe_grouping(&aggregate.grouping, ["by", "without"]);
                }
                if aggregate.limit > 0 { format!("{text} limit {}", aggregate.limit) } else { text }
            }
            Op::Call(call) => {
                let texts =
                    call.texts.iter().map(String::as_str).chain(call.pattern.iter().map(Pattern::text));
                texts.fold(call.function.row().name.to_owned(), |line, text| line + &format!(" {text:?}"))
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

    fn write_tree(&self, f: &mut fmt::Formatter<'_>, root: usize, is_shown: &mut [bool]) -> fmt::Result {
        let mut pending = vec![(root, String::new(), true)];
        while let Some((node, indent, is_last)) = pending.pop() {
            let inputs = self.nodes[node].op.inputs();
            let is_repeated = std::mem::replace(&mut is_shown[node], true) && !inputs.is_empty();
            let (branch, stem) = if is_last { ("└─", "   ") } else { ("├─", "│  ") };
            let note = if is_repeated { " (as above)" } else { "" };
            writeln!(f, "{indent}{branch} #{} {}{note}", self.nodes[node].id, self.describe(node))?;
            let indent = if indent.chars().count() < 3 * MAX_INDENT { indent + stem } else { indent };
            let children = inputs.into_iter().rev().enumerate().filter(|_| !is_repeated);
            pending.extend(children.map(|(from_last, input)| (input, indent.clone(), from_last == 0)));
        }
        Ok(())
    }
}

/// A tree per query, then the views and the raw data that the plan needs.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut is_shown = vec![false; self.nodes.len()];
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
            let lookback = source
                .lookback_ms()
                .map_or("all".to_owned(), |ms| format!("the last {}", format_duration(ms)));
            writeln!(f, "raw data: {lookback} of {}", printable(source.metric().unwrap_or("any metric")))?;
        }
        if raw.is_empty() { writeln!(f, "raw data: none") } else { Ok(()) }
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
        self.modifier.iter().try_for_each(|modifier| write!(f, " {modifier}"))?;
        if self.offset != Duration::default() {
            write!(f, " offset {}", self.offset)?;
        }
        self.at.iter().try_for_each(|at| write!(f, " @ {at}"))
    }
}

/// As in a query, after the operator.
impl fmt::Display for Matching {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.iter().try_for_each(|key| f.write_str(&describe_grouping(key, ["on", "ignoring"])))?;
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
        self.fill_left.iter().try_for_each(|fill| write!(f, " fill_left({})", format_plain(fill.0)))?;
        self.fill_right.iter().try_for_each(|fill| write!(f, " fill_right({})", format_plain(fill.0)))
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
