//! Plan files: a plan as JSON. docs/formats.md describes the format.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Plan;
use super::op::Node;
use crate::error::{Error, Result};
use crate::labels::{Pattern, PatternBudget};
use crate::limits;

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
    nodes: Vec<Node>,
    roots: Vec<usize>,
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
    ///   the [`limits`].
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
        let links: Vec<_> = nodes.iter().map(|node| (node.id, node.op.inputs())).collect();
        let order = dependency_order(&links)?;
        let position_of: HashMap<usize, usize> =
            order.iter().enumerate().map(|(position, &listed)| (nodes[listed].id, position)).collect();
        let ordered = order.iter().map(|&listed| {
            let mut node = nodes[listed].clone();
            node.op.renumber_inputs(|id| position_of[&id]);
            node
        });
        let roots = roots.iter().map(|id| {
            position_of.get(id).copied().ok_or_else(|| Error::plan(None, format!("root {id} is not a node")))
        });
        Self::new(ordered.collect(), roots.collect::<Result<_>>()?, query_texts)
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
        let nodes = self.nodes.iter().cloned().map(|mut node| {
            node.op.renumber_inputs(|input| self.nodes[input].id);
            format!("\n   {}", json(&node))
        });
        let nodes = nodes.collect::<Vec<_>>().join(",");
        let texts = json(&self.query_texts);
        let roots = json(&self.roots.iter().map(|&root| self.nodes[root].id).collect::<Vec<_>>());
        format!(
            "{{\"wire_version\":{WIRE_VERSION},\n \"dag\":{{\"nodes\":[{nodes}],\n  \"roots\":{roots}}},\n \"query_texts\":{texts}}}\n"
        )
    }
}

/// Reading the nodes has no place to count their regular expressions, so they are compiled beforehand.
fn count_patterns(json: &Value, budget: &mut PatternBudget) -> Result<()> {
    match json {
        Value::Array(items) => items.iter().try_for_each(|item| count_patterns(item, budget)),
        Value::Object(fields) => fields.iter().try_for_each(|(name, value)| match (name.as_str(), value) {
            ("=~" | "!~" | "pattern", Value::String(text)) => budget.count(&Pattern::new(text)?),
            _ => count_patterns(value, budget),
        }),
        _ => Ok(()),
    }
}

/// The `wire_version` of a JSON object.
pub(crate) fn wire_version(json: &str) -> Result<Option<u64>> {
    serde_json::from_str::<Header>(json).map(|header| header.wire_version).map_err(malformed)
}

pub(crate) fn malformed(error: serde_json::Error) -> Error {
    Error::plan(None, error.to_string())
}

/// The positions of `(id, input ids)` pairs, each after its inputs and otherwise in their order.
pub(crate) fn dependency_order(links: &[(usize, Vec<usize>)]) -> Result<Vec<usize>> {
    limits::check("plan nodes", links.len(), limits::MAX_NODES)?;
    let mut position_of = HashMap::new();
    if let Some((_, (id, _))) =
        links.iter().enumerate().find(|(position, (id, _))| position_of.insert(*id, *position).is_some())
    {
        return Err(Error::plan(*id, "two nodes have this id"));
    }
    let mut readers = vec![Vec::new(); links.len()];
    for (position, (id, inputs)) in links.iter().enumerate() {
        for input in inputs {
            readers[*position_of
                .get(input)
                .ok_or_else(|| Error::plan(*id, format!("its input {input} is not a node")))?]
            .push(position);
        }
    }
    let mut waiting: Vec<usize> = links.iter().map(|(_, inputs)| inputs.len()).collect();
    let mut ready: BTreeSet<usize> = (0..links.len()).filter(|&position| waiting[position] == 0).collect();
    let mut order = Vec::with_capacity(links.len());
    while let Some(position) = ready.pop_first() {
        order.push(position);
        for &reader in &readers[position] {
            waiting[reader] -= 1;
            ready.extend((waiting[reader] == 0).then_some(reader));
        }
    }
    match waiting.iter().position(|&inputs| inputs > 0) {
        Some(position) => Err(Error::plan(links[position].0, "it is in a cycle, or reads from one")),
        None => Ok(order),
    }
}
