//! Plan files: a plan as JSON. docs/formats.md describes the format.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Plan;
use super::index::{ByNode, NodeIndex};
use super::node::Node;
use super::order::{NodeLinks, dependency_order};
use crate::error::{Error, Result};
use crate::id_vec::TypedId;
use crate::labels::{Pattern, PatternBudget};

/// The version of the plan files that this release writes.
pub const WIRE_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    wire_version: u32,
    dag: Dag,
    query_texts: Vec<String>,
}

/// Here nodes name their inputs by id, and may come in any order.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Dag {
    nodes: Vec<FileNode>,
    roots: Vec<usize>,
}

/// A node as a file has it. Each [`NodeIndex`] in its op holds the *id* of an input, and not a position.
///
/// That is so nowhere else, and these methods are the only way between the two forms.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
struct FileNode(Node);

impl FileNode {
    /// `node`, which is one of `nodes`, with ids in place of positions.
    fn from_node(mut node: Node, nodes: &ByNode<Node>) -> Self {
        node.op.renumber_inputs(|input| NodeIndex::from_position(nodes[input].id));
        Self(node)
    }

    /// The node with positions in place of ids. `position_of` must have the ids of all its inputs.
    fn into_node(self, position_of: &HashMap<usize, NodeIndex>) -> Node {
        let Self(mut node) = self;
        node.op.renumber_inputs(|input| position_of[&Self::id_in(input)]);
        node
    }

    fn links(&self) -> NodeLinks {
        let Self(node) = self;
        NodeLinks { id: node.id, input_ids: node.op.inputs().into_iter().map(Self::id_in).collect() }
    }

    fn id_in(input: NodeIndex) -> usize {
        input.position()
    }
}

/// Read first and alone, since another version may have any other fields.
#[derive(Deserialize)]
struct Header {
    wire_version: Option<u64>,
}

impl Plan {
    /// Reads a plan file. An unknown version or field is refused by name.
    ///
    /// # Errors
    ///
    /// - [`Error::Plan`] if the file is malformed, or the plan in it is not valid.
    /// - [`Error::Unsupported`] if its wire version is not known.
    /// - [`Error::Regex`] or [`Error::Limit`] if a regular expression is refused, or the plan passes one of
    ///   the [`limits`](crate::limits).
    pub fn from_json(json: &str) -> Result<Self> {
        match wire_version(json)? {
            Some(1) => {}
            Some(version) => return Err(Error::Unsupported(format!("plan wire version {version}"))),
            None => return Err(Error::plan(None, "it has no `wire_version`")),
        }
        let mut patterns = PatternBudget::default();
        count_patterns(&serde_json::from_str(json).map_err(malformed)?, &mut patterns)?;
        let File { dag: Dag { nodes, roots }, query_texts, .. } =
            serde_json::from_str(json).map_err(malformed)?;
        let links: Vec<NodeLinks> = nodes.iter().map(FileNode::links).collect();
        let mut ordered = ByNode::with_capacity(nodes.len());
        let mut position_of = HashMap::new();
        for index in dependency_order(&links)? {
            let node = nodes[index].clone().into_node(&position_of);
            position_of.insert(node.id, ordered.next_id());
            ordered.push(node);
        }
        let roots = roots.iter().map(|id| {
            position_of.get(id).copied().ok_or_else(|| Error::plan(None, format!("root {id} is not a node")))
        });
        Self::new(ordered, roots.collect::<Result<_>>()?, query_texts)
    }

    /// Writes the plan file to a temporary name, and renames it to `path`.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the file cannot be created, written or renamed.
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
        crate::atomic::write(path.as_ref(), self.to_json().as_bytes())
    }

    /// The plan file, with a node on each line.
    ///
    /// # Panics
    ///
    /// Only if a node cannot be written as JSON, which would be a bug in this crate.
    pub fn to_json(&self) -> String {
        fn json(value: &impl Serialize) -> String {
            serde_json::to_string(value).expect("plans hold nothing that JSON cannot")
        }
        let nodes = self.nodes.iter().map(|node| {
            let node = FileNode::from_node(node.clone(), &self.nodes);
            format!("\n   {}", json(&node))
        });
        let nodes = nodes.collect::<Vec<_>>().join(",");
        let texts = json(&self.query_texts);
        let roots = json(&self.roots.iter().map(|&root| self.nodes[root].id).collect::<Vec<_>>());
        format!(
            "{{\"wire_version\":{WIRE_VERSION},\n \
             \"dag\":{{\"nodes\":[{nodes}],\n  \"roots\":{roots}}},\n \
             \"query_texts\":{texts}}}\n"
        )
    }
}

/// Compiles each pattern in `json`, and counts it towards `budget`.
///
/// `Deserialize` takes no budget, so this runs before the nodes are read. As long as the budget lives, the
/// nodes find their patterns compiled already.
fn count_patterns(json: &Value, budget: &mut PatternBudget) -> Result<()> {
    match json {
        Value::Array(items) => {
            for item in items {
                count_patterns(item, budget)?;
            }
        }
        Value::Object(fields) => {
            for (name, value) in fields {
                match (name.as_str(), value) {
                    ("=~" | "!~" | "pattern", Value::String(text)) => budget.count(&Pattern::new(text)?)?,
                    _ => count_patterns(value, budget)?,
                }
            }
        }
        _ => {}
    }
    Ok(())
}

/// The `wire_version` of a JSON object.
pub(crate) fn wire_version(json: &str) -> Result<Option<u64>> {
    serde_json::from_str::<Header>(json).map(|header| header.wire_version).map_err(malformed)
}

pub(crate) fn malformed(error: serde_json::Error) -> Error {
    Error::plan(None, error.to_string())
}
